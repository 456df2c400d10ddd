"""Models of the methods that are new since 0.1.0, or whose stored state has a new version."""

from pathlib import Path

import numpy as np
import pytest

import napari_mrs as mrs
from napari_mrs import phantoms

FOLDER = Path(__file__).parent / "version2"


def test_dwt_still_classifies_with_sharp_memberships():
    model = mrs.load_model(FOLDER / "dwt.mrsmodel")
    cases = phantoms.single_voxels(counts=(8, 0, 8), seed=3)
    results = [mrs.apply(model, case) for case in cases]
    assert np.mean([r.verdict == c.label for r, c in zip(results, cases, strict=True)]) >= 0.75
    assert np.nanmedian([result.probabilities.max() for result in results]) > 0.8


@pytest.mark.parametrize(("grade", "verdict"), [("normal", "normal"), ("low", "tumour")])
def test_cni_still_tells_tumour(grade, verdict):
    model = mrs.load_model(FOLDER / "cni.mrsmodel")
    assert mrs.apply(model, phantoms.brain(grade=grade, seed=3)).verdict == verdict


@pytest.mark.parametrize("name", ["svm", "trees"])
def test_a_model_of_images_still_finds_lesions(name):
    model, case = mrs.load_model(FOLDER / f"{name}.mrsmodel"), phantoms.prostate(seed=3)
    marked, true = mrs.apply(model, case).labels == 2, case.truth["truth"].array > 0
    assert 2 * (marked & true).sum() / (marked.sum() + true.sum()) > 0.7
