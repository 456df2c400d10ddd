"""Lists of classes, and filling between slices."""

import numpy as np
import pytest

import napari_mrs as mrs
from napari_mrs.annotation.editing import class_names, filled_between, with_classes
from viewer_driving import dice


def test_known_classes_sort_themselves_and_others_keep_their_order():
    assert class_names(" Tumour; normal,") == ("normal", "tumour")
    assert class_names("oedema, normal, core") == ("normal", "oedema", "core")
    with pytest.raises(mrs.InputError, match="two classes"):
        class_names("tumour, Tumour")


def test_strokes_follow_their_class_when_the_list_changes():
    labels = mrs.Volume(np.array([[0, 1, 2]], np.uint8), None, classes=("normal", "high"))
    assert with_classes(labels, "normal, low, high").array.ravel().tolist() == [0, 1, 3]
    assert with_classes(labels, "normal, core").array.ravel().tolist() == [0, 1, 2]
    with pytest.raises(mrs.InputError, match="high is painted"):
        with_classes(labels, "normal, a, b")


@pytest.mark.parametrize("axis", range(3))
def test_filling_recovers_a_slanted_cone_from_a_few_slices(axis):
    i, j, k = np.indices((60, 50, 21))
    cone = ((i - 12 - 1.5 * k) ** 2 + (j - 25) ** 2 < (4 + 0.4 * k) ** 2).astype(np.uint8)
    cone[(j > 25) & (cone > 0)] = 2
    drawn = np.where(k % 10 == 0, cone, 0)
    filled = filled_between(mrs.Volume(np.moveaxis(drawn, 2, axis), np.eye(4)), axis).array
    filled = np.moveaxis(filled, axis, 2)
    assert min(dice(filled == zone, cone == zone) for zone in (1, 2)) > 0.9
    np.testing.assert_array_equal(filled[..., ::10], cone[..., ::10])
