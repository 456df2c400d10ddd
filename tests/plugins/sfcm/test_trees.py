"""trees, and its stored forest against scikit-learn's own."""

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

import napari_mrs as mrs
from napari_mrs import phantoms
from napari_mrs_sfcm import forest
from sfcm_cases import ball, case_of, dice, noisy, painted

CLASSES = ("normal", "oedema", "enhancing", "necrosis")


def glioma(centre_mm, seed):
    truth = 1 + sum(1 * ball(centre_mm, ml) for ml in (40, 15, 4))
    flair = noisy(np.choose(truth - 1, [100, 170, 160, 165]), 10, seed)
    t1c = noisy(np.choose(truth - 1, [100, 90, 170, 85]), 10, seed + 10)
    return painted(case_of(flair=flair, t1c=t1c), truth, CLASSES)


def test_the_contract():
    method = mrs.get_method("trees", spacing_mm=3, rounds=5)
    mrs.check_method(method, phantoms.prostate_cohort(count=4, seed=11)[:2])


def test_a_tumours_parts_are_told_apart_in_a_new_patient():
    model = mrs.train("trees", [glioma((36, 36, 36), 0)], order=CLASSES, rounds=20)
    new = glioma((46, 32, 34), 1)
    labels, truth = mrs.apply(model, new).labels, new.truth["truth"].array
    assert min(dice(labels == value, truth == value) for value in (1, 2, 3, 4)) > 0.85


def booster_of(classes):
    rows = np.random.default_rng(0).normal(size=(500, 4)).astype(np.float32)
    labels = np.digitize(rows[:, 0] * rows[:, 1], [0, 0.5][: classes - 1])
    return HistGradientBoostingClassifier(max_iter=8).fit(rows, labels), rows


@pytest.mark.parametrize("classes", [2, 3])
def test_stored_trees_answer_as_scikit_learn_does(classes):
    booster, rows = booster_of(classes)
    found = forest.probabilities(rows, forest.as_arrays(booster))
    np.testing.assert_allclose(found, booster.predict_proba(rows), atol=1e-5)


def test_trees_that_lead_nowhere_are_refused():
    trees = forest.as_arrays(booster_of(2)[0])
    forest.check(trees)
    trees["children"][0, 1] = len(trees["value"])
    with pytest.raises(ValueError, match="damaged"):
        forest.check(trees)
