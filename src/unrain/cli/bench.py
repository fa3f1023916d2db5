"""`unrain bench`."""

import json
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from unrain.bench.suite import QUICK, Part, Suite, Workload
from unrain.inference.modelfile import DEVICES


def command(
    part: Annotated[
        list[Part] | None,
        typer.Option(
            "--part", "-p", metavar="|".join(Part), help="Repeat for several.", show_default="all that can run here"
        ),
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option("--model", "-m", metavar="NAME|FILE", help="Repeat for several.", show_default="quality, fast"),
    ] = None,
    device: Annotated[
        list[str] | None,
        typer.Option(metavar="|".join(DEVICES), help="Repeat for several.", show_default="each installed"),
    ] = None,
    clip: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="A video for the video part, in place of a drawn one."),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Tiny inputs: shows that it works, not how fast.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of tables.")] = False,
) -> None:
    """Measure each model's time and peak memory on this machine. It takes minutes, and wants an idle machine."""
    with tempfile.TemporaryDirectory(prefix="unrain-bench-") as scratch:
        suite = Suite(
            models=model or ["quality", "fast"],
            devices=device or [],
            workload=QUICK if quick else Workload(),
            clip=clip,
            scratch=Path(scratch),
            say=lambda step: print(step, file=sys.stderr),
        )
        results = suite.run(part or [])
    if as_json:
        print(json.dumps(results, indent=2))
        return
    from rich.console import Console

    from unrain.bench.report import render

    console = Console(markup=False, emoji=False, highlight=False)
    for item in render(results):
        console.print(item)
