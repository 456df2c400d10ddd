"""What the amounts are likely to be, before the spectrum is seen.

A voxel is some normal brain and some glioma, each in any amount, with any amount of macromolecules
and lipid. Each singlet and each component may depart from that mixture. So no one peak has to be
there, and a faint metabolite such as glycine or 2HG takes only the signal that it clearly explains.

These departures are in proportion to their amounts, so the prior follows the fit. It has heavy
tails: it gives way where the data clearly show something unusual.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from napari_mrs.data import Array

from .model import KINDS, SINGLETS, Model

_SINGLET_SPREAD = np.array([0.2, 0.15, 0.2])
_FREEDOM = 4  # of Student's t
_TUMOURS_VARY = 1  # by so much more than normal brain, as a share
_FIRST_SPREAD = 0.2  # at least, so that what is unusual can show itself
_MULTIPLET_SPREAD = 0.1  # all together, as relaxation and real pulses weaken them alike
_LEAST = 0.02  # mM: the least standard deviation of a component
# Shares of the energy. Like lipid, these can be abundant where little tissue is left.
_OF_DEAD_TISSUE = {"lac": 1, "ace": 0.003, "suc": 0.003}
# Rows of the patterns.
_TISSUES, _SINGLETS, _MULTIPLETS, _LIPID = slice(2), slice(2, 5), 5, 7


class Prior(NamedTuple):
    """For each spectrum, the variances of the patterns' weights and of each component's own."""

    weights: Array
    components: Array

    @classmethod
    def first(cls, model: Model, energy: Array) -> "Prior":
        """A wide prior for signals of so much energy (spectra, 1)."""
        patterns, energies = _patterns(model)
        weights = energy / energies[0] * np.array([1, 1, 0.12, 0.12, 0.5, 0.25, 1, 0])
        weights[:, _LIPID:] = energy / energies[_LIPID]
        usual = np.sqrt(weights @ patterns**2) / 2
        spread = model.spread.clip(_FIRST_SPREAD)
        components = _component_variances(model, spread, usual, np.sqrt(weights[:, :1]))
        for name, share in _OF_DEAD_TISSUE.items():
            is_it = (model.names == name) & model.typical.any(-1)
            components[:, is_it] += share * energy / np.sum(np.abs(model.typical[is_it]) ** 2, -1)
        return cls(weights, components)

    def precision(self, model: Model) -> tuple[Array, Array]:
        """The inverse of the amounts' covariance, and the matrices that take amounts to weights."""
        patterns = _patterns(model)[0]
        scaled = patterns / self.components[:, None]
        inner = scaled @ patterns.T
        diagonal(inner)[:] += 1 / self.weights
        to_weights = np.linalg.inv(inner) @ scaled
        precision = -scaled.mT @ to_weights
        diagonal(precision)[:] += 1 / self.components
        return precision, to_weights

    def covariance(self, model: Model) -> Array:
        patterns = _patterns(model)[0]
        covariance = patterns.T * self.weights[:, None] @ patterns
        diagonal(covariance)[:] += self.components
        return covariance

    def adapted_to(self, model: Model, amounts: Array, weights: Array) -> "Prior":
        """The prior on the scale of these amounts, whose patterns have these weights."""
        patterns = _patterns(model)[0]
        departure = amounts - weights @ patterns
        weights = weights.copy()
        weights[:, _TISSUES] = weights[:, _TISSUES].clip(0)
        totals = model.members[: len(SINGLETS)].T * ~model.is_side_chain[:, None]
        found, mixed = amounts.clip(0) @ totals, weights[:, _TISSUES] @ patterns[_TISSUES] @ totals
        by_singlets = (found / (patterns[_TISSUES] @ totals).max(0).clip(1)).max(1, keepdims=True)
        size = np.maximum(weights[:, _TISSUES].sum(1, keepdims=True), by_singlets)
        size += 0.05 * np.sqrt(self.weights[:, :1])
        usual = np.maximum(weights @ patterns, size * patterns[_TISSUES].min(0))

        # Creatine and choline vary by factors, so they seldom fall to nothing. NAA does.
        scale = found * mixed / np.maximum(patterns[0] @ totals, 1) ** 2 + 0.02 * size**2
        scale[:, :1] = size**2
        variances = self.weights.copy()
        variances[:, _SINGLETS] = _SINGLET_SPREAD**2 * scale
        variances[:, _SINGLETS] += weights[:, _SINGLETS].clip(0) ** 2 / _FREEDOM
        variances[:, _MULTIPLETS] = (_MULTIPLET_SPREAD * size[:, 0]) ** 2
        variances[:, _MULTIPLETS] += weights[:, _MULTIPLETS] ** 2 / _FREEDOM
        tumour = (1 - found[:, :1] / (size * max(patterns[0] @ totals[:, 0], 1))).clip(0)
        usual *= 1 + _TUMOURS_VARY * tumour
        return Prior(
            variances,
            _component_variances(model, model.spread, usual, size) + departure**2 / _FREEDOM,
        )


def usual_amounts(model: Model) -> Array:
    """Normal brain, glioma and necrosis together, each with a signal of unit energy."""
    patterns, energies = _patterns(model)
    rows = [0, 1, _LIPID]
    return energies[rows] ** -0.5 @ patterns[rows]


@lru_cache(maxsize=32)
def _patterns(model: Model) -> tuple[Array, Array]:
    """The amounts that rise and fall together (patterns, components), and their energies."""
    is_metabolite = ~model.of_kind("mm", "lipid")
    kinds = (model.normal * model.of_kind(kind) for kind in KINDS)
    patterns = np.array([model.normal * is_metabolite, model.glioma * is_metabolite, *kinds])
    return patterns, np.linalg.norm(patterns @ model.typical, axis=-1) ** 2 + 1e-3


def _component_variances(model: Model, spread: Array, usual: Array, size: Array) -> Array:
    # A side chain varies in proportion to the total that it belongs to.
    totals = (usual @ model.members.T)[:, model.kinds]
    return (spread * np.where(model.is_side_chain, totals, usual)) ** 2 + (_LEAST * size) ** 2


def diagonal(matrices: Array) -> Array:
    return np.einsum("nii->ni", matrices)  # a view that can be written to
