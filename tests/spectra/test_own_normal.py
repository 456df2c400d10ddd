"""Planted shares of three tissues, classified by the nearest centre."""

import numpy as np
import pytest
from scipy import ndimage

from napari_mrs import Prediction, Voxels
from napari_mrs.spectra import against_own_normal
from napari_mrs.spectra.neighbours import in_groups, neighbour_max, neighbour_sum

CENTRES = np.eye(3)
LESION = np.s_[3:6, 3:6]


def judged(low, high=0.0, person=0.0, order=None, noise=0.03):
    """Labels (10, 10) before and after, with -1 for doubt, and the reason for that doubt."""
    low, high = np.broadcast_to(low, (10, 10)), np.broadcast_to(high, (10, 10))
    normal = 1 - low - high
    rows = np.stack([normal * (1 - person), low + normal * person, high], -1).reshape(-1, 3)
    rows = rows + np.random.default_rng(0).normal(0, noise, rows.shape)
    centres = CENTRES if order is None else CENTRES[np.argsort(order)]

    def classify(rows):
        return Prediction(np.eye(3)[(rows @ centres.T).argmax(axis=1)])

    voxels = Voxels(rows, np.ones((10, 10, 1), bool), np.ones(3))
    found = against_own_normal(classify, centres, classify(rows), voxels, order)
    before, after = (p.probabilities.argmax(1) for p in (classify(rows), found))
    if found.unfamiliar is not None:
        after[found.unfamiliar] = -1
    return before.reshape(10, 10), after.reshape(10, 10), found.doubt


def planted(share, where=LESION, elsewhere=0.0):
    shares = np.full((10, 10), elsewhere)
    shares[where] = share
    return shares


def test_an_unusual_healthy_person_is_normal_throughout():
    before, after, _ = judged(0, person=0.45, noise=0.06)
    assert in_groups(before[..., None] == 1).any()
    assert not after.any()


@pytest.mark.parametrize("person", [-0.3, 0, 0.45])
@pytest.mark.parametrize("where", [LESION, np.s_[:7]], ids=["3×3", "most"])
def test_a_tumour_keeps_its_extent_in_any_person(person, where):
    assert np.array_equal(judged(planted(1, where), person=person)[1], planted(1, where))


@pytest.mark.parametrize(("person", "right"), [(-0.3, {1}), (0, {1}), (0.45, {1, -1})])
def test_two_voxels_of_tumour_are_never_called_normal(person, right):
    assert set(judged(planted(1, np.s_[4:6, 4]), person=person)[1][4:6, 4]) <= right


def test_a_stray_voxel_keeps_its_class():
    assert np.array_equal(judged(0, planted(0.8, (4, 4)))[1], planted(2, (4, 4)))


def test_a_grid_within_a_tumour_is_tumour():
    assert (judged(0.95)[1] == 1).all()
    assert (judged(0.1, 0.9)[1] == 2).all()


def test_a_grid_that_is_evenly_in_between_is_in_doubt():
    _, after, doubt = judged(0.6)
    assert np.mean(after == -1) > 0.9
    assert "no normal tissue" in doubt


def test_a_tumour_that_its_person_hides_is_in_doubt_and_not_normal():
    before, after, doubt = judged(planted(0.58), person=-0.5)
    assert not before.any()
    assert np.array_equal(after, planted(-1))
    assert "stand out" in doubt


def test_a_tumour_on_the_way_to_the_next_grade_is_in_doubt():
    _, after, doubt = judged(planted(0.58), planted(0.42))
    assert np.mean(after[LESION] == -1) > 0.7
    assert "between their grade and the next" in doubt
    assert np.array_equal(judged(planted(0.8), planted(0.2))[1], planted(1))


def test_clusters_may_come_in_any_order():
    order = np.array([2, 0, 1])
    after = judged(planted(1), person=0.45, order=order, noise=0.06)[1]
    assert np.array_equal(after, order[planted(1).astype(int)])


def test_neighbourhoods_agree_with_scipy():
    values = np.random.default_rng(0).random((5, 4, 3))
    np.testing.assert_allclose(
        neighbour_sum(values), ndimage.convolve(values, np.ones((3, 3, 3)), mode="constant")
    )
    np.testing.assert_array_equal(neighbour_max(values), ndimage.maximum_filter(values, 3))
    parts = ndimage.label(values > 0.7)[0]
    grouped = (np.bincount(parts.ravel())[parts] > 1) & (parts > 0)
    np.testing.assert_array_equal(in_groups(values > 0.7), grouped)
