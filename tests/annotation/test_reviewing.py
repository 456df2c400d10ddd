"""Thresholds, uncertainty, and accepting a result."""

import numpy as np
import pytest

import napari_mrs as mrs
from napari_mrs import phantoms
from napari_mrs.annotation.editing import blank_labels
from napari_mrs.annotation.reviewing import accepted, next_to_label, uncertainty


def result_of(tumour):
    """A result on 2 mm voxels with these probabilities of tumour."""
    probabilities = np.stack([1 - tumour, tumour], axis=-1).astype(np.float32)
    labels = np.where(np.isnan(tumour), 0, 1 + (tumour > 0.5)).astype(np.uint8)
    left_out = (labels == 0).astype(np.uint8)
    affine, classes = np.diag([2.0, 2, 2, 1]), ("normal", "tumour")
    return mrs.Result(
        "r", classes, labels, probabilities, left_out, affine, "tumour", "", lesions=[]
    )


def test_a_threshold_moves_labels_lesions_and_verdict():
    tumour = np.zeros((8, 8, 8))
    tumour[:2, :2, :2], tumour[5:, 5:, 5:], tumour[4, 0, 0] = 0.9, 0.4, np.nan
    result = result_of(tumour)
    np.testing.assert_array_equal(mrs.thresholded(result, 0.5).labels, result.labels)
    lenient, strict = mrs.thresholded(result, 0.3), mrs.thresholded(result, 0.95)
    assert [row["volume_ml"] for row in lenient.lesions] == pytest.approx([0.216, 0.064])
    assert (strict.verdict, strict.lesions, strict.labels[4, 0, 0]) == ("normal", [], 0)
    assert mrs.class_volumes(lenient)[1] == pytest.approx(
        {"class": "tumour", "voxels": 35, "volume_ml": 0.28}
    )
    np.testing.assert_array_equal(result.probabilities[..., 1], tumour.astype(np.float32))


def test_the_next_voxel_is_in_a_doubtful_patch_that_is_not_painted():
    tumour = np.zeros((12, 12, 12))
    tumour[0, 5, 5], tumour[2:5, 2:5, 2:5], tumour[7:10, 7:10, 7:10] = 0.5, 0.45, 0.4
    result = result_of(tumour)
    assert uncertainty(result)[[0, 3, 11], [5, 3, 0], [5, 3, 0]] == pytest.approx([1, 0.9, 0])
    assert next_to_label(result) == (3, 3, 3)
    labels = blank_labels(result, result.classes)
    labels.array[3, 3, 3] = 1
    assert next_to_label(result, labels) == (8, 8, 8)


def test_strokes_overrule_an_accepted_result():
    result = result_of(np.full((4, 4, 4), 0.9))
    labels = mrs.Volume(np.zeros((8, 8, 8), np.uint8), np.eye(4), classes=result.classes)
    labels.array[2, 2, 2] = 1
    annotation = accepted(result, labels)
    assert np.argwhere(annotation.array == 1).tolist() == [[1, 1, 1]]
    assert np.count_nonzero(annotation.array == 2) == 63
    assert (result.labels == 2).all()


def test_no_threshold_calls_a_scan_normal_of_which_little_was_read():
    noise, affine = (
        np.random.default_rng(0).uniform(0.8, 1.2, (40, 40, 40)),
        np.diag([4.0, 4, 4, 1]),
    )
    pet = mrs.Volume(noise.astype(np.float32), affine, unit="SUV")
    pet.array[15:21, 15:21, 30:36] = 12
    slab = mrs.Volume(noise[..., :12] * 300, affine)
    result = mrs.apply("sfcm", mrs.Case(channels={"t1": slab, "pet": pet}))
    assert result.verdict == "undetermined" and "of pet lies within t1" in result.grounds
    assert mrs.thresholded(result, 0.6).grounds == result.grounds


def test_grades_count_together_under_a_threshold_as_they_do_in_the_map(tmp_path):
    model = mrs.train("smm", phantoms.single_voxels(counts=(6, 6, 6)))
    result = mrs.load_result(mrs.save(mrs.apply(model, phantoms.brain()), tmp_path / "result"))
    np.testing.assert_array_equal(mrs.thresholded(result, 0.5).labels, result.labels)
    voxel = tuple(np.argwhere(result.labels)[0])
    result.probabilities[voxel] = 0.4, 0.35, 0.25
    assert [mrs.thresholded(result, level).labels[voxel] for level in (0.59, 0.61)] == [2, 1]
