"""Reference values of healthy tissue, and the units in which a case is compared with them.

All that these methods know of any organ is here.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from napari_mrs import Array, Channel, InputError, Voxels

from .morphology import volume_ml

TissueName = Literal["auto", "generic", "prostate"]

_PROSTATE_ML = (10, 250)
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

    def lacking_units(self, voxels: Voxels) -> list[str]:
        """The channels that would stand in for a missing mask, if only their units were known."""
        named = [channel for channel in voxels.channels if channel.kind in self.healthy]
        is_needed = voxels.zones is None and len(named) >= _CHANNELS_WITHOUT_MASK
        if not is_needed or self.in_place_of_mask(voxels):
            return []
        return [channel.name for channel in named if channel not in self.references(voxels)]

    def require_units(self, voxels: Voxels) -> None:
        if names := self.lacking_units(voxels):
            raise InputError(
                f"with no mask and no standard unit for {', '.join(names)}, a healthy organ would "
                "pass for tumour; give a mask, or units as in the column headers 'pet [SUV]', "
                "'adc [mm2/s]' and 'ktrans [1/min]'"
            )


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


def choose_tissue(name: TissueName, voxels: Voxels) -> Tissue:
    """The tissue of that name. `voxels` must have been through `with_units`."""
    is_prostate = _could_be_prostate(voxels) if name == "auto" else name == "prostate"
    return PROSTATE if is_prostate else GENERIC


def _could_be_prostate(voxels: Voxels) -> bool:
    """Whether the mask is no larger than a prostate or, with no mask, the images show one."""
    least_ml, most_ml = _PROSTATE_ML
    if voxels.zones is not None:
        return volume_ml(voxels.mask, voxels.spacing) <= most_ml
    if not PROSTATE.in_place_of_mask(voxels):
        return bool(PROSTATE.lacking_units(voxels))  # It cannot be ruled out.
    within_one_sd = np.square(PROSTATE.z_scores(voxels)).mean(axis=0) < 1
    return volume_ml(within_one_sd & voxels.values.all(axis=1), voxels.spacing) >= least_ml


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
