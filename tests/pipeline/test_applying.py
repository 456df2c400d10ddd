"""From cases to results: geometry, labels, safe defaults and the verdict."""

import re
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest

import napari_mrs as mrs
from napari_mrs import LeftOut, phantoms
from napari_mrs.data.classes import ordered_classes
from napari_mrs.pipeline.labels import labels_on, named_outline
from napari_mrs.pipeline.verdict import verdict_on
from toys import Neighbour, Threshold, hot_case, noise_voxel, oblique

GRADES = ("normal", "low", "high")


def with_pet(case, array=None, **fields):
    pet = case.channels["pet"]
    return replace(
        case, channels={"pet": replace(pet, array=pet.array if array is None else array, **fields)}
    )


@pytest.mark.parametrize("spacing", [None, 1])
def test_the_map_lies_on_the_first_channels_grid(spacing):
    case = hot_case()
    result = mrs.apply(Threshold, case, spacing_mm=spacing)
    assert np.array_equal(result.labels, 1 + case.truth["truth"].array)
    assert np.array_equal(result.affine, oblique())
    assert result.verdict == "tumour"
    assert result.lesions[0]["volume_ml"] == pytest.approx(75 * 0.012)


def test_a_flipped_and_permuted_mask_and_channel_mean_the_same():
    case = hot_case()
    mask = np.zeros((16, 14, 8), np.float32)
    mask[2:7, 1:12, 1:7] = 0.99999997
    turned = nib.Nifti1Image(mask, oblique()).as_reoriented([[2, -1], [0, 1], [1, -1]])
    other = mrs.Volume(np.asarray(turned.dataobj), turned.affine)
    case = replace(case, mask=other, channels={**case.channels, "t2": other})
    result = mrs.apply(Threshold, case)
    assert np.array_equal(result.left_out == LeftOut.OUTSIDE_MASK, mask == 0)
    assert np.array_equal(result.labels, (1 + case.truth["truth"].array) * (mask > 0))


def test_what_a_channel_does_not_cover_is_left_out_not_zero():
    case = hot_case()
    short = np.ones((10, 14, 8))
    short[0, 0, :2] = np.nan, np.inf
    case = replace(case, channels={**case.channels, "t1": mrs.Volume(short, oblique())})
    result = mrs.apply(Threshold, case)
    assert result.left_out_counts == {"no data": 6 * 14 * 8 + 2}
    assert np.array_equal(np.isnan(result.probabilities).all(axis=-1), result.labels == 0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"mask": mrs.Volume(np.zeros((16, 14, 8)), oblique())}, "mask: it is empty"),
        ({"mask": mrs.Volume(np.ones((4, 4, 4)), None)}, "mask: this scan has no position"),
        ({"mask": mrs.Volume(np.arange(512).reshape(8, 8, 8), oblique())}, "at most 64 values"),
        ({"t1": mrs.Volume(np.ones((4, 4, 4)), oblique(origin=(900, 0, 0)))}, "do they overlap"),
        ({"dwi": mrs.Volume(np.ones((4, 4, 4, 3)), oblique())}, "dwi: .* has 3 frames"),
    ],
)
def test_a_case_that_cannot_be_mapped_says_why(change, message):
    case = hot_case()
    case = replace(case, **change if "mask" in change else {"channels": case.channels | change})
    with pytest.raises(mrs.InputError, match=message):
        mrs.apply(Threshold, case)


def test_known_units_are_converted_and_unknown_scales_refused():
    def adc(scale, unit):
        array = hot_case().channels["pet"].array * scale
        return mrs.Volume(array, oblique(), unit=unit, name="adc")

    model = mrs.train(Threshold(level=3000), [adc(1000, "1e-6 mm2/s")])
    assert np.count_nonzero(mrs.apply(model, adc(1e-3, "mm2/s")).labels == 2) == 75
    assert mrs.apply(model, adc(1000, None)).unchecked == ("the unit of adc",)
    with pytest.raises(mrs.InputError, match=r"typical value of adc is 1\.1\d? here and 1\.1"):
        mrs.apply(model, adc(1, None))
    assert mrs.apply(model, adc(1, None), allow_mismatch=True).mismatches


