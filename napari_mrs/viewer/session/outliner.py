"""Outlining and editing the open case's lesions, and keeping their table true to them."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from psygnal import Signal

from napari_mrs.annotation import (
    DEFAULT_ENGINE,
    PET_STANDARDS,
    Box,
    Prompts,
    as_annotation,
    as_outline,
    blank_outline,
    lesion_classes,
    outline_on,
    pet_of,
    pet_outline,
    prompted,
    subdivided,
    with_contour,
    with_lesion,
    with_room,
    without_boxed,
)
from napari_mrs.data import Array, Case, Result, Table, Volume, class_name
from napari_mrs.errors import InputError
from napari_mrs.pipeline import find_lesions, grids_of, measure, totals
from napari_mrs.volumes import Lesions

from .history import PackedLabels
from .scripts import call_code
from .workers import Worker

if TYPE_CHECKING:
    from .session import Session

_REFINING = "change to finer voxels"


@dataclass(frozen=True, eq=False)
class Measured:
    """The table of some lesions, and what it was measured from."""

    labels: Result | Volume
    case: Case
    lesions: Lesions
    rows: Table
    totals: dict[str, Any]

    def point_in(self, number: int) -> Array:
        """A lesion's voxel that is nearest to its centre, in RAS mm."""
        voxels, grid = np.transpose(self.lesions.voxels(number)), self.lesions.grid
        apart = (voxels - voxels.mean(axis=0)) * grid.spacing
        return grid.to_ras(voxels[np.einsum("ij,ij->i", apart, apart).argmin()])


@dataclass(frozen=True, eq=False)
class _ActiveLesion:
    """The lesion that the last step began or corrected. A click near it adds to its prompts."""

    prompts: Prompts
    start: PackedLabels  # the outline without them
    extent: Box | None


# From the outline, the case and the active lesion, to the next outline and active lesion.
_Change = Callable[
    [Volume, Case, _ActiveLesion | None], tuple[Result | Volume, _ActiveLesion | None]
]


