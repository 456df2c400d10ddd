import shutil
from zipfile import ZipFile

import pytest

import napari_mrs as mrs
from dicom_images import assert_is, classic, holds_identity, noise, saved
from napari_mrs.errors import UnstatedError
from napari_mrs.io import limits


def test_a_folder_a_zip_and_one_slice_give_the_same_series(tmp_path):
    folder = saved(tmp_path / "scan é" / "t2", classic(noise()))
    (folder / "notes.txt").write_text("not DICOM")
    shutil.copy(folder / "IM0", folder / "IM0 (copy)")
    archive = shutil.make_archive(tmp_path / "scan", "zip", folder.parent)
    for path in (folder, folder.parent, archive, folder / "IM2"):
        assert_is(mrs.read(path), noise())


def test_several_series_are_a_choice_that_hides_identity(tmp_path):
    first = classic(noise(), number=4, SeriesDescription="t2 tra")
    second = classic(noise(seed=1), number=7, SeriesDescription="adc of Mrs ZYXWELL")
    saved(tmp_path, first, second)
    with pytest.raises(UnstatedError) as error:
        mrs.read(tmp_path)
    assert error.value.questions == {"select.series": ["4: t2 tra", "7: MR"]}
    assert not holds_identity(error.value)
    for answer in (4, "4", "T2 TRA", "4: t2 tra"):
        assert_is(mrs.read(tmp_path, select={"series": answer}), noise())
    volume = mrs.read(tmp_path, select={"series": 7})
    assert_is(volume, noise(seed=1))
    assert not holds_identity(vars(volume))
    with pytest.raises(UnstatedError, match="matches none"):
        mrs.read(tmp_path, select={"series": 5})


def test_a_scan_that_was_repeated_once_is_a_choice(tmp_path):
    saved(tmp_path, classic(noise(), number=3), classic(noise(seed=1), number=4))
    with pytest.raises(UnstatedError, match="3-4: MR; 3: MR; 4: MR"):
        mrs.read(tmp_path)


def test_sizes_past_the_limits_are_refused_from_the_headers(tmp_path, monkeypatch):
    images = classic(noise())
    for image in images:
        image.Rows = image.Columns = 60_000
    with pytest.raises(mrs.InputError, match="the limit is"):
        mrs.read(saved(tmp_path / "huge", images))
    archive = shutil.make_archive(
        tmp_path / "scan", "zip", saved(tmp_path / "ok", classic(noise()))
    )
    with ZipFile(archive, "a") as contents:
        contents.writestr("padding", bytes(10**6))
    monkeypatch.setattr(limits, "MAX_DECODED_BYTES", 10**6)
    with pytest.raises(mrs.InputError, match="the limit is"):
        mrs.read(archive)
    monkeypatch.setattr("napari_mrs.io.dicom.files.MAX_ARCHIVE_MEMBERS", 3)
    with pytest.raises(mrs.InputError, match="the limit is 3"):
        mrs.read(archive)
