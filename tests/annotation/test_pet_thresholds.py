"""The PET standards, against a direct threshold of planted uptake."""

from dataclasses import replace

import numpy as np
import pytest

import napari_mrs as mrs
from napari_mrs.annotation import PET_STANDARDS, subdivided
from viewer_driving import oblique_affine

SHAPE = (40, 36, 50)


def spot(centre, peak):
    return peak * np.exp(-((np.indices(SHAPE).T - centre) ** 2).sum(axis=-1).T / 18)


LESION, BLADDER = spot((12, 18, 15), 10), spot((13, 18, 38), 40)
PET = mrs.Volume(0.5 + LESION + BLADDER, oblique_affine((4, 4, 3), SHAPE), unit="SUV", name="pet")
NEAR = np.indices(SHAPE)[2] < 26
FINE = PET.grid.with_spacing(1.3)
REGIONS = {
    "rectangle, off the hottest slice": PET.grid.to_ras([(4, 10, 13), (20, 26, 13)]),
    "box": PET.grid.to_ras([(4, 10, 6), (20, 26, 24)]),
    "point": PET.grid.to_ras((13, 17, 15)),
    "labels on another grid": mrs.on_grid(mrs.Volume(LESION > 0.3, PET.affine), FINE, labels=True),
}


@pytest.mark.parametrize("region", REGIONS)
@pytest.mark.parametrize(
    ("name", "threshold"), zip(PET_STANDARDS, (0.41 * 10.5, 2.5, 4), strict=True)
)
def test_each_standard_is_a_threshold_of_the_pets_own_voxels(region, name, threshold):
    outline = mrs.pet_outline(PET, REGIONS[region], **PET_STANDARDS[name])
    assert outline.grid.matches(PET.grid)
    np.testing.assert_array_equal(outline.array, (PET.array >= threshold) & NEAR)


def test_each_lesion_has_its_own_maximum_and_finer_voxels_keep_the_volume():
    regions = mrs.reclassified(mrs.Volume(PET.array > 1.5, PET.affine), "bladder", 1)
    regions = subdivided(regions, [FINE])
    assert regions.grid.shape == (120, 108, 100)
    rows = mrs.measure(mrs.pet_thresholded(regions, PET), PET)
    for row in rows:
        part, peak = (~NEAR, 40.5) if row["class"] == "bladder" else (NEAR, 10.5)
        kept = PET.array[(PET.array >= 0.41 * peak) & part]
        assert row["volume_ml"] == pytest.approx(kept.size * PET.grid.voxel_ml)
        assert row["pet_tlg"] == pytest.approx(kept.sum() * PET.grid.voxel_ml, rel=1e-5)
    assert len(rows) == 2


def test_an_suv_needs_an_image_in_suv(caplog):
    point = REGIONS["point"]
    for pet in (replace(PET, unit="Bq/mL"), replace(PET, array=3000 * PET.array, unit=None)):
        with pytest.raises(mrs.InputError, match="not in SUV"):
            mrs.pet_outline(pet, point, suv=4)
        assert mrs.pet_outline(pet, point).array.any()
    mrs.pet_outline(replace(PET, unit=None), point, suv=4)
    assert "taken as SUV" in caplog.text
    with pytest.raises(mrs.InputError, match="no voxel there reaches SUV 11"):
        mrs.pet_outline(PET, point, suv=11)
    with pytest.raises(mrs.InputError, match="outside the PET"):
        mrs.pet_outline(PET, point + 900)
