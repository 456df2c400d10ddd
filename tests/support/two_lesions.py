"""A small PET/MRI case with two planted balls of tumour."""

import numpy as np

import napari_mrs as mrs

PET_GRID = mrs.Grid((40, 30, 30), np.diag([4.0, 4, 4, 1]))
CENTRES, RADII = np.array([(44.0, 60, 60), (116, 56, 72)]), (22, 13)


def planted(grid, which=(0, 1)):
    places = grid.to_ras(np.indices(grid.shape).T)
    return np.any(
        [RADII[n] > np.linalg.norm(places - CENTRES[n], axis=-1).T for n in which], axis=0
    )


def two_lesions(name="two", seed=0, t1_width=114):
    """PET, and a finer T1 which at a width of 64 covers only the larger lesion."""
    random, t1 = (
        np.random.default_rng(seed),
        mrs.Grid((t1_width, 85, 30), np.diag([1.4, 1.4, 4, 1])),
    )
    pet = 1 + 7 * planted(PET_GRID) + random.normal(0, 0.1, PET_GRID.shape)
    channels = {
        "pet": mrs.Volume(pet, PET_GRID.affine, unit="SUV"),
        "t1": mrs.Volume(300 - 90 * planted(t1) + random.normal(0, 9, t1.shape), t1.affine),
    }
    truth = mrs.Volume(planted(PET_GRID), PET_GRID.affine)
    return mrs.Case(name, channels=channels, truth={"truth": truth})


def rectangle(lesion):
    return CENTRES[lesion] + np.outer((-1, 1), (1, 1, 0)) * RADII[lesion]
