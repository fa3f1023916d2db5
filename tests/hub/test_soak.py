"""One hub process under 500 simulated edges. `pytest -m soak -s tests/hub` prints the figures."""

import random
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import numpy as np
import psutil
import pytest
from hub.rig import Edge, hub_process, learn, sample
from servers import free_port

from unrain.datasets import read_rgb
from unrain.hub import access, rollouts, samples
from unrain.hub.overview import overview
from unrain.inference import modelfile

EDGES, SITES, ROUNDS, AT_ONCE = 500, 50, 6, 64


@pytest.mark.soak
def test_500_edges_upload_report_and_take_a_release(hub):
    scene = read_rgb(modelfile.WEIGHTS.parent / "photos/coffee.jpg")
    bursts = [sample(scene=scene, frames=6) for _ in range(2)]
    model, waits = modelfile.resolve("fast").read_bytes() + b"\x28\x01", defaultdict(list)

    def note(answer):
        answer.read()
        assert answer.is_success, answer.text
        waits[answer.request.url.path.split("/")[2]].append(answer.elapsed.total_seconds())

    with hub_process(hub, free_port(), "--workers=0", "--min-samples=0", "--canary-seconds=0") as (process, own):
        # Edges call seldom enough to need a new connection each time.
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
        http = httpx.Client(
            base_url=own.base_url, timeout=120, limits=limits, trust_env=False, event_hooks={"response": [note]}
        )
        http.post("/api/login", json={"password": access.set_password(hub)})
        server, started = psutil.Process(process.pid), time.monotonic()
        with closing(http), ThreadPoolExecutor(AT_ONCE) as pool:
            edges = list(pool.map(lambda n: Edge(hub, http, f"site {n % SITES}", f"edge {n}"), range(EDGES)))
            uploads = [(edge, burst) for edge in edges for burst in (*bursts, bursts[0])]
            random.Random(0).shuffle(uploads)
            list(pool.map(lambda upload: upload[0].upload(upload[1]), uploads))

            name = learn(hub, http, None, model=model)
            for _ in range(2):
                running = list(pool.map(Edge.update, edges))
            assert running == [name] * EDGES

            before, cpu = time.monotonic(), sum(server.cpu_times()[:2])
            for _ in range(ROUNDS):
                list(pool.map(Edge.beat, edges))
            rate = ROUNDS * EDGES / (time.monotonic() - before)
            cost = (sum(server.cpu_times()[:2]) - cpu) / ROUNDS / EDGES

            rollouts.roll_back(hub, name)
            assert list(pool.map(Edge.update, edges)) == ["fast"] * EDGES
            assert len(http.get("/api/overview").json()["edges"]) == EDGES
        took, memory = time.monotonic() - started, server.memory_info().rss / 2**20

    rows = samples.page(hub, None, None, 10 * EDGES)
    assert len(rows) == len(bursts) * EDGES
    assert all(samples.fetch(hub, row.id) in bursts for row in rows)
    assert all(edge["running"] == "fast" for edge in overview(hub)["edges"])
    print(f"\n{hub.database.engine.name}: {took:.0f} s, {memory:.0f} MB, samples of {len(bursts[0])} bytes")
    print(f"{rate:.0f} heartbeats a second, each {1000 * cost:.1f} ms of the hub's CPU")
    for route, times in waits.items():
        middle, late = np.percentile(times, [50, 99]) * 1000
        print(f"{route:10} {len(times):6} calls, median {middle:5.0f} ms, 99th percentile {late:5.0f} ms")
