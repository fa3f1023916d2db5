"""The one training loop."""

import math
import time
from collections.abc import Callable
from contextlib import closing
from inspect import signature
from pathlib import Path

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.utils import broadcast
from torch import Tensor, nn

from unrain import nets
from unrain.errors import UnrainError, UsageError
from unrain.nets import Net
from unrain.training import checkpoint
from unrain.training.calibration import calibrate
from unrain.training.image_cache import ImageCache
from unrain.training.optimiser import learning_rate, precision
from unrain.training.recipe import Recipe, Stage
from unrain.training.replay import ReplayBuffer
from unrain.training.report import Report
from unrain.training.rollouts import RolloutSampler
from unrain.training.samples import Sampler
from unrain.training.state import State
from unrain.training.validation import Validation
from unrain.training.video_calibration import calibrate_video
from unrain.weather.rng import BatchRng

SAVE_SECONDS = 30
REPORT_STEPS = 20
TURN_SAMPLES = 20_000
"""Samples drawn from one share of a folder that does not fit in memory."""


def train(
    recipe: Recipe,
    folder: Path,
    *,
    device: str = "auto",
    quiet: bool = False,
    pause: float = math.inf,
    progress: Callable[[float], None] | None = None,
) -> Path:
    """Train, or go on with the run in `folder`, and return the checkpoint that did best in the last stage.

    After `pause` minutes the run is saved and left, to be resumed by the same call. `progress` is told the fraction
    done, every few steps.
    """
    run = _Run(recipe, folder, device)
    deadline = time.monotonic() + pause * 60
    log = folder if run.accelerator.is_main_process else None
    with closing(run), Report(log, quiet, run.state.step, progress) as report:
        for stage in recipe.stages:
            if run.progress < stage.until and not run.stage(stage, report, deadline):
                break
        finished = run.progress >= 1 and run.accelerator.is_main_process
        calibration = calibrate if run.state.net.lookahead is None else calibrate_video
        if finished and (summary := calibration(run.result, recipe, run.sampler)):
            report.console.print(summary)
    run.accelerator.wait_for_everyone()
    return run.result


class _Objective(nn.Module):
    """From uint8 pairs to the loss and its terms, as one module, for compiling and for sharing between ranks."""

    def __init__(self, net: Net, weights: dict[str, float], precision: torch.dtype) -> None:
        super().__init__()
        self.net, self.precision = net, precision
        # As tensors, so that a stage with other weights is not compiled again.
        self.weights = {name: next(net.parameters()).new_tensor(weight) for name, weight in weights.items()}

    def forward(self, pairs: Tensor) -> dict[str, Tensor]:
        with torch.autocast(pairs.device.type, torch.bfloat16, enabled=self.precision == torch.bfloat16):
            terms = self.net.losses(*self.net.split(pairs))
        loss = torch.stack([self.weights.get(name, 1.0) * term.float() for name, term in terms.items()]).sum()
        return {"loss": loss} | {name: term.detach() for name, term in terms.items()}


