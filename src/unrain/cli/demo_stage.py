"""The demo's processes: a hub with its worker, and an edge whose camera is a video."""

import importlib.util
import itertools
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx

from unrain.edge.cameras import duration_of
from unrain.edge.sampler import FULL_BURST
from unrain.errors import UnrainError, UsageError
from unrain.hub import access
from unrain.hub.core import Hub, open_hub
from unrain.inference.modelfile import shipped
from unrain.media.video.reader import Reader

SITE, CAMERA = "demo", "camera"
SAMPLES = 10  # rainy ones that start a job
SAMPLING_SECONDS = 60  # they are spread over this much of a longer video
PAUSE = 0.5


@dataclass
class Stage:
    folder: Path
    hub: Hub
    password: str
    hub_url: str
    edge_url: str
    http: httpx.Client
    processes: dict[str, subprocess.Popen[bytes]] = field(default_factory=dict)

    def pause(self) -> None:
        """Wait a moment, and raise if a process has ended."""
        time.sleep(PAUSE)
        for name, process in self.processes.items():
            if process.poll() is not None:
                log = self.folder / f"{name}.log"
                last = "".join(log.read_text(errors="replace").strip().splitlines()[-1:])
                raise UnrainError(f"the {name} ended with status {process.returncode} (see {log}): {last}")

    def get(self, url: str) -> Any:
        """A JSON answer, once there is one."""
        while True:
            try:
                return self.http.get(url).raise_for_status().json()
            except httpx.HTTPError:
                self.pause()

    @contextmanager
    def running(self, name: str, *arguments: object) -> Iterator[None]:
        """Run `unrain NAME ARGUMENTS...` while the block runs."""
        command = [sys.executable, "-P", "-m", "unrain", name, *map(str, arguments)]
        # These name the database and the storage of the user's real hub.
        environment = {key: value for key, value in os.environ.items() if not key.startswith("UNRAIN_HUB_")}
        with (self.folder / f"{name}.log").open("wb") as log:
            self.processes[name] = process = subprocess.Popen(command, stdout=log, stderr=log, env=environment)
        try:
            yield
        finally:
            process.terminate()
            try:
                process.wait(40)
            except subprocess.TimeoutExpired:
                process.kill()


@contextmanager
def staged(video: Path, parent: Path, model: str, train_steps: int | None) -> Iterator[Stage]:
    """Run everything in a new folder under `parent`, so that an earlier demo there is neither used nor harmed."""
    if model not in shipped():
        raise UsageError(f"a hub improves shipped models: choose from {', '.join(shipped())}")
    if not importlib.util.find_spec("torch"):
        raise UsageError(
            "the demo trains a model, which needs the 'hub' extra: pip install '.[hub]' in unrain's checkout"
        )
    with Reader(video) as reader:
        burst_seconds = float(FULL_BURST / reader.rate)
    sample_every = max(min(duration_of(video), SAMPLING_SECONDS) / (SAMPLES + 2) - burst_seconds, 0)
    folder = next(path for number in itertools.count(1) if not (path := parent / f"run-{number}").exists()).absolute()
    folder.mkdir(parents=True)
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        hub_port, edge_port = first.getsockname()[1], second.getsockname()[1]
    hub_url, edge_url = (f"http://127.0.0.1:{port}" for port in (hub_port, edge_port))
    hub = open_hub(folder / "hub")
    tables = {
        "": {"model": model, "data_dir": "edge"},
        "[status]": {"port": edge_port},
        "[hub]": {"url": hub_url, "token": access.new_token(hub, SITE), "report_every": 1},
        f"[cameras.{CAMERA}]": {"source": str(video.resolve()), "upload": True, "sample_every": sample_every},
    }
    (folder / "edge.toml").write_text(_toml(tables), encoding="utf-8")
    options = ["--port", hub_port, "--min-samples", SAMPLES, "--canary-seconds", 0]
    options += ["--train-steps", train_steps] if train_steps else []
    with ExitStack() as stack:
        http = stack.enter_context(httpx.Client(timeout=30, trust_env=False))
        stage = Stage(folder, hub, access.set_password(hub), hub_url, edge_url, http)
        stack.enter_context(stage.running("hub", "serve", "--dir", folder / "hub", *options))
        stage.get(f"{hub_url}/healthz")
        stack.enter_context(stage.running("edge", folder / "edge.toml"))
        yield stage


def _toml(tables: dict[str, dict[str, Any]]) -> str:
    """Strings, numbers and truth values are written in TOML as they are in JSON."""
    lines = []
    for header, table in tables.items():
        lines += [header, *(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in table.items()), ""]
    return "\n".join(lines).lstrip()