class Outliner:
    """All that the Lesions dock does. Edits run in the background, in the order of asking.

    The first edit of automatic lesions accepts them, in the same step.
    """

    changed = Signal()  # one of the attributes below did

    def __init__(self, session: "Session") -> None:
        self.session = session
        self.by = DEFAULT_ENGINE  # an engine's name, or one of `PET_STANDARDS`
        self.channel: str | None = None  # the only one that the engine sees; by default all
        self.class_name: str | None = None  # of what is drawn next; by default the first
        self.table: Measured | None = None  # It may be out of date: see `is_measured`.
        self.problem: InputError | None = None  # why there is no table
        self.worker, self.measurer = Worker(session.workers), Worker(session.workers)
        self._waiting: deque[tuple[str, _Change]] = deque()
        self._warmer, self._warm = Worker(session.workers), set[str]()
        self._case = session.case
        self._measuring: tuple[object, ...] = ()  # what the table is of, or is about to be
        session.changed.connect(self._follow)
        session.painted.connect(self._follow)
        self._follow()

    # The tools

    def choose(self, **settings: Any) -> None:
        """Set `by`, `channel` or `class_name`."""
        if unknown := settings.keys() - {"by", "channel", "class_name"}:
            raise InputError(f"expected by, channel or class_name; got {', '.join(unknown)}")
        vars(self).update(settings)
        self.changed.emit()

    def draw_box(self, corners: ArrayLike) -> None:
        """Outline the lesion in a rectangle, in place of one that was there."""
        corners = _points("box", corners)
        self._record(box=corners.round(1).tolist())
        if self.by in PET_STANDARDS:
            self._enqueue(self.by, partial(_by_threshold, corners, self.by, self.class_name))
        else:
            self._enqueue("rectangle", partial(_by_box, corners, self._prompts()))

    def click(self, points: ArrayLike, is_inside: bool = True) -> None:
        """Add a place to the lesion beside it, or start one there; or else take it out."""
        points = _points(side := "inside" if is_inside else "outside", points)
        self._record(**{side: points.round(1).tolist()})
        if is_inside and self.by in PET_STANDARDS:
            for point in points:
                self._enqueue(self.by, partial(_by_threshold, point, self.by, self.class_name))
        else:
            self._enqueue("click", partial(_by_clicks, points, is_inside, self._prompts()))

    def is_near_last(self, point: Array) -> bool:
        """Whether a click here would correct the lesion that the last step began or corrected."""
        active = self._active
        return bool(active and active.extent and active.extent.reaches(point))

    @property
    def _active(self) -> _ActiveLesion | None:
        last = self.session.case.history.last
        return last.note if last and self.session.outline else None

    def trace(self, points: ArrayLike) -> None:
        """Add what a closed contour on one slice holds."""
        self.edit("contour", partial(with_contour, points=points, name=self.class_name), fine=True)

    def edit(
        self,
        name: str,
        change: Callable[..., Volume],
        lesions: Sequence[int] = (),
        fine: bool = False,
    ) -> None:
        """Give the outline to a function such as `grown`, with the table's rows as `lesions`.

        With `fine`, its voxels are first cut to the size of the finest image's.
        """
        if lesions and not (self.table and max(lesions) <= len(self.table.rows)):
            raise InputError(f"the table has no lesion {max(lesions)}")
        # Other edits may come first and change the numbers, so each lesion is known by a voxel.
        places = [self.table.point_in(number) for number in lesions] if self.table else []
        self._enqueue(name, partial(_by_function, change, places, fine))

    def adopt(self, name: str, labels: Result | Volume) -> None:
        """Make the lesions of a result or a label image the outline, exactly as they are."""
        self._enqueue(name, lambda *_: (labels, None))

    def make_fine(self) -> None:
        """Make the lesions in view an outline whose voxels are small enough for a brush."""
        self._enqueue(_REFINING, lambda outline, case, _: (replace(_fine(outline, case)), None))

    def warm_up(self) -> None:
        """Have the engine and the measures loaded while the user is still finding the lesion."""
        if (engine := self._prompts().engine) not in self._warm:
            self._warm.add(engine)
            self._warmer.run(partial(_try_on_a_ball, engine), lambda _: None)

    def undo(self) -> None:
        """Drop the last edit that is still under way, or else take back the last step."""
        if not self._waiting:
            self.session.drawings.undo()
            return
        self._waiting.pop()
        if not self._waiting:
            self.worker.cancel()

    def _record(self, **prompt: Any) -> None:
        settings = {"by": self.by, "channel": self.channel, "class_name": self.class_name}
        choice = call_code("mrs.viewer.session_of(viewer).outliner.choose", **settings)
        self.session.record(choice, call_code("mrs.viewer.outline_lesion", "viewer", **prompt))

    def _prompts(self) -> Prompts:
        engine = DEFAULT_ENGINE if self.by in PET_STANDARDS else self.by
        return Prompts(self.class_name, engine, (self.channel,) if self.channel else ())

    # One edit after another

    def _enqueue(self, name: str, change: _Change) -> None:
        self.session.images_to_outline()  # It says so if there are none.
        if not self.worker.busy:  # Cancel may have left some.
            self._waiting.clear()
        self._waiting.append((name, change))
        if len(self._waiting) == 1:
            self._start_next()

    def _start_next(self) -> None:
        if not self._waiting:
            return
        session, (_, change) = self.session, self._waiting[0]
        shown, opened = session.lesions_shown, session.outline_to_take_over
        start = opened.volume if opened else shown
        work = partial(_changed, change, start, shown, session.images_to_outline(), self._active)
        self.worker.run(work, partial(self._keep, shown), self._fail)

    def _keep(self, shown: object, outcome: tuple[Volume, _ActiveLesion | None] | None) -> None:
        if shown is self.session.lesions_shown:  # Otherwise a brush or a new map came between.
            name, _ = self._waiting.popleft()
            if outcome:
                drawings = self.session.drawings
                drawings.edit(drawings.start_outline(), outcome[0], name, note=outcome[1])
            elif name != _REFINING:
                self.session.notified.emit("info", "The outline did not change.")
        self._start_next()

    def _fail(self, error: BaseException) -> None:
        self._waiting.popleft()
        self._start_next()
        self.session.workers.failed.emit(error)

    # The table

    @property
    def is_measured(self) -> bool:
        """Whether the table is that of the lesions and the images that are shown."""
        return not self.measurer.busy

    def _follow(self) -> None:
        session = self.session
        if session.case is not self._case:
            self._case, self.table = session.case, None
            self._waiting.clear()
            self.worker.cancel()
        labels, channels = session.lesions_shown, session.channels
        if self.channel not in channels:
            self.channel = None
        if channels and not any(item.is_pet for item in session.case.default_channels):
            self.by = self._prompts().engine
        wanted = (labels, *channels.items())
        if wanted != self._measuring:
            self._measuring, self.problem = wanted, None
            if labels is None:
                self.measurer.cancel()
                self.table = None
            else:
                case = Case(session.case_name, channels=channels, anatomy=session.case.anatomy)
                self.measurer.run(partial(measured, labels, case), self._set_table, self._no_table)
        self.changed.emit()

    def _set_table(self, table: Measured) -> None:
        self.table = table
        self.changed.emit()

    def _no_table(self, error: BaseException) -> None:
        self.table, self.problem = None, error if isinstance(error, InputError) else None
        self.changed.emit()
        self.session.workers.failed.emit(error)


def _points(name: str, given: ArrayLike) -> Array:
    points = np.array(given, dtype=float, ndmin=2)
    if points.shape[1:] != (3,) or (name == "box" and len(points) != 2):
        raise InputError(f"{name} must be points of three numbers, in RAS mm; got {given!r}")
    return points


