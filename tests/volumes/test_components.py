import numpy as np
import pytest
from skimage.measure import label

import napari_mrs as mrs
from napari_mrs.volumes import lesions


def test_lesions_join_at_corners_and_the_largest_comes_first():
    mask = np.zeros((6, 6, 6), bool)
    mask[0, 0, 0] = mask[3, 3, 3] = mask[4, 4, 4] = True
    numbered, count = lesions(mask)
    assert (count, numbered[mask].tolist(), numbered.sum()) == (2, [2, 1, 1], 4)
    assert lesions(np.zeros((2, 2, 2), bool))[1] == 0


@pytest.mark.parametrize("by_value", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_lesions_are_the_components_of_scikit_image(seed, by_value):
    rng = np.random.default_rng(seed)
    shape = rng.choice([1, 2, 9, 14, 17], 3) if seed % 4 else (30, 35, 40)
    values = rng.integers(1, 3, shape) * (rng.random(shape) < rng.uniform(0.05, 0.4))
    values = values.astype(rng.choice(["u1", ">i2", "f4"])).transpose(rng.permutation(3))
    values = values[:: rng.choice([1, -1])]
    found = mrs.find_lesions(mrs.Volume(values, np.eye(4)), by_value=by_value)
    theirs, count = label(values.astype(int) if by_value else values > 0, return_num=True)
    ours = found.numbered()
    assert len(found) == count == len(np.unique((ours + 1000 * theirs)[values > 0]))
    assert np.array_equal(ours > 0, values > 0)
    assert (np.diff(np.bincount(ours.ravel())[1:]) <= 0).all()


def test_a_row_leads_to_its_voxels_and_back():
    values = np.zeros((6, 6, 6))
    values[0, 0, 0], values[3:5, 3, 3], values[5, 5, :] = 1, 1, np.nan
    found = mrs.find_lesions(mrs.Volume(values, np.eye(4)))
    assert np.transpose(found.voxels(1)).tolist() == [[3, 3, 3], [4, 3, 3]]
    assert [found.number_at(v) for v in [(4, 3, 3), (0, 0, 0), (1, 1, 1)]] == [1, 2, 0]
    with pytest.raises(IndexError, match="from 1 to 2"):
        found.voxels(0)
