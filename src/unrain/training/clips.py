"""Training clips: each kind of source, as rainy frames and their targets."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import cv2
import numpy as np
import torch
from numpy.random import Generator

from unrain.errors import InputError, UsageError
from unrain.temporal.still_scene import median
from unrain.training.image_cache import Content, ImageCache, Part, locate
from unrain.training.lifting import read_clips
from unrain.training.recipe import Recipe, Source
from unrain.training.samples import GLASS, SHOWERS
from unrain.weather import air, streaks
from unrain.weather.clips import rain
from unrain.weather.clips.codec import I420, through_h264, to_i420
from unrain.weather.clips.draws import Floats, Rgb, pick, spread
from unrain.weather.clips.scenes import scene
from unrain.weather.clips.things import add_things
from unrain.weather.image_bank import ImageBank
from unrain.weather.rng import BatchRng

SPLASHES = 0.3
"""The share of simulated showers that also splash on the ground."""
CANDIDATES = 3
"""Places that a crop of a recorded clip is drawn from."""
MOST_MOTION = 15
"""Squared levels by which a filmed crop may be darker than its median. Beyond that, something moved in it."""


class ClipMaker:
    """Simulates clips of `recipe.frames` frames and `recipe.crop` pixels, on the CPU."""

    def __init__(self, images: ImageCache, recipe: Recipe, photos: tuple[str, ...]) -> None:
        self._images, self._recipe, self._photos = images, recipe, photos
        self._read: dict[str, list[Any]] = {}

    def make(self, rng: BatchRng, source: Source, part: Part, frames: int) -> tuple[list[I420], list[I420]]:
        """A rainy clip and its target. A dry clip is its own target."""
        host, size = rng.host, self._recipe.crop
        photos = self._pictures("photos", source.photos or self._photos, part)
        own, change = self._recorded(host, source, frames)
        if own is not None and (not source.augment or host.random() < 0.5):
            clean = own
        else:
            clips = [clip for folder in self._recipe.clips for clip in self._images.split(self._clips(folder), part)]
            clean = scene(host, photos, clips, frames, size)
        add_things(host, clean, photos, source.things)

        if change is not None:
            rainy = clean + change
        elif source.kind == "dry":
            rainy = clean
        elif source.kind in GLASS:
            rainy = _behind_glass(rng, source, clean)
        else:
            slow = host.random() < (0.7 if source.kind == "snow" else 0.1)
            rainy = rain.lay_on(host, clean, rain.falling(host, self._layers(rng, source, part), frames, size, slow))
            if host.random() < SPLASHES:
                rainy += rain.splashes(host, frames, size)
        if host.random() < 0.45 * source.camera:
            rainy = rainy + host.standard_normal((frames, size, size, 1), np.float32) * spread(host, 0.4, 4)
        # A video whose frame rate was raised repeats some frames.
        order = (np.arange(frames) * (host.uniform(0.5, 0.85) if host.random() < 0.06 else 1)).astype(int)
        seen = [each[index] for each in [to_i420(rainy)] for index in order]
        if host.random() < source.camera:
            seen = through_h264(seen, int(host.integers(8, 25)), pick(host, (0, 2)))
        return seen, seen if source.kind == "dry" else [each[index] for each in [to_i420(clean)] for index in order]

    def _pictures(self, content: Content, folders: tuple[str, ...], part: Part) -> Sequence[Rgb]:
        return _arrays(self._images.bank(content, folders, part))

    def _layers(self, rng: BatchRng, source: Source, part: Part) -> list[Floats]:
        """A few HxWx1 layers of one shower, as opacities."""
        host, side, scale = rng.host, 2 * self._recipe.crop, rng.size(*source.scale)
        if source.kind in ("layers", "moved"):
            pictures = self._pictures("layers" if source.kind == "layers" else "pairs", source.folders, part)
            first = int(host.integers(len(pictures)))  # Pairs that are near in name order come from one clip.
            chosen = pictures[first : first + (1 if source.kind == "layers" else 4)]
            layers = [each if each.shape[2] == 1 else cv2.subtract(each[..., 1], each[..., 4]) for each in chosen]
            gain = spread(host, *((0.4, 1.6) if source.kind == "layers" else (1.2, 5))) / 255
            return [np.asarray(_scaled(layer, scale) * np.float32(gain))[..., None] for layer in layers]
        if source.kind == "snow":
            layer = air.snow(rng, torch.zeros(1, 3, side, side), scale)[:, :1] * spread(host, 0.25, 0.9)
        elif draw := (SHOWERS | {"streaks": streaks.drawn}).get(source.kind):
            layer = draw(rng, 1, side, scale) * host.uniform(0.45, 1.4)
        else:
            raise UsageError(f"recipe: a video network has no source of kind {source.kind!r}")
        return [layer[0].permute(1, 2, 0).numpy()]

    def _clips(self, folder: str) -> list[Any]:
        """Those in a folder of videos, or of .npy files, which stay on disk. The files may go once this object has."""
        if folder not in self._read:
            arrays = [np.load(path, mmap_mode="r") for path in sorted(locate(folder)[0].glob("*.npy"))]
            self._read[folder] = arrays or _clips(folder)
        return self._read[folder]

    def _recorded(self, rng: Generator, source: Source, frames: int) -> tuple[Floats | None, Floats | None]:
        """The source's own scene and its own rain, each TxSxSx3, or None for what is to be simulated."""
        if source.kind == "filmed":
            own, change = self._filmed(rng, source, frames)
            mirror, strength = pick(rng, (1, -1)), spread(rng, 0.8, 2) if source.augment else 1
            return np.stack([own[:, ::mirror]] * frames), change[:, :, ::mirror] * np.float32(strength)
        if source.kind == "clips":
            folder = pick(rng, source.folders)
            pairs = list(zip(self._clips(f"{folder}/input"), self._clips(f"{folder}/target"), strict=True))
            rainy, clean = _crops(rng, pick(rng, pairs), frames, self._recipe.crop)
            return clean, rainy - clean
        if source.kind == "dry" and source.folders:
            return _crops(rng, [pick(rng, self._clips(pick(rng, source.folders)))], frames, self._recipe.crop)[0], None
        return None, None

    def _filmed(self, rng: Generator, source: Source, frames: int) -> tuple[Floats, Floats]:
        """A crop of a still scene under real rain: its median over time, and each frame's difference from that."""
        size = self._recipe.crop
        stills = [still for folder in source.folders for still in _stills(folder) if min(still[1].shape[:2]) >= size]
        for _ in range(200 if stills else 0):
            clip, background = pick(rng, stills)
            top, left = (rng.integers(side - size + 1) for side in background.shape[:2])
            crop, start = np.s_[top : top + size, left : left + size], rng.integers(max(len(clip) - frames, 0) + 1)
            own = background[crop].astype(np.float32)
            if np.square((own - clip[start][crop]).clip(0)).mean() < MOST_MOTION:
                change = np.stack([clip[(start + time) % len(clip)][crop] for time in range(frames)]) - own
                darker, brighter = (np.square((sign * change[..., 1]).clip(0)).mean() for sign in (-1, 1))
                if darker < MOST_MOTION and brighter > max(1.5 * darker, 1):
                    return own, change
        raise InputError(f"{', '.join(source.folders)}: no clip shows rain from a still camera")


