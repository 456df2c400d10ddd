import subprocess
import sys
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage

import napari_mrs as mrs
from dicom_images import OBLIQUE, classic, noise, rtstruct, saved
from napari_mrs.pipeline.labels import named_outline

AFFINE = np.array([[-2, 0, 0, 9], [0, 1, 0, 0], [0, 0, 3, -5], [0, 0, 0, 1.0]])


def rod_and_speck(background=1):
    labels = np.full((20, 20, 10), background, np.uint8)
    labels[1, 1, 1] = 2
    labels[5:15, 8, 4] = [2] + [3] * 9
    return labels


def test_planted_lesions_are_measured():
    labels = mrs.Volume(rod_and_speck(), AFFINE, classes=("normal", "low", "high"))
    adc = np.full(labels.grid.shape, np.nan)
    adc[5:8, 8, 4] = 0.6, 0.7, 1.1
    series = mrs.Volume(np.ones((*adc.shape, 3)), AFFINE)
    case = mrs.Case(channels={"adc": mrs.Volume(adc, AFFINE, unit="um2/ms"), "dwi": series})
    rod, speck = mrs.measure(labels, case)
    assert rod == pytest.approx(
        {
            "lesion": 1,
            "class": "mixed",
            "volume_ml": 0.06,
            "diameter_mm": 20,
            "axial_diameter_mm": 20,
            "perpendicular_diameter_mm": 1,
            "centre_r_mm": -10,
            "centre_a_mm": 8,
            "centre_s_mm": 7,
            "volume_low_ml": 0.006,
            "volume_high_ml": 0.054,
            "adc_mean": 800,
            "adc_min": 600,
            "adc_max": 1100,
            "adc_sd": np.std([600, 700, 1100]),
            "adc_median": 700,
            "adc_coverage": 0.3,
        }
    )
    assert (speck["class"], speck["diameter_mm"], speck["adc_mean"]) == ("low", 3, None)


@pytest.mark.parametrize(
    ("classes", "order", "expected"),
    [
        (("healthy", "oedema", "core"), None, {"oedema": 2, "core": 9}),
        (("necrosis", "oedema", "core"), None, {"necrosis": 0, "oedema": 2, "core": 9}),
        (("oedema", "normal", "core"), None, {"oedema": 0, "core": 9}),
        (("a", "muscle", "gtv"), "muscle,gtv", {"a": 0, "gtv": 9}),
        (("a", "muscle", "gtv"), "muscle=normal", {"a": 0, "gtv": 9}),
    ],
)
def test_every_class_is_lesion_unless_its_role_is_normal(classes, order, expected):
    table = mrs.measure(mrs.Volume(rod_and_speck(0), AFFINE, classes=classes), order=order)
    volumes = {k: v / 0.006 for k, v in mrs.totals(table).items() if k.count("_") == 2}
    assert volumes == pytest.approx({f"volume_{name}_ml": n for name, n in expected.items()})


def result_of(labels, classes, **fields):
    probabilities = np.eye(len(classes), dtype=np.float32)[labels - 1]
    return mrs.Result("r", classes, labels, probabilities, 0 * labels, AFFINE, "", "", **fields)


def test_a_results_roles_stay_with_its_saved_labels(tmp_path):
    roles = ("normal", "normal", "tumour")
    result = result_of(rod_and_speck(), ("fat", "muscle", "gtv"), roles=roles)
    labels = mrs.read(mrs.save(result, tmp_path / "out") / "labels.nii.gz")
    assert mrs.measure(labels) == mrs.measure(result)
    assert [(row["class"], row["diameter_mm"]) for row in mrs.measure(labels)] == [("gtv", 18)]


def test_clusters_are_not_lesions_until_they_are_ordered():
    clusters = result_of(rod_and_speck(), ("cluster 1", "cluster 2", "cluster 3"))
    with pytest.raises(mrs.InputError, match=r"which of cluster 1.* are lesion; list them"):
        mrs.measure(clusters)
    assert len(mrs.measure(clusters, order=clusters.classes)) == 2


