"""The parts of the Classify dock, and the work that joins them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import napari.viewer
from qtpy.QtWidgets import QCheckBox

from napari_mrs.annotation import FeatureCache
from napari_mrs.data import Case, Model
from napari_mrs.errors import InputError
from napari_mrs.viewer.layers.content import SCAN_ROLES
from napari_mrs.viewer.state.choice import Choice
from napari_mrs.viewer.state.workspace import workspace
from napari_mrs.viewer.widgets.controls import (
    Dock,
    button,
    copy_python_button,
    row,
    rule,
    scrolling,
    stack,
    words,
)
from napari_mrs.viewer.widgets.work import Progress, Runner, report, reported, sentence

from .brushes import Brushes
from .inputs import Inputs
from .method import MethodChooser
from .models import Models
from .outcome import Outcome
from .patient import PatientQuestion
from .runs import Step, applying, fitting, is_preview
from .views import Views


class ClassifyDock(Dock):
    """Name classes, paint, and the heatmap follows; or train, load and apply a model."""

    def __init__(self, viewer: "napari.viewer.Viewer") -> None:
        super().__init__()
        space = self.space = workspace(viewer)
        self.runner = Runner(self, space)
        self._cache = FeatureCache(space.prepare)
        self._scans: Mapping[int, object] = {}
        self._extracting = self._again = self._painting = False
        self._mapped_by: Literal["strokes", "itself", "a model"] | None = None

        self.patient = PatientQuestion(space)
        self.method = MethodChooser(space)
        self.inputs = Inputs(space, self._run)
        self.brushes = Brushes(space)
        self.classify_button = button("Classify", self.classify, "Fit the method to this case")
        self.live = QCheckBox("after each stroke")
        self.live.setChecked(True)
        self.hint = words()
        self.models = Models(space, self._cohort_choice)
        self.outcome = Outcome(space, self._run)
        self.views = Views(space)
        self.copy_python = copy_python_button(space)
        parts = (self.method, self.inputs, self.brushes, row(self.classify_button, self.live))
        column = scrolling(*parts, self.hint, rule(), self.models, rule(), self.outcome)
        self.progress = Progress(self.runner, self.models.runner)
        foot = row(self.progress, self.copy_python)
        stack(self, self.patient, column, self.views, foot).setContentsMargins(6, 2, 6, 4)

        space.choice = self._cohort_choice
        self.closed.connect(lambda: setattr(space, "choice", None))
        self.listen(space.changed, self._on_layers)
        self.listen(space.painted, self._follow)
        self.method.changed.connect(self._on_method)
        self.inputs.changed.connect(self._follow)
        self.brushes.taken.connect(self._on_brush)
        self.live.toggled.connect(self._follow)
        self.models.apply.clicked.connect(reported(self.apply_model))
        self.models.arrived.connect(reported(self._on_model))
        self.runner.busy_changed.connect(self._on_busy)
        self._on_layers()
        self._say()

    def classify(self, failed: Callable[[BaseException], object] = report) -> None:
        """Fit the chosen method to the open case and its strokes, and map it."""
        case, choice, view = self.inputs.case(), self.method.choice(), self.outcome.view()
        order = next((truth.classes for truth in case.truth.values()), None)
        trained = f"model = {choice.code('train', 'case', order=order)}"
        self.space.record(self.inputs.code(self._takes_channels()), trained, *view.code())
        source = "strokes" if case.truth and self._learns() else "itself"
        work = partial(fitting, self._cache, choice, case, view)
        self._run(work, partial(self._receive, case, source), failed)
        self._extracting = True

    def apply_model(self, failed: Callable[[BaseException], object] | None = None) -> None:
        """Map the open case with the chosen model."""
        (model, code), case, view = self.models.chosen(), self.inputs.case(), self.outcome.view()
        allow = self.models.mismatch.isChecked()
        self.space.record(
            self.inputs.code(model.method.takes == "volumes"), *code, *view.code(allow)
        )
        work = partial(applying, self._cache, model, case, view, allow)
        self._run(work, partial(self._receive, case, "a model"), failed or self.models.refused)

    def _run(
        self, work: Callable[[], Any], then: Callable[[Any], object], failed: Any = report
    ) -> None:
        """Run work on the open case. `_on_layers` cancels it if one of the scans goes."""
        self._extracting = self._again = False

        def told(error: BaseException) -> None:
            failed(error)
            if isinstance(error, InputError):  # A notification shows only its first words.
                self._say(f"{sentence(error).rstrip('.')}.")

        self.runner.run(work, then, told)

    def _receive(self, case: Case, source: Any, step: Step) -> None:
        self._extracting = False
        if self._again:
            self._again = False
            self._follow()
        elif isinstance(step, Model):
            self.models.add(f"{step.method.name} from {case.name}", step, fitted_here=True)
        elif step and is_preview(step[0]):
            self.outcome.put_preview(step)
        elif step:
            self._mapped_by = source
            self.outcome.put(step)

    def _follow(self) -> None:
        """Map again after a stroke. What is still lacking is a hint, and no notification."""
        if not (self.live.isChecked() and self.space.latest("paint") and self._learns()):
            return
        if self._extracting and self.runner.busy:
            self._again = True  # Starting anew at each stroke, the slow step might never end.
            return
        try:
            self.classify(self._lacking)
        except InputError as error:
            self._lacking(error)

    def _lacking(self, error: BaseException) -> None:
        if not isinstance(error, InputError):
            report(error)
            return
        # A map of strokes that are gone, or of other settings, must not pass for the present one.
        if self.space.made_by and self._mapped_by == "strokes":
            self.outcome.put([])
        self._say(f"{sentence(error)}.")

    def _on_busy(self, busy: bool) -> None:
        if not busy:
            self.outcome.drop_preview()
            self._say()

    def _on_layers(self) -> None:
        before, scans = (
            self._scans,
            {c.serial: c.value for c in self.space.layers(*SCAN_ROLES).values()},
        )
        self._scans = scans
        corrected = any(scans.get(serial, value) is not value for serial, value in before.items())
        if corrected or before.keys() - scans.keys():
            self.runner.cancel()
        if not before.keys() & scans.keys():
            self.models.mismatch.setChecked(False)
        was_painting, self._painting = self._painting, self.space.latest("paint") is not None
        if scans != before or self._painting > was_painting:
            self.method.suit(painting=self._painting)
        self.inputs.refresh(self._takes_channels())
        for part in (self.patient, self.brushes, self.models, self.outcome, self.views):
            part.refresh()
        if scans != before or self.space.result:
            self._say()
        if corrected and self.space.result:
            self._map_again()
        elif scans != before:
            self._map_new_scans(another_case=not before.keys() & scans.keys())

    def _map_again(self) -> None:
        """A scan was corrected or moved, so its map is out of date."""

        def dropped(error: BaseException) -> None:
            self.outcome.put([])
            report(error)

        try:
            if not self.space.made_by:
                raise InputError("the map was of the scan before this change; classify it again")
            (self.apply_model if self._mapped_by == "a model" else self.classify)(dropped)
        except InputError as error:
            dropped(error)

    def _map_new_scans(self, another_case: bool) -> None:
        """In a cohort, each case gets the map of its strokes, or else of the model in use."""
        space = self.space
        in_cohort = another_case and space.visit and space.visit.folder
        painted = any(content.array.any() for content in space.layers("paint").values())
        if in_cohort and self._mapped_by == "a model" and not painted:
            reported(self.apply_model)()
        else:
            self._follow()

    def _on_method(self) -> None:
        self.space.method_chosen.emit()
        self.inputs.refresh(self._takes_channels())
        self._say()
        self._follow()

    def _on_brush(self) -> None:
        self.method.suit(painting=True)
        if not (self.space.result or self.runner.busy):
            self._follow()

    def _on_model(self) -> None:
        if self.space.scans:
            self.apply_model()

    def _say(self, text: str = "") -> None:
        if not text and not self.space.scans:
            text = "Drop spectra or images on the viewer, or try File ▸ Open Sample."
        elif not text and not self.space.result and self._learns():
            text = "Pick a class and paint a few voxels of each, or apply a model."
        self.hint.setText(text)
        self.hint.setVisible(bool(text))

    def _learns(self) -> bool:
        return self.method.current is None or self.method.current.labels != "unused"

    def _takes_channels(self) -> bool:
        return self.method.current is None or self.method.current.takes == "volumes"

    def _cohort_choice(self) -> Choice:
        """The method, with the ticked channels if the user has left some out."""
        choice = self.method.choice()
        if self._takes_channels() and not all(t.isChecked() for t in self.inputs.ticks.values()):
            return replace(choice, channels=self.inputs.channels())
        return choice
