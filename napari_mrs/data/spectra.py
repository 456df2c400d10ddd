"""MR spectra: one voxel, a grid, or a sample with no position."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from napari_mrs.errors import InputError

from .excited import Box, excited_box
from .volume import Array, Grid, checked_affine

WATER_PPM = 4.65


@dataclass(frozen=True, eq=False)
class Corrections:
    """What the user set by hand, as (x, y, z) arrays. They act on top of the automatic steps.

    `phase_deg` and `shift_ppm` are added to the signal. `keep` is -1 for a rejected voxel,
    1 for one restored against quality control, and otherwise 0.
    """

    phase_deg: Array
    shift_ppm: Array
    keep: Array


@dataclass(frozen=True, eq=False, repr=False)
class Basis:
    """A user's basis set: the FID of the same amount of each molecule, by its name."""

    fids: Mapping[str, Array]
    dwell: float  # s
    mhz: float
    echo_time: float | None = None  # s
    name: str = "basis"


@dataclass(frozen=True, eq=False, repr=False)
class Metabolites:
    """What the fit found in every voxel of prepared brain spectra, usable or not."""

    # (x, y, z) each, with `<key>_sd` beside it. An amount is the size of one proton's FID.
    amounts: Mapping[str, Array]
    ratios: Mapping[str, Array]  # likewise, and `<key>_bound` is true where it is a lower bound
    water: Array | None  # the amount in the water reference, on the same scale
    method: Mapping[str, Any]  # what the basis stands for, and what had to be assumed
    # For drawing a voxel's fit: the share of its lipid that leaked in, and the fit's settings.
    leaked_share: Array
    protocol: Any

    def at(self, voxels: Any) -> Self:
        """The same for some voxels, by an index or a mask."""
        return replace(
            self,
            amounts={key: values[voxels] for key, values in self.amounts.items()},
            ratios={key: values[voxels] for key, values in self.ratios.items()},
            water=None if self.water is None else self.water[voxels],
            leaked_share=self.leaked_share[voxels],
        )


@dataclass(frozen=True, eq=False, repr=False)
class Spectra:
    """Spectra laid out as ``(x, y, z, *dims, points)``. Missing spatial axes are added.

    `fid` turns so that ``fftshift(fft(fid))`` runs from low to high ppm: it is the conjugate of
    what NIfTI-MRS stores. Spectra that come processed have no `fid`; see `from_spectrum`.
    """

    fid: Array | None
    _: KW_ONLY
    dwell: float | None  #: the time between two points, in s
    mhz: float | None  #: the spectrometer frequency
    echo_time: float | None = None  #: in s
    affine: Array | None = None  #: from voxel indices to RAS mm, or None if there is no position
    nucleus: str = "1H"
    centre_ppm: float = WATER_PPM  #: the chemical shift at the middle of the spectrum
    dims: tuple[str, ...] = ()  #: the axes between space and time (coil, dyn, edit, ...)
    water: "Spectra | None" = None  #: the unsuppressed reference
    excited: Array | None = None  #: maps the cube from -0.5 to 0.5 onto the excited box, in RAS mm
    corrections: Corrections | None = None
    basis: Basis | None = None  # to fit with, in place of a simulated one
    maps: Mapping[str, Array] = field(default_factory=dict)  #: (x, y, z), from `preprocess`
    metabolites: Metabolites | None = None  #: from `preprocess`
    steps: tuple[str, ...] = ()  #: what has been done to the signal
    header: Mapping[str, Any] = field(default_factory=dict)  #: acquisition only, never identity
    simulated: bool = False
    name: str = "spectra"
    processed: tuple[Array, Array] | None = None  #: (spectrum, ppm) where there is no `fid`

    def __post_init__(self) -> None:
        object.__setattr__(self, "affine", checked_affine(self.affine))
        if self.fid is not None:
            for name in ("dwell", "mhz"):
                if not 0 < (getattr(self, name) or 0) < np.inf:
                    raise InputError(f"{name} must be above 0; got {getattr(self, name)}")
            if not np.iscomplexobj(self.fid):
                raise InputError("a FID must be complex; got real values")
            object.__setattr__(self, "fid", self._with_spatial_axes(self.fid))
        elif self.processed is not None:
            spectrum, ppm = self.processed
            object.__setattr__(self, "processed", (self._with_spatial_axes(spectrum), ppm))
        else:
            raise InputError("spectra need a FID; Spectra.from_spectrum takes processed ones")

    def _with_spatial_axes(self, points: ArrayLike) -> Array:
        points = np.asarray(points)
        spatial = points.ndim - len(self.dims) - 1
        if not 0 <= spatial <= 3:
            axes = ", ".join(("x", "y", "z", *self.dims, "points"))
            raise InputError(f"spectra must have the axes ({axes}); got shape {points.shape}")
        return np.expand_dims(points, tuple(range(spatial, 3)))

    @classmethod
    def from_spectrum(cls, spectrum: ArrayLike, ppm: ArrayLike, **fields: Any) -> Self:
        """Spectra already in the frequency domain, real or complex, with ppm running either way."""
        spectrum, ppm = np.asarray(spectrum), np.asarray(ppm, dtype=float)
        if ppm.shape != spectrum.shape[-1:]:
            raise InputError(f"ppm has {ppm.size} points, but the spectra {spectrum.shape[-1]}")
        if ppm[0] > ppm[-1]:
            spectrum, ppm = spectrum[..., ::-1], ppm[::-1]
        if not (np.diff(ppm) > 0).all():
            raise InputError("ppm must rise or fall throughout; it repeats a value or turns back")
        fields = {"dwell": None, "mhz": None, **fields}
        return cls(None, processed=(spectrum, ppm), **fields)

    def with_excited(self, box: Box) -> Self:
        """The same spectra with this excited box, in place of the header's.

        Parameters
        ----------
        box
            Its size in mm if it is centred on the grid, as in ``"110x110x36"``. Or its first and
            last voxel along each axis, from 0, as in ``"2-11,2-11,0-2"``.
        """
        return replace(self, excited=excited_box(box, self.grid))

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.spectrum if self.fid is None else self.fid).shape

    @property
    def grid(self) -> Grid:
        return Grid(self.shape[:3], self.affine)

    @cached_property
    def spectrum(self) -> Array:
        """The spectra, with ppm last and rising."""
        if self.processed is not None:
            return self.processed[0]
        assert self.fid is not None
        return np.fft.fftshift(np.fft.fft(self.fid), axes=-1)

    @cached_property
    def ppm(self) -> Array:
        if self.processed is not None:
            return self.processed[1]
        assert self.dwell and self.mhz
        hz = np.fft.fftshift(np.fft.fftfreq(self.shape[-1], self.dwell))
        return hz / self.mhz + self.centre_ppm

    def __repr__(self) -> str:
        parts = [repr(self.grid), f"{self.shape[-1]} points", self.nucleus]
        parts += [f"{size} {dim}" for dim, size in zip(self.dims, self.shape[3:], strict=False)]
        parts += [f"{self.mhz:.2f} MHz"] if self.mhz else []
        parts += [f"TE {1000 * self.echo_time:g} ms"] if self.echo_time else []
        return f"<Spectra {self.name}: {', '.join(parts)}>"
