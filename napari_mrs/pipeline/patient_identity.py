"""Where a file came from, as evidence of whose it is. None of it is ever stored."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from os.path import commonpath
from pathlib import Path
from typing import Self

from napari_mrs.data import Channel, is_role
from napari_mrs.io import Identity, identity_of, stem

_WORD = re.compile(r"[^\W_]+")
_NUMBERED = re.compile(r"(?<![^\W_])([^\W\d_]+|(?=0))[-_ ]?(\d+)(?![^\W_])")  # p01, sub-01 or 001
_KINDS_OF_SCAN = re.compile(r"b\d+|anat|dwi|perf|mrsi?|mri?|svs|csi|dicom|nifti|seg|labels?|masks")


@dataclass(frozen=True, repr=False)
class Origin:
    path: Path
    homes: frozenset[Path]  # the patient's folder, and those of any files opened with this one
    dicom: Identity

    @classmethod
    def of(cls, path: Path, opened_with: Sequence[Path] = ()) -> Self:
        homes = frozenset(_home(each.resolve()) for each in (path, *opened_with))
        return cls(path.resolve(), homes, identity_of(path))

    def is_other_patient(self, other: Self) -> bool:
        return _differ(self.dicom.patient, other.dicom.patient)

    def is_same_examination(self, other: Self) -> bool:
        pairs = zip(self.dicom[1:], other.dicom[1:], strict=True)
        return any(ours is not None and ours == theirs for ours, theirs in pairs)

    def is_other_examination(self, other: Self) -> bool:
        return _differ(self.dicom.study, other.dicom.study) and not self.is_same_examination(other)

    def is_beside(self, other: Self) -> bool:
        return not self.homes.isdisjoint(other.homes)

    def is_named_apart(self, other: Self) -> bool:
        """Whether the two are named as files are where several patients lie side by side."""
        if self.path.anchor != other.path.anchor:
            return False
        folder = Path(commonpath([self.path.parent, other.path.parent]))
        ours, theirs = (each.path.relative_to(folder) for each in (self, other))
        numbers = _numbers(theirs)
        if any(_differ(number, numbers.get(word)) for word, number in _numbers(ours).items()):
            return True
        return _has_twin(folder, ours, theirs) or _has_twin(folder, theirs, ours)


def _differ(ours: int | None, theirs: int | None) -> bool:
    return None not in (ours, theirs) and ours != theirs


def _says_what(word: str) -> bool:
    """Whether a word names a kind of scan, and so no patient."""
    word = word.lower()
    return bool(Channel.named(word).kind or is_role(word) or _KINDS_OF_SCAN.fullmatch(word))


def _home(path: Path) -> Path:
    """The folder above any such as ``anat`` or ``t2``, which only sort one patient's scans."""
    homes = (up for up in path.parents if not all(map(_says_what, _WORD.findall(up.name))))
    return next(homes, path.parent)


def _bare(path: Path) -> str:
    return str(path.with_name(stem(path))) if path.name else ""


def _numbers(path: Path) -> dict[str, int]:
    found = _NUMBERED.finditer(_bare(path).lower())
    return {match[1]: int(match[2]) for match in found if not _says_what(match[1] + match[2])}


def _has_twin(folder: Path, ours: Path, theirs: Path) -> bool:
    """As ``smith_t2`` has for ``jones_adc`` if there is a ``jones_t2``."""
    own, other = (set(_WORD.findall(_bare(path))) for path in (ours, theirs))
    names = [[word for word in only if not _says_what(word)] for only in (own - other, other - own)]
    twins = (folder / str(ours).replace(old, new) for old in names[0] for new in names[1])
    return any(map(_says_what, own)) and any(twin.is_file() for twin in twins)
