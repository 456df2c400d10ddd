"""How the DICOM objects that we write are marked, so that they read back as what was written."""

import json
from typing import Any

from .header import Frame

# Content labels. Version 0.1.0 wrote a segment for each class, or for each value, under its name.
LESIONS, MAP, CLASSES, VALUES = "MRS_LESIONS", "MRS_MAP", "MRS_CLASSES", "MRS_VALUES"
SIMULATED, NOT_FOR_DIAGNOSIS = "Rests on simulated data", "For research, not diagnosis"


def own_fields(frame: Frame, content: str) -> dict[str, Any]:
    """What DICOM has no attribute for. An anonymiser may have removed it."""
    text = frame.text("OwnFields") if frame.text("ContentLabel") == content else ""
    return json.loads(text) if text.startswith("{") else {}


def is_simulated(frame: Frame) -> bool:
    return SIMULATED in map(frame.text, ("ContentDescription", "StructureSetDescription"))
