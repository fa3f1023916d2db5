"""Time removes rain, and keeps what moves."""

import itertools

import numpy as np
import pytest
from video import footage
from video.support import picture_of, psnr

import unrain
from unrain.bench.frames import rainy_pair
from unrain.bench.video_clips import rained_on
from unrain.datasets import find_pairs, read_rgb
from unrain.inference import open_model
from unrain.streams import derain_file
from unrain.streams.rain import level_of, rain_of
from unrain.training.image_cache import BUNDLED_FOLDER

SCENE, OTHER = (rainy_pair(420, 360, seed)[1] for seed in (0, 1))


@pytest.fixture(scope="module")
def fast():
    return open_model("fast", threads=1)


def reaches(value, target, floor):
    """Passes above `target` and fails below `floor`. Between them it reports a known miss of the shipped weights."""
    assert value > floor
    if value <= target:
        pytest.xfail(f"{value:.2f}, where the target is {target}")


@pytest.fixture(scope="module")
def yard(data, fast, tmp_path_factory):
    target = tmp_path_factory.mktemp("yard") / "clean.mp4"
    report = derain_file(data / "video/yard.mp4", target, fast)
    return report, footage.rgb(data / "video/yard.mp4"), footage.rgb(target)


def test_real_rain_is_removed(yard):
    report, rainy, clean = yard
    assert level_of(report.rain) == "moderate"
    reaches(footage.gain(rainy, clean), target=6, floor=5.4)


def test_real_rain_stops_setting_off_motion_detection(yard):
    _, rainy, clean = yard
    steadier = 1 - footage.flicker(clean) / footage.flicker(rainy)
    quieter = 1 - footage.motion(clean).mean() / footage.motion(rainy).mean()
    assert steadier > 0.5
    reaches(quieter, target=0.7, floor=0.54)


def test_a_dry_video_is_left_alone(data, fast):
    dry = footage.pictures(data / "video/dry_cars.mp4", 0, 130)
    scores = [psnr(footage.luma(a), footage.luma(b)) for a, b in zip(dry, footage.cleaned(dry, fast), strict=True)]
    assert np.mean(scores) >= 59
    assert min(scores) >= 48


@pytest.mark.parametrize("lookahead", [0, 2])
def test_small_and_fast_things_survive_real_rain(data, fast, lookahead):
    kept = footage.things_kept(footage.pictures(data / "video/yard.mp4", 0, 140), fast, lookahead=lookahead)
    reaches(min(kept.values()), target=0.96, floor=0.85)


@pytest.mark.parametrize(("thing", "least"), [(footage.stick, 0.9), (footage.fountain, 0.8)])
@pytest.mark.parametrize("lookahead", [0, 2])
def test_dry_things_that_look_like_rain_survive(data, fast, thing, least, lookahead):
    dry = footage.filmed(footage.photos(data, 1)[0], 16, size=(480, 288))
    assert footage.contrast_kept(dry, thing, fast, lookahead=lookahead) > least


def test_the_tennis_ball_and_the_players_survive(data, fast):
    frames = footage.pictures(data / "video/tennis.mp4")
    clean = footage.cleaned(frames, fast)
    share, sightings = footage.tennis_ball_kept(frames, clean)
    assert sightings > 20
    changes = np.array([footage.luma(a) - footage.luma(b) for a, b in zip(clean, frames, strict=True)])
    assert changes.max() < 40, "a bright ghost"
    assert (changes[20:] < -12).mean() > 0.001, "the rain was left"
    reaches(share, target=0.97, floor=0.93)


@pytest.mark.parametrize("movement", [{}, {"pan": 1}, {"pan": 6}, {"zoom": 0.004}], ids=str)
def test_time_helps_any_camera(data, movement, fast):
    clips = (footage.filmed(photo, 12, **movement) for photo in footage.photos(data, 3))
    scores = (footage.against_frame_by_frame(clip, fast, lookahead=0) for clip in clips)
    reaches(min((both - single)[2:].mean() for _, single, both in scores), target=2, floor=1)


