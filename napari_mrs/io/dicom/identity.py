"""Whether two DICOM scans are of one patient and one examination, without keeping who it is."""

from pathlib import Path
from typing import NamedTuple

from .files import Opener, find_files, looks_like_dicom

_TAGS = ("PatientID", "StudyInstanceUID", "FrameOfReferenceUID")
_FILES_TRIED = 8


class Identity(NamedTuple):
    """Hashes that mean nothing outside this process, as Python salts them. None is unknown."""

    patient: int | None = None
    study: int | None = None
    frame_of_reference: int | None = None


def identity_of(path: Path) -> Identity:
    """What files from all over a folder or zip agree on. Any other format gives nothing."""
    with find_files(path) as found:
        files = list(found)
        tried = files[:: 1 + len(files) // _FILES_TRIED] + files[1:][-1:]
        each = [one for one in map(_identity, filter(looks_like_dicom, tried)) if any(one)]
    agreed = [set(values) for values in zip(*each, strict=True)]
    return Identity(*(values.pop() if len(values) == 1 else None for values in agreed))


def _identity(opener: Opener) -> Identity:
    from pydicom import dcmread

    with opener() as file:
        header = dcmread(file, stop_before_pixels=True, force=True, specific_tags=list(_TAGS))
    # As bytes, since pydicom's conversion quotes a value that it finds odd in a warning.
    values = (getattr(header.get_item(tag), "value", None) or b"" for tag in _TAGS)
    return Identity(*(hash(value.strip(b"\0 ")) or None for value in values))
