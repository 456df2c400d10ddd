"""Classes: their order of severity, and the role that each plays.

A class may have any name. Rules go by its role, which a known name implies and `order` can state.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Literal, get_args
from unicodedata import normalize

from napari_mrs.errors import InputError

Names = Sequence[str] | str | None  # of channels or classes: a list, or "a,b"
Role = Literal["normal", "low", "high", "tumour"]  # "tumour" is of any grade
Roles = tuple[Role | None, ...]  # one a class; None for a cluster, or a class with no order

MAX_CLASSES = 64
GRADE_CLASSES = ("normal", "low", "high")
OUTLINE_CLASSES = ("normal", "tumour")
KNOWN_ORDERS = (GRADE_CLASSES, OUTLINE_CLASSES)  # each from least to most severe

_TUMOUR = "(tumou?r|cancer|lesion|malignan(t|cy))"
_SPELLINGS: dict[Role, str] = {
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


def meaning(name: str) -> Role | None:
    """The role that a name implies, as ``healthy`` does ``normal`` and ``hgg`` ``high``."""
    words = re.sub("[-_]", " ", name)
    return next((known for known, form in _SPELLINGS.items() if re.fullmatch(form, words)), None)


def is_normal(name: str) -> bool:
    return meaning(name) == "normal"


def is_cluster(name: str) -> bool:
    """Whether it is the name of a cluster that no label has named."""
    return bool(re.fullmatch(r"cluster \d+", name))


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
            return tuple(named[role] for name in known if (role := meaning(name)) in named), True
    classes = tuple(sorted(found, key=lambda name: (not is_normal(name), name)))
    return classes, len(classes) == 2 and is_normal(classes[0]) and not is_normal(classes[1])


def class_roles(
    classes: Sequence[str], graded: bool, known: Mapping[str, Role] | None = None
) -> Roles:
    """Each class's role: as `known`, as its name implies, or else by its place in the order.

    In an order of severity the first class is normal, as is any before a normal one.
    """
    roles = [(known or {}).get(name) or meaning(name) for name in classes]
    if not graded:
        return tuple(roles)
    last_normal = max((at for at, role in enumerate(roles) if role == "normal"), default=0)
    return tuple(
        role or ("normal" if at <= last_normal else "tumour") for at, role in enumerate(roles)
    )


def given_order(order: Names) -> tuple[str, ...]:
    """The classes that `order` lists."""
    return tuple(_parsed(order))


def given_roles(order: Names) -> dict[str, Role]:
    """The roles that `order` states, as in "grade2=low,grade4=high"."""
    return {name: role for name, role in _parsed(order).items() if role}


def _parsed(order: Names) -> dict[str, Role | None]:
    entries = order.split(",") if isinstance(order, str) else order or ()
    if not isinstance(entries, list | tuple):
        raise InputError(f"order must list the classes; got {order!r}")
    parsed: dict[str, Role | None] = {}
    for entry in map(class_name, entries):
        name, _, word = entry.rpartition("=")
        role = meaning(word.strip()) if name and word.strip() in get_args(Role) else None
        parsed[class_name(name) if role else entry] = role
    return parsed
