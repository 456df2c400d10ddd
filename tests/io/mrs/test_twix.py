"""Siemens twix."""

import numpy as np
import pytest

import napari_mrs as mrs
import spectra_files as files
from spectra_files import (
    FID,
    WATER,
    assert_holds,
)


def test_twix_takes_the_last_measurement_from_the_top_of_the_echo(tmp_path):
    scan = mrs.read(files.twix(tmp_path, early=14))
    assert (scan.dims, scan.shape[3:]) == (("coil", "dyn"), (2, 3, 512))
    assert_holds(scan, FID)


def test_twix_echoes_are_an_edit_dimension(tmp_path):
    assert mrs.read(files.twix(tmp_path, loop=4)).dims == ("coil", "edit")


def test_twix_mrsi_is_refused_with_a_way_in(tmp_path):
    with pytest.raises(mrs.InputError, match=r"twix MRSI.*DICOM or RDA"):
        mrs.read(files.twix(tmp_path, matrix=8))


def test_the_reference_scan_of_a_siemens_sequence_is_its_water(tmp_path):
    scans = np.array([WATER, FID, FID, FID])[:, None].repeat(2, axis=1)
    scan = mrs.read(files.twix(tmp_path, loop=lambda k: {1: max(k - 1, 0), 5: k > 0}, scans=scans))
    assert (scan.dims, scan.water.dims) == (("coil", "dyn"), ("coil",))
    assert_holds(scan, FID)
    assert_holds(scan.water, WATER)
