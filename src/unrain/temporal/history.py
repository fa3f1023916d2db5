"""What the video network is shown of other frames, and how its answer becomes a frame. Training and inference share it.

The network does not paint pixels. It chooses, for each one, between the frame (darkened where it sees a streak) and
three references: the last result, the median of that and two later frames, and a long-run background.
"""

from collections.abc import Sequence
from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from unrain.temporal.flow import Plane, Warp, warp
from unrain.temporal.shots import Shot, Yuv

LOOKAHEAD = 2
"""The most later frames that are used."""
PLANES = 5
"""In each of the network's two inputs."""
NEUTRAL = 128
"""In a hint, no difference."""
HINT_GAIN = 2
"""A hint is this many times the frame less a reference, so it saturates at 64 levels."""
BACKGROUND_RATE = 1 / 8
"""The weight of a new result in the background's moving average."""
MOST_BRIGHTENING = 16
"""Levels. Rain brightens, so beyond noise and splashes a brighter result would be the ghost of something else."""
LARGE_PIXELS = 600_000
"""The network sees a larger frame than this at half size, and its answer is enlarged. Streaks are wider there too."""

Mat = cv2.typing.MatLike


class Aligned(NamedTuple):
    """A frame, the network's inputs for it, and the references aligned to it."""

    shot: Shot
    now: NDArray[np.uint8]
    """Hx5xW: luma; hints of the last result, the last frame and the background; chroma and its hints, interleaved."""
    extra: NDArray[np.uint8] | None
    """Hx5xW: hints of two later frames, of `future` and of `base`; how far `future` is from `past`. None is neutral."""
    base: Yuv
    """The frame, or what a photo network made of it."""
    past: Mat
    future: Mat
    background: Plane
    past_chroma: Sequence[Mat]


class History:
    """The recurrent state of one video, whose sides are multiples of 4. Before its first frame all is black."""

    def __init__(self) -> None:
        self.state: dict[str, NDArray[np.uint8]] = {}
        """All that later frames depend on. Arrays are replaced, never changed."""

    def align(self, shot: Shot, later: Sequence[Shot] = (), base: Yuv | None = None) -> Aligned:
        """The inputs for the next frame, given up to LOOKAHEAD frames after it."""
        large = shot.planes[0].size > LARGE_PIXELS

        def seen(plane: Mat) -> Plane:
            return cast(Plane, _halved(plane) if large else plane)

        luma, u, v = map(seen, shot.planes)
        if self.state:
            back = shot.flow_to(self.state["thumbnail"])
            whole = Warp(back, *shot.planes[0].shape)
            past = whole(self.state["result"], shot.estimator.fine)
            *chroma, halved_raw, _ = cv2.split(warp(self.state["halves"], back))
            raw = halved_raw if large else whole(self.state["luma"])
            background = self.state["background"]
        else:
            past = background = np.zeros_like(shot.planes[0])
            raw, chroma = np.zeros_like(luma), list(shot.planes[1:])
        now, seen_past = np.empty((len(luma), PLANES, luma.shape[1]), np.uint8), seen(past)
        now[:, 0] = luma
        for index, reference in enumerate((seen_past, raw, seen(background)), 1):
            _hint(luma, reference, now[:, index])
        now[0::2, 4] = cv2.merge([u, v]).reshape(len(u), -1)
        now[1::2, 4] = cv2.merge(list(map(_hint, (u, v), map(seen, chroma)))).reshape(len(u), -1)

        future, extra = past, None
        if later or base:
            extra = np.full_like(now, NEUTRAL)
            if later:
                first, second = shot.following(later)
                future = cv2.max(cv2.min(first, second), cv2.min(cv2.max(first, second), past))
                references = list(map(seen, (first, second, future)))
                for index, reference in enumerate(references):
                    _hint(luma, reference, extra[:, index])
                # The offset says that there are later frames at all.
                cv2.convertScaleAbs(cv2.absdiff(references[2], seen_past), extra[:, 4], HINT_GAIN, NEUTRAL + 8)
            if base:
                _hint(luma, seen(base[0]), extra[:, 3])
        return Aligned(shot, now, extra, base or shot.planes, past, future, background, chroma)

    def advance(self, aligned: Aligned, answer: Sequence[Plane] | None) -> Yuv:
        """The frame without rain, which is remembered. With no answer from the network, that is the frame itself."""
        luma, seen = aligned.shot.planes[0], aligned.now[:, 0]
        result, u, v = _blended(aligned, answer) if answer is not None else aligned.shot.planes
        # An average of results follows a change of scene quickly. A step of one level towards the frame makes it a
        # running median, which settles where noise and splashes do not move it.
        average = cv2.addWeighted(aligned.background, 1 - BACKGROUND_RATE, result, BACKGROUND_RATE, 0)
        self.state = {
            "result": result,
            "luma": luma,
            # Four channels are warped as fast as one.
            "halves": cast(Plane, cv2.merge([u, v, seen if seen.shape == u.shape else u, v])),
            # It starts from the frame, as a mistake in the first result would be trusted for long.
            "background": _within(luma, average, np.ones_like(luma)) if self.state else luma,
            "thumbnail": aligned.shot.thumbnail,
        }
        return result, u, v


