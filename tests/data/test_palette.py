import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

from napari_mrs.data import (
    GRADE_CLASSES,
    LeftOut,
    class_colours,
    left_out_colour,
    unfamiliar_colour,
)


@pytest.mark.parametrize("colour_blind", [False, True])
def test_no_cluster_or_reason_looks_like_a_grade_or_like_another(colour_blind):
    grades = class_colours(GRADE_CLASSES, colour_blind)
    clusters = class_colours([f"cluster {n}" for n in range(1, 9)], colour_blind)
    reasons = [left_out_colour(reason, colour_blind) for reason in LeftOut if reason]
    for colours in (np.vstack([clusters, unfamiliar_colour(colour_blind)]), reasons):
        assert cdist(colours, grades).min() > 0.25
        assert pdist(colours).min() > 0.2
