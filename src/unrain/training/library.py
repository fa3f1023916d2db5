"""The folders that a recipe names, read once, and split into a part to train on and a part set aside."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from unrain import datasets
from unrain.errors import InputError
from unrain.weather.atlas import Atlas

Picture = NDArray[np.uint8]
Content = Literal["photos", "layers", "pairs", "twins"]
Part = Literal["train", "held", "all"]
T = TypeVar("T")

BUNDLED = str(Path(__file__).parents[1] / "photos")
"""Dry photos that come with the package, for recipes that name none."""


class Library:
    """Atlases of photos (3 channels), streak layers (1), and pairs or twins (6: rainy, then clean)."""

    def __init__(self, holdout: float, device: torch.device | str = "cpu") -> None:
        self.holdout = holdout
        self.device = torch.device(device)
        self._atlases: dict[tuple[Content, tuple[str, ...], Part], Atlas] = {}

    def atlas(self, content: Content, folders: tuple[str, ...], part: Part) -> Atlas:
        key = (content, folders, part)
        if key not in self._atlases:
            pictures = [picture for folder in folders for picture in self._read(content, *_locate(folder), part)]
            self._atlases[key] = Atlas(pictures, self.device)
        return self._atlases[key]

    def _read(self, content: Content, folder: Path, pattern: str, part: Part) -> list[Picture]:
        def read(items: Sequence[T], load: Callable[[T], list[Picture]]) -> list[Picture]:
            if not items:
                raise InputError(f"{folder}: there are no pictures in it")
            with ThreadPoolExecutor(torch.get_num_threads()) as pool:
                return [picture for loaded in pool.map(load, self._split(items, part)) for picture in loaded]

        if content in ("photos", "layers"):
            paths = [path for path in datasets.list_pictures(folder) if path.match(pattern)]
            channels = slice(3) if content == "photos" else slice(1, 2)
            return read(paths, lambda path: [datasets.read_rgb(path)[..., channels]])
        if content == "twins" or (folder / "a").is_dir():
            return read(datasets.find_pairs(folder / "a", folder / "b"), lambda pair: _twins(*pair.load()))
        return read(datasets.find_pairs(folder), lambda pair: [np.dstack(pair.load())])

    def _split(self, items: Sequence[T], part: Part) -> Sequence[T]:
        """Items evenly spaced in name order are set aside. A folder too small to spare one serves both parts."""
        held = {int((index + 0.5) / self.holdout) for index in range(int(len(items) * self.holdout))}
        if part == "all" or not held:
            return items
        return [item for index, item in enumerate(items) if (index in held) == (part == "held")]


def _locate(folder: str) -> tuple[Path, str]:
    """The folder, and the pattern that its files must match."""
    path = Path(folder if Path(folder).is_dir() else os.path.expandvars(folder)).expanduser()
    path, pattern = (path.parent, path.name) if "*" in path.name else (path, "*")
    if not path.is_dir():
        hint = " (is the variable set?)" if "$" in str(path) else ""
        raise InputError(f"{path}: no such folder{hint}")
    return path, pattern


def _twins(a: Picture, b: Picture) -> list[Picture]:
    """Rain brightens, and rarely the same pixel twice, so the darker of two frames is the scene."""
    scene = np.minimum(a, b)
    return [np.dstack([a, scene]), np.dstack([b, scene])]
