import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from napari_mrs import Grid, InputError
from napari_mrs.volumes import majority_labels, resample, resample_labels


def cubic(shape, spacing=1.0, origin=0.0):
    affine = np.diag([spacing] * 3 + [1.0])
    affine[:3, 3] = origin
    return Grid(shape, affine)


def oblique(rng, shape, spacing):
    affine = np.eye(4)
    affine[:3, :3] = Rotation.random(rng=rng).as_matrix() * spacing
    affine[:3, 3] = rng.normal(size=3) - affine[:3, :3] @ shape / 2
    return Grid(shape, affine)


def centres(grid):
    return grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("seed", range(4))
def test_oblique_grids_agree_with_scipy(seed, order):
    rng = np.random.default_rng(seed)
    source, target = oblique(rng, (9, 12, 7), (2, 2, 3)), oblique(rng, (20, 17, 22), (1, 1.5, 1.2))
    image = np.asarray(rng.random(source.shape), order=order)
    labels = np.asarray(rng.integers(1, 5, source.shape), order=order, dtype=">i2")
    where = np.moveaxis(source.to_indices(centres(target)), -1, 0)
    nearest = ndimage.map_coordinates(labels, where, order=0, mode="grid-constant")
    linear = ndimage.map_coordinates(image, where, order=1, mode="nearest")
    assert 0 < np.count_nonzero(nearest) < nearest.size
    np.testing.assert_array_equal(resample_labels(labels, source, target), nearest)
    np.testing.assert_allclose(
        resample(image, source, target), np.where(nearest, linear, np.nan), atol=1e-6
    )


def test_data_reach_half_a_voxel_beyond_the_last_centre():
    image = np.array([10.0, 20.0]).reshape(2, 1, 1)
    target = Grid((10, 1, 1), cubic((), 1.0, (-2.5, 0, 0)).affine)
    values = resample(image, cubic((2, 1, 1), 4.0), target).ravel()
    np.testing.assert_array_equal(
        values, [np.nan, 10, 10, 11.25, 13.75, 16.25, 18.75, 20, 20, np.nan]
    )


@pytest.mark.parametrize("missing", [np.nan, np.inf])
def test_a_gap_neither_grows_nor_taints_its_neighbours(missing):
    source = cubic((6, 6, 6), 2.0)
    image = np.full(source.shape, 7.0)
    image[2, 3, 3] = missing
    values = resample(image, source, source.with_spacing(1.0))
    assert np.isnan(values[4:6, 6:8, 6:8]).all()
    assert np.isclose(values, 7).sum() == values.size - 8


def test_a_coarse_voxel_is_the_mean_of_the_fine_ones_inside_it():
    source = cubic((15, 15, 15))
    image = np.random.default_rng(0).random(source.shape)
    blocks = image.reshape(3, 5, 3, 5, 3, 5).mean(axis=(1, 3, 5))
    np.testing.assert_allclose(resample(image, source, source.with_spacing(5)), blocks, atol=1e-6)


def test_averaging_moves_nothing():
    rng = np.random.default_rng(1)
    source, target = oblique(rng, (60, 60, 30), (1, 1, 2)), oblique(rng, (4, 4, 4), (5, 4, 3))
    slope = np.array([1.0, -2.0, 0.5])
    values = resample(centres(source) @ slope, source, target)
    np.testing.assert_allclose(values, centres(target) @ slope, atol=1e-4)


def test_grids_that_do_not_overlap_give_no_data():
    source, target = cubic((3, 3, 3)), cubic((3, 3, 3), origin=1e12)
    assert np.isnan(resample(np.ones(source.shape), source, target)).all()
    assert not resample_labels(np.ones(source.shape, bool), source, target).any()


def test_a_box_of_the_same_voxels_is_cut_out_and_one_that_overhangs_is_padded():
    source, image = cubic((6, 6, 6)), np.arange(216, dtype=np.float32).reshape(6, 6, 6)
    inner = resample(image, source, cubic((3, 3, 3), origin=(1, 2, 3)))
    assert np.shares_memory(inner, image)
    assert (inner == image[1:4, 2:5, 3:]).all()
    over = resample(image, source, cubic((3, 3, 3), origin=(-1, 0, 0)))
    assert np.isnan(over[0]).all()
    assert (over[1:] == image[:2, :3, :3]).all()


def test_a_scan_with_no_position_is_refused():
    with pytest.raises(InputError, match="no position"):
        resample(np.ones((2, 2, 2)), Grid((2, 2, 2)), cubic((3, 3, 3)))


@pytest.mark.parametrize("order", "CF")
def test_a_coarse_voxel_takes_the_commonest_painted_label_and_a_tie_none(order):
    source = cubic((9, 6, 3))
    labels = np.zeros(source.shape, np.uint8, order=order)
    labels[0, 0, :2], labels[1, 1, 1] = 2, 1
    labels[3, 0, 0], labels[4, 1, 1] = 1, 2
    labels[8, 5, 2] = 255
    coarse = majority_labels(labels, source, source.with_spacing(3))
    assert coarse[..., 0].tolist() == [[2, 0], [0, 0], [0, 255]]
