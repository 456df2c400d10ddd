"""Ways to read the images."""

from functools import partial

from qtpy.QtWidgets import QCheckBox, QWidget

from napari_mrs.viewer.actions.showing import (
    miscoloured,
    put_remixed,
    remixed,
    show_outlines,
    show_side_by_side,
    use_colour_blind_palette,
)
from napari_mrs.viewer.state.workspace import Workspace
from napari_mrs.viewer.widgets.controls import row, stack
from napari_mrs.viewer.widgets.work import Runner

_VIEWS = {
    "outlines": show_outlines,
    "side by side": show_side_by_side,
    "colour-blind": use_colour_blind_palette,
}


class Views(QWidget):
    def __init__(self, space: Workspace) -> None:
        super().__init__()
        self.space = space
        self._runner = Runner(self, space)
        self.boxes = {name: QCheckBox(name) for name in _VIEWS}
        for name, box in self.boxes.items():
            box.setToolTip((_VIEWS[name].__doc__ or "").removesuffix("."))
            box.toggled.connect(partial(self._set, name))
        stack(self, row(*self.boxes.values()))

    def refresh(self) -> None:
        """Mix any heatmap anew that is in the other palette, such as one that was under way."""
        if heatmaps := miscoloured(self.space):
            self._runner.run(partial(remixed, heatmaps), partial(put_remixed, self.space))
        else:
            self._runner.cancel()

    def _set(self, name: str, on: bool) -> None:
        if name == "colour-blind":
            with self.space.changing():
                self.space.colour_blind = on
        else:
            _VIEWS[name](self.space.viewer, on)
        self.space.record(f"mrs.viewer.{_VIEWS[name].__name__}(viewer, {on})")
