"""A recipe: everything that decides a training run, in one typed value."""

from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from unrain.errors import UsageError

Simulated = Literal["streaks", "near", "dense", "splashy", "downpour", "drops", "beads", "snow", "fog", "dry"]
Recorded = Literal["layers", "pairs", "twins", "moved", "filmed", "clips"]
Kind = Literal[Simulated, Recorded]


@dataclass(frozen=True)
class Source:
    """One kind of training sample. Folders may use `~` and environment variables such as `$UNRAIN_DATA`.

    A folder of photos or layers may end in a pattern, such as `streaks/heavy_*`.

    streaks, drops, snow  simulated on `photos`
    near, dense, splashy  thick streaks close to the lens, dense sheets, and dashes with spray, simulated on `photos`
    fog                   from a light veil to dense fog, simulated on `photos`; for the defog network
    beads                 small drops on a pane in focus, simulated on `photos`
    downpour              heavy rain in several directions, simulated on `photos`
    layers                the grey streak pictures in `folders`, laid on `photos`
    dry                   `photos` with no rain, which must come back unchanged; or the clips in `folders`
    pairs                 the paired sets in `folders`, in any layout that `unrain.datasets` reads
    twins                 `a/` and `b/` in each of `folders`: two rainy frames whose minimum is the target
    moved                 the rain of the pairs or twins in `folders`, laid on `photos`
    filmed                the still cameras' clips in `folders`, against their median over time; for video networks
    clips                 `input/` and `target/` in each of `folders`: TxHxWx3 clips as .npy; for video networks
    """

    kind: Kind
    share: float = 1.0
    """Its weight in the mix. With 0, all of its pictures serve for validation alone."""
    folders: tuple[str, ...] = ()
    photos: tuple[str, ...] = ()
    """Dry photos; the recipe's when empty."""
    augment: bool = True
    """Vary scale, colour and camera. When off, pictures are only cropped and mirrored."""
    camera: float = 0.7
    """The share of augmented samples that pass through a simulated camera."""
    things: float = 1.0
    """For a video network: scales how many moving things are drawn into each clip."""
    scale: tuple[float, ...] = (1.0, 1.0)
    """The range by which the rain is enlarged."""
    amount: tuple[float, ...] = (0.7, 1.8)
    """For `pairs` and `twins`: the range by which half of the augmented samples' weather is strengthened."""
    side: int = 0
    """Resize photos, pairs and twins to this shorter side when they are read. With 0 they keep their size."""
    depth: tuple[int, ...] = (1, 1)
    """For `layers` and `downpour`: the least and the most layers that are stacked."""
    hold: bool = False
    """Distillation: train towards the output of the recipe's `teacher`, not the true target."""
    hardest: int = 1
    """Of this many samples, keep the one that the recipe's `teacher` gets most wrong."""
    guessed: bool = False
    """The targets are guesses that may still hold rain. The samples count as rainy, and small errors are let pass."""
    misaligned: float = 0.0
    """As with pairs shot at two times: shift and warp each target by up to about this many pixels, and change its
    exposure by up to 3 % for each. Validation still uses exact pairs."""

    def __post_init__(self) -> None:
        if self.kind in get_args(Recorded) and not self.folders:
            raise UsageError(f"recipe: a source of kind {self.kind!r} needs `folders`")
        for key, bounds in (("scale", self.scale), ("amount", self.amount), ("depth", self.depth)):
            if len(bounds) != 2 or not 0 < bounds[0] <= bounds[1]:
                raise UsageError(f"recipe: `{key}` must be [least, most], both above 0")
        if min(self.share, self.side, self.things) < 0 or not 0 <= self.camera <= 1:
            raise UsageError("recipe: `share`, `side` and `things` must not be negative, and `camera` be from 0 to 1")
        if not 0 <= self.misaligned <= 16:
            raise UsageError("recipe: `misaligned` must be from 0 to 16")
        if self.hardest < 1:
            raise UsageError("recipe: `hardest` must be at least 1")

    @property
    def taught(self) -> bool:
        """Whether it needs a teacher."""
        return self.hold or self.hardest > 1


@dataclass(frozen=True)
class Variety:
    """Further ways to vary the samples of sources that `augment`, each as a share of them."""

    plain: float = 0.0
    """Scenes left as they were taken, which pays with many photos."""
    shallow: float = 0.0
    """Scenes mostly out of focus. Like `graded`, it is multiplied by the source's `camera`."""
    graded: float = 0.0
    """Samples with an editor's colour cast and contrast."""
    partial: float = 0.0
    """Samples with their weather in only one part. It is multiplied by the source's `camera` too."""

    def __post_init__(self) -> None:
        if not all(0 <= share <= 1 for share in vars(self).values()):
            raise UsageError("recipe: the shares in `variety` must be from 0 to 1")


