"""The keywords of `read`."""

import numpy as np
import pytest

import napari_mrs as mrs
import spectra_files as files
from napari_mrs.errors import UnstatedError
from spectra_files import DWELL, FID, MHZ, WATER

EDITED = {
    "dim_5": "DIM_COIL",
    "dim_6": "DIM_EDIT",
    "dim_6_header": {"EditCondition": ["ON", "OFF"]},
}
COILS_BY_EDIT = np.multiply.outer([[1, 2], [3, 4], [5, 6]], FID)[None, None, None]


def test_missing_values_are_asked_for_and_never_guessed(tmp_path):
    path = files.lcmodel(tmp_path, header="")
    with pytest.raises(UnstatedError, match=r"scan\.RAW.*--mhz, --dwell") as raised:
        mrs.read(path)
    assert raised.value.questions == {"mhz": (), "dwell": ()}
    with pytest.raises(UnstatedError) as raised:
        mrs.read(path, mhz=MHZ)
    assert raised.value.questions == {"dwell": ()}
    scan = mrs.read(path, mhz=MHZ, dwell=DWELL, echo_time=0.02)
    assert (scan.mhz, scan.dwell, scan.echo_time) == (MHZ, DWELL, 0.02)


def test_a_header_value_that_no_scan_could_have_is_asked_for(tmp_path):
    path = files.jmrui(tmp_path, TransmitterFrequency=0)
    with pytest.raises(UnstatedError, match="mhz"):
        mrs.read(path)
    assert mrs.read(path, mhz=MHZ).mhz == MHZ


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("echo_time", 30),
        ("mhz", 123_200_000),
        ("mhz", 3),
        ("mhz", "high"),
        ("dwell", 0.5),
        ("dwell", 2000),
        ("dwell", float("nan")),
    ],
)
def test_a_value_in_another_unit_is_refused(name, value, tmp_path):
    with pytest.raises(mrs.InputError, match=f"{name} must be the .* such as .*; got"):
        mrs.read(files.columns(tmp_path), **{name: value})


@pytest.mark.parametrize("write", [files.nifti, files.rda, files.dicom, files.varian, files.pfile])
@pytest.mark.parametrize("stated", [{"mhz": 63.9}, {"dwell": 0.001}, {"echo_time": 0.135}])
def test_a_value_that_contradicts_the_file_is_refused(write, stated, tmp_path):
    with pytest.raises(mrs.InputError, match=r"is stated as .* but the file gives"):
        mrs.read(write(tmp_path), **stated)


def test_a_rounded_value_yields_to_the_file(tmp_path):
    assert mrs.read(files.rda(tmp_path), mhz=123).mhz == MHZ


@pytest.mark.parametrize("answer", [1, "1", "OFF", "off", np.int64(1)])
def test_select_by_index_or_label_takes_the_water_along(answer, tmp_path):
    water = files.nifti(tmp_path, 7 * COILS_BY_EDIT, "water.nii", **EDITED)
    path = files.nifti(tmp_path, COILS_BY_EDIT, **EDITED)
    scan = mrs.read(path, select={"edit": answer}, water=water)
    assert scan.dims == scan.water.dims == ("coil",)
    np.testing.assert_array_equal(scan.fid, COILS_BY_EDIT[..., 1, :])
    np.testing.assert_array_equal(scan.water.fid, 7 * scan.fid)


@pytest.mark.parametrize("answer", [2, -1, 0.5, "both", True])
def test_a_choice_that_is_not_there_is_asked_again(answer, tmp_path):
    with pytest.raises(UnstatedError, match="edit as one of ON, OFF") as raised:
        mrs.read(files.nifti(tmp_path, COILS_BY_EDIT, **EDITED), select={"edit": answer})
    assert raised.value.questions == {"select.edit": ("ON", "OFF")}


def test_an_unknown_key_is_refused(tmp_path):
    with pytest.raises(mrs.InputError, match=r"'edt'.*it has coil, edit"):
        mrs.read(files.nifti(tmp_path, COILS_BY_EDIT, **EDITED), select={"edt": 0})


def test_a_bare_water_file_borrows_the_values_of_its_scan(tmp_path):
    scan = mrs.read(files.rda(tmp_path), water=files.lcmodel(tmp_path, WATER, header=""))
    assert (scan.water.mhz, scan.water.dwell) == (scan.mhz, scan.dwell)


def test_a_water_file_that_cannot_serve_is_named(tmp_path):
    scan = files.rda(tmp_path)
    for water, reason in [
        (tmp_path / "gone.rda", "gone.rda: no such file"),
        (files.jcamp(tmp_path), "scan.jdx: a water reference must be a FID"),
        (files.nifti(tmp_path, files.marked((2, 2, 1), 0)), "2 × 2 × 1 voxels"),
    ]:
        with pytest.raises(mrs.InputError, match=reason):
            mrs.read(scan, water=water)


def test_a_whole_scan_given_as_water_lends_its_reference(tmp_path):
    scan = mrs.read(files.rda(tmp_path), water=files.pfile(tmp_path))
    assert files.tallest_ppm(scan.water) == pytest.approx(4.65)
