"""`unrain ablate`"""

import math
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from unrain.errors import UnrainError, UsageError, needs_extra


def command(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TABLE|ROW]...", help="What to run; see --list.", show_default="every table"),
    ] = None,
    out: Annotated[Path, typer.Option("--out", "-o", help="The folder for runs, weights and scores.")] = Path(
        "runs/ablation"
    ),
    jobs: Annotated[int, typer.Option(min=1, help="Rows at a time. Each takes about 1.5 GB.")] = 1,
    overrides: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Replace a value in every row's recipe.")
    ] = None,
    paper: Annotated[bool, typer.Option("--paper", help="Use the papers' sizes, settings and training sets.")] = False,
    tests: Annotated[
        list[Path] | None,
        typer.Option("--test", exists=True, help="A set to score on.", show_default="simulated and real rain"),
    ] = None,
    train: Annotated[bool, typer.Option(help="Train the rows that are not finished.")] = True,
    score: Annotated[bool, typer.Option(help="Score the finished rows and print the table.")] = True,
    device: Annotated[Literal["auto", "cpu", "cuda"], typer.Option(help="Where to train.")] = "auto",
    pause: Annotated[
        float,
        typer.Option(metavar="MINUTES", min=0, help="Save and stop training after this long.", show_default=False),
    ] = math.inf,
    show: Annotated[bool, typer.Option("--list", help="List the tables and their rows.")] = False,
) -> None:
    """Run the papers' ablations and print the table. Run it again to resume."""
    from unrain.training.ablation_rows import TABLES, pick, recipe_of

    if show:
        for name, (title, labels) in TABLES.items():
            print(f"{name}: {title}\n  {' '.join(labels)}")
        return
    if not (train or score):
        raise UsageError("--no-train with --no-score leaves nothing to do")
    recipes = {row: recipe_of(row, overrides or [], paper=paper) for row in pick(names or [])}
    with needs_extra("train"):
        from unrain.training.ablation import train_rows, weights_of

    out.mkdir(parents=True, exist_ok=True)
    if score:  # before hours of training, so that a missing set is named at once
        from unrain.training.ablation_scores import default_sets, score_rows, tables

        sets = {str(path): path for path in tests} if tests else default_sets(out)
    if train:
        for row, finished in train_rows(recipes, out, jobs=jobs, device=device, pause=pause):
            print(f"{row}: {'trained' if finished else 'paused'}", file=sys.stderr)
    rows = [row for row in recipes if weights_of(out, row).exists()]
    if len(rows) < len(recipes):
        print(f"not finished: {' '.join(row for row in recipes if row not in rows)}", file=sys.stderr)
    if score and rows:
        scores = {}
        for row, scores[row] in score_rows(rows, out, sets, jobs):
            print(f"{row}: scored", file=sys.stderr)
        print(tables(scores, names or []))
    elif not train:
        raise UnrainError(f"{out} holds no finished row")
