"""GE P-files."""

import numpy as np
import pytest

import napari_mrs as mrs
import spectra_files as files
from spectra_files import (
    FID,
    WATER,
)


def test_a_pfile_splits_off_its_water(tmp_path):
    scan = mrs.read(files.pfile(tmp_path))
    assert (scan.dims, scan.shape[3:5], scan.water.shape[3:5]) == (("coil", "dyn"), (2, 4), (2, 2))
    assert files.tallest_ppm(scan.water) == pytest.approx(4.65)


def test_a_pfile_grid_is_reconstructed_but_not_placed(tmp_path):
    grid = {"rhr_rh_file_contents": 1, "rhr_xcsi": 4, "rhr_ycsi": 4, "rhr_zcsi": 1}
    grid |= {"rhi_scanspacing": 10}
    scan = mrs.read(files.pfile(tmp_path, np.tile(FID, (1, 16, 1)), **grid))
    assert (scan.shape, scan.affine) == ((4, 4, 1, 512), None)
    assert files.box_size(scan.excited) == pytest.approx([30, 20, 15])
    assert np.argwhere(np.abs(scan.fid[..., 0]) > 1).tolist() == [[2, 2, 0]]
    assert files.tallest_ppm(scan) == pytest.approx(files.NAA, abs=0.04)


@pytest.mark.parametrize("changes", [{"rhi_psdname": b"fse"}, {"rhr_rh_rdbm_rev": 55}])
def test_an_unknown_pfile_is_named_with_a_way_in(changes, tmp_path):
    with pytest.raises(mrs.InputError, match=r"GE P-file.*export it as DICOM"):
        mrs.read(files.pfile(tmp_path, **changes))


def test_an_edited_pfile_keeps_its_conditions_apart(tmp_path):
    frames = np.array([[WATER, FID, FID, 0 * FID, WATER, 2 * FID, 2 * FID]])
    layout = {"nechoes": 2, "navs": 1, "nframes": 3, "da_xres": 512, "da_yres": 4}
    layout |= {"user4": 2, "user19": 1}
    changes = {f"rhr_rh_{key}": value for key, value in layout.items()}
    path = files.pfile(tmp_path, frames, rhi_psdname=b"gaba", rhi_numecho=2, **changes)
    assert mrs.read(path).dims == ("dyn", "edit")
    scan = mrs.read(path, select={"edit": "OFF"})
    np.testing.assert_allclose(scan.fid[0, 0, 0], [200 * FID] * 2, atol=2)
    assert scan.water.dims == ()