class _Run:
    def __init__(self, recipe: Recipe, folder: Path, device: str) -> None:
        if device == "cuda" and not torch.cuda.is_available():
            raise UsageError("this torch sees no CUDA device")
        self.recipe, self.result = recipe, folder / "model.safetensors"
        self.accelerator = Accelerator(
            cpu=device == "cpu" or not torch.cuda.is_available(),
            kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
        )
        self.device = self.accelerator.device
        torch.backends.cudnn.benchmark = True
        self.precision = precision(recipe, self.device)
        self.state = State(recipe, folder / "resume.safetensors", self.device, self.precision)
        if recipe.crop % self.state.net.multiple:
            raise UsageError(f"recipe: `crop` must be a multiple of {self.state.net.multiple} for {self.state.preset}")
        sources = [source for stage in recipe.stages for source in stage.sources or recipe.sources]
        taught = any(source.taught for source in sources)
        if any(source.guessed for source in sources) and "guessed" not in signature(self.state.net.losses).parameters:
            raise UsageError(f"recipe: {self.state.preset} cannot learn from `guessed` targets")
        teacher = _teacher(recipe, self.device, self.precision) if taught else None
        images = ImageCache(recipe.holdout, self.device)
        self.sampler = (
            Sampler(images, recipe.photos, recipe.crop, teacher, recipe.variety)
            if self.state.net.lookahead is None
            else RolloutSampler(images, recipe, lambda: self.state.average, self.precision)
        )
        self._pool: tuple[object, Tensor] | None = None
        for key in ("workers", "background_bias"):
            if getattr(recipe, key) and self.state.net.lookahead is None:
                raise UsageError(f"recipe: `{key}` is for video networks")
        seed = [recipe.seed, self.accelerator.process_index, self.state.step]
        self._replay = ReplayBuffer(recipe, lambda: self.state.average, seed, self.device) if recipe.workers else None

    def close(self) -> None:
        if self._replay:
            self._replay.close()

    @property
    def progress(self) -> float:
        """The fraction of the budget that is spent."""
        by_steps = self.state.step / self.recipe.steps if self.recipe.steps else 0
        by_time = self.state.seconds / (self.recipe.minutes * 60) if self.recipe.minutes else 0
        return min(1.0, max(by_steps, by_time))

    def stage(self, stage: Stage, report: Report, deadline: float) -> bool:
        """Train to the end of the stage, or until the deadline. Says whether the stage ended."""
        recipe, state = self.recipe, self.state
        validation = Validation(self.sampler, state.net, stage.sources or recipe.sources, recipe)
        report.validation("untouched", 0, validation.scores(None))
        if stage.quantise:
            state.quantise(state.net.split(validation.examples())[0])
        step = self._stepper(stage)
        saved, last, paused = time.monotonic(), None, False
        while self.progress < stage.until and not paused:
            validations = int(self.progress * recipe.validations)
            values = step(self._batch(stage))
            now = time.monotonic()
            # A stage's first step is not timed: it compiles. All ranks go by the first one's clock.
            took, late = self._agree(now - (last or now), now - deadline)
            last, paused = now, late > 0
            state.seconds += took
            if state.step % REPORT_STEPS == 0:
                report.training(state.step, self.progress, _finite(values))
            validate = int(self.progress * recipe.validations) > validations or self.progress >= stage.until
            if self.accelerator.is_main_process and (validate or paused or now - saved > SAVE_SECONDS):
                _finite(values)
                if validate:
                    self._validate(validation, report, last_stage=stage is recipe.stages[-1])
                state.save()
                saved = now
        return not paused

    def _stepper(self, stage: Stage) -> Callable[[Tensor], dict[str, Tensor]]:
        """The function that learns from one batch in this stage."""
        recipe, state = self.recipe, self.state
        named = dict(state.net.named_parameters())
        for prefix in stage.freeze:
            if not any(name.startswith(prefix) for name in named):
                raise UsageError(f"recipe: {state.preset} has no parameter that starts with {prefix!r}")
        for name, weight in named.items():
            weight.requires_grad_(not name.startswith(stage.freeze))
        weights = recipe.losses | stage.losses
        objective = self.accelerator.prepare_model(_Objective(state.net, weights, self.precision))
        if recipe.compile:
            objective = torch.compile(objective, mode="reduce-overhead", dynamic=False)

        def step(pairs: Tensor) -> dict[str, Tensor]:
            for weight in state.weights:
                weight.grad = None
            torch.compiler.cudagraph_mark_step_begin()
            values: dict[str, Tensor] = objective(pairs)
            if unknown := weights.keys() - values.keys():
                raise UsageError(
                    f"recipe: {state.preset} has no loss {min(unknown)!r}, only {', '.join(list(values)[1:])}"
                )
            values["loss"].backward()
            nn.utils.clip_grad_norm_(state.weights, recipe.clip)
            for optimiser in state.optimisers:
                for group in optimiser.param_groups:
                    group["lr"] = learning_rate(recipe, self.progress)
                optimiser.step()
            state.step += 1
            state.update_average(recipe.average)
            return values

        return step

    def _batch(self, stage: Stage) -> Tensor:
        """This step's pairs. Without workers, the seed, the rank and the step decide them, so a run resumes exactly."""
        recipe = self.recipe
        if self._replay:
            samples = self._replay.batch(stage.sources or recipe.sources)
            return samples.flip(3) if self.state.step % 2 else samples
        lap, index = divmod(self.state.step, recipe.pool)
        number, again = divmod(lap, recipe.reuse)
        seed = [recipe.seed, self.accelerator.process_index, number]
        if self._pool is None or self._pool[0] != (stage, number):
            count = recipe.pool * recipe.batch
            self.sampler.images.turn_to(number * count // TURN_SAMPLES)
            pool = self.sampler.mix(BatchRng(seed, self.device), stage.sources or recipe.sources, count, "train")
            self._pool = (stage, number), pool
        chosen = BatchRng([*seed, 1 + again], self.device).order(len(self._pool[1])).view(recipe.pool, -1)[index]
        pairs = self._pool[1][chosen]
        pairs = pairs.flip(3) if again % 2 else pairs
        return pairs.rot90(self.state.step, (2, 3)).contiguous() if recipe.rotate else pairs

    def _agree(self, *values: float) -> list[float]:
        if self.accelerator.num_processes == 1:
            return list(values)
        agreed: list[float] = broadcast(torch.tensor(values, device=self.device)).tolist()
        return agreed

    def _validate(self, validation: Validation, report: Report, last_stage: bool) -> None:
        state = self.state
        scores = validation.scores(state.average)
        report.validation(f"{self.progress:.0%}, step {state.step}", state.step, scores)
        overall = validation.overall(scores)
        if state.best is None or overall >= state.best:
            checkpoint.save(self.result, state.result(scores))
            state.best = overall if last_stage else None


def _teacher(recipe: Recipe, device: torch.device, precision: torch.dtype) -> Callable[[Tensor], Tensor]:
    """One whose results become targets runs exactly. One that only picks hard samples runs several times as fast."""
    saved = checkpoint.load(recipe.teacher or recipe.start)
    if any(source.hold for stage in recipe.stages for source in stage.sources or recipe.sources):
        return saved.net.to(device)
    unrounded = nets.create(saved.preset, **{key: value for key, value in saved.options.items() if key != "int8"})
    unrounded.load_state_dict(saved.net.state_dict())
    unrounded.eval().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    quick: Callable[[Tensor], Tensor] = torch.autocast(device.type, torch.bfloat16, precision == torch.bfloat16)(
        unrounded.forward
    )
    return quick


def _finite(values: dict[str, Tensor]) -> dict[str, float]:
    numbers = {name: value.item() for name, value in values.items()}
    if not math.isfinite(numbers["loss"]):
        raise UnrainError("the loss is no longer finite; lower `lr`")
    return numbers