def test_a_cohort_in_mixed_units_or_tracers_is_refused():
    odd = with_pet(hot_case("odd"), hot_case().channels["pet"].array * 1000, unit=None)
    with pytest.raises(mrs.InputError, match="odd: the typical value of pet"):
        mrs.train(Threshold, [hot_case("a"), hot_case("b"), odd])
    model = mrs.train(Threshold, [with_pet(hot_case(), header={"tracer": "FDG"})])
    with pytest.raises(mrs.InputError, match="PSMA here and FDG in the model"):
        mrs.apply(model, with_pet(hot_case(), header={"tracer": "PSMA"}))


@pytest.fixture(scope="module")
def brain_model():
    return mrs.train("smm", phantoms.single_voxels(counts=(20, 20, 20)))


@pytest.mark.parametrize(
    ("acquisition", "message"),
    [
        ({"tesla": 1.5}, r"63\.9 MHz here and 127\.7 MHz"),
        ({"echo_time": 0.144}, "144 ms here and 30 ms"),
    ],
)
def test_a_model_refuses_another_acquisition(brain_model, acquisition, message):
    scan = phantoms.single_voxels(counts=(1, 1, 1), **acquisition)[0].spectra
    with pytest.raises(mrs.InputError, match=message):
        mrs.apply(brain_model, scan)


@pytest.mark.parametrize("grade", GRADES)
def test_a_phantom_brain_gets_its_grade_and_is_marked_simulated(brain_model, grade):
    result = mrs.apply(brain_model, phantoms.brain(grade=grade, seed=5))
    assert (result.verdict, result.simulated) == (grade, True)
    assert len(result.voxels) == result.labels.size


def test_an_unfamiliar_voxel_gets_no_class():
    class Wary(Threshold):
        def predict(self, features):
            hot = features[:, 0] > 3
            return mrs.Prediction(super().predict(features), unfamiliar=hot, doubt="are too hot")

    result = mrs.apply(Wary, hot_case())
    assert result.left_out_counts == {"unfamiliar": 75}
    assert (result.verdict, result.labels.max()) == ("undetermined", 1)
    assert result.grounds == "75 voxels are too hot. The highest grade among the rest is normal."


def test_clusters_are_named_from_labels_that_fit_never_sees():
    class Halves(Threshold):
        labels = "naming"

        def predict(self, features):
            return super().predict(features)[:, ::-1]

    case = hot_case()
    assert np.array_equal(mrs.apply(Halves, case).labels, 1 + case.truth["truth"].array)
    assert mrs.apply(Halves, replace(case, truth={})).classes == ("cluster 1", "cluster 2")


def test_a_grids_diagnosis_never_labels_its_voxels():
    grids = [replace(phantoms.brain(grade=grade), truth={}) for grade in ("normal", "high")]
    with pytest.raises(mrs.InputError, match="at least two classes; found none"):
        mrs.train("smm", grids)
    with pytest.raises(mrs.InputError, match="at least two classes; found low"):
        mrs.train(Neighbour, [noise_voxel(name, "Low", 0) for name in "ab"])


def test_the_draw_is_capped_keeps_rare_classes_and_weighs_them_back():
    class Supervised(Threshold):
        labels = "required"

    rows = mrs.samples(Supervised(), [hot_case(shape=(50, 50, 20))])
    assert (len(rows.labels), np.count_nonzero(rows.labels)) == (20_000, 75)
    assert np.average(rows.labels, weights=rows.weights) == pytest.approx(75 / 50_000)


def test_zero_is_normal_in_an_outline_and_unlabelled_in_an_annotation():
    image = mrs.Volume(np.array([[[0, 1, 2]]]), np.eye(4))

    def named(volume):
        labels, classes = labels_on(volume, image.grid, vote=False)
        return [("", *classes)[label] for label in labels.flat]

    assert named(image) == ["normal", "tumour", "tumour"]
    assert named(replace(image, classes=("normal", "high"))) == ["", "normal", "high"]
    assert named(named_outline(image, {1: "core", 2: "oedema"})) == ["normal", "core", "oedema"]
    with pytest.raises(mrs.InputError, match=r"values \[2\]"):
        named_outline(image, {1: "core"})


