"""Noticing that a series lacks its first or last slices, which leave no gap."""

from math import gcd

from napari_mrs.errors import UnstatedError

from .choices import Select
from .frames import Frame, grouped


def check_ends(frames: list[Frame], slices: int, select: Select) -> None:
    """Refuse a block of `slices` if the headers count more, unless the user states that number."""
    if str(select.get("slices", "")).strip() == str(slices):
        return
    series = grouped(frames, lambda frame: frame.text("SeriesInstanceUID")).values()
    reason = f"select says {select['slices']}" if "slices" in select else ""
    if reason := reason or next(filter(None, map(_sign_of_more, series)), ""):
        raise UnstatedError(
            f"a slice is missing at an end: there are {slices}, but {reason}; "
            f"if that is meant, say so with select slices={slices}",
            {"select.slices": [str(slices)]},
        )


def _sign_of_more(frames: list[Frame]) -> str:
    """Whole volumes may be absent, as where each time point has a folder of its own."""
    first, places = frames[0], len({tuple(round(x, 1) for x in f.position) for f in frames})
    # A derived series may keep the counts of its source.
    if not first.text("ImageType").startswith("DERIVED"):
        own = ["PhilipsNumberOfSlices"] if first.made_by("PHILIPS") else []
        if (stated := first.number("NumberOfSlices", *own) or 0) > places:
            return f"the headers count {stated:g}"
        if (stated := first.number("ImagesInAcquisition") or 0) > len(frames) and stated % places:
            return f"the headers count {stated:g} images and {len(frames)} are here"

    numbers = sorted({int(frame.number("InstanceNumber") or 0) for frame in frames})
    if len(numbers) < max(len(frames), 2):
        return ""
    # Where echoes were parted, the numbers go in steps. Far from 1, they count something else.
    step = gcd(*(number - numbers[0] for number in numbers))
    absent = (numbers[-1] - min(numbers[0], 1)) // step + 1 - len(numbers)
    if absent % places and absent < len(numbers) / 2:
        return f"the {len(numbers)} images are numbered {numbers[0]} to {numbers[-1]}"
    return ""
