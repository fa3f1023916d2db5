"""Doing one job. A local run and a cluster's workers both come here, so their outputs are the same."""

import functools
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np

from unrain import files, streams
from unrain.api import Derainer
from unrain.batch.job import CLEAN, COMPARE, MASK, VIEW, Job, Outcome, Settings
from unrain.batch.outputs import Outputs
from unrain.errors import UnrainError
from unrain.media import pictures
from unrain.media.metadata import Metadata
from unrain.media.pictures import Format, Picture
from unrain.media.video import Pipe
from unrain.resources import usable_cores

Progress = Callable[[float], None] | None
"""Is told how far a video is, from 0 to 1."""


class Models:
    """A run's models, each loaded once, when first needed."""

    def __init__(self, load: Callable[[bool, int | None], Derainer]) -> None:
        self._load = functools.cache(load)
        self._loading = threading.Lock()

    def get(self, *, video: bool, threads: int | None = None) -> Derainer:
        """The model for videos or for photos."""
        with self._loading:
            return self._load(video, threads)


class Worker:
    """Does jobs one at a time. A subclass shares a machine among several."""

    def __init__(self, settings: Settings, models: Models) -> None:
        self.settings = settings
        self.models = models

    def admit(self, path: Path) -> AbstractContextManager[None]:
        """Held while this picture is in memory."""
        return nullcontext()

    def derainer(self, picture: Picture) -> AbstractContextManager[Derainer]:
        """Held while the network runs on this picture."""
        return nullcontext(self.models.get(video=False))

    def do(self, job: Job, progress: Progress = None, pipe: Pipe | None = None) -> Outcome:
        """Never raises: whatever goes wrong with one file, the others are still to be done."""
        outputs = None
        try:
            with _opened(job, pipe) as source:
                outputs = Outputs(job, source if isinstance(source, Path) and not pipe else None)
                if job.video:
                    outcome = self._video(job, source, outputs, progress)
                else:
                    assert isinstance(source, Path)
                    with self.admit(source):
                        outcome = self._photo(job, source, outputs)
        except Exception as error:
            outcome = Outcome.failed(job.source, error)
        return replace(outcome, written=tuple(outputs.written if outputs else ()))

    def _photo(self, job: Job, path: Path, outputs: Outputs) -> Outcome:
        def save(role: str, picture: Picture, kind: Format | None = None) -> None:
            if role in targets:
                with outputs.file(targets[role]) as partial, partial.open("w+b") as file:
                    pictures.write(picture, file, kind)

        picture, targets, notes = pictures.read(path), job.targets, list[str]()
        if COMPARE in targets:
            before = picture.rgb().copy()
        with self.derainer(picture) as derain:
            if any(role.startswith(VIEW) for role in targets):
                for name, view in derain.model.views(picture.rgb()).items():
                    save(VIEW + name, Picture(view))
            cleaned = derain.clean(picture, self.settings.controls, mask=MASK in targets)
        if cleaned.changed or job.format not in (None, picture.format):
            notes = pictures.notes(picture, job.format)
            save(CLEAN, picture, job.format)
        elif CLEAN in targets:
            with outputs.file(job.output) as partial:
                shutil.copyfile(path, partial)
        if cleaned.mask is not None:
            save(MASK, Picture(cleaned.mask[..., None]))
        if COMPARE in targets:
            metadata = Metadata(icc=picture.metadata.icc if picture.colours == 3 else b"")
            both = np.hstack([before, picture.rgb()])
            del picture, before
            save(COMPARE, Picture(both, Format.JPEG, metadata=metadata))
        return Outcome(job.source, None, tuple(notes), job.output, cleaned.verdict)

    def _video(self, job: Job, source: Path | Pipe, outputs: Outputs, progress: Progress) -> Outcome:
        model, options, span = self.models.get(video=True).model, self.settings.options, self.settings.span
        if options.temporal and not model.video.info.guided:
            # So small a network leaves the codecs most of the work. A thread on their core would only wait for them.
            model = self.models.get(video=True, threads=max(usable_cores() - 1, 1)).model
        with outputs.video(job.output) as staged:
            try:
                report = streams.derain_file(
                    source, staged, model, options, start=span.start, duration=span.duration, progress=progress
                )
            except UnrainError as error:  # It names the files by their paths here, which may be scratch copies.
                message = str(error).replace(str(staged), str(job.output))
                raise UnrainError(message.replace(str(source), "it")) from error
        notes = (*job.notes, *report.notes, *outputs.notes)
        return Outcome(job.source, report.damage, notes, job.output, report.verdict)


@contextmanager
def _opened(job: Job, pipe: Pipe | None) -> Iterator[Path | Pipe]:
    """The input as a file on this machine. Only a video is read from its pipe as it comes."""
    if pipe is None:
        with job.source.fetch() as path:
            yield path
    elif job.video:
        yield pipe
    else:
        with files.scratch("photo") as path:
            with path.open("wb") as file:
                shutil.copyfileobj(pipe, file)
            yield path
