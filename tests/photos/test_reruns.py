"""A rerun does what is missing, and nothing is replaced by surprise."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from inference import toy_models
from photos.samples import listing, photos, saved, scene
from PIL import Image

from unrain.media import pictures

RAINY, CLEAN = scene()


def snapshot(folder="."):
    return {name: (Path(folder, name).read_bytes(), Path(folder, name).stat().st_ino) for name in listing(folder)}


def test_only_what_is_missing_is_done(run):
    photos("in/a.png", "in/b.png", "in/c.png")
    run("in", "-o", "out")
    before = snapshot("out")
    Path("out/b.png").unlink()
    del before["b.png"]
    photos("in/d.png")
    result = run("in", "-o", "out")
    assert (result.code, result.err) == (0, "")
    assert "Derained 2 files" in result.out
    assert "skipped 2" in result.out
    assert run("in", "-o", "out", "--compare").code == 0
    assert len(listing("out")) == 8
    assert before.items() < snapshot("out").items()


def test_folders_that_move_together_are_still_done(run):
    photos("here/in/a.png")
    run("here/in")
    shutil.move("here", "there")
    assert "skipped 1" in run("there/in").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["in", "--strength", "0.5"], "was made with other settings (strength 1.0)"),
        (["in", "--model", "other.onnx"], "was made with another model"),
        (["twin"], "was made from another file"),
    ],
)
def test_other_settings_need_overwrite(run, arguments, message):
    photos("in/a.png")
    shutil.copytree("in", "twin")
    toy_models.local(Path("other.onnx"))
    run("in", "-o", "out")
    before = snapshot("out")
    result = run(*arguments, "-o", "out")
    assert result.code == 1
    assert message in result.err
    assert "--overwrite" in result.err
    assert snapshot("out") == before
    assert run(*arguments, "-o", "out", "--overwrite").code == 0
    assert snapshot("out") != before
    assert "skipped 1" in run(*arguments, "-o", "out").out


def test_an_edited_input_is_not_taken_for_done(run):
    photos("a.png")
    run("a.png")
    Path("a.png").write_bytes(saved(RAINY[::-1], "PNG"))
    assert "before this one changed" in run("a.png").err


def test_somebody_elses_file_is_replaced_only_with_overwrite(run):
    photos("a.png")
    Path("a.unrain.png").write_text("mine")
    assert "a.unrain.png exists" in run("a.png").err
    assert Path("a.unrain.png").read_text() == "mine"
    assert run("a.png", "--overwrite").code == 0
    assert np.array_equal(Image.open("a.unrain.png"), CLEAN)


@pytest.mark.parametrize(
    "arguments",
    [
        ["in/a.png", "-o", "in/a.png"],
        ["in/a.png", "-o", "in"],
        ["in", "-o", "link"],
        ["in/*", "-o", "link"],
        ["alias.png", "-o", "in/a.png"],
    ],
)
def test_an_input_is_never_overwritten(run, arguments):
    photos("in/a.png")
    Path("link").symlink_to("in")
    Path("alias.png").symlink_to("in/a.png")
    before = snapshot("in")
    result = run(*arguments, "--overwrite")
    assert result.code
    assert "never overwritten" in result.err
    assert snapshot("in") == before


def test_an_original_in_an_output_folder_inside_the_input_is_not_overwritten(run):
    photos("in/a.png", "in/2020/a.png")
    before = snapshot()
    assert "never overwritten" in run("in", "-o", "in/2020", "--overwrite").err
    assert snapshot() == before


def test_what_a_killed_run_left_half_written_is_removed(run):
    photos("in/a.png")
    run("in", "-o", "out")
    Path("out/a.png").rename("out/.unrain-0123.part")
    run("in", "-o", "out")
    assert listing("out") == {"a.png"}


def test_one_input_is_not_overwritten_by_the_output_of_another(run):
    photos("a.png", "a.unrain.png")
    before = snapshot()
    assert run("a.png", "a.unrain.png", "--overwrite").code == 1
    assert before.items() < snapshot().items()


@pytest.mark.parametrize("arguments", [["*.png"], [".", "-o", "out"], ["**/*.png", "-o", "out"]])
def test_outputs_among_the_inputs_are_not_derained_again(run, arguments):
    photos("a.png")
    run(*arguments)
    before = snapshot()
    assert run(*arguments).out == "Derained 0 files, skipped 1 already done.\n"
    assert snapshot() == before


def test_a_failed_write_leaves_the_old_output_and_its_record(run, monkeypatch):
    def half(picture, file, kind):
        file.write(b"half")
        raise OSError(28, os.strerror(28))

    photos("in/a.png")
    run("in", "-o", "out")
    before = snapshot("out")
    monkeypatch.setattr(pictures, "write", half)
    assert "No space left" in run("in", "-o", "out", "--strength", 0.5, "--overwrite").err
    assert snapshot("out") == before
    assert "other settings (strength 1.0)" in run("in", "-o", "out", "--strength", 0.5).err
    assert "skipped 1" in run("in", "-o", "out").out


def test_a_format_1_ledger_opens_and_a_later_one_is_refused(run):
    photos("a.png", "out/a.png")
    line = '{"format":1,"settings":{"model":"0","strength":1.0},"outputs":{"a.png":["0",null]}}'
    Path("out/.unrain.jsonl").write_text(f'\n{{"format":1,"sett\n{line}')
    assert "was made from another file" in run("a.png", "-o", "out").err
    Path("out/.unrain.jsonl").write_text('{"format":2}')
    assert "upgrade unrain" in run("a.png", "-o", "out").err
