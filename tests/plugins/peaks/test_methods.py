from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import napari_mrs as mrs
from napari_mrs import phantoms

METHODS = ("peak-nn", "peak-lda", "cho-cr")


@pytest.fixture(scope="module")
def biopsies():
    return phantoms.biopsies(seed=1)


@pytest.fixture(scope="module")
def single_voxels():
    return phantoms.single_voxels(counts=(20, 15, 15))


@pytest.fixture(scope="module")
def brain():
    return phantoms.brain(seed=2)


def test_leaving_one_biopsy_out(data):
    evaluation = mrs.evaluate({name: name for name in METHODS}, data / "simulated/biopsies.csv")
    for name in METHODS:
        rows = [row for row in evaluation.cases if row["variant"] == name]
        auc = roc_auc_score([r["label"] == "scca" for r in rows], [r["p_scca"] for r in rows])
        assert evaluation[name]["auc"] == pytest.approx(auc)
        assert auc >= 0.85


def test_the_ensemble_hardly_depends_on_its_seed(biopsies):
    def spread(method):
        rows = mrs.samples(method, biopsies)
        fits = (method.fit(replace(rows, seed=seed)).predict(rows.features) for seed in range(5))
        return np.std([fit.probabilities[:, 1] for fit in fits], axis=0).mean()

    assert spread(mrs.get_method("peak-nn")) < 0.02 < spread(mrs.get_method("peak-nn:published"))


@pytest.mark.parametrize("name", METHODS)
def test_a_saved_model_gives_the_same_answer(name, biopsies, tmp_path):
    model = mrs.train(name, biopsies[1:], peaks="3.2, 3.0, 0.9")
    mrs.save(model, tmp_path / "peaks.mrsmodel")
    first = mrs.apply(model, biopsies[0])
    second = mrs.apply(mrs.load_model(tmp_path / "peaks.mrsmodel"), biopsies[0])
    assert np.array_equal(first.probabilities, second.probabilities)
    assert {key for key in second.maps if key.startswith("height_")} == {
        "height_3.2",
        "height_3.0",
        "height_0.9",
    }


def test_cho_cr_thresholds_height_times_width(biopsies):
    model = mrs.train("cho-cr", biopsies)
    results = [mrs.apply(model, case) for case in biopsies]
    ratios = {"muscle": [], "scca": []}
    for result in results:
        cho, cr = (result.maps[f"height_{p}"] * result.maps[f"width_{p}"] for p in (3.2, 3.0))
        assert result.maps["cho_cr"] == pytest.approx(cho / cr, rel=1e-4)
        ratios[result.verdict].append(result.maps["cho_cr"].item())
    assert max(ratios["muscle"]) < min(ratios["scca"])


@pytest.mark.parametrize(("name", "least"), [("peak-nn", 0.9), ("peak-lda", 0.9), ("cho-cr", 0.85)])
def test_the_brain_preset_maps_a_grid(name, least, single_voxels, brain):
    every_voxel = {"certainty": 0} if name == "cho-cr" else {}
    result = mrs.apply(mrs.train(name, single_voxels, preset="brain", **every_voxel), brain)
    assert result.provenance["preparation"]["preset"] == "brain"
    assert "height_2.01" in result.maps
    assert np.mean(result.labels == brain.truth["truth"].array) > least
    assert result.verdict == "high"


def test_cho_cr_is_right_where_it_gives_a_class(single_voxels, brain):
    result = mrs.apply(mrs.train("cho-cr", single_voxels, preset="brain"), brain)
    given = result.labels > 0
    assert given.mean() > 0.75
    assert np.mean((result.labels == brain.truth["truth"].array)[given]) > 0.95


@pytest.mark.parametrize("seed", [101, 102, 105])
def test_cho_cr_gives_no_tumour_to_a_healthy_brain_rich_in_choline(single_voxels, seed):
    healthy = phantoms.brain(grade="normal", seed=seed)
    alone = mrs.train("cho-cr", single_voxels, preset="brain", certainty=0, adapt=False)
    assert mrs.apply(alone, healthy).verdict == "low"
    result = mrs.apply(mrs.train("cho-cr", single_voxels, preset="brain"), healthy)
    assert result.verdict in ("normal", "undetermined")
    assert np.mean(result.labels == 1) > 0.9


