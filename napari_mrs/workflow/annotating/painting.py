"""From strokes to a model, again and again: what painting in the viewer runs."""

from typing import Any

import numpy as np

from napari_mrs.data import Case, Model, Volume
from napari_mrs.errors import InputError
from napari_mrs.methods import Method

from ..cases.channels import used_channels
from ..cases.classes import ordered_classes
from ..models import description
from ..steps.fitting import fit
from ..steps.preparing import Extracted, Prepare, extract
from ..steps.sampling import draw, found_classes


class FeatureCache:
    """Keeps the slow steps of the last case, so that a stroke costs only a fit and a prediction."""

    def __init__(self, prepare: Prepare | None = None) -> None:
        self._prepare = prepare
        self._kept: tuple[Any, Volume | None, Extracted] | None = None

    def holds(self, case: Case, method: Method) -> bool:
        if (kept := self._kept) is None or kept[0] != _key(case, method):
            return False
        if kept[1] is None or case.mask is None:
            return kept[1] is case.mask
        same_place = kept[1].grid.matches(case.mask.grid)
        return same_place and np.array_equal(kept[1].array, case.mask.array)

    def extracted(self, case: Case, method: Method) -> Extracted:
        """The features of the case's spectra, or of all its channels."""
        if self._kept is None or not self.holds(case, method):
            self._kept = None  # Free the old before making the new.
            extracted = extract(case, method, used_channels(method, [case]), self._prepare)
            self._kept = _key(case, method), case.mask, extracted
        return self._kept[2]


def _key(case: Case, method: Method) -> Any:
    scans = case.spectra if method.takes == "spectra" else list(case.channels.items())
    return case.name, scans, description(method)


def fit_to_paint(case: Case, extracted: Extracted, method: Method) -> Model:
    """Fit a method to one case, whose truth is what has been painted on it."""
    drawn = draw(case, extracted, method)
    classes = next((truth.classes for truth in case.truth.values()), ())
    lacking = [name for name in classes if name not in found_classes([drawn])]
    # A known scale means the same with a grade missing; a list of the user's own may not.
    enough = len(classes) - len(lacking) >= (2 if ordered_classes(classes)[1] else len(classes))
    if method.labels == "required" and not enough and (classes or not case.truth):
        wanted = " or ".join(lacking) if len(lacking) < len(classes) else "two or more classes"
        raise InputError(f"paint {wanted} on voxels that can be classified")
    return fit(method, [drawn], classes or None)
