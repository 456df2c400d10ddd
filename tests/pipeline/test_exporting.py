import gzip
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from pydicom import dcmread
from skimage.draw import polygon2mask

import napari_mrs as mrs
from dicom_images import (
    GRID,
    OBLIQUE,
    assert_is,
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
from napari_mrs import export_map, export_rtstruct, export_seg
from napari_mrs.io import read_outline
from toys import Threshold, hot_case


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
    assert (blobs(2, 1) == frames.T).all()


def test_export_onto_an_enhanced_series(tmp_path, hd):
    images = enhanced(
        noise((*GRID.shape, 2)), lambda v: {"MRDiffusionSequence": {"DiffusionBValue": 900.0 * v}}
    )
    export_seg(mrs.Volume(blobs(), OBLIQUE), saved(tmp_path / "dwi", images), tmp_path / "seg.dcm")
    assert (mrs.read(tmp_path / "seg.dcm").array == blobs()).all()
    peer = hd.seg.segread(tmp_path / "seg.dcm").get_volume(combine_segments=True)
    centres = peer.map_indices_to_reference(np.argwhere(peer.array == 1)) * (-1, -1, 1)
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


def graded(labels, classes=("normal", "low", "high"), **fields):
    probabilities = np.eye(len(classes), dtype=np.float32)[labels - 1]
    return mrs.Result("case", classes, labels, probabilities, 0 * labels, OBLIQUE, "", "", **fields)


def two_lesions():
    """The larger is of high grade. The other has both grades."""
    labels = blobs(1, 2) + 1
    labels[1, 2:9, 1] = 3
    return graded(labels)


def speckled(seed=0):
    """Islands and holes of every shape, which also touch the edges of the image."""
    mask = np.random.default_rng(seed).random(GRID.shape) < 0.7
    mask[..., 2::3] = False
    return mask


def names_in(path):
    return [segment.SegmentLabel for segment in dcmread(path).SegmentSequence]


def test_each_lesion_is_named_coded_and_coloured(source, tmp_path, hd):
    export_seg(result := two_lesions(), source, path := tmp_path / "seg.dcm")
    assert names_in(path) == ["Lesion 1 high", "Lesion 2 low", "Lesion 2 high", "normal"]
    assert (mrs.read(path).array == result.labels).all()
    export_seg(result, source, path, normal=False)
    assert mrs.measure(path) == [pytest.approx(row, abs=1e-3) for row in mrs.measure(result)]
    segments = hd.seg.segread(path).SegmentSequence
    assert [one.segmented_property_type.meaning for one in segments] == ["Neoplasm"] * 3
    assert segments[0].tracking_uid != segments[1].tracking_uid == segments[2].tracking_uid
    for segment, rgb in zip(segments, [(255, 0, 0), (0, 0, 255), (255, 0, 0)], strict=True):
        expected = hd.color.CIELabColor.from_rgb(*rgb).value
        assert list(segment.RecommendedDisplayCIELabValue) == pytest.approx(expected, abs=30)


def test_a_seg_still_gives_its_lesions_once_private_attributes_are_stripped(source, tmp_path):
    export_seg(two_lesions(), source, path := tmp_path / "seg.dcm", normal=False)
    (seg := dcmread(path)).remove_private_tags()
    seg.save_as(path)
    assert ((mrs.read(path).array > 0) == (blobs() > 0)).all()


def test_clusters_are_exported_whole(source, tmp_path):
    clusters = graded(blobs() + 1, ("cluster 1", "cluster 2", "cluster 3"))
    export_seg(clusters, source, path := tmp_path / "seg.dcm")
    assert names_in(path) == list(clusters.classes)
    assert (mrs.read(path).array == clusters.labels).all()


def test_the_smallest_of_hundreds_of_lesions_share_a_segment(tmp_path):
    mask = np.zeros((40, 30, 3), bool)
    mask[::2, ::2, 1] = True
    source = saved(tmp_path / "t2", classic(noise(mask.shape)))
    export_seg(mrs.Volume(mask, OBLIQUE), source, path := tmp_path / "seg.dcm")
    assert names_in(path)[-2:] == ["Lesion 249", "Lesions 250 to 300"]
    assert (mrs.read(path).array == mask).all()
    export_rtstruct(mrs.Volume(mask, OBLIQUE), source, path := tmp_path / "rt.dcm")
    assert len(mrs.measure(path, mrs.read(source))) == 300


def test_a_lesion_that_slips_between_the_series_voxels_is_named(source, tmp_path, caplog):
    fine = GRID.with_spacing(0.5)
    mask = mrs.on_grid(mrs.Volume(blobs(0, 1), OBLIQUE), fine, labels=True).array
    mask[0, 0, 0] = 1
    export_seg(mrs.Volume(mask, fine.affine), source, path := tmp_path / "seg.dcm")
    assert names_in(path) == ["Lesion 1"]
    assert "no voxel of the series lies within: Lesion 2." in caplog.text


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "layout", [classic, lambda array: enhanced(array[..., None], lambda _: {})]
)
def test_a_structure_set_reads_back_as_the_same_voxels(tmp_path, layout, seed):
    mask, source = speckled(seed), saved(tmp_path / "t2", layout(noise(GRID.shape)))
    export_rtstruct(mrs.Volume(mask, OBLIQUE, simulated=True), source, tmp_path / "rt.dcm")
    back = read_outline(tmp_path / "rt.dcm", GRID)
    assert np.array_equal(back.array, mrs.find_lesions(mrs.Volume(mask, OBLIQUE)).numbered())
    assert back.simulated


