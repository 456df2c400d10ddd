"""Scans of several files in a zip."""

from zipfile import ZipFile

import pytest

import napari_mrs as mrs
import spectra_files as files
from napari_mrs.errors import UnstatedError


def zipped(folder, *writers):
    (scans := folder / "scans").mkdir()
    for write in writers:
        write(scans)
    with ZipFile(folder / "scans.zip", "w") as archive:
        for path in filter(lambda path: path.is_file(), scans.rglob("*")):
            archive.write(path, name := path.relative_to(scans))
            archive.writestr(f"__MACOSX/{name.with_name('._' + name.name)}", files.MACOS_TWIN)
        archive.writestr("Thumbs.db", b"")
    return folder / "scans.zip"


@pytest.mark.parametrize(
    "write", [files.topspin, files.paravision, files.varian, files.sdat, files.rda, files.dicom]
)
def test_a_zip_opens_whatever_lies_beside_the_scan(write, tmp_path):
    files.assert_holds(mrs.read(zipped(tmp_path, write)), files.FID)


def test_several_experiments_are_a_question(tmp_path):
    path = zipped(tmp_path, files.topspin, files.paravision)
    with pytest.raises(UnstatedError, match="scan must be one of 10, 7"):
        mrs.read(path)
    assert mrs.read(path, select={"scan": 7}).echo_time == 0.03
