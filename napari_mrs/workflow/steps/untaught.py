"""Brain spectra of a tissue for which a model has no class, and which it would misname."""

from collections.abc import Sequence
from dataclasses import replace

from napari_mrs.data import Prediction

from ..cases.classes import meaning
from .preparing import Prepared

# The map that is over 1 in the tissue, the classes that cannot hold it, and the doubt.
_TISSUES = (
    (
        "naa_ratio",
        {"low", "high", "tumour"},
        "look like healthy brain, for which there is no class",
    ),
    ("lipid_ratio", {"normal", "low"}, "look like necrosis, for which there is no class"),
)


def doubting_untaught(found: Prediction, classes: Sequence[str], prepared: Prepared) -> Prediction:
    for ratio, without_it, doubt in _TISSUES:
        if ratio in prepared.maps and without_it.issuperset(map(meaning, classes)):
            rows = prepared.maps[ratio][prepared.voxels.mask] > 1
            if rows.any():
                known = False if found.unfamiliar is None else found.unfamiliar
                found = replace(found, unfamiliar=rows | known, doubt=doubt)
    return found