def test_each_contour_lies_on_the_image_that_it_names(source, tmp_path, hd):
    export_rtstruct(mrs.Volume(mask := speckled(), OBLIQUE), source, tmp_path / "rt.dcm")
    structures, filled = dcmread(tmp_path / "rt.dcm"), np.zeros(GRID.shape, int)
    images = {image.SOPInstanceUID: image for image in map(dcmread, source.iterdir())}
    for contour in (one for roi in structures.ROIContourSequence for one in roi.ContourSequence):
        image = images[contour.ContourImageSequence[0].ReferencedSOPInstanceUID]
        to_pixels = hd.spatial.ReferenceToPixelTransformer.for_image(image, round_output=False)
        points = to_pixels(np.reshape(contour.ContourData, (contour.NumberOfContourPoints, 3)))
        assert np.abs(points[:, 2]).max() < 1e-3
        filled[..., -image.InstanceNumber] += polygon2mask(GRID.shape[:2], points[:, :2])
    assert np.array_equal(filled, mask)
    (frame,) = structures.ReferencedFrameOfReferenceSequence
    (series,) = frame.RTReferencedStudySequence[0].RTReferencedSeriesSequence
    assert {one.ReferencedSOPInstanceUID for one in series.ContourImageSequence} == set(images)
    assert frame.FrameOfReferenceUID == image.FrameOfReferenceUID
    assert series.SeriesInstanceUID == image.SeriesInstanceUID


def test_a_structure_set_holds_the_lesions_alone_and_never_nothing(source, tmp_path):
    export_rtstruct(two_lesions(), source, path := tmp_path / "rt.dcm")
    types = [seen.RTROIInterpretedType for seen in dcmread(path).RTROIObservationsSequence]
    assert types == ["GTV"] * 3
    with pytest.raises(mrs.InputError, match="has no lesion"):
        export_rtstruct(graded(blobs(0, 0) + 1), source, path)
    with pytest.raises(mrs.InputError, match="choose another name"):
        export_seg(two_lesions(), source, path)


def test_a_contour_may_be_longer_than_64_kb(tmp_path):
    comb = np.zeros((1600, 4, 1), bool)
    comb[::2], comb[:, 1] = True, True
    source = saved(tmp_path / "t2", classic(noise(comb.shape)))
    export_rtstruct(mrs.Volume(comb, OBLIQUE), source, path := tmp_path / "rt.dcm")
    assert len(dcmread(path).ROIContourSequence[0].ContourSequence[0].ContourData) > 19_000
    assert np.array_equal(read_outline(path, mrs.read(source).grid).array, comb)


@pytest.mark.parametrize(
    ("name", "unit", "code", "quantity", "factor"),
    [
        ("adc", "mm2/s", "um2/s", "Apparent Diffusion Coefficient", 1e6),
        ("ktrans", "1/min", "/min", "Ktrans", 1),
        ("ktrans_sd", "1/min", "/min", "ktrans_sd", 1),
        ("pet", "SUV", "g/ml{SUVbw}", "SUVbw", 1),
        ("pet", "Bq/mL", "Bq/ml", "pet", 1),
        ("tcho_tcr", None, "1", "Choline/Creatine Ratio", 1),
        ("flow", "mL/100 g/min", "{mL/100_g/min}", "flow", 1),
    ],
)
def test_a_map_keeps_its_values_gaps_and_unit(tmp_path, hd, name, unit, code, quantity, factor):
    source = saved(tmp_path / "pet", pet(noise(GRID.shape)))
    values = np.random.default_rng(0).normal(size=GRID.shape).astype(np.float32)
    values[2:4] = np.nan
    stored = GRID.cropped(np.s_[::-1, :, ::-1]).affine[:, [2, 0, 1, 3]]
    image = mrs.Volume(values[::-1, :, ::-1].transpose(2, 0, 1), stored, unit=unit, name=name)
    export_map(image, source, path := tmp_path / "map.dcm")
    back = mrs.read(path)
    assert_is(back, values * factor)
    assert back.unit == mrs.Channel.named(name, unit).unit
    peer = hd.imread(path)
    np.testing.assert_allclose(peer.get_volume().array[::-1], back.array.T)
    (mapping,) = peer.SharedFunctionalGroupsSequence[0].RealWorldValueMappingSequence
    assert mapping.MeasurementUnitsCodeSequence[0].CodeValue == code
    assert mapping.QuantityDefinitionSequence[0].ConceptCodeSequence[0].CodeMeaning == quantity


