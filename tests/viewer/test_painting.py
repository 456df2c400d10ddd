"""The logic behind the docks, with no viewer."""

from dataclasses import replace

import numpy as np
import pytest

import napari_mrs as mrs
from napari_mrs.annotation import storage as store
from napari_mrs.annotation.editing import blank_labels, class_names, filled_between, with_classes
from napari_mrs.annotation.learning import FeatureCache, fit_to_paint, preview, slab_at
from napari_mrs.annotation.reviewing import accepted, next_to_label, uncertainty
from napari_mrs.batch.folders import cohort_in
from napari_mrs.pipeline.applying import classify
from napari_mrs.pipeline.training import draw
from viewer_driving import dice, oblique_affine


def result_of(tumour):
    """A result on 2 mm voxels with these probabilities of tumour."""
    probabilities = np.stack([1 - tumour, tumour], axis=-1).astype(np.float32)
    labels = np.where(np.isnan(tumour), 0, 1 + (tumour > 0.5)).astype(np.uint8)
    left_out = (labels == 0).astype(np.uint8)
    affine, classes = np.diag([2.0, 2, 2, 1]), ("normal", "tumour")
    return mrs.Result(
        "r", classes, labels, probabilities, left_out, affine, "tumour", "", lesions=[]
    )


def test_known_classes_sort_themselves_and_others_keep_their_order():
    assert class_names(" Tumour; normal,") == ("normal", "tumour")
    assert class_names("oedema, normal, core") == ("normal", "oedema", "core")
    with pytest.raises(mrs.InputError, match="two classes"):
        class_names("tumour, Tumour")


def test_strokes_follow_their_class_when_the_list_changes():
    labels = mrs.Volume(np.array([[0, 1, 2]], np.uint8), None, classes=("normal", "high"))
    assert with_classes(labels, "normal, low, high").array.ravel().tolist() == [0, 1, 3]
    assert with_classes(labels, "normal, core").array.ravel().tolist() == [0, 1, 2]
    with pytest.raises(mrs.InputError, match="high is painted"):
        with_classes(labels, "normal, a, b")


@pytest.mark.parametrize("axis", range(3))
def test_filling_recovers_a_slanted_cone_from_a_few_slices(axis):
    i, j, k = np.indices((60, 50, 21))
    cone = ((i - 12 - 1.5 * k) ** 2 + (j - 25) ** 2 < (4 + 0.4 * k) ** 2).astype(np.uint8)
    cone[(j > 25) & (cone > 0)] = 2
    drawn = np.where(k % 10 == 0, cone, 0)
    filled = filled_between(mrs.Volume(np.moveaxis(drawn, 2, axis), np.eye(4)), axis).array
    filled = np.moveaxis(filled, axis, 2)
    assert min(dice(filled == zone, cone == zone) for zone in (1, 2)) > 0.9
    np.testing.assert_array_equal(filled[..., ::10], cone[..., ::10])


def test_a_spectrum_counts_once_however_much_of_it_is_painted(brain):
    labels = blank_labels(brain.anatomy, "normal, high")
    places = brain.anatomy.grid.to_ras(np.moveaxis(np.indices(labels.array.shape), 0, -1))
    voxels = np.round(brain.spectra.grid.to_indices(places))
    labels.array[(voxels == (2, 2, 0)).all(axis=-1)] = 1
    labels.array[tuple(np.argwhere((voxels == (9, 9, 0)).all(axis=-1))[0])] = 2
    assert np.count_nonzero(labels.array == 1) > 50
    case, method = replace(brain, truth={"truth": labels}), mrs.get_method("smm")
    drawn = draw(case, FeatureCache().extracted(case, method), method)
    assert sorted(drawn.labels[drawn.labels >= 0]) == [0, 1]


def test_features_are_kept_only_while_nothing_they_rest_on_changes(prostate):
    cache, method = FeatureCache(), mrs.get_method("svm")
    first = cache.extracted(prostate, method)
    same_mask = replace(prostate.mask, array=prostate.mask.array.copy())
    assert cache.extracted(replace(prostate, truth={}, mask=same_mask), method) is first
    smaller = replace(same_mask, array=same_mask.array * (np.indices(same_mask.grid.shape)[0] % 2))
    pet = prostate.channels["pet"]
    for changed in (
        replace(prostate, mask=smaller),
        replace(prostate, mask=None),
        replace(prostate, channels={"pet": pet}),
        replace(prostate, channels={**prostate.channels, "pet": replace(pet, array=2 * pet.array)}),
    ):
        assert not cache.holds(changed, method)
    assert not cache.holds(prostate, method.with_settings(spacing_mm=2))


def test_the_preview_is_the_slice_in_view(prostate):
    method = mrs.get_method("svm")
    extracted = FeatureCache().extracted(prostate, method)
    model = fit_to_paint(prostate, extracted, method)
    result, grid = classify(model, extracted), extracted.prepared.grid
    k = (result.labels == 2).sum(axis=(0, 1)).argmax()
    box = slab_at(grid, grid.to_ras([5, 5, k]), grid.affine[:3, 2])
    part = preview(model, extracted, box)
    assert part.grid.matches(grid.cropped(np.s_[:, :, k : k + 1]))
    assert dice(part.labels == 2, result.labels[box] == 2) > 0.8


