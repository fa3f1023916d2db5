"""A hub's overview, for a terminal."""

from collections.abc import Iterable

from rich.console import Console
from rich.table import Table
from rich.text import Text

from unrain.hub.overview import Rows

LATEST = 10


def show(state: dict[str, Rows]) -> None:
    """Print every edge and site, and the latest jobs and models."""
    names = {model["id"]: model["name"] for model in state["models"]}
    edges = [
        (
            *(edge[key] for key in ("id", "name", "site")),
            "revoked" if edge["revoked"] else "online" if edge["online"] else "offline",
            edge["running"] + (f" (pinned to {names[edge['pinned']]})" if edge["pinned"] else ""),
            f"{sum(camera['online'] for camera in edge['cameras'])} of {len(edge['cameras'])}",
            edge["error"] or edge["failure"],
        )
        for edge in state["edges"]
    ]
    sites = [(site["name"], site["rain"], site["dry"], f"{site['bytes'] / 2**20:.1f}") for site in state["sites"]]
    jobs = [
        (
            job["id"],
            job["site"] or "all",
            job["state"],
            f"{job['progress']:.0%}",
            names.get(job["model"], ""),
            job["detail"],
        )
        for job in state["jobs"][:LATEST]
    ]
    models = [
        (model["name"], names.get(model["parent"], ""), model["site"] or "all", model["state"], model["edges"])
        for model in state["models"][:LATEST]
    ]
    _table("Edges", "Id, Name, Site, State, Model, Cameras online, Fault", edges)
    _table("Sites", "Name, Rainy samples, Dry samples, MB", sites)
    _table("Jobs", "Id, Site, State, Done, Model, Detail", jobs)
    _table("Models", "Name, Parent, Site, State, Edges", models)


def _table(title: str, columns: str, rows: Iterable[Iterable[object]]) -> None:
    table = Table(*columns.split(", "), title=title, title_justify="left")
    for row in rows:
        # Edges choose much of this text, so it must not reach the terminal as markup or as escape codes.
        table.add_row(*(Text("".join(letter if letter.isprintable() else " " for letter in str(cell))) for cell in row))
    Console().print(table if table.rows else f"{title}: none yet")
