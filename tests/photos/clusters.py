"""A real Ray cluster that stays on this machine."""

import os
import secrets
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
from servers import free_ports, running, wait_for

LOOPBACK = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "none",  # or the head reports that its reports are off
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # keeps Ray to the loopback address, on Linux too
}


@contextmanager
def ray_cluster(cpus=2):
    """Yield its `address`, the `environment` for a client, and `processes()`."""
    with tempfile.TemporaryDirectory(prefix="ray-", ignore_cleanup_errors=True) as home:
        # Without this file the head asks cloud metadata services where it runs, even with usage reports off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        environment = {"PATH": os.environ["PATH"], "HOME": home, "RAY_TMPDIR": home, **LOOPBACK}
        environment |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
        (port, client_port), log = free_ports(2), Path(home, "log")
        options = {"port": port, "node-ip-address": "127.0.0.1", "num-cpus": cpus, "num-gpus": 0}
        options |= {
            "object-store-memory": 10**8,
            "include-dashboard": False,
            "min-worker-port": 0,
            "max-worker-port": 0,
        }
        options["ray-client-server-port"] = client_port
        command = [sys.executable, "-u", "-m", "ray.scripts.scripts", "start", "--head", "--block", "--no-monitor"]
        command += ["--disable-usage-stats", *(f"--{name}={value}" for name, value in options.items())]
        with (
            log.open("w") as output,
            running(command, env=environment, cwd=home, stdout=output, stderr=subprocess.STDOUT) as head,
        ):
            wait_for(lambda: head.poll() is not None or "Ray runtime started" in log.read_text())
            assert head.poll() is None, log.read_text()

            def processes():
                return psutil.Process(head.pid).children(recursive=True)

            try:
                yield SimpleNamespace(address=f"127.0.0.1:{port}", environment=environment, processes=processes)
            finally:
                for process in processes():
                    with suppress(psutil.NoSuchProcess):
                        process.send_signal(signal.SIGKILL)