def answer_planes(streaks: NDArray[np.uint8], weights: NDArray[np.uint8]) -> list[Plane]:
    """A graph's outputs, which are in bands of four rows, as the HxW planes that `advance` takes."""
    return [
        bands.reshape(-1, streaks.shape[2])
        for bands in (streaks, *np.split(weights, weights.shape[1] // streaks.shape[1], axis=1))
    ]


def _blended(aligned: Aligned, answer: Sequence[Plane]) -> Yuv:
    """`VideoNet` says what the planes of `answer` mean."""
    streaks, trust, of_background, of_future, *of_guide = answer
    base, *base_chroma = aligned.base

    def whole(plane: Plane) -> Mat:
        return plane if plane.shape == base.shape else cv2.pyrUp(plane)

    def half(plane: Plane) -> Mat:
        return _halved(plane) if plane.shape == base.shape else plane

    if of_guide:
        weights = whole(of_guide[0]), *[half(of_guide[0])] * 2
        base, *base_chroma = map(_mix, aligned.shot.planes, aligned.base, weights)
    reference = aligned.past
    if aligned.future is not aligned.past:
        reference = _mix(reference, aligned.future, whole(of_future))
    reference = _mix(reference, aligned.background, whole(of_background))
    result = _mix(cv2.subtract(base, whole(streaks)), reference, whole(trust))
    result = cast(Plane, cv2.min(result, cv2.add(base, cast(Mat, MOST_BRIGHTENING))))

    # Rain pales a colour by less than it brightens it. That bound keeps the colours of moving things from trailing.
    weight, bound = half(trust), _halved(cv2.absdiff(result, base))
    u, v = (
        _within(_mix(own, past, weight), own, bound) for own, past in zip(base_chroma, aligned.past_chroma, strict=True)
    )
    return result, u, v


def _hint(frame: Mat, reference: Mat, out: Plane | None = None) -> Mat:
    return cv2.addWeighted(frame, HINT_GAIN, reference, -HINT_GAIN, NEUTRAL, out)


def _mix(start: Mat, end: Mat, weight: Mat) -> Plane:
    """`weight`/255 of the way from `start` to `end`, in whole levels, and so exact where the two agree."""
    return _within(end, start, cv2.multiply(cv2.absdiff(end, start), weight, scale=1 / 255))


def _within(values: Mat, middle: Mat, bound: Mat) -> Plane:
    least = cv2.subtract(middle, bound)
    return cast(Plane, cv2.min(cv2.max(values, least, least), cv2.add(middle, bound), least))


def _halved(plane: Mat) -> Mat:
    return cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
