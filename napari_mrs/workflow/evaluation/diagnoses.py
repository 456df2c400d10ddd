"""A case's diagnosis in the words of a model's classes, which need not be the cohort's."""

import re
from collections.abc import Collection, Sequence

from napari_mrs.data.result import GRADE_CLASSES, OUTLINE_CLASSES
from napari_mrs.errors import InputError

from ..cases.classes import is_benign, meaning

_KIND_OF_TUMOUR = re.compile(
    r"(?!no|benign|susp|poss).*((carcin|sarc|gli|blast|cyt|lymph|melan)oma|cancer|metastas[ie]s)"
    r"|gbm|pca|(gleason|isup|(who )?grade) ?[1-9iv].*"
)


def knows_only_tumour(labels: Collection[str], classes: Sequence[str]) -> bool:
    """Whether the cohort says just "tumour" where the model tells kinds, so all count as that."""
    return (
        is_benign(classes[0])
        and "tumour" not in map(meaning, classes)
        and set(map(meaning, labels)) - {"normal"} == {"tumour"}
    )


def as_class(
    label: str | None, outlined: str | None, classes: Sequence[str], order: Sequence[str]
) -> str | None:
    """The class that is right for a case. `outlined` is what its outlines say: normal or tumour.

    A label that is none of them stays as it is, and so is missed, if it is known to be another.
    """
    name = label or outlined
    if name is None or name in classes or not classes:
        return name
    meanings = tuple(map(meaning, classes))
    meant = meaning(name)
    if meanings == OUTLINE_CLASSES:
        meant = _normal_or_tumour(name, order) or outlined
    if meant and meanings.count(meant) == 1:
        return classes[meanings.index(meant)]
    if label is None:
        return None
    if label in order or (meant in GRADE_CLASSES and set(meanings) <= set(GRADE_CLASSES)):
        return label
    raise InputError(
        f"the label {label!r} is none of the method's classes ({', '.join(classes)}); "
        "rename it, or place it among them with --order"
    )


def contradicts(label: str | None, outlined: str | None) -> bool:
    return bool(label and outlined and _normal_or_tumour(label) not in (None, outlined))


def _normal_or_tumour(label: str, order: Sequence[str] = ()) -> str | None:
    if label in order and any(map(is_benign, order)):
        return "normal" if any(map(is_benign, order[order.index(label) :])) else "tumour"
    if is_benign(label):
        return "normal"
    return "tumour" if meaning(label) or _KIND_OF_TUMOUR.fullmatch(label) else None
