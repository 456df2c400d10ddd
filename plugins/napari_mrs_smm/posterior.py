"""The default estimator: the posterior mean of the weights, and their spread.

Given its weights, a mixture of Gaussian classes is Gaussian. The prior on the weights is a small
Gaussian about each node of a lattice on the simplex, so the posterior is a finite sum with no
iteration, and the weights are continuous however coarse the lattice is.
"""

from itertools import combinations_with_replacement
from math import comb
from typing import NamedTuple

import numpy as np

from napari_mrs import Array, checkpoint

from .tissues import Tissues, outside_lipid, unit_norm

_MOST_STEPS, _MOST_NODES = 6, 400
_FURTHER_CLASS_ODDS = 2 / 3  # the prior odds of one more class in a voxel
_OUTSIDE_LIPID_ODDS = 0.1  # and of lipid from outside it, too little to fail quality control
# Noise is measured outside the span of the classes. Within it, misfit multiplies its variance.
_MISFIT = 6
_DIRECTIONS = 18  # principal directions that are kept, with two more for each class
_VALUES_PER_BLOCK = 2**17


class Posterior(NamedTuple):
    """The Gaussian of each node on its principal axes, where noise adds only to the diagonal."""

    basis: Array  # (cosines, directions): where the classes lie and vary
    noise_profile: Array  # (cosines,): from a squared residual to the variance of the noise
    nodes: Array  # (nodes, classes)
    log_prior: Array  # (nodes,)
    leeway: Array  # (nodes, classes): the prior variance of the weights about the node
    axes: Array  # (nodes, axes, directions)
    centres: Array  # (nodes, axes)
    variances: Array  # (nodes, axes)
    gains: Array  # (nodes, classes, axes): the covariance of the weights with the spectrum


def lattice(classes: int, steps: int) -> Array:
    """Every way to share `steps` equal parts among the classes, as (nodes, classes) weights."""
    picks = np.array(list(combinations_with_replacement(range(classes), steps)))
    return (picks[..., None] == np.arange(classes)).mean(axis=1)


def finest_steps(classes: int, most_nodes: int) -> int:
    """The steps of the finest lattice within `most_nodes`; at least 2, so that classes mix."""
    steps = 2
    while comb(steps + classes, steps + 1) <= most_nodes:
        steps += 1
    return steps


def fit_posterior(tissues: Tissues) -> Posterior:
    count, lipids = len(tissues.means), outside_lipid(tissues.ppm)
    basis = _leading_directions(tissues, lipids)
    steps = min(finest_steps(count, _MOST_NODES), _MOST_STEPS)
    # Each node comes twice: clean, and with lipid from outside. Otherwise that lipid is put down
    # to whichever class varies most there, and healthy brain beside the scalp reads as tumour.
    nodes = np.tile(lattice(count, steps), (2, 1))
    with_lipid = np.arange(len(nodes)) >= len(nodes) // 2
    present = nodes > 0
    mixed = present.sum(axis=1)
    log_prior = mixed * np.log(_FURTHER_CLASS_ODDS) - np.log(np.bincount(mixed)[mixed])
    log_prior += with_lipid * np.log(_OUTSIDE_LIPID_ODDS)

    # Weight moves by about half a step, and keeps its sum. A coarse lattice has no node for a
    # small share, so a class that a node lacks may move too, by less.
    spreads = np.where(present, 0.6 / steps, 0.2 / steps**2)
    moves = spreads[..., None] * (np.eye(count) - unit_norm(spreads)[:, None] ** 2)
    amounts, means, lipids = tissues.amounts(nodes), tissues.centres @ basis, lipids @ basis
    moved = amounts.sum(axis=1)[:, None, None] * (moves @ means)
    covariances = tissues.covariance(amounts, basis) + moved.mT @ moved
    covariances[with_lipid] += lipids.T @ lipids
    variances, axes = np.linalg.eigh(covariances)
    leverage = np.vecdot(basis, basis)
    parts = (
        basis,
        leverage / max(leverage @ (1 - leverage), 1),
        nodes,
        log_prior,
        (moves**2).sum(axis=1),
        axes.mT,
        np.vecdot(axes.mT, (amounts @ means)[:, None]),
        np.maximum(variances, 1e-8),
        moves.mT @ moved @ axes,
    )
    return Posterior(*(np.ascontiguousarray(part, dtype=np.float32) for part in parts))


