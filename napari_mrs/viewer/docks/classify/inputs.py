"""Picking the channels and the mask from the open layers."""

from collections.abc import Callable

from napari.layers import Layer
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QCheckBox, QGridLayout, QWidget

from napari_mrs.data import Case
from napari_mrs.viewer.actions.annotating import draw_mask, filling
from napari_mrs.viewer.actions.gathering import case_of, channel_name, default_channels
from napari_mrs.viewer.state.workspace import Workspace
from napari_mrs.viewer.widgets.controls import button, combo, row, stack

_COLUMNS = 3


class Inputs(QWidget):
    """Ticks are remembered by a channel's own name, so they outlast renaming and a case switch."""

    changed = Signal()

    def __init__(self, space: Workspace, run: Callable[..., None]) -> None:
        super().__init__()
        self.space, self._run = space, run
        self.ticks: dict[Layer, QCheckBox] = {}
        self._chosen: dict[str, bool] = {}
        self._outlines: list[Layer | None] = []
        self._listed: object = None
        holder = QWidget()
        self._grid = QGridLayout(holder)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._channels = row("Channels", holder)
        self.masks = combo("Only voxels inside it are classified")
        self.masks.activated.connect(self.changed)
        self.draw = button("Draw", self._draw, "Draw or correct the organ mask")
        self.fill = button("Fill", self._fill, "Fill the mask between the slices that are drawn")
        stack(self, self._channels, row("Mask", self.masks, self.draw, self.fill))

    def case(self) -> Case:
        return case_of(self.space.viewer, self._layer_names(), self._mask_name())

    def channels(self) -> tuple[str, ...]:
        """The ticked channels, by the names that a cohort knows them by."""
        ticked = (layer for layer, tick in self.ticks.items() if tick.isChecked())
        return tuple(channel_name(layer, self.space.layers()[layer]) for layer in ticked)

    def code(self, takes_channels: bool) -> str:
        channels = f"channels={self._layer_names()!r}, " * takes_channels
        return f"case = mrs.viewer.case_of(viewer, {channels}mask={self._mask_name()!r})"

    def refresh(self, takes_channels: bool) -> None:
        images = self.space.layers("channel", "map")
        self._channels.setVisible(takes_channels and bool(images))
        outlines = self.space.layers("mask", "truth")
        listed = [(layer, layer.name, c.name, c.visit) for layer, c in (images | outlines).items()]
        if listed == self._listed:
            return
        self._listed = listed
        if not images:
            self._chosen.clear()
        for tick in self.ticks.values():
            tick.setParent(None)
        self.ticks, usual = {}, default_channels(self.space)
        for at, (layer, content) in enumerate(images.items()):
            tick = self.ticks[layer] = QCheckBox(layer.name[:14].replace("&", "&&"))
            tick.setToolTip("The map lies on the grid of the first ticked channel")
            superseded = layer not in usual and any(images[u].name == content.name for u in usual)
            tick.setChecked(not superseded and self._chosen.get(content.name, layer in usual))
            tick.toggled.connect(lambda on, name=content.name: self._on_tick(name, on))
            self._grid.addWidget(tick, *divmod(at, _COLUMNS))

        chosen = self._outlines[self.masks.currentIndex()] if self._outlines else None
        own = self.space.latest("mask")
        keep = chosen in outlines or (chosen is None and own in self._outlines)
        self._outlines = [None, *outlines]
        self.masks.clear()
        self.masks.addItems(["none", *(layer.name for layer in outlines)])
        self.masks.setCurrentIndex(self._outlines.index(chosen if keep else own))

    def _layer_names(self) -> list[str]:
        return [layer.name for layer, tick in self.ticks.items() if tick.isChecked()]

    def _mask_name(self) -> str | bool:
        layer = self._outlines[self.masks.currentIndex()] if self._outlines else None
        return layer.name if layer else False

    def _on_tick(self, name: str, on: bool) -> None:
        self._chosen[name] = on
        self.changed.emit()

    def _draw(self) -> None:
        layer = draw_mask(self.space.viewer)
        self.masks.setCurrentIndex(self._outlines.index(layer))
        self.space.record("mrs.viewer.draw_mask(viewer)")

    def _fill(self) -> None:
        self._run(*filling(self.space))
        self.space.record("mrs.viewer.fill_mask(viewer)")
