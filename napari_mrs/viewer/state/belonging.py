"""Whether something that is opened belongs to the case that is shown."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from napari_mrs.data import Grid
from napari_mrs.errors import InputError
from napari_mrs.pipeline import Origin
from napari_mrs.viewer.layers.content import SCAN_ROLES, Content

from .survey import Survey


class Objection(NamedTuple):
    """Why it does not. Unless that is certain, the user may know better."""

    reason: str
    is_certain: bool = False


def objection(new: Content, case: Sequence[Content]) -> Objection | None:
    """A script's value has no origin, so only its name and its place can speak against it."""
    case = [content for content in case if not content.sources]
    scans = [content for content in case if content.role in SCAN_ROLES]
    twins = [scan for scan in scans if new.role in SCAN_ROLES and scan.slot == new.slot]
    visit = case[0].visit if case else None
    known = [content.origin for content in case if content.origin]
    origin, near = new.origin, [o for o in known if new.origin and new.origin.is_beside(o)]
    if origin and any(map(origin.is_other_patient, known)):
        return Objection("has another patient ID", is_certain=True)
    is_same = origin and any(map(origin.is_same_examination, known))
    is_apart = origin and any(map(origin.is_named_apart, near))
    if twins and visit and (visit.folder or not is_same):
        what = "set of spectra" if new.role == "spectra" else "image of that name"
        return Objection(f"is a second {what}", bool(visit.folder or is_apart or not near))
    if is_same:
        return None
    if origin and any(map(origin.is_other_examination, known)):
        return Objection("is from another DICOM study")
    if is_apart:
        return Objection("is named like another patient's file")
    if origin and known and not near:
        return Objection("is from another folder")
    on_its_grid = any(scan.value.grid.matches(new.value.grid) for scan in scans)
    if origin and not known and visit and visit.name and not on_its_grid:
        return Objection(f"did not come with {visit.name}")
    if scans and not any(_may_overlap(new.value.grid, scan.value.grid) for scan in scans):
        return Objection("lies outside the images that were open")
    return None


def open_doubt(survey: Survey) -> str:
    """Why the open case was kept apart from the one before, if they may still be one patient's."""
    visits = survey.visits
    if len(visits) < 2 or not visits[-1].doubt:
        return ""
    earlier, case = ([*survey.layers_of(visit).values()] for visit in visits[-2:])
    case = [content for content in case if not content.sources]
    adds_nothing = {c.slot for c in earlier if not c.sources} <= {c.slot for c in case}
    objections = filter(None, (objection(content, earlier) for content in case))
    return "" if adds_nothing or any(found.is_certain for found in objections) else visits[-1].doubt


def refuse_stranger(path: Path, survey: Survey) -> None:
    """For a file that the user picks for the open case, which only its DICOM header can gainsay."""
    known = [content.origin for content in survey.layers().values() if content.origin]
    if path.exists() and any(map(Origin.of(path).is_other_patient, known)):
        raise InputError(f"{path.name} has another patient ID than the case that is open")


def _may_overlap(first: Grid, second: Grid) -> bool:
    """False if a face of either block parts them."""
    if first.affine is None or second.affine is None:
        return True
    for grid, other in ((first, second), (second, first)):
        corners = grid.to_indices(other.corners) + 0.5
        if ((corners.max(axis=0) <= 0) | (corners.min(axis=0) >= grid.shape)).any():
            return False
    return True
