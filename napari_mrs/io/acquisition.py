"""What an image's `header` holds of its acquisition, from DICOM or from dcm2niix's sidecar."""

import re
from typing import Any

# The values over those that a Philips scanner measured. It differs from series to series.
GAIN = "philips_gain"


def acquisition(
    modality: str, sequence: str, time_of_day_s: float | None, **numbers: float | None
) -> dict[str, Any]:
    """`numbers` are repetition_time and echo_time in s, flip_deg and tesla."""
    header: dict[str, Any] = {name: round(value, 9) for name, value in numbers.items() if value}
    if re.fullmatch("[A-Z]{2}", modality):
        header["modality"] = modality
    # In Siemens' segmented TurboFLASH, TR is the time of a whole train of pulses.
    if "tfl" in sequence and header.get("repetition_time", 0) > 5 * header.get("echo_time", 0):
        header["pulse_train"] = True
    if time_of_day_s is not None:  # to time frames that come as separate files
        header["time_of_day_s"] = time_of_day_s
    return header