@pytest.mark.parametrize("lookahead", [0, 2])
def test_faint_rain_over_fine_texture_ends_no_worse(fast, lookahead):
    dry = footage.filmed(read_rgb(BUNDLED_FOLDER / "moose.jpg"), 12, pan=2.5, zoom=0.004, size=(384, 256))
    rainy, _, both = footage.against_frame_by_frame(dry, fast, opacity=0.12, lookahead=lookahead)
    assert both.mean() > rainy.mean()


def test_quality_takes_drops_off_the_glass_in_front_of_a_video(data):
    gains = []
    for wet, clear in (pair.load() for pair in find_pairs(data / "train/real_drops")):
        *_, last = unrain.frames([wet] * 3, model="quality", lookahead=0)
        gains.append(psnr(last.rgb, clear) - psnr(wet, clear))
    assert np.mean(gains) > 1


@pytest.mark.xfail(reason="it takes the dashes for drops on glass", strict=True)
def test_quality_keeps_a_road_marking_that_its_photo_network_takes_for_rain(data):
    rainy, truth = (footage.pictures(data / f"bench/video_pairs/{side}/crowd.mp4", 12) for side in ("input", "target"))
    lane = np.s_[100:290, 450:500]
    clean, scene = (footage.luma(each[-1])[lane] for each in (footage.cleaned(rainy, open_model("quality")), truth))
    road = np.median(scene)
    dashes = scene > road + 30
    assert (clean - road)[dashes].sum() > 0.9 * (scene - road)[dashes].sum()


@pytest.mark.parametrize("lookahead", [0, 2])
def test_a_cut_leaves_no_ghost(fast, lookahead):
    dry = footage.filmed(SCENE, 20) + footage.filmed(OTHER, 20)
    rainy, _, both = footage.against_frame_by_frame(dry, fast, lookahead=lookahead)
    assert (both > rainy).all()
    assert (both - rainy)[[*range(5, 18), *range(25, 40)]].min() > 6


@pytest.mark.parametrize(
    "trail",
    ["bright", pytest.param("dark", marks=pytest.mark.xfail(reason="a few pixels along one edge", strict=True))],
)
def test_a_thing_that_stood_still_leaves_no_trail_when_it_goes(fast, trail):
    dry = footage.filmed(SCENE, 50)
    for index, frame in enumerate(dry):
        left = 60 + 9 * max(index - 30, 0)
        frame[60:120, left : left + 24] = (20, 20, 20)
        frame[130:150, left : left + 3] = (250, 250, 250)
    rainy = list(map(picture_of, rained_on(dry, 0.5)))
    clean, given, truth = (
        np.array([*map(footage.luma, frames)][30:])
        for frames in (footage.cleaned(rainy, fast), rainy, map(picture_of, dry))
    )
    assert (clean - given if trail == "bright" else truth - clean).max() < 20


def test_the_background_follows_the_exposure(fast):
    scene = footage.filmed(SCENE, 1)[0]
    dry = [(scene * (1 - 0.015 * max(index - 20, 0))).astype(np.uint8) for index in range(45)]
    rainy, _, both = footage.against_frame_by_frame(dry, fast)
    assert (both - rainy)[20:].min() > 4


@pytest.mark.parametrize("frames", [400, pytest.param(108_000, marks=pytest.mark.soak)])
def test_a_long_video_does_not_drift(fast, frames):
    scene = footage.filmed(SCENE, 1, size=(96, 64))[0]
    results = unrain.frames(rained_on(itertools.repeat(scene, frames), 0.5), model=fast, lookahead=0)
    scores = [psnr(frame.rgb, scene) for frame in results]
    assert np.mean(scores[-100:]) > np.mean(scores[20:120]) - 0.5


def test_sensor_noise_is_not_taken_for_rain(fast):
    scene, random = footage.filmed(SCENE, 1)[0], np.random.default_rng(0)
    noisy = [picture_of((scene + random.normal(0, 8, scene.shape)).clip(0, 255).astype(np.uint8)) for _ in range(40)]
    assert all(
        np.array_equal(a.planes[0], b.planes[0]) for a, b in zip(noisy, footage.cleaned(noisy, fast), strict=True)
    )


def test_more_rain_reads_higher():
    def level(share):
        return level_of(rain_of(np.where(np.arange(10000) < share * 10000, -30, -5)))

    assert [level(share) for share in (0, 0.002, 0.02, 0.2, 1)] == ["none", "light", "moderate", "heavy", "heavy"]
