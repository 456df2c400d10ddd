"""The spin simulation, against what is known in closed form and against the phantoms' own."""

import numpy as np
import pytest

from napari_mrs.phantoms.metabolites import METABOLITES
from napari_mrs.spectra.brain.molecules import SPINS
from napari_mrs.spectra.brain.spins import SEQUENCES, Acquisition, Spins

TIME = np.arange(200) / 10


def fid(ppm, amplitude):
    return amplitude @ np.exp(2j * np.pi * np.outer(ppm, TIME)) * np.exp(-0.15 * TIME)


@pytest.mark.parametrize("sequence", SEQUENCES)
def test_a_singlet_counts_its_protons(sequence):
    ppm, amplitude = Spins((2.0,), copies=3).lines(Acquisition(128, 0.097, sequence))
    assert ppm == pytest.approx([2]) and amplitude == pytest.approx([3])


@pytest.mark.parametrize("sequence", ["press", "slaser"])
@pytest.mark.parametrize("echo_time", [0, 0.03, 0.072, 0.144, 0.288])
def test_lactate_turns_with_the_echo_time(sequence, echo_time):
    ppm, amplitude = SPINS["lac"][0].lines(Acquisition(297, echo_time, sequence))
    expected = 3 * np.cos(np.pi * 6.93 * echo_time)
    assert amplitude[ppm < 2].sum().real == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("echo_time", [0.02, 0.072, 0.144])
@pytest.mark.parametrize("mixing_time", [0.01, 0.0137])
def test_a_weakly_coupled_pair_in_steam(echo_time, mixing_time):
    """The part in phase passes as z magnetisation, and half the rest as zero-quantum coherence."""
    hz, apart = 7, 3 * 2000
    pair = Spins((1.0, 4.0), ((0, 1, hz),))
    ppm, amplitude = pair.lines(Acquisition(2000, echo_time, "steam", mixing_time))
    cos, sin = np.cos(np.pi * hz * echo_time / 2), np.sin(np.pi * hz * echo_time / 2)
    own, swapped = np.exp(2j * np.pi * apart * np.array([mixing_time, echo_time / 2]))
    expected = cos**2 - sin**2 / 2 * (1 - own.real) * (1 - swapped.real)
    assert amplitude[ppm < 2].sum().real == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("name", ["NAA", "Glu", "Ins", "2HG", "GABA"])
@pytest.mark.parametrize("mhz,echo_time", [(64, 0.135), (128, 0.03), (297, 0.097)])
def test_press_agrees_with_the_phantoms_simulator(name, mhz, echo_time):
    acquisition = Acquisition(mhz, echo_time, first_echo=0.012)
    ours = sum(fid(*spins.lines(acquisition)) for spins in SPINS[name.lower()])
    lines = [spins.lines(mhz, echo_time) for spins in METABOLITES[name]]
    theirs = sum(fid(hz / mhz + 4.65, amplitude) for hz, amplitude in lines)
    assert np.linalg.norm(ours - theirs) < 0.02 * np.linalg.norm(theirs)
