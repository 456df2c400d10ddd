import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import napari_mrs as mrs
from dicom_images import OBLIQUE
from napari_mrs.maps.registration import carry_outline, on_grid, register

SHAPE = (56, 44, 20)
TEXTURE = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=SHAPE), (3, 2.5, 1.5))
TEXTURE /= TEXTURE.std()
FIXED = mrs.Volume(TEXTURE, OBLIQUE, name="t2")


def apart_mm(one, other):
    return np.linalg.norm(one.grid.corners - other.grid.corners, axis=1).max()


def dice(one, other):
    return 2 * np.count_nonzero(one & other) / (np.count_nonzero(one) + np.count_nonzero(other))


def test_a_nudge_moves_the_image_and_keeps_its_voxels():
    volume = mrs.Volume(TEXTURE[:3, :3, :3], np.eye(4))
    nudged = register(volume, FIXED, shift_mm=(10, 0, 0), turn_deg=(0, 0, 90), automatic=False)
    assert nudged.array is volume.array
    np.testing.assert_allclose(nudged.grid.to_ras([(1, 1, 1), (2, 1, 1)]), [(11, 1, 1), (11, 2, 1)])


@pytest.mark.parametrize("seed", range(3))
def test_planted_motion_is_undone_across_contrasts_and_grids(seed):
    rng = np.random.default_rng(seed)
    still = on_grid(replace(FIXED, array=np.cos(TEXTURE - 1)), FIXED.grid.with_spacing(2.2))
    still = replace(still, array=still.array + rng.normal(0, 0.05, still.grid.shape))
    shift, turn = rng.uniform(-5, 5, (2, 3))
    moved = register(still, FIXED, shift_mm=shift, turn_deg=turn, automatic=False)
    assert apart_mm(register(moved, FIXED), still) < 0.5 < 5 < apart_mm(moved, still)


def test_a_nudge_brings_a_distant_image_within_reach():
    far = register(FIXED, FIXED, shift_mm=(300, 0, 0), automatic=False)
    with pytest.raises(mrs.InputError, match=r"shift_mm=\(-300, -?0, -?0\)"):
        register(far, FIXED)
    assert apart_mm(register(far, FIXED, shift_mm=(-296, 2, 0)), FIXED) < 0.5


def test_a_mask_chooses_which_part_to_match():
    split = TEXTURE.copy()
    split[:24] = np.roll(TEXTURE, 3, axis=1)[:24]
    mask = np.zeros(SHAPE, bool)
    mask[3:16, 10:34, 4:16] = True
    moved = register(replace(FIXED, array=split), FIXED, mask=replace(FIXED, array=mask))
    np.testing.assert_allclose(
        FIXED.grid.to_indices(moved.grid.to_ras((9, 23, 9))), (9, 20, 9), atol=0.2
    )


@pytest.mark.parametrize("slices", [slice(0, 20), slice(9, 10)], ids=["stack", "one slice"])
def test_a_planted_warp_is_undone(slices):
    x, y, z = np.indices(SHAPE)[..., slices]
    source = [28 + 1.08 * (x - 28) + 2 * np.sin(y / 7), y + 2 * np.cos(x / 9) + 1, z]
    lesion = np.zeros(SHAPE, np.uint8)
    lesion[18:30, 14:22, 6:13] = 3
    affine = FIXED.grid.cropped(np.s_[:, :, slices]).affine
    stain = -ndimage.map_coordinates(TEXTURE, source, order=1, mode="nearest")
    drawn = ndimage.map_coordinates(lesion, source, order=0)
    carried = carry_outline(
        mrs.Volume(drawn, affine), mrs.Volume(stain, affine), FIXED, detail_mm=25
    )
    assert carried.grid.matches(FIXED.grid)
    planted = lesion[..., slices] == 3
    assert dice(drawn == 3, planted) < 0.85 < 0.92 < dice(carried.array[..., slices] == 3, planted)


def test_images_that_do_not_fix_the_motion_are_refused():
    limb = replace(FIXED, array=np.repeat(TEXTURE[..., :1], SHAPE[2], axis=2))
    unrelated = replace(FIXED, array=np.random.default_rng(1).normal(size=SHAPE))
    for moving, fixed in ((limb, limb), (unrelated, FIXED)):
        with pytest.raises(mrs.InputError, match="too few features in common"):
            register(moving, fixed)


