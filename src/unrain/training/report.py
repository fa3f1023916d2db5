"""What a run shows: a progress bar, a line for each validation, and TensorBoard's curves."""

from collections.abc import Callable
from pathlib import Path
from typing import Self

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn
from torch.utils.tensorboard import SummaryWriter


class Report:
    """With no folder it shows nothing, as on every rank but the first."""

    def __init__(self, folder: Path | None, quiet: bool, step: int, listener: Callable[[float], None] | None) -> None:
        self.listener = listener
        self.console = Console(stderr=True, quiet=quiet or folder is None, markup=False, highlight=False)
        columns = (*Progress.get_default_columns(), TimeElapsedColumn())
        self.bar = Progress(*columns, console=self.console, transient=True, disable=not self.console.is_terminal)
        self.task = self.bar.add_task("starting", total=1)
        self.curves = SummaryWriter(str(folder / "tensorboard"), purge_step=step + 1) if folder else None

    def __enter__(self) -> Self:
        self.bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.bar.stop()
        if self.curves:
            self.curves.close()

    def training(self, step: int, progress: float, values: dict[str, float]) -> None:
        self.bar.update(self.task, completed=progress, description=f"step {step}, loss {values['loss']:.2f}")
        self._plot("train", step, values)
        if self.listener:
            self.listener(progress)

    def validation(self, label: str, step: int, scores: dict[str, float]) -> None:
        figures = "  ".join(f"{name} {score:.2f}" for name, score in scores.items())
        self.console.print(f"{label:>16}  {figures}", soft_wrap=True)
        self._plot("psnr", step, scores)

    def _plot(self, group: str, step: int, values: dict[str, float]) -> None:
        for name, value in values.items():
            if self.curves:
                self.curves.add_scalar(f"{group}/{name}", value, step)
