"""Writing labels as a DICOM SEG that joins the study of its source images."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from os import PathLike
from pathlib import Path

import highdicom as hd
import numpy as np
from pydicom import Dataset, dcmread
from pydicom.sr.codedict import codes

from napari_mrs.data import MAX_CLASSES, Array, Grid, Result, Volume
from napari_mrs.errors import InputError
from napari_mrs.volumes import resample_labels

from ..atomic import replacing
from ..formats import reading
from .files import quiet
from .outlines import CLASSES, SIMULATED, VALUES
from .series import is_outline, open_series
from .stack import Stack, stack

# DICOM lets these be empty, anonymisers remove them, and highdicom needs them present.
_MAY_BE_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime"),
)
_SERIES_NUMBER = 9000
_MAX_SHARE_OUTSIDE = 0.05


def export_seg(
    labels: Result | Volume,
    source: str | PathLike[str],
    path: str | PathLike[str],
    *,
    select: Mapping[str, int | str] | None = None,
) -> None:
    """Write labels as a DICOM SEG. Unlike every other output, it carries the patient's identity.

    Parameters
    ----------
    labels
        A result or a label image. Each class, or else each value above 0, becomes a segment.
    source
        The DICOM series that it belongs to. The labels are put on that series' grid.
    path
        The file to write. An earlier export is replaced, and any other file is not.
    select
        Which series, if `source` holds several, as in ``{"series": 4}``.
    """
    source, path = Path(source).expanduser(), Path(path).expanduser()
    if path.exists() and not _is_ours(path):
        raise InputError(f"{path} exists and is not a SEG from napari-mrs; choose another name")
    with reading(source), open_series(source, select or {}) as frames:
        if is_outline(frames[0]):
            raise InputError("expected the images that the labels belong to; found an outline")
        images = stack(frames, select or {})
        files = dict.fromkeys(frame.instance for frame in images.volumes[0])
        headers = [instance.dataset(pixels=False) for instance in files]

    array = labels.labels if isinstance(labels, Result) else labels.array
    numbered, names = _segments(array, labels.classes)
    placed = resample_labels(numbered, labels.grid, images.grid)
    _check_covered(labels, numbered, images.grid, source)
    with quiet():
        try:
            segmentation = _segmentation(labels, placed, names, images, headers)
        except (AttributeError, ValueError) as error:
            reason = frames[0].impersonal(str(error))
            raise InputError(f"{source}: a SEG cannot refer to this series. {reason}") from None
        with replacing(path) as draft:
            segmentation.save_as(draft)


def _check_covered(labels: Result | Volume, numbered: Array, grid: Grid, source: Path) -> None:
    """A SEG that silently lacks part of a lesion is wrong, and most likely of another scan."""
    inside = resample_labels(np.ones(grid.shape, bool), grid, labels.grid)
    if inside.all():
        return
    totals, outside = (np.bincount(n[n > 0], minlength=256) for n in (numbered, numbered[~inside]))
    lost = outside / np.maximum(totals, 1)
    if isinstance(labels, Result):
        lost[1] *= lost[1] > 0.5  # Normal tissue may well reach past a thin series.
    if (share := lost[1:].max()) > _MAX_SHARE_OUTSIDE:
        raise InputError(
            f"{share:.0%} of a label of {labels.name} lies outside the series in {source}; "
            "choose the series that it was made from"
        )


@quiet()
def _is_ours(path: Path) -> bool:
    header = dcmread(path, force=True, stop_before_pixels=True) if path.is_file() else Dataset()
    return header.get("ContentLabel") in (CLASSES, VALUES)


def _segments(array: Array, classes: Sequence[str]) -> tuple[Array, Sequence[str]]:
    """The labels numbered from 1 with no gaps, as DICOM wants them, and their names."""
    if array.ndim != 3:
        raise InputError(f"a label image must have 3 axes; got shape {array.shape}")
    whole = np.round(np.nan_to_num(array)) if array.dtype.kind == "f" else array
    values = np.unique(whole.ravel("K")[whole.ravel("K") != 0]).astype(int)
    fractional = array.dtype.kind == "f" and (np.abs(array - whole) > 1e-3).any()
    if fractional or len(values) > MAX_CLASSES or (values < 0).any():
        raise InputError(f"a label image must hold at most {MAX_CLASSES} whole numbers above 0")
    if classes:
        if values.max(initial=0) > len(classes) or max(map(len, classes)) > 64:
            raise InputError(f"each label needs a class, named in 64 letters; got {classes}")
        return whole.astype(np.uint8), classes
    numbered = (
        whole if values.max(initial=0) == len(values) else np.searchsorted([0, *values], whole)
    )
    return numbered.astype(np.uint8), [str(value) for value in values] or ["1"]


def _segmentation(
    labels: Result | Volume,
    numbered: Array,
    names: Sequence[str],
    images: Stack,
    headers: list[Dataset],
) -> Dataset:
    frames = images.volumes[0]
    for header in headers:
        for keyword in _MAY_BE_EMPTY:
            header.setdefault(keyword, None)
    software = version("napari-mrs")
    algorithm = None
    if isinstance(labels, Result):
        family = codes.cid7162.ArtificialIntelligence
        algorithm = hd.AlgorithmIdentificationSequence("napari-mrs", family, software)
    segments = [
        hd.seg.SegmentDescription(
            segment_number=number,
            segment_label=name,
            segmented_property_category=codes.SCT.Tissue,
            segmented_property_type=codes.SCT.Tissue,
            algorithm_type="AUTOMATIC" if algorithm else "MANUAL",
            algorithm_identification=algorithm,
        )
        for number, name in enumerate(names, 1)
    ]
    first, normal_mm = frames[0], images.grid.voxel_ml * 1000 / images.grid.spacing[:2].prod()
    return hd.seg.Segmentation(
        source_images=headers,
        pixel_array=numbered.T,
        segmentation_type="BINARY",
        segment_descriptions=segments,
        series_instance_uid=hd.UID(),
        series_number=_SERIES_NUMBER,
        sop_instance_uid=hd.UID(),
        instance_number=1,
        manufacturer="napari-mrs",
        manufacturer_model_name="napari-mrs",
        software_versions=software,
        device_serial_number="none",
        content_label=CLASSES if labels.classes else VALUES,
        content_description=SIMULATED if labels.simulated else "For research, not diagnosis",
        series_description="napari-mrs labels",
        specific_character_set="ISO_IR 192",
        pixel_measures=hd.PixelMeasuresSequence(
            first.numbers("PixelSpacing"), normal_mm, normal_mm
        ),
        plane_orientation=hd.PlaneOrientationSequence(
            "PATIENT", first.numbers("ImageOrientationPatient")
        ),
        plane_positions=[hd.PlanePositionSequence("PATIENT", frame.position) for frame in frames],
        omit_empty_frames=False,  # so that the file keeps the whole grid
    )
