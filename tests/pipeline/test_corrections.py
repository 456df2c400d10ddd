"""Corrections of spectra by hand, and their file."""

from dataclasses import replace

import numpy as np
import pytest

import napari_mrs as mrs
from napari_mrs.pipeline.corrections import Choices, read_choices, write_choices

VOXEL = (4, 5, 0)


def test_the_whole_grid_keeps_a_voxel_apart(brain):
    scan = mrs.correct(brain.spectra, VOXEL, phase_deg=20)
    scan = mrs.correct(mrs.correct(scan, phase_deg=-7), phase_deg=5)
    assert scan.corrections.phase_deg[VOXEL] == 25
    assert np.count_nonzero(scan.corrections.phase_deg != 5) == 1
    assert brain.spectra.corrections is None
    assert mrs.correct(mrs.correct(scan, VOXEL, phase_deg=5), phase_deg=0).corrections is None


@pytest.mark.parametrize(
    ("voxel", "correction", "named"),
    [
        ((-1, 0, 0), {"keep": "no"}, "voxel"),
        ((1, 2), {"keep": "no"}, "voxel"),
        ((1.5, 2, 0), {"keep": "no"}, "voxel"),
        (VOXEL, {"keep": True}, "keep"),
        (VOXEL, {"phase_deg": float("nan")}, "phase_deg"),
        (VOXEL, {"shift_ppm": 12}, "shift_ppm"),
    ],
)
def test_a_bad_correction_is_refused(brain, voxel, correction, named):
    with pytest.raises(mrs.InputError, match=named):
        mrs.correct(brain.spectra, voxel, **correction)


def test_corrections_for_another_place_are_refused(brain, tmp_path):
    scan, path = brain.spectra, tmp_path / "corrections.nii.gz"
    write_choices(Choices(mrs.correct(scan, VOXEL, keep="no").corrections), path, scan)
    assert read_choices(path, scan).corrections.keep[VOXEL] == -1
    elsewhere = scan.affine + np.outer([1, 0, 0, 0], [0, 0, 0, 6])
    with pytest.raises(mrs.InputError, match="these corrections are for"):
        read_choices(path, replace(scan, affine=elsewhere))


def test_corrections_outlast_a_water_reference_of_another_place(brain, tmp_path, caplog):
    scan, path = brain.spectra, tmp_path / "corrections.nii.gz"
    elsewhere = replace(scan, affine=scan.affine + np.outer([1, 0, 0, 0], [0, 0, 0, 20]))
    water = str(mrs.save(elsewhere, tmp_path / "water.nii.gz"))
    turned = mrs.correct(scan, phase_deg=30).corrections
    write_choices(Choices(turned, water_file=water), path, scan)
    opened = read_choices(path, scan).applied_to(scan)
    assert (opened.corrections.phase_deg == 30).all() and opened.water is None
    assert "lies 20 mm from the scan" in caplog.text
