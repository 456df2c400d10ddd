import numpy as np
import pytest

from napari_mrs_sfcm import evidence


@pytest.mark.parametrize("share", [0, 0.1, 0.45])
def test_normal_tissue_is_measured_beside_much_tumour_and_some_fluid(share):
    random = np.random.default_rng(0)
    values = random.normal(100, 10, 20_000)
    values[: int(share * 20_000)] += 80
    values[-500:] -= 90
    assert evidence.normal_range(values) == pytest.approx((100, 10), abs=1.2)
