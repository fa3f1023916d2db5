"""What an evaluation found."""

from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from unrain.datasets import Pair
from unrain.metrics import PSNR_CAP, Channel

FORMAT = 1
DIGITS = {"psnr": 2, "ssim": 4, "niqe": 3}
"""The metrics, with the decimals that they are shown to."""

Scores = dict[str, float]


@dataclass(frozen=True)
class Scored:
    """One picture. A metric that is not defined for it is missing on both sides."""

    name: str
    subset: str
    source: Pair | Path
    input: Scores
    output: Scores


@dataclass(frozen=True)
class Summary:
    """The means over some pictures."""

    count: int
    input: Scores
    output: Scores

    @classmethod
    def of(cls, pictures: list[Scored]) -> "Summary":
        having = {metric: some for metric in DIGITS if (some := [p for p in pictures if metric in p.input])}
        return cls(
            len(pictures),
            {metric: fmean(p.input[metric] for p in some) for metric, some in having.items()},
            {metric: fmean(p.output[metric] for p in some) for metric, some in having.items()},
        )

    @property
    def gain(self) -> Scores:
        """Output minus input."""
        return {metric: self.output[metric] - before for metric, before in self.input.items()}

    def to_json(self) -> dict[str, Any]:
        return {"count": self.count, "input": self.input, "output": self.output, "gain": self.gain}


@dataclass
class Evaluation:
    """A model's scores on a set."""

    model: str
    digest: str
    dataset: str
    channel: Channel
    strength: float
    pictures: list[Scored] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """A message for each file that was left out."""

    @property
    def overall(self) -> Summary:
        return Summary.of(self.pictures)

    @property
    def subsets(self) -> dict[str, Summary]:
        """Empty for a set that has no parts."""
        names = sorted({picture.subset for picture in self.pictures})
        if names == [""]:
            return {}
        return {name or ".": Summary.of([p for p in self.pictures if p.subset == name]) for name in names}

    @property
    def convention(self) -> str:
        """How the scores were worked out, which moves PSNR by up to 2 dB."""
        metrics, parts = self.overall.input, []
        if "psnr" in metrics:
            planes = "Y (BT.601, 16 to 235, rounded)" if self.channel == "y" else "RGB"
            parts.append(f"PSNR and SSIM on 8-bit {planes}, no border crop, PSNR capped at {PSNR_CAP:g} dB a picture.")
        if "niqe" in metrics:
            skipped = sum("niqe" not in picture.input for picture in self.pictures)
            without = f", without {skipped} too small or flat for it" if skipped else ""
            parts.append(f"NIQE on Y{without}; lower is better.")
        return " ".join([*parts, "Means of per-picture scores."])

    def to_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            **{key: getattr(self, key) for key in ("model", "digest", "dataset", "channel", "strength", "convention")},
            **self.overall.to_json(),
            "subsets": {name: summary.to_json() for name, summary in self.subsets.items()},
            "pictures": [
                {"name": p.name, "subset": p.subset, "input": p.input, "output": p.output} for p in self.pictures
            ],
            "problems": self.problems,
        }
