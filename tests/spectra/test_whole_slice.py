"""A grid over the whole head, with no mask and no excited box."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import napari_mrs as mrs
from napari_mrs import LeftOut, phantoms
from planted_spectra import FAT, Scanner

SMOOTH = (0.01, 0.04, 0.25, 1, 0.25, 0.04, 0.01)
RINGING = (0.015, -0.03, 0.12, 1, 0.12, -0.03, 0.015)


@pytest.fixture(scope="module")
def model():
    return mrs.train("smm", phantoms.single_voxels(counts=(30, 15, 15)))


def head(grade, fat_over_naa, spread):
    """A phantom brain in air, ringed by fat that is in phase with it; and the brain's truth."""
    case, rng = phantoms.brain(grade=grade, seed=3), np.random.default_rng(0)
    scan, truth = case.spectra, np.pad(case.truth["truth"].array[..., 0], 4)
    x, y = np.indices(truth.shape)
    truth[np.hypot((x - 11.5) / 8, (y - 12.5) / 9) > 1.1] = 0
    depth = ndimage.distance_transform_edt(truth == 0)
    scalp = ((depth > 1) & (depth <= 3)).astype(float)
    for axis in (0, 1):
        scalp = ndimage.convolve1d(scalp, np.divide(spread, sum(spread)), axis, mode="constant")

    scanner = Scanner(scan.mhz, sweep_ppm=1 / (scan.dwell * scan.mhz))
    fat = scanner.fid(FAT, phase=np.median(scan.maps["planted_phase_deg"]))
    naa = np.median(np.abs(scan.spectrum[..., np.abs(scan.ppm - 2.01) < 0.15]).max(-1))
    fid = rng.normal(0, scan.fid[..., -100:].real.std(), (*truth.shape, 2048)).view(complex)
    fid[truth > 0] = np.pad(scan.fid[:, :, 0], [(4, 4), (4, 4), (0, 0)])[truth > 0]
    fid += scalp[..., None] * fat * fat_over_naa * naa / np.abs(np.fft.fft(fat)).max()
    return mrs.Spectra(fid, dwell=scan.dwell, mhz=scan.mhz, echo_time=0.03), truth


@pytest.mark.parametrize(
    ("fat_over_naa", "spread"), [(0, SMOOTH), (2, RINGING), (15, SMOOTH), (50, RINGING)]
)
def test_the_scalp_is_no_tumour(model, fat_over_naa, spread):
    scan, truth = head("normal", fat_over_naa, spread)
    result = mrs.apply(model, scan)
    assert result.verdict == "normal"
    assert np.count_nonzero(result.labels > 1) <= 1
    assert result.labels[ndimage.binary_erosion(truth, iterations=3)].all()


def test_necrosis_within_the_scalp_stays(model):
    scan, truth = head("high", 15, SMOOTH)
    result = mrs.apply(model, scan)
    labels = result.labels[..., 0]
    assert result.verdict == "high"
    assert np.mean(labels[truth == 3] == 3) > 0.85
    assert not labels[truth == 0].any()


@pytest.mark.parametrize("grade", ["normal", "high"])
def test_an_unstated_box_is_found_and_its_displaced_edge_left_out(model, grade):
    case = phantoms.whole_head(grade=grade, seed=1)
    result = mrs.apply(model, case)
    assert result.verdict == grade
    # The box is 9 × 11 voxels.
    spans = [np.ptp(along) + 1 for along in np.nonzero(result.labels)[:2]]
    assert 6 <= spans[0] <= 9 and 8 <= spans[1] <= 11
    assert {LeftOut.OUTSIDE_EXCITED_BOX, LeftOut.EDGE_OF_EXCITED_BOX} <= set(result.left_out.flat)
    ratio = result.maps["tcho_tnaa"][case.truth["truth"].array == 1]
    assert grade == "high" or np.nanmax(ratio) < 1.8 * np.nanmedian(ratio)


@pytest.mark.parametrize("seed", [901, 909])
def test_the_displaced_edge_of_a_small_box_is_no_tumour(seed):
    head = phantoms.whole_head(7, seed=seed, box_mm=(80, 80), fat=5)
    assert mrs.apply("cni", head).verdict == "normal"


@pytest.mark.parametrize("grade", ["low", "high"])
def test_a_tumour_at_the_edge_of_a_grid_is_not_taken_for_displacement(grade):
    """Each side of a small grid in turn cuts through the tumour."""
    case = phantoms.brain(grade=grade, seed=41)
    is_tumour = case.truth["truth"].array > 1
    x, y, _ = np.argwhere(is_tumour).mean(0).astype(int)
    lost = found = 0
    for i, j in ((x, y - 3), (x - 6, y - 3), (x - 3, y), (x - 3, y - 6)):
        box = np.s_[max(i, 0) : i + 7, max(j, 0) : j + 7]
        scan = replace(case.spectra, fid=case.spectra.fid[box], excited=None, maps={})
        reasons = mrs.preprocess(scan).maps["left_out"][is_tumour[box]]
        lost, found = lost + np.sum(reasons == LeftOut.EDGE_OF_EXCITED_BOX), found + reasons.size
    assert found > 20 and not lost


def test_fat_that_rings_into_a_low_grade_does_not_raise_it(model):
    ringing, clean = (phantoms.whole_head(3, "low", 0.03, 1902, None, fat) for fat in (15, 0.01))
    result, is_tumour = mrs.apply(model, ringing), ringing.truth["truth"].array == 2
    assert result.verdict == "undetermined" and "fat from the scalp" in result.grounds
    assert np.isfinite(result.maps["tcho_tnaa"][is_tumour]).mean() > 0.9
    assert not mrs.preprocess(clean.spectra).maps["may_be_ringing"][is_tumour].any()


@pytest.mark.parametrize(("grade", "seed"), [("normal", 318), ("low", 317)])
def test_scalp_between_voxels_that_pass_for_brain_is_no_necrosis(model, grade, seed):
    head = phantoms.whole_head(grade=grade, seed=seed, box_mm=None, fat=15)
    result = mrs.apply(model, head)
    assert result.verdict in ({"normal"} if grade == "normal" else {"low", "undetermined"})
    assert not (result.maps["lipid_ratio"][result.labels == 3] > 2).any()


def test_a_whole_slice_keeps_its_brain_and_needs_no_mask(model):
    case = phantoms.whole_head(seed=2, box_mm=None, fat=5)
    result = mrs.apply(model, case)
    assert result.verdict == "normal"
    assert (result.labels[case.truth["truth"].array > 0] > 0).mean() > 0.9
