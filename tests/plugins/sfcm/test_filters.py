import numpy as np
import pytest
from scipy import ndimage

from napari_mrs_sfcm import filters


@pytest.mark.parametrize("shape", [(14, 9, 5), (100, 49, 97), (1, 60, 1)])
def test_blur_matches_scipy(shape):
    random = np.random.default_rng(0)
    image, spacing = random.random(shape), np.array([1, 1.5, 3])
    expected = ndimage.gaussian_filter(image, 3 / spacing, mode="constant")
    np.testing.assert_allclose(filters.blurred(image, spacing, 3), expected, atol=1e-5)


def test_smoothing_takes_nothing_from_outside_the_mask():
    random = np.random.default_rng(0)
    mask = random.random((8, 8, 8)) < 0.5
    flat = np.full((1, mask.sum()), 7.0)
    np.testing.assert_allclose(filters.smoothed(flat, mask, np.ones(3), 2), flat, rtol=1e-5)


def test_the_window_is_in_millimetres():
    kernels = filters.box_kernels(np.array([0.5, 2, 10]), 7)
    assert [kernel.sum() for kernel in kernels] == [14, 3.5, 1]
