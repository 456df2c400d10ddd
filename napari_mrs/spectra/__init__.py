"""Array functions that clean and check spectra, each over any leading shape."""

from .baseline import clipped_baseline, mend_first_points, remove_baseline
from .brain.own_normal import against_own_normal, lone_naa
from .combine import average_dynamics, coil_weights, combine_coils, correct_eddy_currents
from .ex_vivo import tissue_shift
from .neighbours import in_groups
from .noise import noise_level
from .peaks import PEAKS, peak_map, peak_window, signal_map
from .preparation import PRESETS, prepare, preset_for, within_scan
from .preset import Landmark
from .transform import (
    absorption_phase,
    apodise,
    entropy_phase,
    rephase,
    resample,
    shift,
    tilt_phase,
    to_spectrum,
    with_dispersion,
)
from .water import remove_water

__all__ = [
    "PEAKS",
    "PRESETS",
    "Landmark",
    "absorption_phase",
    "against_own_normal",
    "apodise",
    "average_dynamics",
    "clipped_baseline",
    "coil_weights",
    "combine_coils",
    "correct_eddy_currents",
    "entropy_phase",
    "in_groups",
    "lone_naa",
    "mend_first_points",
    "noise_level",
    "peak_map",
    "peak_window",
    "prepare",
    "preset_for",
    "remove_baseline",
    "remove_water",
    "rephase",
    "resample",
    "shift",
    "signal_map",
    "tilt_phase",
    "tissue_shift",
    "to_spectrum",
    "with_dispersion",
    "within_scan",
]
