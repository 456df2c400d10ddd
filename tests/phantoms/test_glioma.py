import numpy as np
import pytest
from scipy import ndimage

import napari_mrs as mrs
from napari_mrs import phantoms


def restored(spectra):
    """The real spectra with the planted phase and shift undone."""
    times = np.arange(spectra.shape[-1]) * spectra.dwell
    turns = spectra.maps["planted_shift_ppm"][..., None] * spectra.mhz * times
    turns += spectra.maps["planted_phase_deg"][..., None] / 360
    fid = spectra.fid * np.exp(-2j * np.pi * turns)
    return (np.fft.fftshift(np.fft.fft(fid), axes=-1) - fid[..., :1] / 2).real


def class_mean(label, **settings):
    counts = [25 * (label == name) for name in ("normal", "low", "high")]
    cases = phantoms.single_voxels(counts=counts, **settings)
    assert {case.label for case in cases} == {label}
    ppm, mean = cases[0].spectra.ppm, np.mean([restored(c.spectra).ravel() for c in cases], axis=0)
    return ppm[ppm < 4], mean[ppm < 4]


@pytest.fixture(scope="module")
def brain():
    return phantoms.brain()


@pytest.mark.parametrize("tesla", [1.5, 3, 7])
@pytest.mark.parametrize(("label", "tallest"), [("normal", 2.01), ("low", 3.21), ("high", 1.3)])
def test_each_class_has_its_tallest_peak_upright_and_in_place(tesla, label, tallest):
    ppm, mean = class_mean(label, tesla=tesla)
    # Lactate splits the top of the lipid peak, so take the middle of its upper part.
    assert np.median(ppm[mean > 0.8 * mean.max()]) == pytest.approx(tallest, abs=0.03)
    assert mean.min() > -0.15 * mean.max()


def test_lactate_is_inverted_at_144_ms():
    ppm, mean = class_mean("low", echo_time=0.144)
    assert ppm[mean.argmin()] == pytest.approx(1.31, abs=0.05)


def test_a_patient_depends_on_the_seed_and_not_on_the_others():
    few, more = phantoms.single_voxels(counts=(1, 1, 1)), phantoms.single_voxels(counts=(3, 2, 1))
    other = phantoms.single_voxels(counts=(1, 1, 1), seed=1)
    assert np.array_equal(few[-1].spectra.fid, more[-1].spectra.fid)
    assert not np.array_equal(few[-1].spectra.fid, other[-1].spectra.fid)
    assert len({case.name for case in more}) == 6
    assert all(case.spectra.simulated for case in more)


def test_the_grid_is_oblique_and_holds_all_three_tissues(brain):
    truth = brain.truth["truth"]
    assert truth.grid.matches(brain.spectra.grid)
    assert np.abs(truth.affine[:3, :3] / truth.grid.spacing).max() < 0.999
    weights = np.stack([brain.spectra.maps[f"planted_{name}"] for name in truth.classes], axis=-1)
    assert weights.sum(axis=-1) == pytest.approx(1)
    assert np.array_equal(weights.argmax(axis=-1) + 1, truth.array)
    assert (np.bincount(truth.array.ravel())[1:] >= 10).all()
    assert all(part.simulated for part in (brain.spectra, brain.anatomy, truth))


def test_spectra_and_anatomy_show_the_tumour_where_the_truth_has_it(brain):
    spectra, labels = brain.spectra, brain.truth["truth"].array
    naa = restored(spectra)[..., np.abs(spectra.ppm - 2.01).argmin()]
    assert np.median(naa[labels == 2]) < 0.7 * np.median(naa[labels == 1])

    def signal(ras):
        where = brain.anatomy.grid.to_indices(ras).T
        return np.median(ndimage.map_coordinates(brain.anatomy.array, where, order=0))

    tumour = spectra.grid.to_ras(np.argwhere(labels > 1))
    assert signal(tumour) > 1.4 * signal(tumour * (-1, 1, 1))


@pytest.mark.parametrize(("grade", "highest"), [("normal", 1), ("low", 2)])
def test_a_brain_holds_nothing_above_its_grade(grade, highest):
    case = phantoms.brain(1.5, grade)
    assert (case.label, case.truth["truth"].array.max()) == (grade, highest)
    assert not case.spectra.maps["planted_high"].any()


@pytest.mark.parametrize(
    ("make", "settings"),
    [
        (phantoms.brain, {"grade": "IV"}),
        (phantoms.brain, {"echo_time": 30}),
        (phantoms.single_voxels, {"tesla": 128}),
        (phantoms.single_voxels, {"counts": (5, 5)}),
    ],
)
def test_impossible_settings_are_named(make, settings):
    with pytest.raises(mrs.InputError, match=next(iter(settings))):
        make(**settings)


METHODS = {"smm": {}, "dwt": {}, "peak-nn": {"preset": "brain"}, "peak-lda": {"preset": "brain"}}


@pytest.fixture(scope="module", params=METHODS)
def model(request, data):
    """Trained on phantoms, to grade scans that we did not make."""
    return mrs.train(request.param, phantoms.single_voxels(), **METHODS[request.param])


def test_a_real_healthy_grid_is_normal(model, data):
    result = mrs.apply(model, mrs.read(data / "spectra/mrsi_3t/data.nii.gz"))
    classified = result.labels[result.labels > 0]
    assert len(classified) >= 0.85 * 256
    assert (classified > 1).mean() <= 0.02
    assert result.verdict == "normal"


def test_single_voxels_get_their_grade(model, data):
    text = data / "spectra/fitting_challenge/text"
    scans = [mrs.read(text / f"dataset{n}.txt", mhz=123.2, dwell=1 / 4000) for n in (1, 25, 26, 27)]
    scans.append(mrs.read(data / "spectra/siemens/SVS_30.rda"))
    verdicts = [mrs.apply(model, scan).verdict for scan in scans]
    assert verdicts == ["normal", "high", "high", "high", "normal"]
