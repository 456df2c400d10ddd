"""Which voxels are left out, and why; and the maps of peaks."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from napari_mrs.data import LeftOut, Preparation, Spectra
from napari_mrs.errors import InputError
from napari_mrs.spectra import peak_map, prepare, signal_map
from planted_spectra import (
    CHOLINE,
    FAT,
    GLIOMA,
    HEALTHY,
    NECROSIS,
    WATER,
    Scanner,
    angle_between,
    likeness,
)

BRAIN = Preparation()
FIELDS = pytest.mark.parametrize("mhz", [63.9, 127.7, 297.2])


def reasons(scan, preparation=BRAIN, mask=None):
    return prepare(scan, preparation, mask).maps["left_out"]


@FIELDS
def test_each_fault_has_its_reason(mhz):
    scanner = Scanner(mhz)
    healthy = scanner.fid(HEALTHY)
    voxels = [
        (healthy, LeftOut.NO),
        (scanner.fid(HEALTHY, width=0.09), LeftOut.NO),
        (scanner.fid(NECROSIS), LeftOut.NO),
        (scanner.fid(GLIOMA + FAT), LeftOut.NO),
        (0.05 * healthy, LeftOut.LOW_SNR),
        (scanner.fid(HEALTHY, width=0.25), LeftOut.BROAD_LINES),
        (healthy + 3e4 * scanner.fid(WATER), LeftOut.RESIDUAL_WATER),
        (healthy + 2 * scanner.fid(FAT, 0.1, 0.1, 130), LeftOut.LIPID_FROM_OUTSIDE),
        (healthy + 3 * scanner.fid(FAT), LeftOut.LIPID_FROM_OUTSIDE),
        (scanner.fid(((2.29, 30, 0),), width=0.01), LeftOut.UNRECOGNISED_SPECTRUM),
    ]
    for fid, reason in voxels:
        assert LeftOut(reasons(scanner.scan(fid)).item()) == reason


@FIELDS
def test_noise_water_and_chemicals_never_pass(mhz):
    scanner = Scanner(mhz)
    assert reasons(scanner.scan(np.zeros((64, 1024)), water=0)).all()
    assert reasons(scanner.scan(np.zeros((8, 1024)), water=3e4)).all()
    mixtures = [[(ppm, 10, 0) for ppm in scanner.rng.uniform(0.3, 4, 8)] for _ in range(16)]
    assert reasons(scanner.scan(np.array([scanner.fid(m, 0.03) for m in mixtures]))).all()


def test_noise_that_was_smoothed_or_zero_filled_and_a_flat_line_are_caught():
    scanner = Scanner()
    noise = scanner.scan(np.zeros((64, 1024)), water=0)
    for window in (np.exp(-np.arange(1024) / 80), np.arange(1024) < 128):
        assert reasons(replace(noise, fid=noise.fid * window)).astype(bool).mean() > 0.95
    assert reasons(Spectra.from_spectrum(np.ones(381), BRAIN.ppm))


def test_a_mirrored_spectrum_does_not_pass():
    scanner = Scanner()
    assert reasons(scanner.scan(scanner.fid(HEALTHY).conj()))


@pytest.mark.parametrize("snr", [10, 300])
def test_necrosis_with_nothing_but_lipid_passes(snr):
    scanner = Scanner()
    fid = scanner.fid(FAT, scanner.rng.uniform(0.03, 0.08, 16), phase=np.arange(16) * 22)
    assert not reasons(scanner.scan(fid, snr=snr)).any()


def test_scalp_lipid_does_not_set_the_phase():
    scanner, turn = Scanner(), np.arange(12) * 30
    fid = scanner.fid(HEALTHY, phase=40) + 2 * scanner.fid(FAT, 0.15, -0.1, turn)
    maps = prepare(scanner.scan(fid), BRAIN).maps
    assert (maps["left_out"] == LeftOut.LIPID_FROM_OUTSIDE).all()
    assert angle_between(maps["phase_deg"], 40).max() < 15


def test_in_a_grid_the_scalp_and_its_glow_go_and_the_necrotic_core_stays():
    scanner = Scanner()
    row = [60, 3, 1, None, None, None, 2, None, None, None, None]  # fat alone, or healthy brain
    fid = np.array([scanner.fid(HEALTHY) if fat is None else fat * scanner.fid(FAT) for fat in row])
    assert reasons(scanner.scan(fid)).ravel().tolist() == [LeftOut.OUTSIDE_BRAIN] * 3 + [0] * 8


@pytest.mark.parametrize("shift,phase,passes", [(0, 0, True), (0, 100, False), (0.25, 0, False)])
def test_bare_lipid_must_share_its_neighbours_phase_and_shift(shift, phase, passes):
    scanner = Scanner()
    fid = np.tile(scanner.fid(HEALTHY), (3, 3, 1))
    fid[1, 1] = 2 * scanner.fid(FAT, shift=shift, phase=phase)
    assert (reasons(scanner.scan(fid)) == 0).sum() == 8 + passes


def test_fat_that_dwarfs_every_singlet_is_no_necrosis():
    scanner = Scanner()
    assert not reasons(scanner.scan(scanner.fid(FAT + CHOLINE), snr=1000))
    fat = scanner.scan(scanner.fid(CHOLINE) + 100 * scanner.fid(FAT), snr=30)
    assert reasons(fat) == LeftOut.LIPID_FROM_OUTSIDE


def test_the_limits_are_parameters():
    scanner = Scanner()
    scan = scanner.scan(scanner.fid(HEALTHY) + 0.2 * scanner.fid(FAT, phase=150))
    assert not reasons(scan)
    assert reasons(scan, Preparation(min_snr=50)) == LeftOut.LOW_SNR
    assert reasons(scan, Preparation(max_linewidth_ppm=0.03)) == LeftOut.BROAD_LINES
    assert reasons(scan, Preparation(max_water=2)) == LeftOut.RESIDUAL_WATER
    assert reasons(scan, Preparation(max_lipid=0.1)) == LeftOut.LIPID_FROM_OUTSIDE


def test_the_excited_box_of_an_oblique_slice():
    scanner = Scanner(points=512)
    c, s = np.cos(0.4), np.sin(0.4)
    affine = np.array(
        [[0, 10 * c, -15 * s, 5], [-10, 0, 0, 9], [0, 10 * s, 15 * c, 2], [0, 0, 0, 1]]
    )
    in_voxels = np.array([[0, 4, 0, 2.5], [6, 0, 0, 3.5], [0, 0, 1, 0], [0, 0, 0, 1]])
    fid = np.tile(scanner.fid(HEALTHY), (6, 8, 1))
    scan = scanner.scan(fid, affine=affine, excited=affine @ in_voxels)
    expected = np.full((6, 8, 1), LeftOut.OUTSIDE_EXCITED_BOX)
    expected[1:5, 1:7] = LeftOut.NO
    assert (reasons(scan, Preparation(edge_margin=0)) == expected).all()
    expected[1:5, 1:7], expected[2:4, 2:6] = LeftOut.EDGE_OF_EXCITED_BOX, LeftOut.NO
    assert (reasons(scan) == expected).all()


def test_the_rim_of_a_mask_goes_only_where_naa_has_faded():
    scanner = Scanner(points=512)
    fid = np.tile(scanner.fid(HEALTHY), (7, 7, 1))
    fid[1] = scanner.fid(((2.01, 4, 0), *HEALTHY[1:]))
    fid[5, 3] = scanner.fid(GLIOMA)
    mask = np.pad(np.ones((5, 5, 1), bool), [(1, 1), (1, 1), (0, 0)])
    expected = np.where(mask, LeftOut.NO, LeftOut.OUTSIDE_MASK)
    expected[1, 1:6] = LeftOut.EDGE_OF_EXCITED_BOX
    assert (reasons(scanner.scan(fid, snr=60), mask=mask) == expected).all()


@pytest.fixture(scope="module")
def row():
    scanner = Scanner()
    no_naa = scanner.fid(GLIOMA[1:])
    return scanner.scan(np.array([*np.outer([1, 3, 0], scanner.fid(HEALTHY)), no_naa]), snr=100)


def test_a_named_peak_is_a_fitted_amount_and_a_ratio_over_nothing_is_a_bound(row):
    prepared = prepare(row, BRAIN)
    cho, ratio = peak_map(prepared, "cho").ravel(), peak_map(prepared, "Cho / NAA").ravel()
    assert cho[[1, 3]] / cho[0] == pytest.approx([3, 11 / 5], rel=0.1)
    assert ratio[:2] == pytest.approx((5 / 9) / (10 / 3), rel=0.1)  # molecules, not protons
    assert np.isnan([cho[2], ratio[2]]).all() and 10 < ratio[3] < np.inf


def test_a_ppm_range_is_an_area_and_a_ratio_of_areas_is_blank_under_the_noise(row):
    prepared = prepare(row, BRAIN)
    area = prepared.spectrum.real[..., 293:310].sum(-1) * 0.01 * prepared.maps["scale"]
    for spelling in ("3.13-3.29", "3.29–3.13 ppm", "3.21"):
        assert peak_map(prepared, spelling)[[0, 1, 3]] == pytest.approx(area[[0, 1, 3]], rel=1e-4)
    for spelling in ("3.21/2.01", "cho/1.93-2.09"):
        ratio = peak_map(prepared, spelling).ravel()
        assert ratio[:2] == pytest.approx(0.5, rel=0.1) and np.isnan(ratio[2:]).all()


@pytest.mark.parametrize(
    "peak,message",
    [("coline", "one of ins, cho"), ("5-6", "keeps only 0.2 to 4"), ("cho/cr/naa", "ratio of two")],
)
def test_a_peak_that_cannot_be_mapped(row, peak, message):
    with pytest.raises(InputError, match=message):
        peak_map(prepare(row, BRAIN), peak)


def test_the_signal_map_needs_no_preparation(row):
    fid = np.multiply.outer([2, 1, 0, np.nan], row.fid[0])
    signal = signal_map(replace(row, fid=fid[..., None, :], dims=("dyn",))).ravel()
    assert signal / signal[1] == pytest.approx([2, 1, 0, 0])
    with pytest.raises(InputError, match="needs prepared spectra"):
        peak_map(row, "cho")


def test_macromolecules_alone_are_not_necrosis():
    scanner = Scanner()
    broad = ((0.9, 30, 0.12), (1.22, 10, 0.12), (1.42, 16, 0.14), (1.68, 12, 0.15), (2.05, 22, 0.2))
    assert reasons(scanner.scan(scanner.fid(broad), snr=60)) == LeftOut.UNRECOGNISED_SPECTRUM


@FIELDS
@pytest.mark.parametrize("phase", [0, 60, 180])
def test_a_little_scalp_lipid_is_subtracted_and_the_voxel_kept(mhz, phase):
    scanner = Scanner(mhz)
    healthy, fat = scanner.fid(HEALTHY, phase=40), scanner.fid(FAT, 0.08, 0.03, 40 + phase)
    clean, leaked = (prepare(scanner.scan(healthy + x * fat, 80), BRAIN) for x in (0, 0.5))
    assert leaked.maps["usable"] and 0.6 < leaked.maps["outside_lipid"] < 1.3
    assert likeness(clean, leaked) > 0.9
    assert peak_map(leaked, "cho/naa") == pytest.approx(peak_map(clean, "cho/naa"), rel=0.08)


@pytest.mark.parametrize("phase", [0, 20, 90])
@pytest.mark.parametrize("fat", [1.5, 5, 12])
def test_healthy_brain_under_much_fat_is_no_necrosis(fat, phase):
    scanner = Scanner()
    scan = scanner.scan(scanner.fid(HEALTHY) + fat * scanner.fid(FAT, phase=phase))
    assert reasons(scan) == LeftOut.LIPID_FROM_OUTSIDE


@FIELDS
def test_healthy_brain_is_found_under_ten_times_its_naa_in_shifted_or_inverted_fat(mhz):
    scanner, fat = Scanner(mhz), ((1.3, 1, 0), (0.9, 0.2, 0), (2.05, 0.15, 0), (2.25, 0.08, 0))
    for shift, phase in product((-0.1, 0.1), (60, 180)):
        lipid = scanner.fid(fat, 0.01, shift, phase) * np.exp(-np.pi * 0.15 * scanner.time)
        scan = scanner.scan(scanner.fid(HEALTHY) + 400 * lipid, snr=100)
        assert reasons(scan) == LeftOut.LIPID_FROM_OUTSIDE


@pytest.mark.parametrize("period_ppm", [0.7, 1, 1.5, 2])
def test_a_square_wave_is_unrecognised(period_ppm):
    ppm, rng = np.linspace(0.2, 4.2, 500), np.random.default_rng(0)
    for phase in range(3):
        wave = np.sign(np.sin(2 * np.pi * ppm / period_ppm + phase)) + rng.normal(0, 0.03, 500)
        scan = Spectra.from_spectrum(wave, ppm, mhz=127.7, echo_time=0.03)
        assert reasons(scan) == LeftOut.UNRECOGNISED_SPECTRUM


def test_a_real_spectrum_is_turned_over_only_if_its_singlets_show_it_to_be_inverted():
    scanner = Scanner()
    for peaks, passes in ((HEALTHY, True), (FAT, False)):
        clean = prepare(scanner.scan(scanner.fid(peaks)), BRAIN)
        inverted = Spectra.from_spectrum(-clean.spectrum.real, clean.ppm)
        assert (reasons(inverted) == LeftOut.NO) == passes


def test_an_abscess_is_no_necrosis():
    scanner, acetate_and_succinate = Scanner(), ((1.904, 10, 0), (2.394, 6, 0))
    prepared = prepare(scanner.scan(scanner.fid((*FAT, *acetate_and_succinate))), BRAIN)
    amounts = prepared.metabolites.amounts
    assert prepared.maps["left_out"] == LeftOut.UNRECOGNISED_SPECTRUM
    assert amounts["ace"] / amounts["suc"] == pytest.approx((10 / 3) / (6 / 4), rel=0.15)


def test_a_hill_of_lipid_within_the_brain_is_its_own_though_naa_stays():
    scanner = Scanner(points=512)
    fat = np.zeros((7, 7, 1))
    fat[2:5, 2:5], fat[3, 3] = 0.7, 1.2
    prepared = prepare(scanner.scan(scanner.fid(HEALTHY) + fat * scanner.fid(FAT)), BRAIN)
    assert prepared.maps["usable"].all() and (prepared.maps["lipid_ratio"][2:5, 2:5] > 1).all()


def test_artefacts_get_their_true_reason():
    scanner = Scanner()
    clean = prepare(scanner.scan(scanner.fid(HEALTHY)), BRAIN)
    ppm, real = clean.ppm, clean.spectrum.real.ravel()
    square = (ppm < 1.5) * 1.0 - (np.abs(ppm - 1.4) < 0.015) + 0.01 * np.sin(40 * ppm)
    rolling = real + 0.7 * real.max() * np.sin(5 * ppm)
    tail = real + 4 * real.max() / (4.3 - ppm) * 0.3
    found = [prepare(Spectra.from_spectrum(x, ppm), BRAIN) for x in (square, rolling, tail)]
    expected = [LeftOut.UNRECOGNISED_SPECTRUM, LeftOut.DISTORTED_BASELINE, LeftOut.NO]
    assert [each.maps["left_out"].item() for each in found] == expected
    assert likeness(found[2], clean) > 0.9  # The methods do not see the water's tail.


@pytest.mark.parametrize(
    "box",
    ["40x60", "40 × 60 × 15 mm", (40, 60), "1-4,1-6", "i=1-4; j=6-1; k=0-0", [(1, 4), (1, 6)]],
)
def test_a_stated_box(box):
    scanner = Scanner(points=512)
    scan = scanner.scan(np.tile(scanner.fid(HEALTHY), (6, 8, 1)), affine=np.diag([10, 10, 15, 1]))
    kept = reasons(scan.with_excited(box), Preparation(edge_margin=0)) == 0
    assert kept[1:5, 1:7].all() and kept.sum() == 24


@pytest.mark.parametrize(
    "box,message",
    [
        ("4x6", "must be in mm"),
        ("0-6,0-7", "counts voxels from 0"),
        ("40,60", "such as 110x110x36"),
    ],
)
def test_a_box_that_cannot_be(box, message):
    scan = Spectra(
        np.ones((6, 8, 64), complex), dwell=1e-3, mhz=128, affine=np.diag([10, 10, 9, 1])
    )
    with pytest.raises(InputError, match=message):
        scan.with_excited(box)


def test_a_thin_slab_keeps_its_outer_slices():
    scanner = Scanner(points=512)
    scan = scanner.scan(np.tile(scanner.fid(HEALTHY), (6, 6, 3, 1))).with_excited("0-5,0-5,0-2")
    assert not reasons(scan)[1:5, 1:5].any()