def test_the_values_of_an_outline_are_tissues_of_one_lesion_unless_asked():
    outline = mrs.Volume(rod_and_speck(0).astype(np.float32), AFFINE)
    assert [row["class"] for row in mrs.measure(outline)] == ["tumour"] * 2
    assert len(mrs.measure(outline, by_value=True)) == 3
    rod, speck = mrs.measure(named_outline(outline, {2: "oedema", 3: "core"}))
    assert (rod["class"], speck["class"]) == ("mixed", "oedema")
    assert rod["volume_core_ml"] == pytest.approx(0.054)


def square(x, y, size, slices):
    corners = np.array([(0, 0), (size, 0), (size, size), (0, size)]) + np.array([x, y]) - 0.5
    return [[(*corner, z) for corner in corners] for z in slices]


@pytest.mark.parametrize(
    ("names", "voxels"), [(("GTV1", "GTV2"), [32, 18]), (("necrosis", "oedema"), [50])]
)
def test_touching_structures_stay_apart_if_they_are_alike(tmp_path, names, voxels):
    drawn = dict(zip(names, (square(2, 2, 4, (1, 2)), square(6, 2, 3, (1, 2))), strict=True))
    path = saved(tmp_path / "rt", rtstruct(drawn))
    pet = mrs.Volume(np.ones((12, 12, 5)), OBLIQUE)
    table = mrs.measure(path, pet, select={"segment": "all"})
    assert [row["volume_ml"] / pet.grid.voxel_ml for row in table] == pytest.approx(voxels)


def test_contours_are_measured_on_the_grid_that_they_trace_in_any_channel_order(tmp_path):
    path = saved(tmp_path / "rt", rtstruct({"GTV": square(2, 2, 4, (1, 2))}))
    pet = mrs.Volume(np.random.default_rng(0).random((12, 12, 5)), OBLIQUE)
    fine = pet.grid.with_spacing(0.37)
    channels = {"t1": mrs.Volume(np.ones(fine.shape), fine.affine), "pet": pet}
    for order in (channels, dict(reversed(channels.items()))):
        (row,) = mrs.measure(path, mrs.Case(channels=order))
        assert row["pet_tlg"] == pytest.approx(pet.array[2:6, 2:6, 1:3].sum() * pet.grid.voxel_ml)


def turned(volume, orientation):
    image = nib.Nifti1Image(volume.array, volume.affine).as_reoriented(orientation)
    return replace(volume, array=np.asarray(image.dataobj), affine=image.affine.astype("f4"))


@pytest.mark.parametrize("seed", range(6))
def test_the_table_is_the_same_however_the_grids_are_stored(seed):
    rng = np.random.default_rng(seed)
    blobs = ndimage.gaussian_filter(rng.normal(size=(24, 22, 20)), 1.2) > 0.13
    outline = mrs.Volume(blobs.astype(np.uint8), np.diag([1.1, 1.1, 1.1, 1]))
    # Each centre of this PET lies where eight voxels of the outline meet.
    halved = outline.affine @ [[2, 0, 0, 0.5], [0, 2, 0, 0.5], [0, 0, 2, 0.5], [0, 0, 0, 1]]
    pet = mrs.Volume(rng.random((12, 11, 10)), halved)
    orientations = [np.c_[rng.permutation(3), rng.choice([-1, 1], 3)] for _ in range(2)]
    expected = mrs.measure(outline, replace(pet, name="pet"))
    found = mrs.measure(*map(turned, (outline, replace(pet, name="pet")), orientations))
    assert len(expected) > 5
    assert found == [pytest.approx(row, abs=1e-3) for row in expected]


@pytest.mark.parametrize(
    ("name", "unit", "is_suv"),
    [("pet", None, True), ("a", "g/ml", True), ("pet", "SUL", True), ("pet", "kBq/mL", False)],
)
def test_only_pet_in_suv_has_a_peak_and_tlg(name, unit, is_suv):
    labels = mrs.Volume(rod_and_speck(0), AFFINE)
    row, _ = mrs.measure(labels, mrs.Volume(np.ones((20, 20, 10)), AFFINE, unit=unit, name=name))
    assert (f"{name}_suvpeak" in row, f"{name}_tlg" in row) == (is_suv, is_suv)
    assert row[f"{name}_max"] == (1 if is_suv else 1000)


