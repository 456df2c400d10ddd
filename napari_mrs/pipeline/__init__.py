"""From a case to a model or a map: prepare, extract features, fit, classify, give the verdict."""

from .applying import apply, check_no_settings, class_probabilities, classify, explain, with_tables
from .cases import (
    Cases,
    as_sources,
    check_distinct,
    check_one_examination,
    load_case,
    load_outline,
    lone_scan,
)
from .channels import as_channel, scan_columns, training_columns, used_channels
from .corrections import (
    CORRECTIONS_FILE,
    Choices,
    checked_voxel,
    correct,
    corrections_of,
    open_dimensions,
    read_choices,
    write_choices,
)
from .exporting import export_map, export_rtstruct, export_seg
from .features import Extracted, Prepare, extract, prepare_case
from .files import Opened, check_nifti_name, load_result, opened, save
from .labels import VALUE_NAMES, holds_labels, labels_on, mask_zones, whole_numbers
from .measuring import classes_of, contour_grids, find_lesions, grids_of, measure, totals
from .models import (
    core_versions,
    describe_method,
    load_model,
    model_state,
    recipe_of,
    restored_model,
)
from .out_of_distribution import compare_signatures
from .training import Draw, fit, found_classes, pooled, projected, sample_rows, samples, train
from .verdict import verdict_on

__all__ = [
    "CORRECTIONS_FILE",
    "VALUE_NAMES",
    "Cases",
    "Choices",
    "Draw",
    "Extracted",
    "Opened",
    "Prepare",
    "apply",
    "as_channel",
    "as_sources",
    "check_distinct",
    "check_nifti_name",
    "check_no_settings",
    "check_one_examination",
    "checked_voxel",
    "class_probabilities",
    "classes_of",
    "classify",
    "compare_signatures",
    "contour_grids",
    "core_versions",
    "correct",
    "corrections_of",
    "describe_method",
    "explain",
    "export_map",
    "export_rtstruct",
    "export_seg",
    "extract",
    "find_lesions",
    "fit",
    "found_classes",
    "grids_of",
    "holds_labels",
    "labels_on",
    "load_case",
    "load_model",
    "load_outline",
    "load_result",
    "lone_scan",
    "mask_zones",
    "measure",
    "model_state",
    "open_dimensions",
    "opened",
    "pooled",
    "prepare_case",
    "projected",
    "read_choices",
    "recipe_of",
    "restored_model",
    "sample_rows",
    "samples",
    "save",
    "scan_columns",
    "totals",
    "train",
    "training_columns",
    "used_channels",
    "verdict_on",
    "whole_numbers",
    "with_tables",
    "write_choices",
]
