"""The sizes past which input is refused, from its header and before anything is decoded."""

from collections.abc import Sequence
from math import prod

from napari_mrs.errors import InputError

MAX_DECODED_BYTES = 8 * 2**30
MAX_POINTS = 2**20
MAX_TABLE_BYTES = 256 * 2**20
MAX_CASES = 100_000
MAX_FOLDS_TIMES_CASES = 10**7
MAX_ARCHIVE_MEMBERS = 100_000


def check_size(shape: Sequence[int], item_bytes: int) -> None:
    """Refuse an array that a header announces, if it is empty or too large to decode."""
    size = " × ".join(map(str, shape))
    if min(shape, default=0) < 1:
        raise InputError(f"the header gives an empty array of {size}")
    if (decoded := prod(map(int, shape)) * item_bytes) > MAX_DECODED_BYTES:
        raise InputError(
            f"the header gives {size} values, or {decoded / 2**30:.0f} GiB; "
            f"the limit is {MAX_DECODED_BYTES // 2**30} GiB"
        )
