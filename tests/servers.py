"""Real servers for tests, on loopback only."""

import itertools
import json
import os
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

# Below the range that the system gives to outgoing connections, one of which could take a port before its server does.
_PORTS = itertools.cycle(random.sample(range(20000, 32000), 12000))


def free_port():
    for port in _PORTS:
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    return None


def free_ports(count):
    return [free_port() for _ in range(count)]


def wait_for(condition, timeout=120, every=0.1):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s: {condition}"
        time.sleep(every)
    return value


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(command, *, port=None, stop=signal.SIGKILL, **options):
    """Run a command, until it listens on `port` if one is given. At the end, stop it and its children."""
    process = subprocess.Popen([str(part) for part in command], start_new_session=True, **options)
    try:
        if port:
            wait_for(lambda: process.poll() is not None or listening(port))
            assert process.poll() is None, f"{command} exited with {process.returncode}"
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, stop)
        process.wait()


def _program(name):
    """Debian keeps PostgreSQL's server programs off PATH."""
    found = shutil.which(name) or next(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), None)
    return found or pytest.skip(f"{name} is not installed")


@contextmanager
def postgres():
    """Yield the URL of a new PostgreSQL server's `postgres` database."""
    import psycopg

    initdb, server = _program("initdb"), _program("postgres")
    with tempfile.TemporaryDirectory(prefix="unrain-postgres-") as folder:
        options = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        subprocess.run([initdb, "-D", folder, "-U", "unrain", "-A", "trust", "-E", "UTF8", "-N"], check=True, **options)
        port = free_port()
        url = f"postgresql://unrain@127.0.0.1:{port}/postgres"

        def answers():
            with suppress(psycopg.OperationalError), psycopg.connect(url):
                return True

        command = [server, "-D", folder, "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
        with running(command, port=port, stop=signal.SIGQUIT, **options):
            wait_for(answers)
            yield url


@dataclass(frozen=True)
class S3:
    """An S3 server with one empty bucket."""

    endpoint: str
    bucket: str = "unrain"
    key: str = "test-key"
    secret: str = "test-secret"

    @property
    def environment(self):
        """The variables that point a client at this server, and so at no other."""
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": self.key,
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_REGION": "us-east-1",
            "AWS_ALLOW_HTTP": "true",
        }

    def store(self):
        """An obstore client of the bucket."""
        from obstore.store import S3Store

        access = {"endpoint": self.endpoint, "access_key_id": self.key, "secret_access_key": self.secret}
        return S3Store(self.bucket, **access, region="us-east-1", client_options={"allow_http": True})


@contextmanager
def s3():
    """Yield a new SeaweedFS server."""
    import httpx

    weed = _program("weed")
    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    server = S3(f"http://127.0.0.1:{ports['s3.port']}")
    with tempfile.TemporaryDirectory(prefix="unrain-s3-") as folder:
        credentials = [{"accessKey": server.key, "secretKey": server.secret}]
        identity = {"name": "test", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}
        Path(folder, "s3.json").write_text(json.dumps({"identities": [identity]}))
        flags = ports | {
            "dir": folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.raftHashicorp": "true",
            "master.volumeSizeLimitMB": 256,
            "volume.max": 64,
            "volume.minFreeSpace": "10MiB",
            "filer.localSocket": f"{folder}/filer.sock",
            "s3": "true",
            "s3.config": f"{folder}/s3.json",
            "s3.localSocket": f"{folder}/s3.sock",
            "s3.port.iceberg": 0,
        }
        command = [weed, "server", *(f"-{name}={value}" for name, value in flags.items())]
        with running(command, port=ports["s3.port"], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
            bucket = f"http://127.0.0.1:{ports['filer.port']}/buckets/{server.bucket}/"
            httpx.post(bucket, timeout=60, trust_env=False).raise_for_status()
            server.store().put("ready", b"ready")  # a young master idles some 15 s before it has volumes
            server.store().delete("ready")
            yield server
    for part in ("master", "volume", "filer", "s3"):
        Path(f"/tmp/seaweedfs-{part}-grpc-{ports[f'{part}.port.grpc']}.sock").unlink(missing_ok=True)
