"""Keeping the open case mapped: by a method fitted to its strokes, or by a trained model."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from psygnal import Signal

from napari_mrs.annotation import (
    FeatureCache,
    fit_to_paint,
    preview,
    slab_at,
    thresholded,
    unnamed_classes,
    with_b_values,
)
from napari_mrs.data import Array, Case, Cohort, Model, Result, Volume, is_normal, is_truth
from napari_mrs.errors import InputError
from napari_mrs.io import read_cohort
from napari_mrs.methods import Method, get_method, methods
from napari_mrs.pipeline import (
    Extracted,
    classify,
    compare_signatures,
    load_model,
    train,
    used_channels,
    with_tables,
)
from napari_mrs.progress import checkpoint
from napari_mrs.spectra import preset_for

from .case import SCAN_ROLES, Item, image_item, in_other_palette, result_items, uncertainty_item
from .scripts import annotations_code, call_code
from .workers import OnError, Worker

if TYPE_CHECKING:
    from .session import Session

USUAL_THRESHOLD = 0.5
_PREVIEW_FROM_ROWS = 300_000

# What a run yields: None once it has the features, then any new model, then items to show.
_Step = None | Model | list[Item]


@dataclass(frozen=True)
class MethodChoice:
    """A method as plain values, so that it can be imported and made in the background."""

    name: str
    published: bool = False
    settings: Mapping[str, Any] = field(default_factory=dict)
    channels: tuple[str, ...] = ()  # for a cohort; none means those that every case has

    def method(self) -> Method:
        return get_method(self.name, self.published, **self.settings)

    def code(self, function: str, cases: str, **more: Any) -> str:
        """A call of `train` or `evaluate`."""
        options = {"published": self.published, "channels": self.channels, **more}
        keywords = {name: value for name, value in options.items() if value} | dict(self.settings)
        return call_code(f"mrs.{function}", repr(self.name), cases, **keywords)


_MappedBy = Literal["strokes", "model"] | MethodChoice  # the last is a method alone


class Classifier:
    """All that the Classify dock does. Its work runs in the background; see `Session.wait`."""

    changed = Signal()  # one of the attributes below did

    def __init__(self, session: "Session") -> None:
        self.session = session
        self.methods: dict[str, Method] = {}  # the installed ones, once they are imported
        self.choice = MethodChoice(next(iter(methods().offers)))
        self.channels: dict[int, bool] = {}  # by item's id: whether it is used
        self.outlines: dict[int, str] = {}  # the layer names, by id, of what could be the mask
        self.mask: int | None = None  # the id of the one that bounds the work
        self.after_each_stroke = True
        self.allow_mismatch = False
        self.threshold = USUAL_THRESHOLD
        self.shows_uncertainty = False
        self.problem: InputError | None = None  # why the last run gave no map
        # Training has a worker of its own, so that painting and changing case do not stop it.
        self.worker, self.trainer = Worker(session.workers), Worker(session.workers)

        self._importer, self._recolourer = Worker(session.workers), Worker(session.workers)
        self._features = FeatureCache(session.prepare)
        self._is_method_chosen = False
        self._is_method_suggested = False  # by `_suggest_method`, and not picked by the user
        # What made the last map that owes nothing to strokes. A cohort's next case gets the same.
        self._automatic: MethodChoice | Literal["model"] | None = None
        self._finds_when_ready = False
        self._given_b_values: object = None  # the last case to have got them by itself
        self._b_values: dict[float, str] = {}  # those that are channels, each with its series
        self._is_extracting = False
        self._run_again = False
        self._mapped_by: _MappedBy | None = None
        self._before_preview: list[Item] = []
        self._fitted_here = ""  # the name of the model that was last fitted to the open case
        self._model_code: dict[str, str] = {}
        self._ticked_by_name: dict[str, bool] = {}  # which outlasts the case
        # The session as it was last seen, to tell what a change has changed.
        self._scans: dict[int, object] = {}
        self._has_strokes = False

        session.changed.connect(self._on_session)
        session.taught.connect(self.follow_strokes)
        self.worker.busy_changed.connect(self._on_busy)
        self._importer.run(_import_methods, self._on_methods)
        self._on_session()

    def close(self) -> None:
        self.session.changed.disconnect(self._on_session)
        self.session.taught.disconnect(self.follow_strokes)
        for worker in (self.worker, self.trainer, self._importer, self._recolourer):
            worker.cancel()

    # The method and its inputs

    def choose_method(self, name: str, published: bool = False, **settings: Any) -> None:
        self.choice, self._is_method_chosen = MethodChoice(name, published, settings), True
        self._is_method_suggested = False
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

    def use_channel(self, layer_name: str, on: bool = True) -> None:
        item = self.session.item_named(layer_name)
        self.channels[item.id] = self._ticked_by_name[item.name] = on
        self.changed.emit()
        self.follow_strokes()

    def use_b_value(self, b: float) -> None:
        """Make one b-value of the open diffusion series a channel, and so of each later case."""
        if (series := self._series_with(b)) is None:
            raise InputError(f"no open series has an image at b = {b:g}")
        self._b_values[b] = self.session.channel_name(series)
        volume = series.volume.at_b_value(b)
        if volume.name not in self.session.channels:
            item = replace(image_item(volume.name, volume), moves_with=series.id, visible=False)
            self.session.attach([item])

    def _series_with(self, b: float) -> Item | None:
        images = self.session.case.items("channel")
        return next((x for x in images if round(b) in map(round, x.volume.b_values)), None)

    def use_mask(self, layer_name: str | None) -> None:
        self.mask = self.session.item_named(layer_name).id if layer_name else None
        self.changed.emit()
        self.follow_strokes()

    def case(self) -> Case:
        """The open case, with the channels and the mask that are chosen."""
        return self.session.to_case(*self._inputs())

    def choice_for_cohort(self) -> MethodChoice:
        if not self.takes_channels or all(self.channels.values()):
            return self.choice
        return replace(self.choice, channels=tuple(map(self.session.channel_name, self._ticked())))

    def _ticked(self) -> list[Item]:
        return [x for x in self.session.case.items("channel", "map") if self.channels.get(x.id)]

    def _inputs(self) -> tuple[list[str], str | bool]:
        """The layer names of the channels and of the mask."""
        mask = self.outlines[self.mask] if self.mask else False
        return list(map(self.session.layer_name, self._ticked())), mask

    def _case_code(self, takes_channels: bool) -> str:
        channels, mask = self._inputs()
        keywords = {"channels": channels} if takes_channels else {}
        return f"case = {call_code('mrs.viewer.case_of', 'viewer', **keywords, mask=mask)}"

    def _list_channels(self) -> None:
        images, usual = (
            self.session.case.items("channel", "map"),
            self.session.case.default_channels,
        )
        if not images:
            self._ticked_by_name.clear()
        if list(self.channels) != [item.id for item in images]:
            superseded = [x for x in images if x not in usual and x.name in (u.name for u in usual)]
            self.channels = {
                x.id: x not in superseded and self._ticked_by_name.get(x.name, x in usual)
                for x in images
            }

    def _list_outlines(self) -> None:
        """The mask is the case's own, unless the user has chosen another outline, or none."""
        session, before = self.session, self.outlines
        self.outlines = {x.id: session.layer_name(x) for x in session.case.items("mask", "truth")}
        # A cohort's next case takes over the layers, and with them the user's choice.
        by_name = {name: key for key, name in self.outlines.items()}
        now = {key: key if key in self.outlines else by_name.get(before[key]) for key in before}
        own = next((item.id for item in reversed(session.case.items("mask"))), None)
        if self.mask:
            self.mask = now.get(self.mask) or own
        elif own not in now.values():
            self.mask = own

    def _suggest_method(self, painting: bool) -> None:
        """Move to a method that can take what is open, unless the chosen one can."""
        case = self.session.case
        is_open = {"spectra": case.spectra is not None, "volumes": bool(case.items("channel"))}
        usable = [method for method in self.methods.values() if is_open[method.takes]]
        usable = [method for method in usable if not (painting and method.labels == "unused")]
        if not usable or (self.method in usable and self._is_method_chosen):
            return
        preset = preset_for(case.spectra).name if case.spectra else None

        def rank(method: Method) -> tuple[bool, bool, bool]:
            takes_spectra = method.takes == "spectra"
            labels = "required" if painting or takes_spectra else "unused"
            is_other_tissue = takes_spectra and method.preparation.preset != preset
            return not takes_spectra, is_other_tissue, method.labels != labels

        self._is_method_chosen = True
        if (best := min(usable, key=rank).name) != self.choice.name:
            self.choose_method(best, self.choice.published)
            self._is_method_suggested = True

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
        if not self.methods:
            self._finds_when_ready = True
        elif self._automatic == "model":
            self.apply_model()
        elif self.takes_channels and not self.learns_from_strokes:
            self.classify()
        elif choice := self._automatic or next((MethodChoice(m.name) for m in alone), None):
            self._fit(choice, replace(self.case(), truth={}))
        else:
            raise InputError("no method is installed that finds lesions unaided")

    def classify(self, failed: OnError | None = None) -> None:
        """Fit the chosen method to the open case and its strokes, and map it."""
        self._fit(self.choice, self.case(), failed)

    def _fit(self, choice: MethodChoice, case: Case, failed: OnError | None = None) -> None:
        method, options = self.methods.get(choice.name), self._options()
        order = next((truth.classes for truth in case.truth.values()), None)
        trained = f"model = {choice.code('train', 'case', order=order)}"
        case_code = self._case_code(method is None or method.takes == "volumes")
        self.session.record(case_code, trained, *options.code())
        is_taught = case.truth and (method is None or method.labels != "unused")
        by: _MappedBy = "strokes" if is_taught else choice
        work = partial(_fit_and_map, self._features, choice, case, options)
        self.run(work, partial(self._on_step, case.name, by), failed)
        self._is_extracting = True

    def apply_model(self, failed: OnError | None = None) -> None:
        """Map the open case with the chosen model."""
        model, case, options = self.session.model, self.case(), self._options()
        case_code = self._case_code(model.method.takes == "volumes")
        self.session.record(case_code, self.model_code(), *options.code(self.allow_mismatch))
        work = partial(_map_with, self._features, model, case, options, self.allow_mismatch)
        self.run(work, partial(self._on_step, case.name, "model"), failed)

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

    def _options(self) -> "_ResultOptions":
        session = self.session
        plane = session.plane if session.shows_heatmap(session.result) else None
        return _ResultOptions(self.threshold, self.shows_uncertainty, session.colour_blind, plane)

    def _redraw(self) -> None:
        self.changed.emit()
        if result := self.session.result:
            self.run(partial(self._options().items, result, self.session.case.made_by), self._show)

    def _on_step(self, case_name: str, mapped_by: _MappedBy, step: _Step) -> None:
        self._is_extracting = False
        if self._run_again:
            self._run_again = False
            self.follow_strokes()
        elif isinstance(step, Model):
            self.session.models.pop(self._fitted_here, None)
            self._fitted_here = f"{step.method.name} from {case_name}"
            self.session.add_model(self._fitted_here, step, choose=False)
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
        before, self._before_preview, heatmaps = self._before_preview, [], self._heatmaps()
        if any(item.is_preview for item in heatmaps):
            self.session.attach(before, replacing=heatmaps)
        self._set_problem(None)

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
        if is_new and (wanted := [b for b in self._b_values if self._series_with(b)]):
            self._given_b_values = case
            with self.session.changing():  # The rest is done when that change is heard of.
                for b in wanted:
                    self.use_b_value(b)
            return
        scans = self._scans = {item.id: item.value for item in case.items(*SCAN_ROLES)}
        was_corrected = any(scans.get(key, value) is not value for key, value in before.items())
        is_other_case = before.keys().isdisjoint(scans)
        had_strokes, self._has_strokes = self._has_strokes, case.latest("strokes") is not None
        self._list_channels()
        self._list_outlines()
        if was_corrected or before.keys() - scans.keys():
            self.worker.cancel()
        if is_other_case:
            self.allow_mismatch = False
        if scans != before or case.result:
            self.problem = None
        last, strokes = case.history.last, case.latest("strokes")
        was_accepted = last and strokes and last.item == strokes.id and not last.teaches
        if scans != before or (self._has_strokes and not had_strokes and not was_accepted):
            self._suggest_method(self._has_strokes)
        self._recolour()
        if was_corrected and case.result:
            self._map_again()
        elif scans != before:
            self._map_new_scans(is_other_case)
        self.changed.emit()

    def _map_again(self) -> None:
        """A scan was corrected or moved, so its map is made again, or else removed."""

        def remove_map(error: BaseException) -> None:
            self._show([])
            self._report(error)

        try:
            if not self.session.case.made_by:
                raise InputError("the map was of the scan before this change; classify it again")
            (self.apply_model if self._mapped_by == "model" else self.classify)(remove_map)
        except InputError as error:
            remove_map(error)

    def _map_new_scans(self, is_other_case: bool) -> None:
        """In a cohort, a case gets the map of its strokes, or else as the last had it, unaided."""
        case = self.session.case
        is_painted = any(item.array.any() for item in case.items("strokes"))
        if not (is_other_case and case.cohort_folder and self._automatic) or is_painted:
            self.follow_strokes()
        elif not self.session.outline:  # A finished case needs none.
            try:
                if self._automatic == "model":
                    self.apply_model()
                else:
                    self._fit(self._automatic, replace(self.case(), truth={}))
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

    # Training and loading models

    def use_model(self, name: str, model: Model, code: str = "") -> None:
        """List a model, choose it, and map the open case with it. `code` is the Python for it."""
        self._model_code |= {name: code} if code else {}
        if model.method.labels == "required" and not self.session.case.latest("strokes"):
            self.session.classes = model.classes  # so that strokes go on under the same names
        self.session.add_model(name, model)
        self.session.record(code)
        if self.session.case.scans:
            self.apply_model()

    def load_model(self, path: Path) -> None:
        code = f"model = mrs.load_model({str(path)!r})"
        self.trainer.run(partial(load_model, path), partial(self.use_model, path.name, code=code))

    def train_on_table(self, table: Path, classes: Mapping[int, str] | None = None) -> None:
        """`classes` names the values of its truth. By default each stays a class of its own."""

        def train(names: Mapping[int, str]) -> None:
            code = call_code("mrs.read_cohort", repr(str(table)), classes=dict(names))
            self._train(partial(read_cohort, table, names), table.name, code, is_painted=False)

        if classes is None:
            self.propose_classes(table, train)
        else:
            train(classes)

    def propose_classes(self, table: Path, then: Callable[[dict[int, str]], object]) -> None:
        """Name the values of a table's truth, after the user's classes if those are as many."""
        named = [name for name in self.session.classes if not is_normal(name)]

        def work() -> dict[int, str]:
            values = unnamed_classes(read_cohort(table))
            names = named if len(named) == len(values) else [f"label {value}" for value in values]
            return dict(zip(values, names, strict=True))

        self.trainer.run(work, then)

    def train_on_strokes(self) -> None:
        """Train on all the cases of the open cohort that have been painted."""
        if (annotations := self.session.annotations) is None:
            raise InputError("open a cohort in the Cohort dock, and paint on its cases first")
        code = f"{annotations_code(annotations)}.painted()"
        self._train(annotations.painted, "the painted cases", code, is_painted=True)

    def model_code(self) -> str:
        """The Python that gives the chosen model."""
        name = self.session.model_name
        return self._model_code.get(name, f"model = mrs.viewer.models_of(viewer)[{name!r}]")

    def _train(self, read: Callable[[], Cohort], name: str, code: str, is_painted: bool) -> None:
        given, classes, learner = self.choice_for_cohort(), self.session.classes, self._learner()
        series = {
            name: [b for b, own in self._b_values.items() if own == name]
            for name in self._b_values.values()
        }

        def work() -> tuple[str, Model, str]:
            cohort = with_b_values(read(), series) if series else read()
            has_truth = any(is_truth(column) for entry in cohort for column in entry.files)
            choice = replace(given, name=learner, settings={}) if learner and has_truth else given
            order = classes if is_painted else stated_order(classes, cohort)
            model = train(choice.method(), cohort, channels=choice.channels, order=order)
            cases = f"mrs.with_b_values({code}, {series})" if series else code
            line = f"model = {choice.code('train', cases, order=order)}"
            return f"{choice.name} from {name}", model, line

        self.trainer.run(work, lambda found: self.use_model(*found))

    def _learner(self) -> str | None:
        """A method that learns a table's classes, if ours ignores them and was only suggested."""
        if (
            (ours := self.method) is None
            or ours.labels != "unused"
            or not self._is_method_suggested
        ):
            return None
        alike = (method for method in self.methods.values() if method.takes == ours.takes)
        return next((method.name for method in alike if method.labels == "required"), None)


