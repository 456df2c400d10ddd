"""A score does not depend on how a cohort spells its labels, and an unknown label is refused."""

from dataclasses import replace

import numpy as np
import pytest

import napari_mrs as mrs
from toys import Neighbour, Threshold, hot_case


def labelled(normal, tumour):
    """Two cases of each kind, with no outlines to go by."""
    clear = [replace(hot_case(f"n{n}", n, lesion=slice(0)), label=normal) for n in range(2)]
    hot = [replace(hot_case(f"t{n}", n), label=tumour) for n in range(2)]
    return [replace(case, truth={}) for case in clear + hot]


def voxels(prefix, *labels):
    """Four voxels of each label, at a level that gives its place in `labels` away."""
    ppm, random = Neighbour.preparation.ppm, np.random.default_rng(ord(prefix))
    shapes = 1 + np.random.default_rng(0).random((len(labels), len(ppm)))
    return [
        mrs.Case(
            f"{prefix}{k}_{n}",
            mrs.Spectra.from_spectrum(shapes[k] + 0.01 * random.random(len(ppm)), ppm),
            label=label,
        )
        for k, label in enumerate(labels)
        for n in range(4)
    ]


@pytest.mark.parametrize(
    ("normal", "tumour", "order"),
    [
        ("Healthy", "cancer", None),
        ("benign", "Gleason 3+4", None),
        (0, 1, None),
        ("0", "1", "0,1"),
        ("no", "yes", None),
        ("tumour-free", "liposarcoma", None),
        ("no tumor", "high", None),
        ("bph", "mfh", "bph,normal,mfh"),
    ],
)
def test_any_spelling_of_normal_and_tumour_scores_alike(normal, tumour, order):
    assert mrs.evaluate(Threshold, labelled(normal, tumour), order=order)["threshold"]["f"] == 1
    wrong = mrs.evaluate(Threshold, labelled(tumour, normal), order=order)
    assert wrong["threshold"]["accuracy"] == 0


@pytest.mark.parametrize("unknown", ["bph", "no carcinoma", "suspected glioma"])
def test_an_unknown_label_goes_by_the_outline_or_is_refused(unknown):
    with pytest.raises(mrs.InputError, match=f"'{unknown}' is none of the method's classes"):
        mrs.evaluate(Threshold, labelled(unknown, "tumour"))
    cases = [replace(hot_case("a", lesion=slice(0)), label=unknown), hot_case("b")]
    assert [row["label"] for row in mrs.evaluate(Threshold, cases).cases] == ["normal", "tumour"]


def test_a_failed_case_is_labelled_as_the_others_are():
    cases = labelled("healthy", "high")
    cases[0] = replace(cases[0], channels={"pet": mrs.Volume(np.ones((2,) * 4), None)})
    rows = mrs.evaluate(Threshold, cases).cases
    assert [row["label"] for row in rows] == ["normal", "normal", "tumour", "tumour"]


def test_a_test_cohort_may_spell_the_grades_its_own_way():
    train = voxels("a", "normal", "low", "high")

    def accuracy(*labels, **options):
        return mrs.evaluate(Neighbour, train, test=voxels("b", *labels), **options)["neighbour"][
            "accuracy"
        ]

    assert accuracy("control", "LGG", "high-grade") == accuracy("healthy", "cancer", "tumor") == 1
    with pytest.raises(mrs.InputError, match="'abscess' is none"):
        accuracy("normal", "low", "abscess")
    assert accuracy("normal", "low", "abscess", order="normal,abscess,low,high") == 2 / 3


def test_only_ordered_classes_have_a_positive_one():
    assert mrs.train(Neighbour, voxels("a", "HGG", "LGG")).classes == ("lgg", "hgg")
    unordered = mrs.evaluate(Neighbour, voxels("a", "b", "a"))["neighbour"]
    assert "sensitivity" not in unordered
    assert unordered["recall_a"] == unordered["auc"] == 1


def test_a_label_that_the_outline_contradicts_is_reported(tmp_path):
    cases = [replace(hot_case("empty", lesion=slice(0)), label="tumour"), hot_case("b")]
    evaluation = mrs.evaluate(Threshold, cases, output=tmp_path)
    assert evaluation.provenance["contradicted"] == ["empty"]
    assert "whether there is a tumour in empty" in (tmp_path / "report.html").read_text("utf-8")


def test_a_missing_label_is_no_class():
    assert mrs.Case(label=float("nan")).label is None
