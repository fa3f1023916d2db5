"""The one way from frames to frames: files, cameras, evaluation and the hub all go through `VideoRestorer`."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from unrain.inference import Model, apply
from unrain.inference.controls import Region, Verdict
from unrain.inference.graph_file import GraphFile
from unrain.inference.rain_gate import rain_probability
from unrain.media.video.yuv import Planes, YuvFrame
from unrain.streams.fields import Field, fields_of, resized, woven
from unrain.streams.fog import defogged
from unrain.streams.options import DEFAULTS, VideoOptions
from unrain.streams.queues import ahead
from unrain.streams.rain import rain_of
from unrain.temporal.flow import FlowEstimator, Plane
from unrain.temporal.history import LOOKAHEAD, NEUTRAL, Aligned, History, answer_planes
from unrain.temporal.shots import Shot, Yuv

VERDICT_RATE = 0.15
"""The weight of a new frame in the moving average (EMA) of the probability of rain, which keeps it from blinking."""
SURE = 0.97
"""From this probability of rain a photo model's verdict overrules a dry one of the video network."""

State = dict[str, NDArray[Any]]
_Answer = tuple[Aligned, list[Plane]]


class Network(Protocol):
    """The least that can stand in for a `Model`. It is given one frame at a time."""

    def residual(self, rgb: NDArray[np.uint8]) -> NDArray[np.int16]:
        """Clean minus rainy, in 8-bit levels, for an HxWx3 picture."""


@dataclass(frozen=True)
class Restored:
    """A frame before and after, with its statistics."""

    source: YuvFrame
    frame: YuvFrame
    rain: float
    """How hard it rained, from 0 to 1."""
    verdict: Verdict


class _Photos(NamedTuple):
    """What a model's photo network made of a frame's fields."""

    model: Network
    results: list[Planes]
    sureness: float
    """Its highest probability of rain, or 0 if every field is judged dry."""

    @property
    def rains(self) -> bool:
        return self.sureness > 0


class _Waiting:
    """A frame that is not finished."""

    def __init__(self, frame: YuvFrame) -> None:
        self.frame, self.fields = frame, fields_of(frame)
        self.sizes = [each.padded_size for each in self.fields]
        self.photos: _Photos | None = None
        self._shots: list[Shot] = []

    def shots(self, thorough: bool) -> list[Shot]:
        """One for each field. `thorough` is as for `FlowEstimator`."""
        self._shots = self._shots or [
            Shot(each.padded(each.levels), FlowEstimator(*each.padded_size, thorough=thorough)) for each in self.fields
        ]
        return self._shots


