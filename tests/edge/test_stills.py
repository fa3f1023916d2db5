import os
from contextlib import contextmanager

import numpy as np
import pytest
from edge.toys import darkening
from PIL import Image
from servers import wait_for

from unrain.edge.config import CameraConfig
from unrain.edge.stills import FolderCamera
from unrain.edge.switch import Loaded, Switch
from unrain.errors import UsageError
from unrain.inference import open_model


@pytest.fixture
def watching(tmp_path):
    (tmp_path / "in").mkdir()
    switch = Switch(Loaded(open_model(darkening(tmp_path / "toy.onnx", 10)), "toy"))
    config = CameraConfig(source=str(tmp_path / "in"), output=str(tmp_path / "out"))

    @contextmanager
    def watching():
        camera = FolderCamera("stills", config, switch, None)
        camera.start()
        try:
            yield camera
        finally:
            camera.stop()

    return watching


def save(path, level, kind="PNG"):
    path.parent.mkdir(exist_ok=True)
    Image.new("RGB", (32, 24), (level,) * 3).save(path, kind)


def level(path):
    return path.exists() and round(np.asarray(Image.open(path)).mean())


def test_stills_are_mirrored_once_and_junk_is_passed_over(watching, tmp_path):
    source, output = tmp_path / "in", tmp_path / "out"
    save(source / "2027-01-02/SNAP 1 ü.JPG", 100, "JPEG")
    save(source / "a.png", 50)
    for junk in (".DS_Store", "._a.png", "notes.txt", "b.png.tmp"):
        (source / junk).write_bytes(b"junk")
    with watching() as camera:
        wait_for(lambda: camera.status().frames == 2)
    assert (level(output / "2027-01-02/SNAP 1 ü.JPG"), level(output / "a.png"), camera.status().dropped) == (90, 40, 0)
    save(source / "c.png", 70)
    with watching() as camera:
        wait_for(lambda: level(output / "c.png") == 60)
    assert camera.status().frames == 1


def test_a_snapshot_that_is_overwritten_or_still_arriving_is_done_again(watching, tmp_path):
    snapshot, result = tmp_path / "in/now.png", tmp_path / "out/now.png"
    save(snapshot, 100)
    os.truncate(snapshot, 50)
    with watching() as camera:
        assert "now.png" in wait_for(lambda: camera.status().error)
        for shown in (100, 200):
            save(snapshot, shown)
            wait_for(lambda shown=shown: level(result) == shown - 10)
    assert camera.status().error is None


def test_a_folder_that_goes_away_shows_as_offline(watching, tmp_path):
    with watching() as camera:
        (tmp_path / "in").rmdir()
        wait_for(lambda: not camera.status().online)
        save(tmp_path / "in/a.png", 100)
        wait_for(lambda: level(tmp_path / "out/a.png") == 90)
        assert camera.status().online


def test_somebody_elses_files_are_never_overwritten(watching, tmp_path):
    save(tmp_path / "out/a.png", 1)
    with pytest.raises(UsageError, match="give a new folder"), watching():
        pass
