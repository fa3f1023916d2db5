"""`unrain train`"""

import math
from pathlib import Path
from typing import Annotated, Literal

import typer

from unrain.errors import needs_extra


def command(
    recipe: Annotated[str, typer.Argument(help="A .toml file, or a shipped recipe such as tiny or fast-base.")],
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="The run's folder.", show_default="runs/RECIPE")
    ] = None,
    overrides: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Replace a value, such as steps=500.")
    ] = None,
    device: Annotated[Literal["auto", "cpu", "cuda"], typer.Option(help="Where to train.")] = "auto",
    pause: Annotated[
        float, typer.Option(metavar="MINUTES", min=0, help="Save and stop after this long.", show_default=False)
    ] = math.inf,
) -> None:
    """Train a network. Run it again to resume."""
    from unrain.training.config import load_recipe

    loaded = load_recipe(recipe, overrides or [])
    with needs_extra("train"):
        from unrain.training.loop import train

    result = train(loaded, out or Path("runs") / Path(recipe).name.removesuffix(".toml"), device=device, pause=pause)
    if result.exists():
        print(result)
