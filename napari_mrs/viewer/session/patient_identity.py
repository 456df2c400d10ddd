"""Whether a file is of the patient who is open, by its DICOM header, folder, name and position.

None of this evidence is ever stored.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from os.path import commonpath
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from napari_mrs.data import Channel, Grid, Identity, is_reserved_column
from napari_mrs.errors import InputError
from napari_mrs.io import identity_of, stem

if TYPE_CHECKING:
    from .case import Item, OpenCase

_WORD = re.compile(r"[^\W_]+")
_NUMBERED = re.compile(r"(?<![^\W_])([^\W\d_]+|(?=0))[-_ ]?(\d+)(?![^\W_])")  # p01, sub-01 or 001
_KINDS_OF_SCAN = re.compile(r"b\d+|anat|dwi|perf|mrsi?|mri?|svs|csi|dicom|nifti|seg|labels?|masks")
# Before and after contrast are one visit.
_VISIT = re.compile(
    r"(?<![^\W_])(?:(before|baseline)|(after|follow[-_ ]?up)"
    r"|(?:visit|tp|time_?point|ses)(?=[-_ ]?\d))[-_ ]?(\d*)(?![^\W_])(?!.?(contrast|gd|gad|inj))",
    re.I,
)


class Objection(NamedTuple):
    """Why an item does not join a case. Unless that is certain, the user may know better."""

    reason: str
    is_certain: bool = False


def objection_to(new: "Item", case: "OpenCase") -> Objection | None:
    """A script's value has no origin, so only its name and its position can speak against it."""
    opened = case.opened_items
    scans = [item for item in opened if item.is_scan]
    known = [item.origin for item in opened if item.origin]
    origin = new.origin
    near = [other for other in known if origin and origin.shares_folder(other)]
    same_examination = origin and any(map(origin.is_same_examination, known))
    named_apart = origin and any(map(origin.is_named_apart, near))

    if origin and any(map(origin.is_other_patient, known)):
        return Objection("has another patient ID", is_certain=True)
    if not same_examination and (visit := visit_of(new)) and visit_named(case) not in ((), visit):
        return Objection("is named as another visit", is_certain=True)
    is_second = new.is_scan and any(scan.slot == new.slot for scan in scans)
    if is_second and (case.cohort_folder or not same_examination):
        what = "set of spectra" if new.role == "spectra" else "image of that name"
        return Objection(f"is a second {what}", bool(case.cohort_folder or named_apart or not near))
    if same_examination:
        return None
    if origin and any(map(origin.is_other_examination, known)):
        return Objection("is from another DICOM study or frame of reference")
    if named_apart:
        return Objection("is named like another patient's file")
    if origin and known and not near:
        return Objection("is from another folder")
    on_its_grid = any(scan.value.grid.matches(new.value.grid) for scan in scans)
    if origin and not known and case.name and not on_its_grid:
        return Objection(f"did not come with {case.name}")
    if scans and not any(_may_overlap(new.value.grid, scan.value.grid) for scan in scans):
        return Objection("lies outside the images that were open")
    return None


def visit_of(item: "Item") -> tuple[int, ...]:
    """Where it comes among a patient's visits, if its name or its folder's tells."""
    if item.origin is None:
        return ()
    path = item.origin.path
    names = _VISIT.search(stem(path)), *(_VISIT.fullmatch(up.name) for up in path.parents[:2])
    found = next(filter(None, names), None)
    return (0 if found[1] else 2 if found[2] else 1, int(found[3] or 0)) if found else ()


def visit_named(case: "OpenCase") -> tuple[int, ...]:
    return next(filter(None, map(visit_of, case.opened_items)), ())


def is_of_visit(new: "Item", case: "OpenCase", is_a_visit: bool) -> bool:
    """Whether a file belongs to a case by its name or, if that `is_a_visit`, by its origin."""
    is_named = bool(visit_of(new)) and visit_of(new) == visit_named(case)
    return bool(new.origin and (is_named or is_a_visit) and not objection_to(new, case))


def may_be_joined(earlier: "OpenCase", later: "OpenCase") -> bool:
    """Whether nothing rules out one patient, and the earlier case has something to add."""
    slots = [{item.slot for item in case.opened_items} for case in (earlier, later)]
    objections = filter(None, (objection_to(item, earlier) for item in later.opened_items))
    return not (slots[0] <= slots[1] or any(found.is_certain for found in objections))


