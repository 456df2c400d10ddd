import numpy as np

from napari_mrs_sfcm import morphology


def test_only_a_speck_at_the_rim_of_a_far_larger_lesion_is_dropped():
    marked = np.zeros((40, 40, 40), dtype=bool)
    marked[2:18, 2:18, 2:18] = True
    marked[19:22, 2:5, 2:5] = True  # a satellite
    marked[35, 35, 35] = marked[35, 35, 37] = True  # small lesions far from it
    marked[10, 19, 10] = marked[0, 0, 0] = True
    found = morphology.small_components(marked, np.full(3, 4.0))
    assert np.argwhere(found).tolist() == [[0, 0, 0], [10, 19, 10]]


def test_a_core_is_filled_through_a_gap_in_its_rim_and_neighbours_stay_apart():
    x, y, z = np.indices((40, 40, 40)) * 2 - 40
    radius, spacing = np.sqrt(x**2 + y**2 + z**2), np.full(3, 2.0)
    rim = (radius < 30) & (radius > 22) & (np.minimum.reduce(np.abs([x, y, z])) > 2)
    assert morphology.filled(rim, spacing, 10, 0.7)[radius < 20].all()
    cup = (radius < 30) & (radius > 22) & (x < 16)  # No closing bridges its mouth.
    assert morphology.filled(cup, spacing, 10, 0.7)[(radius < 20) & (x < 0)].all()
    pair = (np.abs(x) - 14) ** 2 + y**2 + z**2 < 10**2
    assert (morphology.filled(pair, spacing, 10, 0.7) == pair).all()
