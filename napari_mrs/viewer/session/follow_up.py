"""Two open cases as visits of one patient, and the change between them."""

from dataclasses import replace
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any

from psygnal import Signal

import napari_mrs as mrs
from napari_mrs.data import Case, Change, Identity, Result, Volume
from napari_mrs.errors import InputError
from napari_mrs.io import stem

from .case import Item, OpenCase
from .patient_identity import visit_named
from .workers import Worker

if TYPE_CHECKING:
    from .session import Session

_SAME_PATIENT_MM = 1.5  # Two patients' images align less precisely than this, if at all.


class FollowUp:
    """It compares the open case with the one before it, unless DICOM says they are two patients.

    That is done once, to learn whether they are one patient's, and after that only while someone
    `watch`es.
    """

    changed = Signal()
    editing = Signal()  # the user has gone to work on one of the visits

    def __init__(self, session: "Session") -> None:
        self._session, self.worker = session, Worker(session.workers)
        self.visits: tuple[OpenCase, ...] = ()  # the earlier and the later, or none
        self.change: Change | None = None
        self.problem = ""  # why there is no change
        self.is_one_patient = False  # whether the headers, the names or the anatomy say so
        self.is_stale = False  # whether the visits have changed since `change` was made
        self._is_watched = self._is_edited = False
        self._state: object = None
        session.changed.connect(self._follow)
        session.painted.connect(self._on_edit)
        self._follow()

    def watch(self, is_watched: bool) -> None:
        self._is_watched = is_watched
        if is_watched and self.is_stale and not self.worker.busy:
            self._compare()

    def swap(self) -> None:
        """Take the later visit for the earlier."""
        self.visits, self.change = self.visits[::-1], None
        self._state = self._now()
        self._compare()

    def edit(self, side: int) -> None:
        """Open the earlier visit (0) or the later (1), to outline or map its lesions."""
        self._session.finish_edits()
        self._is_edited = True
        self._session.reopen(self.visits[side])
        self.editing.emit()

    @property
    def opened_outline(self) -> Item | None:
        """The dropped outline that the open visit is measured by. An edit starts from it."""
        case, is_in_use = self._session.case, self.is_one_patient or self._is_edited
        return _opened_outline(case) if is_in_use and case in self.visits else None

    def current_change(self) -> Change:
        if self.change is None or self.is_stale:
            raise InputError("there is no comparison to export yet")
        return self.change

    def _follow(self) -> None:
        pair = _visits_among(self._session.earlier_case, self._session.case)
        is_new = set(pair) != set(self.visits)
        if is_new:
            self.worker.cancel()
            self.visits, self.change, self.problem, self._is_edited = pair, None, "", False
            self.is_one_patient = bool(pair) and _are_stated_to_be_one(*pair)
        if (state := self._now()) != self._state:
            # More scans of a visit may show what the first could not.
            self._state = state
            self._outdate(self._is_watched or not self.is_one_patient or is_new)

    def _now(self) -> object:
        return [
            [(item.id, id(item.value)) for item in case.items() if not item.is_preview]
            for case in self.visits
        ]

    def _on_edit(self) -> None:
        if self.visits:
            self._outdate(self._is_watched)

    def _outdate(self, compare_now: bool) -> None:
        self.worker.cancel()
        self.is_stale = bool(self.visits)
        if self.visits and compare_now:
            self._compare()
        else:
            self.changed.emit()

    def _compare(self) -> None:
        cases = [
            self._as_case(*each) for each in zip(self.visits, ("before", "after"), strict=True)
        ]
        self.is_stale = True
        labels = [_lesions_of(visit) for visit in self.visits]
        self.worker.run(partial(_compared, cases, labels), self._done, self._failed)
        self.changed.emit()

    def _done(self, change: Change) -> None:
        self.change, self.problem, self.is_stale = change, "", False
        error_mm = change.alignment_error_mm
        self.is_one_patient |= error_mm is not None and error_mm < _SAME_PATIENT_MM
        self.changed.emit()

    def _failed(self, error: BaseException) -> None:
        if not isinstance(error, InputError):
            self._session.reported.emit(error)
        self.change, self.problem, self.is_stale = None, getattr(error, "problem", ""), False
        self.changed.emit()

    def _as_case(self, visit: OpenCase, unnamed: str) -> Case:
        """It is not named after its files, whose names may identify the patient."""
        channels = {self._session.channel_name(x): x.volume for x in visit.default_channels}
        anatomy = visit.anatomy if visit.latest("anatomy") else None
        return Case(visit.name or unnamed, visit.spectra, channels, anatomy)


def title_of(visit: OpenCase) -> str:
    """Enough to tell cases apart on the screen."""
    origin = next((item.origin for item in visit.opened_items if item.origin), None)
    if visit.name or origin is None:
        return visit.name or visit.opened_items[0].name
    return f"{origin.path.parent.name}/{stem(origin.path)}"


def _visits_among(earlier: OpenCase | None, later: OpenCase) -> tuple[OpenCase, ...]:
    """In the order that their files' names give, or else that in which they were opened."""
    if earlier is None:
        return ()
    pair = earlier, later
    if any(case.cohort_folder or not (case.scans or case.result) for case in pair):
        return ()
    if (earlier.spectra is None) != (later.spectra is None) or len(_patients(*pair)) > 1:
        return ()
    one, other = map(visit_named, pair)
    return pair[::-1] if one and other and one > other else pair


def _identities(case: OpenCase) -> list[Identity]:
    return [
        item.origin.dicom if item.origin else getattr(item.value, "identity", Identity())
        for item in case.opened_items
    ]


def _patients(*cases: OpenCase) -> set[int]:
    return {own.patient for case in cases for own in _identities(case) if own.patient}


def _are_stated_to_be_one(before: OpenCase, after: OpenCase) -> bool:
    pairs = product(_identities(before), _identities(after))
    if any(a.patient and b.patient and "study" in a.differences(b) for a, b in pairs):
        return True
    one, other = visit_named(before), visit_named(after)
    return bool(one and other and one != other)


def _lesions_of(case: OpenCase) -> Volume | Result | None:
    """What the user has outlined, or else the result, or else an outline that was opened."""
    if (outline := case.latest("outline")) and outline.array.any():
        return outline.volume
    if (result := case.result) and "normal" in result.roles:
        return result
    return opened.volume if (opened := _opened_outline(case)) else None


def _opened_outline(case: OpenCase) -> Item | None:
    opened = sorted(case.items("truth"), key=lambda item: item.name == "truth")
    return opened[-1] if opened else None


def _compared(cases: list[Case], labels: list[Any]) -> Change:
    if all(labels):
        return mrs.compare(labels[0], labels[1], scans=(cases[0], cases[1]))
    change = mrs.compare(*cases)
    if change.measures:  # A single voxel needs no outline.
        return change
    where = "the later visit" if labels[0] else "the earlier visit" if labels[1] else "each visit"
    remark = f"Outline the lesions at {where}, or drop an outline of them, to measure their change."
    return replace(change, remarks=(remark, *change.remarks))
