"""svm, taught by paint."""

import numpy as np
import pytest

import napari_mrs as mrs
from napari_mrs.pipeline.applying import explain
from napari_mrs.pipeline.features import extract
from sfcm_cases import (
    SHAPE,
    SPACING,
    ball,
    case_of,
    dice,
    marked,
    noisy,
    painted,
    pet_case,
    strokes,
)

LESION = ball((30, 34, 33), 15)
PAINT = strokes(LESION, np.ones(SHAPE, dtype=bool), SPACING, seed=0)


@pytest.mark.parametrize("published", [False, True])
def test_six_strokes_outline_a_lesion(published):
    result = mrs.apply(
        "svm", painted(pet_case(LESION), PAINT), published=published, spacing_mm=None
    )
    assert dice(marked(result), LESION) > 0.9


def test_a_channel_needs_no_direction():
    case = painted(case_of(t2=noisy(100 - 40 * LESION, 10)), PAINT)
    assert dice(marked(mrs.apply("svm", case)), LESION) > 0.85


def test_paint_overrules_the_clustering():
    bladder = ball((64, 36, 33), 5)
    case = case_of(pet=noisy(1 + 5 * (LESION | bladder), 0.2), t2=noisy(100 + 90 * bladder, 10, 1))
    paint = PAINT * ~bladder
    paint[30:35, 17:19, 11] = 1
    found = marked(mrs.apply("svm", painted(case, paint)))
    assert found[bladder].mean() < 0.05
    assert found[LESION].mean() > 0.9


def test_any_number_of_classes_is_learnt():
    truth = 1 + ball((40, 36, 36), 50) + 1 * ball((40, 36, 36), 12)
    case = case_of(flair=noisy(np.choose(truth - 1, [100, 170, 40]), 10))
    paint = np.zeros_like(truth)
    paint[:, 18, 12] = truth[:, 18, 12]
    classes = ("normal", "oedema", "necrosis")
    result = mrs.apply("svm", painted(case, paint, classes), order=classes)
    assert result.classes == classes
    assert min(dice(result.labels == value, truth == value) for value in (1, 2, 3)) > 0.85


@pytest.mark.parametrize("method", ["svm", "sfcm", "sfcm-svm"])
def test_the_explanation_names_the_channel_that_decided(method):
    case = painted(case_of(t1=noisy(5, 1, 1), pet=noisy(1 + 4 * LESION, 0.2)), PAINT)
    model = mrs.train(method, [case])
    bars = explain(model, extract(case, model.method), (15, 17, 11)).series[0]
    assert bars.x[1] == f"pet = {case.channels['pet'].array[15, 17, 11]:.3g}"
    assert bars.y[1] > 3 * abs(bars.y[0])
