"""Array functions that clean and check spectra, each over any leading shape."""

from .baseline import clipped_baseline, mend_first_points, remove_baseline
from .brain.curves import fit_of_voxel
from .brain.own_normal import against_own_normal, lone_naa, most_likely
from .brain.spins import SEQUENCES
from .combine import average_dynamics, coil_weights, combine_coils, correct_eddy_currents
from .concentrations import amounts_in_mm, scaling_in_words
from .ex_vivo import tissue_shift
from .neighbours import in_groups
from .noise import noise_level
from .peaks import PEAKS, fitted_peaks, peak_map, peak_window, signal_map
from .preparation import PRESETS, prepare, prepare_together, preset_for, within_scan
from .preset import Landmark
from .ratios import DETECTED, RATIOS, metabolite_name, ratio_of, ratio_words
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
    "DETECTED",
    "PEAKS",
    "PRESETS",
    "RATIOS",
    "SEQUENCES",
    "Landmark",
    "absorption_phase",
    "against_own_normal",
    "amounts_in_mm",
    "apodise",
    "average_dynamics",
    "clipped_baseline",
    "coil_weights",
    "combine_coils",
    "correct_eddy_currents",
    "entropy_phase",
    "fit_of_voxel",
    "fitted_peaks",
    "in_groups",
    "lone_naa",
    "mend_first_points",
    "metabolite_name",
    "most_likely",
    "noise_level",
    "peak_map",
    "peak_window",
    "prepare",
    "prepare_together",
    "preset_for",
    "ratio_of",
    "ratio_words",
    "remove_baseline",
    "remove_water",
    "rephase",
    "resample",
    "scaling_in_words",
    "shift",
    "signal_map",
    "tilt_phase",
    "tissue_shift",
    "to_spectrum",
    "with_dispersion",
    "within_scan",
]
