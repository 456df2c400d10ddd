"""What the user draws: outlining, editing it, learning from it, and keeping it on disk."""

from .autosave import AutosavedFile, file_stamp, flush, unsaved_in
from .cropping import Box
from .editing import blank_labels, class_names, fill_closed_by_stroke, filled_between, with_classes
from .exporting import save_lesions
from .finished import (
    as_annotation,
    as_outline,
    lesion_classes,
    maps_lesions,
    outline_on,
    outline_result,
    with_class,
)
from .learning import (
    FeatureCache,
    axis_along,
    fit_to_paint,
    preview,
    slab_at,
    unnamed_classes,
    with_b_values,
)
from .lesions import (
    filled_between_slices,
    grown,
    mask_of_contours,
    only_lesions,
    reclassified,
    smoothed,
    with_contour,
    with_lesion,
    without_lesions,
)
from .outline_grid import blank_outline, subdivided, with_room
from .outlining import DEFAULT_ENGINE, OutlinePatch, outline, outline_patch
from .pet_thresholds import PET_STANDARDS, pet_of, pet_outline, pet_thresholded
from .prompts import Prompts, prompted, without_boxed
from .reviewing import accepted, class_volumes, next_to_label, thresholded, uncertainty
from .storage import (
    Annotations,
    Kind,
    annotation_file,
    drawing_folder,
    has_annotation,
    load_annotation,
    recovery_folder,
)

__all__ = [
    "DEFAULT_ENGINE",
    "PET_STANDARDS",
    "Annotations",
    "AutosavedFile",
    "Box",
    "FeatureCache",
    "Kind",
    "OutlinePatch",
    "Prompts",
    "accepted",
    "annotation_file",
    "as_annotation",
    "as_outline",
    "axis_along",
    "blank_labels",
    "blank_outline",
    "class_names",
    "class_volumes",
    "drawing_folder",
    "file_stamp",
    "fill_closed_by_stroke",
    "filled_between",
    "filled_between_slices",
    "fit_to_paint",
    "flush",
    "grown",
    "has_annotation",
    "lesion_classes",
    "load_annotation",
    "maps_lesions",
    "mask_of_contours",
    "next_to_label",
    "only_lesions",
    "outline",
    "outline_on",
    "outline_patch",
    "outline_result",
    "pet_of",
    "pet_outline",
    "pet_thresholded",
    "preview",
    "prompted",
    "reclassified",
    "recovery_folder",
    "save_lesions",
    "slab_at",
    "smoothed",
    "subdivided",
    "thresholded",
    "uncertainty",
    "unnamed_classes",
    "unsaved_in",
    "with_b_values",
    "with_class",
    "with_classes",
    "with_contour",
    "with_lesion",
    "with_room",
    "without_boxed",
    "without_lesions",
]
