import itertools
import shutil
import subprocess
from pathlib import Path

import av
import pytest
from edge.scenes import scene
from edge.site_rig import HTTP, UNRAIN
from prometheus_client.parser import text_string_to_metric_families
from servers import free_port, running, wait_for
from video.support import mediamtx, publishing

from unrain.edge import cameras
from unrain.edge.client import HubClient, HubError
from unrain.edge.config import HubConfig, load_config
from unrain.edge.runner import Edge
from unrain.errors import UsageError
from unrain.hub.access import new_token
from unrain.hub.app import create_app
from unrain.hub.core import open_hub
from unrain.inference.modelfile import resolve, shipped
from unrain.metrics import psnr
from unrain.web.server import Address, serving


def test_several_cameras_with_no_hub(tmp_path, clip, cli):
    port, url = free_port(), f"rtsp://admin:p%40ssw0rd@127.0.0.1:{free_port()}/live"
    (tmp_path / "edge.toml").write_text(f"""
        [status]
        port = {port}
        [cameras.yard]
        source = "{clip}"
        output = "yard.mkv"
        [cameras."Tor Süd"]
        source = "{url}"
    """)

    def get(path):
        return HTTP.get(f"http://127.0.0.1:{port}/{path}")

    log = tmp_path / "log"
    with (
        log.open("w") as file,
        running([*UNRAIN, "edge", tmp_path / "edge.toml"], port=port, stdout=file, stderr=file) as edge,
    ):
        wait_for(lambda: (all := get("status").json()["cameras"])["yard"]["frames"] > 10 and all["Tor Süd"]["error"])
        second = cli("edge", tmp_path / "edge.toml")
        assert second.returncode == 2
        assert "another edge is using" in second.stderr
        status, metrics, health = get("status"), get("metrics").text, get("healthz")
        edge.terminate()
        assert edge.wait(60) == 0

    assert (health.status_code, health.json()) == (503, {"offline": ["Tor Süd"]})
    values = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(metrics)
        for sample in family.samples
    }
    assert (values["unrain_edge_camera_up", "yard"], values["unrain_edge_camera_up", "Tor Süd"]) == (1, 0)
    assert values["unrain_edge_camera_frames_total", "yard"] > 10
    assert values["unrain_edge_camera_received_bytes_total", "yard"] > 0
    assert "ssw0rd" not in status.text + metrics + log.read_text() + second.stdout
    with av.open(tmp_path / "yard.mkv") as recording:
        assert sum(1 for _ in recording.decode(video=0)) > 5
    assert [path.name for path in (tmp_path / "unrain-edge").rglob("*") if path.suffix in (".zip", ".npz")] == []


def test_every_shipped_model_runs_a_camera(tmp_path, clip):
    tables = (f'[cameras.{name}]\nsource = "{clip}"\nmodel = "{name}"\ntemporal = false\n' for name in shipped())
    (tmp_path / "edge.toml").write_text("".join(tables))
    for name, camera in Edge(load_config(tmp_path / "edge.toml")).cameras.items():
        camera.start()
        wait_for(lambda camera=camera: camera.status().frames, every=0.02)
        camera.stop()
        assert (camera.status().model, camera.status().model_errors) == (name, 0)


def test_a_mistake_exits_with_2_and_its_key(tmp_path, cli):
    (tmp_path / "edge.toml").write_text('[cameras.gate]\nsource = "rtsp://127.0.0.1:1/x"\noutput = "gate.doc"\n')
    result = cli("edge", tmp_path / "edge.toml", "--check")
    assert result.returncode == 2
    assert "cameras.gate.output: " in result.stderr


def test_a_start_that_a_mistake_ends_is_not_held_against_a_release(tmp_path, clip):
    (tmp_path / "edge.toml").write_text(f'[hub]\nurl = "http://127.0.0.1:1"\n[cameras.a]\nsource = "{clip}"')
    with pytest.raises(UsageError, match=r"hub\.token: this edge is not enrolled"):
        Edge(load_config(tmp_path / "edge.toml"))
    assert not (tmp_path / "unrain-edge/models").exists()


def test_a_hub_is_trusted_only_with_its_certificate(tmp_path, program):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    options = "req -x509 -newkey ed25519 -nodes -subj /CN=hub -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([program("openssl"), *options.split(), "-out", cert, "-keyout", key], check=True)
    hub, membership = open_hub(tmp_path / "hub"), tmp_path / "membership.json"
    with serving(create_app(hub), Address(cert=cert, key=key)) as address:
        settings = {"url": address.url, "token": new_token(hub, "site")}
        with pytest.raises(HubError, match="CERTIFICATE_VERIFY_FAILED"):
            HubClient(HubConfig(**settings), membership).enrol()
        assert HubClient(HubConfig(**settings, ca_file=cert), membership).enrol().hub_key == hub.public_key
    assert membership.stat().st_mode & 0o077 == 0
    assert HubClient(HubConfig(url=address.url), membership).enrol().site == "site"


def test_a_camera_whose_pipeline_dies_is_started_again(tmp_path, clip, monkeypatch):
    monkeypatch.setattr(cameras, "RESTART_AFTER", 0.05)
    source = Path(shutil.copy(clip, tmp_path))
    (tmp_path / "edge.toml").write_text(f'[cameras.a]\nsource = "{source}"')
    camera = Edge(load_config(tmp_path / "edge.toml")).cameras["a"]
    source.write_bytes(b"no video")
    camera.start()
    wait_for(lambda: camera.status().error, every=0.01)
    shutil.copy(clip, tmp_path)
    wait_for(lambda: camera.status().online and camera.status().frames)
    camera.stop()


def test_between_a_camera_and_a_recorder_while_it_samples_and_updates(site, program, clip, tmp_path):
    with mediamtx(program, tmp_path) as (server, _), publishing(clip, f"{server}/camera"):
        site.configure(cameras=f'[cameras.live]\nsource = "{server}/camera"\noutput = "{server}/clean"\nupload = true')
        with site.edge():
            before = site.until("cameras", lambda all: all["live"]["frames"] > 20 and not all["live"]["error"])["live"]
            with av.open(f"{server}/clean", options={"rtsp_transport": "tcp"}, timeout=60) as recorder:
                frames = recorder.decode(video=0)
                assert psnr(next(frames).to_ndarray(format="rgb24"), scene(0)) > 25
                site.release(resolve("fast"))
                wait_for(lambda: next(frames) and site.status()["model"]["release"] == 1, every=0)
                assert len(list(itertools.islice(frames, 10))) == 10
            wait_for(site.stored)
            after = site.status()["cameras"]["live"]
    assert (after["reconnects"], after["model_errors"]) == (before["reconnects"], 0)
    assert site.row()["bytes_streamed"] > 0
