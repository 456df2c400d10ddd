"""The frozen values that pass between the layers. They need numpy alone."""

from .case import (
    Case,
    Cohort,
    Entry,
    Source,
    has_spectra,
    is_role,
    is_truth,
    means_patient,
    patient_key,
    plain_name,
)
from .channel import Channel, Direction, standard_unit
from .classes import (
    GRADE_CLASSES,
    KNOWN_ORDERS,
    MAX_CLASSES,
    OUTLINE_CLASSES,
    Names,
    class_name,
    given_order,
    is_normal,
    is_tumour,
    meaning,
    ordered_classes,
)
from .findings import Evaluation, Findings, Plot, Series, Table
from .model import Model, Prediction, Samples, Signature, Voxels
from .palette import class_colours, heatmap, unfamiliar_colour
from .preparation import Preparation
from .result import RESULT_OF, UNDETERMINED, LeftOut, Result
from .spectra import WATER_PPM, Corrections, Spectra
from .volume import Array, Grid, Volume

__all__ = [
    "GRADE_CLASSES",
    "KNOWN_ORDERS",
    "MAX_CLASSES",
    "OUTLINE_CLASSES",
    "RESULT_OF",
    "UNDETERMINED",
    "WATER_PPM",
    "Array",
    "Case",
    "Channel",
    "Cohort",
    "Corrections",
    "Direction",
    "Entry",
    "Evaluation",
    "Findings",
    "Grid",
    "LeftOut",
    "Model",
    "Names",
    "Plot",
    "Prediction",
    "Preparation",
    "Result",
    "Samples",
    "Series",
    "Signature",
    "Source",
    "Spectra",
    "Table",
    "Volume",
    "Voxels",
    "class_colours",
    "class_name",
    "given_order",
    "has_spectra",
    "heatmap",
    "is_normal",
    "is_role",
    "is_truth",
    "is_tumour",
    "meaning",
    "means_patient",
    "ordered_classes",
    "patient_key",
    "plain_name",
    "standard_unit",
    "unfamiliar_colour",
]
