import gzip
from io import BytesIO
from pathlib import Path

import nibabel as nib
import numpy as np
import pydicom
import pytest
from pydicom import Dataset, dcmread, uid
from pydicom.multival import MultiValue
from pydicom.pixels import get_decoder

import napari_mrs as mrs
from dicom_images import (
    OBLIQUE,
    assert_is,
    classic,
    enhanced,
    holds_identity,
    item,
    masked,
    noise,
    pet,
    rtstruct,
    saved,
)
from napari_mrs.io import read_outline
from napari_mrs.io.dicom.files import quiet
from napari_mrs.io.dicom.header import _PRIVATE, Instance
from napari_mrs.io.dicom.header import _TAGS as TAGS

PRIVATE = {name for name, _ in _PRIVATE.values()}
EXAMPLES = [
    *sorted((Path(pydicom.__file__).parent / "data/test_files").glob("*.dcm")),
    *sorted((Path(nib.__file__).parent / "nicom/tests/data").glob("*.dcm*")),
]
DAMAGED = ("rtplan_truncated.dcm", "no_meta.dcm", "ExplVR_BigEndNoMeta.dcm", "MR_truncated.dcm")


def assert_same(ours, dataset):
    for keyword, value in ours.items():
        if keyword in PRIVATE:
            continue
        element = dataset[keyword]
        values = element.value if isinstance(element.value, MultiValue) else [element.value]
        if element.VR == "SQ":
            for one, other in zip(value, element.value, strict=True):
                assert_same(one, other)
        else:
            assert [v.strip() for v in value.split("\\")] == [str(v).strip() for v in values]
    listed = {e.keyword for e in dataset if e.tag in TAGS and not e.is_empty}
    assert ours.keys() - PRIVATE == listed - {""}


@pytest.mark.parametrize(
    "path", [p for p in EXAMPLES if p.name not in DAMAGED], ids=lambda p: p.name
)
@quiet()
def test_the_text_of_attributes_and_the_pixels_are_those_of_dcmread(path):
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    ours, theirs = Instance.open(lambda: BytesIO(content)), dcmread(BytesIO(content), force=True)
    assert_same(ours.header, Dataset(dict(theirs.file_meta) | dict(theirs)))
    assert bool(ours.pixel_data) == ("PixelData" in theirs)
    is_scan = theirs.get("PixelData") and theirs.get("Modality") in ("MR", "CT", "SEG")
    if is_scan and get_decoder(theirs.file_meta.TransferSyntaxUID).is_available:
        assert (ours.pixels() == theirs.pixel_array).all()


@pytest.mark.parametrize("implicit", [False, True])
@pytest.mark.parametrize("undefined", [False, True])
def test_what_lies_in_other_sequences_is_passed_over(implicit, undefined):
    (image,) = classic(noise()[..., :1], Modality="MR")
    decoy = item(Modality="CT", Rows=9, ReferencedImageSequence=[item(Columns=9), item()])
    image.add_new(0x00291010, "OB", bytes(100_000))
    image.ReferencedImageSequence = image.IconImageSequence = [decoy, item()]
    for element in image.iterall():
        for one in element.value if element.VR == "SQ" else ():
            element.is_undefined_length = one.is_undefined_length_sequence_item = undefined
    if implicit:
        image.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    image.save_as(file := BytesIO(), enforce_file_format=True)
    header = (instance := Instance.open(lambda: BytesIO(file.getvalue()))).header
    assert (header["Modality"], header["Rows"], header["Columns"]) == ("MR", "5", "6")
    assert (instance.pixels()[0] == noise()[..., 0].T).all()