def stated_order(classes: Sequence[str], cohort: Cohort) -> tuple[str, ...]:
    """The classes that the user named, if they are an order for all of a table's labels."""
    labels = {entry.label for entry in cohort if entry.label}
    labels |= {
        name
        for entry in cohort
        for name in ("normal", *entry.outline_classes.values())
        if entry.outline_classes
    }
    return tuple(classes) if labels and labels <= set(classes) else ()


# The work itself, which runs in the background and touches no session


@dataclass(frozen=True)
class _ResultOptions:
    """How the user wants a result shown, fixed for one run."""

    threshold: float
    uncertainty: bool
    colour_blind: bool
    plane: tuple[Array, Array] | None  # of which a large case's heatmap comes first

    def items(self, result: Result, made_by: tuple[Model, Extracted] | None) -> list[Item]:
        if self.threshold != result.provenance.get("threshold", USUAL_THRESHOLD):
            result = thresholded(result, self.threshold)
        checkpoint("Measuring")
        if made_by:
            result = with_tables(result, made_by[1].prepared)
        checkpoint("Drawing")
        items = result_items(result, self.colour_blind)
        items += [uncertainty_item(result)] if self.uncertainty else []
        return [replace(item, made_by=made_by) for item in items]

    def code(self, allow_mismatch: bool = False) -> list[str]:
        """The Python that maps `case` with `model`, and shows it like this."""
        lines = [f"result = mrs.apply(model, case{', allow_mismatch=True' * allow_mismatch})"]
        if self.threshold != USUAL_THRESHOLD:
            lines.append(f"result = mrs.thresholded(result, {self.threshold:g})")
        return [*lines, "mrs.show(viewer, result)"]


