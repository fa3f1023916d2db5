"""Deciding, before anything is written, what is to be done, what is done already and what must be refused."""

import functools
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from unrain.errors import InputError, UsageError
from unrain.jobs import inputs, naming
from unrain.jobs.job import CLEAN, CLEAN_AS_PNG, COMPARE, MASK, VIEW, Job, Outcome, Settings
from unrain.jobs.ledger import Ledger, Origin
from unrain.jobs.places import Place, Stat, stats
from unrain.jobs.work import Models


@dataclass
class Plan:
    """A run, about to start."""

    jobs: list[Job] = field(default_factory=list)
    skipped: int = 0
    failures: list[Outcome] = field(default_factory=list)


def make_plan(arguments: list[str], output: str | None, settings: Settings, models: Models) -> Plan:
    """Plan a run, and record in the output folders what it is going to write."""
    out = None if output is None else Place.parse(output)
    found, failures = inputs.find(arguments, out)
    as_file = bool(output and out and naming.names_a_file(output, out))
    if out and as_file:
        naming.check_file_output(found, out)
    if out and any(each.folder and each.place.at(each.folder) == out for each in found):
        raise UsageError(f"{out} is an input, and inputs are never overwritten: give -o another folder")
    jobs = naming.name_outputs(found, out, as_file, _extras(found, settings, models))
    made_with = {video: _describe(settings, models, video) for video in {job.video for job in jobs}}
    sources = stats([job.source for job in jobs])
    existing = stats([target for job in jobs for target in job.targets.values()])
    protected = {stat.identity for stat in sources.values()}
    ledger_at, plan = functools.cache(Ledger), Plan(failures=failures)

    # A pattern that is run again also matches the outputs of its first run.
    earlier = {
        target
        for job in jobs
        for target in job.targets.values()
        if target in sources and target != job.source and ledger_at(job.ledger).origin(target, existing[target])
    }
    for job in (job for job in jobs if job.source not in earlier):
        try:
            if job.source not in sources:
                raise InputError("it is a broken link, or no ordinary file")
            ledger = ledger_at(job.ledger)
            origin = Origin(ledger.fingerprint(job.source, sources[job.source]), made_with[job.video])
            targets = _to_write(job, origin, ledger, existing, protected, settings.overwrite)
        except InputError as error:
            plan.failures.append(Outcome.failed(job.source, error))
            continue
        for target in targets.values():
            ledger.promise(target, origin, existing.get(target))
        if targets:
            plan.jobs.append(replace(job, targets=targets))
        else:
            plan.skipped += 1
    unwritable: dict[Place, str] = {}
    for place in {job.ledger for job in plan.jobs}:
        try:
            ledger_at(place).save()
        except OSError as error:
            unwritable[place] = f"cannot write in {place.at(place.path.parent)}: {error.strerror or error}"
    plan.failures += [Outcome(job.source, unwritable[job.ledger]) for job in plan.jobs if job.ledger in unwritable]
    plan.jobs = [job for job in plan.jobs if job.ledger not in unwritable]
    return plan


def _extras(found: list[inputs.Input], settings: Settings, models: Models) -> list[str]:
    """The roles of the pictures that go with each photo."""
    extras = [MASK] * settings.mask + [COMPARE] * settings.compare
    if found and all(each.video for each in found) and (extras or settings.views):
        raise UsageError("--mask, --compare and --views are for photos")
    if settings.views:
        model = models.get(video=False).model
        if not (names := model.views(np.zeros((1, 1, 3), np.uint8))):
            raise UsageError(f"the model {model.name} has no views: try --model inr-isdf or --model rcp-hinet")
        extras += [VIEW + name for name in names]
    return extras


def _describe(settings: Settings, models: Models, video: bool) -> dict[str, Any]:
    """All that an output depends on besides its input."""
    described = {"model": models.get(video=video).model.digest[:16], "strength": settings.strength}
    return described | ({"temporal": settings.temporal, **asdict(settings.encoding)} if video else {})


def _to_write(
    job: Job, origin: Origin, ledger: Ledger, existing: dict[Place, Stat], protected: set[object], overwrite: bool
) -> dict[str, Place]:
    """The outputs that are still to be made."""
    done = set()
    for role, target in job.targets.items():
        if stat := existing.get(target):
            earlier = ledger.origin(target, stat)
            if earlier == origin and not overwrite:
                done |= {CLEAN, CLEAN_AS_PNG} if role in (CLEAN, CLEAN_AS_PNG) else {role}
            elif stat.identity in protected:
                raise InputError(f"its output {target} is an input too, and inputs are never overwritten")
            elif not overwrite:
                raise InputError(f"{target} {_difference(earlier, origin)}: add --overwrite to replace it")
    return {role: target for role, target in job.targets.items() if role not in done}


def _difference(earlier: Origin | None, now: Origin) -> str:
    if earlier is None:
        return "exists"
    if earlier.source != now.source:
        return "was made from another file, or before this one changed"
    if earlier.settings.get("model") != now.settings["model"]:
        return "was made with another model"
    changed = (f"{key} {value}" for key, value in earlier.settings.items() if now.settings.get(key) != value)
    return f"was made with other settings ({', '.join(changed).replace('None', 'unset')})"