def _behind_glass(rng: BatchRng, source: Source, clip: Floats) -> Floats:
    """The clip through drops that stay where they are: each frame draws them from the same seed."""
    seed, scale = int(rng.host.integers(2**62)), rng.size(*source.scale)
    scenes = torch.from_numpy(clip).permute(0, 3, 1, 2) / 255
    wet = torch.cat([GLASS[source.kind](BatchRng(seed), scene, scale) for scene in scenes.split(1)])
    return np.ascontiguousarray(wet.permute(0, 2, 3, 1).numpy() * 255)


def _crops(rng: Generator, clips: Sequence[Rgb], frames: int, size: int) -> list[Floats]:
    """The same piece of each of some TxHxWx3 clips, mirrored in time and space where they are too short or too small.

    Places where the first and the last clip differ are preferred: the loss weighs all crops alike, while a frame's PSNR
    is decided by its worst parts.
    """
    length, height, width = clips[0].shape[:3]
    times = np.pad(np.arange(length), (0, max(frames - length, 0)), "reflect")
    times = times[rng.integers(len(times) - frames + 1) :][:frames]
    # Corners are drawn from beyond the edges too, or those would hardly be seen.
    spare = np.maximum((height - size, width - size), 0)
    corners = rng.integers(-size // 4, spare + size // 4, (CANDIDATES, 2)).clip(0, spare) // 2 * 2
    boxes = [np.s_[top : top + size, left : left + size] for top, left in corners]
    errors = np.array([cv2.norm(clips[0][times[0]][box], clips[-1][times[0]][box]) ** 2 + size**2 for box in boxes])
    (rows, columns), mirror = boxes[rng.choice(CANDIDATES, p=errors / errors.sum())], pick(rng, (1, -1))
    margins = ((0, 0), (0, max(size - height, 0)), (0, max(size - width, 0)), (0, 0))
    pieces = (np.pad(clip[times, rows, columns], margins, "reflect") for clip in clips)
    return [np.ascontiguousarray(piece[:, :, ::mirror], np.float32) for piece in pieces]


@lru_cache(maxsize=8)
def _arrays(bank: ImageBank) -> list[Rgb]:
    return [picture.permute(1, 2, 0).cpu().numpy() for picture in bank]


@cache
def _clips(folder: str) -> list[Any]:
    """Each is TxHxWx3."""
    return [np.stack(frames) for frames in read_clips(locate(folder)[0]).values()]


@cache
def _stills(folder: str) -> list[tuple[Rgb, Rgb]]:
    """Each clip with its median, also at half size, which is how the network sees large frames."""
    halves = [np.stack([_scaled(frame, 0.5) for frame in clip]) for clip in _clips(folder)]
    return [(clip, median(list(clip))) for clip in (*_clips(folder), *halves)]


def _scaled(picture: Any, scale: float) -> Any:
    return cv2.resize(
        picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    )
