from dataclasses import replace

import numpy as np
import pytest

import napari_mrs as mrs
from napari_mrs import phantoms
from napari_mrs_cni.index import CholineToNaaIndex

PATCH = np.s_[4:7, 4:7]


def planted(change=lambda naa, choline, lipid: None, side=12, rows=None):
    """The labels and the index of a grid with these amounts, under a coil that fades across it."""
    random = np.random.default_rng(0)
    naa, choline, lipid = np.full((3, side, side, 1), [[[[10.0]]], [[[2.0]]], [[[0.0]]]])
    change(naa, choline, lipid)
    coil = np.linspace(0.6, 1.4, side)[:, None, None]
    found = {}
    for key, amount, sd in (("tnaa", naa, 0.3), ("tcho", choline, 0.15), ("lipid", lipid, 2)):
        found[key] = (coil * amount + random.normal(0, sd, amount.shape)).clip(0).ravel()
        found[f"{key}_sd"] = np.full(amount.size, sd)
    mask = np.ones((rows or side, side, 1), bool)
    mask[side:] = False
    voxels = mrs.Voxels(np.zeros((naa.size, 1)), mask, np.ones(3), metabolites=found)
    method = CholineToNaaIndex()
    features = method.features(voxels)
    answer = method.refine(method.predict(features), replace(voxels, values=features))
    labels = (answer.probabilities.argmax(axis=1) + 1) * ~answer.unfamiliar
    return labels.reshape(side, side), answer.maps["cni"].reshape(side, side)


def test_in_normal_brain_the_index_is_a_standard_score_and_passing_two_is_no_tumour():
    labels, index = planted(side=60)
    assert (index.mean(), index.std()) == pytest.approx((0, 1), abs=0.07)
    assert 0.015 < (index > 2).mean() < 0.04
    assert (labels == 1).all()


def test_a_tumour_that_fills_most_of_the_grid_does_not_set_the_line():
    def tumour(naa, choline, lipid):
        naa[:, 2:], choline[:, 2:] = 4, 3.5

    labels, index = planted(tumour)
    assert (labels[:, 2:] == 2).all()
    assert (labels[:, :2] == 1).all()
    assert np.median(index[:, 2:]) == pytest.approx(2.7 / np.hypot(0.15, 0.06), rel=0.3)


@pytest.mark.parametrize("level", [4, 8])
def test_a_grid_with_no_normal_brain_has_no_index(level):
    def tumour(naa, choline, lipid):
        naa[:], choline[:] = level, 3.5

    labels, index = planted(tumour)
    assert not labels.any()
    assert np.isnan(index).all()


@pytest.mark.parametrize(("has_rim", "label"), [(True, 2), (False, 0)])
def test_necrosis_is_tumour_within_a_rim_and_never_normal(has_rim, label):
    def necrosis(naa, choline, lipid):
        if has_rim:
            naa[3:8, 3:8], choline[3:8, 3:8] = 4, 3
        naa[PATCH], choline[PATCH], lipid[PATCH] = 0, 0, 100

    assert (planted(necrosis)[0][PATCH] == label).all()


def test_a_wide_margin_does_not_hide_its_tumour():
    def gradient(naa, choline, lipid):
        naa[:] = np.linspace(11, 3, 12)[:, None]

    labels = planted(gradient)[0]
    assert (labels[:, -1] == 2).mean() > 0.5
    assert (labels[:, -1] != 1).all()  # not even where the coil is dim, and the index low


def test_healthy_variation_is_no_tumour():
    def white_matter(naa, choline, lipid):
        choline[PATCH] = 3

    labels, index = planted(white_matter)
    assert (index[PATCH] > 2).all()
    assert (labels == 1).all()


@pytest.mark.parametrize(("grade", "verdict"), [("normal", "normal"), ("low", "tumour")])
def test_a_whole_head_needs_no_mask_box_or_labels(grade, verdict):
    result = mrs.apply("cni", phantoms.whole_head(grade=grade, seed=70).spectra)
    assert (result.classes, result.verdict) == (("normal", "tumour"), verdict)
    assert (np.isfinite(result.maps["cni"]) >= (result.labels > 0)).all()


def test_a_single_voxel_is_told_what_it_lacks_and_keeps_its_ratios():
    result = mrs.apply("cni", phantoms.single_voxels(counts=(1, 1, 1))[0])
    assert result.verdict == "undetermined"
    assert "needs a grid" in result.grounds
    assert result.voxels[0]["tcho_tnaa"] > 0
