"""What the user draws: outlining, editing it, learning from it, and keeping it on disk."""

from .autosave import AutosavedFile, file_stamp, flush, unsaved_in
from .editing import blank_labels, class_names, filled_between, with_classes
from .learning import FeatureCache, axis_along, fit_to_paint, preview, slab_at
from .outlining import OutlinePatch, outline, outline_patch
from .reviewing import accepted, class_volumes, next_to_label, thresholded, uncertainty
from .storage import (
    Annotations,
    Kind,
    annotation_file,
    has_strokes,
    load_annotation,
    recovery_folder,
)

__all__ = [
    "Annotations",
    "AutosavedFile",
    "FeatureCache",
    "Kind",
    "OutlinePatch",
    "accepted",
    "annotation_file",
    "axis_along",
    "blank_labels",
    "class_names",
    "class_volumes",
    "file_stamp",
    "filled_between",
    "fit_to_paint",
    "flush",
    "has_strokes",
    "load_annotation",
    "next_to_label",
    "outline",
    "outline_patch",
    "preview",
    "recovery_folder",
    "slab_at",
    "thresholded",
    "uncertainty",
    "unsaved_in",
    "with_classes",
]