# The work itself, which runs in the background and touches no session


def measured(labels: Result | Volume, case: Case) -> Measured:
    lesions = find_lesions(labels)
    rows = measure(lesions, case)
    return Measured(labels, case, lesions, rows, totals(rows, case))


def _try_on_a_ball(engine: str) -> None:
    """It has enough voxels for the compiled measures to be loaded too, as a real lesion has."""
    ball = (((np.indices((24, 24, 24)) - 12) ** 2).sum(axis=0) < 81).astype(np.float32)
    case = Case(channels={"pet": Volume(1 + 4 * ball, np.diag([3.0, 3, 3, 1]), unit="SUV")})
    prompts = Prompts(engine=engine, box=((8, 8, 36), (64, 64, 36)), inside=((36, 36, 36),))
    measured(prompted(blank_outline(case), case, prompts)[0], case)


def _changed(
    change: _Change,
    start: Result | Volume | None,
    shown: Result | Volume | None,
    case: Case,
    active: _ActiveLesion | None,
) -> tuple[Volume, _ActiveLesion | None] | None:
    """The outline's next annotation and the active lesion, or None if it stays as it is."""
    before = blank_outline(case) if start is None else as_outline(start)
    labels, active = change(before, case, active)
    if labels is before:
        return None
    after = as_annotation(labels)
    if isinstance(labels, Result):  # As it is, with no opinion on the voxels that it left out.
        after.array[labels.labels == 0] = 0
    if isinstance(shown, Volume) and after.grid.matches(shown.grid):
        is_same = after.classes == shown.classes and np.array_equal(after.array, shown.array)
        return None if is_same else (after, active)
    return after, active


def _fine(outline: Volume, case: Case) -> Volume:
    if outline.array.max():
        return subdivided(outline, grids_of(case))
    blank = blank_outline(case)
    return outline_on(blank.grid, blank.array, lesion_classes(outline), blank.simulated)


def _by_box(
    corners: Array, prompts: Prompts, outline: Volume, case: Case, _: object
) -> tuple[Volume, _ActiveLesion]:
    start = _fine(without_boxed(outline, case, corners, prompts.name), case)
    prompts = replace(prompts, box=tuple(map(tuple, corners.tolist())))
    outline, extent = prompted(start, case, prompts)
    return outline, _ActiveLesion(prompts, PackedLabels(start), extent)


def _by_clicks(
    points: Array,
    is_inside: bool,
    settings: Prompts,
    outline: Volume,
    case: Case,
    active: _ActiveLesion | None,
) -> tuple[Volume, _ActiveLesion | None]:
    for point in points:
        prompts = settings
        if not is_inside:  # It is taken out of whichever class it is in.
            if not (value := _value_at(outline, point)):
                continue
            prompts = replace(settings, name=lesion_classes(outline)[value - 1])
        prompts = replace(prompts, name=class_name(prompts.name or lesion_classes(outline)[0]))
        if active and _corrects_active(active, prompts, point, outline):
            prompts, packed, start = active.prompts, active.start, active.start.unpacked()
        else:
            packed = PackedLabels(start := _fine(outline, case))
        prompts = prompts.with_click(tuple(point.tolist()), is_inside)
        outline, extent = prompted(start, case, prompts)
        active = _ActiveLesion(prompts, packed, extent)
    return outline, active


def _corrects_active(
    active: _ActiveLesion, settings: Prompts, point: Array, outline: Volume
) -> bool:
    before = active.prompts
    name = class_name(before.name or lesion_classes(outline)[0])
    is_alike = Prompts(name, before.engine, before.channels) == settings
    return is_alike and active.extent is not None and active.extent.reaches(point)


def _by_threshold(
    within: Array, standard: str, name: str | None, outline: Volume, case: Case, _: object
) -> tuple[Volume, None]:
    lesion = pet_outline(pet_of(case), within, **PET_STANDARDS[standard])
    if within.ndim == 2:
        outline = without_boxed(outline, case, within, name)
    return with_lesion(_fine(outline, case), lesion, name), None


def _by_function(
    change: Callable[..., Volume],
    places: Sequence[Array],
    fine: bool,
    outline: Volume,
    case: Case,
    _: object,
) -> tuple[Volume, None]:
    def on_its_lesions(labels: Volume) -> Volume:
        if not places:
            return change(labels)
        found = find_lesions(labels)
        numbers = [found.number_at(x) if (x := labels.grid.voxel_at(p)) else 0 for p in places]
        if not all(numbers):
            raise InputError("the lesion has changed since it was chosen; choose it again")
        return change(labels, lesions=numbers)

    start = _fine(outline, case) if fine else outline
    return with_room(on_its_lesions, start, grids_of(case)), None


def _value_at(labels: Volume, point: Array) -> int:
    return int(labels.array[voxel]) if (voxel := labels.grid.voxel_at(point)) else 0
