import json

import numpy as np
import pytest

import napari_mrs as mrs
from dicom_images import OBLIQUE, classic, philips, saved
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
        (B[::-1], "not in the same order as the images"),
        ((400, 50, 800), "not in the same order as the images"),
        ((0.05, 0.4, 0.8), "s/mm²"),
        (B[:2], "3 images and 2 b-values"),
    ],
)
def test_b_values_that_cannot_be_right(b_values, message):
    with pytest.raises(mrs.InputError, match=message):
        adc_map(mrs.Volume(SIGNAL, OBLIQUE), b_values=b_values)


SMALL = SIGNAL[:6, :5, :4]
SLOPES = ((1.3, 20), (0.7, 35), (2.9, 60))  # Philips' rescale slope, and its own


def assert_planted(images, **keywords):
    fitted = adc_map(images, **keywords)
    np.testing.assert_allclose(fitted.array, PLANTED[:6, :5, :4], rtol=0.002)
    assert "philips_gain" not in fitted.header


def test_philips_series_with_a_gain_each(tmp_path):
    folders = [
        saved(
            tmp_path / f"dicom/{b}",
            philips(SMALL[..., n], *SLOPES[n], number=n + 1, DiffusionBValue=b),
        )
        for n, b in enumerate(B)
    ]
    assert_planted(folders)
    assert_planted(tmp_path / "dicom")
    files = [mrs.save(mrs.read(folder), tmp_path / f"{folder.name}.nii") for folder in folders]
    assert_planted(files)
    assert_planted([folders[0], *files[1:]])
    bare = mrs.Volume(SMALL[..., 2], OBLIQUE, name="bare")
    with pytest.raises(mrs.InputError, match="50 is scaled by a Philips gain, but bare"):
        adc_map([*folders[:2], bare], b_values=B)


@pytest.mark.parametrize("as_displayed", [(0, 0, 0), (1, 1, 1), (0, 1, 0)])
def test_philips_series_through_dcm2niix(tmp_path, as_displayed):
    for n, (slope, own_slope) in enumerate(SLOPES):
        values = SMALL[..., n] * (slope * own_slope if as_displayed[n] else 1)
        mrs.save(mrs.Volume(values, OBLIQUE), tmp_path / f"{n}.nii")
        stated = {"PhilipsRescaleSlope": slope, "PhilipsScaleSlope": own_slope}
        stated["UsePhilipsFloatNotDisplayScaling"] = 1 - as_displayed[n]
        (tmp_path / f"{n}.json").write_text(json.dumps(stated))
        (tmp_path / f"{n}.bval").write_text(f"{B[n]}\n")
    assert_planted(sorted(tmp_path.glob("*.nii")))


def test_a_series_at_b_0_need_not_say_so(tmp_path):
    def series(name, b, **attributes):
        signal = np.round(50_000 * np.exp(-1e-6 * PLANTED[:6, :5, :4] * b)).astype(np.uint16)
        return saved(tmp_path / name, classic(signal, DiffusionBValue=b or None, **attributes))

    assert_planted([series("high", 800, EchoTime=70), series("zero", 0, EchoTime=70)])
    with pytest.raises(UnstatedError, match="give b_values"):
        adc_map([series("t2", 0, EchoTime=110), tmp_path / "high"])
