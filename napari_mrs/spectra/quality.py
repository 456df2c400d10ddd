"""The checks that hold for any tissue, and the one reason given for leaving a voxel out."""

from collections.abc import Mapping

import numpy as np

from napari_mrs.data import Array, Grid, LeftOut, Preparation, Spectra

from .preset import Preset


def left_out(found: Mapping[str, Array], absent: Mapping[LeftOut, Array], preset: Preset) -> Array:
    """The first `LeftOut` that applies to each voxel. `absent` holds those that had no signal."""
    scan = preset.scan
    faults = preset.faults(found, _general_faults(found, scan, preset.preparation))
    if scan.fid is None and "left_out" in scan.maps:
        # Prepared once already: the water, for one, is gone and cannot be judged again.
        before = scan.maps["left_out"]
        for reason in map(LeftOut, np.unique(before[before > 0])):
            faults[reason] = faults.get(reason, False) | (before == reason)
    reasons = [*absent.items()]
    if corrections := scan.corrections:
        reasons.append((LeftOut.REJECTED_BY_HAND, corrections.keep < 0))
        faults = {reason: where & (corrections.keep <= 0) for reason, where in faults.items()}
    codes = np.zeros(scan.shape[:3], np.uint8)
    for reason, where in reversed([*reasons, *faults.items()]):
        codes[where] = reason
    return codes


def _general_faults(
    found: Mapping[str, Array], scan: Spectra, limits: Preparation
) -> dict[LeftOut, Array]:
    """The voxels (x, y, z) that fail each check, in the order in which the reasons are given."""
    return _box_faults(scan, limits.edge_margin) | {
        LeftOut.RESIDUAL_WATER: found["water"] > limits.max_water,
        LeftOut.LOW_SNR: ~(found["snr"] >= limits.min_snr),
    }


def _box_faults(spectra: Spectra, margin: float) -> dict[LeftOut, Array]:
    """The voxels outside the header's excited box, and those within `margin` of its faces."""
    if spectra.excited is None or spectra.affine is None or spectra.shape[:3] == (1, 1, 1):
        return {}
    in_box = Grid(spectra.shape[:3], np.linalg.solve(spectra.excited, spectra.affine))
    centres = np.abs(in_box.to_ras(np.moveaxis(np.indices(in_box.shape), 0, -1)))
    steps = np.abs(in_box.voxel_to_ras[:3, :3])
    # Across a single slice the box is the voxel, and it has no edge to avoid.
    is_encoded = np.array(in_box.shape) > 1
    is_past = centres + steps @ is_encoded / 2 > 0.5 - margin + 1e-4
    return {
        LeftOut.OUTSIDE_EXCITED_BOX: (centres > 0.5).any(-1),
        LeftOut.EDGE_OF_EXCITED_BOX: (is_past & is_encoded[steps.argmax(1)]).any(-1),
    }
