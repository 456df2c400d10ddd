"""Reference values of healthy tissue, and the units in which a case is compared with them.

All that these methods know of any organ is here.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from napari_mrs import Array, Channel, Voxels

from .morphology import volume_ml

TissueName = Literal["auto", "generic", "prostate"]

_PROSTATE_ML = (10, 250)  # from the smallest gland to the largest
_CHANNELS_WITHOUT_MASK = 3  # the fewest with reference values that can stand in for a mask


class Quantity(NamedTuple):
    """A kind of channel whose values compare between patients."""

    unit: str
    plausible: tuple[float, float]  # in any organ or tumour
    factors: tuple[float, ...]  # from the units in use; no two make the same value plausible


_QUANTITIES: dict[str | None, Quantity] = {
    "pet": Quantity("SUV", (0.1, 40), (1,)),
    "adc": Quantity("1e-6 mm2/s", (400, 3500), (1, 1e3, 1e6, 1e12)),
    "ktrans": Quantity("1/min", (0.02, 1.2), (1, 60, 1e-3)),
    "kep": Quantity("1/min", (0.08, 4.8), (1, 60, 1e-3)),
}


class Reference(NamedTuple):
    """A quantity in healthy tissue."""

    mean: float
    sd: float  # negative where tumour is low


@dataclass(frozen=True)
class Tissue:
    """What one tissue measures when it is healthy, by the kind of channel."""

    healthy: Mapping[str | None, Reference]

    def references(self, voxels: Voxels) -> dict[Channel, Reference]:
        """The channels that can be compared with this tissue."""
        return {
            channel: reference
            for channel in voxels.channels
            if (reference := self.healthy.get(channel.kind))
            and channel.unit == _QUANTITIES[channel.kind].unit
            and channel.direction == ("high" if reference.sd > 0 else "low")
        }

    def z_scores(self, voxels: Voxels) -> Array:
        """(references, rows): standard deviations from healthy tissue towards tumour."""
        known = self.references(voxels)
        values = voxels.values.T[[channel in known for channel in voxels.channels]]
        for row, (channel, (mean, sd)) in zip(values, known.items(), strict=True):
            plausible = np.clip(row, 0, _QUANTITIES[channel.kind].plausible[1])
            row[:] = np.where(row == 0, 0, (plausible - mean) / sd)  # 0 is a failed fit
        return values

    def in_place_of_mask(self, voxels: Voxels) -> dict[Channel, Reference]:
        """The references that replace the case's own normal range, if it has no mask.

        Against fat and muscle a whole healthy organ stands out. Three quantities can tell it from
        a tumour; with fewer, faint tumours would be lost along with it.
        """
        known = self.references(voxels)
        return known if voxels.zones is None and len(known) >= _CHANNELS_WITHOUT_MASK else {}


# Uptake well above that of blood is suspect in most of the body. ADC and perfusion have no such
# common level: the ADC of a healthy brain is that of prostate cancer.
GENERIC = Tissue({"pet": Reference(2.0, 0.7)})
PROSTATE = Tissue(
    {
        **GENERIC.healthy,
        "adc": Reference(1400, -200),
        "ktrans": Reference(0.15, 0.07),
        "kep": Reference(0.5, 0.2),
    }
)
_URINE: dict[str | None, tuple[float, float]] = {
    "pet": (4, np.inf),
    "adc": (2300, np.inf),
    "ktrans": (0, 0.03),
    "kep": (0, 0.2),
}
# Healthy organs differ on these as much as a tumour does from its own organ.
ORGAN_CONTRASTS = ("adc", "high-b", "dce", "ktrans", "kep")
# Tissue of more volume or a larger cross-section than this holds organs that take up tracer.
TRUNK_ML, TRUNK_CM2 = 12_000, 400
URINE_UPTAKE = 8  # times that of the tissue in view, at least
# The 10th centile of uptake over the 90th. Three real bladders have 0.77 to 0.82, and no sarcoma
# of 27 has over 0.67.
URINE_EVENNESS = 0.72
LEAST_ORGAN_ML = 50  # a nearly empty bladder
BRAIN_ML, BRAIN_SHARE = (900, 1800), 0.25  # and the least share of a scanned head that it fills
LARGEST_TUMOUR_ML = 250  # as in a brain


def choose_tissue(name: TissueName, voxels: Voxels) -> Tissue:
    """The tissue of that name. `voxels` must have been through `with_units`."""
    is_prostate = _could_be_prostate(voxels) if name == "auto" else name == "prostate"
    return PROSTATE if is_prostate else GENERIC


def _could_be_prostate(voxels: Voxels) -> bool:
    """Whether the mask is no larger than a prostate or, with no mask, the images show a pelvis."""
    least_ml, most_ml = _PROSTATE_ML
    if voxels.zones is not None:
        return volume_ml(voxels.mask, voxels.spacing) <= most_ml
    if not (references := PROSTATE.in_place_of_mask(voxels)):
        return False
    # Active tissue in a limb has the values of a prostate too, but no bladder lies beside it.
    gland = np.square(PROSTATE.z_scores(voxels)).mean(axis=0) < 1
    urine = np.ones_like(gland)
    for channel, values in zip(voxels.channels, voxels.values.T, strict=True):
        if channel in references:
            low, high = _URINE[channel.kind]
            gland, urine = gland & (values != 0), urine & (low <= values) & (values <= high)
    return min(volume_ml(rows, voxels.spacing) for rows in (gland, urine)) >= least_ml


def with_units(voxels: Voxels, body: Array) -> Voxels:
    """Convert each quantity with no stated unit, if its values are plausible in just one."""
    channels, factors = list(voxels.channels), np.ones(len(voxels.channels), dtype=np.float32)
    for at, channel in enumerate(voxels.channels):
        if channel.unit is None and (quantity := _QUANTITIES.get(channel.kind)):
            values = voxels.values[body & (voxels.values[:, at] > 0), at]
            typical = np.quantile(values, 0.75) if len(values) else 0
            for factor in quantity.factors:
                if quantity.plausible[0] <= factor * typical < quantity.plausible[1]:
                    channels[at], factors[at] = replace(channel, unit=quantity.unit), factor
    values = voxels.values if (factors == 1).all() else voxels.values * factors
    return replace(voxels, values=values, channels=tuple(channels))
