"""Calling a method's features, predict and refine with checks, so that nonsense is never a map."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace

import numpy as np

from napari_mrs.data import Array, Prediction, Voxels
from napari_mrs.errors import Cancelled, InputError
from napari_mrs.progress import checkpoint

from .contract import Method
from .discovery import methods

_VALUES_A_CHUNK = 2**21


def package_of(method: Method) -> tuple[str, str]:
    """The distribution that ships a method, and its version."""
    return methods().package_of(method.name, type(method))


@contextmanager
def package_errors(package: str, what: str) -> Iterator[None]:
    """Report a fault in a plugin's own code under the name of its package."""
    try:
        yield
    except (InputError, Cancelled):
        raise
    except Exception as error:
        fault = " ".join(f"{type(error).__name__}: {error}".split())
        raise InputError(f"{package}: {what} failed: {fault}") from error


def plugin_errors(method: Method, step: str) -> AbstractContextManager[None]:
    return package_errors(package_of(method)[0], f"{method.name}.{step}")


def read_only(array: Array) -> Array:
    """A view that a method cannot change, as the array is used again."""
    view = array.view()
    view.flags.writeable = False
    return view


def features_of(method: Method, voxels: Voxels) -> Array:
    if not len(voxels.values):
        return voxels.values
    with plugin_errors(method, "features"):
        features = np.asarray(method.features(replace(voxels, values=read_only(voxels.values))))
        if features.ndim != 2 or len(features) != len(voxels.values):
            raise ValueError(f"expected ({len(voxels.values)}, features); got {features.shape}")
    return features


def predict_rows(method: Method, features: Array) -> Prediction:
    step = max(1, _VALUES_A_CHUNK // features.shape[1])
    parts = []
    for start in range(0, len(features), step):
        checkpoint("Classifying", start, len(features))
        chunk = read_only(features[start : start + step])
        with plugin_errors(method, "predict"):
            parts.append(_checked(method.predict(chunk), len(chunk)))
    if len(parts) == 1:
        return parts[0]
    return Prediction(
        np.concatenate([part.probabilities for part in parts]),
        {name: np.concatenate([part.maps[name] for part in parts]) for name in parts[0].maps},
        np.concatenate([part.unfamiliar for part in parts if part.unfamiliar is not None]),
        max(part.doubt for part in parts),
        _joined_ranks(parts),
    )


def _joined_ranks(parts: list[Prediction]) -> Array | None:
    if all(part.candidates is None for part in parts):
        return None
    none = (np.zeros(len(part.probabilities), np.uint16) for part in parts)
    return np.concatenate(
        [z if p.candidates is None else p.candidates for p, z in zip(parts, none, strict=True)]
    )


def refined(method: Method, prediction: Prediction, voxels: Voxels) -> Prediction:
    if type(method).refine is Method.refine:
        return prediction
    with plugin_errors(method, "refine"):
        answer = method.refine(prediction, replace(voxels, values=read_only(voxels.values)))
        answer = _checked(answer, len(voxels.values))
    # What `refine` does not hand on still holds.
    flags = [p.unfamiliar for p in (prediction, answer) if p.unfamiliar is not None]
    maps, doubt = {**prediction.maps, **answer.maps}, answer.doubt or prediction.doubt
    ranks = prediction.candidates if answer.candidates is None else answer.candidates
    return Prediction(answer.probabilities, maps, np.any(flags, axis=0), doubt, ranks)


def _checked(answer: Prediction | Array, rows: int) -> Prediction:
    prediction = answer if isinstance(answer, Prediction) else Prediction(answer)
    probabilities = np.asarray(prediction.probabilities, dtype=np.float32)
    if probabilities.ndim != 2 or len(probabilities) != rows:
        raise ValueError(f"expected probabilities of ({rows}, classes); got {probabilities.shape}")
    sums = probabilities @ np.ones(probabilities.shape[1], dtype=np.float32)
    if not (probabilities.min() >= -1e-5 and np.abs(sums - 1).max() < 1e-3):
        raise ValueError("probabilities must be finite, not negative, and sum to 1 in each row")
    flags = np.zeros(rows, bool) if prediction.unfamiliar is None else prediction.unfamiliar
    maps = {name: np.asarray(values, dtype=np.float32) for name, values in prediction.maps.items()}
    ranks = None if prediction.candidates is None else np.asarray(prediction.candidates, np.uint16)
    for name, values in {**maps, "unfamiliar": flags, "candidates": ranks}.items():
        if values is not None and np.shape(values) != (rows,):
            raise ValueError(f"expected {name} of ({rows},); got {np.shape(values)}")
    return Prediction(
        probabilities, maps, np.asarray(flags, dtype=bool), str(prediction.doubt), ranks
    )
