"""Errors and notices as a user of the window reads them."""

from collections.abc import Callable
from typing import Any

from napari.utils.notifications import notification_manager, show_error, show_info, show_warning

from napari_mrs.errors import ALLOW_MISMATCH, Cancelled, InputError, Remedy

MISMATCH_LABEL = "Go on despite a mismatch"

# The control that stands for a keyword of the Python functions.
_CONTROLS = {
    "channels": "the Channels list in the Classify dock",
    "order": "the Classes field in the Classify dock",
    "select": "the form that asks when the file is opened, or the Spectrum dock's Scan tab",
}
# Any other message may start with the name of a file or a class, whose letter case must stay.
_OPENINGS = ("the ", "there ", "this ", "no ", "nothing ", "open ", "paint ", "name ", "every ")


def worded(error: InputError) -> str:
    """The problem, and its remedy as a control of the window."""
    text = error.worded(_control_for)
    return text[0].upper() + text[1:] if text.startswith(_OPENINGS) else text


def _control_for(remedy: Remedy) -> str:
    if remedy == ALLOW_MISMATCH:
        return f"ticking “{MISMATCH_LABEL}”"
    in_python = f"{remedy.keyword}{'=True' * remedy.is_switch} (in Python)"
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
