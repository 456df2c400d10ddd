"""The `cni` method: how far each voxel's choline lies above the grid's own normal line."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple, Self

import numpy as np
import scipy

from napari_mrs import Array, InputError, Method, Plot, Prediction, Samples, Series, Voxels
from napari_mrs.spectra import DETECTED, in_groups

# Molar tCho/tNAA. Adult brain is near 0.2 as a whole, and under 0.5 in every part.
_STEEPEST_LINE, _HIGHEST_NORMAL = 0.35, 0.5
_WIDEST_SPREAD = 2  # of that ratio in one healthy brain, over its lower quartile
_FEWEST_NORMAL = 8
_OUTLIER = 2.5  # standard deviations
_SURE = DETECTED / 2**0.5  # deviations of the fit, in each of the two voxels that a tumour needs
_NECROTIC_LIPID = 6  # protons of lipid for each molecule of NAA, which has three at 2 ppm

_NO_LINE = (
    "cannot be compared with normal brain in the same scan. The index needs a grid with "
    f"{_FEWEST_NORMAL} or more normal voxels. Read tCho/tNAA in the table, or apply a trained model"
)
_UNSURE = "have raised tCho/tNAA or the lipid of necrosis, but not enough to be sure of a tumour"


class _Columns(NamedTuple):
    """The features. Amounts are shares of their median in normal brain, so the line is y = x."""

    naa: Array
    choline: Array
    scatter: Array  # of normal choline about the line; 0 if there is no line
    cni: Array
    excess: Array  # of choline over the most that is healthy, in deviations of the fit
    is_necrotic: Array


@dataclass
class CholineToNaaIndex(Method):
    """Choline against NAA, compared with the grid's own normal brain. It needs no labels.

    Parameters
    ----------
    limit
        The index above which a voxel is abnormal, in standard deviations of normal brain.
    times_normal
        Part of a tumour must have this many times the grid's normal tCho/tNAA. Healthy brain
        varies from place to place, and one voxel in forty passes the limit by chance.
    """

    name = "cni"
    takes = "spectra"
    labels = "unused"
    learns = False
    classes = ("normal", "tumour")
    index_meaning = (
        "CNI, the choline-to-NAA index, is how far a voxel's choline exceeds what its NAA predicts "
        "in this patient's normal brain, in standard deviations."
    )

    limit: Annotated[float, {"min": 0.5, "max": 20}] = 2.0
    times_normal: Annotated[float, {"min": 1, "max": 10}] = 2.0

    def features(self, voxels: Voxels) -> Array:
        found = voxels.metabolites
        if not {"tnaa", "tcho"} <= found.keys():
            raise InputError("cni needs fitted NAA and choline, so brain spectra and that preset")
        naa, naa_sd, choline, choline_sd = (
            found[key].astype(float) for key in ("tnaa", "tnaa_sd", "tcho", "tcho_sd")
        )
        lipid = found.get("lipid", 0) - DETECTED * found.get("lipid_sd", 0)
        is_necrotic = lipid > _NECROTIC_LIPID * naa
        normal = _normal_voxels(naa, choline, (naa > DETECTED * naa_sd) & ~is_necrotic)
        if not normal.any():
            return np.zeros((len(naa), len(_Columns._fields)))

        slope, scatter = _line(naa[normal], choline[normal])
        # The scatter holds the usual noise. A voxel with more must rise further.
        noise = choline_sd**2 + (slope * naa_sd) ** 2
        extra = (noise - np.median(noise[normal])).clip(0)
        index = (choline - slope * naa) / np.sqrt(scatter**2 + extra)
        most = self.times_normal * slope
        excess = (choline - most * naa) / np.hypot(choline_sd, most * naa_sd)
        level = np.median(naa[normal])
        scatters = np.full(len(naa), scatter / (slope * level))
        return np.column_stack(
            _Columns(naa / level, choline / (slope * level), scatters, index, excess, is_necrotic)
        )

    def fit(self, samples: Samples) -> Self:
        """There is nothing to learn: each grid is its own control."""
        return self

    def predict(self, features: Array) -> Prediction:
        rows = _Columns(*features.T)
        has_line = rows.scatter > 0
        tumour = _above(np.minimum(rows.cni - self.limit, rows.excess - _SURE))
        maps = {"cni": np.where(has_line, rows.cni, np.nan)}
        return Prediction(tumour, maps, ~has_line, "" if has_line.all() else _NO_LINE)

    def refine(self, prediction: Prediction, voxels: Voxels) -> Prediction:
        """A tumour starts from adjoining sure voxels, and takes in its margin and its necrosis."""
        rows = _Columns(*voxels.values.T)
        if not rows.scatter.all():
            return prediction
        is_sure, is_necrotic = prediction.probabilities[:, 1] > 0.5, rows.is_necrotic > 0
        # Bright normal voxels scatter most, so the margin's ratio must be raised too.
        is_raised = (rows.cni > self.limit) & (rows.choline > self.times_normal**0.5 * rows.naa)

        def grouped(flags: Array) -> Array:
            return in_groups(voxels.image(flags, False))[voxels.mask]

        cores = is_sure & grouped(is_sure | is_necrotic)
        is_tumour = scipy.ndimage.binary_propagation(
            voxels.image(cores, False), mask=voxels.image(is_sure | is_raised | is_necrotic, False)
        )[voxels.mask]
        margin = np.maximum(rows.cni - self.limit, DETECTED * is_necrotic)
        probabilities = np.where(is_tumour[:, None], _above(margin), prediction.probabilities)
        is_suspect = is_necrotic | grouped(is_necrotic | (rows.excess > 0))
        doubtful = ~is_tumour & is_suspect & ~is_sure
        return replace(prediction, probabilities=probabilities, unfamiliar=doubtful, doubt=_UNSURE)

    def explain(self, values: Array, features: Array, classes: Sequence[str]) -> Plot | None:
        voxel = _Columns(*features)
        if not voxel.scatter:
            return None
        naa = np.array([0, max(1.5, float(voxel.naa))])
        series = [
            Series(naa, naa, "normal"),
            Series(naa, naa + self.limit * voxel.scatter, f"index of {self.limit:g}"),
            Series(naa, self.times_normal * naa, f"{self.times_normal:g} × the normal ratio"),
            Series([voxel.naa], [voxel.choline], "this voxel", "points"),
        ]
        return Plot(f"Index {voxel.cni:.1f}", series, "tNAA over normal", "tCho over normal")


def _normal_voxels(naa: Array, choline: Array, is_brain: Array) -> Array:
    """Those left when the outliers above the line are dropped in turn; none if too few are normal.

    It starts from the ratios of healthy brain, so that a large tumour cannot set the line.
    """
    normal = is_brain & (choline < _HIGHEST_NORMAL * naa)
    if normal.any():  # A tumour's margin would widen the scatter until it hid the tumour.
        normal &= choline < _WIDEST_SPREAD * np.quantile(choline[normal] / naa[normal], 0.25) * naa
    while normal.sum() >= _FEWEST_NORMAL:
        slope, scatter = _line(naa[normal], choline[normal])
        outliers = normal & (choline - slope * naa > _OUTLIER * scatter)
        if not outliers.any():
            return normal & (0 < slope < _STEEPEST_LINE) & (scatter > 0)
        normal &= ~outliers
    return np.zeros_like(normal)


def _line(naa: Array, choline: Array) -> tuple[float, float]:
    """The slope of a line through zero, as coil and partial volume scale both, and its scatter."""
    slope = naa @ choline / (naa @ naa)
    return slope, float(np.sqrt(np.sum((choline - slope * naa) ** 2) / (len(naa) - 1)))


def _above(deviations: Array) -> Array:
    """The probabilities of normal and tumour, for a measure so many deviations past its limit."""
    tumour = scipy.special.ndtr(deviations)
    return np.column_stack([1 - tumour, tumour])
