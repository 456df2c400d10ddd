"""Water and empty transients, editing that no header flags, and `select`."""

import numpy as np
import pytest

import napari_mrs as mrs
import spectra_files as files
from napari_mrs.errors import UnstatedError
from spectra_files import (
    FID,
    WATER,
    assert_holds,
)

SHIFTS = {"naa": 2.01, "creatine": 3.03, "choline": 3.21, "creatine_2": 3.92, "water": 4.65}
SIZES = {"naa": 1, "creatine": 0.7, "choline": 0.6, "creatine_2": 0.5, "water": 5}
EDITED = {
    "dim_5": "DIM_COIL",
    "dim_6": "DIM_EDIT",
    "dim_6_header": {"EditCondition": ["ON", "OFF"]},
}
COILS_BY_EDIT = np.multiply.outer([[1, 2], [3, 4], [5, 6]], FID)[None, None, None]


def test_water_and_empty_rows_are_never_among_the_transients(tmp_path):
    scan = mrs.read(files.sdat(tmp_path, np.array([WATER, FID, FID, 0 * FID, WATER, FID])))
    assert (scan.shape[3], scan.water.shape[3]) == (3, 2)
    assert_holds(scan, FID)
    assert_holds(scan.water, WATER)


@pytest.mark.parametrize("odd", [FID / 100, files.signal([(1.3, 50)]), FID + WATER / 100])
def test_a_spoiled_transient_is_not_taken_for_water(odd, tmp_path):
    scan = mrs.read(files.sdat(tmp_path, np.array([FID, odd, FID, FID])))
    assert (scan.shape[3], scan.water) == (4, None)


def read(folder, count=32, echo_time=0.068, noise=0.5, seed=0, **shares):
    """Transients in which each named line keeps these shares of its size in turn."""
    time = np.arange(1024) / 2000
    fid = np.random.default_rng(seed).normal(0, noise, (count, 2048)).view(complex)
    for name, ppm in SHIFTS.items():
        line = SIZES[name] * np.exp((2j * np.pi * (ppm - 4.65) * 123 - 15) * time)
        fid += np.resize(shares.get(name, 1), count)[:, None] * line
    spectra = mrs.Spectra(fid, dwell=1 / 2000, mhz=123, echo_time=echo_time, dims=("dyn",))
    return fid, mrs.read(mrs.save(spectra, folder / "s.nii", overwrite=True))


@pytest.mark.parametrize(
    ("changes", "second"),
    [
        ({"naa": [1, 0.1]}, np.s_[1::2]),
        ({"naa": [1, 0.1], "echo_time": None}, np.s_[1::2]),
        ({"naa": [0.1, 0.1, 1, 1]}, np.s_[1::4]),
        ({"naa": [0.1] * 8 + [1] * 8}, np.r_[8:16, 24:32]),
        ({"naa": [0.1] * 16 + [1] * 16}, np.s_[16:]),
        ({"naa": [0.1, 1], "count": 2, "noise": 0.1}, np.s_[1:]),
        ({"water": [1, 0.05], "echo_time": 0.12}, np.s_[1::2]),
        ({"creatine_2": [1, 0.2], "echo_time": 0.14, "noise": 0.2}, np.s_[1::2]),
    ],
    ids=["GABA", "no TE", "HERMES", "runs", "halves", "two averages", "glutathione", "lactate"],
)
def test_unflagged_editing_is_never_averaged(changes, second, tmp_path):
    fid, scan = read(tmp_path, **changes)
    assert scan.dims[-1] == "edit"
    chosen = mrs.read(tmp_path / "s.nii", select={"edit": 1})
    np.testing.assert_allclose(chosen.fid.reshape(-1, 1024), fid[second])
    with pytest.raises(mrs.InputError, match="must not be averaged"):
        mrs.preprocess(scan)


@pytest.mark.parametrize(
    "changes",
    [
        {"naa": [1, 0.95]},
        {"naa": [0]},
        {"naa": [0], "count": 2},
        {"water": [1, 0.05], "echo_time": 0.03},
        {"water": [1, 0.5]},
        {"water": [1] * 16 + [0.1] * 16},
        dict.fromkeys(SHIFTS, [1] * 16 + [0.3] * 16),
        {"naa": [1] * 31 + [30]},
    ],
    ids=["steady", "no NAA", "two", "short TE", "phase cycle", "drift", "motion", "one spoiled"],
)
def test_other_changes_are_not_taken_for_editing(changes, tmp_path):
    for seed in range(5):
        assert read(tmp_path, seed=seed, **changes)[1].dims == ("dyn",)


def test_real_transients(data, tmp_path):
    plain = mrs.read(data / "spectra/siemens_xa60/svs_se_30.nii")
    edited = mrs.read(data / "spectra/higher_dims/example_1.nii.gz")
    for fid, scan, dims in [
        *((plain.fid[..., :count, :], plain, ("dyn",)) for count in (2, 4, 16, 64)),
        (edited.fid.reshape(4, 20, -1), edited, ("coil", "dyn", "edit")),
    ]:
        bare = mrs.Spectra(fid, dwell=scan.dwell, mhz=scan.mhz, echo_time=0.068, dims=dims[:2])
        assert mrs.read(mrs.save(bare, tmp_path / "s.nii", overwrite=True)).dims == dims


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
    with pytest.raises(UnstatedError, match="edit must be one of ON, OFF") as raised:
        mrs.read(files.nifti(tmp_path, COILS_BY_EDIT, **EDITED), select={"edit": answer})
    assert raised.value.questions == {"select.edit": ("ON", "OFF")}


def test_an_unknown_key_is_refused(tmp_path):
    with pytest.raises(mrs.InputError, match=r"'edt'.*it has coil, edit"):
        mrs.read(files.nifti(tmp_path, COILS_BY_EDIT, **EDITED), select={"edt": 0})