class VideoRestorer:
    """Derains the frames of one video, given in order. It holds back up to `options.lookahead` of them.

    Frames of a new size begin a new video. If the model raises, that frame is lost and the restorer stays usable.
    """

    def __init__(self, model: Network, options: VideoOptions = DEFAULTS) -> None:
        self.model, self._options = model, options
        self._waiting: deque[_Waiting] = deque()
        self._sizes: list[tuple[int, int]] = []
        self._histories: list[History] = []
        self._averages: State = {}

    def set_model(self, model: Network) -> None:
        """Use another model for the frames that are not finished. It takes over what is remembered of the others."""
        self.model = model

    def process(self, frame: YuvFrame) -> list[Restored]:
        """Take the next frame, and give those that are finished."""
        return self._take(_Waiting(frame))

    def process_all(self, frames: Iterator[YuvFrame]) -> Generator[list[Restored], None, None]:
        """`process` each frame, while another thread reads a few frames ahead and finds their motion."""
        with closing(ahead(self._prepared(frames))) as prepared:
            yield from map(self._take, prepared)

    def flush(self) -> list[Restored]:
        """Give the frames that were held back."""
        return [self._finish() for _ in range(len(self._waiting))]

    def run(self, frames: Iterable[YuvFrame], *, read_ahead: bool = False) -> Generator[Restored, None, None]:
        """`process` each frame, or with `read_ahead` use `process_all`; then `flush`."""
        steps = self.process_all(iter(frames)) if read_ahead else (self.process(frame) for frame in frames)
        with closing(steps):
            for results in steps:
                yield from results
        yield from self.flush()

    @property
    def stateless(self) -> bool:
        """Whether a frame's result depends on no other frame."""
        return not (self._temporal or self._options.defog)

    def state(self) -> State:
        """All that it remembers of the finished frames. Given that, a new restorer goes on exactly as this one."""
        kept = {
            f"{index}/{name}": value for index, each in enumerate(self._histories) for name, value in each.state.items()
        }
        return (
            {"sizes": np.array(self._sizes)} | kept | {f"average/{name}": each for name, each in self._averages.items()}
        )

    def load_state(self, state: State) -> None:
        def under(prefix: object) -> State:
            return {key.partition("/")[2]: value for key, value in state.items() if key.startswith(f"{prefix}/")}

        self._start(list(map(tuple, state["sizes"].tolist())))
        self._averages = under("average")
        for index, history in enumerate(self._histories):
            history.state = under(index)

    @property
    def _temporal(self) -> bool:
        return self._options.temporal and isinstance(self.model, Model)

    @property
    def _lookahead(self) -> int:
        return min(self._options.lookahead, LOOKAHEAD) if self._temporal else 0

    @property
    def _video(self) -> GraphFile:
        assert isinstance(self.model, Model)
        return self.model.video

    @cached_property
    def _thorough(self) -> bool:
        """A guided network's frames take so long that finer flow hardly adds to it. It holds through `set_model`."""
        return self._video.info.guided

    def _prepared(self, frames: Iterator[YuvFrame]) -> Iterator[_Waiting]:
        """The frames, with what `History.align` will ask of their shots worked out."""
        recent: deque[_Waiting] = deque(maxlen=max(self._lookahead, 1) + 1)
        for waiting in map(_Waiting, frames):
            if recent and recent[-1].sizes != waiting.sizes:
                recent.clear()
            recent.append(waiting)
            if self._temporal and len(recent) > 1:
                for shots in zip(*(each.shots(self._thorough) for each in recent), strict=True):
                    shots[-1].flow_to(shots[-2].thumbnail)
                    if len(shots) == self._lookahead + 1:
                        shots[0].following(shots[1:])
            yield waiting

    def _take(self, waiting: _Waiting) -> list[Restored]:
        finished = []
        if waiting.sizes != self._sizes:
            finished = self.flush()
            self._start(waiting.sizes)
        self._waiting.append(waiting)
        while len(self._waiting) > self._lookahead:
            finished.append(self._finish())
        return finished

    def _start(self, sizes: list[tuple[int, int]]) -> None:
        self._sizes, self._histories, self._averages = sizes, [History() for _ in sizes], {}

    def _finish(self) -> Restored:
        """Restore the oldest frame that waits."""
        options, now = self._options, self._waiting.popleft()
        frame = now.frame
        if self._temporal:
            results, rains = self._with_time(now)
        else:
            results, rains = self._alone(now).results, self._alone(now).rains
        levels = woven(frame, now.fields, results) if rains or options.force else frame.levels
        rain = (
            0.0
            if levels is frame.levels
            else rain_of(cv2.subtract(levels[0][::2], frame.levels[0][::2], dtype=cv2.CV_16S))
        )
        if options.defog:
            levels = defogged(frame.changed(levels), self._averages)
        if options.region:
            levels = _confined(levels, frame.levels, options.region)
        changed = frame if levels is frame.levels else frame.changed(levels, options.strength)
        return Restored(frame, changed, rain, "rain" if rains else "dry")

    def _alone(self, now: _Waiting) -> _Photos:
        """Each field as a photo. The network runs once for a frame, however often this is asked."""
        if now.photos is None or now.photos.model is not self.model:
            if isinstance(self.model, Model):
                found = [self.model.find(each.rgb, self._options.region) for each in now.fields]
                residuals = [each.residual for each in found]
                sureness = max(each.probability * (each.verdict == "rain") for each in found)
            else:
                residuals = [self.model.residual(each.rgb) for each in now.fields]
                sureness = float(any(residual.any() for residual in residuals))
            now.photos = _Photos(self.model, list(map(Field.moved_by, now.fields, residuals)), sureness)
        return now.photos

    def _with_time(self, now: _Waiting) -> tuple[list[Planes], bool]:
        """Each field by the video network, and whether it rains."""
        info = self._video.info
        later = list(self._waiting)[: info.lookahead]
        if self._histories[0].state:
            answers, probability = self._ask(self._histories, now, later)
            rains = self._average("rain", probability) >= info.threshold
        else:
            answers, rains = self._ask_first(now, later)
        # Where nothing falls, the photo network may still be sure of something, such as drops on glass.
        overruled = info.guided and self._average("photo", self._alone(now).sureness) >= SURE and not rains
        # An answer that is not used is not remembered either, or a false alarm would become its own evidence.
        used = (rains or self._options.force) and not overruled
        results = [
            own.unpadded(history.advance(view, answer if used else None))
            for history, own, (view, answer) in zip(self._histories, now.fields, answers, strict=True)
        ]
        return (self._alone(now).results, True) if overruled else (results, rains)

    def _ask(self, histories: list[History], now: _Waiting, later: list[_Waiting]) -> tuple[list[_Answer], float]:
        """The video network's answer for each field, and its probability of rain."""
        network, shots = self._video, (each.shots(self._thorough) for each in (now, *later))
        bases = self._bases(now) if network.info.guided else [None] * len(histories)
        answers, probabilities = [], []
        for history, base, shot, *following in zip(histories, bases, *shots, strict=True):
            view = history.align(shot, following, base)
            # The graph spreads one neutral row of cells over the frame, which costs next to nothing.
            extra = np.full_like(view.now[:4], NEUTRAL) if view.extra is None else view.extra
            streaks, weights, rain = network.run({"now": view.now, "extra": extra}, ["streaks", "weights", "rain"])
            answers.append((view, answer_planes(streaks, weights)))
            # The map of a frame seen at half size is enlarged, so that the verdict's window covers as many pixels.
            zoom = len(shot.planes[0]) // len(view.now)
            probabilities.append(rain_probability(rain.repeat(zoom, 0).repeat(zoom, 1), self._options.region))
        return answers, fmean(probabilities)

    def _ask_first(self, now: _Waiting, later: list[_Waiting]) -> tuple[list[_Answer], bool]:
        """The answers for a video's first frame, and whether it rains.

        With no past the video network finds few streaks, so the photo network's stand in. The verdict is the next
        frame's, or with no look-ahead the photo network's.
        """
        answers, _ = self._ask(self._histories, now, later)
        if not self._video.info.guided:
            answers = [
                (view._replace(base=base), [np.zeros_like(streaks), *weights])
                for (view, (streaks, *weights)), base in zip(answers, self._bases(now), strict=True)
            ]
        if not later:
            return answers, self._alone(now).rains
        return answers, self._probability_next(now, later) >= self._video.info.threshold

    def _bases(self, now: _Waiting) -> list[Yuv]:
        """The photo network's results, as `History` takes them."""
        return list(map(Field.padded, now.fields, self._alone(now).results))

    def _probability_next(self, now: _Waiting, later: list[_Waiting]) -> float:
        """The probability of rain in the next frame, were this one left as it is."""
        histories = [History() for _ in now.fields]
        for history, shot in zip(histories, now.shots(self._thorough), strict=True):
            history.advance(history.align(shot), None)
        return self._ask(histories, later[0], later[1:])[1]

    def _average(self, name: str, value: float) -> float:
        """The EMA of `value` over frames, which is the plain mean until there are 1/VERDICT_RATE of them."""
        count = self._averages[f"{name} count"] = self._averages.get(f"{name} count", np.zeros(())) + 1
        mean = self._averages.get(name, np.array(value, float))
        self._averages[name] = mean + (value - mean) * max(VERDICT_RATE, 1 / float(count))
        return float(self._averages[name])


def _confined(levels: Planes, source: Planes, region: Region) -> Planes:
    """The change from `source` to `levels`, scaled by the region. Chroma changes only where all of its pixels may."""
    if levels is source:
        return levels
    mask, planes = region.stretched(*source[0].shape), []
    for new, old in zip(levels, source, strict=True):
        weight = mask if old.shape == mask.shape else resized(cv2.erode(mask, np.ones((3, 3), np.uint8)), old)
        step: Any = cv2.multiply(cv2.subtract(new, old, dtype=cv2.CV_16S), weight, scale=1 / 255, dtype=cv2.CV_16S)
        planes.append(apply(old, step))
    return tuple(planes)
