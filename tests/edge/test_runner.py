import av
from edge.site_rig import HTTP, UNRAIN
from prometheus_client.parser import text_string_to_metric_families
from servers import free_port, running, wait_for

from unrain.edge.config import load_config
from unrain.edge.runner import Edge
from unrain.inference.modelfile import shipped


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
