"""Two visits with spheres for lesions, in a body that has anatomy to align on."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

import napari_mrs as mrs
from napari_mrs.phantoms.shapes import centred_grid, ellipsoid, filled, points, ripples

MOTION = np.eye(4)  # from the later visit's RAS mm to the earlier's
MOTION[:3, :3] = Rotation.from_euler("xyz", (5, -4, 8), degrees=True).as_matrix()
MOTION[:3, 3] = -MOTION[:3, :3] @ (40, -25, 310)
A, B, C = (-25, 10, 15), (28, -12, 20), (0, 15, -35)


def visit(spheres, later=False, shape=(44, 40, 48), centre=(0, 0, 0), body=0, name="p"):
    """`spheres` are (centre, radius in mm, SUV). Like `centre`, they are in the patient's mm."""
    motion = MOTION if later else np.eye(4)
    grid = centred_grid(shape, (3, 3, 3), (np.linalg.inv(motion) @ [*centre, 1])[:3])
    at = np.broadcast_arrays(*points(mrs.Grid(shape, motion @ grid.affine)))
    image = np.exp(0.3 * ripples(np.random.default_rng(body), at, 45, 12)) if body >= 0 else 1.0
    image, truth = image * np.ones(shape), np.zeros(shape, np.uint8)
    for place, radius, suv in spheres:
        depth = ellipsoid(at, place, [radius] * 3)
        image += filled(depth, 3) * (suv - image)
        truth[depth > 0] = 1
    image += np.random.default_rng(int(later)).normal(0, 0.05, shape)
    pet = mrs.Volume(image.astype(np.float32), grid.affine, unit="SUV", name="pet")
    outline = mrs.Volume(truth, grid.affine, name="truth")
    return mrs.Case(name, channels={"pet": pet}, truth={"truth": outline})


def grown_new_and_vanished():
    """A doubles in volume and goes from SUV 8 to 6, B vanishes, and C is new."""
    before = visit([(A, 14, 8), (B, 9, 5)])
    return before, visit([(A, 14 * 2 ** (1 / 3), 6), (C, 7, 4)], True, centre=(6, -9, -8))


def with_pet(case, name="pet", times=1, **changes):
    pet = case.channels["pet"]
    return replace(case, channels={name: replace(pet, array=pet.array * times, **changes)})


def error_mm(motion, truth=MOTION):
    places = np.linalg.solve(truth, np.c_[[A, B, C], np.ones(3)].T)
    return np.linalg.norm((motion - truth) @ places, axis=0).max()


def statuses(change):
    return [row["status"] for row in change.lesions]