def test_totals_are_those_of_all_the_lesions_voxels():
    labels = rod_and_speck(0)
    pet = mrs.Volume(np.random.default_rng(0).random(labels.shape), AFFINE, name="pet")
    table, values = mrs.measure(mrs.Volume(labels, AFFINE), pet), pet.array[labels > 0]
    assert mrs.totals(table) == pytest.approx(
        {
            "lesions": 2,
            "volume_ml": 0.066,
            "pet_mean": values.mean(),
            "pet_min": values.min(),
            "pet_max": values.max(),
            "pet_suvpeak": max(row["pet_suvpeak"] for row in table),
            "pet_tlg": values.sum() * 0.006,
        }
    )
    assert mrs.measure(mrs.Volume(0 * labels, AFFINE), pet) == []
    nothing = dict.fromkeys(mrs.totals(table)) | {"lesions": 0, "volume_ml": 0, "pet_tlg": 0}
    assert mrs.totals([], pet) == nothing


def test_what_cannot_be_an_outline_of_the_case_is_refused():
    pet = mrs.Volume(np.random.default_rng(0).random((20, 20, 10)) * 500, AFFINE, name="pet")
    with pytest.raises(mrs.InputError, match="pet must be a label image"):
        mrs.measure(pet, pet)
    with pytest.raises(mrs.InputError, match="outline: lies outside the scan"):
        mrs.measure(mrs.Volume(rod_and_speck(0), AFFINE + 500 * np.eye(4, k=3)), pet)
    with pytest.raises(mrs.InputError, match="saved without its affine"):
        mrs.measure(mrs.Volume(rod_and_speck(0), np.diag([-1, -1, 1, 1])), pet)
    with pytest.raises(mrs.InputError, match="value 3, which has no class"):
        mrs.measure(mrs.Volume(rod_and_speck(0), AFFINE, classes=("normal", "low")))


@pytest.fixture(scope="module")
def prostate():
    return mrs.phantoms.prostate(0)


@pytest.mark.parametrize("settings", [{"channels": "t2,pet"}, {"spacing_mm": 2.5}])
def test_a_results_table_has_the_pets_own_maximum_at_any_threshold(prostate, settings, tmp_path):
    result = mrs.apply("sfcm", prostate, **settings)
    used = replace(prostate, channels={n: prostate.channels[n] for n in result.images})
    assert result.lesions == [pytest.approx(row) for row in mrs.measure(result, used)]
    assert result.lesions[0]["pet_max"] in prostate.channels["pet"].array
    stored = mrs.load_result(mrs.save(result, tmp_path / "out"))
    strict = mrs.thresholded(result, 0.7).lesions
    assert strict[0]["pet_max"] == result.lesions[0]["pet_max"]
    assert mrs.thresholded(stored, 0.7, used).lesions[0] == pytest.approx(strict[0], abs=1e-3)


def test_a_stored_result_says_when_a_threshold_loses_its_channels(caplog):
    facts = {"lesions": [], "provenance": {"channels": ["pet"]}}
    mrs.thresholded(result_of(rod_and_speck(), ("normal", "low", "high"), **facts), 0.6)
    assert "lacks pet: give thresholded the case" in caplog.text


def test_abnormal_spectra_that_adjoin_are_a_lesion_with_its_ratios():
    labels = rod_and_speck()
    maps = {"cho_cr": labels * 1.0, "outside_lipid": labels * 1.0, "snr": labels * 1.0}
    rod, _ = mrs.measure(result_of(labels, ("normal", "low", "high"), maps=maps))
    ratios = {name: value for name, value in rod.items() if name.startswith(tuple(maps))}
    assert ratios == pytest.approx({"cho_cr_mean": 2.9, "cho_cr_min": 2, "cho_cr_max": 3})


def test_a_public_structure_set_is_measured_on_the_pet_that_it_was_drawn_on(data):
    case = mrs.load_case(mrs.read_cohort(data / "imaging/sarcoma/cohort.csv")["STS_002"])
    t1_first = replace(case, channels=dict(reversed(case.channels.items())))
    contours = data / "imaging/sarcoma/STS_002/dicom/rtstruct.dcm"
    assert mrs.measure(contours, t1_first) == mrs.measure(case.truth["truth"], case)


