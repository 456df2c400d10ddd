"""Parts of the Lesions dock: lesions to start from, and the images that they are read on."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from napari.layers import Labels, Layer, Points, Shapes
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QWidget

from napari_mrs.annotation import has_annotation
from napari_mrs.data import Result, caveats_of, finding_of
from napari_mrs.errors import InputError
from napari_mrs.viewer import actions, lesion_actions
from napari_mrs.viewer.display import set_visible
from napari_mrs.viewer.widgets import (
    button,
    combo,
    menu_button,
    row,
    set_items,
    set_ticked,
    stack,
    text_label,
    tick_box,
)

if TYPE_CHECKING:
    from .lesions import LesionsDock


class Automatic(QWidget):
    """Lesions that a method has found, and other lesions to start from."""

    def __init__(self, dock: "LesionsDock") -> None:
        super().__init__()
        self._dock, self._display, self._session = dock, dock.display, dock.session
        self.find_button = button(
            "Find lesions",
            self._find,
            "Search the whole scan, with the method or model of the Classify dock",
        )
        self.accept = button("Accept", self._accept, "Make the automatic lesions your outline")
        self.from_layer = menu_button(
            "From layer",
            self._list_layers,
            "Start from an opened outline, or from shapes or points",
        )
        self.restore = button("Restore the last outline on this scan", self._restore)
        self.verdict = text_label()
        stack(self, row(self.find_button, self.accept, self.from_layer))
        self.findings = QWidget()
        stack(self.findings, self.restore, self.verdict)

    def refresh(self) -> None:
        session = self._session
        shown, folder = session.lesions_shown, session.case.folder
        is_open = session.case.cohort_folder and session.case.latest("outline")
        is_stored = folder and not is_open and has_annotation(folder, "outline")
        is_begun = session.outline or session.case.history.undone
        self.restore.setVisible(bool(is_stored and not is_begun))
        for part in (self.verdict, self.accept):
            part.setVisible(isinstance(shown, Result))
        if isinstance(shown, Result):
            self.verdict.setText(f"Automatic: {finding_of(shown)}. {caveats_of(shown)}".strip())

    def _find(self) -> None:
        classifier = self._session.start_classifier()
        self._dock.progress.follow(classifier.worker)
        classifier.find_lesions()
        self._dock.lesions.goes_to_first = True

    def _accept(self) -> None:
        if self._dock.may_accept():
            actions.accept(self._display)
            self._dock.record("accept_result")

    def _restore(self) -> None:
        self._session.drawings.restore_labels()
        self._dock.record("restore_strokes")

    def _list_layers(self) -> dict[str, Callable[[], object]]:
        display, entries = self._display, {}
        usable = display.layers("truth", "strokes")
        if self._session.case.spectra:  # Its map is not shown as lesions until it is taken.
            usable |= display.layers("labels")
        for layer in reversed(display.viewer.layers):
            if isinstance(layer, Labels) and layer in usable:
                entries[f"{layer.name}, as the outline"] = partial(self._take, layer)
            elif isinstance(layer, Shapes):
                entries[f"{layer.name}, added to the outline"] = partial(self._take, layer)
                entries[f"{layer.name}, as the mask"] = partial(self._take_mask, layer)
            elif isinstance(layer, Points):
                for side in ("inside", "outside"):
                    entries[f"{layer.name}, as clicks {side}"] = partial(self._click, layer, side)
        if not entries:
            raise InputError("there is no layer of labels, shapes or points to start from")
        return dict(entries)

    def _take(self, layer: Any) -> None:
        lesion_actions.take_from_layer(self._display, layer)
        self._dock.record("use_as_outline", f"viewer.layers[{layer.name!r}]")

    def _take_mask(self, layer: Shapes) -> None:
        lesion_actions.use_as_mask(self._display.viewer, layer)
        self._dock.record("use_as_mask", f"viewer.layers[{layer.name!r}]")

    def _click(self, layer: Points, side: str) -> None:
        self._session.outliner.click(
            lesion_actions.points_in(self._display, layer), side == "inside"
        )
        self._dock.record("outline_lesion", f"{side}=viewer.layers[{layer.name!r}]")


class Shown(QWidget):
    """The grey image in view, and what lies over it. Each control is there only if it applies."""

    def __init__(self, dock: "LesionsDock") -> None:
        super().__init__()
        self._dock, self._display, self._session = dock, dock.display, dock.session
        self.image = combo("The image in view")
        self.image.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.image.activated.connect(self._on_image)
        self.pet = tick_box("PET", "Show the PET fused with the anatomy")
        self.pet.toggled.connect(self._on_pet)
        self.heatmap = tick_box("heatmap", "The probability of each class, in every voxel")
        self.heatmap.toggled.connect(self._on_heatmap)
        self.truth = tick_box(
            "truth", "Show the reference outline. It is hidden again in each new case"
        )
        self.truth.toggled.connect(self._on_truth)
        stack(self, row(self.image, self.pet, self.heatmap, self.truth))
        dock.viewer.layers.events.connect(self._on_layer_event)

    def refresh(self) -> None:
        session, grey, truths = self._session, self._images(), self._display.layers("truth")
        pets = self._images(pet=True) if grey else []
        names = {layer: f"View {layer.name}" for layer in grey}
        in_view = [names[x] for x in self._display.viewer.layers if x in grey and x.visible]
        set_items(self.image, [*names.values()], in_view[-1] if in_view else None)
        for box, layers in ((self.pet, pets), (self.truth, truths)):
            box.setVisible(bool(layers))
            set_ticked(box, any(layer.visible for layer in layers))
        self.image.setVisible(len(grey) > 1)
        self.heatmap.setVisible(session.result is not None)
        set_ticked(self.heatmap, session.shows_heatmap(session.result))

    def _images(self, pet: bool = False) -> list[Layer]:
        layers = self._display.layers("anatomy", "channel")
        return [layer for layer, item in layers.items() if item.is_pet == pet]

    def _on_layer_event(self, event: Any) -> None:
        if event.type == "visible" and not self._display.is_updating:
            self.refresh()

    def _on_image(self, at: int) -> None:
        grey = self._images()
        self._display.show_only(grey[at], among=grey)

    def _on_pet(self, on: bool) -> None:
        for layer in self._images(pet=True):
            set_visible(layer, on)

    def _on_heatmap(self, on: bool) -> None:
        actions.show_outlines(self._display.viewer, not on)
        self._dock.record("show_outlines", str(not on))

    def _on_truth(self, on: bool) -> None:
        actions.show_truth(self._display.viewer, on)
        self._dock.record("show_truth", str(on))
