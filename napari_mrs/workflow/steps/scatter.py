"""The training rows in two dimensions, so that a voxel can be seen among them."""

from collections.abc import Mapping

import numpy as np

from napari_mrs.data import Array, Samples

_MOST_POINTS = 600


def scatter_of(rows: Samples) -> dict[str, Array]:
    """Some rows of each class, projected on the plane that holds the classes' means.

    Two classes give only a line, and the second axis is then where the rest varies most. Nothing
    is inverted, as it is for a discriminant, which would part a few painted spectra perfectly.
    """
    groups = [np.flatnonzero(rows.labels == label) for label in np.unique(rows.labels)]
    share = max(_MOST_POINTS // len(groups), 1)
    chosen = np.concatenate([group[:: -(-len(group) // share)] for group in groups])
    features, labels = rows.features[chosen].astype(float), rows.labels[chosen]
    centre, spread = features.mean(axis=0), features.std(axis=0)
    # The points of a spectrum share one unit, and scaling each would lift the noise.
    is_spectrum = rows.ppm is not None and features.shape[1] == len(rows.ppm)
    scale = np.ones_like(spread) if is_spectrum else np.where(spread > 0, spread, 1)
    rest = (features - centre) / scale
    means = np.array([rest[labels == label].mean(axis=0) for label in np.unique(labels)])
    means = means[np.unique(labels) >= 0]
    axes = []
    for found in range(2):
        axis = _main_axis(means - means.mean(axis=0) if len(means) > found + 1 else rest)
        rest, means = (part - np.outer(part @ axis, axis) for part in (rest, means))
        axes.append(axis / scale)
    scatter = {"centre": centre, "axes": np.transpose(axes), "labels": labels}
    return scatter | {"points": projected(scatter, features).astype(np.float32)}


def projected(scatter: Mapping[str, Array], features: Array) -> Array:
    return (features - scatter["centre"]) @ scatter["axes"]


def _main_axis(rows: Array) -> Array:
    """The leading singular vector, by power iteration: a fit after each stroke has little time."""
    axis = rows[np.linalg.norm(rows, axis=1).argmax()]
    for _ in range(20):
        axis = rows @ axis @ rows
        axis /= max(float(np.linalg.norm(axis)), 1e-12)
    return axis
