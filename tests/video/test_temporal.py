"""Time removes rain, and keeps what moves. Most tests use a model that does nothing, to judge the filter alone."""

import numpy as np
import pytest
from video import footage
from video.support import Adds, picture_of, psnr

from unrain.bench.frames import rainy_pair
from unrain.bench.video_clips import rained_on
from unrain.inference import open_model
from unrain.streams import derain_file
from unrain.streams.cleaner import DRY_CHECK
from unrain.streams.rain import level_of, rain_of

SCENE, OTHER = (rainy_pair(420, 360, seed)[1] for seed in (0, 1))


@pytest.fixture(scope="module")
def fast():
    return open_model("fast", threads=1)


def test_real_rain_is_removed_and_stops_setting_off_motion_detection(data, fast, tmp_path):
    report = derain_file(data / "video/yard.mp4", tmp_path / "clean.mp4", fast)
    rainy, clean = footage.rgb(data / "video/yard.mp4"), footage.rgb(tmp_path / "clean.mp4")
    assert footage.gain(rainy, clean) > 4
    assert footage.flicker(clean) < footage.flicker(rainy) / 2
    assert footage.motion(clean).mean() < 0.3 * footage.motion(rainy).mean()
    assert level_of(report.rain) == "moderate"


def test_a_dry_video_is_left_alone(data, fast):
    dry = footage.pictures(data / "video/dry_cars.mp4", 0, 130)
    given, left = ([picture.rgb() for picture in frames] for frames in (dry, footage.cleaned(dry, fast)))
    assert np.mean(list(map(psnr, given, left))) >= 45
    moving = footage.motion(given)
    assert footage.motion(left)[moving].mean() >= 0.98


def test_small_and_fast_things_survive_real_rain(data, fast):
    kept = footage.things_kept(footage.pictures(data / "video/yard.mp4", 0, 140), fast)
    assert kept.pop("walker in white, 5x15 px") > 0.8
    assert min(kept.values()) > 0.96, kept


def test_the_tennis_ball_and_the_players_survive(data):
    frames = footage.pictures(data / "video/tennis.mp4")
    clean = footage.cleaned(frames, Adds())
    share, sightings = footage.tennis_ball_kept(frames, clean)
    assert sightings > 20 and share > 0.97
    changes = np.array([footage.luma(a) - footage.luma(b) for a, b in zip(clean, frames, strict=True)])
    assert changes.max() < 40, "a bright ghost"
    assert (changes[20:] < -12).mean() > 0.001, "the rain was left"


@pytest.mark.parametrize("movement", [{"pan": 0.5}, {"pan": 1}, {"pan": 6}, {"zoom": 0.004}], ids=str)
def test_a_moving_camera_is_never_worse_than_frame_by_frame(data, movement, fast):
    for photo in footage.photos(data, 3):
        _, single, both = footage.against_frame_by_frame(footage.filmed(photo, 24, **movement), fast)
        assert (both >= single - 0.01).all()


def test_a_pan_over_little_detail_is_not_taken_for_a_dry_day(data, fast):
    _, single, both = footage.against_frame_by_frame(footage.filmed(footage.photos(data, 10)[9], 50, pan=6), fast)
    assert (both >= single - 0.01).all()


def test_a_cut_leaves_no_ghost_and_the_new_scene_is_soon_learnt():
    dry = footage.filmed(SCENE, 25) + footage.filmed(OTHER, 25)
    rainy, _, both = footage.against_frame_by_frame(dry, Adds())
    assert (both >= rainy - 0.01).all()
    assert (both - rainy)[[*range(15, 25), *range(42, 50)]].min() > 6


def test_time_is_used_again_after_a_long_pan():
    turning = footage.filmed(SCENE, 45, pan=3)
    rainy, _, both = footage.against_frame_by_frame(turning + turning[-1:] * 45, Adds())
    assert (both - rainy)[:45].max() == 0
    assert (both - rainy)[-8:].min() > 6


def test_a_thing_that_stood_still_leaves_no_ghost_when_it_goes():
    dry = footage.filmed(SCENE, 50)
    for index, frame in enumerate(dry):
        left = 60 + 9 * max(index - 30, 0)
        frame[60:120, left : left + 24] = (20, 20, 20)
        frame[130:150, left : left + 3] = (250, 250, 250)
    rainy = list(map(picture_of, rained_on(dry, 0.5)))
    for clean, given, truth in list(zip(footage.cleaned(rainy, Adds()), rainy, map(picture_of, dry), strict=True))[30:]:
        assert (footage.luma(clean) - footage.luma(given)).max() < 20
        assert (footage.luma(truth) - footage.luma(clean)).max() < 20


def test_the_background_follows_the_exposure():
    scene = footage.filmed(SCENE, 1)[0]
    dry = [(scene * (1 - 0.015 * max(index - 20, 0))).astype(np.uint8) for index in range(45)]
    rainy, _, both = footage.against_frame_by_frame(dry, Adds())
    assert (both - rainy)[20:].min() > 4


def test_the_network_sees_only_what_moves_in_a_rainy_still_scene():
    dry = footage.filmed(SCENE, 30, size=(400, 300))
    for index, frame in enumerate(dry):
        frame[100:140, 5 * index : 5 * index + 40] = (15, 15, 70)
    rainy = list(map(picture_of, rained_on(dry, 0.5)))
    clean = footage.cleaned(rainy, model := Adds(-9, -9, -9))
    assert model.shown[0] == (300, 400)
    assert np.prod(model.shown[-1]) < 400 * 300 / 4
    change = footage.luma(clean[-1]) - footage.luma(rainy[-1])
    assert np.median(change[104:112, 181:185]) == -8, "its front, which has just come, is the network's"
    assert np.median(change[104:112, 150:165]) == -2, "what was there before is no rain, whatever the network says"


def test_the_network_rests_in_a_dry_still_scene_unless_it_finds_something():
    still = [picture_of(frame) for frame in footage.filmed(SCENE, 1)] * (4 + 3 * DRY_CHECK)
    footage.cleaned(still, idle := Adds())
    clean = footage.cleaned(still, finds := Adds(-20, -20, -20))
    assert (len(idle.shown), len(finds.shown)) == (9 + 3, len(still))
    assert np.array_equal(clean[-1].planes[0], clean[0].planes[0])


def test_sensor_noise_is_not_taken_for_rain():
    scene, random = footage.filmed(SCENE, 1)[0], np.random.default_rng(0)
    noisy = [picture_of((scene + random.normal(0, 8, scene.shape)).clip(0, 255).astype(np.uint8)) for _ in range(40)]
    assert all(
        np.array_equal(a.planes[0], b.planes[0]) for a, b in zip(noisy, footage.cleaned(noisy, Adds()), strict=True)
    )


def test_more_rain_reads_higher():
    def level(share):
        return level_of(rain_of(np.where(np.arange(10000) < share * 10000, -30, -5)))

    assert [level(share) for share in (0, 0.002, 0.02, 0.2, 1)] == ["none", "light", "moderate", "heavy", "heavy"]
