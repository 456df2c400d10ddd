from dataclasses import replace

import numpy as np
import pytest

import napari_mrs as mrs
from napari_mrs import phantoms


@pytest.fixture(scope="module")
def cohort():
    return phantoms.single_voxels(1.5, counts=(14, 11, 11), seed=4)


def by_method(findings):
    return {row["method"]: row for row in findings.tables["methods"]}


def test_wavelets_tries_every_family_and_level_against_three_rivals(cohort):
    findings = mrs.run_study("wavelets", cohort, folds=3)
    levels, methods = findings.tables["levels"], by_method(findings)
    assert len({(row["wavelet"], row["level"]) for row in levels}) == 9 * 12
    assert methods["whole-spectral, tuned"]["own_labels"] == max(r["accuracy"] for r in levels)
    assert {"PCA", "PCA + ICA", "Laplacian eigenmaps"} < set(methods)
    assert all(row["out_of_sample"] > 0.6 and row["silhouette"] > 0.2 for row in methods.values())
    assert len(findings.tables["dunn"]) == 2 * 36

    settings = {"analysis": "whole-spectral", "wavelet": "db2", "level": 7}
    direct = mrs.evaluate("dwt", cohort, folds=2, published=True, **settings)["dwt:published"]
    swept = next(r for r in levels if (r["wavelet"], r["level"]) == ("db2", 7))
    assert swept["accuracy"] == pytest.approx(direct["matched_on_everything"])


def test_windows_are_widened_one_after_another(cohort):
    tables = mrs.run_study("windows", cohort, folds=2).tables
    order = [row["window"] for row in tables["windows"]]
    assert order == ["choline", "creatine", "NAA", "lipid 1.3", "lipid 0.9"]
    accuracy = np.reshape([row["accuracy"] for row in tables["widths"]], (5, 15))
    assert accuracy[1:, 0] == pytest.approx(accuracy[:-1].max(axis=1))
    chosen = [row["chosen_width"] for row in tables["windows"]]
    assert chosen == pytest.approx(0.02 * (1 + accuracy.argmax(axis=1)))


def test_with_shuffled_labels_only_the_papers_figure_looks_good(cohort):
    rng, figures = np.random.default_rng(0), []
    for _ in range(3):
        labels = rng.permutation([case.label for case in cohort]).tolist()
        shuffled = [replace(case, label=label) for case, label in zip(cohort, labels, strict=True)]
        tuned = by_method(mrs.run_study("windows", shuffled, folds=3))["windows, tuned"]
        figures.append((tuned["own_labels"], tuned["out_of_sample"]))
    own_labels, out_of_sample = np.mean(figures, axis=0)
    assert out_of_sample == pytest.approx(1 / 3, abs=0.1)
    assert own_labels > out_of_sample + 0.1


@pytest.mark.parametrize("name", ["wavelets", "windows", "features"])
def test_a_study_needs_two_classes(name, cohort):
    with pytest.raises(mrs.InputError, match="two classes"):
        mrs.run_study(name, cohort[:4])
