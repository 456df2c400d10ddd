"""Nothing leaks from a test patient into what is learnt or chosen."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import napari_mrs as mrs
from napari_mrs.evaluation.splits import cross_validation
from toys import Neighbour, Threshold, hot_case, hot_cohort, noise_voxel


@pytest.fixture(scope="module")
def twins():
    """Each patient twice, with a shuffled label. Any leak would score 1."""
    labels = np.random.default_rng(0).permutation(["normal", "tumour"] * 40)
    return [
        noise_voxel(f"p{n}{copy}", label, n, f"p{n}")
        for copy in "ab"
        for n, label in enumerate(labels)
    ]


@pytest.mark.parametrize("design", [{}, {"folds": 5}, {"folds": 4, "repeats": 3}])
def test_shuffled_labels_and_duplicated_rows_score_at_chance(twins, design):
    accuracy = mrs.evaluate(Neighbour, twins, **design).scores["neighbour"]["accuracy"]
    assert accuracy["low"] < 0.5 < accuracy["high"] < 0.7


def rescaled(case, **fields):
    """The same scan to a method, but no copy of it."""
    spectra = mrs.Spectra.from_spectrum(2 * case.spectra.spectrum, case.spectra.ppm)
    return replace(case, spectra=spectra, **fields)


def test_the_same_rows_do_leak_when_nothing_ties_them(twins):
    strangers = [*twins[:80], *(rescaled(case, patient=case.name) for case in twins[80:])]
    assert mrs.evaluate(Neighbour, strangers)["neighbour"]["accuracy"] == 1


@pytest.mark.parametrize("tie", ["copy", "spelling"])
def test_a_copy_or_another_spelling_is_the_same_patient(twins, tie):
    second = [
        replace(case, patient=case.name) if tie == "copy" else rescaled(case, patient=f"P-0{n}")
        for n, case in enumerate(twins[80:])
    ]
    evaluation = mrs.evaluate(Neighbour, twins[:80] + second)
    assert evaluation.scores == mrs.evaluate(Neighbour, twins).scores
    assert "160 cases from 80 patients" in evaluation.design


def test_a_sweep_stays_at_chance_while_its_best_candidate_does_not(twins):
    evaluation = mrs.evaluate(Neighbour, twins, folds=4, sweep={"start": range(0, 360, 20)})
    scores = evaluation.scores["neighbour"]
    best = scores["accuracy_tuned_on_everything"]["value"]
    assert scores["accuracy"]["low"] < 0.5 < scores["accuracy"]["high"]
    assert best == max(row["accuracy"] for row in evaluation.sweeps) > scores["accuracy"]["value"]


def test_a_sweep_finds_the_setting_that_works():
    cases = [hot_case(f"p{n}", n) for n in range(3)]
    evaluation = mrs.evaluate(Threshold, cases, sweep={"level": [0, 3, 9]}, against=[Threshold(9)])
    assert [row["folds_that_chose_it"] for row in evaluation.sweeps] == [0, 3, 0]
    assert evaluation["threshold"]["dice"] == evaluation.comparisons[0]["difference"] == 1


def test_folds_are_stratified_whole_patients_and_differ_by_repeat(twins):
    splits, _ = cross_validation(twins, 4, 2, seed=0)
    for split in splits:
        train, test = ({twins[case].patient for case in side} for side in (split.train, split.test))
        assert train.isdisjoint(test)
        assert Counter(twins[case].label for case in split.test) == {"normal": 20, "tumour": 20}
    assert len({split.test for split in splits}) == 8


def test_features_are_made_once_a_case():
    calls = []

    class Counting(Threshold):
        def features(self, voxels):
            calls.append(1)
            return voxels.values

    mrs.evaluate(Counting, [hot_case(f"p{n}", n) for n in range(5)], folds=2, repeats=3)
    assert len(calls) == 5


def test_a_test_cohort_may_share_neither_patient_nor_scan(tmp_path):
    table = hot_cohort(tmp_path)
    (tmp_path / "other.csv").write_text(
        "case,pet,truth\nnew,cohort/p1/pet.nii.gz,cohort/p1/truth.nii.gz"
    )
    respelt = [[hot_case(name, 9)] for name in ("P2", "p-002")]
    for test in (tmp_path / "other.csv", *respelt, [hot_case("copy", 1)]):
        with pytest.raises(mrs.InputError, match="shares a patient or scan"):
            mrs.evaluate(Threshold, table, test=test)


@pytest.mark.parametrize(
    ("cases", "options", "message"),
    [
        (1, {}, "at least two patients"),
        (3, {"folds": 4}, "from 2 to 3; got 4"),
        (3, {"repeats": 2}, "repeats needs a number of folds"),
        (3, {"folds": 3, "repeats": 10**9}, "past the limit"),
        (3, {"sweep": {"levl": [1, 2]}}, "no parameter 'levl'"),
        (3, {"against": "smm"}, "smm takes spectra"),
    ],
)
def test_a_design_that_cannot_work_is_refused(cases, options, message):
    with pytest.raises(mrs.InputError, match=message):
        mrs.evaluate(Threshold, [hot_case(f"p{n}") for n in range(cases)], **options)
