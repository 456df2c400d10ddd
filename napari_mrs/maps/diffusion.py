"""An ADC map from diffusion-weighted images."""

from collections.abc import Sequence

import numpy as np

from napari_mrs.data import Volume
from napari_mrs.errors import InputError, Remedy, UnstatedError, about
from napari_mrs.volumes import adc

from .inputs import Image, Select, as_series


def adc_map(
    images: Image | Sequence[Image],
    *,
    b_values: Sequence[float] | None = None,
    select: Select | None = None,
) -> Volume:
    """The apparent diffusion coefficient in 10⁻⁶ mm²/s, from two or more b-values.

    Parameters
    ----------
    images
        A diffusion series, or an image for each b-value.
    b_values
        In s/mm², in the order of the images. By default, those that the files state.
    select
        Which series, if a DICOM folder holds several.
    """
    series = as_series(images, select)
    b_values = series.b_values if b_values is None or not len(b_values) else b_values
    with about(series.name):
        if (count := series.array.shape[3]) < 2:
            raise InputError("ADC needs images at two or more b-values; found one image")
        if not len(b_values):
            message = f"the b-values of the {count} images are not stated"
            raise UnstatedError(message, {"b_values": ()}, Remedy("b_values", "give {}"))
        values = adc(series.array, b_values)
        totals = np.nansum(series.array[::2, ::2], axis=(0, 1, 2), dtype=float)
        stronger = np.subtract.outer(b_values, b_values) >= 200
        if (stronger & (totals[:, None] > 1.05 * totals)).any():
            raise InputError(
                "the signal rises with b, so the b-values are not in the same order as the images"
            )
    header = {**series.header, "b_values": [float(b) for b in b_values]}
    return Volume(
        values,
        series.affine,
        unit="1e-6 mm2/s",
        header=header,
        simulated=series.simulated,
        name="adc",
    )
