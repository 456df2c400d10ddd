"""What the user draws: editing it, learning from it, and keeping it on disk."""

from .editing import blank_labels, class_names, filled_between, with_classes
from .learning import FeatureCache, axis_along, fit_to_paint, preview, slab_at
from .reviewing import accepted, class_volumes, next_to_label, thresholded, uncertainty
from .storage import (
    Annotations,
    Kind,
    has_strokes,
    load_annotation,
    recovery_folder,
    save_annotation,
    set_aside,
)

__all__ = [
    "Annotations",
    "FeatureCache",
    "Kind",
    "accepted",
    "axis_along",
    "blank_labels",
    "class_names",
    "class_volumes",
    "filled_between",
    "fit_to_paint",
    "has_strokes",
    "load_annotation",
    "next_to_label",
    "preview",
    "recovery_folder",
    "save_annotation",
    "set_aside",
    "slab_at",
    "thresholded",
    "uncertainty",
    "with_classes",
]
