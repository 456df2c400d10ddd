"""Siemens RDA."""

import numpy as np
import pytest

import napari_mrs as mrs
import spectra_files as files
from spectra_files import (
    AXES,
    marked,
)


@pytest.mark.parametrize("flip", [1, -1])
def test_an_rda_grid_equals_spec2nii(flip, tmp_path):
    from spec2nii.Siemens.rda import convert_rda

    row = {f"RowVector[{k}]": flip * AXES[0, k] for k in range(3)}
    path = files.rda(tmp_path, marked((3, 4, 6), (0, 3, 1)), **row)
    (peer,), _ = convert_rda(path, None, False)
    np.testing.assert_allclose(mrs.read(path).fid, peer[:])
    np.testing.assert_allclose(mrs.read(path).affine, peer.voxToWorldMat, atol=1e-4)


def test_the_excited_box_of_a_real_rda_is_its_voxel(data, tmp_path):
    real = data / "spectra/siemens/SVS_30.rda"
    raw = real.read_bytes().replace(b"CSIMatrixSize[0]: 1", b"CSIMatrixSize[0]: 2")
    (tmp_path / "two.rda").write_bytes(raw + raw[-16 * 1024 :])
    box, voxel = mrs.read(tmp_path / "two.rda").excited, mrs.read(real).affine
    np.testing.assert_allclose(np.abs(np.linalg.inv(voxel) @ box), np.eye(4), atol=1e-4)


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("\r\n", "\n"),
        lambda text: text.replace("TR:", "\r\nTR:"),
        lambda text: text + "\r\n",
        lambda text: text.replace("TM: 0.0\r\n", ""),
        lambda text: text.replace(".", ","),
        lambda text: text.replace("Zyx", "Müß\x85"),
    ],
    ids=["LF", "blank line", "blank last line", "no TM", "decimal commas", "Latin-1"],
)
def test_rda_headers_as_sites_write_them(edit, tmp_path):
    clean, scan = mrs.read(files.rda(tmp_path)), mrs.read(files.rda(tmp_path, edit=edit))
    assert (scan.mhz, scan.dwell, scan.echo_time) == (clean.mhz, clean.dwell, clean.echo_time)
    np.testing.assert_array_equal(scan.fid, clean.fid)
    np.testing.assert_array_equal(scan.affine, clean.affine)


@pytest.mark.parametrize("missing", [1, 16, 4096])
def test_a_short_rda_gives_both_sizes(missing, tmp_path):
    path = files.rda(tmp_path)
    path.write_bytes(path.read_bytes()[:-missing])
    with pytest.raises(mrs.InputError, match=f"expected 8192 bytes.*found {8192 - missing}"):
        mrs.read(path)


def test_a_folder_of_rda_files_is_one_scan_for_each_series_and_patient(tmp_path):
    for number in 1, 2, 10:
        files.rda(tmp_path, number * files.FID[None, None, None], name=f"{number}.rda")
    files.assert_holds(mrs.read(tmp_path), np.outer([1, 2, 10], files.FID))
    files.rda(tmp_path, PatientID="another")
    with pytest.raises(mrs.InputError, match="series must be one of"):
        mrs.read(tmp_path)
