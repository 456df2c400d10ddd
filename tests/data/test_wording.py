from dataclasses import replace

import numpy as np
import pytest

from napari_mrs.data import GRADE_CLASSES, LeftOut, Result, caveats_of, finding_of
from napari_mrs.pipeline import verdict_on

CLUSTERS = ("cluster 1", "cluster 2", "cluster 3")


def result(counts, verdict, classes=GRADE_CLASSES, sure=0.9, **fields):
    """`counts` are of the voxels left out and then of each class. A voxel is 0.43 mL."""
    labels = np.repeat(np.arange(len(counts)), counts).astype(np.uint8).reshape(-1, 1, 1)
    is_own = labels[..., None] == 1 + np.arange(len(classes))
    probabilities = np.where(is_own, sure, (1 - sure) / (len(classes) - 1))
    left_out = np.where(labels, 0, LeftOut.LOW_SNR)
    fields = {"affine": np.diag([10, 10, 4.3, 1]), "voxels": [{}]} | fields
    return Result(
        "p", classes, labels, probabilities, left_out, verdict=verdict, grounds="", **fields
    )


def of_images(counts, verdict, classes=("normal", "tumour")):
    return result(counts, verdict, classes, voxels=None, lesions=[{}, {}])


@pytest.mark.parametrize(
    ("given", "text"),
    [
        (
            result([9, 270, 5, 13], "high"),
            "High-grade pattern in 13 of 288 voxels (5.6 mL), mean probability 0.90",
        ),
        (
            result([0, 20], "normal", sure=1, affine=None),
            "Normal pattern in 20 of 20 voxels, mean probability over 0.99",
        ),
        (result([0, 0, 1], "low"), "Low-grade pattern, probability 0.90"),
        (result([0, 0, 1], "scca", ("muscle", "scca")), "Pattern of scca, probability 0.90"),
        (result([1], "undetermined"), "Indeterminate: low SNR"),
        (result([90, 3, 3], "undetermined"), "Indeterminate"),
        (result([0, 9, 0, 9], "undetermined", CLUSTERS), "2 clusters in 18 voxels, not graded"),
        (
            of_images([0, 900, 100], "tumour"),
            "Tumour pattern in 2 lesions (43 mL), mean probability 0.90",
        ),
        (
            of_images([0, 900, 7, 2], "high", GRADE_CLASSES),
            "High-grade pattern in 0.86 mL, mean probability 0.90",
        ),
        (of_images([5, 900], "normal"), "No lesion found"),
        (of_images([5, 900, 1], "normal"), "No lesion beyond single voxels"),
    ],
)
def test_a_verdict_reads_as_a_finding(given, text):
    assert str(finding_of(given)) == text


def test_caveats_are_the_grounds_that_the_finding_does_not_give():
    def caveats(labels):
        labels = np.reshape(labels, (-1, 1, 1))
        verdict, grounds = verdict_on(labels, LeftOut.LOW_SNR * (labels == 0), GRADE_CLASSES, True)
        return caveats_of(replace(result([0, 1], verdict), grounds=grounds))

    assert caveats([3]) == caveats([1] * 20 + [3, 3]) == ""
    assert caveats([3] + [1] * 20) == "The 1 of a higher grade each stand alone."
    assert caveats([0] * 20 + [1]) == "Only 1 of 21 voxels could be classified."
