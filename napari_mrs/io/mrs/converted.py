"""Scans that spec2nii has converted in memory."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import replace
from io import StringIO
from threading import Lock
from typing import Any

import numpy as np

from napari_mrs.data import Spectra

from ..stated import Stated
from .nifti_mrs import from_standard
from .placement import localised
from .selection import chosen
from .transients import sorted_transients

_WATER = re.compile("ref|ecc|quant|rf_?off|ovs_off")
_ONE_AT_A_TIME = Lock()  # Output and warnings belong to the whole process.


@contextmanager
def quietly() -> Iterator[list[warnings.WarningMessage]]:
    """Hold back what a library prints and warns of, which can quote a header."""
    with (
        _ONE_AT_A_TIME,
        redirect_stdout(StringIO()),
        redirect_stderr(StringIO()),
        warnings.catch_warnings(record=True) as held,
    ):
        warnings.simplefilter("always")
        yield held


def from_spec2nii(images: Sequence[Any], suffixes: Sequence[str], stated: Stated) -> Spectra:
    """The chosen one of a file's scans, with its water reference. Suffixes tell them apart."""
    named = {suffix.strip("_"): image for suffix, image in zip(suffixes, images, strict=True)}
    named = {name: image for name, image in named.items() if min(image.shape)}
    scans = [name for name in named if not _WATER.search(name)] or list(named)
    name = scans[chosen("scan", scans, stated.select.get("scan"))]
    scan = _spectra(named[name], stated)
    waters = [other for other in named if other not in scans and name in other]
    if not waters:
        return scan
    # A reference taken with the scan's own gradients shares its eddy currents.
    best = min(waters, key=lambda other: bool(re.search("quant|no_ovs|grads", other)))
    water = _spectra(named[best], Stated(stated.mhz, stated.dwell))
    return replace(scan, water=replace(sorted_transients(water), name="water"))


def _spectra(image: Any, stated: Stated) -> Spectra:
    fid = np.conjugate(np.moveaxis(image.image.data, 3, -1), order="C")
    affine = localised(np.array(image.voxToWorldMat))
    return from_standard(fid, float(image.dwelltime), affine, image.hdr_ext.to_dict(), stated)
