"""One job from its files to a judged candidate. Everything in the job's folder can be resumed."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import torch

from unrain.errors import InputError
from unrain.hub.learning import footage, holdout, photo_tuning, replay, video_tuning
from unrain.hub.learning.acceptance import Gate, SiteExam
from unrain.hub.worker_protocol import JobDir, Task, Verdict
from unrain.inference import Model, open_model
from unrain.inference.modelfile import video_file
from unrain.training import checkpoint
from unrain.training.export import export
from unrain.training.inheritance import move_towards
from unrain.training.loop import train
from unrain.training.recipe import Recipe, Source, Stage

BLENDS = (1.0, 0.75, 0.5, 0.3, 0.15)
"""A candidate that learned its site but harms something else is tried again, moved back towards its start."""
TRAINING_PIXELS, EXAM_PIXELS = 60_000_000, 20_000_000
"""Of all frames that get targets, shared among a job's sites. They bound its time and its disk."""
_TRAINING = 0.08, 0.92


def finetune(
    task: Task, job_dir: JobDir, report: Callable[[float, str], None], device: str = "auto"
) -> tuple[Path, Verdict]:
    """The candidate's model file, which has its checkpoint beside it, and what the gate says of it.

    `report` is called every few seconds, and ends the job by raising.
    """
    if not task.base:
        raise InputError("the hub runs an older release of unrain than this worker: upgrade it")

    @cache
    def model(digest: str) -> Model:
        return open_model(job_dir.model(digest), device="cpu", threads=torch.get_num_threads())

    folder, parent, tick = job_dir.folder, model(task.parent.model), partial(report, 0.02, "preparing")
    photos, parts = _parts(task, job_dir)
    earlier, exams = [], {}
    for number, site in enumerate(site for site in task.sites if site.name in parts):
        first, later = parts[site.name]
        earlier.append(footage.prepare(folder / "earlier", number, first, TRAINING_PIXELS // len(parts), parent, tick))
        held = footage.prepare(folder / "later", number, later, EXAM_PIXELS // len(parts), parent, tick)
        exams[site.name] = SiteExam(held, model(site.running.model))

    # Training goes on from the nearest ancestor that holds the network to be tuned.
    shipped = open_model(task.base, device="cpu", threads=1)
    original = (shipped.path if photos else video_file(shipped.info.video or "guided")).with_suffix(".safetensors")
    general, start = (original,) * 2
    if (model(task.general.model).info.lookahead is None) == photos:
        general = start = job_dir.checkpoint(task.general.checkpoint)
    if (parent.info.lookahead is None) == photos:
        start = job_dir.checkpoint(task.parent.checkpoint)
    common = _recipe(task, start, folder, teacher=str(general) if photos else task.base, video=shipped.info.video)
    recipe = (
        photo_tuning.recipe(common, folder / "pictures", earlier, parent, pooled=task.pooled)
        if photos
        else video_tuning.recipe(common, folder / "earlier", earlier, parent, pooled=task.pooled)
    )
    begin, end = _TRAINING
    trained = train(
        recipe,
        folder / "run",
        device=device,
        quiet=True,
        progress=lambda done: report(begin + done * (end - begin), "training"),
    )

    # Both graphs come from this exporter, so that an upgrade of it does not end all learning.
    export(start, folder / "start.onnx")
    gate = Gate(
        *replay.exam(folder / "exam", photos=photos),
        model(task.general.model),
        open_model(folder / "start.onnx", device="cpu", threads=1),
        exams,
        pooled=task.pooled,
        tick=partial(report, end, "at the gate"),
    )
    path, verdict = _best_blend(start, trained, gate, folder)
    skipped = tuple(site.name for site in task.sites if site.name not in parts)
    return path, verdict.model_copy(update={"spared": verdict.spared + skipped})


def _parts(task: Task, job_dir: JobDir) -> tuple[bool, dict[str, tuple[holdout.Part, holdout.Part]]]:
    """Whether the job tunes the photo network, and the earlier and later samples of each site that has enough."""
    samples = {site.name: holdout.sound(filter(Path.exists, map(job_dir.sample, site.samples))) for site in task.sites}
    photos = holdout.for_photos(info for some in samples.values() for info in some.values())
    parts, faults = {}, []
    for name, some in samples.items():
        try:
            parts[name] = holdout.split(some, photos=photos)
        except InputError as error:
            faults.append(f"{name}: {error}")
    if not parts:
        raise InputError("; ".join(faults))
    return photos, parts


def _recipe(task: Task, start: Path, folder: Path, teacher: str, video: str) -> Recipe:
    """What tuning either network has in common. A guided video network builds on `teacher`."""
    saved = checkpoint.load(start)
    stages, card = saved.recipe.get("stages") or [{}], saved.recipe.get("card", {})
    # Rounding doubles the cost of a step, so in all but very short runs an int8 network has it only for the last part.
    unrounded = saved.options.get("int8") and task.steps >= 100
    return Recipe(
        start=str(start),
        teacher=teacher,
        options={"int8": False} if unrounded else {},
        stages=(Stage(until=0.88), Stage(quantise=True)) if unrounded else (Stage(),),
        photos=replay.copy_photos(folder / "photos", exam=False),
        sources=(Source("dry"),),
        losses=saved.recipe.get("losses", {}) | stages[-1].get("losses", {}) | saved.net.tuning.losses,
        holdout=0,
        steps=task.steps,
        minutes=task.minutes,
        optimiser="muon",
        lr=saved.net.tuning.lr,
        clip=5,
        average=0.99,
        validations=0,
        photo=task.base,
        video=video,
        card={
            "summary": f"Tuned by a hub for {'all of its sites' if task.pooled else 'one site'}.",
            "data": _once(card.get("data", ""), "Then samples from a hub's cameras, and unrain's bundled photos."),
            "terms": _once(card.get("terms", ""), "The samples: their owners' terms."),
        },
    )


def _once(text: str, addition: str) -> str:
    return f"{text.removesuffix(addition).strip()} {addition}".strip()


def _best_blend(start: Path, trained: Path, gate: Gate, folder: Path) -> tuple[Path, Verdict]:
    """The first of BLENDS that passes, or else the model as it was trained."""
    tried = []
    for blend in BLENDS:
        path = folder / f"candidate-{round(blend * 100)}.onnx"
        candidate = checkpoint.load(trained)
        move_towards(candidate.net, checkpoint.load(start).net, 1 - blend)
        checkpoint.save(path.with_suffix(".safetensors"), candidate)
        export(path.with_suffix(".safetensors"), path)
        verdict = gate.judge(open_model(path, device="cpu", threads=torch.get_num_threads()))
        if verdict.passed:
            return path, verdict
        tried.append((path, verdict))
        if any(check.limit > 0 and not check.passed for check in verdict.checks):  # blending cannot add a gain
            break
    return tried[0]
