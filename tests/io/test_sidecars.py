import json
import os

import numpy as np
import pytest

import napari_mrs as mrs
from dicom_images import OBLIQUE, assert_is, holds_identity, noise
from napari_mrs.batch import find_cohort
from napari_mrs.io.hashing import fingerprint

SERIES = noise((6, 5, 4, 3))


def image(path, array=SERIES):
    return mrs.save(mrs.Volume(array, OBLIQUE), path.with_name(path.name.lower())).rename(path)


@pytest.mark.parametrize("is_old", [False, True])
@pytest.mark.parametrize(
    ("name", "beside"),
    [("DWI.NII.GZ", "DWI.BVAL"), ("dwi.nii", "Dwi.bVal"), ("a.b.nii.gz", "A.B.bvals")],
)
def test_b_values_in_any_letter_case(tmp_path, name, beside, is_old):
    path = image(tmp_path / name)
    (tmp_path / beside).write_text("0\t400\t800\r\n")
    if is_old:  # as a folder whose listing is kept
        os.utime(tmp_path, (0, 0))
    assert mrs.read(path).b_values == (0, 400, 800)
    before = fingerprint(path)
    (tmp_path / beside).write_text("0 400")
    assert fingerprint(path) != before
    with pytest.raises(mrs.InputError, match=r"has 3 frames, but .* 2 b-values"):
        mrs.read(path)
    (tmp_path / beside).unlink()
    assert mrs.read(path).b_values == ()


def test_the_json_of_dcm2niix_stands_for_its_image_and_gives_the_acquisition(tmp_path):
    (tmp_path / "p01").mkdir()
    image(tmp_path / "p01/dce.nii.gz")
    stated = {"Modality": "MR", "RepetitionTime": 0.004, "FlipAngle": 15, "EchoTime": "n/a"}
    (sidecar := tmp_path / "p01/dce.JSON").write_text(
        json.dumps(stated | {"PatientName": "Zyxwell"})
    )
    assert_is(volume := mrs.read(sidecar), SERIES)
    assert volume.header == {"modality": "MR", "repetition_time": 0.004, "flip_deg": 15}
    assert volume.name == "dce"
    assert not holds_identity(vars(volume))
    assert [list(entry.files) for entry in find_cohort(tmp_path)] == [["dce"]]
    before = fingerprint(sidecar)
    image(tmp_path / "other.nii.gz", SERIES + 1).replace(tmp_path / "p01/dce.nii.gz")
    assert fingerprint(sidecar) != before


@pytest.mark.parametrize(
    "content", [b"", b'{"Modality": "M', b"[1, 2]", b"null", bytes(range(256))]
)
def test_damaged_sidecars_block_nothing(tmp_path, content):
    for suffix in ("json", "bval"):
        (tmp_path / f"dwi.{suffix}").write_bytes(content)
    assert_is(mrs.read(image(tmp_path / "dwi.nii")), SERIES)


def test_activity_has_its_unit_unless_it_was_converted_since(tmp_path):
    for name, values, unit in (("activity", noise(), "Bq/mL"), ("suv", noise() / 2500, None)):
        (tmp_path / f"{name}.json").write_text('{"Modality": "PT", "Units": "Bq/mL"}')
        assert mrs.read(image(tmp_path / f"{name}.nii", np.float32(values))).unit == unit
