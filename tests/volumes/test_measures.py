from itertools import product

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

import napari_mrs as mrs

FACES = np.vstack([np.eye(3), -np.eye(3)]) / 2


def placed(spacing, turn_deg=(0, 0, 0), origin=(0, 0, 0)):
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_euler("xyz", turn_deg, degrees=True).as_matrix() * spacing
    affine[:3, 3] = origin
    return affine


def positions(grid):
    return grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1))


def measured(mask, affine, **channels):
    return mrs.measure(mrs.Volume(mask, affine), mrs.Case(channels=channels))


@pytest.mark.parametrize("seed", range(5))
def test_diameters_equal_the_farthest_pair_of_faces(seed):
    rng = np.random.default_rng(seed)
    affine = np.eye(4)
    affine[:3] += rng.uniform(-0.3, 0.3, size=(3, 4))
    outline = mrs.Volume(rng.random((12, 11, 10)) < 0.03 * (seed + 1) ** 2, affine)
    lesions = mrs.find_lesions(outline)
    for row in mrs.measure(lesions):
        voxels = np.transpose(lesions.voxels(row["lesion"]))

        def farthest(voxels, faces):
            return pdist(outline.grid.to_ras([v + f for v, f in product(voxels, faces)])).max()

        slices = [voxels[voxels[:, 2] == k] for k in set(voxels[:, 2])]
        axial = max(farthest(own, FACES[[0, 1, 3, 4]]) for own in slices)
        assert row["diameter_mm"] == pytest.approx(farthest(voxels, FACES))
        assert row["axial_diameter_mm"] == pytest.approx(axial)
        assert 0 < row["perpendicular_diameter_mm"] <= axial + 1e-6


@pytest.mark.parametrize("turn_deg", [(0, 0, 0), (0, 0, 33), (90, 0, 20)])
def test_the_diameters_of_an_ellipsoid_are_its_axes(turn_deg):
    affine = placed((0.5, 0.7, 0.6), turn_deg)
    grid = mrs.Grid((110, 110, 110), affine)
    at = positions(grid) - grid.to_ras((54, 54, 54))
    (row,) = measured(np.linalg.norm(at / (15, 8, 25), axis=-1) < 1, affine)
    found = [row[f"{which}diameter_mm"] for which in ("", "axial_", "perpendicular_")]
    assert found == pytest.approx([50, 30, 16], abs=0.8)


def test_the_perpendicular_diameter_is_a_line_through_the_lesion_and_not_its_shadow():
    x, y = np.indices((100, 100, 1))[:2] - 50
    crescent = (np.hypot(x, y) < 40) & (np.hypot(x, y) > 30) & (y > 20)
    (row,) = measured(crescent, np.eye(4))
    # Where the inner arc ends, the crescent is 13.2 thick. It is 20 high.
    assert row["perpendicular_diameter_mm"] == pytest.approx(13.2, abs=0.7)


@pytest.mark.parametrize("spacing", [(1, 1, 1), (4, 4, 3)])
def test_suv_peak_is_the_hottest_millilitre(spacing):
    affine, mask = placed(spacing), np.zeros((31, 31, 31), bool)
    mask[10:21, 10:21, 10:21] = True
    pet = np.full(mask.shape, 2.0)
    pet[15, 15, 15] += 5000 / np.prod(spacing)
    (row,) = measured(mask, affine, pet=mrs.Volume(pet, affine))
    assert row["pet_suvpeak"] == pytest.approx(7, rel=0.03)


def test_the_sphere_of_suv_peak_reaches_beyond_a_small_lesion():
    mask = np.zeros((21, 21, 21), bool)
    mask[8:13, 8:13, 8:13] = True
    (row,) = measured(mask, np.eye(4), pet=mrs.Volume(1.0 + 8 * mask, np.eye(4)))
    assert row["pet_suvpeak"] == pytest.approx(2, rel=0.01)


@pytest.mark.parametrize("spacing", [(4, 4, 3.3), (0.6, 0.7, 0.9)])
def test_a_channel_on_another_grid_gives_its_own_voxels_whose_centres_are_inside(spacing):
    rng = np.random.default_rng(0)
    grid = mrs.Grid((30, 30, 12), placed((1, 1, 3), (10, 0, 5), (-15, -15, -15)))
    mask = np.linalg.norm(positions(grid) / (12, 9, 11), axis=-1) < 1
    shape = (60 // np.array(spacing)).astype(int)
    pet = mrs.Volume(rng.random(shape), placed(spacing, (-5, 8, 0), (-30, -30, -30)))
    at = np.rint(grid.to_indices(positions(pet.grid))).astype(int)
    held = ((at >= 0) & (at < grid.shape)).all(axis=-1)
    values = pet.array[held][mask[*at[held].T]]
    (row,) = measured(mask, grid.affine, pet=pet)
    volume = mask.sum() * 0.003
    direct = {"mean": values.mean(), "min": values.min(), "max": values.max(), "sd": values.std()}
    direct |= {"median": np.median(values), "tlg": values.mean() * volume, "coverage": 1}
    assert {what: row[f"pet_{what}"] for what in direct} == pytest.approx(direct)
    assert row["volume_ml"] == pytest.approx(volume)


def test_a_lesion_between_the_centres_of_a_channel_takes_the_voxels_that_hold_it():
    mask = np.zeros((30, 30, 30), bool)
    mask[3:7, 11, 11] = mask[18:23, 18:23, 18:23] = True
    pet = np.zeros((3, 3, 3))
    pet[0, 1, 1], pet[1, 1, 1], pet[2, 2, 2] = 2, 6, 9
    large, small = measured(mask, np.eye(4), pet=mrs.Volume(pet, placed(10, origin=0.7)))
    assert (large["pet_mean"], small["pet_mean"], small["pet_max"]) == (9, 3, 6)
    assert small["pet_tlg"] == pytest.approx(0.012)


def test_where_a_channel_ends_inside_a_lesion_only_the_covered_part_counts():
    mask = np.ones((10, 10, 10), bool)
    (row,) = measured(mask, np.eye(4), pet=mrs.Volume(np.full((10, 10, 4), 5.0), np.eye(4)))
    assert (row["pet_mean"], row["pet_coverage"], row["pet_tlg"]) == pytest.approx((5, 0.4, 2))


def test_without_a_position_only_the_channels_are_measured():
    (row,) = measured(np.ones((2, 2, 2)), None, pet=mrs.Volume(np.ones((2, 2, 2)), None))
    assert (row["volume_ml"], row["pet_tlg"], row["pet_mean"]) == (None, None, 1)
