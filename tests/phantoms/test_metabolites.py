import numpy as np
import pytest

import napari_mrs as mrs
from napari_mrs.data.spectra import WATER_PPM
from napari_mrs.phantoms.metabolites import METABOLITES, Spins


@pytest.mark.parametrize("name", METABOLITES)
def test_every_proton_counts_once_before_the_spins_evolve(name):
    for spins in METABOLITES[name]:
        hz, amplitudes = spins.lines(128, echo_time=0)
        assert amplitudes.sum() == pytest.approx(len(spins.ppm) * spins.copies, rel=1e-3)
        centre = np.average(hz, weights=amplitudes.real) / 128 + WATER_PPM
        assert centre == pytest.approx(np.mean(spins.ppm), abs=1e-3)


def test_a_strongly_coupled_pair_gives_the_textbook_quartet():
    coupling, apart = 15, 20
    hz, amplitudes = Spins((WATER_PPM - 0.1, WATER_PPM + 0.1), {(0, 1): coupling}).lines(100, 0)
    order, spread = np.argsort(hz), np.hypot(coupling, apart)
    inner, outer = (spread - coupling) / 2, (spread + coupling) / 2
    assert hz[order] == pytest.approx([-outer, -inner, inner, outer])
    roof = coupling / spread * np.array([-1, 1, 1, -1])
    assert amplitudes[order] == pytest.approx((1 + roof) / 2)


@pytest.mark.parametrize("echo_time", [0.03, 0.072, 0.144, 0.288])
def test_the_lactate_doublet_turns_with_its_coupling(echo_time):
    mhz = 10_000  # the cosine holds in the limit of weak coupling
    hz, amplitudes = METABOLITES["Lac"][0].lines(mhz, echo_time)
    methyl = amplitudes[hz / mhz + WATER_PPM < 2].sum()
    assert methyl.real == pytest.approx(3 * np.cos(np.pi * 6.93 * echo_time), abs=0.005)


@pytest.mark.parametrize("name", sorted(set(METABOLITES) - {"2HG"}))
def test_each_metabolite_looks_like_that_of_a_public_basis_set(name, data):
    file = {"PCh": "PCho"}.get(name, name)
    theirs = mrs.read(data / f"spectra/fitting_challenge/basis/{file}.txt")
    times, shown = np.arange(2048) * theirs.dwell, (theirs.ppm > 0.8) & (theirs.ppm < 4.3)
    lines = [spins.lines(theirs.mhz, 0.03) for spins in METABOLITES[name]]
    hz, amplitudes = map(np.concatenate, zip(*lines, strict=True))

    def shape(fid):
        fid = fid * np.exp(-np.pi * 8 * times)
        spectrum = (np.fft.fftshift(np.fft.fft(fid)) - fid[0] / 2)[shown]
        return spectrum / np.linalg.norm(spectrum)

    strong = np.abs(amplitudes) > 1e-4
    ours = amplitudes[strong] @ np.exp(2j * np.pi * np.outer(hz[strong], times))
    shifted = (shape(ours * np.exp(2j * np.pi * off * times)) for off in range(-3, 4))
    assert max(abs(np.vdot(each, shape(theirs.fid.ravel()))) for each in shifted) > 0.97
