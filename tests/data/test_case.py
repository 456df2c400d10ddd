import numpy as np
import pytest

import napari_mrs as mrs

IMAGE = mrs.Volume(np.ones((2, 2, 2)), np.eye(4))
SPECTRA = mrs.Spectra(np.ones(8, complex), dwell=0.001, mhz=128)


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ({"spectra": IMAGE}, "spectra must be mrs.Spectra.*got Volume"),
        ({"channels": {"pet": SPECTRA}}, "pet must be mrs.Volume.*got Spectra"),
        ({"mask": IMAGE.array}, "mask must be mrs.Volume.*got ndarray"),
        ({"anatomy": "t2.nii.gz"}, "anatomy must be mrs.Volume.*got str"),
        ({"truth": IMAGE}, "truth must name its reader"),
    ],
)
def test_a_part_of_the_wrong_kind_is_named(parts, words):
    with pytest.raises(mrs.InputError, match=words):
        mrs.Case(**parts)
