"""`unrain export`"""

from pathlib import Path
from typing import Annotated

import typer

from unrain.errors import UsageError, needs_extra


def command(
    checkpoint: Annotated[
        Path, typer.Argument(help="A run's folder, a .safetensors checkpoint, or a .pth in HINet's released layout.")
    ],
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="The model file.", show_default="beside the checkpoint")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an existing model file.")] = False,
) -> None:
    """Write a checkpoint as a model file, and check it against torch."""
    source = checkpoint / "model.safetensors" if checkpoint.is_dir() else checkpoint
    target = out or source.with_suffix(".onnx")
    if target.suffix != ".onnx":
        raise UsageError(f"{target}: a model file's name ends in .onnx")
    if target.exists() and not overwrite:
        raise UsageError(f"{target} exists; --overwrite replaces it")
    with needs_extra("train"):
        from unrain.training.export import export

    difference = export(source, target)
    print(f"{target}: {target.stat().st_size / 1e6:.1f} MB, {difference:.3f} levels from torch on average")
