"""The lines that coupled protons give at the echo of a pulse sequence, by the density matrix.

The pulses are ideal: they take no time, and turn every spin by the same angle.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np

from napari_mrs.data import Array

SEQUENCES = {"press": "PRESS", "steam": "STEAM", "slaser": "semi-LASER"}
_FAINTEST = 1e-4  # protons


class Acquisition(NamedTuple):
    """What the shape of a multiplet depends on."""

    mhz: float
    echo_time: float  # s
    sequence: str = "press"
    mixing_time: float = 0.01  # s, for STEAM
    first_echo: float = 0.013  # s, for PRESS, and at most half the echo time


class Spins(NamedTuple):
    """Protons that couple only among themselves."""

    ppm: tuple[float, ...]
    couplings_hz: tuple[tuple[int, int, float], ...] = ()
    copies: float = 1  # in one molecule
    phosphorus_hz: tuple[float, ...] = ()  # each proton's coupling to a ³¹P nucleus

    def lines(self, acquisition: Acquisition) -> tuple[Array, Array]:
        """The ppm and complex amplitude of each line. An uncoupled proton has an amplitude of 1."""
        # No pulse touches the phosphorus, so each of its two states only moves the protons.
        split = np.array(self.phosphorus_hz) / 2
        offsets = [split, -split] if split.size else [0]
        shifts = [np.array(self.ppm) * acquisition.mhz + offset for offset in offsets]
        found = [_transitions(hz, self.couplings_hz, acquisition) for hz in shifts]
        hz, amplitude = map(np.concatenate, zip(*found, strict=True))
        return hz / acquisition.mhz, amplitude * self.copies / len(offsets)


def _transitions(
    shifts_hz: Array, couplings_hz: tuple[tuple[int, int, float], ...], acquisition: Acquisition
) -> tuple[Array, Array]:
    count = len(shifts_hz)
    states = np.arange(2**count)
    up = states[:, None] >> np.arange(count) & 1
    hamiltonian = np.diag((up - 0.5) @ shifts_hz)
    for i, j, coupling in couplings_hz:
        opposed = up[:, i] != up[:, j]
        hamiltonian[states, states] += coupling * (0.25 - opposed / 2)
        hamiltonian[states[opposed], states[opposed] ^ (1 << i | 1 << j)] += coupling / 2
    levels, vectors = np.linalg.eigh(hamiltonian)
    raising = np.zeros_like(hamiltonian)
    state, spin = np.nonzero(up == 0)
    raising[state | 1 << spin, state] = 1
    raising = vectors.T @ raising @ vectors
    hz = np.subtract.outer(levels, levels)

    def pulse(density: Array, degrees: float) -> Array:
        cos, sin = np.cos(np.radians(degrees / 2)), np.sin(np.radians(degrees / 2))
        turn = vectors.T @ reduce(np.kron, [np.array([[cos, -sin], [sin, cos]])] * count) @ vectors
        return turn @ density.real @ turn.T + 1j * (turn @ density.imag @ turn.T)

    def wait(density: Array, seconds: float) -> Array:
        return density * np.exp(2j * np.pi * hz * seconds)

    # Crusher gradients leave one pathway, so only its coherence is followed. About the y axis, each
    # 180° pulse also changes its sign, and there is an even number of them.
    echo_time = acquisition.echo_time
    if acquisition.sequence == "steam":
        order = np.rint(up.sum(1) @ vectors**2)
        stored = pulse(wait(raising.T, echo_time / 2), 90) * np.equal.outer(order, order)
        # A stimulated echo holds half of the signal, as that of the water reference does.
        density = -2 * wait(pulse(wait(stored, acquisition.mixing_time), 90), echo_time / 2)
    else:
        first = min(acquisition.first_echo, echo_time / 2)
        is_press = acquisition.sequence == "press"
        density = raising
        for echo in (first, echo_time - first) if is_press else [echo_time / 4] * 4:
            density = wait(pulse(wait(density, echo / 2), 180), echo / 2)
    amplitude = density * raising / 2 ** (count - 1)
    seen = np.abs(amplitude) > _FAINTEST
    return hz[seen], amplitude[seen]