def _leading_directions(tissues: Tissues, lipids: Array) -> Array:
    """Few enough to estimate from a small cohort, with cosines left over to measure noise."""
    means = tissues.centres
    directions = np.concatenate([*tissues.shared, 3 * means, lipids])
    total = tissues.own.sum(axis=0) + directions.T @ directions + len(means) * np.diag(tissues.roll)
    count = min(_DIRECTIONS + 2 * len(means), 64, (len(total) + 1) // 2)
    return np.linalg.eigh(total)[1][:, -count:]


def unmix(posterior: Posterior, shapes: Array) -> tuple[Array, Array]:
    """The mean and standard deviation of each spectrum's weights, both (spectra, classes)."""
    step = max(_VALUES_PER_BLOCK // posterior.centres.size, 16)
    blocks = []
    for start in range(0, len(shapes), step):
        if start:
            checkpoint("Unmixing", start, len(shapes))
        blocks.append(_unmix_block(posterior, shapes[start : start + step].astype(np.float32)))
    weights, deviations = np.concatenate(blocks, axis=-1)
    return weights.T, deviations.T


def noise_variance(posterior: Posterior, shapes: Array) -> Array:
    """Each spectrum's own noise, at the cosines that matter, whatever window shaped it."""
    residual = shapes - shapes @ posterior.basis @ posterior.basis.T
    return residual**2 @ posterior.noise_profile


def _unmix_block(posterior: Posterior, shapes: Array) -> Array:
    offsets = posterior.axes @ (shapes @ posterior.basis).T - posterior.centres[..., None]
    noise = _MISFIT * noise_variance(posterior, shapes)
    precisions = 1 / (posterior.variances[..., None] + noise)
    scaled_offsets = offsets * precisions
    log = (
        posterior.log_prior[:, None]
        + (np.log(precisions) - offsets * scaled_offsets).sum(axis=1) / 2
    )
    # The floor keeps the sums clear of subnormal numbers, which are slow.
    node_probabilities = np.exp(np.maximum(log - log.max(axis=0), -40))[:, None]
    node_probabilities /= node_probabilities.sum(axis=0)

    at_nodes = np.maximum(posterior.nodes[..., None] + posterior.gains @ scaled_offsets, 0)
    at_nodes /= at_nodes.sum(axis=1, keepdims=True)
    weights = (node_probabilities * at_nodes).sum(axis=0)
    within = np.maximum(posterior.leeway[..., None] - posterior.gains**2 @ precisions, 0)
    variance = (node_probabilities * (within + (at_nodes - weights) ** 2)).sum(axis=0)
    return np.stack([weights, np.sqrt(variance)])


def contributions(tissues: Tissues, posterior: Posterior, spectrum: Array) -> tuple[Array, Array]:
    """What each class most likely adds to one spectrum, (classes, points), and the baseline."""
    cosines, shape = tissues.cosines, tissues.cosines.shapes(spectrum)
    amounts = tissues.amounts(unmix(posterior, shape[None])[0][0])
    noise = (noise_variance(posterior, shape) + 1e-8) * np.eye(len(shape))
    scaled_offset = np.linalg.solve(
        tissues.covariance(amounts) + noise, shape - amounts @ tissues.centres
    )
    errors = amounts @ (tissues.shared @ scaled_offset)
    deviations = amounts[:, None] * (tissues.own @ scaled_offset) + errors @ tissues.shared
    scale = np.linalg.norm(cosines.kept @ spectrum)
    parts = scale * amounts[:, None] * (tissues.means + deviations @ cosines.kept)
    roll = scale * (tissues.roll * scaled_offset) @ cosines.kept
    return parts, roll + cosines.baseline(spectrum - parts.sum(axis=0))