@dataclass(frozen=True)
class Stage:
    """A part of the run. One learning-rate curve spans all stages."""

    until: float = 1.0
    """The fraction of the budget at which it ends."""
    sources: tuple[Source, ...] = ()
    """The recipe's when empty."""
    losses: dict[str, float] = field(default_factory=dict)
    """Weights that replace the recipe's."""
    freeze: tuple[str, ...] = ()
    """Prefixes of the parameters that stay put."""
    quantise: bool = False
    """Train with int8 rounding, and export as int8. A network that starts as int8 stays so."""


@dataclass(frozen=True)
class Recipe:
    """A training run."""

    net: str = ""
    """A preset of `unrain.nets`. Leave it out with `start`."""
    options: dict[str, Any] = field(default_factory=dict)
    start: str = ""
    """A shipped model's name or a checkpoint to fine-tune from."""
    teacher: str = ""
    """The model or checkpoint for sources with `hold` or `hardest`; `start` when empty."""

    photos: tuple[str, ...] = ()
    """Folders of dry photos; the few that come with the package when empty."""
    clips: tuple[str, ...] = ()
    """Folders of dry clips, for a video network."""
    sources: tuple[Source, ...] = ()
    stages: tuple[Stage, ...] = (Stage(),)
    losses: dict[str, float] = field(default_factory=dict)
    """The weight of each of the network's loss terms; 1 for those not named."""
    holdout: float = 0.05
    """The fraction of each folder set aside for validation."""
    variety: Variety = Variety()
    rotate: bool = False
    """Also turn samples by quarter turns, as the papers do."""

    steps: int = 0
    minutes: float = 0.0
    """The budget is `steps` or `minutes`: whichever is set, or whichever ends first."""
    batch: int = 16
    crop: int = 96
    frames: int = 16
    """Frames in one training clip, for a video network."""
    lookaheads: tuple[int, ...] = (0, 0, 0, 0, 0, 1, 2, 2, 2, 2)
    """Each clip is played with one of these."""
    background_bias: float = 0.0
    """Added after training to a video network's log-odds for the background, which short clips do not let settle."""
    pool: int = 16
    """Batches simulated at once."""
    reuse: int = 1
    """Passes over each pool, to spend less time simulating."""
    workers: int = 0
    """For a video network: processes that keep renewing the pool, in place of `reuse`. No two such runs are alike."""

    optimiser: Literal["adamw", "muon"] = "adamw"
    lr: float = 1e-3
    final_lr: float = 1e-6
    warmup: float = 0.02
    betas: tuple[float, ...] = (0.9, 0.99)
    weight_decay: float = 0.0
    clip: float = 1.0
    """The largest gradient norm."""
    average: float = 0.999
    """Decay of the weights' exponential moving average (EMA), which is what is validated and saved."""
    keep: float = 0.0
    """The share of `start`'s weights in the result. Such a mean often beats both ends (Wortsman et al., 2022)."""
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    compile: bool = False
    seed: int = 0
    validations: int = 10
    """With 0, nothing is scored, and the result is the last state."""

    video: str = ""
    """The shipped video network that takes this model's place on video. If none is named, one builds on its results."""
    photo: str = ""
    """For a video network, the shipped model that takes its place on photos."""
    card: dict[str, str] = field(default_factory=dict)
    """What the model's card says: `summary`, `data` and `terms`."""

    def __post_init__(self) -> None:
        ends = [stage.until for stage in self.stages]
        mixes = [stage.sources or self.sources for stage in self.stages]
        taught = any(source.taught for mix in mixes for source in mix)
        for sound, rule in (
            (bool(self.net) != bool(self.start), "give either `net` or `start`"),
            (max(self.steps, self.minutes) > 0 <= min(self.steps, self.minutes), "give a budget: `steps` or `minutes`"),
            (ends[-1:] == [1] and ends == sorted(set(ends)), "the stages' `until` must rise, and end at 1"),
            (all(any(source.share for source in mix) for mix in mixes), "`sources` needs one with a share above 0"),
            (not taught or self.teacher or self.start, "`hold` and `hardest` need `teacher` or `start`"),
            (min(self.batch, self.pool, self.reuse) >= 1, "`batch`, `pool` and `reuse` must be at least 1"),
            (self.frames >= 1, "`frames` must be at least 1"),
            (min(self.lookaheads, default=-1) >= 0, "`lookaheads` needs one or more counts of frames"),
            (self.crop >= 16, "`crop` must be at least 16"),
            (0 <= self.holdout <= 0.5, "`holdout` must be from 0 to 0.5"),
            (
                0 <= self.keep < 1 and (self.start or not self.keep),
                "`keep` needs `start`, and must be below 1",
            ),
            (len(self.betas) == 2, "`betas` must be two numbers"),
            (min(self.seed, self.workers) >= 0, "`seed` and `workers` must not be negative"),
        ):
            if not sound:
                raise UsageError(f"recipe: {rule}")