@pytest.mark.parametrize("kind", [np.uint16, np.int16])
def test_bits_above_those_stored_are_dropped(tmp_path, kind):
    planted = (noise() // 2).astype(kind) - kind(1000 * (kind is np.int16))
    images = classic((planted & 0x0FFF) | 0x5000)
    for image in images:
        image.BitsStored, image.HighBit = 12, 11
    assert (mrs.read(saved(tmp_path, images)).array == planted).all()


def test_text_is_in_the_files_character_set(tmp_path):
    named = {"SpecificCharacterSet": "ISO_IR 144", "PatientName": "Люксембург"}
    first = classic(noise(), number=1, SeriesDescription="диффузия", **named)
    second = classic(noise(), number=2, SeriesDescription="ЛЮКСЕМБУРГ", **named)
    with pytest.raises(mrs.InputError, match=r"1: диффузия; 2: MR\)"):
        mrs.read(saved(tmp_path, first, second))


def test_a_decimal_comma_and_a_private_tag_of_another_maker(tmp_path):
    images = classic(noise(), RescaleSlope="2.5", Manufacturer="Canon")
    for image in images:
        image.add_new(0x20011003, "UN", b"ab")  # Philips' b-value, of 4 bytes
    for path in saved(tmp_path, images).iterdir():
        path.write_bytes(path.read_bytes().replace(b"DS\4\x002.5", b"DS\4\x002,5"))
        assert b"2,5" in path.read_bytes()
    assert_is(mrs.read(tmp_path), 2.5 * noise())


def test_a_deflated_file_is_checked_before_it_is_inflated(tmp_path, monkeypatch):
    (image,) = classic(noise((60, 60, 1)))
    image.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    monkeypatch.setattr("napari_mrs.io.limits.MAX_DECODED_BYTES", 10**6)
    with pytest.raises(mrs.InputError, match="the limit is"):
        mrs.read(saved(tmp_path, [image]))


@pytest.mark.parametrize(
    "images",
    [
        pet(noise()),
        enhanced(
            noise((6, 5, 2, 2)), lambda v: {"MRDiffusionSequence": {"DiffusionBValue": 9.0 * v}}
        ),
        rtstruct({"GTV": [[(0, 0, z), (4, 0, z), (4, 4, z)] for z in (1, 2)]}),
    ],
    ids=["pet", "enhanced", "rtstruct"],
)
def test_damaged_bytes_give_an_image_or_a_message_without_identity(tmp_path, images):
    path, rng = saved(tmp_path, images) / "IM0", np.random.default_rng(0)
    whole, refused = np.frombuffer(path.read_bytes(), np.uint8), 0
    for _ in range(300):
        damaged = whole.copy()
        damaged[rng.integers(132, len(whole), 2)] = rng.choice([0, 1, 45, 57, 92, 127, 255], 2)
        path.write_bytes(damaged)
        try:
            outcome = vars(read_outline(tmp_path, mrs.Grid((6, 5, 4), OBLIQUE)))
        except mrs.InputError as error:
            outcome, refused = error, refused + 1
        assert not holds_identity(outcome)
    assert 0 < refused < 300


def test_a_file_cut_anywhere_is_refused_without_identity(tmp_path):
    images = classic(noise())
    path = saved(tmp_path, images[:-1]) / "last.dcm"
    images[-1].save_as(path, enforce_file_format=True)
    whole = path.read_bytes()
    for size in range(0, len(whole), 7):
        path.write_bytes(whole[:size])
        with pytest.raises(mrs.InputError) as error:
            mrs.read(tmp_path)
        assert not holds_identity(error.value)


def test_a_wrong_length_that_swallows_the_name_leaks_nothing(tmp_path, recwarn, caplog):
    path = saved(tmp_path, classic(noise()[..., :1])) / "IM0"
    path.write_bytes(path.read_bytes().replace(b"\2\0\2\0UI\x1a\0", b"\2\0\2\0UI\x1a\2"))
    with pytest.raises(mrs.InputError) as error:
        mrs.read(path)
    assert not holds_identity(error.value, caplog.text, *(warning.message for warning in recwarn))


UNNEEDED = {
    "AcquisitionDate": "20240229",
    "StudyDate": "20240228",
    "AcquisitionTime": "101010.5",
    "AcquisitionDateTime": "20240227111111+0200",
    "TimezoneOffsetFromUTC": "+0100",
    "SeriesNumber": "771177",
    "EchoTime": "81.2345",
    "TriggerTime": "91.2345",
    "SliceThickness": "3.00001",
    "ImagesInAcquisition": "+0000004",
}


@pytest.mark.parametrize("mask", ["***", "0000", "99999", "nan", "inf", "ANON", ""])
def test_values_that_an_image_does_not_need_may_be_anything(tmp_path, mask):
    saved(tmp_path, classic(noise(), **UNNEEDED))
    for text in UNNEEDED.values():
        if mask.strip("09") or text != UNNEEDED["ImagesInAcquisition"]:
            masked(tmp_path, text, mask)
    assert_is(mrs.read(tmp_path), noise())


@pytest.mark.parametrize("key", ["RescaleSlope", "RescaleIntercept", "PixelSpacing"])
def test_a_masked_value_that_is_needed_is_named(tmp_path, key):
    value = ["1.2345", "1"] if key == "PixelSpacing" else "1.2345"
    masked(saved(tmp_path, classic(noise(), **{key: value})), "1.2345", "***")
    with pytest.raises(mrs.InputError, match=r"\(0028,"):
        mrs.read(tmp_path)


def test_frames_keep_their_times_when_the_dates_are_masked(tmp_path):
    clocks = ("235950", "000002.5", "000015")
    frames = [classic(noise(), AcquisitionDate="20240229", AcquisitionTime=t) for t in clocks]
    assert mrs.read(masked(saved(tmp_path, *frames), "20240229", "*")).times == (0, 12.5, 25)


@pytest.mark.parametrize("zeros", [1, 7, 8, 12, 4096])
def test_zeros_after_the_end_of_a_file(tmp_path, zeros):
    images = classic(noise())
    images[0].compress(uid.RLELossless)
    images[1].file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    outline = rtstruct({"GTV": [[(-1, -1, 2), (9, -1, 2), (9, 9, 2), (-1, 9, 2)]]})
    for path in saved(tmp_path, images, outline).iterdir():
        path.write_bytes(path.read_bytes() + bytes(zeros))
    assert_is(volume := mrs.read(tmp_path), noise())
    assert read_outline(tmp_path, volume.grid).array.sum(axis=(0, 1)).tolist() == [0, 0, 30, 0]
