"""What the methods have learnt, and why a voxel got its class, as bars by channel."""

from collections.abc import Sequence

import numpy as np

from napari_mrs import Array, Plot, Series

from .linear import Machine, bounded, probabilities


def with_values(names: Sequence[str], values: Array) -> list[str]:
    return [f"{name} = {value:.3g}" for name, value in zip(names, values, strict=True)]


def scores_plot(names: Sequence[str], rows: Sequence[tuple[str, Array]], origin: str) -> Plot:
    bars = [Series(names, scores, label, "bars") for label, scores in rows]
    return Plot("Channels, with each class's mean", bars, "", f"SD from {origin} to tumour")


def _by_name(terms: Array, names: Sequence[str]) -> Array:
    """Sum a term for each feature, where the features run through `names` again and again."""
    return np.array([terms[at :: len(names)].sum(axis=0) for at in range(len(names))])


def weights_plot(machine: Machine, names: Sequence[str], classes: Sequence[str]) -> Plot:
    weights = _by_name(machine["coefficients"][:-1] * machine["spread"][:, None], names)
    bars = [Series(names, weights[:, k], classes[k], "bars") for k in range(1, len(classes))]
    return Plot("The SVM's weights", bars, "", f"log odds against {classes[0]}, for 1 SD more")


def reasons_plot(
    machine: Machine, row: Array, names: Sequence[str], classes: Sequence[str]
) -> Plot:
    """What speaks for one row's class, and against the next likeliest."""
    second, first = np.argsort(probabilities(row[None], machine)[0])[-2:]
    weights = machine["coefficients"][:-1, first] - machine["coefficients"][:-1, second]
    terms = _by_name(weights * (bounded(row, machine) - machine["mean"]), names)
    return Plot(
        f"Why {classes[first]}, not {classes[second]}",
        [Series(names, terms, classes[first], "bars")],
        y_label="log odds, from the mean training voxel",
    )
