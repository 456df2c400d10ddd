"""The one reason given for leaving a voxel out: where it lies, or the check that it fails."""

from collections.abc import Mapping

import numpy as np

from napari_mrs.data import Array, Grid, LeftOut, Spectra

from .preset import Preset

_FEWEST_ROWS = 3.5


def left_out(found: Mapping[str, Array], absent: Mapping[LeftOut, Array], preset: Preset) -> Array:
    """The first `LeftOut` that applies to each voxel. `absent` holds those that had no signal."""
    scan = preset.scan
    preparation = preset.preparation
    faults = [*_box_faults(scan, preparation.edge_margin).items(), *preset.outside(found).items()]
    for measure, limit, reason, is_minimum in preset.checks:
        values, most = (
            found[measure],
            getattr(preparation, limit) if isinstance(limit, str) else limit,
        )
        faults.append((reason, ~(values >= most) if is_minimum else values > most))
    if scan.fid is None and "left_out" in scan.maps:
        # Prepared once already: the water, for one, is gone and cannot be judged again.
        before = scan.maps["left_out"]
        faults[:0] = [(LeftOut(code), before == code) for code in np.unique(before[before > 0])]
    reasons = [*absent.items()]
    if corrections := scan.corrections:
        reasons.append((LeftOut.REJECTED_BY_HAND, corrections.keep < 0))
        faults = [(reason, where & (corrections.keep <= 0)) for reason, where in faults]
    codes = np.zeros(scan.shape[:3], np.uint8)
    for reason, where in reversed([*reasons, *faults]):
        codes[where] = reason
    return codes


def _box_faults(spectra: Spectra, margin: float) -> dict[LeftOut, Array]:
    """The voxels outside the stated excited box, and those within `margin` of its faces."""
    if spectra.excited is None or spectra.shape[:3] == (1, 1, 1):
        return {}
    affine = np.eye(4) if spectra.affine is None else spectra.affine
    in_box = Grid(spectra.shape[:3], np.linalg.solve(spectra.excited, affine))
    centres = np.abs(in_box.to_ras(np.moveaxis(np.indices(in_box.shape), 0, -1)))
    steps = np.abs(in_box.voxel_to_ras[:3, :3])
    is_encoded = np.array(in_box.shape) > 1
    # Across a slab of a few slices, most would go. There the signal alone tells of displacement.
    is_thick = is_encoded[steps.argmax(1)] & (steps.max(1) < 1 / _FEWEST_ROWS)
    is_past = centres + steps @ is_encoded / 2 > 0.5 - margin + 1e-4
    return {
        LeftOut.OUTSIDE_EXCITED_BOX: (centres > 0.5).any(-1),
        LeftOut.EDGE_OF_EXCITED_BOX: (is_past & is_thick).any(-1),
    }
