import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from unrain.errors import InputError
from unrain.inference import apply


@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), ("u2", 65535), ("f2", 1), ("f4", 1), ("f8", 1)])
@given(st.integers(1, 9), st.integers(1, 9), st.sampled_from([(), (1,), (3,)]), st.sampled_from([0, 0.3, 1, 2]))
@example(1, 1, (3,), 1)
@example(4, 1, (), 1)
def test_the_sum_saturates_and_is_exact_where_there_is_no_rain(dtype, white, height, width, channels, strength):
    random = np.random.default_rng(0)
    shape = (height, width, *channels)
    pixels = (random.random(shape) * white).astype(dtype)
    residual = (random.integers(-255, 256, shape) * (random.random(shape) < 0.7)).astype(np.int16)
    result = apply(pixels, residual, strength)
    assert (result.dtype, result.shape) == (pixels.dtype, shape)
    assert np.array_equal(result[residual == 0], pixels[residual == 0])
    expected = np.clip(pixels.astype(float) + residual * (strength * white / 255), 0, white)
    assert np.abs(result - expected).max() <= (0.51 if white > 1 else 1e-3)


def test_a_float_past_white_is_not_pulled_in():
    assert apply(np.array([[4.0, 4.0]]), np.array([[0, -51]], np.int16))[0] == pytest.approx([4, 3.8])


def test_other_types_and_shapes_are_refused():
    with pytest.raises(InputError, match="int32"):
        apply(np.zeros((2, 2, 3), np.int32), np.zeros((2, 2, 3), np.int16))
    with pytest.raises(InputError, match="does not fit"):
        apply(np.zeros((2, 2, 4), np.uint8), np.zeros((2, 2, 3), np.int16))
