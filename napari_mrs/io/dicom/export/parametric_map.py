"""Writing an image as a DICOM Parametric Map of floats (PS3.3 A.75)."""

import re
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid

from napari_mrs.data import Array, Channel, Grid, Volume, plain_name, standard_unit
from napari_mrs.errors import InputError, Remedy
from napari_mrs.volumes import LPS_TO_RAS

from ..own import MAP
from .derived import (
    TISSUE,
    SourceSeries,
    code,
    decimals,
    derivation,
    describe_frames,
    item,
    keep_fields,
    long_string,
    new_object,
    position,
    saving,
)

_UCUM = {  # for each unit that `standard_unit` gives, in lower case
    "1e-6 mm2/s": ("um2/s", "um2/s"),
    "1/min": ("/min", "/min"),
    "suv": ("g/ml{SUVbw}", "Standardized Uptake Value body weight"),
    "bq/ml": ("Bq/ml", "Becquerels/milliliter"),
    "hu": ("[hnsf'U]", "Hounsfield unit"),
    "ms": ("ms", "millisecond"),
    "s": ("s", "second"),
    "hz": ("Hz", "Hertz"),
    "ppm": ("ppm", "ppm"),
    "%": ("%", "Percent"),
    "mmol/l": ("mmol/l", "millimole per liter"),
}
_QUANTITIES = {  # by a channel's kind, its unit or a pattern for its name: a code of PS3.16
    "adc": ("113041", "Apparent Diffusion Coefficient"),
    "ktrans": ("126312", "Ktrans"),
    "kep": ("126313", "kep"),
    "SUV": ("126401", "SUVbw"),
    "ve": ("126314", "ve"),
    "t?cho[_/]t?cr": ("113081", "Choline/Creatine Ratio"),
    "t?naa[_/]t?cr": ("113082", "N-acetylaspartate/Creatine Ratio"),
    "t?naa[_/]t?cho": ("113083", "N-acetylaspartate/Choline Ratio"),
    "(.*_)?probability": ("122157", "Probability"),
}
_RESAMPLE = Remedy("resample", "{} puts it on the series' grid", is_switch=True)


def write_parametric_map(image: Volume, series: SourceSeries, path: Path) -> None:
    """The image keeps its own voxels, and takes the series' order if it has the same ones."""
    unit, factor = standard_unit(image.unit)
    values, grid = _in_order(image, series.grid)
    values = known = np.asarray(values if factor == 1 else values * factor, "<f4").ravel("F")
    if not (is_known := np.isfinite(values)).all():
        values, known = np.where(is_known, values, np.nan), values[is_known]
    if not known.size:
        raise InputError(f"{image.name} has no value in any voxel")
    modality = series.slices[0].text("Modality") or "OT"
    with saving(new_object(uid.ParametricMapStorage, modality, series), path) as new:
        kind = ["DERIVED", "PRIMARY", "VOLUME", "QUANTITY"]
        new.update(
            item(
                SeriesDescription=long_string(f"napari-mrs {image.name}"),
                ImageType=kind,
                ContentQualification="RESEARCH",
                BurnedInAnnotation="NO",
                RecognizableVisualFeatures="YES",  # as any image of a head may have
                PresentationLUTShape="IDENTITY",
                AcquisitionContextSequence=[],
                BitsAllocated=32,
                FloatPixelData=values.tobytes(),
            )
        )
        if known.size < values.size:
            new.FloatPixelPaddingValue = new.FloatPixelPaddingRangeLimit = np.nan
        corners = grid.to_ras([(0, 0, at) for at in range(grid.shape[2])]) @ LPS_TO_RAS[:3, :3]
        new.PerFrameFunctionalGroupsSequence = [
            item(**position(corner), FrameContentSequence=[item(DimensionIndexValues=[number])])
            for number, corner in enumerate(corners, 1)
        ]
        shared = describe_frames(new, grid)
        shared.update(
            item(
                ParametricMapFrameTypeSequence=[item(FrameType=kind)],
                PixelValueTransformationSequence=[
                    item(RescaleIntercept=0, RescaleSlope=1, RescaleType="US")
                ],
                RealWorldValueMappingSequence=[_mapping(image.name, unit, known)],
                FrameAnatomySequence=[_anatomy(series)],
                FrameVOILUTSequence=[_window(known)],
            )
        )
        purpose = code("110001", "DCM", "Image Processing")
        if grid is series.grid:
            for own, frame in zip(new.PerFrameFunctionalGroupsSequence, series.slices, strict=True):
                own.DerivationImageSequence = derivation([frame], purpose)
        else:
            shared.DerivationImageSequence = derivation(series.slices, purpose, in_place=False)
        keep_fields(new, MAP, image.simulated, unit=unit, direction=image.direction)


