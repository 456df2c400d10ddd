import numpy as np
import pytest

import napari_mrs as mrs
from dicom_images import OBLIQUE
from napari_mrs.errors import UnstatedError
from napari_mrs.io import nifti
from napari_mrs.maps.diffusion import adc_map
from napari_mrs.volumes import adc

B = (50, 400, 800)
PLANTED = np.random.default_rng(0).uniform(300, 3000, (40, 30, 20))
SIGNAL = 1000 * np.exp(-1e-6 * PLANTED[..., None] * B)


@pytest.mark.parametrize("order", "CF")
def test_noisy_signals_agree_with_polyfit(order):
    noisy = SIGNAL * np.random.default_rng(1).uniform(0.9, 1.1, SIGNAL.shape)
    slopes = np.polyfit(B, np.log(noisy.reshape(-1, 3).T), 1)[0].reshape(PLANTED.shape)
    fitted = adc(np.asarray(noisy, order=order), B)
    np.testing.assert_allclose(fitted, np.maximum(-1e6 * slopes, 0), atol=0.001)


def test_signals_that_are_not_positive_are_left_out():
    signal = np.array([[np.e, np.e, 1, 0], [5, 4, 0, -1], [0, 0, 0, 0], [np.e, np.inf, 1, np.nan]])
    np.testing.assert_allclose(adc(signal, (0, 0, 1000, 2000)), [1000, np.nan, np.nan, 1000])


def test_a_file_for_each_b_value_whatever_its_voxel_order(tmp_path):
    grid, paths = mrs.Grid(PLANTED.shape, OBLIQUE), [tmp_path / f"{b}.nii" for b in B]
    for index, path in enumerate(paths):
        box = (slice(None, None, (-1) ** index),) * 3
        nifti.write(mrs.Volume(SIGNAL[..., index][box], grid.cropped(box).affine), path)
    fitted = adc_map(paths, b_values=B)
    np.testing.assert_allclose(fitted.array, PLANTED, rtol=1e-4)
    assert (fitted.unit, fitted.header["b_values"]) == ("1e-6 mm2/s", list(B))
    with pytest.raises(UnstatedError, match="give b_values"):
        adc_map(paths)


@pytest.mark.parametrize(
    ("b_values", "message"),
    [
        (B[::-1], "not in the images' order"),
        ((400, 50, 800), "not in the images' order"),
        ((0.05, 0.4, 0.8), "s/mm²"),
        (B[:2], "3 images and 2 b-values"),
    ],
)
def test_b_values_that_cannot_be_right(b_values, message):
    with pytest.raises(mrs.InputError, match=message):
        adc_map(mrs.Volume(SIGNAL, OBLIQUE), b_values=b_values)
