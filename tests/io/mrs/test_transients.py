"""Editing that no header flags."""

import numpy as np
import pytest

import napari_mrs as mrs

SHIFTS = {"naa": 2.01, "creatine": 3.03, "choline": 3.21, "creatine_2": 3.92, "water": 4.65}
SIZES = {"naa": 1, "creatine": 0.7, "choline": 0.6, "creatine_2": 0.5, "water": 5}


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
