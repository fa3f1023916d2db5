import signal
import sys
from types import SimpleNamespace

import pytest
from photos import samples

import unrain
from unrain.cli import main


@pytest.fixture(scope="session")
def wiper(tmp_path_factory):
    return samples.wiper(tmp_path_factory.mktemp("models") / "wiper.onnx")


@pytest.fixture(scope="session")
def derain(wiper):
    return unrain.load(wiper, device="cpu", threads=1)


@pytest.fixture
def run(wiper, tmp_path, monkeypatch, capsys):
    """`unrain run` in this process and in an empty folder, with the wiper unless another model is given."""

    def run(*args):
        monkeypatch.setattr(sys, "argv", ["unrain", "run", "--model", str(wiper), "--device", "cpu", *map(str, args)])
        with pytest.raises(SystemExit) as end:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(code=end.value.code, out=out, err=err)

    monkeypatch.chdir(tmp_path)
    handler = signal.getsignal(signal.SIGTERM)
    yield run
    signal.signal(signal.SIGTERM, handler)
