"""The built-in engine recovers planted lesions."""

import numpy as np
import pytest
from scipy import ndimage

import napari_mrs as mrs
from napari_mrs_outline.engine import Contrast
from napari_mrs_outline.filters import blurred
from planted_lesions import ball, case_of, centred_grid, dice, holds, image_of, positions, rectangle

GRID = centred_grid()


@pytest.mark.parametrize("normal", range(3))
@pytest.mark.parametrize("depth_mm", [8, 32])
def test_the_images_tell_how_far_a_lesion_goes_from_a_rectangle_in_any_plane(normal, depth_mm):
    lesion = ball(GRID, np.where(np.arange(3) == normal, depth_mm, 15))
    assert dice(mrs.outline(case_of(lesion, GRID), rectangle(normal=normal)), lesion) > 0.93


@pytest.mark.parametrize(("name", "contrast"), [("scan", 2), ("scan", -2), ("adc", -2), ("pet", 2)])
@pytest.mark.parametrize("prompts", [{"box": rectangle(18)}, {"inside": (3, 3, 0)}])
def test_a_bright_or_dark_lesion_with_or_without_a_direction(name, contrast, prompts):
    lesion = ball(GRID, (18, 12, 20)) | ball(GRID, (10, 18, 12))
    channels = {name: image_of(lesion, GRID, contrast), "noise": image_of(lesion, GRID, 0, seed=1)}
    assert dice(mrs.outline(mrs.Case(channels=channels), **prompts), lesion) > 0.92


@pytest.mark.parametrize("radius", [5, 12, 40])
def test_a_lone_click_finds_the_size(radius):
    lesion = ball(GRID, radius)
    assert dice(mrs.outline(case_of(lesion, GRID), inside=(radius / 3, 0, 0)), lesion) > 0.9


@pytest.mark.parametrize("limb_mm", [28, 45])
def test_a_lone_click_takes_the_lesion_and_not_the_limb_about_it(limb_mm):
    limb, lesion = ball(GRID, (limb_mm, limb_mm, np.inf)), ball(GRID, 12, (10, 0, 0))
    pet = mrs.Volume(image_of(limb + 1.5 * lesion, GRID).array - 9, GRID.affine)
    assert dice(mrs.outline(mrs.Case(channels={"pet": pet}), inside=(10, 0, 0)), lesion) > 0.9


@pytest.mark.parametrize("size_mm", [(120, 120, 16), (120, 120, 60)])
def test_a_lesion_that_the_scan_cuts_is_found_whole(size_mm):
    grid, centre = centred_grid(size_mm=size_mm), (0, 0, size_mm[2] / 4)
    lesion = ball(grid, 36, centre)
    assert dice(mrs.outline(case_of(lesion, grid), inside=centre), lesion) > 0.9


@pytest.mark.parametrize("radius", [41, 44, 47])
def test_an_outline_ends_where_the_scan_does(radius):
    grid = centred_grid((1, 1, 1), (120, 120, 40))
    lesion = ball(grid, radius)
    drawn = mrs.outline(case_of(lesion, grid), rectangle(radius))
    assert drawn.grid.matches(grid)
    assert dice(drawn, lesion) > 0.95


def test_a_box_in_three_dimensions():
    lesion = ball(GRID, (20, 12, 26))
    assert dice(mrs.outline(case_of(lesion, GRID), [(-20, -12, -26), (20, 12, 26)]), lesion) > 0.95


def test_a_necrotic_core_belongs_to_the_lesion():
    lesion = ball(GRID, 24)
    drawn = mrs.outline(case_of(lesion & ~ball(GRID, 14), GRID), rectangle(24))
    assert dice(drawn, lesion) > 0.95
    assert drawn.array[ball(GRID, 14)].all()


def test_a_touching_organ_beyond_the_rectangle_stays_out():
    lesion = ball(GRID)
    drawn = mrs.outline(case_of(lesion | ball(GRID, 15, (28, 0, 0)), GRID), rectangle())
    assert dice(drawn, lesion) > 0.9


def test_with_nothing_to_see_a_rectangle_gives_about_its_ball():
    flat = mrs.Volume(np.full(GRID.shape, 7, dtype=np.float32), GRID.affine)
    assert dice(mrs.outline(flat, rectangle()), ball(GRID)) > 0.7
    assert holds(mrs.outline(flat, inside=(0, 0, 0)), (0, 0, 0))


def test_a_single_slice_and_a_single_voxel():
    thin = centred_grid((1, 1, 5), (80, 80, 5))
    assert dice(mrs.outline(case_of(ball(thin), thin), rectangle()), ball(thin)) > 0.93
    speck = mrs.outline(case_of(ball(GRID, 1), GRID), rectangle(1))
    assert holds(speck, (0, 0, 0))
    assert speck.array.sum() <= 7


def test_the_unit_of_a_channel_changes_nothing():
    image = image_of(ball(GRID), GRID, 1)
    drawn, again = (
        mrs.outline(mrs.Volume(image.array * gain, GRID.affine), rectangle(), [(17, 0, 0)])
        for gain in (1, 2.0**-20)
    )
    np.testing.assert_array_equal(drawn.array, again.array)


def test_a_coarse_pet_gives_a_smooth_outline_on_the_fine_channel():
    coarse, fine = centred_grid((5, 5, 5)), centred_grid((1, 1, 1), (70, 70, 70))
    uptake = ndimage.gaussian_filter(ball(coarse, 20) * 1.0, 0.7)
    channels = {"pet": image_of(uptake, coarse, 10), "t1": image_of(ball(fine), fine, 0)}
    drawn = mrs.outline(mrs.Case(channels=channels), rectangle(20))
    found = drawn.array > 0
    radii = np.linalg.norm(positions(fine)[found & ~ndimage.binary_erosion(found)], axis=1)
    assert radii.mean() == pytest.approx(19.5, abs=1.5)
    assert radii.std() < 0.8  # The PET's own voxels would give 1.4.


@pytest.mark.parametrize("is_inside", [True, False])
def test_one_click_mends_most_of_an_error_and_leaves_the_rest_alone(is_inside):
    body, lobe = ball(GRID, 20), ball(GRID, 10, (24, 0, 0))
    truth, marked = (body | lobe, body) if is_inside else (body, body | lobe)
    clicks = {"inside" if is_inside else "outside": (26, 0, 0)}
    drawn = mrs.outline(case_of(truth, GRID), start=mrs.Volume(marked, GRID.affine), **clicks)
    wrong = (drawn.array > 0) != truth
    assert wrong.sum() < 0.3 * (lobe & ~body).sum()
    assert not wrong[positions(GRID)[..., 0] < 10].any()


def test_the_same_prompts_give_the_same_outline_from_a_new_engine():
    class Again(Contrast):
        pass

    prompts = case_of(ball(GRID), GRID), rectangle(), [(17, 0, 0), (0, 16, 4)], [(13, 4, 0)]
    np.testing.assert_array_equal(
        mrs.outline(*prompts).array, mrs.outline(*prompts, engine=Again).array
    )


def test_the_blur_is_scipys_away_from_the_border():
    image = np.random.default_rng(0).random((30, 32, 34))
    middle = (slice(10, -10),) * 3
    expected = ndimage.gaussian_filter(image, 2, truncate=5)
    np.testing.assert_allclose(blurred(image, 2)[middle], expected[middle], atol=1e-5)
