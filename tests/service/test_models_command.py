import json

from inference import toy_models
from onnx import helper

from unrain.inference.modelfile import ModelInfo, shipped


def test_every_shipped_model_has_a_card(cli):
    cards = {model["name"]: model["card"] for model in json.loads(cli("models", "--json").stdout)}
    assert list(cards) == shipped()
    assert all(card[key] for card in cards.values() for key in ("summary", "data", "terms", "recipe"))
    text = cli("models").stdout
    assert all(f"{name}\n" in text for name in cards)


def test_a_files_card_is_shown_as_plain_text(cli, tmp_path):
    card = {"summary": "[/bold] :smile: \x1b[2J", "scores": {"dry": 51.234}, "recipe": {"stages": [{"steps": 7}]}}
    nodes = [helper.make_node("Neg", ["x"], ["y"])]
    path = toy_models.save(tmp_path / "mine.onnx", nodes, {}, ModelInfo(multiple=1, context=0, card=card))
    text = cli("models", path).stdout
    assert all(part in text for part in ("[/bold] :smile: ?[2J", "dry: 51.23", "stages.0: steps: 7"))
