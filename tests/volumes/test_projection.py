import numpy as np
import pytest

from napari_mrs.volumes import Projection

IMAGE = np.random.default_rng(0).random((7, 20, 30))


def test_from_the_front_and_the_side_it_is_the_maximum_along_an_axis():
    for degrees, axis in ((0, 1), (90, 2)):
        picture = Projection(IMAGE.shape, np.full(3, 2.0), degrees).of(Projection.stacked(IMAGE))
        np.testing.assert_array_equal(picture, IMAGE.max(axis=axis))


@pytest.mark.parametrize("degrees", range(0, 360, 35))
def test_one_hot_voxel_shows_where_it_should_and_is_found_again(degrees):
    image, spacing = IMAGE.copy(), np.array([3.0, 2, 4])
    image[4, 3, 25], image[0, 0, 0] = 9, np.nan
    view, stacked = Projection(image.shape, spacing, degrees), Projection.stacked(image)
    ((row, column),) = np.argwhere(view.of(stacked) == 9)
    expected = view.sideways_mm((3 - 9.5) * 2, (25 - 14.5) * 4)
    assert view.first_mm + column * view.column_mm == pytest.approx(expected, abs=2.01)
    assert view.hottest(stacked, slice(row - 1, row + 2), slice(column, column + 2)) == (4, 3, 25)
