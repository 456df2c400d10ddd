import numpy as np
import pytest

import napari_mrs as mrs
from napari_mrs import phantoms


def test_a_sphere_has_its_volume_and_uptake():
    case = phantoms.pet_sphere(40, suv=6)
    pet, inside = case.channels["pet"], case.truth["truth"].array > 0
    assert inside.sum() * pet.grid.voxel_ml == pytest.approx(33.5, rel=0.05)
    assert np.quantile(pet.array[inside], 0.75) == pytest.approx(6, rel=0.1)
    assert np.median(pet.array[~inside]) == pytest.approx(1, rel=0.05)


def test_a_healthy_body_has_litres_of_avid_organs():
    case = phantoms.whole_body(shape=(64, 40, 165), voxel_mm=(8, 8, 8))
    pet = case.channels["pet"]
    assert (case.label, case.truth["truth"].array.any()) == ("normal", False)
    assert 1500 < (pet.array > 2.5).sum() * pet.grid.voxel_ml < 5000
    with pytest.raises(mrs.InputError, match="at most 60 mm"):
        phantoms.whole_body(lesions=[(80, 5)])