def test_a_threshold_moves_labels_lesions_and_verdict():
    tumour = np.zeros((8, 8, 8))
    tumour[:2, :2, :2], tumour[5:, 5:, 5:], tumour[4, 0, 0] = 0.9, 0.4, np.nan
    result = result_of(tumour)
    np.testing.assert_array_equal(mrs.thresholded(result, 0.5).labels, result.labels)
    lenient, strict = mrs.thresholded(result, 0.3), mrs.thresholded(result, 0.95)
    assert [row["volume_ml"] for row in lenient.lesions] == pytest.approx([0.216, 0.064])
    assert (strict.verdict, strict.lesions, strict.labels[4, 0, 0]) == ("normal", [], 0)
    assert mrs.class_volumes(lenient)[1] == pytest.approx(
        {"class": "tumour", "voxels": 35, "volume_ml": 0.28}
    )
    np.testing.assert_array_equal(result.probabilities[..., 1], tumour.astype(np.float32))


def test_the_next_voxel_is_in_a_doubtful_patch_that_is_not_painted():
    tumour = np.zeros((12, 12, 12))
    tumour[0, 5, 5], tumour[2:5, 2:5, 2:5], tumour[7:10, 7:10, 7:10] = 0.5, 0.45, 0.4
    result = result_of(tumour)
    assert uncertainty(result)[[0, 3, 11], [5, 3, 0], [5, 3, 0]] == pytest.approx([1, 0.9, 0])
    assert next_to_label(result) == (3, 3, 3)
    labels = blank_labels(result, result.classes)
    labels.array[3, 3, 3] = 1
    assert next_to_label(result, labels) == (8, 8, 8)


def test_strokes_overrule_an_accepted_result():
    result = result_of(np.full((4, 4, 4), 0.9))
    labels = mrs.Volume(np.zeros((8, 8, 8), np.uint8), np.eye(4), classes=result.classes)
    labels.array[2, 2, 2] = 1
    annotation = accepted(result, labels)
    assert np.argwhere(annotation.array == 1).tolist() == [[1, 1, 1]]
    assert np.count_nonzero(annotation.array == 2) == 63
    assert (result.labels == 2).all()


@pytest.fixture
def folder(tmp_path):
    """Two cases, each with two channels, an outline and a label image of unclear meaning."""
    random, affine = np.random.default_rng(0), oblique_affine(2.0, (6, 6, 4))
    for case in ("p1", "p2"):
        for name in (f"{case}_T2", "adc", "truth", "seg"):
            values = random.random((6, 6, 4))
            array = values > 0.5 if name in ("truth", "seg") else values
            mrs.save(mrs.Volume(array, affine), tmp_path / "scans" / case / f"{name}.nii.gz")
    return tmp_path / "scans"


def test_a_folder_becomes_a_cohort(folder, caplog):
    cohort = cohort_in(folder)
    assert [(e.name, sorted(e.files)) for e in cohort] == [
        (name, ["adc", "t2", "truth"]) for name in ("p1", "p2")
    ]
    assert cohort.path == folder / "cohort.csv"
    assert "Left out seg" in caplog.text


def test_spectra_with_one_image_get_it_as_anatomy(brain, tmp_path):
    for name, scan in (("csi", brain.spectra), ("csi_water", brain.spectra), ("t2", brain.anatomy)):
        mrs.save(scan, tmp_path / "a" / f"{name}.nii")
    (entry,) = mrs.find_cohort(tmp_path)
    assert {c: p.name for c, p in entry.files.items()} == {
        "spectra": "csi.nii",
        "anatomy": "t2.nii",
    }
    assert entry.stated["water"].name == "csi_water.nii"
    mrs.save(brain.spectra, tmp_path / "a" / "again.nii")
    with pytest.raises(mrs.InputError, match=r"again\.nii, csi\.nii"):
        mrs.find_cohort(tmp_path)


def test_only_painted_cases_are_learnt_from_and_only_their_paint(folder):
    annotations = mrs.Annotations.of(cohort_in(folder))
    with pytest.raises(mrs.InputError, match="painted"):
        annotations.painted()
    labels = blank_labels(mrs.load_case(annotations.cohort[0]).channels["t2"], "fat, muscle")
    failures = []
    store.keep(labels, annotations.folder_of("p1"), "truth", failures.append)
    labels = replace(labels, array=labels.array + 1)
    for value in (labels, replace(labels, array=labels.array * 2)):
        store.keep(value, annotations.folder_of("p2"), "truth", failures.append)
    (entry,) = annotations.painted()
    assert entry.name == "p2", "p1's strokes were all erased"
    assert (mrs.load_case(entry).truth["truth"].array == 2).all()
    assert (annotations.classes(), failures) == (("fat", "muscle"), [])


def test_a_failed_save_is_reported(tmp_path, prostate):
    (tmp_path / "file").touch()
    failures = []
    store.keep(prostate.mask, tmp_path / "file" / "case", "mask", failures.append)
    store.flush()
    assert "cannot write" in str(failures[0])
