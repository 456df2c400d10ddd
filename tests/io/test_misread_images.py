"""Small images that version 0.1 got wrong, each with its right answer."""

import shutil

import numpy as np
import pytest

import napari_mrs as mrs
from napari_mrs.errors import UnstatedError


@pytest.fixture
def fault(data, tmp_path):
    def unpacked(name):
        shutil.unpack_archive(data / f"faults/{name}.zip", tmp_path)
        return tmp_path

    return unpacked


@pytest.mark.parametrize(
    ("name", "value", "unit"),
    [("injection_date_only.zip", 1, "SUV"), ("ktrans_map.dcm", 0.25, "/min")],
)
def test_values(data, name, value, unit):
    volume = mrs.read(data / "faults" / name)
    assert (np.median(volume.array), volume.unit) == (pytest.approx(value, rel=1e-3), unit)


@pytest.mark.parametrize(
    ("name", "shape"), [("masked_dates.zip", (16, 16, 6)), ("itk_vector.nii.gz", (8, 8, 4, 3))]
)
def test_shapes(data, name, shape):
    assert mrs.read(data / "faults" / name).array.shape == shape


def test_philips_gains(fault):
    folder = fault("philips_b_series")
    for images in (folder, sorted(folder.iterdir())):
        np.testing.assert_allclose(mrs.adc_map(images).array, 1000, rtol=1e-3)


def test_segments_of_the_default_category(fault):
    with pytest.raises(UnstatedError, match="1: Bladder; 2: Tumour"):
        mrs.read(path := fault("seg_all_tissue") / "seg.dcm")
    assert np.count_nonzero(mrs.read(path, select={"segment": "tumour"}).array) == 32


def test_sparse_contours(fault):
    (entry,) = mrs.read_cohort(fault("sparse_contours") / "cohort.csv")
    filled = mrs.load_case(entry).truth["truth"].array.any(axis=(0, 1))
    assert np.flatnonzero(filled).tolist() == [1, 2, 3, 4]


def test_the_image_types_of_ge(data):
    with pytest.raises(UnstatedError, match="more than one type"):
        mrs.read(data / "faults/ge_four_types.zip")
