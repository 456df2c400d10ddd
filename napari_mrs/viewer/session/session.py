"""The state behind one viewer: its cases and their items, and the parts that work on them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from threading import get_ident
from typing import Any

from psygnal import Signal

from napari_mrs.annotation import (
    Annotations,
    blank_labels,
    maps_lesions,
)
from napari_mrs.data import (
    Array,
    Case,
    Grid,
    Model,
    Result,
    Spectra,
    Volume,
    plain_name,
)
from napari_mrs.errors import InputError
from napari_mrs.inspection import PreparationCache
from napari_mrs.pipeline import contour_grids, own_name

from .autosave import Autosave, CorrectedScan
from .case import (
    NO_POSITION,
    RESULT_ROLES,
    Item,
    OpenCase,
    blank_result_items,
    items_of,
    kind_of,
    labels_item,
)
from .classifier import Classifier
from .drawings import Drawings
from .follow_up import FollowUp
from .method_choice import MethodChoice
from .outliner import Outliner
from .patient_identity import is_of_visit, may_be_joined, objection_to
from .scripts import script_of
from .workers import Workers


class Session:
    """Layers and docks are views of a session: they call its methods, and follow its signals."""

    changed = Signal()  # once, at the end of each `changing` block
    painted = Signal(Item)  # the outline, the strokes or the mask were edited, in any way
    training_changed = Signal()  # and that edit is one which the classifier's map follows
    method_chosen = Signal()
    notified = Signal(str, str)  # "info", "warning" or "error", and a message for the user
    reported = Signal(object)  # an error or a warning from work in the background

    def __init__(self) -> None:
        self.case = OpenCase()  # the one that is shown and worked on; empty if there is none
        self.cases: list[OpenCase] = []  # every case that still has an item, the earliest first
        self.annotations: Annotations | None = None  # of the cohort that is open
        self.classes: tuple[str, ...] = ()  # as the user last named them
        self.models: dict[str, Model] = {}  # trained or loaded here, by description
        self.model_name = ""  # the one of them that is chosen
        self.classifier: Classifier | None = None
        self.colour_blind = False
        self.shows_outlines: bool | None = None  # or the heatmap; by default as suits the result
        self.script = ""  # the Python that repeats the last thing done
        self.autosave = Autosave(self._notify_from_any_thread)
        self.drawings = Drawings(self)
        # The view keeps these two up to date.
        self.layer_names: dict[int, str] = {}  # by item's id
        self.plane: tuple[Array, Array] | None = None  # a point on the slice, and its normal
        self._is_changing, self._thread = False, get_ident()

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Group changes, so that the views are updated once, at the end."""
        if self._is_changing:
            yield
            return
        self._is_changing = True
        try:
            yield
            self._load_corrections()
        finally:
            self.drawings.commit_new()
            self._is_changing = False
            self.changed.emit()

    def _notify_from_any_thread(self, severity: str, message: str) -> None:
        """napari shows a notice with Qt widgets, which only the session's thread may touch."""
        if get_ident() == self._thread:
            self.notified.emit(severity, message)
        else:
            self.workers.post(partial(self.notified.emit, severity, message))

    def record(self, *lines: str) -> None:
        """Keep the Python that repeats what the user just did."""
        self.script = script_of(*lines)

    # Items, and the case that each belongs to

    def open(self, value: Spectra | Volume | Case | Result) -> list[Item]:
        """Add a value to the open case or, if it cannot be that patient's, start a new case."""
        own_case = OpenCase(value.name) if isinstance(value, Case) else None
        return self.add(items_of(value, self.colour_blind), own_case)

    def add(self, items: Sequence[Item], case: OpenCase | None = None) -> list[Item]:
        """Add the items of one file or value, to `case` or else as `open` does."""
        with self.changing():
            if items:
                case = case or self._case_for(items[0])
                items = [_as_part_of(case, item) for item in items]
                case.by_id |= {item.id: item for item in items}
                self._list_cases(case)
        return list(items)

    def attach(self, items: Sequence[Item], replacing: Sequence[Item] = ()) -> list[Item]:
        """Add items that were made from the open case's scans, in place of others."""
        with self.changing():
            case, scans = self.case, self.case.scans
            new = {item.id: replace(item, sources=scans) for item in items}
            case.by_id |= new
            self._list_cases(case)
            self.remove(*(item for item in replacing if item.id not in new))
        return list(new.values())

    def update(self, *items: Item) -> None:
        """Put each changed item in the place of the one with its id."""
        with self.changing():
            for item in items:
                self.case_with(item).by_id[item.id] = item

    def remove(self, *items: Item) -> None:
        """With the last of a case's files or values gone, the case before it is open again."""
        with self.changing():
            for item in items:
                del self.case_with(item).by_id[item.id]
            self._list_cases()

    @property
    def items(self) -> dict[int, Item]:
        """Those of every case, by id."""
        return {item.id: item for case in self.cases for item in case.all_items}

    def case_with(self, item: Item) -> OpenCase:
        return next(case for case in self.cases if item.id in case.by_id)

    @property
    def earlier_case(self) -> OpenCase | None:
        """The case that was open before this one."""
        earlier = (case for case in reversed(self.cases) if case is not self.case)
        return next((case for case in earlier if case.opened_items), None)

    @property
    def doubt(self) -> str:
        """Why the open case was kept apart from the one before, if they may be one patient's."""
        earlier = self.case.doubt and self.earlier_case
        return self.case.doubt if earlier and may_be_joined(earlier, self.case) else ""

    def join_cases(self) -> None:
        """Make the open case a part of the one before it."""
        if (earlier := self.earlier_case) is None:
            raise InputError("there is no earlier case to join this one to")
        with self.changing():
            for item in self.case.items():
                self.remove(item)
                self.add([item], earlier)

    def reopen(self, case: OpenCase) -> None:
        """Show an earlier case again, in place of the one that is open."""
        with self.changing():
            case.began = OpenCase().began
            self._list_cases()

    def keep_cases_apart(self) -> None:
        with self.changing():
            self.case.doubt = ""

    def open_cohort_case(
        self, annotations: Annotations, name: str, items: Sequence[Item]
    ) -> list[Item]:
        """Open a cohort's case in place of the one that is open. Of two masks, the later stands."""
        case, left = OpenCase(name, annotations.folder_of(name)), self.case
        earlier_masks = [item for item in items if item.role == "mask"][:-1]
        with self.changing():
            self.add([item.as_new() for item in items if item not in earlier_masks], case)
            if left.cohort_folder:
                # Blank strokes keep the brush in the user's hand from case to case.
                strokes, scan = left.latest("strokes"), case.scan_to_paint_on
                if strokes and scan and not case.latest("strokes"):
                    blank = labels_item("strokes", "strokes", blank_labels(scan, strokes.classes))
                    case.by_id[blank.id] = blank
                if (outline := left.latest("outline")) and not case.latest("outline"):
                    with suppress(InputError):  # Likewise, and a layer is slow to remove.
                        self.drawings.start_blank_outline(outline.classes)
                if left.made_by and self.classifier and (mapped := case.spectra or scan):
                    case.by_id |= {item.id: item for item in blank_result_items(case, mapped)}
                self.remove(*left.items())
        return [item for item in case.all_items if not item.is_preview]

    def _case_for(self, item: Item) -> OpenCase:
        if not item.sources and (objection := objection_to(item, self.case)):
            earlier, follow_up = self.earlier_case, vars(self).get("follow_up")
            if earlier and is_of_visit(item, earlier, bool(follow_up and follow_up.is_one_patient)):
                return earlier  # The files of two visits may come in any order.
            why = f"{item.name} {objection.reason}"
            self.notified.emit(
                "info", f"{why}, so it starts a new case. The earlier case is hidden."
            )
            return OpenCase(doubt="" if objection.is_certain else why)
        return self.case if self.case.by_id else OpenCase()

    def _list_cases(self, *new: OpenCase) -> None:
        cases = (case for case in {*self.cases, *new} if case.by_id)
        self.cases = sorted(cases, key=lambda case: case.began)
        self.case = next((case for case in reversed(self.cases) if case.opened_items), OpenCase())

    # The open case as methods take it

    def to_case(self, channels: Sequence[str] | None = None, mask: str | bool = True) -> Case:
        """`channels` and `mask` name layers. By default they are every 3-D image and the mask."""
        case = self.case
        picked = case.default_channels if channels is None else list(map(self.item_named, channels))
        images = {self.channel_name(item): item.volume for item in picked}
        if not (case.spectra or images):
            raise InputError("open spectra or images first, and tick at least one channel")
        outline = self.item_named(mask) if isinstance(mask, str) else mask and case.latest("mask")
        drawn = self.outline if self.learns_from_outline else case.strokes
        return Case(
            name=case.name or (case.spectra.name if case.spectra else "+".join(images)),
            spectra=case.spectra,
            channels=images,
            anatomy=case.anatomy,
            mask=outline.volume if outline else None,
            truth={"truth": drawn} if drawn else {},
        )

    @property
    def learns_from_outline(self) -> bool:
        """Whether the case's truth is its outline: there is one, and no stroke has come since."""
        drawn = {item.id: item.role for item in self.case.items("outline", "strokes")}
        roles = (
            drawn[step.item] for step in reversed(self.case.history.done) if step.item in drawn
        )
        return self.outline is not None and next(roles, "outline") == "outline"

    @property
    def channels(self) -> dict[str, Volume]:
        """Every 3-D image, whether or not the classifier uses it."""
        return {self.channel_name(item): item.volume for item in self.case.default_channels}

    @property
    def grids(self) -> dict[Grid, str]:
        """Those of the open images, each with its modality, for contours to be drawn on."""
        return contour_grids(Case(channels=self.channels, anatomy=self.case.anatomy))

    @property
    def case_name(self) -> str:
        spectra = self.case.spectra
        return self.case.name or (spectra.name if spectra else "+".join(self.channels)) or "case"

    def images_to_outline(self) -> Case:
        """The channels, or else the anatomy, and the mask unless it is blank."""
        channels = {name: x for name, x in self.channels.items() if x.affine is not None}
        anatomy = self.case.anatomy
        if not channels and (anatomy is None or anatomy.affine is None):
            raise InputError("there is nothing to outline; open an image that has a position first")
        mask = self.drawings.unless_blank("mask")
        return Case(
            self.case_name, channels=channels, anatomy=None if channels else anatomy, mask=mask
        )

    def layer_name(self, item: Item) -> str:
        return self.layer_names.get(item.id, item.name)

    def item_named(self, name: str) -> Item:
        """The open case's image or labels with this layer name."""
        volumes = {self.layer_name(x): x for x in self.case.items() if isinstance(x.value, Volume)}
        if name not in volumes:
            known = ", ".join(volumes)
            raise InputError(f"expected an image or labels of this case ({known}); got {name!r}")
        return volumes[name]

    def rename(self, item: Item, name: str) -> Item:
        """An image goes by its layer's new name if only that says what kind it is."""
        is_image = item.role in ("anatomy", "channel", "map")
        is_unknown = is_image and not kind_of(item.name.removesuffix(NO_POSITION), item.volume.unit)
        if (renamed := name if is_unknown and kind_of(name) else "") != item.renamed:
            self.update(item := replace(item, renamed=renamed))
        return item

    def channel_name(self, item: Item) -> str:
        if item.renamed:
            return plain_name(item.renamed)
        name, own = plain_name(item.name.removesuffix(NO_POSITION)), _own_name(item)
        if own == name or any(name in model.channels for model in self.models.values()):
            return name
        # Two series that have lost what told them apart are numbered, as "mr" and "mr_2".
        case = next((case for case in self.cases if item.id in case.by_id), self.case)
        others = (x for x in case.images if x.id != item.id and _own_name(x) == own)
        earlier = sum(x.id < item.id or plain_name(x.name) == own for x in others)
        return f"{own}_{earlier + 1}" if earlier else own

    # The lesions in view

    @property
    def outline(self) -> Volume | None:
        """The user's own lesions, with 1 for normal tissue, once any are drawn or accepted."""
        return self.drawings.unless_blank("outline")

    @property
    def lesions_shown(self) -> Volume | Result | None:
        """The outline or, until there is one, the automatic lesions."""
        result = self.result
        return self.outline or (result if result and maps_lesions(result) else None)

    @property
    def outline_to_take_over(self) -> Item | None:
        """With no lesions in view, a dropped outline that Follow-up measures in their place."""
        follow_up = vars(self).get("follow_up")
        return follow_up.opened_outline if follow_up and self.lesions_shown is None else None

    def finish_edits(self) -> None:
        """Let edits of the outline that are under way end, as leaving the case would drop them."""
        if outliner := vars(self).get("outliner"):
            with suppress(InputError):  # The user has been told.
                self.workers.wait(outliner.worker)

    # Corrections of spectra

    @property
    def corrected(self) -> CorrectedScan:
        """The open spectra, with what the user has set by hand."""
        item = self.case.latest("spectra")
        if item is None or item.corrected is None:
            raise InputError("open spectra first")
        return item.corrected

    def correct(self, **changes: Any) -> None:
        """Change some fields of the open spectra's `Choices`, and save them."""
        scan = self.corrected.with_choices(replace(self.corrected.choices, **changes))
        self._set_corrected(scan)
        self.autosave.save_corrections(scan)

    def _load_corrections(self) -> None:
        item = self.case.latest("spectra")
        if item and not (item.corrected and item.corrected.shown is item.value):
            assert isinstance(item.value, Spectra)
            self._set_corrected(self.autosave.load_corrections(item.value, self.case.cohort_folder))

    def _set_corrected(self, scan: CorrectedScan) -> None:
        self.update(replace(self.case.items("spectra")[-1], value=scan.shown, corrected=scan))

    # Models, the result, and work in the background

    @property
    def model(self) -> Model:
        """The model that is chosen."""
        if self.model_name not in self.models:
            raise InputError("there is no model yet; train or load one, or paint and classify")
        return self.models[self.model_name]

    def add_model(self, name: str, model: Model, choose: bool = True) -> None:
        with self.changing():
            self.models[name] = model
            if choose or self.model_name not in self.models:
                self.model_name = name

    @property
    def result(self) -> Result | None:
        return self.case.result

    def shows_heatmap(self, result: Result | None) -> bool:
        """Whether a result is shown by its heatmap, as by default one of spectra is."""
        if self.shows_outlines is None:
            return not maps_lesions(result) if result else self.case.spectra is not None
        return not self.shows_outlines

    @property
    def miscoloured(self) -> list[Item]:
        """The heatmaps that were mixed in the other palette."""
        heatmaps = (item for item in self.case.items("heatmap") if not item.is_preview)
        return [item for item in heatmaps if item.colour_blind != self.colour_blind]

    @property
    def method_choice(self) -> MethodChoice | None:
        """The classifier's method, with its channels if the user has left some out."""
        return self.classifier.choice_for_cohort() if self.classifier else None

    def start_classifier(self) -> Classifier:
        """From now on the map follows the strokes, the corrections and the case."""
        if self.classifier is None:
            self.classifier = Classifier(self)
        return self.classifier

    @cached_property
    def outliner(self) -> Outliner:
        """From its first use on, it measures the lesions in view whenever they change."""
        return Outliner(self)

    @cached_property
    def follow_up(self) -> FollowUp:
        """From its first use on, it compares a second visit with the first."""
        return FollowUp(self)

    def stop_classifier(self) -> None:
        if self.classifier:
            self.classifier.close()
        self.classifier = None

    @cached_property
    def workers(self) -> Workers:
        workers = Workers()
        workers.failed.connect(self.reported)
        workers.warned.connect(self.reported)
        return workers

    @cached_property
    def prepare(self) -> PreparationCache:
        """Prepares the open spectra once for the classifier and the Spectrum dock."""
        return PreparationCache()

    def wait(self) -> None:
        """Wait for all work in the background, and raise the first error that it ends in."""
        self.workers.wait()


def _as_part_of(case: OpenCase, item: Item) -> Item:
    """Strokes and results that are opened count as made from the case's scans.

    Opened strokes never displace those that the case has: they become an outline.
    """
    if item.sources or item.role not in ("strokes", "outline", *RESULT_ROLES):
        return item
    is_painted = any(x.role == "strokes" and x.array.any() for x in case.all_items)
    role = "truth" if item.role == "strokes" and is_painted else item.role
    return replace(item, role=role, sources=case.scans)


def _own_name(item: Item) -> str:
    name = item.name.removesuffix(NO_POSITION)
    return plain_name(name if item.is_named else own_name(replace(item.volume, name=name)))
