import numpy as np
import pytest

from napari_mrs.volumes import is_padding

SCAN = np.random.default_rng(0).normal(size=(20, 20, 20))


@pytest.mark.parametrize("fill", [0, -6.2])
def test_padding_is_zero_or_what_standardising_made_of_it(fill):
    image = np.pad(SCAN, 2, constant_values=fill)
    image[10, 10, 10] = np.nan
    assert np.array_equal(is_padding(image), image == fill)


def test_the_lowest_measured_values_are_no_padding():
    assert not is_padding(SCAN).any()
    assert not is_padding(SCAN * np.nan).any()
