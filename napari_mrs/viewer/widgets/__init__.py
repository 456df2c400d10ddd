"""The Qt pieces that the docks share."""

from .controls import (
    Section,
    button,
    changing_label,
    combo,
    hint_label,
    mark_next,
    menu_button,
    row,
    rule,
    scrolling,
    set_items,
    set_ticked,
    stack,
    text_label,
    tick_box,
)
from .dock import Dock, Progress, run_in_event_loop
from .file_dialogs import (
    TABLES,
    file_and_kind_to_save,
    file_to_open,
    file_to_save,
    folder_for_result,
    folder_to_use,
    may_replace,
)
from .forms import ParameterForm, ask, ask_each, ask_until_read
from .pane import Pane
from .plots import OTHER_COLOURS, PlotView

__all__ = [
    "OTHER_COLOURS",
    "TABLES",
    "Dock",
    "Pane",
    "ParameterForm",
    "PlotView",
    "Progress",
    "Section",
    "ask",
    "ask_each",
    "ask_until_read",
    "button",
    "changing_label",
    "combo",
    "file_and_kind_to_save",
    "file_to_open",
    "file_to_save",
    "folder_for_result",
    "folder_to_use",
    "hint_label",
    "mark_next",
    "may_replace",
    "menu_button",
    "row",
    "rule",
    "run_in_event_loop",
    "scrolling",
    "set_items",
    "set_ticked",
    "stack",
    "text_label",
    "tick_box",
]