def test_an_outline_is_not_carried_from_an_unrelated_image():
    other = ndimage.gaussian_filter(np.random.default_rng(5).normal(size=SHAPE), (3, 2.5, 1.5))
    with pytest.raises(mrs.InputError, match="place the image closer"):
        carry_outline(replace(FIXED, array=other > 0), replace(FIXED, array=other), FIXED)


def test_a_limb_at_any_angle_does_not_fix_the_motion():
    x, y, z = np.indices((44, 44, 44))
    limb = mrs.Volume(TEXTURE[:, :, 0][(x + z) // 2, y], np.diag([2, 2, 2, 1]))
    with pytest.raises(mrs.InputError, match="match about as well"):
        register(limb, limb)


def test_a_single_slice_is_moved_in_its_plane():
    plane = mrs.Volume(-TEXTURE[..., 9:10], FIXED.grid.cropped(np.s_[:, :, 9:10]).affine)
    shift = FIXED.affine[:3, :2] @ (3, -2)
    assert apart_mm(register(plane, FIXED, shift_mm=shift), plane) < 0.5


def test_pet_is_aligned_by_a_tumour_that_looks_like_muscle():
    x, y, z = np.indices((60, 60, 60)) - 29.5
    body, muscle = (np.hypot(x, 1.3 * y) + z / 6 + (z / 12) ** 2 < radius for radius in (26, 20))
    bone = np.hypot(x + 11, y - z / 8) < 4
    tumour = np.sqrt((x - 6) ** 2 + (y - 2) ** 2 + (z / 1.4) ** 2) < 9
    rng, tissues = np.random.default_rng(0), [tumour, bone, muscle, body]
    t1 = np.select(tissues, [0.36, 0.9, 0.3, 1]) + rng.normal(0, 0.02, x.shape)
    t1 = mrs.Volume(t1, np.diag([2, 2, 2, 1]))
    uptake = np.select(tissues, [8, 0.3, 0.7, 0.3]) * rng.normal(1, 0.5, x.shape)
    pet = on_grid(replace(t1, array=ndimage.gaussian_filter(uptake, 1.3)), t1.grid.with_spacing(4))
    back = register(pet, t1, shift_mm=(14, -9, 11), turn_deg=(5, -4, 8))
    points = np.array([(60, 60, 60), (80, 60, 40), (40, 75, 80)])
    errors = back.grid.to_ras(pet.grid.to_indices(points)) - points
    assert np.linalg.norm(errors, axis=1).max() < 2
    assert 0 < back.header["motion_error_mm"] < 2


@pytest.mark.parametrize("case", ["STS_001", "STS_006", "STS_014"])
def test_a_limb_that_lay_otherwise_in_each_scanner_is_refused(data, case):
    folder = data / "imaging/sarcoma" / case
    with pytest.raises(mrs.InputError, match="too few features in common"):
        register(folder / "pet.nii.gz", folder / "t1.nii.gz")


def test_a_blank_image_is_refused():
    with pytest.raises(mrs.InputError, match="blank"):
        register(replace(FIXED, array=np.ones(SHAPE)), FIXED)


def test_registration_can_be_cancelled():
    def stop(*_):
        raise mrs.Cancelled

    with mrs.watching(stop), pytest.raises(mrs.Cancelled):
        register(FIXED, FIXED)


def test_frames_are_resampled_and_labels_never_mixed():
    fine = FIXED.grid.with_spacing(1.3)
    series = on_grid(replace(FIXED, array=TEXTURE[..., None] * (1, 2), times=(0, 5)), fine)
    np.testing.assert_allclose(series.array[..., 1], 2 * on_grid(FIXED, fine).array, atol=1e-5)
    labels = on_grid(replace(FIXED, array=(TEXTURE > 0) * 4.0), fine, labels=True)
    assert np.unique(labels.array).tolist() == [0, 4]


def test_numba_and_simpleitk_are_not_loaded_until_they_are_needed():
    script = (
        "import sys, napari_mrs as mrs\n"
        "mrs.preprocess, mrs.adc_map, mrs.register, mrs.phantoms.brain, mrs.get_method('svm')\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"numba", "SimpleITK"}.isdisjoint(loaded)
