"""Reading a result, and turning it into the next round of labels."""

import logging
from dataclasses import replace

import numpy as np
from scipy import ndimage

from napari_mrs.data import UNDETERMINED, Array, Case, Result, Table, Volume, ordered_classes
from napari_mrs.errors import InputError
from napari_mrs.pipeline import lesion_table, likeliest, verdict_on, why_withheld
from napari_mrs.volumes import majority_labels

from .editing import class_names, with_classes

log = logging.getLogger("napari_mrs")


def thresholded(result: Result, probability: float, case: Case | None = None) -> Result:
    """The result with another threshold, and its lesion table made anew.

    Parameters
    ----------
    result
        The map to change.
    probability
        From this probability on, a voxel is abnormal; 0.5 is the usual, and changes nothing. Grades
        of tumour count together wherever `apply` counts them so. Otherwise it is the probability of
        the likeliest abnormal class against the first.
    case
        The case whose channels to measure, if the result was read from its folder.
    """
    if not 0 < probability < 1:
        raise InputError(f"the threshold must lie between 0 and 1; got {probability}")
    classified = result.labels > 0
    scores = result.probabilities[classified]
    scores[:, 0] *= probability / (1 - probability)
    labels = np.zeros_like(result.labels)
    labels[classified] = likeliest(scores, result.provenance)
    # Only a verdict tells that classes of the user's own were given in order of severity.
    graded = result.verdict in result.classes or ordered_classes(result.classes)[1]
    decision, grounds = verdict_on(
        labels, result.left_out, result.classes, graded, roles=result.roles
    )
    if why := why_withheld(decision, result.classes, result.provenance):
        decision, grounds = UNDETERMINED, why
    names = np.array(["", *result.classes])[labels.ravel()] if result.voxels else ()
    result = replace(
        result,
        labels=labels,
        verdict=decision,
        grounds=grounds,
        voxels=result.voxels
        and [row | {"class": str(name)} for row, name in zip(result.voxels, names, strict=True)],
        provenance={**result.provenance, "threshold": probability},
    )
    if result.lesions is None:
        return result
    if case is not None:
        result = replace(result, images=case.channels)
    if not result.images and (channels := result.provenance.get("channels")):
        log.warning("The lesion table lacks %s: give thresholded the case.", ", ".join(channels))
    return replace(result, lesions=lesion_table(result))


def class_volumes(result: Result) -> Table:
    """A row for each class, with its voxels, and their volume if the scan has a position.

    Parameters
    ----------
    result
        The map to count.
    """
    voxel_ml = np.nan if result.affine is None else result.grid.voxel_ml
    return [
        {"class": name, "voxels": count, "volume_ml": count * voxel_ml}
        for name, count in result.class_counts.items()
    ]


def uncertainty(result: Result) -> Array:
    """0 where one class has all the probability, 1 where the best two tie; NaN if unclassified."""
    doubt = np.full(result.labels.shape, np.nan, dtype=np.float32)
    ranked = np.sort(result.probabilities[result.labels > 0], axis=1)
    doubt[result.labels > 0] = 1 - (ranked[:, -1] - ranked[:, -2:-1].sum(axis=1))
    return doubt


def next_to_label(result: Result, labels: Volume | None = None) -> tuple[int, ...]:
    """The result's voxel most worth labelling: in doubt, like its neighbours, and unpainted."""
    doubt = np.nan_to_num(uncertainty(result))
    score = doubt * ndimage.uniform_filter(doubt, 3, mode="nearest")
    open_ = result.labels > 0
    if labels is not None:
        painted = majority_labels((labels.array > 0).view(np.uint8), labels.grid, result.grid) > 0
        open_ &= ~painted
        score[ndimage.maximum_filter(painted, 3)] /= 2  # Beside a stroke there is less to learn.
    if not open_.any():
        raise InputError("every classified voxel is labelled already")
    best = np.unravel_index(np.where(open_, score, -1).argmax(), score.shape)
    return tuple(map(int, best))


def accepted(result: Result, labels: Volume | None = None) -> Volume:
    """The result as an annotation on its own grid. What is painted in `labels` overrules it."""
    annotation = Volume(
        result.labels, result.affine, classes=result.classes, simulated=result.simulated
    )
    classes = class_names([*(labels.classes if labels else ()), *result.classes])
    annotation = with_classes(annotation, classes)
    if labels is not None:
        strokes = majority_labels(with_classes(labels, classes).array, labels.grid, result.grid)
        np.copyto(annotation.array, strokes, where=strokes > 0)
    return replace(annotation, name="truth")
