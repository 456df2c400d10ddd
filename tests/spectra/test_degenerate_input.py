"""Every spectral method, given spectra or cohorts that hold too little."""

from dataclasses import replace

import numpy as np
import pytest

import napari_mrs as mrs
from napari_mrs import phantoms

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

CLUSTERING = ["convex-nmf", "dwt"]
BY_PEAKS = ["peak-nn", "peak-lda", "cho-cr"]
# A constant FID is all water, and a constant spectrum has no peak.
FILLS = [(np.nan, "no data"), (np.inf, "no data"), (0, "empty"), (1, "residual water")]


@pytest.fixture(scope="module")
def cohort():
    return phantoms.single_voxels(counts=(6, 6, 6))


@pytest.fixture(scope="module")
def healthy():
    grid = phantoms.brain(grade="normal").spectra
    return replace(grid, fid=grid.fid[:5, :5], excited=None, maps={})


@pytest.fixture(scope="module", params=["smm", *CLUSTERING, *BY_PEAKS])
def method(request):
    return mrs.get_method(request.param, **{"preset": "brain"} if request.param in BY_PEAKS else {})


@pytest.fixture(scope="module")
def model(method, cohort):
    return mrs.train(method, cohort)


def filled(scan, value, where=...):
    fid = scan.fid.copy()
    fid[where] = value
    return replace(scan, fid=fid)


@pytest.mark.parametrize(("value", "reason"), FILLS)
def test_a_scan_with_no_spectrum_gets_no_class(model, cohort, healthy, value, reason):
    for scan in (cohort[0].spectra, healthy):
        result = mrs.apply(model, filled(scan, value))
        assert result.verdict == "undetermined"
        assert result.left_out_counts == {reason: result.labels.size}
    prepared = mrs.preprocess(cohort[0].spectra)
    flat = np.full(prepared.spectrum.shape, value, np.float32)
    result = mrs.apply(model, replace(prepared, processed=(flat, prepared.ppm), maps={}))
    assert result.left_out_counts == {reason.replace("residual water", "low SNR"): 1}


@pytest.mark.parametrize(("value", "reason"), FILLS)
def test_a_voxel_with_no_spectrum_spoils_no_other(model, healthy, value, reason):
    result = mrs.apply(model, filled(healthy, value, (2, 2)))
    assert (result.verdict, result.left_out_counts) == ("normal", {reason: 1})
    assert np.isfinite(result.probabilities[result.labels > 0]).all()


@pytest.mark.parametrize("value", [value for value, _ in FILLS])
def test_a_cohort_with_no_spectrum_is_refused(method, cohort, value):
    with pytest.raises(mrs.InputError, match="usable"):
        mrs.train(method, [replace(c, spectra=filled(c.spectra, value)) for c in cohort[::6]])


def test_one_class_is_refused_or_names_no_cluster(method, cohort, healthy):
    if method.name in CLUSTERING:
        result = mrs.apply(mrs.train(method, cohort[:6]), healthy)
        assert (result.classes[0], result.verdict) == ("cluster 1", "undetermined")
    else:
        with pytest.raises(mrs.InputError, match="at least two classes; found normal"):
            mrs.train(method, cohort[:6])


def test_a_model_of_tumours_alone_gives_healthy_brain_no_grade(method, cohort, healthy):
    model = mrs.train(method, cohort[6:])
    for scan in (cohort[0].spectra, healthy):
        result = mrs.apply(model, scan)
        assert (result.verdict, result.labels.any()) == ("undetermined", False)
        assert "look like healthy brain" in result.grounds
    assert mrs.apply(model, cohort[7]).labels.item() or method.name == "cho-cr"


def test_a_model_without_high_grade_does_not_call_necrosis_low(method, cohort):
    model = mrs.train(method, cohort[:12])
    prepared = (mrs.preprocess(case.spectra) for case in cohort[12:])
    most_lipid = np.argmax([np.interp(1.3, p.ppm, p.spectrum.real.ravel()) for p in prepared])
    result = mrs.apply(model, cohort[12 + most_lipid])
    assert result.verdict == "undetermined"
    assert "look like necrosis" in result.grounds


def renamed(cases, **names):
    return [replace(case, label=names[case.label]) for case in cases]


@pytest.mark.parametrize(
    ("kept", "order"),
    [
        (slice(12), "nawm,grade2"),
        (slice(6, None), "grade2,grade4"),
        (slice(None), "nawm,grade2,grade4"),
    ],
)
def test_no_map_depends_on_how_the_classes_are_spelt(cohort, kept, order, tmp_path):
    own = renamed(cohort[kept], normal="nawm", low="grade2", high="grade4")
    known = mrs.train("smm", cohort[kept])
    model = mrs.load_model(mrs.save(mrs.train("smm", own, order=order), tmp_path / "m.mrsmodel"))
    assert model.roles == known.classes
    scan = phantoms.brain(grade="high").spectra
    result = mrs.load_result(mrs.save(mrs.apply(model, scan), tmp_path / "result"))
    assert result.roles == known.classes
    assert np.array_equal(result.left_out, mrs.apply(known, scan).left_out)


def test_the_order_can_state_a_role(cohort):
    own = renamed(cohort[:12], normal="a", low="b")
    model = mrs.train("smm", own, order="A = Normal, b=tumour")
    assert (model.classes, model.roles) == (("a", "b"), ("normal", "tumour"))


def test_one_spectrum_is_refused(method, cohort):
    with pytest.raises(mrs.InputError, match=r"found (1|normal)"):
        mrs.train(method, cohort[:1])


def test_one_spectrum_a_class_trains(method, cohort, healthy):
    model = mrs.train(method, cohort[::6])
    # From so little, a network gives normal under a half, and the grades together the rest.
    assert mrs.apply(model, healthy).verdict == (
        "undetermined" if method.name == "peak-nn" else "normal"
    )
    assert mrs.apply(model, cohort[6]).verdict == "low"


def test_one_patient_trains_but_cannot_be_validated(method, cohort, healthy):
    cases = [replace(case, patient="one") for case in cohort]
    assert mrs.apply(mrs.train(method, cases), healthy).verdict == "normal"
    with pytest.raises(mrs.InputError, match="two patients"):
        mrs.evaluate(method, cases)


def test_a_grid_of_one_repeated_spectrum_gets_that_spectrums_class(model, cohort, healthy):
    for case in (cohort[0], cohort[8]):
        tiled = replace(healthy, fid=np.broadcast_to(case.spectra.fid, healthy.fid.shape))
        assert mrs.apply(model, tiled).verdict == case.label