def test_the_order_of_classes():
    assert ordered_classes({"high", "normal"}) == (("normal", "high"), True)
    assert ordered_classes({"cancer", "healthy"}) == (("healthy", "cancer"), True)
    assert ordered_classes({"scca", "muscle"}) == (("muscle", "scca"), False)
    assert ordered_classes({"b", "a"}, "B, x, a") == (("b", "a"), True)
    with pytest.raises(mrs.InputError, match="it lacks a"):
        ordered_classes({"b", "a"}, "b")


@pytest.mark.parametrize(
    ("top_rows", "fill", "expected"),
    [
        ("h.....", ".", "normal"),
        ("h.h.l.", ".", "normal"),
        ("ll.h..", ".", "low"),
        ("ll.hh.", ".", "high"),
        ("lh....", ".", "low"),
        ("u.u...", ".", "normal"),
        ("uu.ll.", ".", "undetermined"),
        ("??....", ".", "undetermined"),
        ("uu.hh.", ".", "high"),
        ("uhu...", ".", "undetermined"),
        ("u.h.u.", ".", "normal"),
        ("hh...." * 2, "x", "undetermined"),
        ("......" * 3, "x", "normal"),
        ("......" * 3, "e", "normal"),
        ("......", "e", "undetermined"),
        ("hh....", "m", "high"),
        ("", "e", "undetermined"),
        ("......" + ".xxxx." * 2, ".", "undetermined"),
        ("......" + ".xxxx." + ".xxx..", ".", "normal"),
        ("xxxxxx" * 2, ".", "normal"),
        ("......" + ".lxx.." + ".l....", ".", "undetermined"),
        ("......" + ".lx..." + ".l.xx.", ".", "low"),
        ("hh...." + ".xxxx." * 2, ".", "high"),
    ],
)
def test_the_verdict_on_a_grid(top_rows, fill, expected):
    reasons = {
        "u": LeftOut.UNFAMILIAR,
        "?": LeftOut.UNRECOGNISED_SPECTRUM,
        "x": LeftOut.LOW_SNR,
        "e": LeftOut.EMPTY,
        "m": LeftOut.OUTSIDE_MASK,
    }
    text = top_rows.ljust(36, fill)
    labels = np.reshape([".lh".find(voxel) + 1 for voxel in text], (6, 6, 1))
    left_out = np.reshape([reasons.get(voxel, 0) for voxel in text], (6, 6, 1))
    assert verdict_on(labels, left_out, GRADES, graded=True)[0] == expected
    assert verdict_on(labels, left_out, GRADES, graded=False)[0] == "undetermined"


@pytest.mark.parametrize("name", ["reader2", "pet_mask"])
def test_an_outline_is_no_channel_unless_it_is_declared_one(name):
    case = hot_case()
    outline = case.truth["truth"]
    with pytest.raises(mrs.InputError, match=f"{name} is a label image"):
        mrs.apply(Threshold, replace(case, channels={**case.channels, name: outline}))
    declared = {**case.channels, name: replace(outline, unit="label")}
    assert mrs.apply(Threshold, replace(case, channels=declared)).verdict == "tumour"


def test_a_spectral_result_can_be_a_channel(brain_model, tmp_path):
    brain = phantoms.brain()
    spectral = mrs.apply(brain_model, brain)
    folder = mrs.save(spectral, tmp_path / "mrsi")
    abnormal = spectral.probabilities[..., 0] < 0.5
    for channel, level, expected in (
        (spectral, 0.5, abnormal),
        (mrs.read(folder / "probabilities.nii.gz"), 0.5, abnormal),
        (mrs.read(folder / "labels.nii.gz"), 1.5, spectral.labels > 1),
    ):
        result = mrs.apply(
            Threshold(level), mrs.Case(channels={"mrsi": channel, "t2": brain.anatomy})
        )
        assert np.array_equal(result.labels, (spectral.labels > 0) * (1 + expected))
        assert result.simulated


def test_one_blank_scan_among_good_ones_is_refused():
    case = hot_case()
    blank = mrs.Volume(np.zeros((16, 14, 8)), oblique())
    with pytest.raises(mrs.InputError, match="adc holds the same value"):
        mrs.apply(Threshold, replace(case, channels={**case.channels, "adc": blank}))