def _fit_and_map(
    features: FeatureCache, choice: MethodChoice, case: Case, options: _ResultOptions
) -> Iterator[_Step]:
    method = choice.method()
    extracted = features.extracted(case, method)
    yield None
    yield (model := fit_to_paint(case, extracted, method))
    yield from _preview(model, extracted, options)
    # The model is of this very scan, so there is nothing that could not be checked against it.
    yield options.items(replace(classify(model, extracted), unchecked=()), (model, extracted))


def _map_with(
    features: FeatureCache, model: Model, case: Case, options: _ResultOptions, allow_mismatch: bool
) -> Iterator[_Step]:
    names = used_channels(model.method, [case], model.channels)
    case = replace(case, channels={name: case.channels[name] for name in names})
    extracted = features.extracted(case, model.method)
    if not compare_signatures(model.trained_on, extracted.prepared.signature, "the model")[0]:
        yield from _preview(model, extracted, options)
    yield options.items(classify(model, extracted, allow_mismatch), (model, extracted))


def _preview(model: Model, extracted: Extracted, options: _ResultOptions) -> Iterator[_Step]:
    """For a large case, the heatmap of the slice in view."""
    grid = extracted.prepared.grid
    if len(extracted.features) > _PREVIEW_FROM_ROWS and grid.affine is not None and options.plane:
        part = preview(model, extracted, slab_at(grid, *options.plane))
        labels = Volume(part.labels, part.affine, classes=part.classes)
        yield [replace(result_items(part, options.colour_blind)[0], value=labels)]


def _import_methods() -> tuple[dict[str, Method], list[InputError]]:
    """Every installed method, which takes a second or more, and why any could not be loaded."""
    loaded, errors = {}, [InputError(problem) for problem in methods().problems]
    for name in methods().offers:
        try:
            loaded[name] = get_method(name)
        except InputError as error:
            errors.append(error)
    return loaded, errors
