"""What absolute values say, where a case's own tissue cannot be trusted to be normal."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from napari_mrs import Array, Channel, InputError, Voxels


class Measure(NamedTuple):
    unit: str
    level: float  # of a healthy gland
    spread: float  # its standard deviation, negative where tumour is low
    typical: tuple[float, float]  # what any organ or tumour may have
    factors: tuple[float, ...]  # from the units in use; no two lead one value into `typical`


_MEASURES: dict[str | None, Measure] = {
    "pet": Measure("SUV", 2.0, 0.7, (0.1, 40), (1,)),
    "adc": Measure("1e-6 mm2/s", 1400, -200, (400, 3500), (1, 1e3, 1e6, 1e12)),
    "ktrans": Measure("1/min", 0.15, 0.07, (0.02, 1.2), (1, 60, 1e-3)),
    "kep": Measure("1/min", 0.5, 0.2, (0.08, 4.8), (1, 60, 1e-3)),
}


def with_units(voxels: Voxels, tissue: Array) -> Voxels:
    """Convert each measure with no stated unit, if its values are plausible in just one."""
    channels, factors = list(voxels.channels), np.ones(len(voxels.channels), dtype=np.float32)
    for at, channel in enumerate(voxels.channels):
        if channel.unit is None and (measure := _MEASURES.get(channel.kind)):
            values = voxels.values[tissue & (voxels.values[:, at] > 0), at]
            typical = np.quantile(values, 0.75) if len(values) else 0
            for factor in measure.factors:
                if measure.typical[0] <= factor * typical < measure.typical[1]:
                    channels[at], factors[at] = replace(channel, unit=measure.unit), factor
    values = voxels.values if (factors == 1).all() else voxels.values * factors
    return replace(voxels, values=values, channels=tuple(channels))


def measures(voxels: Voxels) -> dict[Channel, Measure]:
    """The channels that can be held against a healthy gland."""
    return {
        channel: measure
        for channel in voxels.channels
        if (measure := _MEASURES.get(channel.kind))
        and channel.unit == measure.unit
        and channel.direction == ("high" if measure.spread > 0 else "low")
    }


def standing_in(voxels: Voxels) -> dict[Channel, Measure]:
    """The ranges to go by in place of the case's own, where no mask says what is normal.

    Against fat and muscle a whole healthy gland stands out. Three absolute measures can tell it
    from a tumour; with fewer, faint tumours would be lost along with it.
    """
    known = measures(voxels)
    return known if voxels.zones is None and len(known) >= 3 else {}


def require_normal_tissue(voxels: Voxels) -> None:
    """Refuse channels that need `standing_in` and cannot use it."""
    named = [c for c in voxels.channels if c.kind in _MEASURES]
    if voxels.zones is None and len(named) >= 3 and not standing_in(voxels):
        names = ", ".join(c.name for c in named if c not in measures(voxels))
        raise InputError(
            f"with no mask and no standard unit for {names}, a healthy organ would pass for "
            "tumour; give a mask, or units as in the column headers 'pet [SUV]', 'adc [mm2/s]' "
            "and 'ktrans [1/min]'"
        )


def departures(voxels: Voxels) -> Array:
    """(measures, rows): standard deviations from a healthy gland towards tumour."""
    known = measures(voxels)
    values = voxels.values.T[[channel in known for channel in voxels.channels]]
    for row, measure in zip(values, known.values(), strict=True):
        plausible = np.clip(row, 0, measure.typical[1])
        row[:] = np.where(row == 0, 0, (plausible - measure.level) / measure.spread)  # 0 is no fit
    return values
