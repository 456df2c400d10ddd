"""Every public scan opens as its table of expected values says."""

import csv
import os
from pathlib import Path

import numpy as np
import pytest

import napari_mrs as mrs

_TABLE = Path(os.environ.get("NAPARI_MRS_DATA", "")) / "spectra/expected.csv"
ROWS = list(csv.DictReader(_TABLE.read_text().splitlines())) if _TABLE.is_file() else [{}]


def floats(cell):
    return [float(value) for value in cell.split()]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.get("path", "no data"))
def test_shape_frequency_position_and_peak(data, row):
    headerless = row["format"] in ("LCModel RAW", "plain text")
    stated = {"mhz": float(row["mhz"]), "dwell": float(row["dwell_s"])} if headerless else {}
    scan = mrs.read(data / "spectra" / row["path"], **stated)
    shape = [int(size) for size in row["shape"].split("x")]
    if row["format"] == "NIfTI":
        assert list(scan.array.shape) == shape
        return
    if row["format"].startswith("GE"):
        assert scan.water.shape == (1, 1, 1, 8, 2048)
        shape[4] -= 8
    assert list(scan.shape) == [*shape[:3], *shape[4:], shape[3]]
    assert scan.mhz == pytest.approx(float(row["mhz"]), abs=1e-5)
    if row["dwell_s"]:
        assert scan.dwell == pytest.approx(float(row["dwell_s"]), rel=1e-5)
    if row["te_ms"] and not headerless and row["format"] != "jMRUI text":
        assert scan.echo_time == pytest.approx(float(row["te_ms"]) / 1000)
    if row["centre_ras_mm"]:
        assert scan.grid.corners.mean(0) == pytest.approx(floats(row["centre_ras_mm"]), abs=0.01)
    if row["size_mm"]:
        assert scan.grid.spacing == pytest.approx(floats(row["size_mm"]), abs=0.01)
    else:
        assert scan.affine is None
    if row["tallest_peak_ppm"]:
        heights = np.abs(scan.spectrum).reshape(-1, len(scan.ppm)).mean(0)
        peak = scan.ppm[np.where((scan.ppm > 1.6) & (scan.ppm < 3.6), heights, 0).argmax()]
        step = scan.ppm[1] - scan.ppm[0]
        assert peak == pytest.approx(float(row["tallest_peak_ppm"]), abs=max(step, 0.001))


@pytest.mark.parametrize("number", [1, 25, 26, 27])
def test_jmrui_raw_and_plain_text_agree(data, number):
    folder, stated = data / "spectra/fitting_challenge", {"mhz": 123.2, "dwell": 0.00025}
    name = f"dataset{number}"
    jmrui = mrs.read(folder / f"jmrui/{name}_WS.txt", water=folder / f"jmrui/{name}_nWS.txt")
    raw = mrs.read(folder / f"lcmodel/{name}.RAW", water=folder / f"lcmodel/{name}.H2O", **stated)
    for other in raw, mrs.read(folder / f"text/{name}.txt", **stated):
        np.testing.assert_allclose(other.fid, jmrui.fid, rtol=1e-4, atol=1e-5)
        np.testing.assert_allclose(other.water.fid, jmrui.water.fid, rtol=1e-4, atol=1e-5)


def test_dicom_and_dcm2niix_agree(data):
    folder = data / "spectra/siemens_xa60"
    dicom, nifti = mrs.read(folder / "svs_se_30001.dcm"), mrs.read(folder / "svs_se_30.nii")
    assert nifti.dims == ("dyn",)
    np.testing.assert_array_equal(dicom.fid, nifti.fid[..., 0, :])
    np.testing.assert_allclose(dicom.ppm, nifti.ppm, atol=1e-6)
    np.testing.assert_allclose(dicom.affine, nifti.affine, atol=1e-3)


def test_bruker_and_jcamp_agree(data):
    bruker = mrs.read(data / "spectra/bruker/aspirin/1")
    jcamp = mrs.read(data / "spectra/jcamp/aspirin_1h.fid.dx")
    np.testing.assert_allclose(jcamp.fid, bruker.fid)
    np.testing.assert_allclose(jcamp.ppm, bruker.ppm)
    assert bruker.centre_ppm == pytest.approx(7.5)


def test_without_its_filter_delay_a_bruker_fid_has_the_phases_of_topspin(data):
    raw = mrs.read(data / "spectra/bruker/aspirin/1/fid")
    done = mrs.read(data / "spectra/jcamp/aspirin_1h.dx")
    product = raw.spectrum.ravel() * np.interp(raw.ppm, done.ppm, done.spectrum.ravel()).conj()
    peaks = np.array([product[abs(raw.ppm - ppm) < 0.06].sum() for ppm in (2.29, 7.06, 8.04)])
    # TopSpin's own first-order correction is 9°. One point of delay would be 130° here.
    assert np.abs(np.angle(peaks / peaks[0], deg=True)).max() < 5


def test_edit_and_echo_dimensions_stay_until_selected(data):
    folder = data / "spectra/higher_dims"
    whole = mrs.read(folder / "example_1.nii.gz")
    assert whole.dims == ("coil", "dyn", "edit")
    off = mrs.read(folder / "example_1.nii.gz", select={"edit": "off"})
    np.testing.assert_array_equal(off.fid, whole.fid[..., 1, :])
    assert mrs.read(folder / "example_2.nii.gz").echo_time is None
    third = mrs.read(folder / "example_2.nii.gz", select={"indirect_0": 2})
    assert third.echo_time == pytest.approx(0.055)


@pytest.mark.parametrize("name", ["siemens/SVS_30.rda", "philips_svs/sub-01_PRESS_35_act.sdat"])
def test_signal_and_affine_equal_spec2nii(data, name):
    from spec2nii.Philips.philips import read_sdat_spar_pair
    from spec2nii.Siemens.rda import convert_rda

    path = data / "spectra" / name
    if path.suffix == ".rda":
        (peer,), _ = convert_rda(path, None, False)
    else:
        (peer,), _ = read_sdat_spar_pair(path, path.with_suffix(".spar"), tags=[])
    scan = mrs.read(path)
    np.testing.assert_allclose(scan.fid, peer[:], rtol=1e-6)
    np.testing.assert_allclose(scan.affine, peer.voxToWorldMat, atol=1e-3)


def test_varian_equals_nmrglue(data):
    from nmrglue import varian

    folder = data / "spectra/varian/rat_14T_mm.fid"
    np.testing.assert_array_equal(mrs.read(folder).fid.ravel(), varian.read(folder)[1].conj())
