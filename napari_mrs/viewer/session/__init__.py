"""What is open and what has been done to it. Nothing here knows of napari or Qt."""

from .autosave import load_labels
from .case import (
    DRAWN_ROLES,
    LABEL_ROLES,
    RESULT_ROLES,
    SCAN_ROLES,
    Item,
    ItemRole,
    OpenCase,
    anatomy_among,
    entry_items,
    image_item,
    in_other_palette,
    items_of,
    labels_item,
    map_item,
    uncertainty_item,
)
from .classifier import Classifier
from .follow_up import title_of
from .mapping import USUAL_THRESHOLD
from .method_choice import MethodChoice, can_map
from .outliner import Measured, Outliner, measured
from .patient_identity import Origin, objection_to, refuse_other_patient
from .scripts import annotations_code, call_code
from .session import Session
from .training import stated_order
from .workers import Worker

__all__ = [
    "DRAWN_ROLES",
    "LABEL_ROLES",
    "RESULT_ROLES",
    "SCAN_ROLES",
    "USUAL_THRESHOLD",
    "Classifier",
    "Item",
    "ItemRole",
    "Measured",
    "MethodChoice",
    "OpenCase",
    "Origin",
    "Outliner",
    "Session",
    "Worker",
    "anatomy_among",
    "annotations_code",
    "call_code",
    "can_map",
    "entry_items",
    "image_item",
    "in_other_palette",
    "items_of",
    "labels_item",
    "load_labels",
    "map_item",
    "measured",
    "objection_to",
    "refuse_other_patient",
    "stated_order",
    "title_of",
    "uncertainty_item",
]
