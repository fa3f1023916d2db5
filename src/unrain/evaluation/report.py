"""An evaluation as one HTML file: the table, the best and worst pictures, and every score."""

import base64
import io
from collections.abc import Iterable
from html import escape
from pathlib import Path

from PIL import Image

from unrain.api import Derainer
from unrain.evaluation.results import Evaluation, Scored
from unrain.evaluation.scoring import Rgb, load
from unrain.evaluation.table import cells, table
from unrain.files import write_atomic

SHOWN = 4
"""Pictures at each end of the ranking."""
SIDE = 720

_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif; }
body { max-width: 1500px; margin: 0 auto; padding: 16px; overflow-wrap: anywhere; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
tbody { border-top: 1px solid #8886; }
th, td { padding: 2px 12px; text-align: right; }
th:first-child, td:first-child { text-align: left; }
.row { display: grid; grid-template-columns: repeat(auto-fit, minmax(260px, 1fr)); gap: 8px; }
figure { margin: 0; }
figcaption { opacity: 0.75; }
img { display: block; width: 100%; }
summary { margin: 24px 0 8px; cursor: pointer; font-weight: 600; }
</style>"""


def write_report(result: Evaluation, derain: Derainer, path: Path) -> None:
    """Write a page that needs no other file. `derain` is the model that was scored."""
    metrics = list(result.overall.input)
    metric, sign = ("psnr", 1) if "psnr" in metrics else ("niqe", -1)
    ranked = sorted(result.pictures, key=lambda picture: sign * (picture.input[metric] - picture.output[metric]))
    best = ranked[: min(SHOWN, (len(ranked) + 1) // 2)]
    worst = ranked[len(best) :][::-1][:SHOWN]
    title = escape(f"{result.model} on {result.dataset}")
    parts = [_HEAD, f"<title>{title}</title><h1>{title}</h1>", _table(*table(result))]
    parts.append(f"<p>{escape(result.convention)} Strength {result.strength:g}.</p>")
    if result.problems:
        parts += ["<h2>Left out</h2><ul>", *(f"<li>{escape(problem)}</li>" for problem in result.problems), "</ul>"]
    for heading, pictures in (("Best", best), ("Worst", worst)):
        if pictures:
            parts.append(f"<h2>{heading}, by the change in {metric.upper()}</h2>")
            parts += [_comparison(picture, derain, result.strength) for picture in pictures]
    header = ["Picture", *(f"{name.upper()} {side}" for side in ("in", "out") for name in metrics)]
    rows = [[picture.name, *cells(picture.input, metrics), *cells(picture.output, metrics)] for picture in ranked]
    parts.append(f"<details><summary>Every picture, best first</summary>{_table(header, [rows])}</details></html>")
    write_atomic(path, "\n".join(parts).encode(errors="replace"))


def _table(header: list[str], groups: list[list[list[str]]]) -> str:
    def row(tag: str, texts: Iterable[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts) + "</tr>"

    bodies = "".join("<tbody>" + "".join(row("td", texts) for texts in group) + "</tbody>" for group in groups)
    return f"<table><thead>{row('th', header)}</thead>{bodies}</table>"


def _comparison(picture: Scored, derain: Derainer, strength: float) -> str:
    rainy, clean = load(picture.source)
    sides = [("Input", rainy, picture.input), ("Output", derain(rainy, strength=strength), picture.output)]
    figures = []
    for label, pixels, scores in sides if clean is None else [*sides, ("Target", clean, {})]:
        figures_text = (
            f"{name.upper()} {text}" for name, text in zip(scores, cells(scores, list(scores)), strict=True)
        )
        caption = ", ".join([label, *figures_text])
        figures.append(
            f'<figure><img alt="{label}" src="{_inline(pixels)}"><figcaption>{caption}</figcaption></figure>'
        )
    return f'<h3>{escape(picture.name)}</h3><div class="row">{"".join(figures)}</div>'


def _inline(pixels: Rgb) -> str:
    image, file = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail((SIDE, SIDE))
    image.save(file, "JPEG", quality=92)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