def test_cho_cr_gives_no_simulated_patient_a_wrong_grade(data):
    model = mrs.train("cho-cr", data / "simulated/single.csv", preset="brain")
    for entry in mrs.read_cohort(data / "simulated/grids.csv"):
        right = {entry.label} | ({"undetermined"} if entry.label != "normal" else set())
        assert mrs.apply(model, entry).verdict in right


@pytest.mark.parametrize("name", METHODS)
def test_the_field_chooses_the_preset_unless_the_user_has(name, single_voxels, biopsies):
    assert mrs.train(name, single_voxels).method.preparation.preset == "brain"
    assert mrs.train(name, biopsies).method.preparation.preset == "ex-vivo"
    chosen = mrs.get_method(name, preset="ex-vivo")
    with pytest.raises(mrs.InputError, match="preset=brain"):
        mrs.train(chosen, single_voxels, tolerance_ppm=0.03)


def test_a_spectrum_ruled_by_another_peak_is_unfamiliar(biopsies):
    method = mrs.train("peak-lda", biopsies).method
    spectrum = mrs.preprocess(biopsies[0].spectra, preset="ex-vivo").spectrum.real.ravel()
    solvent = 5 * spectrum.max() * np.exp(-(((method.preparation.ppm - 2.6) / 0.02) ** 2))
    voxels = mrs.Voxels(np.array([spectrum, spectrum + solvent]), np.ones((2, 1, 1), bool), None)
    assert method.predict(method.features(voxels)).unfamiliar.tolist() == [False, True]


def test_the_explanation_draws_each_height_from_the_baseline_to_the_spectrum(biopsies):
    method = mrs.train("peak-lda", biopsies).method
    values = mrs.preprocess(biopsies[0].spectra, preset="ex-vivo").spectrum.real.ravel()
    spectrum, baseline, heights, _ = method.explain(values, None, ("muscle", "scca")).series
    ppm, (feet, tops, _) = heights.x[::3], heights.y.reshape(-1, 3).T
    assert ppm == pytest.approx(method.centres, abs=0.041)
    assert feet == pytest.approx(np.interp(ppm, baseline.x, baseline.y))
    assert tops == pytest.approx(np.interp(ppm, spectrum.x, spectrum.y), abs=1e-5)


@pytest.mark.parametrize("name", METHODS)
def test_the_plots_name_the_classes(name, biopsies):
    plots = mrs.train(name, biopsies).method.plots(("muscle", "scca"))
    assert {series.label for series in plots[0].series} == {"muscle", "scca"}


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("peak-lda", {"peaks": "3.2, 8"}, "within ppm_range"),
        ("peak-lda", {"peaks": "1.3"}, "besides the reference"),
        ("cho-cr", {"peaks": "3.2, 0.9"}, "creatine"),
    ],
)
def test_peaks_that_cannot_be_used_are_named(name, settings, message, biopsies):
    with pytest.raises(mrs.InputError, match=message):
        mrs.train(name, biopsies, **settings)


def test_the_networks_study(biopsies):
    findings = mrs.run_study("networks", biopsies, folds=4)
    table = {row["classifier"]: row for row in findings.tables["classifiers"]}
    assert [int(name.split()[0]) for name in table if "node" in name] == [1, 2, 3, 4, 8, 10]
    direct = mrs.evaluate("peak-lda:published", biopsies, folds=4)["peak-lda:published"]
    assert table["LDA of heights"]["auc"] == direct["auc"] > 0.7
    curve = next(s for s in findings.plots[1].series if s.label == "LDA of heights")
    assert np.trapezoid(curve.y, curve.x) == pytest.approx(direct["auc"])


def test_the_published_network_gives_no_healthy_patient_a_tumour(data):
    model = mrs.train("peak-nn:published", data / "simulated/single.csv")
    healthy = [e for e in mrs.read_cohort(data / "simulated/grids.csv") if e.label == "normal"]
    assert [mrs.apply(model, entry).verdict for entry in healthy] == ["normal"] * 4
