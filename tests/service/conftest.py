import pytest
from inference import toy_models
from service.support import service


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    return toy_models.local(tmp_path_factory.mktemp("models") / "toy.onnx")


@pytest.fixture(scope="module")
def client(toy):
    other = toy_models.blended(toy.with_name("other.onnx"))
    with service(toy, other, max_bytes=1_000_000, max_pixels=1_000_000) as client:
        yield client
