import csv
from zipfile import ZipFile

import numpy as np
import pytest
from pydicom import dcmread

import napari_mrs as mrs
from dicom_images import (
    OBLIQUE,
    code,
    enhanced,
    holds_identity,
    item,
    mapping,
    masked,
    noise,
    pet,
    saved,
    with_private,
)
from napari_mrs.io.dicom.files import quiet
from napari_mrs.maps.suv import suv_map
from napari_mrs.volumes import resample_labels

SUV = noise() / 2500
TIME, DATE_TIME = "RadiopharmaceuticalStartTime", "RadiopharmaceuticalStartDateTime"


def test_the_reference_objects(data, tmp_path):
    folder = data / "imaging/suv"
    rows = list(csv.DictReader((folder / "expected.csv").open()))
    assert len(rows) == 17
    with ZipFile(folder / rows[0]["file"]) as archive:
        mask = mrs.read(archive.extract("mask/DRO_mask.nii.gz", tmp_path))
    for row in rows:
        suv = mrs.read(folder / row["file"])
        inside = suv.array[resample_labels(mask.array, mask.grid, suv.grid) > 0]
        expected = [float(row[f"suv_{name}"]) for name in ("min", "median", "max")]
        tolerance = 0.025 if row["case"] == "DRO_2_3" else 0.002
        assert np.percentile(inside, [0, 50, 100]) == pytest.approx(expected, abs=tolerance), row


@pytest.mark.parametrize(
    ("injection", "attributes"),
    [
        ({}, {}),
        ({"RadionuclideTotalDose": 350}, {"PatientWeight": 70_000}),
        (
            {"RadiopharmaceuticalStartTime": "231000"},
            {"SeriesTime": "0100", "AcquisitionTime": "0100"},
        ),
        ({"RadiopharmaceuticalStartDateTime": "19990101091000"}, {}),
        (
            {"RadiopharmaceuticalStartDateTime": "20240229081000+0000"},
            {"TimezoneOffsetFromUTC": "+0100"},
        ),
        (
            {"RadiopharmaceuticalStartDateTime": "20240226091000", "RadionuclideHalfLife": 265800},
            {},
        ),
        ({}, {"AcquisitionTime": lambda bed: f"110{3 * bed}00"}),
        (
            {},
            {
                "Manufacturer": "GE MEDICAL SYSTEMS",
                "SeriesTime": "150000",
                "AcquisitionTime": "110500",
                "FrameReferenceTime": 300_000,
            },
        ),
        ({DATE_TIME: "20240229"}, {}),
        ({DATE_TIME: "20240229+0100"}, {}),
        ({DATE_TIME: "20240226", "RadionuclideHalfLife": 265800}, {}),
        ({DATE_TIME: "20240229091000-0500"}, {}),
        (
            {DATE_TIME: "20240229081000+0000", TIME: None},
            {"AcquisitionDateTime": "20240229110000+0100"},
        ),
        ({TIME: "000000"}, {"SeriesTime": "0150", "AcquisitionTime": "0150"}),
        ({TIME: "221000"}, {"SeriesTime": "0000", "AcquisitionTime": "0000"}),
        (
            {TIME: "220800"},
            {"SeriesTime": "2358", "AcquisitionTime": lambda bed: "0001" if bed else "2358"},
        ),
        ({}, {"AcquisitionDateTime": "19000101000000"}),
        ({"RadionuclideCodeSequence": code("C-111A1", "^18^Fluorine", "SRT")}, {}),
        ({}, {"RealWorldValueMappingSequence": [mapping("g/ml{SUVbw}", 1 / 2510)]}),
        ({}, {"Units": "CNTS", "RealWorldValueMappingSequence": [mapping("kBq/ml", 0.001)]}),
        (
            {"RadionuclideTotalDose": None},
            {"RealWorldValueMappingSequence": [mapping("{SUVbw}g/ml", 1 / 2500)]},
        ),
    ],
    ids=[
        *("usual", "units", "midnight", "altered date", "zone", "days", "beds", "reprocessed"),
        *("date only", "date and zone", "days from two tags", "local zone", "zone of the scan"),
        *("injected at midnight", "scanned at midnight", "beds past midnight", "blanked spare"),
        *("nuclide", "mapping agrees", "mapped counts", "mapped with no dose"),
    ],
)
def test_headers_that_determine_suv(tmp_path, injection, attributes):
    suv = mrs.read(saved(tmp_path, pet(noise(), injection, **attributes)))
    np.testing.assert_allclose(suv.array, SUV, rtol=1e-5)
    assert (suv.unit, suv.header["tracer"]) == ("SUV", "FDG")


