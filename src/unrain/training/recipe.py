"""A recipe: everything that decides a training run, in one typed value."""

from dataclasses import dataclass, field
from typing import Any, Literal

from unrain.errors import UsageError

Kind = Literal["streaks", "layers", "drops", "snow", "dry", "pairs", "twins", "moved"]


@dataclass(frozen=True)
class Source:
    """One kind of training sample. Folders may use `~` and environment variables such as `$UNRAIN_DATA`.

    streaks, drops, snow  simulated on `photos`
    layers                the grey streak pictures in `folders`, laid on `photos`
    dry                   `photos` with no rain, which must come back unchanged
    pairs                 the paired sets in `folders`, in any layout that `unrain.datasets` reads
    twins                 `a/` and `b/` in each of `folders`: two rainy frames whose minimum is the target
    moved                 the rain of the pairs or twins in `folders`, laid on `photos`
    """

    kind: Kind
    share: float = 1.0
    folders: tuple[str, ...] = ()
    photos: tuple[str, ...] = ()
    """Dry photos; the recipe's when empty."""
    augment: bool = True
    """Vary scale, colour and camera. When off, pictures are only cropped and mirrored."""
    hold: bool = False
    """Train towards the output of the recipe's `teacher`, not the true target."""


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
    """The model or checkpoint for sources with `hold`; `start` when empty."""

    photos: tuple[str, ...] = ()
    sources: tuple[Source, ...] = ()
    stages: tuple[Stage, ...] = (Stage(),)
    losses: dict[str, float] = field(default_factory=dict)
    """The weight of each of the network's loss terms; 1 for those not named."""
    holdout: float = 0.05
    """The fraction of each folder set aside for validation."""
    rotate: bool = False
    """Also turn samples by quarter turns, as the papers do."""

    steps: int = 0
    minutes: float = 0.0
    """The budget is `steps` or `minutes`: whichever is set, or whichever ends first."""
    batch: int = 16
    crop: int = 96
    pool: int = 16
    """Batches simulated at once."""
    reuse: int = 1
    """Passes over each pool, to spend less time simulating."""

    optimiser: Literal["adamw", "muon"] = "adamw"
    lr: float = 1e-3
    final_lr: float = 1e-6
    warmup: float = 0.02
    betas: tuple[float, ...] = (0.9, 0.99)
    weight_decay: float = 0.0
    clip: float = 1.0
    """The largest gradient norm."""
    average: float = 0.999
    """Decay of the moving average of the weights, which is what is validated and saved."""
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    compile: bool = False
    seed: int = 0
    validations: int = 10

    card: dict[str, str] = field(default_factory=dict)
    """What the model's card says: `summary`, `data` and `terms`."""

    def __post_init__(self) -> None:
        if bool(self.net) == bool(self.start):
            raise UsageError("a recipe needs either `net` or `start`")
        if self.steps <= 0 and self.minutes <= 0:
            raise UsageError("a recipe needs a budget: `steps` or `minutes`")
