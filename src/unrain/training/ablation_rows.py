"""The papers' ablation tables: which recipe is which row."""

import difflib
from collections.abc import Sequence
from dataclasses import replace

from unrain.errors import UsageError
from unrain.training.config import load_recipe
from unrain.training.recipe import Recipe, Source

# Each table has a title and its rows' labels by recipe, under recipes/ablation. The first row is the reference.
TABLES: dict[str, tuple[str, dict[str, str]]] = {
    "components": (
        "INR-ISDF's components (its Table 3)",
        {
            "baseline": "Baseline",
            "iterations0": "+ INR",
            "fusion1": "+ fusion x 1",
            "fusion3": "+ fusion x 3",
            "inr-isdf": "All",
        },
    ),
    "losses": (
        "INR-ISDF's losses (its Table 4)",
        {"loss-psnr": "PSNR loss", "loss-inr": "+ INR loss", "loss-semantic": "+ semantic loss", "inr-isdf": "All"},
    ),
    "iterations": (
        "INR-ISDF's iterations (its Figure 10)",
        {"inr-isdf" if count == 3 else f"iterations{count}": str(count) for count in range(7)},
    ),
    "mask": (
        "INR-ISDF's mask",
        {
            "inr-isdf": "Our reading",
            "mask-printed": "As printed",
            "fit": "Our reading, lambda1 30",
            "fit-absolute": "Absolute distance, lambda1 30",
            "coarse": "As shipped",
            "coarse-printed": "As shipped, but as printed",
        },
    ),
    "stages": (
        "INR-ISDF's schedule",
        {"simulated-only": "One stage, simulated", "one-stage": "One stage, mixed", "inr-isdf": "Two stages"},
    ),
    "rcp": (
        "RCP and FFM, trained on simulated rain alone",
        {"hinet": "HINet", "rcp-concat": "+ RCP, concatenated", "rcp-hinet": "+ RCP + FFM"},
    ),
    "seeds": (
        "Three seeds",
        {
            f"{row}-seed{seed}" if seed else row: f"{label}, seed {seed}"
            for row, label in (("inr-isdf", "INR-ISDF"), ("hinet", "HINet"), ("rcp-hinet", "RCP + FFM"))
            for seed in range(3)
        },
    ),
}
ROWS = list(dict.fromkeys(row for _, rows in TABLES.values() for row in rows))


def pick(names: Sequence[str]) -> list[str]:
    """The rows that `names` stand for. Each is a table or a row; none means all."""
    rows: list[str] = []
    for name in names or TABLES:
        if name not in TABLES and name not in ROWS:
            close = difflib.get_close_matches(name, [*TABLES, *ROWS], 1)
            hint = f"did you mean {close[0]}?" if close else f"the tables are {', '.join(TABLES)}"
            raise UsageError(f"no table or row is called {name!r}; {hint}")
        rows += TABLES[name][1] if name in TABLES else [name]
    return list(dict.fromkeys(rows))


def recipe_of(row: str, overrides: Sequence[str] = (), *, paper: bool = False) -> Recipe:
    """A row's recipe. With `paper`, what sets the row apart is laid over its paper's size, settings and data."""
    if not paper:
        return load_recipe(f"ablation/{row}", overrides)
    small = load_recipe(f"ablation/{row}")
    family = small.net.removesuffix(".light")
    whole, full = load_recipe(f"ablation/{family}"), load_recipe(f"{family}.paper", overrides)
    synthetic, real = (full.stages[index].sources or full.sources for index in (0, -1))

    def swapped(sources: tuple[Source, ...]) -> tuple[Source, ...]:
        """The paper's sets in place of ours, with the same shares of synthetic and real pairs."""
        recorded = sum(source.share for source in sources if source.kind in ("pairs", "twins"))
        shares = ((synthetic, sum(source.share for source in sources) - recorded), (real, recorded))
        return tuple(replace(source, share=source.share * share) for some, share in shares if share for source in some)

    return replace(
        full,
        options=full.options | {key: value for key, value in small.options.items() if whole.options.get(key) != value},
        losses=small.losses,
        seed=full.seed + small.seed,
        sources=swapped(small.sources),
        stages=tuple(replace(stage, sources=swapped(stage.sources)) for stage in small.stages),
    )
