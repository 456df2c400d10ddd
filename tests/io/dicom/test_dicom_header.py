import gzip
import subprocess
import sys
from io import BytesIO
from pathlib import Path

import nibabel as nib
import numpy as np
import pydicom
import pytest
from pydicom import Dataset, dcmread, uid
from pydicom.datadict import dictionary_VR, keyword_for_tag
from pydicom.multival import MultiValue

import napari_mrs as mrs
from dicom_images import (
    OBLIQUE,
    classic,
    enhanced,
    holds_identity,
    item,
    noise,
    pet,
    rtstruct,
    saved,
)
from napari_mrs.io import read_outline
from napari_mrs.io.dicom.header import read_header
from napari_mrs.io.dicom.instances import Instance, quiet
from napari_mrs.io.dicom.tags import GROUPS, STANDARD

WANTED = STANDARD | GROUPS
EXAMPLES = [
    *sorted((Path(pydicom.__file__).parent / "data/test_files").glob("*.dcm")),
    *sorted((Path(nib.__file__).parent / "nicom/tests/data").glob("*.dcm*")),
]
DAMAGED = ("rtplan_truncated.dcm", "no_meta.dcm", "ExplVR_BigEndNoMeta.dcm", "MR_truncated.dcm")


def test_the_table_is_the_standards():
    assert {tag: (keyword_for_tag(tag), dictionary_VR(tag)) for tag in WANTED} == WANTED


def assert_same(ours, dataset):
    theirs = {e.keyword: e for e in dataset if e.tag in WANTED and not e.is_empty}
    assert ours.keys() == theirs.keys()
    for keyword, element in theirs.items():
        values = element.value if isinstance(element.value, MultiValue) else [element.value]
        if element.VR == "SQ":
            for one, other in zip(ours[keyword], element.value, strict=True):
                assert_same(one, other)
        elif ours[keyword].isascii():
            assert [v.strip() for v in ours[keyword].split("\\")] == [
                str(v).strip() for v in values
            ]


@pytest.mark.parametrize(
    "path", [p for p in EXAMPLES if p.name not in DAMAGED], ids=lambda p: p.name
)
@quiet()
def test_headers_and_plain_pixels_are_those_of_pydicom(path):
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    ours, theirs = Instance.open(lambda: BytesIO(content)), dcmread(BytesIO(content), force=True)
    assert_same(
        read_header(BytesIO(content), WANTED)[0], Dataset(dict(theirs.file_meta) | dict(theirs))
    )
    assert bool(ours.stored) == ("PixelData" in theirs)
    if theirs.get("PixelData") and theirs.get("Modality") in ("MR", "CT", "SEG"):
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
    header, pixels = read_header(BytesIO(file.getvalue()), WANTED)
    assert (header["Modality"], header["Rows"], header["Columns"]) == ("MR", "5", "6")
    assert file.getvalue()[pixels.offset :] == image.PixelData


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
    with pytest.raises(mrs.InputError, match=r"1: диффузия; 2: MR$"):
        mrs.read(saved(tmp_path, first, second))


def test_plain_images_are_read_without_importing_pydicom(tmp_path):
    script = "import sys, napari_mrs; napari_mrs.read(sys.argv[1]); print('pydicom' in sys.modules)"
    folder = saved(tmp_path, pet(noise()))
    assert subprocess.check_output([sys.executable, "-c", script, folder]).strip() == b"False"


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
