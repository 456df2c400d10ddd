"""From one case's features to its map and verdict."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_mrs.data import Array, LeftOut, Model, Plot, Prediction, Result
from napari_mrs.errors import InputError
from napari_mrs.progress import checkpoint

from ..models import provenance
from .compatibility import compare
from .guarded import blaming, predict_rows, refined
from .preparing import Extracted
from .untaught import doubting_untaught
from .verdict import verdict


def classify(model: Model, extracted: Extracted, allow_mismatch: bool = False) -> Result:
    """The quick steps: predict, refine, and put the answer on the grid. It has no tables yet."""
    prepared = extracted.prepared
    mismatches, unchecked = compare(model.trained_on, prepared.signature, "the model")
    if mismatches and not allow_mismatch:
        raise InputError(f"{'; '.join(mismatches)}. --allow-mismatch goes on, and marks the result")

    prediction = Prediction(np.zeros((0, len(model.columns)), dtype=np.float32))
    if len(extracted.features):
        prediction = predict_rows(model.method, extracted.features)
        prediction = doubting_untaught(prediction, model.classes, prepared)
        voxels = replace(prepared.voxels, values=extracted.features)
        prediction = refined(model.method, prediction, voxels)
    probabilities = class_probabilities(model, prediction)
    labels = probabilities.argmax(axis=1).astype(np.uint8) + np.uint8(1)
    left_out = prepared.left_out
    if prediction.unfamiliar is not None and prediction.unfamiliar.any():
        labels[prediction.unfamiliar], probabilities[prediction.unfamiliar] = 0, np.nan
        left_out = np.where(prepared.image(labels == 0), np.uint8(LeftOut.UNFAMILIAR), left_out)

    checkpoint("Mapping")
    image = prepared.image(labels)
    decision, grounds = verdict(image, left_out, model.classes, model.graded, prediction.doubt)
    checkpoint("Mapping")
    maps = {name: prepared.image(rows, np.nan) for name, rows in prediction.maps.items()}
    return Result(
        name=prepared.name,
        classes=model.classes,
        labels=image,
        probabilities=prepared.image(probabilities, np.nan),
        left_out=left_out,
        affine=prepared.grid.affine,
        verdict=decision,
        grounds=grounds,
        maps={**prepared.maps, **maps},
        simulated=model.trained_on.simulated,
        mismatches=tuple(mismatches),
        unchecked=tuple(unchecked),
        provenance=provenance(model),
    )


def class_probabilities(model: Model, prediction: Prediction) -> Array:
    """The method's columns summed into the model's classes."""
    with blaming(model.method, "predict"):
        if (found := prediction.probabilities.shape[1]) != len(model.columns):
            raise ValueError(f"expected {len(model.columns)} columns of probabilities; got {found}")
    column_to_class = np.eye(len(model.classes), dtype=np.float32)[list(model.columns)]
    return np.clip(prediction.probabilities @ column_to_class, 0, 1)


def explain(model: Model, extracted: Extracted, voxel: Sequence[int]) -> Plot | None:
    """The method's account of one voxel of the result's grid; None if it has none to give."""
    prepared = extracted.prepared
    if (row := prepared.row_at(voxel)) < 0:
        return None
    with blaming(model.method, "explain"):
        values, features = prepared.voxels.values[row], extracted.features[row]
        return model.method.explain(values, features, model.column_names)
