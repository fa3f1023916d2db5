"""What `unrain run` costs beyond the network: `PYTHONPATH=tests python -m photos.measure [MODEL]`.

The photos are scikit-image's, tiled to size and saved as JPEG at quality 90. CPU seconds count every process.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from photos.clusters import ray_cluster
from photos.samples import saved
from skimage import data

import unrain

MODEL = sys.argv[1] if len(sys.argv) > 1 else "quality"


def photo(height, width):
    return np.ascontiguousarray(np.tile(data.coffee(), (height // 400 + 1, width // 600 + 1, 1))[:height, :width])


def folder(name, pixels, count):
    content = saved(pixels, "JPEG", quality=90)
    Path(name).mkdir()
    for index in range(count):
        Path(name, f"{index}.jpg").write_bytes(content)
    return name


def run(name, *options, env=None):
    """Seconds, CPU seconds and peak megabytes of the command."""
    command = [sys.executable, "-m", "unrain", "run", name, "--overwrite", "--device", "cpu", "-m", MODEL, *options]
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    return np.array([time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000])


def network(pixels, count):
    """Seconds and CPU seconds of the model alone, on all cores, from a sample of the calls."""
    model, calls = unrain.load(MODEL, device="cpu").model, min(count, 50)
    model.residual(pixels[:512, :512])
    start = np.array([time.perf_counter(), time.process_time()])
    for _ in range(calls):
        model.residual(pixels)
    return ([time.perf_counter(), time.process_time()] - start) * count / calls


def on_ray(name, cluster):
    """As `run`, with the cluster's CPU seconds added once its workers have ended."""

    def used():
        return sum(sum(process.cpu_times()[:4]) for process in cluster.processes())

    before, result = used(), run(name, "--ray", cluster.address, env=cluster.environment)
    psutil.wait_procs([process for process in cluster.processes() if "ray::IDLE" in process.name()], timeout=10)
    result[1] += used() - before
    return result


def main():
    print(f"Model {MODEL}, load {os.getloadavg()[0]:.1f}")
    for height, width, count in ((320, 480, 1), (320, 480, 1000), (3000, 4000, 1), (3000, 4000, 8), (8000, 12500, 1)):
        pixels = photo(height, width)
        name = folder(f"{count} x {width}x{height}", pixels, count)
        (seconds, cpu, peak), (alone, alone_cpu) = run(name), network(pixels, count)
        print(f"{name}: {seconds:.2f} s, {cpu:.2f} CPU s, {peak:.0f} MB; network {alone:.2f} s, {alone_cpu:.2f} CPU s")
    few, many = folder("few", photo(16, 16), 200), folder("many", photo(16, 16), 2200)
    with ray_cluster() as cluster:
        for name, measure in (("here", run), ("Ray", lambda name: on_ray(name, cluster))):
            start = measure(few)
            seconds, cpu, _ = (measure(many) - start) / 2
            print(
                f"{name}: {seconds:.2f} ms and {cpu:.2f} CPU ms for each further 16x16 file; 200 take {start[0]:.1f} s"
            )


if __name__ == "__main__":
    MODEL = str(Path(MODEL).resolve()) if Path(MODEL).exists() else MODEL
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main()
