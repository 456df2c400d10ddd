"""Cohorts from another simulator, and real scans."""

from dataclasses import replace

import nibabel
import numpy as np
import pytest

import napari_mrs as mrs
from napari_mrs import phantoms


@pytest.fixture(scope="module")
def graded(data):
    """Each simulated grid's row, result and planted weights."""
    folder = data / "simulated"
    model = mrs.train("smm", folder / "single.csv")
    return [
        (
            entry,
            mrs.apply(model, entry),
            nibabel.load(folder / "grids" / f"{entry.name}_weights.nii.gz").get_fdata(),
        )
        for entry in mrs.read_cohort(folder / "grids.csv")
    ]


@pytest.fixture(scope="module")
def model():
    return mrs.train("smm", phantoms.single_voxels(3.0))


def voxels(graded):
    found = np.concatenate([result.probabilities.reshape(-1, 3) for _, result, _ in graded])
    return found, np.concatenate([planted.reshape(-1, 3) for *_, planted in graded])


def test_weights_of_the_simulated_grids(graded):
    found, planted = voxels(graded)
    assert np.nanmean((found - planted) ** 2) <= 0.008
    right = ~np.isnan(found[:, 0]) & (found.argmax(axis=1) == planted.argmax(axis=1))
    assert right[~np.isnan(planted[:, 0])].mean() >= 0.88


def test_spoiled_voxels_are_left_out_and_clean_ones_kept(graded):
    found, planted = voxels(graded)
    left_out, spoiled = np.isnan(found[:, 0]), np.isnan(planted[:, 0])
    assert left_out[spoiled].mean() >= 0.95
    assert left_out[~spoiled].mean() <= 0.02
    assert left_out[~spoiled & (planted.argmax(axis=1) == 2)].mean() <= 0.05


def test_grades_of_the_simulated_patients(graded):
    wrong = [entry.notes["grade"] for entry, result, _ in graded if result.verdict != entry.label]
    assert len(wrong) <= 2
    assert set(wrong) <= {"II", "III"}


def test_a_real_healthy_grid_is_normal(model, data):
    result = mrs.apply(model, mrs.read(data / "spectra/mrsi_3t/data.nii.gz"))
    classified = np.count_nonzero(result.labels)
    assert 0.85 * 256 <= classified <= 256
    assert np.count_nonzero(result.labels > 1) <= 0.02 * classified
    assert result.verdict == "normal"


@pytest.mark.parametrize(
    ("path", "verdicts"),
    [
        ("philips_svs/sub-01_PRESS_35_act.sdat", {"normal"}),
        ("siemens/SVS_30.rda", {"normal"}),
        ("fitting_challenge/jmrui/dataset1_WS.txt", {"normal"}),
        ("fitting_challenge/jmrui/dataset25_WS.txt", {"low", "high"}),
        ("fitting_challenge/jmrui/dataset26_WS.txt", {"low", "high"}),
        ("fitting_challenge/jmrui/dataset27_WS.txt", {"low", "high"}),
        ("philips_svs/sub-01_PRESS_35_ref.sdat", {"undetermined"}),
        ("fitting_challenge/jmrui/dataset1_nWS.txt", {"undetermined"}),
        ("jcamp/aspirin_1h.fid.dx", {"undetermined"}),
        ("jcamp/aspirin_1h.dx", {"undetermined"}),
    ],
)
def test_single_voxels_from_elsewhere(model, data, path, verdicts):
    scan = mrs.read(data / "spectra" / path)
    assert mrs.apply(model, scan, allow_mismatch=True).verdict in verdicts


def test_noise_gets_no_class(model):
    fid = np.random.default_rng(0).normal(size=(10, 10, 1, 2048)).view(complex)
    assert not mrs.apply(model, mrs.Spectra(fid, dwell=5e-4, mhz=127.7)).labels.any()


def test_a_tumour_that_sinks_into_noise_gets_no_lower_grade(data):
    model, rng = mrs.train("smm", data / "simulated/single.csv"), np.random.default_rng(0)
    for entry in mrs.read_cohort(data / "simulated/grids.csv"):
        if entry.notes["grade"] in ("II", "IV"):
            scan = mrs.load_case(entry).spectra
            noise = 3 * scan.fid[..., -64:].real.std() * rng.normal(size=(*scan.shape, 2)) @ (1, 1j)
            result = mrs.apply(model, replace(scan, fid=scan.fid + noise))
            assert result.verdict in (entry.label, "undetermined"), entry.name
