"""Which classes are benign, and their order of severity."""

from collections.abc import Collection, Sequence

from napari_mrs.data.case import class_name
from napari_mrs.data.result import KNOWN_ORDERS
from napari_mrs.errors import InputError
from napari_mrs.io.limits import MAX_CLASSES

_BENIGN = ("normal", "healthy", "control", "benign", "background", "negative")


def is_benign(name: str) -> bool:
    return name in _BENIGN


def ordered_classes(
    found: Collection[str], order: Sequence[str] | str | None = None
) -> tuple[tuple[str, ...], bool]:
    """The classes in order, and whether that order runs from least to most severe."""
    if len(found) > MAX_CLASSES:
        raise InputError(f"there are {len(found)} classes; the limit is {MAX_CLASSES}")
    orders: Sequence[Sequence[str]] = KNOWN_ORDERS
    if order:
        given = order.split(",") if isinstance(order, str) else order
        if not isinstance(given, Sequence):
            raise InputError(f"order must list the classes; got {order!r}")
        orders = [list(dict.fromkeys(map(class_name, given)))]
        if missing := sorted(set(found) - set(orders[0])):
            raise InputError(f"order must name every class; it lacks {', '.join(missing)}")
    for known in orders:
        if set(found) <= set(known):
            return tuple(name for name in known if name in found), True
    classes = tuple(sorted(found, key=lambda name: (not is_benign(name), name)))
    return classes, len(classes) == 2 and is_benign(classes[0]) and not is_benign(classes[1])
