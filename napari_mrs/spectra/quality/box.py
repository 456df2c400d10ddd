"""The excited box of a grid, and its edge.

Each resonance is excited in a slightly different box, so on one side NAA fades before choline
does, and healthy brain looks like tumour.
"""

import numpy as np

from napari_mrs.data import Array, Grid, LeftOut, Spectra

from ..neighbours import neighbour_sum

_FADED = 0.75  # NAA over choline, as a share of that just inside
_RISEN = 1.2


def box_faults(spectra: Spectra, margin: float) -> dict[LeftOut, Array]:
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


def displaced_rim(region: Array, naa: Array, cho: Array) -> Array:
    """The voxels on the rim of `region` (x, y, z) that show chemical-shift displacement.

    A mask may be the excited box or any other region, so its rim is judged by the signal: against
    the voxels just inside, NAA has faded more than choline, and choline has not risen.
    """
    is_inner = region & (neighbour_sum(~region) == 0)
    inner_naa, inner_cho = (neighbour_sum(np.where(is_inner, peak, 0)) for peak in (naa, cho))
    has_faded = naa * inner_cho < _FADED * cho * inner_naa
    return region & ~is_inner & has_faded & (cho * neighbour_sum(is_inner) < _RISEN * inner_cho)
