import numpy as np
import pytest
from sklearn.metrics import mutual_info_score

import napari_mrs as mrs
from napari_mrs import phantoms
from napari_mrs_dwt.feature_study import mrmr


def test_features_finds_naa_and_tests_every_pair_of_classes():
    cohort = phantoms.single_voxels(1.5, counts=(14, 11, 11), seed=4)
    tables = mrs.run_study("features", cohort).tables
    assert len({row["ppm"] for row in tables["mrmr"]}) == 10
    assert any(abs(row["ppm"] - 2.01) < 0.06 for row in tables["mrmr"])
    assert len(tables["wilcoxon"]) == 15 * 3
    naa = next(row for row in tables["wilcoxon"] if row["feature"] == "NAA")
    assert naa["p_bonferroni"] == pytest.approx(45 * naa["p"])
    assert naa["p_bonferroni"] < 0.01


def test_mrmr_passes_over_a_copy_for_new_information():
    rng = np.random.default_rng(4)
    labels = rng.choice(3, 600, p=[0.5, 0.3, 0.2])
    values = rng.normal(0, 0.1, (600, 6))
    values[:, 1] += labels == 1
    values[:, 2] = values[:, 1]
    values[:, 4] += labels == 2
    chosen, relevance = mrmr(values, labels, 2)
    assert chosen == [1, 4]
    states = np.digitize((values[:, 4] - values[:, 4].mean()) / values[:, 4].std(), [-1, 1])
    assert relevance[4] == pytest.approx(mutual_info_score(states, labels) / np.log(2))
