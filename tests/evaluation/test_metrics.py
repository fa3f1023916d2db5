import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import color
from skimage import data as photos
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from unrain import metrics
from unrain.datasets import find_pairs, read_rgb
from unrain.errors import InputError, UsageError


@given(st.integers(11, 300), st.integers(11, 40), st.sampled_from(["y", "rgb"]))
def test_psnr_and_ssim_agree_with_scikit_image(height, width, channel):
    random = np.random.default_rng(height * width)
    a = random.integers(0, 256, (height, width, 3), np.uint8)
    b = np.clip(a + random.normal(0, 20, a.shape), 0, 255).astype(np.uint8)
    x, y = (np.round(color.rgb2ycbcr(p)[..., :1]) if channel == "y" else p.astype(float) for p in (a, b))
    options = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False, "channel_axis": 2}
    assert metrics.psnr(a, b, channel) == pytest.approx(peak_signal_noise_ratio(x, y, data_range=255), abs=1e-3)
    assert metrics.ssim(a, b, channel) == pytest.approx(
        structural_similarity(x, y, data_range=255, **options), abs=1e-5
    )


def test_equal_pictures():
    picture = photos.astronaut()[:40, :40]
    assert metrics.psnr(picture, picture) == math.inf
    assert metrics.ssim(picture, picture) == pytest.approx(1)


def test_rain100_scores_as_published(data):
    scores = {"light": [], "heavy": []}
    for pair in find_pairs(data / "bench/rain100"):
        scores[pair.subset].append(metrics.psnr(*pair.load()))
    assert {name: round(np.mean(some), 2) for name, some in scores.items()} == {"light": 26.90, "heavy": 13.55}


def test_niqe_of_the_baboon_is_matlabs(data):
    assert metrics.niqe(read_rgb(data / "niqe/baboon.png")) == pytest.approx(5.7296, abs=0.001)


def test_niqe_rises_with_noise_and_passes_over_flat_blocks():
    photo = photos.astronaut()
    noisy = np.clip(photo + np.random.default_rng(0).normal(0, 25, photo.shape), 0, 255).astype(np.uint8)
    assert metrics.niqe(noisy) > metrics.niqe(photo) + 3
    photo[:200] = 255
    assert metrics.niqe(photo) < metrics.niqe(noisy)
    assert math.isfinite(metrics.niqe(noisy[:96, :96]))


def test_what_cannot_be_scored_is_refused():
    grey = np.full((100, 100, 3), 90, np.uint8)
    for call, message in [
        (lambda: metrics.psnr(grey, grey / 255), "uint8"),
        (lambda: metrics.psnr(grey, grey[:1]), "differ in size"),
        (lambda: metrics.ssim(grey[:10], grey[:10]), "11x11"),
        (lambda: metrics.niqe(grey[:95]), "96x96"),
        (lambda: metrics.niqe(grey), "no texture"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
    with pytest.raises(UsageError):
        metrics.psnr(grey, grey, "luma")