def test_a_grid_of_spectra_gets_its_lesion_table_without_loading_numba():
    script = (
        "import sys, napari_mrs as mrs;"
        "cases = mrs.phantoms.single_voxels(counts=(4, 4, 4));"
        "model = mrs.train('cho-cr', cases, preset='brain');"
        "result = mrs.apply(model, mrs.phantoms.brain().spectra);"
        "found, ratios = mrs.totals(result.lesions), result.maps['cho_cr'][result.labels > 1];"
        "print(found['volume_ml'] / result.grid.voxel_ml, found['cho_cr_max']);"
        "print(ratios.size, ratios.max(), int('numba' in sys.modules))"
    )
    *found, voxels, highest, has_numba = map(
        float, subprocess.check_output([sys.executable, "-c", script]).split()
    )
    assert (found, has_numba) == (pytest.approx([voxels, highest]), 0)


def test_contours_of_another_patient_are_not_measured(tmp_path):
    (contours,) = rtstruct({"GTV": square(1, 1, 2, (1, 2))})
    contours.PatientID = "someone else"
    t2, path = saved(tmp_path / "t2", classic(noise())), saved(tmp_path / "rt", [contours])
    with pytest.raises(mrs.InputError, match="the outline has another patient ID than t2"):
        mrs.measure(path, mrs.read(t2))
    (table := tmp_path / "cohort.csv").write_text("t2,truth\nt2,rt\n")
    with pytest.raises(mrs.InputError, match="truth has another patient ID than t2"):
        mrs.measure_cohort(table, tmp_path / "out")
    table.write_text("t2,truth,registered\nt2,rt,yes\n")
    assert len(mrs.measure(path, mrs.read_cohort(table)[0])) == 1
    assert mrs.measure_cohort(table, tmp_path / "out")[0]["lesions"] == 1


def test_an_interpolated_outline_keeps_its_size_or_is_refused():
    block = np.pad(np.ones((6, 6, 6)), 4)

    def volume_ml(array):
        return mrs.totals(mrs.measure(mrs.Volume(array, np.eye(4))))["volume_ml"]

    for order in (1, 3):  # A spline overshoots 1.
        moved = ndimage.shift(block, (0.3, 0, 0), order=order)
        assert volume_ml(moved) == pytest.approx(0.216)
        with pytest.raises(mrs.InputError, match="as if it had been interpolated"):
            volume_ml(3 * moved)
    assert volume_ml(2.996 * block) == pytest.approx(0.216)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_an_outline_that_is_coded_from_one_is_not_all_lesion(dtype, tmp_path):
    block = np.pad(np.ones((6, 6, 6), dtype), 4)
    pet, coded = mrs.Volume(1.0 + 7 * block, np.eye(4)), mrs.Volume(block + 1, np.eye(4))
    case = mrs.Case("a", channels={"pet": pet}, truth={"truth": coded})
    for use in (
        lambda: mrs.measure(coded),
        lambda: mrs.save_lesions(coded, case, tmp_path / "lesions.nii.gz"),
        lambda: mrs.train("svm", [case]),
    ):
        with pytest.raises(mrs.InputError, match=r"the values \[1, 2\] and no 0"):
            use()

    table = mrs.save([case], tmp_path / "cohort.csv")
    (entry,) = mrs.read_cohort(table, classes={1: "normal", 2: "tumour"})
    named = mrs.load_case(entry).truth["truth"]
    cuboid = mrs.Volume(np.ones((6, 6, 6), dtype), np.eye(4))
    for outline in (named, cuboid):
        assert mrs.totals(mrs.measure(outline))["volume_ml"] == pytest.approx(0.216)


def test_an_outline_of_a_phantom_claims_no_trained_model(prostate, tmp_path):
    folder = mrs.save_lesions(prostate.truth["truth"], prostate, tmp_path / "outline")
    report, table = ((folder / name).read_text("utf-8") for name in ("report.html", "lesions.csv"))
    assert "These data are simulated" in report and "simulated" in table
    assert "trained" not in report + table
