import json

import numpy as np
import onnx
import pytest
import safetensors.torch
import torch
from skimage import data as photos

from unrain import nets
from unrain.errors import InputError, UnrainError
from unrain.inference import open_model
from unrain.training import checkpoint
from unrain.training import export as exporter
from unrain.training.float_graph import Graph

PICTURE = photos.astronaut()[:160, :192]


def lively(preset, int8):
    """An untrained network with a residual of some tens of levels."""
    torch.manual_seed(0)
    net = nets.create(preset)
    with torch.no_grad():
        net.head.log_gain.add_(0.7)
        net.rain.bias.fill_(5)
    if int8:
        net.quantise(torch.from_numpy(PICTURE).permute(2, 0, 1)[None] / 255)
    return checkpoint.Checkpoint(net, preset, {"int8": int8}, {"card": {"summary": "Lively"}})


@pytest.mark.parametrize("int8", [False, True])
def test_the_model_file_gives_what_torch_does(int8, tmp_path):
    checkpoint.save(tmp_path / "a.safetensors", lively("unet.tiny", int8))
    exporter.export(tmp_path / "a.safetensors", tmp_path / "a.onnx")
    onnx.checker.check_model(tmp_path / "a.onnx", full_check=True)
    model = open_model(tmp_path / "a.onnx", device="cpu")
    with torch.no_grad():
        outputs = Graph(checkpoint.load(tmp_path / "a.onnx").net).outputs(torch.from_numpy(PICTURE[None].copy()))
    expected = outputs["residual"][0].numpy()
    assert expected.min() < -20 and expected.max() > 20
    assert np.abs(model.residual(PICTURE) - expected).mean() < 0.1
    assert model.info.card["summary"] == "Lively"


def test_a_graph_that_differs_is_not_written(tmp_path, monkeypatch):
    checkpoint.save(tmp_path / "a.safetensors", lively("unet.tiny", False))
    other = exporter.float_graph(nets.create("unet.tiny"))
    monkeypatch.setattr(exporter, "float_graph", lambda net: other)
    with pytest.raises(UnrainError, match="differs from torch"):
        exporter.export(tmp_path / "a.safetensors", tmp_path / "a.onnx")
    assert not (tmp_path / "a.onnx").exists()


@pytest.mark.parametrize("preset", ["unet.tiny", "unet.fast", "unet.quality"])
def test_nothing_beyond_the_context_reaches_a_cell(preset):
    net = lively(preset, False).net
    middle = net.context + 2 * net.multiple
    picture = torch.rand(1, 3, net.multiple, 2 * middle + net.multiple, requires_grad=True)
    net(picture)[..., middle : middle + net.multiple].sum().backward()
    reached = picture.grad.abs().sum((0, 1, 2)).nonzero()
    reach = max(middle - reached.min(), reached.max() + 1 - middle - net.multiple)
    assert net.context - 2 * net.multiple < reach <= net.context


def test_checkpoints_that_cannot_be_read_say_why(tmp_path):
    path = tmp_path / "a.safetensors"
    torch.save({"weights": 1}, path)
    with pytest.raises(InputError, match="not an unrain checkpoint"):
        checkpoint.load(path)
    safetensors.torch.save_file({"a": torch.zeros(1)}, path, {"unrain": json.dumps({"format": 99})})
    with pytest.raises(InputError, match="upgrade unrain"):
        checkpoint.load(path)
