import numpy as np

from napari_mrs import phantoms


def test_biopsies_have_the_planted_height_of_choline():
    cases = phantoms.biopsies()
    assert [case.label for case in cases] == ["muscle"] * 12 + ["scca"] * 16
    errors = []
    for spectra in (case.spectra for case in cases):
        assert spectra.affine is None
        broadened = spectra.fid.ravel() * np.exp(-np.pi * 5 * spectra.dwell * np.arange(4096))
        spectrum = np.fft.fftshift(np.fft.fft(broadened)) - broadened[0] / 2
        real = (spectrum * np.exp(-1j * np.radians(spectra.maps["planted_phase_deg"].item()))).real
        choline, lipid = (real[np.abs(spectra.ppm - ppm) < 0.04].max() for ppm in (3.2, 1.3))
        errors.append(choline / lipid - spectra.maps["planted_height_3.2"].item())
    assert 0 < np.median(errors) < 0.06  # the humps beneath are not part of the planted height
