"""What coupled protons give after PRESS with ideal pulses, by their density matrix."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from napari_mrs.data import WATER_PPM, Array

_FIRST_ECHO = 0.012  # s; scanners keep the first of the two echoes short


@dataclass(frozen=True)
class Spins:
    """Protons that couple only among themselves. `copies` counts them in one molecule."""

    ppm: tuple[float, ...]
    couplings_hz: Mapping[tuple[int, int], float] = field(default_factory=dict)
    copies: float = 1

    def lines(self, mhz: float, echo_time: float) -> tuple[Array, Array]:
        """Frequencies in Hz from water, and complex amplitudes of 1 for each uncoupled proton."""
        hamiltonian, lowering = self._operators(mhz)
        energies, states = np.linalg.eigh(hamiltonian)
        hz = energies - energies[:, None]
        lowering = states.T @ lowering @ states
        inversion = states.T @ states[::-1]  # turning every spin over reverses the product basis
        first = min(_FIRST_ECHO, echo_time / 2)
        density = lowering
        for echo in (first, echo_time - first):
            evolution = np.exp(1j * np.pi * hz * echo)
            density = evolution * (inversion @ (evolution * density) @ inversion)
        amplitudes = density * lowering * self.copies * 2 / len(energies)
        visible = np.abs(amplitudes) > 1e-6
        return hz[visible], amplitudes[visible]

    def _operators(self, mhz: float) -> tuple[Array, Array]:
        """The Hamiltonian in Hz and the total lowering operator. Bit k of a state is spin k."""
        state = np.arange(2 ** len(self.ppm))
        up = state[:, None] >> np.arange(len(self.ppm)) & 1
        hamiltonian = np.diag((up - 0.5) @ (np.array(self.ppm) - WATER_PPM) * mhz)
        for (a, b), coupling in self.couplings_hz.items():
            # The product of two spins is half their exchange, less a constant that cancels.
            exchanged = np.where(up[:, a] == up[:, b], state, state ^ (1 << a | 1 << b))
            hamiltonian[state, exchanged] += coupling / 2
        lowering = np.zeros_like(hamiltonian)
        source, spin = np.nonzero(up)
        lowering[source ^ 1 << spin, source] = 1
        return hamiltonian, lowering
