import numpy as np
import pytest
from pydicom import uid

import napari_mrs as mrs
from dicom_images import (
    assert_is,
    classic,
    code,
    enhanced,
    holds_identity,
    item,
    mapping,
    noise,
    philips,
    saved,
)
from napari_mrs.errors import UnstatedError


def as_classic(array, mappings, **attributes):
    return classic(array, RealWorldValueMappingSequence=mappings, **attributes)


def as_enhanced(array, mappings, **attributes):
    (image,) = enhanced(array[..., None], lambda _: {}, **attributes)
    image.SharedFunctionalGroupsSequence[0].RealWorldValueMappingSequence = mappings
    return [image]


@pytest.mark.parametrize("build", [as_classic, as_enhanced])
@pytest.mark.parametrize(
    ("ucum", "unit", "factor"),
    [
        ("/min", "/min", 1),
        ("10*-3/min", "/min", 1e-3),
        ("10*-6.mm2/s", "10-6mm2/s", 1),
        ("um2/s", "um2/s", 1),
        ("ms", "ms", 1),
        ("g/ml{SUVbw}", "SUV", 1),
        ("ml/(100.g)/min", "ml/(100.g)/min", 1),
        ("{ratio}", None, 1),
        ("1", None, 1),
    ],
)
def test_a_mapping_of_any_quantity_replaces_the_rescale(tmp_path, build, ucum, unit, factor):
    images = build(noise(), [mapping(ucum, 0.25, intercept=3.0)], RescaleSlope=7, RescaleType="US")
    volume = mrs.read(saved(tmp_path, images))
    assert_is(volume, (0.25 * noise() + 3) * factor)
    assert volume.unit == unit


def test_a_rescale_with_a_unit_beats_a_mapping_without(tmp_path):
    images = as_classic(noise(), [mapping("1", 5.0)], RescaleSlope=2, RescaleType="ms")
    assert_is(volume := mrs.read(saved(tmp_path, images)), 2 * noise())
    assert volume.unit == "ms"


@pytest.mark.parametrize("implicit", [False, True])
def test_tables_pieces_and_values_that_are_not_mapped(tmp_path, implicit):
    stored = noise().astype(np.int16) - 2000
    table = np.sqrt(np.arange(1500.0))
    pieces = [mapping("ms", stored=(-1500, -1), table=table), mapping("ms", 2.0, (0, 1499))]
    images = as_classic(stored, pieces)
    for image in images if implicit else ():
        image.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    expected = np.where(stored < 0, np.sqrt(np.abs(stored + 1500.0)), 2.0 * stored)
    expected[(stored < -1500) | (stored > 1499)] = np.nan
    assert_is(mrs.read(saved(tmp_path / "pieces", images)), expected)

    line = mrs.read(saved(tmp_path / "line", as_classic(noise(), [mapping("s", 2.0, (900, 4000))])))
    assert_is(line, np.where(noise() < 900, np.nan, 2.0 * noise()))
    short = as_classic(noise(), [mapping("s", stored=(0, 4000), table=table)])
    with pytest.raises(mrs.InputError, match="has 1500 values"):
        mrs.read(saved(tmp_path / "short", short))


def test_several_mappings_are_a_choice_unless_they_measure_one_thing(tmp_path):
    alike = [mapping("1", 9.0), mapping("mm2/s", 1e-6), mapping("um2/s", 1.0)]
    assert_is(mrs.read(saved(tmp_path / "adc", as_enhanced(noise(), alike))), 1e-6 * noise())
    unlike = [mapping("ms", 2.0, label="T1"), mapping("/s", 3.0, label="R1 Zyxwell")]
    path = saved(tmp_path / "t1", as_enhanced(noise(), unlike))
    with pytest.raises(UnstatedError) as error:
        mrs.read(path)
    assert error.value.questions == {"select.mapping": ["1: T1", "2: /s"]}
    assert not holds_identity(error.value)
    assert_is(mrs.read(path, select={"mapping": "t1"}), 2 * noise())


def test_two_quantities_in_one_parametric_map_are_no_time_frames(tmp_path):
    def groups(volume):
        label, unit, slope = (("Ktrans", "/min", 0.001), ("ve", "1", 0.0001))[volume]
        one = {"LUTLabel": label, "MeasurementUnitsCodeSequence": code(unit)}
        return {"RealWorldValueMappingSequence": one | {"RealWorldValueSlope": slope}}

    array = noise((6, 5, 4, 2))
    saved(tmp_path, enhanced(array, groups, SOPClassUID=uid.ParametricMapStorage, Modality="PT"))
    with pytest.raises(UnstatedError, match="more than one type"):
        mrs.read(tmp_path)
    assert_is(mrs.read(tmp_path, select={"type": "ktrans"}), array[..., 0] / 1000)
    assert_is(mrs.read(tmp_path, select={"type": "ve"}), array[..., 1] / 10_000)


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_a_parametric_map_that_highdicom_wrote(tmp_path, hd, dtype):
    blank = dict.fromkeys(
        ("PatientSex", "AccessionNumber", "StudyID", "StudyDate", "StudyTime"), ""
    )
    unit = hd.sr.CodedConcept("g/ml{SUVbw}", "UCUM", "SUV")
    limits = (0, 4000) if dtype is np.uint16 else (0.0, 3000.0)
    suv = hd.pm.RealWorldValueMapping("suv", "suv", unit, limits, slope=0.001, intercept=0)
    made_by = ["maker", "model", "1", "1"]
    image = hd.pm.ParametricMap(
        *(classic(noise(), **blank), noise().T.astype(dtype), hd.UID(), 2, hd.UID(), 1, *made_by),
        contains_recognizable_visual_features=False,
        real_world_value_mappings=[suv],
        voi_lut_transformations=[hd.VOILUTTransformation(1, 2)],
    )
    assert_is(mrs.suv_map(saved(tmp_path, [image])), noise() / 1000)


def test_philips_frames_are_brought_to_one_gain(tmp_path):
    signal = noise((6, 5, 4, 2)) // 4

    def groups(volume):
        return {
            "MRDiffusionSequence": {"DiffusionBValue": 900.0 * volume},
            "PixelValueTransformationSequence": {"RescaleSlope": 1.5 + volume},
        }

    (image,) = enhanced(signal * np.uint16([2, 8]), groups, Manufacturer="Philips")
    for frame in image.PerFrameFunctionalGroupsSequence:
        own = item(DiffusionBValue=5.0)
        own.add_new(0x2005100E, "FL", 8 if frame.MRDiffusionSequence[0].DiffusionBValue else 2)
        frame.add_new(0x2005140F, "SQ", [own])
    volume = mrs.read(saved(tmp_path / "enhanced", [image]))
    assert_is(volume, 3 * signal)
    assert (volume.b_values, volume.header["philips_gain"]) == ((0, 900), 3)

    images = philips(signal[..., 0], 1.5, 2)[:2] + philips(signal[..., 0], 4, 8)[2:]
    for image in images:
        del image.Manufacturer  # The private creator still tells it.
    assert_is(mrs.read(saved(tmp_path / "slices", images)), 3 * signal[..., 0])
