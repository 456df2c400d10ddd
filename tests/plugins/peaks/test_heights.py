import csv
from typing import get_args, get_type_hints

import numpy as np
import pytest

import napari_mrs as mrs
from napari_mrs import phantoms
from napari_mrs_peaks.heights import measure

PPM = np.linspace(0, 6, 3001)
PEAKS = (5.3, 3.5, 3.4, 3.2, 3.0, 2.2, 0.9)


def line(ppm, height, width):
    return height * 0.5 ** ((2 * (PPM - ppm) / width) ** 2)


@pytest.mark.parametrize("baseline", [0 * PPM, 0.4 * PPM - 2, line(2.5, 0.5, 4)])
def test_heights_and_widths_are_those_planted_whatever_lies_beneath(baseline):
    spectrum = line(3.22, 2, 0.03) + line(2.99, 1, 0.05) + line(1.3, 4, 0.08) + baseline
    found = measure(spectrum[None], PPM, (3.2, 3.0, 1.3), 0.04)
    assert found.ppm[0] == pytest.approx([3.22, 2.99, 1.3], abs=0.002)
    assert found.heights[0] == pytest.approx([2, 1, 4], rel=0.01)
    assert found.widths_ppm[0] == pytest.approx([0.03, 0.05, 0.08], rel=0.02)


def test_a_width_does_not_run_on_across_a_neighbour():
    spectrum = line(3.0, 1, 0.06) + line(3.08, 1, 0.06)
    assert measure(spectrum[None], PPM, (3.0,), 0.02).widths_ppm.item() < 0.085


@pytest.mark.parametrize("height", [0, -1])
def test_a_missing_or_inverted_peak_is_as_high_as_the_noise(height):
    noise = np.random.default_rng(0).normal(0, 0.01, (20, len(PPM)))
    found = measure(noise + line(1.3, 1, 0.05) + line(3.2, height, 0.3), PPM, (3.2,), 0)
    assert found.heights.min() == pytest.approx(0.01, rel=0.3)
    assert (found.widths_ppm > 0).all()


def test_a_blank_spectrum_has_logarithms():
    found = measure(np.zeros((1, len(PPM)), np.float32), PPM, PEAKS, 0.04)
    assert np.isfinite(np.log([found.heights, found.widths_ppm])).all()


def height_errors(cases, planted):
    model = mrs.train("peak-lda", cases)
    maps = [mrs.apply(model, case).maps for case in cases]
    found = np.array([[each[f"height_{ppm}"].item() for ppm in PEAKS] for each in maps])
    return np.abs(found / planted - 1)


def test_heights_of_the_phantom_biopsies():
    cases = phantoms.biopsies(seed=3)
    planted = [[c.spectra.maps[f"planted_height_{ppm}"].item() for ppm in PEAKS] for c in cases]
    assert np.median(height_errors(cases, planted)) < 0.05


def test_heights_of_the_independent_biopsies(data):
    cohort = mrs.read_cohort(data / "simulated/biopsies.csv")
    with (data / "simulated/biopsies_planted.csv").open() as file:
        rows = {row["case"]: row for row in csv.DictReader(file)}
    planted = [[float(rows[entry.name][f"height_{ppm}"]) for ppm in PEAKS] for entry in cohort]
    assert np.median(height_errors(cohort, planted)) < 0.05


@pytest.mark.parametrize("preset", get_args(get_type_hints(mrs.Preparation)["preset"]))
def test_every_preset_has_peaks_within_its_range(preset):
    method = mrs.get_method("peak-lda", preset=preset)
    low, *_, high = method.preparation.ppm
    assert low < min(method.centres) < max(method.centres) < high
