"""Training a video network: its clips, its workers and its export."""

import dataclasses

import numpy as np
import pytest
import torch
from video import footage

import unrain
from unrain import nets
from unrain.bench.video_clips import rained_on, write_clip
from unrain.datasets import find_pairs, read_rgb
from unrain.errors import UsageError
from unrain.inference.modelfile import video_file
from unrain.metrics import psnr
from unrain.nets.video import WEIGHT_GAIN
from unrain.training import checkpoint
from unrain.training.clips import ClipMaker, _behind_glass
from unrain.training.export import export
from unrain.training.image_cache import BUNDLED, BUNDLED_FOLDER, ImageCache
from unrain.training.inheritance import inherit
from unrain.training.lifting import lift
from unrain.training.loop import train
from unrain.training.recipe import Recipe, Source, Stage
from unrain.training.rollouts import RolloutSampler
from unrain.weather.rng import BatchRng

TINY = Recipe(
    net="video.tiny",
    steps=120,
    batch=8,
    crop=48,
    frames=4,
    pool=24,
    reuse=5,
    optimiser="muon",
    lr=8e-3,
    validations=1,
    losses={"psnr": 0, "harm": 0, "erased": 0},
    sources=(Source("dense", camera=0),),
    stages=(Stage(until=0.9), Stage(quantise=True)),
)
DRY = footage.filmed(read_rgb(BUNDLED_FOLDER / "coffee.jpg"), 10, pan=1, size=(256, 256))


@pytest.mark.parametrize("workers", [0, 1])
def test_a_tiny_network_learns_and_its_model_file_derains_video(workers, tmp_path):
    export(train(dataclasses.replace(TINY, workers=workers), tmp_path, quiet=True), tmp_path / "model.onnx")
    rainy = list(rained_on(DRY))
    results = [frame.rgb for frame in unrain.frames(rainy, model=tmp_path / "model.onnx", force=True)]
    assert np.mean(list(map(psnr, results, DRY))[3:]) > np.mean(list(map(psnr, rainy, DRY))[3:]) + 1


def test_what_cannot_work_is_named(tmp_path):
    with pytest.raises(UsageError, match="`workers` is for video"):
        train(dataclasses.replace(TINY, net="unet.tiny", workers=1), tmp_path / "photo")
    unrounded = train(dataclasses.replace(TINY, steps=1, pool=1, stages=(Stage(),)), tmp_path / "float", quiet=True)
    with pytest.raises(UsageError, match="quantise"):
        export(unrounded, tmp_path / "model.onnx")


def test_the_background_bias_is_added_once_however_often_a_run_is_repeated(tmp_path):
    def bias(folder, log_odds):
        recipe = dataclasses.replace(TINY, steps=1, pool=1, stages=(Stage(),), background_bias=log_odds)
        return checkpoint.load(train(recipe, tmp_path / folder, quiet=True)).net.weights.bias.detach().numpy()

    plain, favoured, again = bias("plain", 0), bias("favoured", 3), bias("favoured", 3)
    assert np.allclose(favoured - plain, np.repeat([0, 3 / WEIGHT_GAIN, 0], 16), atol=1e-4)
    assert np.array_equal(favoured, again)


def test_a_run_can_keep_a_share_of_its_start(tmp_path):
    def weights(path):
        return checkpoint.load(path).net.streaks.weight.detach()

    short = dataclasses.replace(TINY, steps=3, pool=1, stages=(Stage(),))
    start = train(short, tmp_path / "start", quiet=True)
    going_on = dataclasses.replace(short, net="", start=str(start))
    end, between = (
        weights(train(dataclasses.replace(going_on, keep=keep), tmp_path / str(keep), quiet=True)) for keep in (0, 0.25)
    )
    assert (end - weights(start)).abs().max() > 2e-3
    assert torch.allclose(between, end.lerp(weights(start), 0.25), atol=2e-4)


def test_a_network_that_grows_with_rounding_on_keeps_its_int8_ranges():
    small, wide = (nets.create("video.tiny", widths=widths, int8=True) for widths in ((16, 16), (24, 32)))
    torch.nn.init.constant_(small.sum.log_step, -3)
    inherit(wide, small)
    assert wide.sum.log_step == -3


def test_drops_on_glass_stay_where_they_are():
    clip = np.stack([DRY[0][:96, :96].astype(np.float32)] * 2)
    first, second = _behind_glass(BatchRng(0), Source("drops"), clip)
    assert np.array_equal(first, second) and np.abs(first - clip[0]).max() > 10


@pytest.mark.parametrize("kind", ["streaks", "near", "dense", "splashy", "snow", "dry"])
def test_only_weather_brightens_a_clip(kind):
    maker, brighter = ClipMaker(ImageCache(0), TINY, (BUNDLED,)), []
    for seed in range(8):
        rainy, clean = maker.make(BatchRng(seed), Source(kind), "all", 5)
        assert np.shape(rainy) == np.shape(clean) == (5, 72, 48)
        brighter.append(np.subtract(rainy, clean, dtype=float)[:, :48].mean())
    assert not any(brighter) if kind == "dry" else np.mean(brighter) > 0.5


def test_the_same_seed_gives_the_same_samples():
    net = checkpoint.load(video_file("fast")).net
    sampler = RolloutSampler(ImageCache(0), TINY, lambda: net, torch.float32)
    first, again, other = (sampler.mix(BatchRng(seed), [Source("streaks")], 8, "all") for seed in (1, 1, 2))
    assert torch.equal(first, again) and not torch.equal(first, other)


def test_rain_is_lifted_from_a_moving_clip_and_none_from_a_dry_one(tmp_path):
    (tmp_path / "clips").mkdir()
    write_clip(tmp_path / "clips/dry.mp4", DRY)
    write_clip(tmp_path / "clips/wet.mp4", rained_on(DRY))
    assert lift(tmp_path / "clips", tmp_path / "pairs", frames=1) == 1
    ((rainy, target),) = (pair.load() for pair in find_pairs(tmp_path / "pairs"))
    assert psnr(target, DRY[4]) > psnr(rainy, DRY[4]) + 6


def test_dry_footage_comes_from_a_folder_of_videos(tmp_path):
    write_clip(tmp_path / "dry.mp4", DRY)
    source = Source("dry", folders=(str(tmp_path),), augment=False)
    seen, target = ClipMaker(ImageCache(0), TINY, (BUNDLED,)).make(BatchRng(0), source, "all", 5)
    assert np.shape(seen) == (5, 72, 48) and np.array_equal(seen, target)


@pytest.mark.parametrize("preset", ["video.tiny", "unet.tiny"])
def test_a_wider_network_starts_as_the_same_function(preset):
    small, wide = nets.create(preset), nets.create(preset, widths=(24, 32))
    inherit(wide, small)
    inputs = torch.randint(256, (2, 14, 32, 32), dtype=torch.uint8) if small.lookahead else torch.rand(2, 3, 32, 32)
    assert torch.allclose(wide(inputs), small(inputs), atol=1e-5)
    with pytest.raises(UsageError, match="narrow"):
        inherit(small, wide)
    with pytest.raises(UsageError, match="take away"):
        inherit(small, nets.create(preset, after=(1,)))
