"""An annotation's list of classes, and what becomes of the strokes when it changes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_mrs.data import Spectra, Volume
from napari_mrs.data.case import class_name
from napari_mrs.errors import InputError

from ..cases.classes import is_benign, ordered_classes


def class_names(names: Sequence[str] | str) -> tuple[str, ...]:
    """Classes as a user lists them, from least to most severe. Known ones sort themselves."""
    listed = names.replace(";", ",").split(",") if isinstance(names, str) else names
    classes = list(dict.fromkeys(class_name(name) for name in listed if name.strip()))
    if len(classes) < 2:
        raise InputError(f"name at least two classes, separated by commas; got {names!r}")
    known, graded = ordered_classes(classes)
    return known if graded else tuple(sorted(classes, key=lambda name: not is_benign(name)))


def blank_labels(scan: Spectra | Volume, classes: Sequence[str] | str) -> Volume:
    """An annotation on the scan's grid with nothing painted yet."""
    blank = np.zeros(scan.grid.shape, dtype=np.uint8)
    return Volume(blank, scan.affine, classes=class_names(classes), name="truth")


def with_classes(labels: Volume, classes: Sequence[str] | str) -> Volume:
    """The annotation under another list of classes. Strokes follow their class's name.

    Where as many names are new as are gone, they are taken as renamed, in order.
    """
    classes = class_names(classes)
    gone = [name for name in labels.classes if name not in classes]
    new = [name for name in classes if name not in labels.classes]
    renamed = dict(zip(gone, new, strict=True)) if len(gone) == len(new) else {}
    numbers = np.zeros(256, dtype=np.uint8)
    for old, name in enumerate(labels.classes, start=1):
        if (name := renamed.get(name, name)) in classes:
            numbers[old] = 1 + classes.index(name)
        elif (labels.array == old).any():
            raise InputError(f"{name} is painted; erase it before taking it off the list")
    return replace(labels, array=numbers[labels.array], classes=classes)
