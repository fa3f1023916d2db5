import unicodedata

import numpy as np
import pytest
from PIL import Image, ImageDraw
from skimage import data as photos

from unrain.datasets import find_pairs, list_pictures, read_rgb, scan_pairs
from unrain.errors import InputError


def write(root, *names, size=(4, 4)):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", size).save(root / name)


def paired(root, pairs):
    return {pair.rainy.relative_to(root).as_posix(): pair.clean.relative_to(root).as_posix() for pair in pairs}


def numbered(rainy, clean):
    return {rainy.format(n): clean.format(n) for n in (1, 2, 10)}


LAYOUTS = {
    "rain13k": numbered("input/{}.png", "target/{}.png"),
    "rain13k's tests": numbered("Test100/input/{}.png", "Test100/target/{}.png")
    | numbered("Rain100L/input/{}.png", "Rain100L/target/{}.png"),
    "rain100, one level up": numbered("rainy/rain-{:03}.png", "norain-{:03}.png"),
    "rain100, two folders": numbered("rain/rain-{}.png", "norain/norain-{}.png"),
    "rain100, second edition": numbered("rain/X2/norain-{}x2.png", "norain/norain-{}.png"),
    "rain100, training": numbered("rain-{}.png", "norain-{}.png"),
    "rain1400": {f"rainy_image/{n}_{k}.jpg": f"ground_truth/{n}.jpg" for n in (1, 11) for k in (1, 11)},
    "rainds, synthetic": {
        f"{part}/{folder}/{pie}{prefix}-1.png": f"{part}/gt/{pie}norain-1.png"
        for part in ("train", "test")
        for pie in ("", "pie-")
        for folder, prefix in (("rainstreak", "rain"), ("raindrop", "rd"), ("rainstreak_raindrop", "rd-rain"))
    },
    "rainds, real": {
        f"{part}/{folder}/7.png": f"{part}/gt/7.png"
        for part in ("train_set", "test_set")
        for folder in ("rainstreak", "raindrop", "rainstreak_raindrop")
    },
    "spa, test": numbered("rain/{:03}.png", "gt/{:03}gt.png"),
    "spa, training": {
        f"real_world/{scene}/{scene}-{frame}/{scene}-{frame}_{crop}.png": f"real_world_gt/{scene}/{scene}_{crop}.png"
        for scene in (33, 330)
        for frame in (3, 12)
        for crop in ("1_0", "0_1")
    },
    "raindrop": numbered("data/{}_rain.png", "gt/{}_clean.jpg"),
    "gt-rain": numbered("Oslo_0/Oslo_0-Webcam-R-{:03}.png", "Oslo_0/Oslo_0-Webcam-C-000.png")
    | {f"Gur_1-2/Gur_1-2-Webcam-R-00{n}.png": f"Gur_1-2/Gur_1-2-Webcam-C-00{n}.png" for n in range(3)},
    "rsvd": numbered("test/snow/city/{}.jpg", "test/clean/city/{}.jpg")
    | numbered("test/snow/park/{}.jpg", "test/clean/park/{}.jpg"),
    "as people save it": {
        "Input/IMG 1 [a].JPG": "GT/img 1 [a].png",
        unicodedata.normalize("NFD", "Input/été.png"): "GT/été.png",
        "Input/a.png": "GT/a.png",
        "Input/a.jpg": "GT/a.jpg",
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_set_pairs_as_downloaded(tmp_path, layout):
    wanted = LAYOUTS[layout]
    write(tmp_path, *wanted, *wanted.values())
    first = (tmp_path / next(iter(wanted))).parent
    for junk in (".DS_Store", "._1.png", "Thumbs.db", "notes.txt"):
        (first / junk).write_bytes(b"\0")
    write(tmp_path, "__MACOSX/input/1.png")
    assert paired(tmp_path, find_pairs(tmp_path)) == wanted


def test_rainds_is_split_by_kind_of_rain(tmp_path):
    wanted = LAYOUTS["rainds, synthetic"]
    write(tmp_path, *wanted, *wanted.values())
    subsets = {pair.rainy.parent.name: pair.subset for pair in find_pairs(tmp_path / "test")}
    assert subsets == {"rainstreak": "streaks", "raindrop": "drops", "rainstreak_raindrop": "both"}
    assert {pair.subset for pair in find_pairs(tmp_path)} == {
        f"{part}/{kind}" for part in ("train", "test") for kind in subsets.values()
    }


def test_a_low_light_copy_of_rainds_keeps_its_subsets(tmp_path):
    write(tmp_path, *(f"{side}/{kind}/1.png" for side in ("input", "target") for kind in ("rainstreak", "raindrop")))
    assert [pair.subset for pair in find_pairs(tmp_path)] == ["drops", "streaks"]


def test_a_part_whose_targets_are_all_missing_is_named(tmp_path):
    write(tmp_path, "data/Test100/input/1.png", "data/Test100/target/1.png", "data/Test1200/input/1.png")
    assert scan_pairs(tmp_path).problems == [f"{tmp_path}/data/Test1200/input: has no folder of targets beside it"]
    assert not scan_pairs(tmp_path / "data/Test1200").problems


def test_masks_layers_and_results_beside_a_set_are_passed_over(tmp_path):
    write(tmp_path, "rainy/rain-1.png", "norain-1.png", "rainregion-1.png", "rainstreak-1.png")
    assert len(find_pairs(tmp_path)) == len(find_pairs(tmp_path / "rainy", tmp_path)) == 1
    write(tmp_path / "b", "input/1.png", "target/1.png", "output/1.png")
    assert [pair.name for pair in find_pairs(tmp_path / "b")] == ["input/1.png"]


def test_a_missing_file_is_named_and_shifts_no_other_pair(tmp_path):
    write(tmp_path, "input/1.png", "input/2.png", "input/3_1.png", "target/2.png", "target/3.png")
    scan = scan_pairs(tmp_path)
    assert paired(tmp_path, scan.pairs) == {"input/2.png": "target/2.png"}
    assert [problem.split(":")[0] for problem in scan.problems] == [
        str(tmp_path / name) for name in ("input/1.png", "input/3_1.png", "target/3.png")
    ]
    with pytest.raises(InputError, match=r"input/1\.png: has no target"):
        find_pairs(tmp_path)


def test_a_scene_with_a_clean_frame_for_each_never_falls_back_on_its_first(tmp_path):
    write(tmp_path, *(f"s/s-Webcam-{name}.png" for name in ("R-000", "R-001", "R-002", "C-000", "C-001")))
    assert "R-002" in scan_pairs(tmp_path).problems[0]


def test_two_possible_targets_are_named(tmp_path):
    write(tmp_path, "input/1.webp", "target/1.png", "target/1.jpg")
    with pytest.raises(InputError, match=r"1\.jpg or .*1\.png"):
        find_pairs(tmp_path)


def test_another_size_is_named(tmp_path):
    write(tmp_path, "input/1.png")
    write(tmp_path, "target/1.png", size=(4, 5))
    with pytest.raises(InputError, match=r"input/1\.png: 4x4.*target/1\.png is 4x5"):
        find_pairs(tmp_path)[0].load()


def test_a_list_file_as_windows_saves_it(tmp_path):
    write(tmp_path, "real_world/1.png", "real_world_gt/9.png", "a b/2.png")
    lines = ["/real_world/1.png /real_world_gt/9.png", "", '"a b\\2.png"\treal_world_gt\\9.png', "lost.png a.png"]
    (tmp_path / "list.txt").write_text("\r\n".join(lines), encoding="utf-8-sig")
    scan = scan_pairs(tmp_path / "list.txt")
    assert paired(tmp_path, scan.pairs) == dict.fromkeys(("real_world/1.png", "a b/2.png"), "real_world_gt/9.png")
    assert "line 4" in scan.problems[0] and "lost.png" in scan.problems[0]


def side_by_side(folder, halves):
    """Files whose rainy half is the darker one, so that brightness would pick wrongly."""
    folder.mkdir(exist_ok=True)
    cleans = []
    for number, half in enumerate(halves):
        clean = Image.fromarray(photos.astronaut()[number * 60 :][:128, 100:228])
        rainy = clean.point(lambda level: level * 0.8)
        for x in range(0, 128, 11):
            ImageDraw.Draw(rainy).line((x, x % 50, x + 9, 60 + x % 50), fill="white")
        Image.fromarray(np.hstack([clean, rainy] if half == "left" else [rainy, clean])).save(folder / f"{number}.png")
        cleans.append(np.asarray(clean))
    return cleans


@pytest.mark.parametrize("half", ["left", "right"])
def test_the_clean_half_is_found(tmp_path, half):
    cleans = side_by_side(tmp_path, [half] * 3)
    assert np.array_equal([pair.load()[1] for pair in find_pairs(tmp_path)], cleans)


def test_halves_that_disagree_need_the_option(tmp_path):
    side_by_side(tmp_path, ["left", "right"] * 2)
    with pytest.raises(InputError, match="--clean-half"):
        find_pairs(tmp_path)
    assert {pair.clean_half for pair in find_pairs(tmp_path, clean_half="right")} == {"right"}


def test_rain800_splits_and_ordinary_photos_do_not(data):
    assert [pair.clean_half for pair in find_pairs(data / "layouts/side_by_side")] == ["left"] * 6
    for folder in ("bench/real_photos", "bench/dry"):
        assert not scan_pairs(data / folder).pairs


def test_links_are_followed_but_not_in_circles(tmp_path):
    write(tmp_path, "elsewhere/1.png", "set/2.png")
    (tmp_path / "set/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "set/loop").symlink_to(tmp_path / "set")
    assert list_pictures(tmp_path / "set") == [tmp_path / "set/2.png", tmp_path / "set/linked/1.png"]


def test_pictures_are_read_upright_and_in_8_bits(tmp_path):
    Image.fromarray(np.full((2, 3), 0x8080, np.uint16)).save(tmp_path / "deep.png")
    assert np.array_equal(read_rgb(tmp_path / "deep.png"), np.full((2, 3, 3), 0x80))
    exif = Image.Exif()
    exif[0x112] = 6
    Image.new("RGB", (3, 2)).save(tmp_path / "turned.jpg", exif=exif)
    assert read_rgb(tmp_path / "turned.jpg").shape == (3, 2, 3)
