"""How the public sets name their files, and so which target belongs to a rainy picture."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

_PREFIX = re.compile(r"^(pie-)?(?:norain|rd-rain|rain|rd)-(.+?)(?:x2)?$")  # Rain100, RainDS
_SUFFIX = re.compile(r"(?:[_-](?:rain|rainy|clean|gt)|(?<=\d)gt)$")  # Raindrop, SPA-Data's test set
_GT_RAIN = re.compile(r"-webcam-[rc]-(\d+)$")
_CLEAN_NAME = re.compile(r"^(pie-)?norain-|[_-](clean|gt)$|\dgt$|-webcam-c-\d+$")
_RAINY_NAME = re.compile(r"^(pie-)?(rain|rd)-|[_-]rainy?$|-webcam-r-\d+$")
_EXTRA_NAME = re.compile(r"^rain(region|streak)-\d+$")  # Rain100's masks and layers


def _stem(path: Path) -> str:
    return unicodedata.normalize("NFC", path.stem).lower()


def named_clean(path: Path) -> bool:
    """Whether the file's own name says that it is a target."""
    return bool(_CLEAN_NAME.search(_stem(path)))


def named_rainy(path: Path) -> bool:
    """Whether the file's own name says that it is rainy."""
    return bool(_RAINY_NAME.search(_stem(path))) and not named_clean(path)


def named_extra(path: Path) -> bool:
    """Whether the file is a mask or a layer that belongs to no pair."""
    return bool(_EXTRA_NAME.search(_stem(path)))


def _key(path: Path) -> str:
    """The name without what marks it as rainy or clean."""
    return _GT_RAIN.sub(r"-webcam-\1", _SUFFIX.sub("", _PREFIX.sub(r"\1\2", _stem(path))))


def _folder(path: Path) -> str:
    return unicodedata.normalize("NFC", path.as_posix()).lower()


class Targets:
    """Clean pictures, looked up by name. All paths are relative to their side's folder."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._by_key: dict[tuple[str, str], list[Path]] = defaultdict(list)
        for path in paths:
            self._by_key[_folder(path.parent), _key(path)].append(path)

    def _at(self, folder: Path, key: str) -> list[Path]:
        return self._by_key.get((_folder(folder), key), [])

    def of(self, rainy: Path, side: str) -> list[Path]:
        """The targets that fit a rainy file in the folder called `side`: one, unless the set is at fault."""
        folder, key = rainy.parent, _key(rainy)
        found = self._at(folder, key)
        if not found and folder.name.lower() in ("rainy", "x2"):  # Rain100: the target is one level up
            found = self._at(folder.parent, key)
        if not found and side == "rainy_image":  # Rain1400: N_K -> N
            found = self._at(folder, key.rpartition("_")[0])
        if not found and side == "real_world":  # SPA-Data: 330/330-3/330-3_1_0 -> 330/330_1_0
            found = self._at(folder.parent, re.sub(r"-\d+_", "_", key, count=1))
        if not found and _GT_RAIN.search(_stem(rainy)):  # one clean frame for the scene, unless each has its own
            scene = key.rpartition("-")[0]
            found = [] if self._at(folder, f"{scene}-001") else self._at(folder, f"{scene}-000")
        for same in ([p for p in found if p.name == rainy.name], [p for p in found if p.stem == rainy.stem]):
            if len(same) == 1:
                return same
        return found
