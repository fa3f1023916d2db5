"""How fast video is derained, where a frame's time goes, and how many cameras a core can serve."""

import itertools
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.table import Table

from unrain.bench.video_clips import RATE, drawn, mirrored, panned, write_clip
from unrain.inference import Model
from unrain.media.video.reader import Reader
from unrain.media.video.writer import Writer
from unrain.streams import Live, derain_file
from unrain.streams.cleaner import Cleaner
from unrain.streams.options import DEFAULTS

STAGES = ("decoding", "temporal filter", "network", "colour and blending", "encoding")
CAMERA_RATE = 5
"""The frames a second that cameras a core are counted at, as recorders detect motion at about this rate."""


def measure(
    model: Model,
    *,
    clip: Path | None = None,
    frames: int = 90,
    sizes: tuple[tuple[int, int], ...] = ((1280, 720), (1920, 1080)),
) -> dict[str, Any]:
    """Time `model` at each size, for a still camera and for a panning one, where the network sees every pixel."""
    runs = []
    with tempfile.TemporaryDirectory(prefix="unrain-bench-") as scratch:
        folder = Path(scratch)
        for (width, height), camera in itertools.product(sizes, ("still", "panning")):
            scenes = itertools.islice(mirrored(clip, width, height) if clip else drawn(width, height), frames)
            source = write_clip(folder / "source.mp4", panned(scenes) if camera == "panning" else scenes)
            run = {"width": width, "height": height, "camera": camera}
            run["cpu_ms"] = _stages(source, folder / "stages.mp4", model)
            report = derain_file(source, folder / "clean.mp4", model)
            run["fps"] = report.frames / report.seconds
            runs.append(run | _live(source, folder / "live.mkv", model))
    return {"model": model.name, "clip": clip.name if clip else "drawn", "runs": runs}


def tables(result: dict[str, Any]) -> list[Table]:
    """What `measure` gave, for a terminal."""
    speed = Table("Size", "Camera", "File, frames/s", f"Live at {RATE}/s: delay, ms", "Dropped", "Cameras a core")
    speed.title = f"Video: {result['model']}, {result['clip']} clip"
    speed.caption = f"Cameras a core: at {CAMERA_RATE} frames a second each, with decoding and encoding."
    stages = Table("Size", "Camera", *map(str.capitalize, STAGES), "All", title="CPU milliseconds a frame")
    for run in result["runs"]:
        name = (f"{run['width']}x{run['height']}", run["camera"])
        live = (f"{run['delay_ms']:.0f}", f"{run['dropped']:.0%}", f"{run['cameras_a_core']:.1f}")
        speed.add_row(*name, f"{run['fps']:.1f}", *live)
        spent = [run["cpu_ms"][stage] for stage in STAGES]
        stages.add_row(*name, *(f"{ms:.1f}" for ms in (*spent, sum(spent))))
    return [speed, stages]


class _Clock:
    """CPU time by stage. It stands in for the model, so as to time that too."""

    def __init__(self, model: Model) -> None:
        self.spent: dict[str, float] = Counter()  # type: ignore[assignment]
        self._model = model

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = time.process_time()
        yield
        self.spent[stage] += time.process_time() - start

    def residual(self, rgb: NDArray[np.uint8]) -> NDArray[np.int16]:
        with self.timing("network"):
            return self._model.residual(rgb)


def _stages(source: Path, target: Path, model: Model) -> dict[str, float]:
    """Codecs work on in threads of their own, so each is timed in a pass of its own."""
    clock, cleaner = _Clock(model), Cleaner(DEFAULTS)
    with clock.timing("decoding"), Reader(source) as reader:
        count = sum(1 for _ in reader.pictures())
    with Reader(source) as reader:
        reader.stream.thread_count = 1
        for picture in reader.pictures():
            with clock.timing("temporal filter"):
                view = cleaner.look(picture)
            with clock.timing("colour and blending"):
                cleaner.clean(picture, view, clock)
    with clock.timing("encoding"), Reader(source) as reader, Writer(reader, target, DEFAULTS.encoding, "") as writer:
        for picture in reader.pictures():
            writer.write(picture)
        writer.finish()
    clock.spent["colour and blending"] -= clock.spent["network"]
    clock.spent["encoding"] -= clock.spent["decoding"]
    return {stage: max(1000 * clock.spent[stage] / count, 0) for stage in STAGES}


def _live(source: Path, target: Path, model: Model) -> dict[str, float]:
    start = time.process_time()
    with Live(source, model, output=target) as live:
        live.wait()
    status = live.status()
    return {
        "delay_ms": status.delay_ms,
        "dropped": status.dropped / (status.frames + status.dropped),
        "cameras_a_core": status.frames / (time.process_time() - start) / CAMERA_RATE,
    }