@pytest.mark.parametrize("part", ["mask", "truth", "channel"])
def test_an_image_that_lost_its_affine_is_refused(part):
    case = hot_case()
    pet = replace(case.channels["pet"], affine=oblique(origin=(-8, -8, -8)))
    lost = mrs.Volume(np.ones_like(pet.array), np.eye(4))
    parts = {
        "mask": {"mask": lost},
        "truth": {"truth": {"truth": lost}},
        "channel": {"channels": {"pet": pet, "t2": replace(pet, affine=np.eye(4))}},
    }

    class Learning(Threshold):
        labels = "naming"

    with pytest.raises(mrs.InputError, match="saved without its affine"):
        mrs.apply(Learning, mrs.Case(**{"channels": {"pet": pet}} | parts[part]))


def test_missing_or_blank_data_is_never_called_normal():
    case = hot_case()
    pet = case.channels["pet"].array
    assert (
        mrs.apply(Threshold, with_pet(case, np.where(pet > 3, np.nan, pet))).verdict
        == "undetermined"
    )
    organ = mrs.Volume(np.pad(np.ones((14, 12, 6)), 1), oblique())
    cut_off = with_pet(case, pet[:, :, :2])
    assert mrs.apply(Threshold, cut_off).verdict == "normal"
    clean = with_pet(
        replace(case, mask=organ), np.where(np.arange(8) < 6, np.minimum(pet, 1.1), np.nan)
    )
    assert mrs.apply(Threshold, clean).verdict == "undetermined"
    with pytest.raises(mrs.InputError, match="pet holds the same value"):
        mrs.apply(Threshold, with_pet(case, np.ones_like(pet)))


def test_refine_cannot_lose_flags_or_maps():
    class Forgetful(Threshold):
        def predict(self, features):
            first = features[:, 0]
            return mrs.Prediction(super().predict(features), {"first": first}, first > 3)

        def refine(self, prediction, voxels):
            return mrs.Prediction(prediction.probabilities)

    result = mrs.apply(Forgetful, hot_case())
    assert (result.left_out_counts, list(result.maps)) == ({"unfamiliar": 75}, ["first"])


@pytest.mark.parametrize("vote", [False, True])
@pytest.mark.parametrize("names", [{}, {1: "tumour"}])
def test_beyond_a_cropped_outline_all_is_normal(names, vote):
    grid = mrs.Grid((6, 6, 6), oblique())
    box = grid.cropped((slice(2, 4),) * 3)
    outline = named_outline(mrs.Volume(np.ones(box.shape), box.affine), names)
    assert np.bincount(labels_on(outline, grid, vote)[0].ravel()).tolist() == [0, 208, 8]
    with pytest.raises(mrs.InputError, match="lies outside the scan"):
        labels_on(outline, mrs.Grid(grid.shape, oblique(origin=(500, 0, 0))), vote)


def test_the_first_class_of_an_order_is_normal_so_the_rest_are_lesions():
    case = hot_case()
    painted = replace(
        case.truth["truth"], array=(case.truth["truth"].array > 0) + 1, classes=("muscle", "gtv")
    )
    result = mrs.apply("svm", replace(case, truth={"truth": painted}), order="muscle,gtv")
    assert result.roles == ("normal", "tumour")
    assert {row["class"] for row in result.lesions} == {"gtv"}


@pytest.mark.parametrize(
    ("name", "fields", "message"),
    [
        ("ct_pet", {}, "could be PET or CT"),
        ("pet_t1", {}, "could be PET or T1"),
        ("dixon_pet", {}, "could be PET or MR"),
        ("fdg", {"header": {"modality": "CT"}}, "named as PET, but its header says CT"),
    ],
)
def test_a_channel_of_doubtful_kind_is_asked_about(name, fields, message):
    pet = hot_case().channels["pet"]
    case = mrs.Case(channels={"pet": pet, name: mrs.Volume(pet.array, pet.affine, **fields)})
    with pytest.raises(mrs.InputError, match=message):
        mrs.apply(Threshold, case)


def test_the_report_says_how_each_channel_was_read(tmp_path):
    pet = hot_case().channels["pet"]
    channels = {"pet": replace(pet, unit="SUV"), "adc_on_pet": replace(pet, unit=None)}
    report = mrs.save(mrs.apply(Threshold, mrs.Case(channels=channels)), tmp_path) / "report.html"
    assert "PET, in SUV, tumour is high (assumed)" in report.read_text()
    assert "ADC (assumed from its name), unit not stated, tumour is low" in report.read_text()


