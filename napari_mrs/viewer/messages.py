"""Errors and notices as a user of the window reads them."""

import re
from collections.abc import Callable
from typing import Any

from napari.utils.notifications import notification_manager, show_error, show_info, show_warning

from napari_mrs.errors import ALLOW_MISMATCH, Cancelled, InputError, Remedy

MISMATCH_LABEL = "Go on despite a mismatch"
# The fields of the Maps dock, by keyword: the label, and the text while it is empty.
ADC_FIELDS = {"b_values": ("b-values", "from the files")}
TOFTS_FIELDS = {
    "t1_ms": ("Tissue T1, ms", "needed, or a T1 map"),
    "tr_ms": ("TR, ms", "from the file"),
    "flip_deg": ("Flip angle, °", "from the file"),
    "frame_s": ("Frame, s", "from the file"),
    "relaxivity": ("Relaxivity, /mM/s", "assumed"),
    "haematocrit": ("Haematocrit", "assumed"),
    "blood_t1_ms": ("Blood T1, ms", "for a painted artery"),
    "arrival_s": ("Arrival, s", "fitted"),
}
SUV_FIELDS = {
    "weight_kg": ("Weight, kg", "from DICOM"),
    "dose_mbq": ("Dose, MBq", "from DICOM"),
    "injection_time": ("Injected at", "from DICOM, or HH:MM"),
    "uptake_min": ("Uptake, min", "in place of the time"),
    "half_life_s": ("Half-life, s", "from DICOM"),
}

# The control that stands for a remedy's keyword.
_CONTROLS = {
    "channels": "the Channels list in the Classify dock",
    "order": "the Classes field in the Classify dock",
    "select": "the cohort table's “select” entry",  # For a file on its own, a form asks.
    **{
        keyword: f"“{label}”"
        for keyword, (label, _) in (ADC_FIELDS | TOFTS_FIELDS | SUV_FIELDS).items()
    },
}
# Any other message may start with the name of a file or a class, whose letter case must stay.
_OPENINGS = ("the ", "there ", "this ", "no ", "nothing ", "open ", "paint ", "name ", "every ")
_FOLDERS = re.compile(
    r"^(?:[A-Za-z]:)?[/\\][^:;]*[/\\](?=[^:;/\\]+[/\\][^:;/\\]+: )"
)  # but the last


def worded(error: InputError) -> str:
    """The problem, and its remedy as a control of the window if there is one for it."""
    # A notification shows only its first words, which must not all be a file's folders.
    text = _FOLDERS.sub("", error.worded(_control_for))
    return text[0].upper() + text[1:] if text.startswith(_OPENINGS) else text


def _control_for(remedy: Remedy) -> str:
    if remedy == ALLOW_MISMATCH:
        return f"ticking “{MISMATCH_LABEL}”"
    in_python = f"the Python keyword {remedy.keyword}{'=True' * remedy.is_switch}"
    return _CONTROLS.get(remedy.keyword, in_python)


def notify(severity: str, message: str) -> None:
    {"info": show_info, "warning": show_warning, "error": show_error}[severity](message)


def report(error: BaseException) -> None:
    """Tell the user: in plain words if they can mend it, and otherwise with the traceback."""
    if isinstance(error, InputError):
        show_warning(worded(error))
    elif not isinstance(error, Cancelled):
        notification_manager.receive_error(type(error), error, error.__traceback__)


def reported(action: Callable[[], object]) -> Callable[..., None]:
    """A slot that ignores its signal's arguments, and turns bad input into a notification."""

    def slot(*_: Any) -> None:
        try:
            action()
        except InputError as error:
            report(error)

    return slot
