"""The structures of a SEG, an RTSTRUCT or a Slicer segmentation, and which make an outline."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from napari_mrs.data import LESION_A_VALUE, STRUCTURES, Array, Grid, Volume
from napari_mrs.progress import checkpoint

from .choices import Option, choose
from .stated import Select

TUMOUR = "tumour"
_TUMOUR_TYPE = re.compile(r"neoplas|tumou?r|lesion|\bmass\b|carcinoma|metasta|cancer", re.I)
_DEFAULT_NAMES = ("", "segment", "seg", "label", "roi", "voi", "structure", "contour", "region")


@dataclass(frozen=True)
class Structure:
    number: int
    name: str
    kind: Hashable  # Structures of one kind, such as several lesions, may make one outline.
    voxels: Callable[[], Array]  # flat indices, with the first axis running fastest


def kind_of(number: int, name: str, coded_type: str = "") -> Hashable:
    """By the meaning of its coded type if that is a tumour, and else by its name less any digits.

    No other code counts: programs give every segment the type Tissue, and organs share a category.
    """
    if _TUMOUR_TYPE.search(coded_type):
        return TUMOUR
    letters = re.sub(r"[\W\d_]", "", name.casefold())
    return number if letters in _DEFAULT_NAMES else (letters, coded_type.casefold())


def draw(structures: Sequence[Structure], grid: Grid, select: Select) -> Volume:
    """The selected structures as labels, or all of them if they are alike and do not overlap."""
    options = [Option(str(one.number), [one], one.name) for one in structures]
    options.append(Option("all", list(structures)))
    if "segment" in select:
        answer = select["segment"]
        whole = any(option.answers_to(answer) for option in options)
        answers = [answer] if whole else str(answer).split("+")
        chosen = [s for one in answers for s in choose("segment", options, {"segment": one})]
    elif len({one.kind for one in structures}) == 1:
        chosen = list(structures)
    else:
        chosen = choose("segment", options, select)

    largest = max((one.number or 1 for one in chosen), key=abs, default=1)
    labels = np.zeros(prod(grid.shape), np.min_scalar_type(largest))
    drawn = []
    for done, one in enumerate(chosen):
        checkpoint("Drawing outlines", done, len(chosen))
        drawn.append((one.voxels(), one.number or largest + 1))
    # The smaller goes on top, so that a lesion shows inside its organ.
    for voxels, number in sorted(drawn, key=lambda pair: -len(pair[0])):
        if "segment" not in select and labels[voxels].any():
            choose("segment", options, select)  # They overlap, so this asks the user.
        labels[voxels] = number
    # Structures that are alike or merely numbered are lesions. Others are the parts of one.
    kinds = {None if isinstance(one.kind, int) else one.kind for one in chosen}
    header = {STRUCTURES: True}
    if len(chosen) > 1 and len(kinds) == 1:
        header[LESION_A_VALUE] = True
    return Volume(labels.reshape(grid.shape, order="F"), grid.affine, header=header)
