"""Outlines in DICOM: SEG, which holds voxels, and RTSTRUCT, which holds contours."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial
from math import ceil

import numpy as np
from pydicom.uid import UID

from napari_mrs.data import STRUCTURES, Array, Grid, Volume
from napari_mrs.errors import InputError
from napari_mrs.volumes import LPS_TO_RAS, fill_contours, grid_for, plane_spacing, slice_thickness

from ..limits import check_size
from ..stated import Select
from ..structures import TUMOUR, Structure, draw, kind_of
from .header import Attributes, Frame, grouped
from .own import CLASSES, LESIONS, VALUES, is_simulated, own_fields
from .stack import grid_from, plane_axes, slice_spacing, slices_of

_STORED_AS = {"pet": "PET|Positron", "ct": "CT", "mr": "MR"}  # in the names of SOP classes
_ABNORMAL = ("49755003", "M-01000")  # the category Morphologically Abnormal Structure
_SAYS_NO_MORE = re.compile("$|tissue|morphologically", re.IGNORECASE)  # as a type in that category


def read_seg(frames: list[Frame], select: Select) -> Volume:
    first = frames[0]
    grid, slice_of = _seg_grid(frames)
    pixels = first.instance.pixels()
    encoding = first.text("SegmentationType")
    by_segment = grouped(frames, lambda frame: frame.number("ReferencedSegmentNumber"))
    least = ceil((first.number("MaximumFractionalValue") or 1) / 2)

    def voxels(number: int) -> Array:
        found = [np.empty(0, dtype=int)]
        for frame in frames if encoding == "LABELMAP" else by_segment.get(number, []):
            plane = pixels[frame.index]
            inside = plane == number if encoding == "LABELMAP" else plane >= least
            found.append(np.flatnonzero(inside) + slice_of[frame] * plane.size)
        return np.concatenate(found)

    segments = {int(one["SegmentNumber"]): one for one in first.items("SegmentSequence")}
    names = {number: one.get("SegmentLabel", "") for number, one in segments.items() if number}
    content = first.text("ContentLabel")

    def kind(number: int) -> Hashable:
        segment = first.with_attributes(segments[number])
        coded_type = segment.code("SegmentedPropertyTypeCodeSequence", "CodeMeaning")
        is_abnormal = segment.code("SegmentedPropertyCategoryCodeSequence") in _ABNORMAL
        if content == VALUES or (is_abnormal and _SAYS_NO_MORE.match(coded_type)):
            return TUMOUR
        return kind_of(number, names[number], coded_type)

    structures = [
        Structure(
            int(name) if content == VALUES else number,
            first.impersonal(name),
            kind(number),
            partial(voxels, number),
        )
        for number, name in names.items()
    ]
    fields = own_fields(first, LESIONS)
    # Another program may have added or removed a segment since.
    if fields and len(fields["values"]) == len(structures) and "segment" not in select:
        values = np.array([0, *fields["values"]])
        numbers = draw(structures, grid, {"segment": "all"}).array
        labels = values.astype(np.min_scalar_type(values.max()))[numbers.T].T
        classes = tuple(fields["classes"])
        outline = Volume(labels, grid.affine, classes=classes, header=fields["header"])
    elif content == CLASSES and "segment" not in select:
        classes = tuple(names.values())
        outline = replace(draw(structures, grid, {"segment": "all"}), classes=classes)
    else:
        outline = draw(structures, grid, select)
    # The segments of these were never one a lesion.
    header = {} if content in (CLASSES, VALUES) else outline.header
    return replace(outline, header={**header, STRUCTURES: True}, simulated=is_simulated(first))


def _seg_grid(frames: list[Frame]) -> tuple[Grid, dict[Frame, int]]:
    """The block that spans the frames, and the slice of each. Empty slices are often left out."""
    slices = slices_of(frames)
    first, normal = slices[0][0], plane_axes(frames[0])[2]
    offsets = np.array([repeats[0].position for repeats in slices]) - first.position
    depths = offsets @ normal
    if len(slices) == 1:
        step, indices = normal * slice_spacing(first), np.zeros(1)
    else:
        gaps = np.diff(depths)
        stated = abs(first.number("SpacingBetweenSlices", "SliceThickness") or 0)
        for spacing in filter(None, (stated, gaps.min())):
            steps = np.round(gaps / spacing)
            if steps.min() > 0 and np.abs(gaps / spacing - steps).max() < 0.1:
                break
        else:
            raise InputError("the slices of the segmentation are not evenly spaced")
        indices = np.append(0, steps.cumsum())
        step = offsets[-1] / indices[-1]
    grid = grid_from(first, step, int(indices[-1]) + 1)
    check_size(grid.shape, 4)
    return grid, {f: int(n) for n, repeats in zip(indices, slices, strict=True) for f in repeats}


def read_rtstruct(frame: Frame, grids: Mapping[Grid, str], select: Select) -> Volume:
    names = {
        int(roi["ROINumber"]): roi.get("ROIName", "")
        for roi in frame.items("StructureSetROISequence")
    }
    types = {
        frame.with_attributes(seen).number("ReferencedROINumber"): seen.get("RTROIInterpretedType")
        for seen in frame.items("RTROIObservationsSequence")
    }
    contours: dict[int, list[Array]] = {}
    for roi in frame.items("ROIContourSequence"):
        drawn = roi.get("ContourSequence", ())
        closed = (c.get("ContourData") for c in drawn if "CLOSED" in c["ContourGeometricType"])
        # A contour that is stored twice would be its own hole.
        for text in dict.fromkeys(filter(None, closed)):
            points = np.array(text.split("\\"), dtype=float).reshape(-1, 3) @ LPS_TO_RAS[:3, :3]
            contours.setdefault(int(roi["ReferencedROINumber"]), []).append(points)
    if not contours:
        raise InputError("the structure set holds no closed contours")
    spacing = plane_spacing(every := list(contours.values()))
    images = _images_drawn_on(frame)
    sop_class = UID(images[0].get("ReferencedSOPClassUID", "") if images else "").keyword
    drawn_on = {grid: bool(re.search(_STORED_AS[kind], sop_class)) for grid, kind in grids.items()}
    grid = grid_for(every, drawn_on)
    thickness = slice_thickness(every, grid, spacing, len(images))
    structures = []
    for number, polygons in contours.items():
        name = names.get(number) or ""
        kind = TUMOUR if types.get(number) == "GTV" else kind_of(number, name)
        voxels = partial(fill_contours, polygons, grid, spacing, thickness)
        structures.append(Structure(number, frame.impersonal(name), kind, voxels))
    if not (outline := draw(structures, grid, select)).array.any():
        raise InputError(
            "the contours enclose no voxel of the image, so they belong to another scan"
        )
    return replace(outline, simulated=is_simulated(frame))


def _images_drawn_on(structure_set: Frame) -> list[Attributes]:
    """Those of the series on which the contours were drawn, if they are listed."""
    return max(
        (
            series.get("ContourImageSequence", [])
            for frame_of_reference in structure_set.items("ReferencedFrameOfReferenceSequence")
            for study in frame_of_reference.get("RTReferencedStudySequence", ())
            for series in study.get("RTReferencedSeriesSequence", ())
        ),
        key=len,
        default=[],
    )