@pytest.mark.parametrize("slices", [1, 3])
def test_a_map_of_spectra_stays_on_their_grid_unless_resampled(source, tmp_path, hd, slices):
    affine = np.diag([-4.0, 5, 6, 1])
    affine[:3, 3] = GRID.to_ras((6, 5, 3))
    ratio = mrs.Volume(noise((3, 2, slices)).astype(np.float32), affine, simulated=True)
    export_map(ratio, source, path := tmp_path / "map.dcm")
    back = mrs.read(path)
    assert (back.grid.shape, back.simulated) == (ratio.grid.shape, True)
    assert_is(mrs.on_grid(back, ratio.grid), ratio.array, affine)
    peer = hd.imread(path).get_volume()
    (highest,) = peer.map_indices_to_reference(np.argwhere(peer.array == ratio.array.max()))
    expected = ratio.grid.to_ras(np.argwhere(ratio.array == ratio.array.max())[0])
    assert highest * (-1, -1, 1) == pytest.approx(expected)
    export_map(ratio, source, path, resample=True)
    assert_is(mrs.read(path), mrs.on_grid(ratio, mrs.read(source).grid).array)


def test_a_result_gives_a_probability_or_one_of_its_maps(source, tmp_path):
    result, path = replace(two_lesions(), maps={"cho_cr": blobs() / 2}), tmp_path / "map.dcm"
    expected = {None: result.labels > 1, "High": result.labels == 3, "cho_cr": blobs() / 2}
    for name, values in expected.items():
        export_map(result, source, path, name=name)
        assert_is(mrs.read(path), values)
    with pytest.raises(mrs.InputError, match=r"no map 'adc'.* from normal, low, high, cho_cr"):
        export_map(result, source, path, name="adc")


@pytest.mark.parametrize(
    ("array", "affine", "message"),
    [
        (np.ones((2, 2, 2, 3)), OBLIQUE, "has 3 frames"),
        (np.full((2, 2, 2), np.nan), OBLIQUE, "no value in any voxel"),
        (np.ones((2, 2, 2)), OBLIQUE + 900 * np.eye(4, k=3), "outside the series"),
        (np.ones((2, 2, 2)), OBLIQUE + np.eye(4, k=1) * (0, 1, 0, 0), "sheared.*resample"),
        (np.ones((2, 2, 2)), None, "no position"),
    ],
)
def test_what_cannot_be_a_map_of_the_series_is_refused(source, tmp_path, array, affine, message):
    with pytest.raises(mrs.InputError, match=message):
        export_map(mrs.Volume(array, affine), source, tmp_path / "map.dcm")


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="needs dicom3tools")
@pytest.mark.parametrize("export", [export_seg, export_rtstruct, export_map])
def test_dciodvfy_finds_no_error(source, tmp_path, export):
    export(two_lesions(), source, tmp_path / "out.dcm")
    checked = subprocess.run(["dciodvfy", tmp_path / "out.dcm"], capture_output=True, text=True)
    assert (checked.returncode, "Error" in checked.stderr) == (0, False), checked.stderr


def test_nothing_read_from_one_patients_files_joins_anothers_study(source, tmp_path):
    other = mrs.read(saved(tmp_path / "other", classic(noise(GRID.shape), PatientID="other")))
    result = replace(two_lesions(), images={"t2": other})
    for export, value in ((export_map, other), (export_seg, result), (export_rtstruct, result)):
        with pytest.raises(mrs.InputError, match="another patient ID"):
            export(value, source, tmp_path / "out.dcm")


@pytest.mark.parametrize("export", [export_seg, export_rtstruct])
def test_an_indeterminate_result_is_not_exported_as_a_normal_scan(export, tmp_path):
    result = mrs.apply(Threshold, hot_case())
    source = saved(tmp_path / "t2", classic(noise(result.labels.shape)))
    doubted = replace(result, affine=OBLIQUE, verdict="undetermined")
    export(doubted, source, tmp_path / "marked.dcm")
    with pytest.raises(mrs.InputError, match="indeterminate and marks no lesion"):
        export(replace(doubted, labels=result.labels % 2), source, tmp_path / "empty.dcm")
    assert not (tmp_path / "empty.dcm").exists()
