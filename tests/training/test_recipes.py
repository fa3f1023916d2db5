import pytest

from unrain import nets
from unrain.errors import UsageError
from unrain.training import checkpoint
from unrain.training.config import differences, load_recipe, shipped_recipes


@pytest.mark.parametrize("name", shipped_recipes())
def test_shipped_recipes_load(name):
    recipe = load_recipe(name)
    assert recipe.start or recipe.net in nets.PRESETS


def test_a_file_from_notepad_inherits_and_is_overridden(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_bytes(b'\xef\xbb\xbfbase = "tiny"\r\nminutes = 2\r\nstart = "fast"\r\n[card]\r\nsummary = "Mine"\r\n')
    recipe = load_recipe(path, ["lr=1e-4", "precision=fp32", "losses.rain=0"])
    assert (recipe.minutes, recipe.steps, recipe.start, recipe.net) == (2, 0, "fast", "")
    assert (recipe.lr, recipe.precision, recipe.losses["rain"]) == (1e-4, "fp32", 0)
    assert recipe.card["summary"] == "Mine" and recipe.card["terms"] == "MIT"


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("stesp=3", "did you mean `steps`"),
        ("batch=many", "`batch` must be a whole number"),
        ("batch=true", "`batch` must be a whole number"),
        ("steps=0", "budget"),
        ('sources=[{kind="hail"}]', r"`sources\[0\].kind` must be one of"),
        ("sources=[{share=1}]", "kind"),
        ('sources=[{kind="pairs"}]', "needs `folders`"),
        ('sources=[{kind="dry",hold=true}]', "teacher"),
        ('sources=[{kind="dry",hardest=4}]', "teacher"),
        ('sources=[{kind="dry",hardest=0}]', "at least 1"),
        ("stages=[{until=0.5}]", "end at 1"),
        ("steps", "KEY=VALUE"),
    ],
)
def test_a_mistake_is_named(override, message):
    with pytest.raises(UsageError, match=message):
        load_recipe("tiny", [override])


def test_a_recipe_stored_before_a_key_existed_is_still_the_same():
    stored = checkpoint.load("inr-isdf").recipe
    assert "hardest" not in stored["sources"][0]
    assert differences(load_recipe("inr-isdf"), stored) == []
    assert differences(load_recipe("inr-isdf", ["seed=9"]), stored) == ["seed"]


def test_a_recipe_cannot_be_its_own_base(tmp_path):
    (tmp_path / "loop.toml").write_text('base = "loop.toml"')
    with pytest.raises(UsageError, match="leads back"):
        load_recipe(tmp_path / "loop.toml")