def test_an_unstated_echo_time_gets_a_verdict_only_if_the_spectra_bear_it_out(brain_model):
    def unstated(**acquisition):
        return replace(phantoms.brain(grade="high", **acquisition).spectra, echo_time=None)

    short, long = unstated(), unstated(echo_time=0.135)
    assert mrs.apply(brain_model, short).verdict == "high"
    result = mrs.apply(brain_model, long)
    assert result.verdict == mrs.thresholded(result, 0.4).verdict == "undetermined"
    assert "does not state its echo time" in result.grounds
    assert "echo time" not in mrs.apply(brain_model, long, allow_mismatch=True).grounds

    voxels = phantoms.single_voxels(counts=(6, 6, 6))
    model = mrs.train(
        "smm", [replace(c, spectra=replace(c.spectra, echo_time=None)) for c in voxels]
    )
    assert "seem to differ in echo time" in mrs.apply(model, long).grounds
    assert "did not state theirs" in mrs.apply(model, replace(long, echo_time=0.135)).grounds


def test_an_unstated_field_gets_no_verdict(brain_model):
    scan = mrs.preprocess(phantoms.single_voxels(counts=(1, 0, 0))[0].spectra, ppm_range=(0, 4.2))
    assert mrs.apply(brain_model, scan).verdict == "normal"
    assert "State it (mhz)" in mrs.apply(brain_model, replace(scan, mhz=None)).grounds


def test_a_spectrum_is_not_normal_when_the_grades_together_are_likelier():
    class Torn(mrs.Method):
        name, takes = "torn", "spectra"

        def fit(self, samples):
            return self

        def predict(self, features):
            return np.tile([0.4, 0.25, 0.35], (len(features), 1))

    cohort = phantoms.single_voxels(counts=(2, 2, 2))
    result = mrs.apply(mrs.train(Torn, cohort), cohort[0])
    assert result.verdict == "high"
    (row,) = result.voxels
    ratio = mrs.metabolite_maps(cohort[0].spectra)["tcho_tnaa"].array.item()
    assert (row["tcho_tnaa"], row["tcho_tnaa_bound"]) == (pytest.approx(ratio, abs=1e-5), 0)


@pytest.mark.parametrize("method", ["cni", "sfcm"])
def test_a_method_that_learns_nothing_speaks_of_no_training(method, brain, tmp_path):
    """Each case is on its own, so one that is simulated, or states more, changes no other."""
    if method == "cni":
        unstated = replace(brain.spectra, simulated=False, echo_time=None)
        cases = [mrs.Case("real", unstated), mrs.Case("made", brain.spectra)]
    else:
        pet = replace(hot_case().channels["pet"], simulated=True)
        cases = [hot_case("real"), mrs.Case("made", channels={"pet": pet})]
    mrs.apply_cohort(method, cases[:1], tmp_path)
    rows = mrs.apply_cohort(method, cases, tmp_path)
    assert [row["remarks"] for row in rows] == ["", "scan simulated"]
    assert [row["verdict"] for row in rows] == ["tumour", "tumour"]
    real, made = (mrs.load_result(tmp_path / name) for name in ("real", "made"))
    assert not real.simulated and made.volume("labels").simulated
    assert repr(made).endswith("; scan simulated>")
    for file in (*tmp_path.rglob("*.csv"), *tmp_path.rglob("*.html")):
        text = re.sub(r'base64,[^"]*', "", file.read_text("utf-8"))
        assert not re.search(r"trained|training|fitted to \d", text), file
        is_marked = re.search("are simulated|[, ]simulated$|scan simulated", text, re.M)
        assert bool(is_marked) == (file.parent.name != "real"), file


def test_a_model_of_real_scans_says_that_a_scan_is_simulated():
    pet = replace(hot_case().channels["pet"], simulated=True)
    result = mrs.apply(mrs.train(Threshold, [hot_case()]), mrs.Case(channels={"pet": pet}))
    assert repr(result).endswith("; scan simulated>")


def test_a_scan_with_no_usable_voxel_is_told_why():
    noise = np.random.default_rng(0).normal(size=(1024, 2)) @ (1, 1j)
    with pytest.raises(mrs.InputError, match="most were left out as: low SNR"):
        mrs.apply("cni", mrs.Spectra(noise, dwell=0.0005, mhz=127.7))
