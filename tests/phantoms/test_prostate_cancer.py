import numpy as np
import pytest
from scipy import ndimage

from napari_mrs import InputError, phantoms


def median_within(volume, outline, where):
    indices = volume.grid.to_indices(outline.grid.to_ras(np.argwhere(where)))
    assert (indices > 0).all() and (indices < np.array(volume.grid.shape) - 1).all()
    return np.median(ndimage.map_coordinates(volume.array, indices.T, order=1))


@pytest.mark.parametrize("seed", range(3))
def test_lesions_have_the_volumes_asked_for_and_lie_in_the_gland(seed):
    case = phantoms.prostate(seed, lesions_ml=(2, 0.8, 0.3))
    truth = case.truth["truth"]
    numbered, _ = ndimage.label(truth.array)
    volumes = np.sort(np.bincount(numbered.ravel())[1:]) * truth.grid.voxel_ml
    assert volumes == pytest.approx([0.3, 0.8, 2], rel=0.1)
    assert case.mask.array[truth.array > 0].all()
    assert 25 < case.mask.array.sum() * truth.grid.voxel_ml < 70


def test_every_channel_shows_the_cancer_on_its_own_grid():
    case = phantoms.prostate()
    truth = case.truth["truth"]
    benign = (case.mask.array > 0) & (truth.array == 0)
    contrast = {
        name: median_within(volume, truth, truth.array) / median_within(volume, truth, benign)
        for name, volume in case.channels.items()
    }
    assert max(contrast["t2"], contrast["adc"]) < 0.75
    assert min(contrast["ktrans"], contrast["kep"], contrast["pet"]) > 1.5
    assert len({volume.grid.shape for volume in case.channels.values()}) == 4
    assert all(volume.simulated for volume in (*case.channels.values(), case.mask, truth))


def test_the_hottest_place_of_a_healthy_patient_is_the_bladder():
    pet = phantoms.prostate(lesions_ml=()).channels["pet"]
    hottest = pet.grid.to_ras(np.unravel_index(pet.array.argmax(), pet.grid.shape))
    assert pet.array.max() > 8
    assert hottest[2] > 20


def test_a_cohort_has_patients_with_and_without_cancer():
    cases = phantoms.prostate_cohort(4)
    assert [case.label for case in cases] == ["tumour"] * 3 + ["normal"]
    assert [case.truth["truth"].array.any() for case in cases] == [True] * 3 + [False]


def test_an_impossible_volume_is_named():
    with pytest.raises(InputError, match="lesions_ml"):
        phantoms.prostate(lesions_ml=(300,))
