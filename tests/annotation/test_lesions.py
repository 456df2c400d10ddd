"""Editing lesions, on planted shapes."""

import numpy as np
import pytest
from scipy import ndimage

import napari_mrs as mrs
from napari_mrs.annotation import as_annotation, as_outline, fill_closed_by_stroke, mask_of_contours
from viewer_driving import dice, oblique_affine

SHAPE, SPACING = (60, 50, 24), np.array([1.0, 1.5, 3.0])
AFFINE = oblique_affine(SPACING, SHAPE)
GRID = mrs.Grid(SHAPE, AFFINE)


def ball(centre, mm):
    return mm**2 >= (((np.indices(SHAPE).T - centre) * SPACING) ** 2).sum(axis=-1).T


LARGE, SMALL = ball((18, 20, 10), 12), ball((45, 30, 14), 7)
FORMS = {
    "mask": mrs.Volume(LARGE | SMALL, AFFINE),
    "numbered floats": mrs.Volume(3.0 * LARGE + 200 * SMALL, AFFINE),
    "annotation": mrs.Volume(1 + (LARGE | SMALL).view("u1"), AFFINE, classes=("healthy", "tumour")),
}
BOTH = FORMS["mask"]


@pytest.mark.parametrize("form", FORMS)
def test_lesions_go_by_their_rows_in_any_form_of_labels(form):
    labels, before = FORMS[form], FORMS[form].array.copy()
    np.testing.assert_array_equal(mrs.without_lesions(labels, 1).array, SMALL)
    np.testing.assert_array_equal(mrs.only_lesions(labels, [1]).array, LARGE)
    renamed = mrs.reclassified(labels, "Node", 2)
    assert [row["class"] for row in mrs.measure(renamed)] == ["tumour", "node"]
    np.testing.assert_array_equal(as_outline(as_annotation(renamed)).array, LARGE + 2 * SMALL)
    np.testing.assert_array_equal(labels.array, before)


@pytest.mark.parametrize("mm", [1, 3, 4.5, -1.5, -4])
def test_growing_and_shrinking_agree_with_a_distance_transform(mm):
    apart = ndimage.distance_transform_edt(~LARGE if mm > 0 else LARGE, SPACING)
    expected = apart <= mm + 1e-6 if mm > 0 else apart > 1e-6 - mm
    np.testing.assert_array_equal(mrs.grown(BOTH, mm, 1).array, expected | SMALL)


def test_a_growing_lesion_keeps_its_classes_and_takes_no_other_lesions_voxels():
    halves = LARGE * (1 + (np.indices(SHAPE)[0] > 18))
    labels = mrs.Volume((halves + 3 * SMALL).astype("u1"), AFFINE, classes=("a", "b", "c"))
    grown = mrs.grown(labels, 20, 1).array
    np.testing.assert_array_equal(grown == 3, SMALL)
    assert (grown[2, 20, 10], grown[35, 20, 10]) == (1, 2)


def test_smoothing_removes_roughness_and_keeps_the_volume():
    rim = ball((18, 20, 10), 14) & ~ball((18, 20, 10), 10)
    rough = mrs.only_lesions(
        mrs.Volume(LARGE ^ (rim & (np.random.default_rng(0).random(SHAPE) < 0.3)), AFFINE), 1
    )
    smooth = mrs.smoothed(rough, 2).array > 0
    assert dice(smooth, LARGE) > 0.93 > dice(rough.array > 0, LARGE) + 0.04
    assert smooth.sum() == pytest.approx(rough.array.sum(), abs=2)


@pytest.mark.parametrize("axis", range(3))
def test_traced_rings_are_filled_between_and_another_lesion_is_not_joined(axis):
    drawn = np.zeros(SHAPE, bool)
    slices, whole = np.moveaxis(drawn, axis, 0), np.moveaxis(LARGE, axis, 0)
    used = np.flatnonzero(whole.any(axis=(1, 2)))
    for at in np.round(np.linspace(used[1], used[-2], 4)).astype(int):
        slices[at] = whole[at] & ~ndimage.binary_erosion(whole[at])
    filled = mrs.filled_between_slices(mrs.Volume(drawn | SMALL, AFFINE), axis).array > 0
    assert dice(filled & ~SMALL, LARGE) > 0.88
    assert len(mrs.measure(mrs.Volume(filled, AFFINE))) == 2


def test_only_the_gaps_of_the_chosen_lesion_are_filled():
    drawn = (LARGE | SMALL) & np.isin(np.indices(SHAPE)[2], (8, 11, 13, 15))
    drawn &= ~LARGE | (np.indices(SHAPE)[2] < 12)
    filled = mrs.filled_between_slices(mrs.Volume(drawn, AFFINE), lesions=1).array
    assert (filled[18, 20, 9], filled[45, 30, 14]) == (1, 0)


def test_contours_are_filled_on_their_slice_between_slices_or_through_all():
    square = np.array([(9.5, 9.5, 0), (19.5, 9.5, 0), (19.5, 14.5, 0), (9.5, 14.5, 0)])
    low, high = (GRID.to_ras(square + np.array([0, 0, k])) for k in (3, 8))
    blank, expected = mrs.Volume(np.zeros(SHAPE, bool), AFFINE), np.zeros(SHAPE, bool)
    for k, made in (
        (3, mrs.with_contour(blank, low)),
        (slice(3, 9), mask_of_contours([low, high], GRID)),
        (slice(None), mask_of_contours([low], GRID, through=True)),
    ):
        expected[10:20, 10:15, k] = True
        np.testing.assert_array_equal(made.array, expected)


def test_a_stroke_fills_what_it_closes_and_no_hole_that_was_there():
    before = np.zeros((30, 30, 3), np.uint8)
    before[2:10, 2:10, 1] = before[15:25, 15:25, 1] = 1
    before[4:8, 4:8, 1] = before[16:24, 16:25, 1] = 0
    after = before.copy()
    after[15:25, 24, 1] = after[5, 4:8, 1] = 1
    fill_closed_by_stroke(before, after, 2)
    assert (after[20, 20, 1], after[6, 6, 1]) == (1, 0)


def test_a_lesion_beyond_the_grid_extends_it():
    shifted = AFFINE.copy()
    shifted[:3, 3] = GRID.to_ras((30, -40, 0))
    joined = mrs.with_lesion(mrs.Volume(LARGE, AFFINE), mrs.Volume(SMALL, shifted), "node")
    rows = [*mrs.measure(mrs.Volume(LARGE, AFFINE)), *mrs.measure(mrs.Volume(SMALL, shifted))]
    for found, row in zip(mrs.measure(joined), rows, strict=True):
        for column in ("volume_ml", "centre_r_mm", "centre_a_mm", "centre_s_mm"):
            assert found[column] == pytest.approx(row[column])


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda: mrs.without_lesions(BOTH, 3), "from 1 to 2"),
        (lambda: mrs.only_lesions(BOTH, 0), "from 1 to 2"),
        (lambda: mrs.reclassified(BOTH, "healthy"), "class of lesion"),
        (lambda: mrs.grown(BOTH, float("nan")), "mm must"),
        (lambda: mrs.smoothed(BOTH, 0), "mm must"),
        (lambda: mrs.filled_between_slices(BOTH), "no gap"),
        (lambda: mrs.with_contour(BOTH, [(0, 0, 0), (1, 1, 1), (2, 2, 2)]), "not all in a line"),
        (lambda: mrs.grown(LARGE, 2), "expected a result or a label image"),
    ],
)
def test_bad_input_is_named(edit, message):
    with pytest.raises(mrs.InputError, match=message):
        edit()
