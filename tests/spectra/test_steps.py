"""The array functions, against planted truth and peer libraries."""

import numpy as np
import pytest

from napari_mrs import spectra as steps
from napari_mrs.errors import InputError
from planted_spectra import FAT, HEALTHY, INVERTED_LACTATE, WATER, Scanner, angle_between

PPM = np.linspace(0.2, 4, 381)


def spectrum(scanner, fid, ppm=PPM):
    return steps.to_spectrum(fid, scanner.dwell, scanner.mhz, ppm)


def error(found, truth):
    return np.linalg.norm(found - truth, axis=-1) / np.linalg.norm(truth, axis=-1)


def test_to_spectrum_is_the_fourier_integral():
    scanner = Scanner(points=700)
    fid = scanner.noise((2, 3))
    direct = fid @ np.exp(-2j * np.pi * np.outer(scanner.time, PPM - 4.65)) - fid[..., :1] / 2
    assert error(spectrum(scanner, fid), direct * scanner.dwell).max() < 1e-5


@pytest.mark.parametrize("shape", ["gaussian", "exponential"])
def test_a_window_adds_its_width(shape):
    window = steps.apodise(np.ones(4096, complex), 0.001, shape, 8)
    line = steps.to_spectrum(window, 0.001, 1, np.linspace(-30, 30, 6001), centre_ppm=0).real
    assert (line > line.max() / 2).sum() * 0.01 == pytest.approx(8, abs=0.05)


def test_the_half_hann_window_and_an_unknown_one():
    assert steps.apodise(np.ones(64), 1, "hann") == pytest.approx(np.hanning(129)[64:-1], abs=1e-6)
    with pytest.raises(InputError, match="'box'"):
        steps.apodise(np.ones(64), 1, "box")


def test_resampling_keeps_the_area_of_a_peak_narrower_than_a_step():
    fine = np.linspace(0, 4.2, 8401)
    peak = np.exp(-(((fine - 2.004) / 0.001) ** 2))
    assert steps.resample(peak, fine, PPM).sum() * 0.01 == pytest.approx(peak.sum() * 5e-4, 0.01)


@pytest.mark.parametrize("mhz,sweep,points", [(63.9, 39, 2048), (63.9, 16, 512), (297, 13, 2048)])
def test_water_goes_and_the_metabolites_stay(mhz, sweep, points):
    scanner = Scanner(mhz, sweep, points)
    dry = scanner.fid(HEALTHY) + scanner.noise((2, 4))
    wet = dry + 300 * scanner.fid(WATER, 0.06, scanner.rng.normal(0, 0.05, (2, 4)), 70)
    given = wet.copy()
    cleaned = steps.remove_water(wet, scanner.dwell, mhz)
    assert error(spectrum(scanner, wet), spectrum(scanner, dry)).min() > 0.5
    assert error(spectrum(scanner, cleaned), spectrum(scanner, dry)).max() < 0.05
    assert (wet == given).all()


def test_water_removal_agrees_with_a_full_hsvd():
    suspect = pytest.importorskip("suspect")
    scanner, peer = Scanner(points=512), suspect.processing.water_suppression
    wet = scanner.fid(HEALTHY) + 200 * scanner.fid(WATER, 0.06, phase=40) + scanner.noise()
    lines = peer.hsvd(suspect.MRSData(wet, scanner.dwell, scanner.mhz), 20)
    water = [line for line in lines if abs(line["frequency"]) < 0.45 * scanner.mhz]
    theirs = wet - peer.construct_fid(water, scanner.time / scanner.mhz)
    ours = steps.remove_water(wet, scanner.dwell, scanner.mhz)
    assert error(spectrum(scanner, ours), spectrum(scanner, theirs)) < 0.03


def test_water_is_found_off_centre_and_an_empty_fid_stays_empty():
    scanner = Scanner()
    dry = scanner.fid(HEALTHY) + scanner.noise()
    moved = steps.shift(dry + 200 * scanner.fid(WATER), scanner.dwell, 2 * scanner.mhz)
    cleaned = steps.remove_water(np.stack([moved, 0 * moved]), scanner.dwell, scanner.mhz, 2.65)
    found = steps.to_spectrum(cleaned[0], scanner.dwell, scanner.mhz, PPM, 2.65)
    assert error(found, spectrum(scanner, dry)) < 0.03
    assert not cleaned[1].any()


def test_a_halved_and_ringing_start_is_mended():
    scanner = Scanner()
    fid = scanner.fid(HEALTHY)
    filtered = fid + np.append(-200, 100 * (-1.0) ** np.arange(1, 1024) / np.arange(1, 1024))
    mended = steps.mend_first_points(filtered, scanner.dwell, scanner.mhz)
    before, after = (
        error(spectrum(scanner, x), spectrum(scanner, fid)) for x in (filtered, mended)
    )
    assert before > 0.5 and after < before / 10


@pytest.mark.parametrize("sweep", [9.7, 16, 39])
def test_a_sound_start_is_left_alone_however_noisy(sweep):
    scanner = Scanner(sweep_ppm=sweep)
    fid = scanner.fid(HEALTHY) + scanner.noise((20,), snr=10)
    mended = steps.mend_first_points(fid, scanner.dwell, scanner.mhz)
    assert error(spectrum(scanner, mended), spectrum(scanner, fid)).mean() < 0.01


def test_noise_is_measured_past_the_peaks():
    scanner = Scanner(points=640)
    noise = scanner.noise((50,))
    level = steps.noise_level(np.fft.fft(scanner.fid(HEALTHY) + noise))
    assert level.mean() == pytest.approx(np.fft.fft(noise).real.std(), rel=0.1)


def test_absorption_phase():
    scanner, phase = Scanner(500, points=4096), np.linspace(-170, 170, 9)
    ppm = np.linspace(0, 4.2, 2101)
    fid = scanner.fid(HEALTHY, 0.015, phase=phase) + scanner.noise((9,), 100)
    assert angle_between(steps.absorption_phase(spectrum(scanner, fid, ppm), ppm), phase).max() < 3


def test_entropy_phase_is_the_minimum_of_the_peers_objective():
    from nmrglue.process.proc_autophase import _ps_acme_score

    scanner = Scanner()
    turned = spectrum(scanner, scanner.fid(HEALTHY, phase=125) + scanner.noise(snr=100))
    trials = np.arange(-180, 180, 0.5)
    unit = turned.astype(complex) / np.linalg.norm(turned)
    best = trials[np.argmin([_ps_acme_score((-degrees, 0), unit) for degrees in trials])]
    assert angle_between(steps.entropy_phase(turned), best) <= 1


def test_the_baseline_goes_and_inverted_lactate_stays():
    scanner = Scanner()
    peaks = spectrum(scanner, scanner.fid(HEALTHY[:3] + INVERTED_LACTATE))
    sloping = peaks + peaks.real.max() * (0.3 + 0.1 * PPM)
    assert error(steps.remove_baseline(sloping, PPM).real, peaks.real) < 0.15


@pytest.mark.parametrize("offset", [-0.3, -0.18, 0, 0.25])
@pytest.mark.parametrize("fat", [0.02, 1])
def test_tissue_is_referenced_whichever_peak_is_tallest(offset, fat):
    scanner, ppm = Scanner(500, points=4096), np.linspace(0.4, 4.2, 1901)
    peaks = ((3.03, 10, 0), (3.21, 4, 0), *((p, fat * area, 0.03) for p, area, _ in FAT))
    real = spectrum(scanner, scanner.fid(peaks, 0.015, offset), ppm).real
    assert steps.tissue_shift(real, ppm) == pytest.approx(offset, abs=0.01)
