"""The steps that the user took on a case's outline, strokes and mask, to undo and redo them."""

from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from napari_mrs.data import Volume

_MOST_STEPS = 200


class PackedLabels:
    """A label image as its runs of equal values, which take kilobytes where it takes megabytes."""

    def __init__(self, labels: Volume) -> None:
        self._order: Literal["F", "C"] = "F" if labels.array.flags.f_contiguous else "C"
        flat = labels.array.ravel(self._order)
        starts = np.flatnonzero(flat[1:] != flat[:-1]) + 1
        self._values = flat[np.r_[0, starts]]
        self._lengths = np.diff(starts, prepend=0, append=flat.size).astype(np.uint32)
        self._shape, self._rest = labels.array.shape, replace(labels, array=np.zeros((1, 1, 1)))

    def unpacked(self) -> Volume:
        array = self._values.repeat(self._lengths).reshape(self._shape, order=self._order)
        return replace(self._rest, array=array)


@dataclass(frozen=True, eq=False)
class Step:
    name: str  # to follow "Undo"
    item: int  # by id
    before: PackedLabels
    after: PackedLabels
    refits: bool  # whether the classifier's map follows it
    note: Any = None  # for the tool that made it, to go on from here


class History:
    """One for all that is drawn on a case, so that undo always takes back the last thing done."""

    def __init__(self) -> None:
        self.done: deque[Step] = deque(maxlen=_MOST_STEPS)
        self.undone: list[Step] = []

    @property
    def last(self) -> Step | None:
        return self.done[-1] if self.done else None

    def add(self, step: Step) -> None:
        self.done.append(step)
        self.undone.clear()

    def undo(self) -> Step | None:
        if step := self.last:
            self.undone.append(self.done.pop())
        return step

    def redo(self) -> Step | None:
        if not self.undone:
            return None
        self.done.append(self.undone.pop())
        return self.last

    def keep_only(self, items: Collection[int]) -> None:
        """Steps on a layer that is gone, or on a scan that was replaced, must not come back."""
        self.done = deque((step for step in self.done if step.item in items), _MOST_STEPS)
        self.undone = [step for step in self.undone if step.item in items]
