"""What a scan must be for a preparation to run on it."""

from dataclasses import replace

import numpy as np

from napari_mrs.data import WATER_PPM, Array, Preparation, Spectra
from napari_mrs.errors import InputError, UnstatedError

_COMBINED = "coil", "dyn"
_FEWEST_POINTS = 64
_HIGHEST_IN_VIVO_MHZ = 299  # 7 T scanners run at 297 to 298 MHz
_WIDEST_PPM = 1000
_SLACK_PPM = 0.02
_WIDEST_STEP_PPM = 0.05
_WATER_CUT_PPM = 0.55  # a gap this near the water loses no peak


def check(spectra: Spectra, preparation: Preparation, mask: Array | None) -> None:
    """Refuse, with the reason, what cannot be prepared."""
    name = spectra.name
    if spectra.nucleus.upper() not in ("1H", "H1"):
        raise InputError(f"{name}: only 1H spectra can be prepared; got {spectra.nucleus}")
    if preparation.preset == "ex-vivo" and (spectra.mhz or np.inf) < _HIGHEST_IN_VIVO_MHZ:
        raise InputError(
            f"{name}: preset ex-vivo expects 300 MHz or more; got {spectra.mhz:.0f} MHz. "
            "For a scan of the brain, set preset=brain"
        )
    if spectra.fid is not None and spectra.shape[-1] < _FEWEST_POINTS:
        raise InputError(f"{name}: a FID needs {_FEWEST_POINTS} points; got {spectra.shape[-1]}")
    _check_dimensions(spectra, name)
    if (water := spectra.water) is not None and spectra.fid is not None:
        _check_dimensions(water, f"the water reference of {name}")
        if water.fid is None or water.shape[:3] != spectra.shape[:3]:
            raise InputError(
                f"{name}: the water reference must be FIDs on the same {spectra.shape[:3]} voxels; "
                f"got {'processed spectra' if water.fid is None else water.shape[:3]}"
            )
    arrays = {"mask": mask, **(vars(spectra.corrections) if spectra.corrections else {})}
    for what, values in arrays.items():
        if values is not None and np.shape(values) != spectra.shape[:3]:
            raise InputError(
                f"{name}: {what} must have the shape {spectra.shape[:3]}; got {np.shape(values)}"
            )
        if values is not None and not np.isfinite(values).all():
            raise InputError(f"{name}: {what} must be finite; got NaN or infinity")
    _check_axis(spectra, preparation.ppm)


def within_scan(preparation: Preparation, spectra: Spectra) -> Preparation:
    """The preparation with its preset's ppm range cut to what the scan covers.

    This is for looking at a scan. A range that the user set stays, and a model needs all its own.
    """
    wanted = preparation.ppm
    covered = wanted[(wanted >= spectra.ppm[0]) & (wanted <= spectra.ppm[-1])]
    if preparation.ppm_range or not 2 <= len(covered) < len(wanted):
        return preparation
    return replace(preparation, ppm_range=(float(covered[0]), float(covered[-1])))


def _check_axis(spectra: Spectra, wanted: Array) -> None:
    name, ppm = spectra.name, spectra.ppm
    low, high = ppm[[0, -1]]
    if spectra.fid is not None and high - low > _WIDEST_PPM:
        raise InputError(
            f"{name}: dwell {spectra.dwell:g} s at {spectra.mhz:g} MHz spans {high - low:.0f} ppm; "
            f"expected under {_WIDEST_PPM}. Check their units"
        )
    slack = max(_SLACK_PPM, (high - low) / len(ppm))
    if wanted[0] < low - slack or wanted[-1] > high + slack:
        raise InputError(
            f"{name}: ppm_range is {wanted[0]:g} to {wanted[-1]:g}, "
            f"but the scan covers only {low:.2f} to {high:.2f} ppm"
        )
    if spectra.fid is not None:
        return
    before, after = ppm[:-1], ppm[1:]
    is_gap = after - before > max(_WIDEST_STEP_PPM, 3 * np.median(after - before))
    is_gap &= (after > wanted[0] + slack) & (before < wanted[-1] - slack)
    is_gap &= (before < WATER_PPM - _WATER_CUT_PPM) | (after > WATER_PPM + _WATER_CUT_PPM)
    if is_gap.any():
        raise InputError(
            f"{name}: ppm_range is {wanted[0]:g} to {wanted[-1]:g}, but the spectra have no points "
            f"from {before[is_gap][0]:.2f} to {after[is_gap][0]:.2f} ppm"
        )


def _check_dimensions(spectra: Spectra, name: str) -> None:
    sizes = dict(zip(spectra.dims, spectra.shape[3:], strict=False))
    if apart := {dim: n for dim, n in sizes.items() if n > 1 and dim not in _COMBINED}:
        found = " and ".join(f"{size} along {dim}" for dim, size in apart.items())
        raise UnstatedError(
            f"{name} holds {found}, which must not be averaged; "
            f"choose with select, such as {','.join(f'{dim}=0' for dim in apart)}",
            {f"select.{dim}": [str(i) for i in range(size)] for dim, size in apart.items()},
        )
