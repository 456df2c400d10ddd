"""Faint tumours, bias fields and padding, and uptake that an organ could explain."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import napari_mrs as mrs
from napari_mrs import phantoms
from napari_mrs_sfcm.sfcm import Sfcm
from sfcm_cases import AFFINE, SHAPE, ball, case_of, changed, dice, marked, noisy, outline, pet_case

LESION = ball((30, 34, 33), 8)


def body_with(*lesions):
    return phantoms.whole_body(0, lesions, shape=(86, 54, 220), voxel_mm=(6, 6, 6))


def textured(level, spread, voxels=2):
    """With noise that a blur does not remove."""
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(60, 60, 60)), voxels)
    return level + spread * noise / noise.std()


@pytest.mark.parametrize("diameter_mm", [20, 40])
@pytest.mark.parametrize("suv", [4, 25])
def test_a_sphere_gets_its_own_volume_however_hot(diameter_mm, suv):
    result = mrs.apply("sfcm-svm", phantoms.pet_sphere(diameter_mm, suv))
    (lesion,) = result.lesions
    assert lesion["volume_ml"] == pytest.approx(np.pi / 6e3 * diameter_mm**3, rel=0.25)


def test_a_whole_body_has_only_candidates_and_its_lesion_is_the_first():
    case = body_with((30, 8))
    result = mrs.apply("sfcm-svm", case)
    assert (result.verdict, marked(result).sum()) == ("undetermined", 0)
    assert "a mask" in result.grounds
    assert dice(result.maps["candidate"] == 1, outline(case)) > 0.7
    assert [(row["lesion"], row["class"]) for row in result.lesions[:5]] == [
        (rank, "candidate") for rank in range(1, 6)
    ]
    thigh = np.zeros(result.labels.shape, np.uint8)
    thigh[43:, :, :50] = 1
    settled = mrs.apply("sfcm-svm", replace(case, mask=mrs.Volume(thigh, result.affine)))
    assert settled.verdict == "tumour"
    assert dice(marked(settled), outline(case)) > 0.7


@pytest.mark.parametrize(
    "part",
    [
        pytest.param(np.s_[..., 174:], id="head"),
        pytest.param(np.s_[..., 126:168], id="chest"),
        pytest.param(np.s_[..., 126:149], id="one bed position at the heart"),
        pytest.param(np.s_[..., 42:84], id="pelvis"),
        pytest.param(np.s_[31:55, 20:44, 50:73], id="cropped about the bladder"),
    ],
)
def test_healthy_organs_are_no_tumour(part):
    station = replace(changed(body_with(), pet=lambda suv: suv[part]), truth={})
    assert mrs.apply("sfcm", station).verdict == "undetermined"


def test_one_bed_position_of_the_thighs_needs_no_mask():
    case = body_with((60, 3))
    station = replace(changed(case, pet=lambda suv: suv[..., 17:42]), truth={})
    assert mrs.apply("sfcm", station).verdict == "tumour"


def test_a_large_tumour_too_faint_for_a_core_is_a_candidate():
    tumour = np.linalg.norm(np.indices((60, 60, 60)) - 28, axis=0) < 11
    pet = mrs.Volume(textured(0.8 + 0.2 * tumour, 0.1, 1), np.diag([4.0, 4, 4, 1]), name="pet")
    result = mrs.apply("sfcm", pet, core_sd=6)
    assert result.verdict == "undetermined"
    assert dice(marked(result), tumour) > 0.7


def test_a_faint_tumour_is_parted_from_a_hot_organ_that_touches_it():
    x, y, z = np.indices((50, 50, 60))
    tumour, bladder = (np.hypot(np.hypot(x - 25, y - 25), z - at) < 11 for at in (34, 58))
    suv = ndimage.gaussian_filter(0.8 + 0.5 * tumour + 25 * bladder, 0.7)
    suv += textured(0, 0.1, 1)[:50, :50]
    result = mrs.apply("sfcm", mrs.Volume(suv, np.diag([4.0, 4, 4, 1]), name="pet"))
    assert result.verdict == "tumour"
    assert dice(marked(result), tumour) > 0.85


def test_an_enhancing_tumour_needs_no_oedema():
    tumour = ball((40, 36, 36), 25)
    case = case_of(flair=noisy(100, 10), t1c=noisy(100 + 80 * tumour, 10, 1))
    assert dice(marked(mrs.apply("sfcm-svm", case)), tumour) > 0.85


def test_a_bias_field_as_strong_as_the_lesion_does_not_hide_it():
    x, y, z = np.indices((60, 60, 60)) / 30 - 1
    tumour = np.hypot(np.hypot(x + 0.4, y), z) < 0.3
    flair = textured(100 + 30 * tumour, 5, 0.5) * (1 + 0.2 * x - 0.1 * y**2)
    result = mrs.apply("sfcm", mrs.Volume(flair, np.diag([2.5, 2.5, 2.5, 1]), name="flair"))
    assert dice(marked(result), tumour) > 0.9


def test_zero_padding_changes_nothing():
    case = case_of(pet=noisy(1 + 2 * LESION, 0.2), t1=noisy(100, 10, 1))
    padded = changed(case, **dict.fromkeys(case.channels, lambda image: np.pad(image, 12)))
    inner = marked(mrs.apply("sfcm", padded))[12:-12, 12:-12, 12:-12]
    assert dice(inner, marked(mrs.apply("sfcm", case))) > 0.99


@pytest.mark.parametrize("fill", [0, np.nan])
def test_a_channel_that_only_sharpens_hides_nothing(fill):
    t1 = np.where(np.indices(SHAPE)[0] > 26, noisy(100, 10, 1), fill)
    result = mrs.apply("sfcm-svm", case_of(pet=noisy(1 + 4 * LESION, 0.2), t1=t1))
    assert result.labels.all()
    assert dice(marked(result), LESION) > 0.9


def test_a_first_channel_that_shows_little_of_the_pet_does_not_clear_it():
    t1 = mrs.Volume(noisy(100, 10, 1)[:8], AFFINE)
    result = mrs.apply("sfcm", mrs.Case(channels={"t1": t1, **pet_case(LESION).channels}))
    assert result.verdict == "undetermined"
    assert "Make pet the first channel" in result.grounds


def test_a_case_of_too_many_voxels_is_mapped_in_blocks(monkeypatch):
    monkeypatch.setattr(Sfcm, "most_voxels", 10_000)
    tumour = ball((30, 34, 33), 25)
    result = mrs.apply("sfcm", pet_case(tumour))
    assert np.array_equal(result.labels[::2], result.labels[1::2])
    assert dice(marked(result), tumour) > 0.85