@pytest.mark.parametrize(
    ("unit", "slope"),
    [("Bq/ml", 2.0), ("g/ml{SUVbw}", 2 / 2500), ("{SUVbw}g/ml", 2 / 2500)],
)
def test_enhanced_pet_with_an_earlier_injection(tmp_path, unit, slope):
    def groups(_):
        units = [item(CodeValue=unit)]
        mapping = {"RealWorldValueSlope": slope, "MeasurementUnitsCodeSequence": units}
        return {
            "RealWorldValueMappingSequence": mapping,
            "RadiopharmaceuticalUsageSequence": {"RadiopharmaceuticalAgentNumber": 2},
        }

    injections = [
        item(
            RadiopharmaceuticalAgentNumber=number,
            RadionuclideTotalDose=dose,
            RadionuclideHalfLife=6600,
            RadiopharmaceuticalStartDateTime="20240229091000",
        )
        for number, dose in ((1, 100), (2, 350))
    ]
    images = enhanced(
        noise()[..., None],
        groups,
        Modality="PT",
        PatientWeight=70,
        DecayCorrected="YES",
        DecayCorrectionDateTime="20240229110000",
        RadiopharmaceuticalInformationSequence=injections,
    )
    np.testing.assert_allclose(mrs.read(saved(tmp_path, images)).array, 2 * SUV, rtol=1e-5)


@pytest.mark.parametrize("case", ["DRO_0_0", "DRO_1_0", "DRO_3_2", "DRO_3_4"])
@quiet()
def test_pet_that_highdicom_made_into_one_file(data, tmp_path, hd, case):
    with ZipFile(path := data / f"imaging/suv/{case}.zip") as archive:
        images = [
            dcmread(archive.open(name)) for name in archive.namelist() if name.endswith(".dcm")
        ]
    for image in images:
        image.AccessionNumber = ""
    joined = hd.legacy.LegacyConvertedEnhancedPETImage(images, hd.UID(), 1, hd.UID(), 1)
    np.testing.assert_allclose(
        mrs.read(saved(tmp_path, [joined])).array, mrs.read(path).array, 1e-5
    )


@pytest.mark.parametrize(
    ("injection", "attributes", "tag", "by_hand"),
    [
        ({}, {"PatientWeight": None}, "0010,1030", {"weight_kg": 70}),
        ({}, {"PatientWeight": 0}, "0010,1030", {"weight_kg": 70}),
        ({"RadionuclideTotalDose": None}, {}, "0018,1074", {"dose_mbq": 350}),
        ({"RadionuclideHalfLife": None}, {}, "0018,1075", {"half_life_s": 6600}),
        ({"RadiopharmaceuticalStartTime": None}, {}, "0018,1072", {"injection_time": "9:10"}),
        ({"RadiopharmaceuticalStartTime": None}, {}, "0018,1072", {"uptake_min": 110}),
        ({"RadiopharmaceuticalStartTime": "1200"}, {}, "half-lives", {"injection_time": "09:10"}),
        ({"RadionuclideHalfLife": 280800}, {}, "0018,1078", {"uptake_min": 4680}),
        ({}, {"SeriesTime": "150000"}, "0054,1300", {"uptake_min": 110}),
        ({}, {"Units": "PROPCNTS"}, "0054,1001", None),
        (
            {},
            {"Units": None, "RealWorldValueMappingSequence": [mapping("{counts}/s", 2.0)]},
            "0054,1001",
            None,
        ),
        ({}, {"Units": "CNTS", "Manufacturer": "Philips"}, "7053,1000", None),
        ({}, {"DecayCorrection": None}, "0054,1102", None),
        ({}, {"Units": "GML", "SUVType": "LBM"}, "0010,1020", None),
        ({}, {"Units": "GML", "SUVType": "IBW", "PatientSize": 1.7}, "0010,0040", None),
        ({}, {"CorrectedImage": ["DECY"]}, "attenuation", None),
    ],
)
def test_what_is_missing_is_named_and_can_be_given(tmp_path, injection, attributes, tag, by_hand):
    saved(tmp_path, pet(noise(), injection, **attributes))
    with pytest.raises(mrs.InputError, match=tag):
        mrs.read(tmp_path)
    if by_hand:
        suv = suv_map(tmp_path, **by_hand)
        np.testing.assert_allclose(suv.array, SUV, rtol=1e-5)
        assert suv.header["given"] == list(by_hand)


BOTH_TIMES, BY_CLOCK = "0018,1078.*0018,1072", {"injection_time": "09:10"}


