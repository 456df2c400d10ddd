"""A finished outline, in which 0 is normal tissue and value k is the k-th class of lesion.

Strokes are another thing: they label a few voxels to teach a classifier, and leave the rest open.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_mrs.data import (
    MAX_CLASSES,
    OUTLINE_CLASSES,
    SIMULATED_SCAN,
    Array,
    Case,
    Grid,
    Result,
    Volume,
    class_name,
    class_roles,
    is_normal,
)
from napari_mrs.errors import InputError
from napari_mrs.pipeline import VALUE_NAMES, classes_of, find_lesions, measure

NORMAL, TUMOUR = OUTLINE_CLASSES


def maps_lesions(result: Result) -> bool:
    """Whether it is a map of images with a normal class, and so can be read as an outline."""
    return result.voxels is None and result.affine is not None and result.roles[0] == NORMAL


def outline_on(grid: Grid, array: Array, classes: Sequence[str], simulated: bool = False) -> Volume:
    header = {VALUE_NAMES: (NORMAL, *classes)}
    return Volume(array, grid.affine, header=header, simulated=simulated, name="outline")


def lesion_classes(outline: Volume) -> tuple[str, ...]:
    return classes_of(outline)[0]


def as_outline(labels: Result | Volume) -> Volume:
    """The lesions of a result, an annotation or any label image. It may share their array."""
    if not isinstance(labels, Result | Volume):
        raise InputError(f"expected a result or a label image; got {labels!r}")
    volume = labels.volume("labels") if isinstance(labels, Result) else labels
    (classes, roles), array = classes_of(volume), volume.array
    is_plain = array.dtype == np.uint8 and array.ndim == 3 and array.max() <= len(classes)
    if is_plain and NORMAL not in roles:
        pass
    elif is_plain and NORMAL not in roles[1:] and len(classes) > 1:
        array, classes = array - (array > 0), classes[1:]
    else:
        lesions = find_lesions(volume)
        array, classes = np.zeros_like(array, np.uint8), lesions.classes or (TUMOUR,)
        array[*lesions.indices.T] = lesions.class_of + 1
    return outline_on(volume.grid, array, classes, volume.simulated)


def as_annotation(labels: Result | Volume) -> Volume:
    """The lesions with all else labelled normal, numbered as a result is: 1 is normal."""
    outline = as_outline(labels)
    classes = (NORMAL, *lesion_classes(outline))
    return replace(outline, array=outline.array + np.uint8(1), classes=classes, header={})


def with_class(outline: Volume, name: str | None) -> tuple[Volume, int]:
    """The outline with a class among its own, and that class's value. None is its first."""
    classes = lesion_classes(outline)
    name = classes[0] if name is None else class_name(name)
    if not name or is_normal(name):
        raise InputError(f"name a class of lesion; got {name!r}")
    if name not in classes:
        if len(classes) + 1 >= MAX_CLASSES:
            raise InputError(f"there are {MAX_CLASSES} classes already, which is the limit")
        classes = (*classes, name)
    outline = outline_on(outline.grid, outline.array, classes, outline.simulated)
    return outline, 1 + classes.index(name)


def outline_result(labels: Result | Volume, case: Case) -> Result:
    """An outline as a result, to save with its table and report. It holds no method's opinion."""
    annotation = as_annotation(labels)
    array, classes = annotation.array, annotation.classes
    values = np.arange(1, len(classes) + 1, dtype=np.uint8)
    result = Result(
        name=case.name,
        classes=classes,
        labels=array,
        probabilities=(array[..., None] == values).astype(np.float32),
        left_out=np.zeros_like(array),
        affine=annotation.affine,
        verdict=classes[array.max() - 1],
        grounds="This is the outline as it was drawn or corrected in the viewer.",
        simulated=annotation.simulated,
        provenance={SIMULATED_SCAN: True} if annotation.simulated else {},
        roles=class_roles(classes, graded=True),
        images=case.channels,
    )
    return replace(result, lesions=measure(result))
