"""A zip of a scan that takes several files: a Bruker or Varian folder, or SDAT with its SPAR."""

from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from types import ModuleType
from zipfile import ZipFile

from napari_mrs.data import Spectra

from ..dicom.files import find_files, is_zip
from ..stated import Stated
from . import bruker, sdat, varian
from .dimensions import chosen

SELECT_KEYS = ("scan",)
_FOLDER_HEADERS = {"acqus": bruker, "acqp": bruker, "procpar": varian}


def recognises(path: Path) -> bool:
    if not (is_zip(path) and path.is_file()):
        return False
    with ZipFile(path) as archive:
        return bool(_scans(archive))


def _scans(archive: ZipFile) -> dict[PurePosixPath, ModuleType]:
    """The format of each scan, by its folder or SPAR. macOS adds a hidden twin of every file."""
    scans = {}
    for member in map(PurePosixPath, sorted(archive.namelist())):
        if member.is_absolute() or any(part.startswith(".") for part in member.parts):
            continue
        if member.name in _FOLDER_HEADERS:
            scans[member.parent] = _FOLDER_HEADERS[member.name]
        elif member.suffix.lower() == ".spar":
            scans[member] = sdat
    return scans


def read(path: Path, stated: Stated) -> Spectra:
    # `find_files` refuses a zip that is too large or has a password.
    with find_files(path), ZipFile(path) as archive, TemporaryDirectory() as folder:
        scans = _scans(archive)
        names = [place.stem or str(number) for number, place in enumerate(scans)]
        answer = stated.select.get("scan")
        # Bruker numbers its experiments, so a number is first of all a name.
        place = [*scans][chosen("scan", names, None if answer is None else str(answer))]
        within = place.parent if scans[place] is sdat else place
        members = [name for name in archive.namelist() if within in PurePosixPath(name).parents]
        archive.extractall(folder, members)
        return scans[place].read(Path(folder, place), stated)
