"""Keeping the open case mapped: by a method fitted to its strokes, or by a trained model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from psygnal import Signal

from napari_mrs.annotation import FeatureCache
from napari_mrs.data import Case, Model
from napari_mrs.errors import InputError
from napari_mrs.methods import Method, methods

from .case import SCAN_ROLES, Item, in_other_palette
from .inputs import Inputs
from .mapping import USUAL_THRESHOLD, MapStep, ResultOptions, fit_and_map, map_with
from .method_choice import MethodChoice, by_suitability, can_map, installed_methods
from .training import Trainer
from .workers import OnError, Worker

if TYPE_CHECKING:
    from .session import Session

_MappedBy = Literal["strokes", "model"] | MethodChoice  # the last is a method alone


class Classifier:
    """All that the Classify dock does. Its work runs in the background; see `Session.wait`."""

    changed = Signal()  # one of the attributes below did

    def __init__(self, session: "Session") -> None:
        self.session = session
        self.methods: dict[str, Method] = {}  # the installed ones, once they are imported
        self.choice = MethodChoice(next(iter(methods().offers)))
        self.is_users_choice = False  # Until it is, the method follows the case.
        self.after_each_stroke = True
        self.allow_mismatch = False
        self.threshold = USUAL_THRESHOLD
        self.shows_uncertainty = False
        self.problem: InputError | None = None  # why the last run gave no map
        self.worker = Worker(session.workers)

        inputs = self.inputs = Inputs(session)
        self.use_channel, self.use_mask, self.case = (
            inputs.use_channel,
            inputs.use_mask,
            inputs.case,
        )
        trainer = self.trainer = Trainer(self)
        self.train_on_table, self.train_on_strokes = (
            trainer.train_on_table,
            trainer.train_on_strokes,
        )
        self.load_model = trainer.load_model

        self._importer, self._recolourer = Worker(session.workers), Worker(session.workers)
        self._features = FeatureCache(session.prepare)
        self._automatic: MethodChoice | Literal["model"] | None = None
        self._finds_when_ready = False
        self._given_b_values: object = None  # the last case to have got them by itself
        self._is_extracting = False
        self._run_again = False
        self._mapped_by: _MappedBy | None = None
        self._before_preview: list[Item] = []
        self.fitted_here = ""  # the name of the model that was last fitted to the open case
        # The session as it was last seen, to tell what a change has changed.
        self._scans: dict[int, object] = {}
        self._has_strokes = False

        session.changed.connect(self._on_session)
        session.training_changed.connect(self.follow_strokes)
        inputs.chosen.connect(self.changed)
        inputs.chosen.connect(self.follow_strokes)
        self.worker.busy_changed.connect(self._on_busy)
        self._importer.run(installed_methods, self._on_methods)
        self._on_session()

    def close(self) -> None:
        self.session.changed.disconnect(self._on_session)
        self.session.training_changed.disconnect(self.follow_strokes)
        for worker in (self.worker, self.trainer.worker, self._importer, self._recolourer):
            worker.cancel()

    # The method

    def choose_method(self, name: str, published: bool = False, **settings: Any) -> None:
        self.is_users_choice = True
        self._set_choice(MethodChoice(name, published, settings))

    def _set_choice(self, choice: MethodChoice) -> None:
        self.choice = choice
        self._set_problem(None)
        self.session.method_chosen.emit()
        self.follow_strokes()

    @property
    def method(self) -> Method | None:
        """The chosen method with its default settings, or None until it is imported."""
        return self.methods.get(self.choice.name)

    @property
    def learns_from_strokes(self) -> bool:
        return self.method is None or self.method.labels != "unused"

    @property
    def takes_channels(self) -> bool:
        return self.method is None or self.method.takes == "volumes"

    def choice_for_cohort(self) -> MethodChoice:
        channels = self.inputs.some_channels if self.takes_channels else ()
        return replace(self.choice, channels=channels) if channels else self.choice

    @property
    def offered(self) -> list[str]:
        """The methods that can map the open case, and the chosen one. With nothing open, all."""
        case = self.session.case
        if not (self.methods and case.scans):
            return list(methods().offers)
        names = [method.name for method in by_suitability(self.methods.values(), case, False)]
        return names + [self.choice.name] * (self.choice.name not in names)

    def _suggest_method(self, painting: bool) -> None:
        """Move to the method that best suits what is open, unless the user's own can map it."""
        usable = by_suitability(self.methods.values(), self.session.case, painting)
        is_set = self.is_users_choice or self.choice.settings
        if usable and not (is_set and self.method in usable):
            self.is_users_choice = False
            if usable[0].name != self.choice.name:
                self._set_choice(MethodChoice(usable[0].name, self.choice.published))

    def _on_methods(self, found: tuple[dict[str, Method], list[InputError]]) -> None:
        self.methods, errors = found
        for error in errors:
            self.session.reported.emit(error)
        self._suggest_method(self._has_strokes)
        self.changed.emit()
        if self._finds_when_ready:
            self._finds_when_ready = False
            self.find_lesions()

    # Mapping the open case

    def find_lesions(self) -> None:
        """Map the case as the last was, by a model or a method alone, and else by the usual one."""
        self.session.images_to_outline()
        alone = (m for m in self.methods.values() if m.takes == "volumes" and m.labels == "unused")
        last = self._last_automatic("volumes")
        if not self.methods:
            self._finds_when_ready = True
        elif last == "model":
            self.apply_model()
        elif self.takes_channels and not self.learns_from_strokes:
            self.classify()
        elif choice := last or next((MethodChoice(m.name) for m in alone), None):
            self._fit(choice, replace(self.case(), truth={}))
        else:
            raise InputError("no method is installed that finds lesions automatically")

    def _last_automatic(self, *takes: str) -> MethodChoice | Literal["model"] | None:
        """What made the last map that owes nothing to strokes, if it can map this case too."""
        if (last := self._automatic) is None:
            return None
        method = self.session.model.method if last == "model" else self.methods.get(last.name)
        fits = method and method.takes in takes and can_map(method, self.session.case)
        return last if fits else None

    def classify(self, failed: OnError | None = None) -> None:
        """Fit the chosen method to the open case and its strokes, and map it."""
        self._fit(self.choice, self.case(), failed)

    def _fit(self, choice: MethodChoice, case: Case, failed: OnError | None = None) -> None:
        method, options = self.methods.get(choice.name), self._options()
        order = next((truth.classes for truth in case.truth.values()), None)
        trained = f"model = {choice.code('train', 'case', order=order)}"
        case_code = self.inputs.case_code(method is None or method.takes == "volumes")
        self.session.record(case_code, trained, *options.code())
        from_strokes = case.truth and (method is None or method.labels != "unused")
        by: _MappedBy = "strokes" if from_strokes else choice
        work = partial(fit_and_map, self._features, choice, case, options)
        self.run(work, partial(self._on_step, case.name, by), failed)
        self._is_extracting = True

    def apply_model(self, failed: OnError | None = None) -> None:
        """Map the open case with the chosen model."""
        model, case, options = self.session.model, self.case(), self._options()
        case_code = self.inputs.case_code(model.method.takes == "volumes")
        self.session.record(
            case_code, self.trainer.model_code(), *options.code(self.allow_mismatch)
        )
        work = partial(map_with, self._features, model, case, options, self.allow_mismatch)
        self.run(work, partial(self._on_step, case.name, "model"), failed)

    def use_model(self, name: str, model: Model, code: str = "") -> None:
        """List a model, choose it, and map the open case with it. `code` is the Python for it."""
        self.trainer.code |= {name: code} if code else {}
        if model.method.labels == "required" and not self.session.case.latest("strokes"):
            self.session.classes = model.classes  # so that strokes go on under the same names
        self.session.add_model(name, model)
        self.session.record(code)
        if self.session.case.scans:
            self.apply_model()

    def follow_strokes(self) -> None:
        """Map the strokes again. What is still lacking becomes `problem`, and is not reported."""
        session = self.session
        has_strokes = session.case.latest("strokes") and not session.learns_from_outline
        if not (self.after_each_stroke and has_strokes and self.learns_from_strokes):
            return
        if self._is_extracting and self.worker.busy:
            self._run_again = True  # If each stroke restarted this slow step, it might never end.
            return
        try:
            self.classify(self._on_too_few_strokes)
        except InputError as error:
            self._on_too_few_strokes(error)

    def prepare_for_strokes(self) -> None:
        """Move to a method that learns, and extract its features before the first stroke."""
        self._suggest_method(painting=True)
        if not (self.session.result or self.worker.busy):
            self.follow_strokes()

    def set_threshold(self, probability: float) -> None:
        """The probability from which a voxel is abnormal, in this result and the later ones."""
        self.threshold = probability
        self._redraw()

    def show_uncertainty(self, on: bool = True) -> None:
        self.shows_uncertainty = on
        self._redraw()

    def run(
        self, work: Callable[[], Any], then: Callable[[Any], object], failed: OnError | None = None
    ) -> None:
        """Run work on the open case. It is cancelled if one of the scans changes or is closed."""
        self._is_extracting = self._run_again = False

        def on_error(error: BaseException) -> None:
            (failed or self._report)(error)
            if isinstance(error, InputError):
                self._set_problem(error)

        self.worker.run(work, then, on_error)

    def _options(self) -> "ResultOptions":
        session = self.session
        plane = session.plane if session.shows_heatmap(session.result) else None
        return ResultOptions(self.threshold, self.shows_uncertainty, session.colour_blind, plane)

    def _redraw(self) -> None:
        self.changed.emit()
        if result := self.session.result:
            self.run(partial(self._options().items, result, self.session.case.made_by), self._show)

    def _on_step(self, case_name: str, mapped_by: _MappedBy, step: MapStep) -> None:
        self._is_extracting = False
        if self._run_again:
            self._run_again = False
            self.follow_strokes()
        elif isinstance(step, Model):
            self.session.models.pop(self.fitted_here, None)
            self.fitted_here = f"{step.method.name} from {case_name}"
            self.session.add_model(self.fitted_here, step, choose=False)
        elif step and step[0].is_preview:
            self._show_preview(step)
        elif step:
            self._mapped_by = mapped_by
            self._automatic = self._automatic if mapped_by == "strokes" else mapped_by
            self._show(step)

    def _show(self, items: list[Item]) -> None:
        """Replace the result. New layers are slow to add, so they come one at a time."""
        old = self.session.case.result_items
        self.session.attach(items[: len(old) + 1], replacing=old)
        if items[len(old) + 1 :]:
            self.run(lambda: items, self._show)

    def _show_preview(self, items: list[Item]) -> None:
        heatmaps = self._heatmaps()
        if not any(item.is_preview for item in heatmaps):
            self._before_preview = heatmaps
        self.session.attach(items, replacing=heatmaps)

    def _on_busy(self, busy: bool) -> None:
        if busy:
            return
        # The preview of a run that was stopped must not stay beside the verdict of an older one.
        self._remove_previews()
        self._set_problem(None)

    def _remove_previews(self) -> None:
        before, self._before_preview = self._before_preview, []
        if previews := [item for item in self.session.case.result_items if item.is_preview]:
            self.session.attach(before, replacing=previews)

    def _heatmaps(self) -> list[Item]:
        return [item for item in self.session.case.result_items if item.role == "heatmap"]

    def _on_too_few_strokes(self, error: BaseException) -> None:
        if not isinstance(error, InputError):
            self._report(error)
            return
        # A map of strokes that are gone, or of other settings, must not pass for the present one.
        if self.session.case.made_by and self._mapped_by == "strokes":
            self._show([])
        self._set_problem(error)

    def _set_problem(self, problem: InputError | None) -> None:
        self.problem = problem
        self.changed.emit()

    def _report(self, error: BaseException) -> None:
        self.session.workers.failed.emit(error)

    # Following the session

    def _on_session(self) -> None:
        case, before = self.session.case, self._scans
        is_new = before.keys().isdisjoint(case.scans) and case is not self._given_b_values
        if is_new and (wanted := self.inputs.b_values_in_case):
            self._given_b_values = case
            with self.session.changing():  # The rest is done when that change is heard of.
                for b in wanted:
                    self.inputs.use_b_value(b)
            return
        scans = self._scans = {item.id: item.value for item in case.items(*SCAN_ROLES)}
        was_corrected = any(scans.get(key, value) is not value for key, value in before.items())
        is_other_case = before.keys().isdisjoint(scans)
        had_strokes, self._has_strokes = self._has_strokes, case.latest("strokes") is not None
        self.inputs.follow()
        if was_corrected or before.keys() - scans.keys():
            self.worker.cancel()
        if is_other_case:
            self.allow_mismatch = False
        if scans != before or case.result:
            self.problem = None
        last, strokes = case.history.last, case.latest("strokes")
        was_accepted = last and strokes and last.item == strokes.id and not last.refits
        if scans != before or (self._has_strokes and not had_strokes and not was_accepted):
            self._suggest_method(self._has_strokes)
        self._recolour()
        if was_corrected and case.result:
            self._map_again()
        elif scans != before:
            self._map_new_scans(is_other_case)
            if not self.worker.busy:
                self._remove_previews()
        self.changed.emit()

    def _map_again(self) -> None:
        """A scan was corrected or moved, so its map is made again, or else removed."""

        def remove_map(error: BaseException) -> None:
            self._show([])
            self._report(error)

        try:
            if not self.session.case.made_by:
                raise InputError("the scan has changed, so its map was removed; classify it again")
            (self.apply_model if self._mapped_by == "model" else self.classify)(remove_map)
        except InputError as error:
            remove_map(error)

    def _map_new_scans(self, is_other_case: bool) -> None:
        """In a cohort, a case gets the map of its strokes, or else as the last had it, unaided."""
        case = self.session.case
        is_painted = any(item.array.any() for item in case.items("strokes"))
        last = self._last_automatic("spectra", "volumes")
        if not (is_other_case and case.cohort_folder and last) or is_painted:
            self.follow_strokes()
        elif not self.session.outline:  # A finished case needs none.
            try:
                if last == "model":
                    self.apply_model()
                else:
                    self._fit(last, replace(self.case(), truth={}))
            except InputError as error:
                self._report(error)

    def _recolour(self) -> None:
        """Mix again any heatmap that is in the other palette, such as one that was under way."""
        if heatmaps := self.session.miscoloured:
            self._recolourer.run(
                lambda: list(map(in_other_palette, heatmaps)),
                lambda mixed: self.session.update(*mixed),
            )
        else:
            self._recolourer.cancel()
