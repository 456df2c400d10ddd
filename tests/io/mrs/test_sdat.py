"""Philips SDAT and SPAR."""

import numpy as np
import pytest

import napari_mrs as mrs
import spectra_files as files
from spectra_files import (
    CENTRE,
    FID,
    TO_RAS,
    assert_holds,
    box_size,
    marked,
    marker_ras,
)


@pytest.mark.parametrize("suffixes", [(".sdat", ".spar"), (".SDAT", ".spar"), (".sdat", ".Spar")])
def test_either_philips_file_finds_its_partner_in_any_case(suffixes, tmp_path):
    path = files.sdat(tmp_path, suffixes=suffixes)
    assert_holds(mrs.read(path), FID)
    assert_holds(mrs.read(path.with_suffix(suffixes[1])), FID)


def test_a_spar_cut_short_is_refused(tmp_path):
    spar = files.sdat(tmp_path).with_suffix(".SPAR")
    text = spar.read_text()
    for end in range(20, text.index("dim1_pnts"), 7):
        spar.write_text(text[:end])
        with pytest.raises(mrs.InputError, match="cut short"):
            mrs.read(spar)


def test_an_oblique_philips_voxel_equals_spec2nii(tmp_path):
    from spec2nii.Philips.philips import read_sdat_spar_pair

    path = files.sdat(tmp_path)
    (peer,), _ = read_sdat_spar_pair(path, path.with_suffix(".SPAR"), tags=[])
    np.testing.assert_allclose(mrs.read(path).affine, peer.voxToWorldMat, atol=1e-4)
    dicom = mrs.read(files.philips_dicom(tmp_path)).affine
    np.testing.assert_allclose(dicom * [-1, -1, 1, 1], peer.voxToWorldMat, atol=1e-4)


def test_a_philips_grid_is_a_grid_and_not_repeats(tmp_path):
    scan = mrs.read(files.sdat_grid(tmp_path, marked((2, 4, 6), (1, 3, 1))))
    assert (scan.shape, scan.dims) == ((6, 4, 2, 512), ())
    assert marker_ras(scan) == pytest.approx((CENTRE + np.array([-15, 15, 9])) * TO_RAS)
    assert box_size(scan.excited) == pytest.approx([20, 25, 30])


def test_a_philips_grid_of_unknown_order_gets_no_position(tmp_path):
    path = files.sdat_grid(tmp_path, marked((1, 4, 6), 0), phase_encoding_direction='"sag"')
    assert mrs.read(path).affine is None


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"dim2_direction": "kx"}, "k-space"),
        ({"dim2_pnts": 5}, "5 × 4 × 1; found 24"),
        ({"spec_col_extension": "[ppm]"}, "frequency domain"),
    ],
)
def test_philips_grids_that_cannot_be_read(changes, reason, tmp_path):
    with pytest.raises(mrs.InputError, match=reason):
        mrs.read(files.sdat_grid(tmp_path, marked((1, 4, 6), 0), **changes))


def test_edited_philips_rows_are_kept_apart(tmp_path):
    path = files.sdat(tmp_path, np.array([FID, 2 * FID] * 3), scan_id="MEGA-PRESS 68")
    assert mrs.read(path).dims == ("dyn", "edit")
    assert_holds(mrs.read(path, select={"edit": 1}), 2 * FID)
    assert mrs.read(files.sdat(tmp_path, np.array([FID] * 4), scan_id="unedited")).dims == ("dyn",)


@pytest.mark.parametrize("key", ["t1_measurement_enable", "t2_measurement_enable"])
def test_a_philips_relaxation_series_is_not_offered_for_averaging(key, tmp_path):
    path = files.sdat(tmp_path, np.array([FID, FID / 2]), **{key: '"yes"'})
    assert mrs.read(path).dims == ("user_0",)


@pytest.mark.parametrize("key", ["si_{}_off_angulation", "si_{}_angulation"])
def test_a_philips_grid_turns_as_its_box_does(key, tmp_path):
    axes = ("lr", "ap", "cc")
    angles = {f"si_{axis}_off_angulation": None for axis in axes}
    angles |= dict(zip(map(key.format, axes), (12, -7, 20), strict=True))
    scan = mrs.read(files.sdat_grid(tmp_path, marked((1, 4, 6), 0), **angles))
    box = scan.excited[:3, :3] / box_size(scan.excited)
    np.testing.assert_allclose(scan.affine[:3, :3] / scan.grid.spacing, box * [-1, -1, 1])


@pytest.mark.parametrize("slices", [2, 3])
def test_the_rows_of_a_philips_grid_count_one_slice(slices, tmp_path):
    path = files.sdat_grid(tmp_path, marked((slices, 4, 6), (1, 3, 1)))
    whole, spar = mrs.read(path), path.with_suffix(".SPAR")
    spar.write_text(spar.read_text().replace(f"rows : {24 * slices}", "rows : 24"))
    np.testing.assert_array_equal(mrs.read(path).fid, whole.fid)


def test_a_real_header_of_three_slices(data, tmp_path):
    voxels = np.tile(FID, (3, 14, 14, 2))
    voxels[2, 0, 13] *= 3
    path = files.sdat(tmp_path, voxels.reshape(588, 1024))
    path.with_suffix(".SPAR").write_bytes((data / "spectra/philips_mrsi/grid.spar").read_bytes())
    scan = mrs.read(path)
    assert (scan.shape, scan.header["sequence"]) == ((14, 14, 3, 1024), "press")
    assert scan.grid.spacing == pytest.approx([10, 10, 12])
    assert box_size(scan.excited) == pytest.approx([110, 110, 36])
    assert marker_ras(scan) - scan.excited[:3, 3] == pytest.approx([-65, 65, 12])


@pytest.mark.parametrize(
    ("changes", "both"),
    [
        ({"dim4_direction": "slice", "dim4_pnts": 3}, "multislice gives 2 slices, but dim4_pnts 3"),
        ({"dim1_pnts": 1024, "spec_num_row": 24}, "samples gives 512 points, but dim1_pnts 1024"),
    ],
)
def test_two_shapes_are_refused_by_both_names(changes, both, tmp_path):
    with pytest.raises(mrs.InputError, match=both):
        mrs.read(files.sdat_grid(tmp_path, marked((2, 4, 6), 0), **changes))
