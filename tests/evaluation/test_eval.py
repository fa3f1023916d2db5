import json

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright
from skimage import data as photos

import unrain
from unrain import metrics
from unrain.datasets import read_rgb
from unrain.evaluation import evaluate

NASTY = "<img src=x onerror=alert(1)> [bold]&"


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


@pytest.fixture
def rainds(tmp_path):
    """Two scenes, each with streaks and with drops."""
    for number, name in enumerate(("1.png", f"{NASTY}.png")):
        clean = photos.astronaut()[number * 200 :][:100, 100:300]
        save(tmp_path / "set/gt" / name, clean)
        for folder, step in (("rainstreak", 17), ("raindrop", 5)):
            rainy = clean.copy()
            rainy[20:60, ::step] = 230
            save(tmp_path / "set" / folder / name, rainy)
    return tmp_path / "set"


def test_json_has_the_apis_output_beside_the_input_by_subset(cli, rainds):
    done = cli("eval", rainds, "--model", "fast", "--json")
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert {name: subset["count"] for name, subset in result["subsets"].items()} == {"drops": 2, "streaks": 2}
    rainy, clean = read_rgb(rainds / "raindrop/1.png"), read_rgb(rainds / "gt/1.png")
    picture = next(picture for picture in result["pictures"] if picture["name"] == "raindrop/1.png")
    for side, pixels in (("input", rainy), ("output", unrain.remove(rainy, model="fast"))):
        wanted = {
            "psnr": metrics.psnr(pixels, clean),
            "ssim": metrics.ssim(pixels, clean),
            "niqe": metrics.niqe(pixels),
        }
        assert picture[side] == pytest.approx(wanted)
        assert result[side]["psnr"] == pytest.approx(np.mean([p[side]["psnr"] for p in result["pictures"]]))
    assert result["gain"]["psnr"] == pytest.approx(result["output"]["psnr"] - result["input"]["psnr"])


def test_bad_files_are_named_and_the_rest_scored(cli, rainds):
    (rainds / "rainstreak/1.png").write_bytes((rainds / "gt/1.png").read_bytes()[:500])
    save(rainds / "raindrop/1.png", photos.astronaut()[:50])
    save(rainds / "raindrop/alone.png", photos.astronaut()[:50])
    done = cli("eval", rainds, "--model", "fast", "--channel", "rgb")
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert len(done.stderr.splitlines()) == 3
    assert all(name in done.stderr for name in ("rainstreak/1.png", "raindrop/1.png", "alone.png"))
    assert all(word in done.stdout for word in ("streaks", "drops", "input", "fast", "SSIM", "RGB"))


def test_a_folder_with_no_targets_gets_niqe(rainds):
    save(rainds / "rainstreak/small.png", photos.astronaut()[:50])
    result = evaluate(unrain.load("fast"), rainds / "rainstreak")
    assert result.overall.count == 2 and list(result.overall.output) == ["niqe"]
    assert "small.png: NIQE needs at least 96x96" in result.problems[0]


def test_dry_photos_against_themselves_stay_finite_even_when_small(tmp_path):
    save(tmp_path / "small.png", photos.astronaut()[:50])
    result = evaluate(unrain.load("fast"), tmp_path, tmp_path, strength=0)
    assert result.overall.input == result.overall.output == {"psnr": 60, "ssim": pytest.approx(1)}
    assert not result.problems


def test_the_report_never_replaces_a_picture(cli, rainds):
    before = (rainds / "gt/1.png").read_bytes()
    assert cli("eval", rainds, "--report", rainds / "gt/1.png").returncode == 2
    assert (rainds / "gt/1.png").read_bytes() == before


def test_the_report_shows_best_and_worst_with_names_as_text(cli, program, rainds, tmp_path):
    done = cli("eval", rainds, "--model", "fast", "--json", "--report", tmp_path / "report.html")
    pictures = sorted(json.loads(done.stdout)["pictures"], key=lambda p: p["input"]["psnr"] - p["output"]["psnr"])
    quiet = ["background-networking", "component-update", "sync", "quic"]
    with sync_playwright() as playwright:
        flags = [*(f"--disable-{name}" for name in quiet), "--no-first-run"]
        page = playwright.chromium.launch(executable_path=program("chromium"), args=flags).new_page()
        page.goto((tmp_path / "report.html").as_uri())
        assert page.locator("h3").all_inner_texts() == [pictures[index]["name"] for index in (0, 1, 3, 2)]
        assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [200] * 12
