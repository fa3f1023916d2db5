"""Samples for a video network. It is recurrent, so it plays each clip, and learns from the inputs that it met there."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from unrain.inference import Model, apply, open_model
from unrain.inference.controls import Controls
from unrain.nets.video import SAMPLE_PLANES
from unrain.temporal.flow import FlowEstimator
from unrain.temporal.history import NEUTRAL, PLANES, History
from unrain.temporal.shots import Shot, Yuv
from unrain.training.clips import ClipMaker
from unrain.training.image_cache import ImageCache, Part
from unrain.training.recipe import Recipe, Source
from unrain.training.samples import Sampler
from unrain.weather.clips.codec import I420
from unrain.weather.clips.draws import pick
from unrain.weather.rng import BatchRng

TOGETHER = 16
"""Clips that the network plays in one batch."""
COLD_STARTS = 0.3
"""The share of clips that begin with no history. The others begin as if the network had run for long."""
RAINY_MISTAKES, DRY_MISTAKES = 0.2, 0.4
"""The shares of those others, rainy and dry, whose last result lacks bright things. Without them the network takes its
own mistakes for rain."""
SOFT_STARTS, RAW_STARTS = 0.3, 0.25
"""The shares of those others whose memory is blurred, and whose memory holds all of the rain."""
GUIDES = ("quality", "quality", "fast")
"""A guided network serves any photo model. Unless the recipe names a `teacher`, each clip has one of these."""


@dataclass
class _Take:
    """A clip that is being played."""

    history: History
    shots: list[Shot]
    bases: Sequence[Yuv | None]
    targets: list[Yuv]
    lookahead: int


class RolloutSampler(Sampler):
    """Makes samples as `VideoNet` describes them. `player` gives the network as it is now."""

    def __init__(self, images: ImageCache, recipe: Recipe, player: Callable[[], Any], precision: torch.dtype) -> None:
        super().__init__(images, recipe.photos, recipe.crop)
        self.frames, self.player, self._precision = recipe.frames, player, precision
        self._maker, self._lookaheads = ClipMaker(images, recipe, self.photos), recipe.lookaheads
        names = [recipe.teacher] if recipe.teacher else GUIDES
        self._guides = [open_model(name, threads=torch.get_num_threads()) for name in names if player().guided]

    def mix(self, rng: BatchRng, sources: Sequence[Source], count: int, part: Part) -> Tensor:
        """`count` samples, clip by clip."""
        shares, rng = np.array([source.share for source in sources]), BatchRng(int(rng.host.integers(2**62)))
        chosen = rng.host.choice(len(sources), -(-count // self.frames), p=shares / shares.sum())
        samples = np.empty((len(chosen), self.frames, SAMPLE_PLANES, self.size, self.size), np.uint8)
        for first in range(0, len(chosen), TOGETHER):
            takes = [self._take(rng, sources[index], part) for index in chosen[first : first + TOGETHER]]
            self._play(takes, samples[first : first + TOGETHER])
        return torch.from_numpy(samples).flatten(0, 1)[:count].to(self.images.device)

    def _take(self, rng: BatchRng, source: Source, part: Part) -> _Take:
        host = rng.host
        lookahead, warm = pick(host, self._lookaheads), host.random() > COLD_STARTS
        rainy, clean = self._maker.make(rng, source, part, warm + self.frames + lookahead)
        history, shrink = History(), pick(host, (1, 1, 2) if self._guides else (2, 2, 4))
        estimator = FlowEstimator(self.size, self.size, shrink)
        shots, targets = [Shot(_planes(frame), estimator) for frame in rainy], list(map(_planes, clean))
        if warm:
            first, (luma, *chroma) = shots.pop(0), targets.pop(0)
            # Some of the rain is left in the last result, and hardly any in the background, which is a long median.
            # After a dry verdict, though, both are the frame as it came.
            shares = (1, 1) if host.random() < RAW_STARTS else (host.uniform(0.05, 0.45), host.uniform(0, 0.1))
            known, background = (
                _softened(host, cv2.addWeighted(luma, 1 - left, first.planes[0], left, 0)) for left in shares
            )
            mistakes = DRY_MISTAKES if source.kind == "dry" else RAINY_MISTAKES
            last: Any = _erased(host, known) if host.random() < mistakes else known
            history.advance(history.align(first), None)
            history.state |= {"result": last, "halves": np.dstack(chroma * 2), "background": background}
        guide = pick(host, self._guides) if self._guides else None
        bases = [_guided(guide, frame) if guide else None for frame in rainy[warm : warm + self.frames]]
        return _Take(history, shots, bases, targets, lookahead)

    @torch.no_grad()
    def _play(self, takes: list[_Take], samples: NDArray[np.uint8]) -> None:
        """Fill in clips x frames x SAMPLE_PLANES x H x W."""
        net, device = self.player(), self.images.device
        for time in range(self.frames):
            views = [
                take.history.align(take.shots[time], take.shots[time + 1 :][: take.lookahead], take.bases[time])
                for take in takes
            ]
            for sample, view, take in zip(samples[:, time], views, takes, strict=True):
                sample[:PLANES] = view.now.swapaxes(0, 1)
                sample[PLANES : 2 * PLANES] = NEUTRAL if view.extra is None else view.extra.swapaxes(0, 1)
                sample[2 * PLANES :] = view.base[0], view.past, view.future, view.background, take.targets[time][0]
            with torch.autocast(device.type, torch.bfloat16, enabled=self._precision == torch.bfloat16):
                answers = net.answer(torch.from_numpy(samples[:, time, : 2 * PLANES]).to(device))[0]
            for take, view, answer in zip(takes, views, answers.contiguous().cpu().numpy(), strict=True):
                take.history.advance(view, answer)


def _softened(rng: Generator, luma: Any) -> Any:
    """Sometimes blurred, as what was remembered is after many warps."""
    return cv2.GaussianBlur(luma, (0, 0), rng.uniform(0.35, 0.8)) if rng.random() < SOFT_STARTS else luma


def _erased(rng: Generator, luma: Any) -> Any:
    """The luma with thin bright things dimmed, or with a little taken from every bright edge."""
    operation = pick(rng, (cv2.MORPH_OPEN, cv2.MORPH_OPEN, cv2.MORPH_ERODE))
    shape = (2, 2) if operation == cv2.MORPH_ERODE else pick(rng, ((1, 4), (3, 3), (1, 10), (7, 7)))
    share = rng.uniform(0.2, 1)
    return cv2.addWeighted(luma, 1 - share, cv2.morphologyEx(luma, operation, np.ones(shape, np.uint8)), share, 0)


def _planes(frame: I420) -> Yuv:
    side = frame.shape[1]
    u, v = frame[side:].reshape(2, side // 2, side // 2)
    return frame[:side], u, v


def _guided(model: Model, frame: I420) -> Yuv:
    """What a photo model makes of a frame."""
    rgb: Any = cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_I420)
    restored = apply(rgb, model.restore(rgb, Controls(force=True)).residual)
    after, before = (cv2.cvtColor(each, cv2.COLOR_RGB2YUV_I420) for each in (restored, rgb))
    return _planes(apply(frame, np.asarray(cv2.subtract(after, before, dtype=cv2.CV_16S), np.int16)))
