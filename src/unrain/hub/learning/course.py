"""What a job trains on: the folders, and the recipe that mixes them."""

import dataclasses
import shutil
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from unrain.datasets import list_pictures, read_rgb
from unrain.hub.learning.scenes import Part, Shot, with_objects
from unrain.hub.work import Task
from unrain.inference import Model, apply
from unrain.protocol import Pixels
from unrain.training import checkpoint
from unrain.training.library import BUNDLED
from unrain.training.recipe import Recipe, Source

EXAM_PHOTOS = ("astronaut", "blossom", "dam", "moose", "rocket")
"""The bundled photos that only the gate sees."""
PIXELS = 24_000_000
"""Of site frames, in all. Training holds 12 bytes for each."""
CROP = 96

GENERAL_RAIN = (
    Source("streaks", 5),
    Source("streaks", 1, scale=(1.5, 3.5)),
    Source("downpour", 2, camera=0.2, depth=(1, 4)),
    Source("drops", 1.5, camera=0.5),
    Source("snow", 0.5),
)
"""The rain that a model must not forget."""


def bundled(*, exam: bool) -> list[Path]:
    return [path for path in list_pictures(Path(BUNDLED)) if (path.stem in EXAM_PHOTOS) == exam]


def copy_photos(folder: Path, *, exam: bool) -> str:
    folder.mkdir(parents=True, exist_ok=True)
    for path in bundled(exam=exam):
        shutil.copyfile(path, folder / path.name)
    return str(folder)


def write(folder: Path, parts: Sequence[Part], parent: Model) -> None:
    """Lay out the pictures of `recipe`. The same samples always give the same files."""
    shutil.rmtree(folder, ignore_errors=True)
    copy_photos(folder / "photos", exam=False)
    photos, random = [read_rgb(path) for path in bundled(exam=False)], np.random.default_rng(0)
    for site, part in enumerate(parts):
        for index, picture in enumerate(part.dry_pictures()):
            _save(folder / "scenes" / f"{site}-{index}.png", picture)
        pixels = sum(shot.still.size for shot in part.shots(1))
        for index, shot in enumerate(part.shots(max(1, PIXELS // len(parts) // pixels))):
            # What moved has no real target. There the parent's output stands in, which keeps the moving thing.
            kept = apply(shot.rainy, parent.residual(shot.rainy))
            whole = Shot(shot.rainy, np.where(shot.still[..., None], shot.target, kept), shot.still)
            for name, pair in (("pairs", whole), ("objects", with_objects(whole, photos, random)[0])):
                _save(folder / name / "input" / f"{site}-{index}.png", pair.rainy)
                _save(folder / name / "target" / f"{site}-{index}.png", pair.target)


def _save(path: Path, pixels: Pixels) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(".png", pixels[..., ::-1])[1].tobytes())


def recipe(folder: Path, task: Task, parent: Path, general: Path) -> Recipe:
    """The recipe for the pictures in `folder`, from the checkpoints of the parent and of the model for all sites."""
    pairs, objects, scenes, photos = ((str(folder / name),) for name in ("pairs", "objects", "scenes", "photos"))
    start = checkpoint.load(parent)
    stages, card = start.recipe.get("stages") or [{}], start.recipe.get("card", {})
    return Recipe(
        start=str(parent),
        teacher=str(general),
        photos=photos,
        sources=(
            Source("pairs", 35, pairs, augment=False),
            Source("pairs", 10, objects, augment=False),
            Source("moved", 8, pairs, camera=0),
            Source("streaks", 4, photos=scenes),
            Source("dry", 3, photos=scenes, augment=False),
            Source("dry", 10, camera=0.4),
            *(dataclasses.replace(source, share=3 * source.share, hold=True) for source in GENERAL_RAIN),
        ),
        losses=start.recipe.get("losses", {}) | stages[-1].get("losses", {}),
        holdout=0,
        steps=task.steps,
        minutes=task.minutes,
        batch=16,
        crop=-(-CROP // start.net.multiple) * start.net.multiple,
        pool=min(32, task.steps),
        reuse=3,
        optimiser="muon",
        lr=5e-4,
        clip=5,
        average=0.99,
        validations=1,
        card={
            "summary": f"Tuned by a hub for {'all of its sites' if task.pooled else 'one site'}.",
            "data": _once(card.get("data", ""), "Then samples from a hub's cameras, and unrain's bundled photos."),
            "terms": _once(card.get("terms", ""), "The samples: their owners' terms."),
        },
    )


def _once(text: str, addition: str) -> str:
    return f"{text.removesuffix(addition).strip()} {addition}".strip()
