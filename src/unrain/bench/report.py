"""The benchmark's results as tables."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rich import box
from rich.console import RenderableType
from rich.table import Table

from unrain.bench.commands import CLIENTS

_MEMORY = {"peak MB": "{peak_mb:.0f}"}
_TABLES = {
    "api": (
        "Python API: {size} frames full of fine rain",
        {
            "device": "{device}",
            "ms": "{ms:.1f}",
            "against HINet": "{ratio:.0f}x",
            "floor ms": "{floor_ms:.1f}",
            "MAC a pixel": "{macs_a_pixel:,.0f}",
            "load ms": "{load_ms:.0f}",
            **_MEMORY,
            "gain dB": "{gain_db:+.1f}",
        },
    ),
    "cli": (
        "unrain run: JPEG files, start-up included",
        {"device": "{device}", "case": "{case}", "files": "{files} of {size}", "seconds": "{seconds:.2f}", **_MEMORY},
    ),
    "http": (
        "unrain serve: JPEG files a second, and their share of the library's",
        {
            "device": "{device}",
            "size": "{size}",
            "library": "{library_a_second:.1f}",
            "1 client": "{one_client_a_second:.1f} {one_client_share:4.0%}",
            f"{CLIENTS} clients": "{clients_a_second:.1f} {clients_share:4.0%}",
            **_MEMORY,
        },
    ),
    "gpu": (
        "PyTorch on {gpu}: uint8 in and out, transfers included",
        {"size": "{size}", "precision": "{precision}", "ms": "{ms:.1f}", "frames a second": "{fps:.1f}", **_MEMORY},
    ),
}


def render(results: dict[str, Any]) -> Iterator[RenderableType]:
    """What `Suite.run` returned, for a console with markup off."""
    yield "{cpu}, {cores} cores, load {load:.1f} at the start".format(**results["machine"])
    for part, rows in results.items():
        if part in _TABLES:
            title, columns = _TABLES[part]
            yield "\n" + title.format(**rows[0])
            yield _table(columns, rows)
        if part == "api" and "yardstick" in rows[0]:
            yield "{net}, eager fp32 at {side}x{side}: {seconds_a_megapixel:.2f} s a megapixel".format(
                **rows[0]["yardstick"]
            )
        if part == "video":
            from unrain.bench.video import tables

            for row in rows:
                yield "\nVideo on {device}: peak {peak_mb:.0f} MB".format(**row)
                yield from tables(row["result"])


def _table(columns: dict[str, str], rows: list[dict[str, Any]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True)
    table.add_column("model", overflow="fold")
    for heading in columns:
        table.add_column(heading, justify="right")
    for row in rows:
        table.add_row(Path(row["model"]).name, *(_cell(template, row) for template in columns.values()))
    return table


def _cell(template: str, row: dict[str, Any]) -> str:
    try:
        return template.format(**row)
    except KeyError:  # Not measured.
        return "-"
