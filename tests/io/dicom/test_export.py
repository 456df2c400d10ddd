import gzip

import numpy as np
import pytest
from pydicom import dcmread

import napari_mrs as mrs
from dicom_images import (
    GRID,
    OBLIQUE,
    blobs,
    classic,
    enhanced,
    holds_identity,
    masked,
    noise,
    pet,
    rtstruct,
    saved,
)
from napari_mrs.io import read_outline
from napari_mrs.io.dicom.export import export_seg


@pytest.fixture
def source(tmp_path):
    return saved(tmp_path / "t2", classic(noise(GRID.shape)))


@pytest.mark.parametrize("labels", [blobs(), blobs(3, 255), blobs(0, 0), blobs(1, 1) * 0.99999997])
def test_an_outline_out_and_in_again(source, tmp_path, labels):
    export_seg(mrs.Volume(labels, OBLIQUE), source, tmp_path / "seg.dcm")
    back = mrs.read(tmp_path / "seg.dcm")
    assert back.grid.matches(GRID)
    assert (back.array == np.round(labels)).all()
    assert not back.classes
    assert not holds_identity(vars(back))


def test_a_result_out_and_in_again(source, tmp_path, hd):
    labels, classes = blobs(1, 3), ("normal", "low", "nécrose")
    flipped = GRID.cropped((slice(None, None, -1),) * 3)
    result = mrs.Result(
        "case", classes, np.flip(labels), None, None, flipped.affine, "low", "", simulated=True
    )
    export_seg(result, source, path := tmp_path / "seg.dcm")
    back = mrs.read(path)
    assert (back.array == labels).all()
    assert (back.classes, back.simulated) == (classes, True)

    peer, images = hd.seg.segread(path), [dcmread(file) for file in source.iterdir()]
    assert (peer.PatientID, peer.StudyInstanceUID) == ("ID77341", images[0].StudyInstanceUID)
    images.sort(key=lambda image: -image.InstanceNumber)
    frames = peer.get_pixels_by_source_instance(
        [image.SOPInstanceUID for image in images], combine_segments=True
    )
    assert (labels == frames.T).all()


def test_export_onto_an_enhanced_series(tmp_path, hd):
    images = enhanced(
        noise((*GRID.shape, 2)), lambda v: {"MRDiffusionSequence": {"DiffusionBValue": 900.0 * v}}
    )
    export_seg(mrs.Volume(blobs(), OBLIQUE), saved(tmp_path / "dwi", images), tmp_path / "seg.dcm")
    assert (mrs.read(tmp_path / "seg.dcm").array == blobs()).all()
    peer = hd.seg.segread(tmp_path / "seg.dcm").get_volume(combine_segments=True)
    centres = peer.map_indices_to_reference(np.argwhere(peer.array == 2)) * (-1, -1, 1)
    assert len(centres) == (blobs() == 2).sum()
    assert (blobs()[*GRID.to_indices(centres).round().astype(int).T] == 2).all()


def test_export_takes_any_character_set_and_masked_values(tmp_path):
    own = {"SpecificCharacterSet": "ISO_IR 144", "PatientName": "Люксембург^А"}  # noqa: RUF001
    images = classic(noise(GRID.shape), StudyDate="20240229", PatientWeight="71.25", **own)
    source = masked(masked(saved(tmp_path / "t2", images), "20240229", "***"), "71.25", "xx")
    export_seg(mrs.Volume(blobs(), OBLIQUE), source, tmp_path / "seg.dcm")
    assert dcmread(tmp_path / "seg.dcm").PatientName == own["PatientName"]
    assert (mrs.read(tmp_path / "seg.dcm").array == blobs()).all()
    source = saved(tmp_path / "bare", classic(noise(GRID.shape), FrameOfReferenceUID=""))
    with pytest.raises(mrs.InputError, match="no Frame of Reference UID"):
        export_seg(mrs.Volume(blobs(), OBLIQUE), source, tmp_path / "seg.dcm")


