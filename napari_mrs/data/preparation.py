"""How the core prepares a scan for a method."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np

from napari_mrs.errors import InputError

from .volume import Array


class _Preset(NamedTuple):
    ppm_range: tuple[float, float]
    ppm_step: float
    apodisation: str
    broadening_hz: float


_PRESETS = {
    "brain": _Preset((0.2, 4.0), 0.01, "gaussian", 3.0),
    "ex-vivo": _Preset((0.0, 6.0), 0.002, "exponential", 5.0),
    "none": _Preset((0.2, 4.0), 0.01, "exponential", 0.0),
}
_MOST_POINTS = 2**17


@dataclass(frozen=True, kw_only=True)
class Preparation:
    """The steps before a method sees a scan. Each field can be set like a method's parameter.

    Parameters
    ----------
    preset
        The tissue: brain, ex-vivo, or none for spectra that need no correction.
    ppm_range
        The part of the spectrum that is kept. If unset, 0.2 to 4 ppm, or 0 to 6 ex vivo.
    ppm_step
        Distance between the points of the common ppm axis. If unset, 0.01 ppm, or 0.002 ex vivo.
    remove_water
        Subtract the residual water, as modelled by HSVD.
    apodisation
        The window on the FID. Auto is Gaussian for brain, and otherwise exponential.
    broadening_hz
        Width that a Gaussian or exponential window adds. If unset, 3 Hz for brain and 5 ex vivo.
    phasing
        Match peak shapes, minimise entropy (ACME), or leave the phase alone.
    remove_baseline
        Subtract a smooth baseline. It takes part of the broad lipid and macromolecule signal too.
    normalise
        Scale the real part of each spectrum to unit norm.
    min_snr
        Leave out a voxel whose tallest peak is fewer noise deviations high than this.
    max_linewidth_ppm
        Leave out a brain voxel whose singlets are wider than this at half height.
    max_water
        Leave out a voxel whose residual water was this many times its tallest peak.
    max_lipid
        Leave out a brain voxel whose lipid from outside was this many times its own signal.
        Less than that is subtracted.
    edge_margin
        Leave out a voxel that comes closer than this share of the excited box to one of its faces.
    spacing_mm
        Volumes only: classify on cubic voxels of this size, not on the first channel's grid.
    """

    preset: Literal["brain", "ex-vivo", "none"] = "brain"
    ppm_range: tuple[float, float] | None = None
    ppm_step: Annotated[float | None, {"min": 0.0001, "max": 0.1}] = None
    remove_water: bool = True
    apodisation: Literal["auto", "gaussian", "exponential", "hann"] = "auto"
    broadening_hz: Annotated[float | None, {"min": 0, "max": 100}] = None
    phasing: Literal["match", "entropy", "none"] = "match"
    remove_baseline: bool = False
    normalise: bool = True
    min_snr: Annotated[float, {"min": 0, "max": 1000}] = 5.0
    max_linewidth_ppm: Annotated[float, {"min": 0, "max": 10}] = 0.15
    max_water: Annotated[float, {"min": 0, "max": 1e6}] = 300.0
    max_lipid: Annotated[float, {"min": 0, "max": 1000}] = 1.5
    edge_margin: Annotated[float, {"min": 0, "max": 0.4}] = 0.04
    spacing_mm: Annotated[float | None, {"min": 0.1, "max": 50}] = None

    @classmethod
    def published(cls, **changes: Any) -> Self:
        """The steps of Yang 2015: a half-Hann window and entropy phasing."""
        settings: dict[str, Any] = {"apodisation": "hann", "phasing": "entropy"}
        return cls(**settings | changes)

    @classmethod
    def ex_vivo(cls, **changes: Any) -> Self:
        """For tissue samples at high field."""
        return cls(preset="ex-vivo", **changes)

    @property
    def ppm(self) -> Array:
        """The rising axis that every prepared spectrum lies on."""
        preset = _PRESETS[self.preset]
        low, high = sorted(self.ppm_range or preset.ppm_range)
        step = self.ppm_step or preset.ppm_step
        points = round((high - low) / step) + 1
        if not 2 <= points <= _MOST_POINTS:
            raise InputError(
                f"ppm_range and ppm_step must give 2 to {_MOST_POINTS} points; "
                f"{low:g} to {high:g} ppm in steps of {step:g} gives {points}"
            )
        return np.linspace(low, high, points)

    @property
    def window(self) -> tuple[str, float]:
        """The apodisation and its width in Hz, with the preset's values for what is unset."""
        preset = _PRESETS[self.preset]
        shape = preset.apodisation if self.apodisation == "auto" else self.apodisation
        return shape, preset.broadening_hz if self.broadening_hz is None else self.broadening_hz
