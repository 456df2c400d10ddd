"""What the names of classes mean, and their order of severity."""

import re
from collections.abc import Collection, Sequence
from unicodedata import normalize

from napari_mrs.errors import InputError

Names = Sequence[str] | str | None  # of channels or classes: a list, or "a,b"

MAX_CLASSES = 64
GRADE_CLASSES = ("normal", "low", "high")
OUTLINE_CLASSES = ("normal", "tumour")
KNOWN_ORDERS = (GRADE_CLASSES, OUTLINE_CLASSES)  # each from least to most severe


_TUMOUR = "(tumou?r|cancer|lesion|malignan(t|cy))"
_SPELLINGS = {
    "normal": r"normal|healthy|control|benign|background|neg(ative)?|no|none|false|0(\.0)?"
    f"|non? ?{_TUMOUR}|{_TUMOUR} free",
    "low": "low( ?grade)?( glioma)?|lgg",
    "high": "high( ?grade)?( glioma)?|hgg",
    "tumour": rf"{_TUMOUR}|pos(itive)?|yes|true|1(\.0)?",
}


def class_name(label: str) -> str:
    """A class name without regard to letter case and stray spaces."""
    name = " ".join(normalize("NFKC", str(label)).lower().split()).rstrip(".")
    return "tumour" if name == "tumor" else name


def meaning(name: str) -> str | None:
    """The known class that a name spells, as ``healthy`` does ``normal`` and ``hgg`` ``high``."""
    words = re.sub("[-_]", " ", name)
    return next((known for known, form in _SPELLINGS.items() if re.fullmatch(form, words)), None)


def is_normal(name: str) -> bool:
    return meaning(name) == "normal"


def is_tumour(name: str) -> bool:
    return meaning(name) not in (None, "normal")


def given_order(order: Names) -> tuple[str, ...]:
    names = order.split(",") if isinstance(order, str) else order or ()
    if not isinstance(names, list | tuple):
        raise InputError(f"order must list the classes; got {order!r}")
    return tuple(dict.fromkeys(map(class_name, names)))


def ordered_classes(found: Collection[str], order: Names = None) -> tuple[tuple[str, ...], bool]:
    """The classes in order, and whether that order runs from least to most severe."""
    if len(found) > MAX_CLASSES:
        raise InputError(f"there are {len(found)} classes; the limit is {MAX_CLASSES}")
    if given := given_order(order):
        if missing := sorted(set(found) - set(given)):
            raise InputError(f"order must name every class; it lacks {', '.join(missing)}")
        return tuple(name for name in given if name in found), True
    named = {meaning(name): name for name in found}
    for known in KNOWN_ORDERS:
        if len(named) == len(found) and named.keys() <= set(known):
            return tuple(named[name] for name in known if name in named), True
    classes = tuple(sorted(found, key=lambda name: (not is_normal(name), name)))
    return classes, len(classes) == 2 and is_normal(classes[0]) and not is_normal(classes[1])
