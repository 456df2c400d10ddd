import numpy as np
import pytest
from scipy import ndimage

import napari_mrs as mrs
from napari_mrs.volumes import agreement

SPACING = (1, 1.5, 3)


def lesions(mask, affine=None):
    return mrs.find_lesions(mrs.Volume(mask, np.diag([*SPACING, 1]) if affine is None else affine))


@pytest.mark.parametrize("seed", range(3))
def test_scores_equal_those_from_distance_transforms(seed):
    rng = np.random.default_rng(seed)
    a, b = (ndimage.gaussian_filter(rng.normal(size=(20, 18, 9)), 2) > 0.02 for _ in range(2))
    rims = [mask & ~ndimage.binary_erosion(mask) for mask in (a, b)]
    ways = [ndimage.distance_transform_edt(~to, SPACING)[of] for of, to in (rims, rims[::-1])]
    assert agreement(lesions(a), lesions(b)) == pytest.approx(
        {
            "dice": 2 * (a & b).sum() / (a.sum() + b.sum()),
            "mean_surface_mm": np.concatenate(ways).mean(),
            "hausdorff_95_mm": max(np.percentile(way, 95) for way in ways),
        }
    )


def test_what_lies_beyond_the_coarser_grid_still_counts():
    coarse = np.diag([2.0, 2, 2, 1])
    coarse[:3, 3] = 0.5
    whole, half = lesions(np.ones((8, 4, 4)), np.eye(4)), lesions(np.ones((2, 2, 2)), coarse)
    assert agreement(whole, half) == agreement(half, whole)
    assert agreement(whole, half)["dice"] == pytest.approx(2 / 3)
    assert agreement(whole, half)["hausdorff_95_mm"] == 4


def test_a_missed_lesion_has_no_distance_and_two_empty_outlines_no_dice():
    some, none = lesions(np.ones((2, 2, 2))), lesions(np.zeros((2, 2, 2)))
    assert list(agreement(some, none).values()) == [0, None, None]
    assert agreement(none, none)["dice"] is None