def test_export_onto_the_public_t2(data, tmp_path):
    case = data / "imaging/prostate/ProstateX0000"
    truth = mrs.read(case / "truth.nii.gz")
    export_seg(truth, case / "dicom/t2.zip", tmp_path / "seg.dcm")
    back = mrs.read(tmp_path / "seg.dcm")
    assert back.grid.matches(mrs.read(case / "t2.nii.gz").grid)
    assert (back.array == truth.array).all()


def test_export_replaces_only_an_earlier_export(source, tmp_path):
    labels = mrs.Volume(blobs(), OBLIQUE)
    for _ in range(2):
        export_seg(labels, source, source / "seg.dcm")
    assert mrs.read(source).array.max() > 2
    assert read_outline(source, GRID).array.max() == 2
    with pytest.raises(mrs.InputError, match="choose another name"):
        export_seg(labels, source, source / "IM0")
    with pytest.raises(mrs.InputError, match="outside the series"):
        export_seg(mrs.Volume(blobs(), np.diag([0.1, 0.1, 0.1, 1])), source, tmp_path / "far.dcm")
    with pytest.raises(mrs.InputError, match="whole numbers"):
        export_seg(mrs.Volume(noise(GRID.shape), OBLIQUE), source, tmp_path / "image.dcm")


def test_export_refuses_to_lose_part_of_a_lesion(tmp_path):
    source = saved(tmp_path / "slab", classic(noise(GRID.shape)[..., :5]))
    with pytest.raises(mrs.InputError, match=r"50% of a label .* lies outside the series"):
        export_seg(mrs.Volume(blobs(), OBLIQUE), source, tmp_path / "seg.dcm")
    assert not (tmp_path / "seg.dcm").exists()


def test_export_logs_no_identity(tmp_path, recwarn, caplog):
    source = saved(tmp_path / "t2", classic(noise(GRID.shape), PatientName="Zyxwell"))
    export_seg(mrs.Volume(blobs(), OBLIQUE), source, tmp_path / "seg.dcm")
    assert not holds_identity(caplog.text, *(warning.message for warning in recwarn))


def test_from_a_study_folder_to_a_lesion_and_back_with_no_identity_between(tmp_path, caplog):
    rng, grid = np.random.default_rng(0), mrs.Grid((40, 36, 20), OBLIQUE)
    lesion = np.zeros(grid.shape, bool)
    lesion[10:22, 12:22, 6:12] = True
    activity, t2 = (rng.normal(2500, 150, grid.shape) + gain * lesion for gain in (20_000, 900))
    corners = [(9.5, 11.5), (21.5, 11.5), (21.5, 21.5), (9.5, 21.5)]
    drawn = [[(*corner, z) for corner in corners] for z in range(6, 12)]
    saved(
        study := tmp_path / "study",
        pet(activity.astype(np.uint16), number=2, SeriesDescription="PET Zyxwell"),
        classic(t2.astype(np.uint16), number=5, SeriesDescription="t2 ID77341"),
        rtstruct({"GTV": drawn, "Quorra's bladder": drawn[:2]}),
    )
    (tmp_path / "cohort.csv").write_text(
        "case,pet,t2,truth,select\nc1,study,study,study,pet.series=2; t2.series=5; truth.segment=1"
    )
    (entry,) = mrs.read_cohort(tmp_path / "cohort.csv")
    case = mrs.load_case(entry)
    assert (case.truth["truth"].array == lesion).all()

    result = mrs.apply("sfcm", case)
    (row,) = result.lesions
    assert abs(row["pet_suvpeak"] - 9) < 0.2
    assert abs(row["volume_ml"] / (lesion.sum() * grid.voxel_ml) - 1) < 0.3
    mrs.save(result, tmp_path / "out")
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    contents = [(gzip.open if path.suffix == ".gz" else open)(path, "rb") for path in files]
    assert len(files) > 3
    for file in contents:
        with file:
            assert not holds_identity(file.read(), caplog.text)

    mrs.export_seg(result, study, tmp_path / "seg.dcm", select={"series": 5})
    assert (read_outline(tmp_path / "seg.dcm", grid).array == result.labels).all()
