import numpy as np
import pytest
from skimage.draw import polygon2mask

from napari_mrs.volumes import trace_contours


@pytest.mark.parametrize("seed", range(10))
def test_contours_enclose_the_voxels_and_their_area_with_no_need_to_subtract_holes(seed):
    rng = np.random.default_rng(seed)
    mask = rng.random((3, 17, 21)) < rng.uniform(0.3, 0.95)
    covered, area = np.zeros(mask.shape, int), 0
    for points in trace_contours(mask):
        (plane,), (y, x) = set(points[:, 0]), points[:, 1:].T
        covered[int(plane)] += polygon2mask(mask.shape[1:], points[:, 1:])
        area += (x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2
    assert np.array_equal(covered, mask)
    assert area == pytest.approx(mask.sum(), rel=0.02)


def test_a_ring_has_one_contour_and_an_island_in_its_hole_another():
    mask = np.ones((1, 7, 7), bool)
    mask[0, 1:-1, 1:-1], mask[0, 3, 3] = False, True
    ring, island = trace_contours(mask)
    assert (len(ring), len(np.unique(ring, axis=0)), len(island)) == (12, 12, 4)
    assert not list(trace_contours(0 * mask))
