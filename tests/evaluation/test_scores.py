"""Metrics and tests against scikit-learn, scipy and counts made by hand."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.stats import binomtest
from sklearn import metrics

import napari_mrs as mrs
from napari_mrs.evaluation import roc
from napari_mrs.evaluation.case_scores import Outcome, measures
from napari_mrs.evaluation.metrics import patient_accuracy, score_sheet
from napari_mrs.evaluation.validation import _worst
from toys import Threshold, hot_case, hot_cohort, oblique

CLASSES = ("normal", "low", "high")


def scored(seed, count=90):
    random = np.random.default_rng(seed)
    truth = random.integers(3, size=count)
    chances = random.dirichlet([1, 1, 1], count) + 0.4 * np.eye(3)[truth]
    chances = (chances / 1.4).round(2)  # so that there are ties
    outcomes = [
        Outcome(CLASSES[t], CLASSES[p.argmax()], probabilities=dict(zip(CLASSES, p, strict=True)))
        for t, p in zip(truth, chances, strict=True)
    ]
    return truth, chances, [(f"p{n}", outcome) for n, outcome in enumerate(outcomes)]


@pytest.mark.parametrize("seed", range(3))
def test_class_metrics_equal_scikit_learns(seed):
    truth, chances, outcomes = scored(seed)
    answer, sheet = chances.argmax(axis=1), score_sheet(outcomes, CLASSES, 0)
    precision, recall, f, _ = metrics.precision_recall_fscore_support(
        truth, answer, average="macro"
    )
    expected = {
        "accuracy": metrics.accuracy_score(truth, answer),
        "balanced_error_rate": 1 - metrics.balanced_accuracy_score(truth, answer),
        "precision": precision,
        "recall": recall,
        "f": f,
        "sensitivity": metrics.recall_score(truth == 2, answer == 2),
        "specificity": metrics.recall_score(truth != 2, answer != 2),
        "auc": metrics.roc_auc_score(truth == 2, chances[:, 2]),
        "brier": metrics.brier_score_loss(truth == 2, chances[:, 2]),
    }
    assert {name: sheet.scores[name]["value"] for name in expected} == pytest.approx(expected)
    counts = [row["count"] for row in sheet.confusion if row["answer"] != "undetermined"]
    assert counts == metrics.confusion_matrix(truth, answer).ravel().tolist()
    curve = [row for row in sheet.roc if row["curve"] == "empirical"]
    rates = [[row[f"{kind}_positive_rate"] for row in curve] for kind in ("false", "true")]
    assert metrics.auc(*rates) == pytest.approx(expected["auc"])


def test_the_interval_is_scipys_and_goes_by_patient():
    truth, chances, outcomes = scored(0)
    errors = (chances[:, -1] - (truth == len(CLASSES) - 1)) ** 2
    expected = stats.bootstrap([errors], np.mean, method="percentile", rng=0).confidence_interval
    exact = binomtest(int((chances.argmax(axis=1) == truth).sum()), len(truth)).proportion_ci()
    for rows in (outcomes, outcomes * 5):
        brier, accuracy = map(score_sheet(rows, CLASSES, 0).scores.get, ("brier", "accuracy"))
        assert [brier["low"], brier["high"]] == pytest.approx(list(expected), abs=0.005)
        assert [accuracy["low"], accuracy["high"]] == pytest.approx(list(exact))


def test_a_perfect_score_is_not_certain_and_undetermined_is_wrong():
    rows = [(f"{name}{n}", Outcome(name, name)) for name in ("normal", "high") for n in range(5)]
    accuracy = score_sheet(rows, CLASSES, 0).scores["accuracy"]
    assert accuracy["low"] == pytest.approx(stats.binomtest(10, 10).proportion_ci().low)
    rows[0] = ("normal0", Outcome("normal"))
    scores = score_sheet(rows, CLASSES, 0).scores
    assert [scores[name]["value"] for name in ("accuracy", "coverage", "specificity")] == [
        0.9,
        0.9,
        0.8,
    ]


def test_a_patients_verdict_is_the_highest_of_their_cases():
    cases = {
        "right": [("high", "normal"), ("normal", "high")],
        "right too": [("high", "high"), ("low", "undetermined")],
        "wrong": [("low", "low"), ("normal", "undetermined")],
    }
    rows = [(patient, Outcome(*pair)) for patient, pairs in cases.items() for pair in pairs]
    assert patient_accuracy([rows], CLASSES)["value"] == pytest.approx(2 / 3)


@pytest.mark.parametrize(("a", "b"), [(1.0, 1.0), (2.0, 0.6), (0.3, 1.5)])
def test_the_binormal_fit_recovers_a_planted_curve(a, b):
    edges = np.linspace(-9, 9, 200)
    negatives, positives = np.diff(stats.norm.cdf(edges)), np.diff(stats.norm.cdf(b * edges - a))
    assert roc.binormal(negatives, positives) == pytest.approx((a, b), abs=0.02)
    assert roc.binormal(np.array([5, 0]), np.array([0, 5])) is None


def test_outline_scores_equal_counts_made_by_hand():
    def case(name):
        base = hot_case(name)  # 75 hot voxels, at [4:9, 5:10, 2:5]
        pet = base.channels["pet"].array.copy()
        pet[13:15, 1, 1] = 9  # a false lesion
        pet[0, 0, 0] = np.nan
        first, second = np.zeros((2, 16, 14, 8))
        first[4:9, 5:10, 2:6], first[0, 0, :2], second[4:9, 5:10, 2:5] = 1, 1, 255
        mask = np.ones((16, 14, 8))
        mask[:, 12:] = 0
        first, second, mask, pet = (mrs.Volume(a, oblique()) for a in (first, second, mask, pet))
        truth = {"truth": first, "truth_b": second}
        return replace(base, channels={"pet": pet}, mask=mask, truth=truth, histology=second)

    scores = mrs.evaluate(Threshold, [case("a"), case("b")])["threshold"]
    inside = 16 * 12 * 8
    expected = {
        "dice": (150 / (102 + 77) + 150 / (75 + 77)) / 2,
        "false_negative_rate": 27 / 102 / 2,
        "false_positive_rate": (2 / (inside - 102) + 2 / (inside - 75)) / 2,
        "voxel_coverage": 1 - 1 / inside,
        "lesions_found": 1 / 1.5,
        "false_lesions": 1,
        "histology_dice": 150 / 152,
        "readers_histology_dice": (150 / 177 + 1) / 2,
        "accuracy": 1,
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


def test_unpainted_voxels_of_an_annotation_are_not_scored():
    strokes = np.zeros((16, 14, 8), np.uint8)
    strokes[5, 5:10, 3], strokes[12, :5, 3] = 2, 1
    truth = {"truth": mrs.Volume(strokes, oblique(), classes=("normal", "tumour"))}
    scores = mrs.evaluate(Threshold, [replace(hot_case(n), truth=truth) for n in "ab"])["threshold"]
    assert (scores["dice"], "false_lesions" in scores, "accuracy" in scores) == (1, False, False)


def test_rank_tests_equal_scipys():
    a, b, c = np.random.default_rng(0).normal([[0], [0.5], [1]], size=(3, 20)).round(1)
    groups = {"a": a, "b": b, "c": c}
    p, pairs = mrs.friedman(groups)
    assert p == stats.friedmanchisquare(a, b, c).pvalue
    assert pairs[1]["p_bonferroni"] == pytest.approx(3 * stats.wilcoxon((a - c)[a != c]).pvalue)
    assert mrs.kruskal_dunn(groups)[0] == stats.kruskal(a, b, c).pvalue
    # For two groups, Dunn's test is Kruskal and Wallis's.
    assert mrs.kruskal_dunn({"a": a, "c": c})[1][0]["p"] == pytest.approx(
        stats.kruskal(a, c).pvalue
    )
    assert mrs.rank_sum(groups)[0]["p"] == stats.mannwhitneyu(a, b).pvalue
    assert mrs.paired_test([1] * 6 + [0], [0] * 7) == ("McNemar's exact test", 2 / 2**6)
    assert mrs.paired_test(a, a)[1] == mrs.friedman({"a": a, "b": a, "c": a})[0] == 1


@pytest.mark.parametrize("order", ["normal,core", None])
def test_named_outlines_score_as_plain_ones(tmp_path, order):
    table = hot_cohort(tmp_path)
    plain = mrs.evaluate("svm", table, folds=2)["svm"]
    named = mrs.evaluate("svm", mrs.read_cohort(table, {1: "core"}), folds=2, order=order)["svm"]
    assert (named["dice"], named["accuracy"]) == (plain["dice"], 1)


def test_a_failed_case_misses_all_that_it_holds():
    def broken(case):
        return replace(case, channels={"pet": mrs.Volume(np.ones((2, 2, 2, 2)), oblique())})

    cases = [
        hot_case("a"),
        hot_case("b"),
        broken(hot_case("c")),
        broken(hot_case("d", lesion=slice(0))),
    ]
    scores = mrs.evaluate(Threshold, [replace(c, histology=c.truth["truth"]) for c in cases])[
        "threshold"
    ]
    expected = dict.fromkeys(("dice", "histology_dice", "lesions_found"), 2 / 3)
    expected |= {"accuracy": 0.5, "coverage": 0.5}
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(("right", "cases"), [(33, 34), (0, 5), (7, 7), (3, 10)])
def test_a_share_of_cases_gets_the_exact_interval(right, cases):
    outcomes = [
        (f"p{n}", Outcome("tumour", "tumour" if n < right else "normal")) for n in range(cases)
    ]
    found = score_sheet(outcomes, ("normal", "tumour"), seed=0).scores["accuracy"]
    exact = binomtest(right, cases).proportion_ci(method="exact")
    assert (found["low"], found["high"]) == pytest.approx(exact)


def test_dice_of_normal_tissue_leaves_out_the_air_beyond_the_mask():
    classes, truth = ("normal", "oedema", "necrosis"), np.ones((10, 1, 1), np.uint8)
    truth[:2, 0, 0] = 2, 3
    inside = np.arange(10).reshape(truth.shape) < 4
    assert measures((truth, classes), (truth * inside, classes), inside)["dice_normal"] == 1


def test_only_wrong_cases_are_shown_as_the_worst():
    rows = [{"case": n, "correct": int(n != 4), "label": "high", "p_high": n / 9} for n in range(9)]
    assert [row["case"] for row in _worst(rows, "accuracy")] == [4]