def _in_order(image: Volume, series: Grid) -> tuple[Array, Grid]:
    """The values and their grid, with the slices in order along their normal."""
    grid, array = image.grid, image.array
    steps = np.linalg.solve(grid.voxel_to_ras, series.voxel_to_ras)[:3, :3]
    axes = np.abs(steps).argmax(axis=0)
    if len(set(axes)) == 3:
        box = tuple(slice(None, None, int(np.sign(row[np.abs(row).argmax()]))) for row in steps)
        turned = array[box].transpose(axes)
        if series.matches(Grid(turned.shape, grid.cropped(box).voxel_to_ras[:, [*axes, 3]])):
            return turned, series
    across, down, _ = grid.voxel_to_ras[:3, :3].T / grid.spacing[:, None]
    if abs(across @ down) > 1e-4:
        raise InputError(f"{image.name} has sheared slices, which DICOM cannot hold", _RESAMPLE)
    box = tuple(
        slice(None, None, n) for n in (1, 1, int(np.sign(np.linalg.det(grid.voxel_to_ras))))
    )
    return array[box], grid.cropped(box)


def _mapping(name: str, unit: str | None, known: Array) -> Dataset:
    quantity = _quantity(name, unit)
    return item(
        LUTLabel=long_string(name, 16),
        LUTExplanation=long_string(name),
        DoubleFloatRealWorldValueFirstValueMapped=float(known.min()),
        DoubleFloatRealWorldValueLastValueMapped=float(known.max()),
        RealWorldValueSlope=1.0,
        RealWorldValueIntercept=0.0,
        MeasurementUnitsCodeSequence=_unit(name, unit),
        QuantityDefinitionSequence=[
            item(
                ValueType="CODE",
                ConceptNameCodeSequence=code("246205007", "SCT", "Quantity"),
                ConceptCodeSequence=quantity,
            )
        ],
    )


def _quantity(name: str, unit: str | None) -> list[Dataset]:
    said = [Channel.named(name, unit).kind or "", unit or "", plain_name(name)]
    for pattern, (value, meaning) in _QUANTITIES.items():
        # The error of a map, such as ktrans_sd, is not that quantity, and has no kind.
        if any(re.fullmatch(pattern, word) for word in said):
            return code(value, "DCM", meaning)
    return code(long_string(name, 16), "99NAPARIMRS", long_string(name))


def _unit(name: str, unit: str | None) -> list[Dataset]:
    if not unit:  # That of a scan is unknown, whereas a ratio or a probability has none.
        is_scan = Channel.named(name).kind
        value, meaning = ("[arb'U]", "arbitrary unit") if is_scan else ("1", "no units")
    elif known := _UCUM.get("mmol/l" if unit == "mM" else unit.lower()):
        value, meaning = known
    else:  # UCUM takes any text in braces.
        value, meaning = "{" + re.sub("[^!-z]", "_", long_string(unit, 14)) + "}", long_string(unit)
    return code(value, "UCUM", meaning)


def _anatomy(series: SourceSeries) -> Dataset:
    """The standard leaves it optional, but dcmqi, and so 3D Slicer, cannot do without it."""
    side = series.header.get("Laterality")
    return item(
        AnatomicRegionSequence=code(*TISSUE), FrameLaterality=side if side in ("L", "R") else "U"
    )


def _window(known: Array) -> Dataset:
    low, high = np.quantile(known[:: 1 + known.size // 1_000_000], [0.001, 0.999])
    if low == high:
        low, high = known.min(), known.max()
    centre, width = decimals([(low + high) / 2, high - low or 1])
    # The usual function needs a width of 1 or more, which Ktrans does not have.
    return item(WindowCenter=centre, WindowWidth=width, VOILUTFunction="LINEAR_EXACT")