def refuse_other_patient(path: Path, case: "OpenCase") -> None:
    """Check a file that the user picked for this case. Only its DICOM header can overrule them."""
    known = [item.origin for item in case.items() if item.origin]
    if path.exists() and any(map(Origin.of(path).is_other_patient, known)):
        raise InputError(f"{path.name} has another patient ID than the case that is open")


@dataclass(frozen=True, repr=False)
class Origin:
    """Where a file came from."""

    path: Path
    folders: frozenset[Path]  # the patient's folder, and those of any files opened with this one
    dicom: Identity
    series: str = ""  # the one that was chosen, of several

    @classmethod
    def of(cls, path: Path, opened_with: Sequence[Path] = ()) -> Self:
        folders = frozenset(_patient_folder(each.resolve()) for each in (path, *opened_with))
        return cls(path.resolve(), folders, identity_of(path))

    def is_other_patient(self, other: Self) -> bool:
        return _differ(self.dicom.patient, other.dicom.patient)

    def is_same_examination(self, other: Self) -> bool:
        """Whether they share a frame of reference or, where one states none, a study."""
        pairs = zip(self.dicom[1:], other.dicom[1:], strict=True)
        shared = any(ours is not None and ours == theirs for ours, theirs in pairs)
        return shared and not self.is_other_examination(other)

    def is_other_examination(self, other: Self) -> bool:
        frames = self.dicom.frame_of_reference, other.dicom.frame_of_reference
        return _differ(*frames) if all(frames) else _differ(self.dicom.study, other.dicom.study)

    def shares_folder(self, other: Self) -> bool:
        return not self.folders.isdisjoint(other.folders)

    def is_named_apart(self, other: Self) -> bool:
        """Whether the names tell of two patients, as ``p01_t2`` and ``p02_adc`` do."""
        if self.path.anchor != other.path.anchor:
            return False
        folder = Path(commonpath([self.path.parent, other.path.parent]))
        ours, theirs = (each.path.relative_to(folder) for each in (self, other))
        numbers = _numbers(theirs)
        if any(_differ(number, numbers.get(word)) for word, number in _numbers(ours).items()):
            return True
        return _has_counterpart(folder, ours, theirs) or _has_counterpart(folder, theirs, ours)


def _differ(ours: int | None, theirs: int | None) -> bool:
    return None not in (ours, theirs) and ours != theirs


def _names_a_scan(word: str) -> bool:
    """Whether a word names a kind of scan, and so no patient."""
    word = word.lower()
    return bool(
        Channel.named(word).kind or is_reserved_column(word) or _KINDS_OF_SCAN.fullmatch(word)
    )


def _patient_folder(path: Path) -> Path:
    """The folder above any such as ``anat`` or ``t2``, which only sort one patient's scans."""
    folders = (up for up in path.parents if not all(map(_names_a_scan, _WORD.findall(up.name))))
    return next(folders, path.parent)


def _without_suffix(path: Path) -> str:
    return str(path.with_name(stem(path))) if path.name else ""


def _numbers(path: Path) -> dict[str, int]:
    """The numbers that may be a patient's, by the word before them."""
    found = _NUMBERED.finditer(_without_suffix(path).lower())
    return {match[1]: int(match[2]) for match in found if not _names_a_scan(match[1] + match[2])}


def _has_counterpart(folder: Path, ours: Path, theirs: Path) -> bool:
    """Whether our scan also exists under their name: ``jones_t2``, for smith_t2 and jones_adc."""
    own, other = (set(_WORD.findall(_without_suffix(path))) for path in (ours, theirs))
    our_names, their_names = (
        [word for word in words if not _names_a_scan(word)] for words in (own - other, other - own)
    )
    files = (folder / str(ours).replace(old, new) for old in our_names for new in their_names)
    return any(map(_names_a_scan, own)) and any(file.is_file() for file in files)


def _may_overlap(first: Grid, second: Grid) -> bool:
    """False if one grid lies wholly beyond a face of the other."""
    if first.affine is None or second.affine is None:
        return True
    for grid, other in ((first, second), (second, first)):
        corners = grid.to_indices(other.corners) + 0.5
        if ((corners.max(axis=0) <= 0) | (corners.min(axis=0) >= grid.shape)).any():
            return False
    return True
