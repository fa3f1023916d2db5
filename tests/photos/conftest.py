import pytest
from photos import samples

import unrain


@pytest.fixture(scope="session")
def wiper(tmp_path_factory):
    return samples.wiper(tmp_path_factory.mktemp("models") / "wiper.onnx")


@pytest.fixture(scope="session")
def derain(wiper):
    return unrain.load(wiper, device="cpu", threads=1)