@pytest.mark.parametrize(
    ("injection", "attributes", "tags", "by_hand"),
    [
        ({DATE_TIME: "20240229000000"}, {}, BOTH_TIMES, BY_CLOCK),
        ({DATE_TIME: "20240229091000", TIME: "000000.00"}, {}, BOTH_TIMES, BY_CLOCK),
        ({DATE_TIME: "20240229092000"}, {}, BOTH_TIMES, {"uptake_min": 110}),
        ({DATE_TIME: "20240229081000+0000"}, {}, BOTH_TIMES, BY_CLOCK),
        (
            {DATE_TIME: "20240229091000+0000"},
            {"TimezoneOffsetFromUTC": "+0100"},
            BOTH_TIMES,
            BY_CLOCK,
        ),
        ({DATE_TIME: "20240229", TIME: None}, {}, "0018,1072.*0018,1078", BY_CLOCK),
        (
            {DATE_TIME: "20240229000000", TIME: "0000"},
            {},
            "0018,1072.*0018,1078.*blanked",
            BY_CLOCK,
        ),
        (
            {TIME: "1000"},
            {"SeriesTime": "00", "AcquisitionTime": "00"},
            "blanked",
            {"uptake_min": 110},
        ),
        (
            {TIME: "0000"},
            {"SeriesTime": "00", "AcquisitionTime": "00"},
            "blanked",
            {"uptake_min": 110},
        ),
        (
            {},
            {"AcquisitionDateTime": "20240229100000"},
            "0008,0032.*0008,002A",
            {"uptake_min": 110},
        ),
        (
            {"RadionuclideCodeSequence": code("1", "18F", "99"), "RadionuclideHalfLife": 4063},
            {},
            "0018,1075.*0054,0300",
            {"half_life_s": 6600},
        ),
        ({}, {"PatientWeight": lambda index: 70 + 9 * index}, "both 70 and 97", {"weight_kg": 70}),
        (
            {},
            {"RealWorldValueMappingSequence": [mapping("g/ml{SUVbw}", 1 / 2000)]},
            "0054,1001.*0040,9096",
            {"weight_kg": 70},
        ),
        (
            {},
            {"DecayCorrection": "NONE", "CorrectedImage": ["ATTN", "DECY"]},
            "1102.*0028,0051",
            {},
        ),
    ],
)
def test_two_sources_that_disagree_are_both_named(tmp_path, injection, attributes, tags, by_hand):
    saved(tmp_path, pet(noise(), injection, **attributes))
    with pytest.raises(mrs.InputError, match=tags):
        mrs.read(tmp_path)
    if by_hand:
        np.testing.assert_allclose(suv_map(tmp_path, **by_hand).array, SUV, rtol=1e-5)


def test_private_tags_that_contradict_the_rest(tmp_path):
    images = with_private(pet(noise(), Manufacturer="GE"), 0x0009100D, "DT", "20240229170000")
    with pytest.raises(mrs.InputError, match=r"0009,100D.*17:00:00.*0008,0032"):
        mrs.read(saved(tmp_path / "ge", images))
    images = with_private(pet(noise(), Manufacturer="Philips", Units="CNTS"), 0x70531009, "DS", 1)
    volume = mrs.read(saved(tmp_path / "agree", with_private(images, 0x70531000, "DS", 0.000401)))
    np.testing.assert_allclose(volume.array, SUV, rtol=1e-5)
    with pytest.raises(mrs.InputError, match=r"7053,1009.*7053,1000"):
        mrs.read(saved(tmp_path / "differ", with_private(images, 0x70531000, "DS", 0.0008)))


def test_masked_dates_matter_only_for_a_nuclide_that_lasts_days(tmp_path):
    images = pet(noise(), {DATE_TIME: "20240229091000"})
    volume = mrs.read(masked(saved(tmp_path / "fdg", images), "20240229", "*" * 8))
    np.testing.assert_allclose(volume.array, SUV, rtol=1e-5)
    images = pet(noise(), {DATE_TIME: "20240226091000", "RadionuclideHalfLife": 265800})
    with pytest.raises(mrs.InputError, match="0008,0022"):
        mrs.read(masked(saved(tmp_path / "zirconium", images), "20240229", "*" * 8))


def test_a_value_given_by_hand_wins_and_is_never_ignored(tmp_path):
    suv = suv_map(saved(tmp_path / "activity", pet(noise())), weight_kg=140)
    np.testing.assert_allclose(suv.array, 2 * SUV, rtol=1e-5)
    for stored_as_suv in (suv, saved(tmp_path / "suv", pet(noise(), Units="GML"))):
        with pytest.raises(mrs.InputError, match="SUV already"):
            suv_map(stored_as_suv, weight_kg=80)
    with pytest.raises(mrs.InputError, match=r"dose_mbq .* must lie between"):
        suv_map(tmp_path / "activity", dose_mbq=350e6)


def test_activity_from_another_format():
    given = {"weight_kg": 70, "dose_mbq": 350, "uptake_min": 110, "half_life_s": 6600}
    activity = mrs.Volume(noise() / 1000, OBLIQUE, unit="kBq/mL")
    np.testing.assert_allclose(suv_map(activity, **given).array, SUV, rtol=1e-5)
    with pytest.raises(mrs.InputError, match=r"give dose_mbq .*, uptake_min .*, half_life_s"):
        suv_map(activity, weight_kg=70)
    with pytest.raises(mrs.InputError, match="not in Bq/mL"):
        suv_map(mrs.Volume(SUV, OBLIQUE), **given)


def test_identity_typed_into_the_tracer_is_dropped(tmp_path):
    suv = mrs.read(saved(tmp_path, pet(noise(), {"Radiopharmaceutical": "PSMA for ID77341"})))
    assert not holds_identity(vars(suv))
