"""The video network: a small int8 U-Net on luma, which decides for each pixel how far to trust other frames."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from unrain.nets.base import Tuning
from unrain.nets.int8 import Conv, Int8Net, Rounding
from unrain.nets.levels import Level, Ops, TorchOps
from unrain.temporal.history import LOOKAHEAD, NEUTRAL, PLANES

STRIDE = 4
"""Pixels are packed into cells of this side, and the network works on cells."""
INPUT_LEVELS, STREAK_LEVELS = 32, 48
"""8-bit levels to one unit of the network's input, and of the streaks that it gives."""
SAMPLE_PLANES = 2 * PLANES + 5
"""In a uint8 sample: `now`, `extra`, the luma of base, past, future and background, and the target."""
WEIGHT_GAIN = 3
"""Steepens the weights' sigmoid, so that features of the usual size can make a firm choice."""
ERROR_FLOOR, COARSE_FLOOR = 0.7, 50.0
"""Squared levels. Errors well below the first stop mattering to the loss; a young network needs the second."""
SLIGHT_HARM = 5
"""Levels by which a pixel may get worse before it counts as erased."""
DRY_WEIGHT = 3
"""Recipes have about three rainy clips to each dry one. This evens them out, so that doubt reads as one half."""


class VideoNet(Int8Net):
    """Answers the planes of `temporal.history` with some of its own, and with a rain map.

    They are the streaks to subtract from the frame, and three weights: of the reference against that, of the
    background within the reference, and of the future against the past. A `guided` one is also shown a photo
    network's result, the base, and has a fourth weight: of that against the frame.
    """

    lookahead = LOOKAHEAD

    def __init__(
        self,
        widths: Sequence[int],
        before: Sequence[int],
        after: Sequence[int],
        guided: bool = False,
        int8: bool = False,
    ) -> None:
        super().__init__()
        self.guided, cell = guided, STRIDE**2
        # A wide ReLU layer comes first. Narrowed linearly, the hints would lose the detail that shows misalignment.
        wide = 2 * widths[0]
        self.stem, self.extra = (
            nn.Sequential(Conv(PLANES * cell, wide, 1, relu=True, gain=1.2), Conv(wide, widths[0], 1, gain=gain))
            for gain in (1, 0.5)
        )
        self.sum = Rounding()
        self.body = Level(widths, before, after)
        self.streaks, self.weights = Conv(widths[0], cell, 1, gain=0.15), Conv(widths[0], 3 * cell, 1, gain=0.5)
        self.guide = Conv(widths[0], cell, 1, gain=0.1) if guided else None
        self.rain = Conv(widths[-1], 1, 1, gain=0.3)
        layers = dict(self.body.named_modules(prefix="body"))
        encoder = [name for name in layers if name.endswith((".before.0", ".down"))]
        self.tuning = Tuning(1e-3, verdict=("stem", "extra", "sum", "rain", *(n.removesuffix(".0") for n in encoder)))
        self.multiple = STRIDE << (len(widths) - 1)
        self.context = math.ceil(self.body.reach(0) * STRIDE / self.multiple) * self.multiple
        self.set_int8(int8)
        with torch.no_grad():
            # A cell's mean brightness dwarfs its detail, so start with little of it.
            luma = self.get_parameter("stem.0.weight").view(-1, STRIDE, PLANES, STRIDE)[:, :, 0]
            luma.sub_(0.9 * luma.mean((1, 2), keepdim=True))
            self.weights.bias[: 2 * cell] = -0.5  # Start by trusting the frame, and the background least.

    @torch.no_grad()
    def favour_background(self, log_odds: float) -> None:
        """Raise the background's weight everywhere."""
        self.weights.bias[STRIDE**2 : 2 * STRIDE**2] += log_odds / WEIGHT_GAIN

    @property
    def weighing(self) -> list[Conv]:
        """The layers that give the weights' log-odds."""
        return [self.weights, self.guide] if self.guide else [self.weights]

    def features[T](self, ops: Ops[T], now: T, extra: T) -> tuple[T, T]:
        """From cells, each ordered by row, plane and column, to the finest and the coarsest features."""

        def through(stem: Any, cells: T) -> T:
            return ops.conv(stem[1], ops.conv(stem[0], cells))

        return self.body.run(ops, ops.add(self.sum, through(self.stem, now), through(self.extra, extra)))

    def _cells(self, planes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From NCHW levels to cells, channels last, of streaks in levels and of the weights; and log-odds of rain."""
        kind = (
            torch.get_autocast_dtype(planes.device.type)
            if torch.is_autocast_enabled(planes.device.type)
            else torch.float
        )
        now, extra = (
            _pack(some).to(kind).sub_(NEUTRAL).mul_(1 / INPUT_LEVELS).permute(0, 3, 1, 2) for some in planes.chunk(2, 1)
        )
        finest, coarsest = self.features(TorchOps(), now, extra)
        streaks = self.streaks.unrounded(finest).float() * STREAK_LEVELS
        odds = torch.cat([layer.unrounded(finest) for layer in self.weighing], dim=1)
        weights = (WEIGHT_GAIN * odds.float()).sigmoid()
        return streaks.permute(0, 2, 3, 1), weights.permute(0, 2, 3, 1), self.rain.unrounded(coarsest).float()

    def answer(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        """What the exported graph gives for `now` and `extra`: NCHW uint8, and the N1hw log-odds of rain."""
        streaks, weights, odds = self._cells(planes)
        cells = torch.cat([streaks, 255 * weights], dim=3).round().clamp(0, 255).byte()
        return functional.pixel_shuffle(cells.permute(0, 3, 1, 2), STRIDE), odds

    def _restore(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The result, and the result without other frames, as cells of levels; and the log-odds of rain."""
        streaks, weights, odds = self._cells(inputs[:, : 2 * PLANES])
        base, past, future, background = (_pack(plane).float() for plane in inputs[:, 2 * PLANES :].split(1, 1))
        trust, of_background, of_future, *of_guide = weights.split(STRIDE**2, dim=3)
        if of_guide:
            base = _pack(inputs[:, :1]).float().lerp(base, of_guide[0])
        reference = past.lerp(future, of_future).lerp(background, of_background)
        # The second result takes the streaks without their ReLU. Its loss so revives them when all are below zero.
        return (base - streaks.relu()).lerp(reference, trust), base - streaks, odds

    def split(self, samples: Tensor) -> Sequence[Tensor]:
        return samples[:, :-1], samples[:, -1:]

    def predict(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The N1HW luma of the result, from 0 to 1, and the log-odds of rain."""
        restored, _, odds = self._restore(inputs)
        return functional.pixel_shuffle(restored.permute(0, 3, 1, 2), STRIDE) / 255, odds

    def forward(self, inputs: Tensor) -> Tensor:
        return self.predict(inputs)[0]

    def losses(self, inputs: Tensor, clean: Tensor) -> dict[str, Tensor]:
        restored, alone, odds = self._restore(inputs)
        target = _pack(clean).float()
        after, single, before = (
            (cells - target).square().mean((1, 2, 3), keepdim=True) for cells in (restored, alone, _pack(inputs[:, :1]))
        )
        rains = before > 0
        worse = functional.relu((restored - target).abs() - (_pack(inputs[:, :1]) - target).abs() - SLIGHT_HARM)
        return {
            "psnr": 10 * torch.log10(after + ERROR_FLOOR).mean(),
            "coarse": 10 * torch.log10(after + COARSE_FLOOR).mean(),
            # Without this the streaks fall out of use, and are missing where no other frame can be aligned.
            "alone": 10 * torch.log10(single + COARSE_FLOOR / 10).mean(),
            # A logarithm hardly minds one ruined frame. This counts every level of making one worse.
            "harm": functional.relu((after + ERROR_FLOOR).sqrt() - (before + ERROR_FLOOR).sqrt()).mean(),
            # A ball that is erased has few pixels, and would hardly count beside the rain.
            "erased": 10 * torch.log10(worse.square().mean((1, 2, 3)) + 1).mean(),
            "rain": (functional.softplus(torch.where(rains, -odds, odds)) * torch.where(rains, 1, DRY_WEIGHT)).mean(),
        }


def _pack(planes: Tensor) -> Tensor:
    """NCHW uint8 as cells with their channels last, each ordered by row, plane and column."""
    words: Tensor = planes.view(torch.int32).unflatten(
        2, (-1, STRIDE)
    )  # A cell's row is four bytes, and moves as one word.
    return words.permute(0, 2, 4, 3, 1).flatten(3).contiguous().view(torch.uint8)


PRESETS = {
    "video.wide": partial(VideoNet, widths=(48, 64, 96), before=(0, 1, 2), after=(1, 0)),
    "video.tiny": partial(VideoNet, widths=(16, 16), before=(0, 1), after=(0,)),
}
