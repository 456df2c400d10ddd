"""What the core promises of an outline, under engines that do nothing to help."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import napari_mrs as mrs
from napari_mrs.methods import outline_engines
from planted_lesions import (
    ball,
    case_of,
    centred_grid,
    dice,
    holds,
    image_of,
    positions,
    rectangle,
)

GRID = centred_grid()
LESION = ball(GRID)


class Deaf(mrs.OutlineEngine):
    """Thresholds the first channel, and ignores every prompt."""

    name = "deaf"

    def predict(self, inside, outside):
        return np.clip(np.nan_to_num(self.crop.images[0] - 10) / 4, 0, 1)


class Erratic(Deaf):
    """Answers a click with blobs all over the crop."""

    def predict(self, inside, outside):
        noise = np.random.default_rng(len(inside) + 9 * len(outside)).normal(
            size=self.crop.mask.shape
        )
        flipped = (ndimage.gaussian_filter(noise, 1) > 0.25) & (len(inside) + len(outside) > 0)
        return (super().predict(inside, outside) > 0.5) ^ flipped


def crops_seen(*arguments, **keywords):
    crops = []

    class Spy(Deaf):
        def __init__(self, crop):
            crops.append(crop)

    mrs.outline(*arguments, engine=Spy, **keywords)
    return crops


@pytest.mark.parametrize("engine", [Deaf, Erratic, "contrast"])
def test_every_click_holds_and_nothing_far_from_one_changes(engine):
    case, rng = case_of(LESION, GRID), np.random.default_rng(1)
    before = mrs.outline(case, rectangle(), engine=engine)
    inside, outside = rng.uniform((8, -9, -9), (24, 9, 9), (2, 3, 3))
    after = mrs.outline(case, rectangle(), inside, outside, engine=engine)
    assert all(holds(after, click) for click in inside)
    assert not any(holds(after, click) for click in outside)
    assert positions(GRID)[after.array != before.array][:, 0].min() > -8


def test_a_lesion_is_one_piece_until_another_is_clicked():
    near, far = (24, 0, 0), (-45, -45, 0)
    case = case_of(LESION | ball(GRID, 5, near) | ball(GRID, 8, far), GRID)
    for inside, pieces in (((), 1), ([near], 2), ([near, far], 3)):
        drawn = mrs.outline(
            case, rectangle(), inside, engine=Deaf if len(inside) < 2 else "contrast"
        )
        assert ndimage.label(drawn.array)[1] == pieces
    assert dice(drawn, LESION | ball(GRID, 5, near) | ball(GRID, 8, far)) > 0.85


def test_a_click_beyond_one_lesion_starts_none_that_swallows_it():
    organ, start = ball(GRID, 45), mrs.Volume(ball(GRID, 6, (-10, 0, 0)), GRID.affine)
    drawn = mrs.outline(
        case_of(organ, GRID), None, [(-3, 0, 0), (15, 0, 0)], start=start, engine=Deaf
    )
    assert holds(drawn, (15, 0, 0))
    assert not holds(drawn, (-35, 0, 0))


def test_the_mask_confines_all_but_a_click():
    half = positions(GRID)[..., 0] < 5
    case = case_of(LESION, GRID, mask=mrs.Volume(half * 0.99999997, GRID.affine))
    drawn = mrs.outline(case, rectangle(), engine=Deaf)
    assert dice(drawn, LESION & half) > 0.97
    assert not drawn.array[~half].any()
    assert dice(mrs.outline(case, rectangle(), [(10, 0, 0)], engine=Deaf), LESION) > 0.95
    beyond = replace(case, mask=mrs.Volume(positions(GRID)[..., 0] < -30, GRID.affine))
    assert dice(mrs.outline(beyond, rectangle(), engine=Deaf), LESION) > 0.95


@pytest.mark.parametrize("normal", range(3))
def test_a_rectangle_lies_in_an_oblique_scans_own_plane(normal):
    grid = centred_grid((1.5, 1.5, 3), turn_deg=(25, -10, 15))
    half = np.where(np.arange(3) == normal, 0, (20, 12, 9))
    corner = (grid.affine[:3, :3] / grid.spacing) @ half
    (crop,) = crops_seen(case_of(ball(grid), grid), [corner, -corner])
    np.testing.assert_allclose(np.diff(crop.box, axis=0)[0] * crop.spacing_mm, 2 * half, atol=1e-6)


@pytest.mark.parametrize(
    ("turn_deg", "half", "expected"),
    [
        ((25, -10, 15), (20, 16, 0), (40, 32, 0)),  # on a resliced view
        ((0, 0, 0), (20, 16, 1.5), (40, 32, 0)),  # as thick as its slice
        ((0, 0, 0), (20, 16, 6), (40, 32, 12)),
    ],
)
def test_other_boxes(turn_deg, half, expected):
    grid = centred_grid((1.5, 1.5, 3), turn_deg=turn_deg)
    (crop,) = crops_seen(case_of(ball(grid), grid), [half, np.negative(half)])
    np.testing.assert_allclose(np.diff(crop.box, axis=0)[0] * crop.spacing_mm, expected, atol=1e-6)


def test_the_order_of_channels_and_voxels_changes_nothing():
    coarse = centred_grid((4, 4, 4))
    channels = {"pet": image_of(ball(coarse), coarse), "t2": image_of(LESION, GRID, -2)}
    prompts = rectangle(14), [(17, 0, 0)], [(-13, 0, 0)]
    drawn = mrs.outline(mrs.Case(channels=channels), *prompts)
    assert drawn.grid.matches(GRID)
    turn = np.array([[0, -1, 0, GRID.shape[0] - 1], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    t2 = mrs.Volume(channels["t2"].array[::-1].swapaxes(0, 1), GRID.affine @ turn)
    again = mrs.outline(mrs.Case(channels={"T2": t2, "PET": channels["pet"]}), *prompts)
    assert (again.array.swapaxes(0, 1)[::-1] != drawn.array).sum() <= 2


def test_the_grid_grows_where_the_lesion_leaves_the_finest_channel():
    slab = centred_grid((1, 1, 2), (80, 80, 12))
    channels = {"pet": image_of(LESION, GRID), "t2": image_of(ball(slab), slab)}
    drawn = mrs.outline(mrs.Case(channels=channels), rectangle())
    np.testing.assert_allclose(drawn.grid.spacing, slab.spacing)
    assert dice(drawn, ball(drawn.grid)) > 0.9
    assert drawn.array.sum() * drawn.grid.voxel_ml == pytest.approx(14.1, rel=0.15)


def test_a_start_comes_back_exactly_and_is_corrected_only_at_the_click():
    rough = LESION & (np.random.default_rng(0).random(GRID.shape) < 0.9)
    marked = rough & (positions(GRID)[..., 0] < 6) | ball(GRID, 6, (-40, 30, 0))
    start = mrs.Volume(marked + np.uint8(1), GRID.affine, classes=("normal", "tumour"))
    case = case_of(LESION, GRID)
    np.testing.assert_array_equal(mrs.outline(case, start=start).array, marked)
    drawn = mrs.outline(case, inside=[(10, 0, 0)], start=start)
    assert holds(drawn, (10, 0, 0))
    assert positions(GRID)[drawn.array != marked][:, 0].min() > -8
    np.testing.assert_array_equal(start.array, marked + 1)


def test_the_patch_is_the_outline():
    case, start = case_of(LESION, GRID), mrs.Volume(ball(GRID, 6, (-40, 30, 0)), GRID.affine)
    patch = mrs.outline_patch(case, rectangle(), start=start)
    whole = start.array.copy()
    whole[patch.voxels] = patch.array
    np.testing.assert_array_equal(whole, mrs.outline(case, rectangle(), start=start).array)
    assert patch.array.size < 2.5 * LESION.sum()
    centre = mrs.Grid(patch.array.shape, patch.affine).to_ras(ndimage.center_of_mass(patch.array))
    np.testing.assert_allclose(centre, 0, atol=0.5)


def test_an_engine_is_kept_between_clicks_until_the_images_change():
    case, made = case_of(LESION, GRID), []

    class Counted(Deaf):
        def __init__(self, crop):
            made.append(crop)

    first = mrs.outline(case, rectangle(), engine=Counted)
    mrs.outline(case, rectangle(), outside=[(10, 0, 0)], engine=Counted)
    np.testing.assert_array_equal(mrs.outline(case, rectangle(), engine=Counted).array, first.array)
    assert len(made) == 1
    case.channels["scan"].array[30, 30, 30] = -50
    assert not holds(mrs.outline(case, rectangle(), engine=Counted), (0, 0, 0))


@pytest.mark.parametrize(
    ("prompts", "message"),
    [
        ({}, "nothing to outline"),
        ({"outside": [(0, 0, 0)]}, "nothing to outline"),
        ({"box": [(0, 0, 0)]}, "two opposite corners; got 1"),
        ({"box": [(0, 0, 0), (9, 0, 0)]}, "no area"),
        ({"box": rectangle(9, (0, 0, 300))}, r"\(0.0, 0.0, 300.0\) lies outside the scan"),
        ({"inside": [(0, 0, 300)]}, "outside the scan"),
        ({"inside": [(0, 0)]}, "three numbers"),
        ({"inside": [(0, 0, np.nan)]}, "three numbers"),
        ({"inside": "here"}, "three numbers"),
        ({"inside": (0, 0, 0), "outside": (0, 0, 0)}, "both inside and outside"),
        ({"inside": (0, 0, 0), "channels": "adc"}, "adc is missing; found scan"),
        ({"inside": (0, 0, 0), "engine": "magic"}, "engine must be one of contrast"),
        ({"inside": (0, 0, 0), "engine": int}, "subclass of napari_mrs.OutlineEngine"),
    ],
)
def test_bad_prompts(prompts, message):
    with pytest.raises(mrs.InputError, match=message):
        mrs.outline(case_of(LESION, GRID), **prompts)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda crop: np.zeros(3), "expected probabilities of"),
        (lambda crop: crop.images[0], "between 0 and 1"),
        (lambda crop: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_faulty_engine_is_named(answer, message):
    faulty = type("Faulty", (Deaf,), {"predict": lambda self, *_: answer(self.crop)})
    with pytest.raises(mrs.InputError, match=f"deaf.predict failed: .*{message}"):
        mrs.outline(case_of(LESION, GRID), rectangle(), engine=faulty)


def test_a_notebook_registers_an_engine_but_takes_no_installed_name(registry):
    mrs.register_outline_engine(Deaf)
    assert outline_engines().load("Deaf") is Deaf
    assert dice(mrs.outline(case_of(LESION, GRID), rectangle(), engine="deaf"), LESION) > 0.97
    with pytest.raises(mrs.InputError, match="taken by napari-mrs"):
        mrs.register_outline_engine(type("Rival", (Deaf,), {"name": "contrast"}))


@pytest.mark.parametrize("background", [0, -3.5])
def test_the_padding_of_a_raw_or_standardised_image_is_no_tissue(background):
    head = ball(GRID, radius=30, centre=(12, 0, 0))
    image = image_of(LESION, GRID)
    padded = replace(image, array=np.where(head, image.array, background))
    crops = []

    class Watching(Deaf):
        def __init__(self, crop):
            super().__init__(crop)
            crops.append(crop)

    mrs.outline(mrs.Case(channels={"flair": padded}), rectangle(), engine=Watching)
    assert 0.05 < crops[0].mask.mean() < 0.5
    assert np.nanmin(crops[0].images) >= image.array[head].min()
