"""A site's samples, split into earlier ones to learn from and later ones to be judged on."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from unrain.errors import InputError
from unrain.protocol import Pixels, Sample

Mask = NDArray[np.bool_]

LEAST_STILL = 0.1
LARGEST_ERROR = 32
"""Frames that differ from their target by more levels than this, on average, do not show that scene."""


@dataclass(frozen=True)
class Shot:
    """A rainy frame with its target, which holds only where `still`."""

    rainy: Pixels
    target: Pixels
    still: Mask


@dataclass
class Part:
    """Files of packed samples. They are decoded one at a time, since a pooled job may have thousands."""

    rainy: list[Path] = field(default_factory=list)
    dry: list[Path] = field(default_factory=list)

    def shots(self, most: int | None = None) -> Iterator[Shot]:
        """The frames of the rainy samples, up to `most` of each."""
        for path in self.rainy:
            sample = Sample.unpack(path.read_bytes())
            assert sample.target is not None and sample.still is not None
            yield from (Shot(frame, sample.target, sample.still) for frame in sample.frames[:most])

    def dry_pictures(self) -> Iterator[Pixels]:
        """Dry frames, and the medians of rainy bursts."""
        yield from (Sample.unpack(path.read_bytes()).frames[0] for path in self.dry)
        yield from (shot.target for shot in self.shots(1))


def split(paths: Iterable[Path]) -> tuple[Part, Part]:
    """The earlier part and the later one: of each camera and kind the latest quarter, and at most two samples."""
    series: dict[tuple[str, str], list[tuple[float, Path]]] = defaultdict(list)
    for path in paths:
        sample = Sample.unpack(path.read_bytes())
        if _sound(sample):
            series[sample.info.kind, sample.info.camera].append((sample.info.taken, path))
    rainy = [found for (kind, _), found in series.items() if kind == "rain"]
    if all(len(found) < 2 for found in rainy):
        rainy = [[one for found in rainy for one in found]]
    dry = [found for (kind, _), found in series.items() if kind == "dry"]

    earlier, later = Part(), Part()
    for groups, first, last in ((rainy, earlier.rainy, later.rainy), (dry, earlier.dry, later.dry)):
        for found in groups:
            ordered = [path for _, path in sorted(found)]
            cut = len(ordered) - (0 if len(ordered) < 2 else 1 if len(ordered) < 8 else 2)
            first += ordered[:cut]
            last += ordered[cut:]
    if not later.rainy:
        raise InputError("fewer than two of its rainy samples show a still scene")
    return earlier, later


def _sound(sample: Sample) -> bool:
    if sample.target is None or sample.still is None:
        return True
    if sample.still.mean() < LEAST_STILL:
        return False
    return all(cv2.absdiff(frame, sample.target)[sample.still].mean() < LARGEST_ERROR for frame in sample.frames)


def with_objects(shot: Shot, photos: list[Pixels], random: np.random.Generator) -> tuple[Shot, Mask]:
    """The shot with things that its background never had, standing in its rain, and where they are.

    They are ellipses cut from the photos, from the size of a distant walker to that of a near car.
    """
    height, width = shot.still.shape
    target, where = shot.target.copy(), np.zeros_like(shot.still)
    for _ in range(max(2, height * width // 20_000)):
        photo = photos[random.integers(len(photos))]
        tall, wide = (min(int(2 ** random.uniform(3, 7)), side // 2) for side in (height, width))
        top, left, y, x = random.integers(1 + np.array([height, width, *photo.shape[:2]]) - (tall, wide, tall, wide))
        rows, columns = np.ogrid[-1 : 1 : tall * 1j, -1 : 1 : wide * 1j]
        box = np.s_[top : top + tall, left : left + wide]
        shape = (rows**2 + columns**2 <= 1) & shot.still[box]
        target[box][shape] = photo[y : y + tall, x : x + wide][shape]
        where[box] |= shape
    rainy = (shot.rainy.astype(np.int16) - shot.target + target).clip(0, 255).astype(np.uint8)
    return Shot(rainy, target, shot.still), where
