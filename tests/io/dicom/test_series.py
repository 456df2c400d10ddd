import shutil
from pathlib import Path
from zipfile import ZipFile

import pytest
from pydicom import uid

import napari_mrs as mrs
from dicom_images import assert_is, classic, holds_identity, noise, rtstruct, saved
from napari_mrs.errors import UnstatedError
from napari_mrs.io import identity_of, limits, read_outline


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


def dynamic(numbers, seconds=None, names=None):
    """A series for each time point."""
    array = noise((6, 5, 4, len(numbers)))
    clocks = [f"10{s // 60:02}{s % 60:02}" for s in seconds] if seconds else [None] * len(numbers)
    names = names or ["dce"] * len(numbers)
    return array, [
        classic(
            array[..., t],
            number=t,
            SeriesNumber=n,
            AcquisitionTime=clocks[t],
            SeriesDescription=names[t],
        )
        for t, n in enumerate(numbers)
    ]


@pytest.mark.parametrize(
    ("numbers", "seconds", "names"),
    [
        (range(10, 16), (0, 10, 20, 900, 910, 920), None),
        ((10, 11, 12) * 2, (0, 10, 20, 900, 910, 920), None),
        ((10, 11, 12, 20, 21, 22), None, None),
        (range(10, 16), range(0, 60, 10), ["dyn 1", "dyn 2", "dyn 3"] * 2),
    ],
    ids=["a pause", "numbered alike", "other series between", "counted again"],
)
def test_two_runs_of_a_dynamic_scan_are_a_choice(tmp_path, numbers, seconds, names):
    array, series = dynamic(numbers, seconds, names)
    with pytest.raises(UnstatedError) as error:
        mrs.read(saved(tmp_path, *series))
    answers = error.value.questions["select.series"]
    first, second, both = (mrs.read(tmp_path, select={"series": answer}) for answer in answers)
    assert_is(first, array[..., :3])
    assert_is(second, array[..., 3:])
    assert both.array.shape == array.shape


@pytest.mark.parametrize(
    "seconds",
    [(0, 400, 460, 520, 580), (0, 5, 10, 70, 130), (0, 10, 30, 40, 50), (0, 30, 60, 90, 1200)],
    ids=["before contrast", "slower later", "one lost", "a late one"],
)
def test_uneven_time_points_are_one_run(tmp_path, seconds):
    array, series = dynamic((3, 4, 9, 10, 11), seconds)
    assert_is(volume := mrs.read(saved(tmp_path, *series)), array)
    assert volume.times == seconds


def test_side_files_and_a_damaged_index_block_nothing(tmp_path):
    folder = saved(tmp_path / "disc" / "t2", classic(noise())).parent
    whole = (folder / "t2/IM0").read_bytes()
    (folder / "__MACOSX/t2").mkdir(parents=True)
    for name, content in {
        "DICOMDIR": whole[:150],
        "t2/dicomdir": whole[:132] + bytes(range(256)),
        "__MACOSX/t2/._IM0.dcm": bytes(82),
        "t2/._IM0.dcm": b"\0\5\x16\7",
        "t2/Thumbs.db": bytes(range(256)),
        "t2/.DS_Store": b"",
    }.items():
        (folder / name).write_bytes(content)
    archive = Path(shutil.make_archive(tmp_path / "scan", "zip", folder))
    for path in (folder, archive, folder / "t2/IM2", folder / "DICOMDIR"):
        assert_is(mrs.read(path), noise())
        assert identity_of(path) == identity_of(folder / "t2/IM0")


def test_a_damaged_file_blocks_only_what_it_may_belong_to(tmp_path):
    def cut_short(image, name):
        image.save_as(path := tmp_path / name, enforce_file_format=True)
        content = path.read_bytes()
        path.write_bytes(content[: content.find(b"\xe0\x7f\x10\0") - 3])

    saved(tmp_path, classic(noise(), number=4))
    for name, kind in (("outline", uid.RTStructureSetStorage), ("plan", uid.RTPlanStorage)):
        (other,) = rtstruct({"GTV": [[(0, 0, 1), (4, 0, 1), (4, 4, 1)]]})
        other.SOPClassUID = kind
        cut_short(other, name)
    assert_is(volume := mrs.read(tmp_path), noise())
    with pytest.raises(mrs.InputError, match="cut short"):
        read_outline(tmp_path, volume.grid)

    cut_short(classic(noise(), number=7)[0], "other series")
    assert_is(mrs.read(tmp_path, select={"series": 4}), noise())
    assert_is(mrs.read(tmp_path / "IM0"), noise())
    with pytest.raises(mrs.InputError, match="cut short"):
        mrs.read(tmp_path)
    cut_short(classic(noise((6, 5, 5)), number=4)[-1], "last slice")
    with pytest.raises(mrs.InputError, match="cut short"):
        mrs.read(tmp_path / "IM0")


@pytest.mark.parametrize(
    "suffix",
    [
        ".DCM",
        ".dicom",
        ".1",
        ".img",
        ".hdr",
        ".raw",
        ".dat",
        ".txt",
        ".csv",
        ".json",
        ".rda",
        ".spar",
        ".7",
        ".dx",
        ".nii",
        ".mha",
        ".gz",
        ".zip",
    ],
)
def test_a_slice_with_the_suffix_of_another_format(tmp_path, suffix):
    for path in list(saved(tmp_path, classic(noise())).iterdir()):
        path.rename(path.with_suffix(suffix))
    assert_is(mrs.read(tmp_path / f"IM0{suffix}"), noise())
