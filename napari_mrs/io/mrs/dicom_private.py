"""The DICOM objects of their own in which Siemens and Philips keep spectra."""

from math import prod
from typing import Any

import numpy as np
from pydicom import Dataset

from napari_mrs.data import Spectra
from napari_mrs.errors import InputError

from ..stated import Stated
from .acquisition import acquired
from .dicom_values import (
    PHILIPS_FRAMES,
    acquisition_header,
    element_value,
    seconds,
    shaped,
    signal_bytes,
)
from .placement import from_lps, philips_box, plane_axes, siemens_box, siemens_grid

_SIEMENS_SIGNAL = 0x7FE11010
_PHILIPS_SIGNAL = 0x20051270


def siemens(dataset: Dataset, stated: Stated) -> Spectra:
    """The object of syngo VA to VE, which keeps its values in a private CSA header."""
    from nibabel.nicom import csareader

    signal = signal_bytes(dataset, _SIEMENS_SIGNAL)
    block = dataset.private_block(0x0029, "SIEMENS CSA HEADER")
    tags = csareader.read(block[0x10].value)["tags"]
    csa = {name: tag["items"] for name, tag in tags.items() if tag["items"]}

    def one(name: str, default: Any = None) -> Any:
        return csa.get(name, [default])[0]

    shape = [int(one(name, 1)) for name in ("NumberOfFrames", "Rows", "Columns")]
    # syngo 2002B gives no count of points. DICOM's own length tells whether they are all there.
    length = getattr(dataset.get_item(_SIEMENS_SIGNAL), "length", len(signal))
    points = int(one("DataPointColumns") or length // 8 // max(prod(shape), 1))
    fid = shaped(signal, *shape, points).transpose(2, 1, 0, 3)
    affine = box = None
    if {"ImageOrientationPatient", "ImagePositionPatient", "PixelSpacing"} <= csa.keys():
        spacing = [*csa["PixelSpacing"][1::-1], one("SliceThickness", 0)]
        corner = csa["ImagePositionPatient"]
        affine = siemens_grid(csa["ImageOrientationPatient"], spacing, corner, shape[0])
    if {"VoiPosition", "VoiReadoutFoV", "ImageOrientationPatient"} <= csa.keys():
        size = [one(f"Voi{name}", 0) for name in ("ReadoutFoV", "PhaseFoV", "Thickness")]
        box = from_lps(plane_axes(csa["ImageOrientationPatient"]), size, csa["VoiPosition"])
        if prod(shape) == 1:
            affine = box
        elif "VoiOrientation" in csa:
            turn = one("VoiInPlaneRotation", 0)
            box = siemens_box(csa["VoiOrientation"], turn, size, csa["VoiPosition"])
    return acquired(
        np.conjugate(fid[..., None, :], order="C"),
        stated,
        mhz=one("ImagingFrequency"),
        dwell=one("RealDwellTime", 0) * 1e-9,
        echo_time=seconds(one("EchoTime")),
        nucleus=one("ImagedNucleus"),
        dims=("dyn",),
        affine=affine,
        excited=box,
        header=acquisition_header(dataset, one("RepetitionTime"), one("SequenceName")),
    )


def philips(dataset: Dataset, stated: Stated) -> Spectra:
    """Philips' classic object: one transient of one voxel, described in private tags."""
    signal = signal_bytes(dataset, _PHILIPS_SIGNAL)
    details = next(iter(element_value(dataset, PHILIPS_FRAMES) or ()), Dataset())
    steps = ("PhaseRows", "PhaseColumns", "OutOfPlanePhaseSteps")
    if any((details.get(f"SpectroscopyAcquisition{name}") or 1) > 1 for name in steps):
        raise InputError("a grid in Philips' classic DICOM; export enhanced DICOM or SDAT and SPAR")
    length = getattr(dataset.get_item(_PHILIPS_SIGNAL), "length", len(signal))
    affine = None
    for volume in (element_value(dataset, 0x20051085) or ())[:1]:
        # Angulation, size and off-centre each take three tags, in the order ap, fh, lr.
        firsts = (0x20051054, 0x20051057, 0x2005105A)
        affine = philips_box(*([float(volume[tag + k].value) for k in (2, 0, 1)] for tag in firsts))
    width = element_value(dataset, 0x20051357) or details.get("SpectralWidth")
    return acquired(
        shaped(signal, 1, length // 8).copy(),
        stated,
        mhz=float(dataset.get("TransmitterFrequency") or element_value(dataset, 0x20011083) or 0),
        dwell=1 / float(width) if width else None,
        echo_time=seconds(element_value(dataset, 0x20051310) or dataset.get("EchoTime")),
        nucleus=dataset.get("ResonantNucleus") or element_value(dataset, 0x20011087),
        dims=("dyn",),
        affine=affine,
        header=acquisition_header(dataset, dataset.get("RepetitionTime"), None),
    )
