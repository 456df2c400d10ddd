"""What the user draws on the open case: the outline, the strokes and the mask.

Every edit, by brush, tool or script, ends here as one step that is saved and can be undone.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from napari_mrs.annotation import (
    as_outline,
    axis_along,
    blank_labels,
    blank_outline,
    class_names,
    fill_closed_by_stroke,
    lesion_classes,
    with_class,
    with_classes,
)
from napari_mrs.data import GRADE_CLASSES, OUTLINE_CLASSES, Spectra, Volume, class_name
from napari_mrs.errors import InputError

from .autosave import load_labels
from .case import DRAWN_ROLES, Item, ItemRole, OpenCase, labels_item
from .history import PackedLabels, Step

if TYPE_CHECKING:
    from .session import Session


class Drawings:
    def __init__(self, session: "Session") -> None:
        self._session = session
        self._committed: dict[int, Volume] = {}  # each drawn item as of its last finished edit
        self._is_drawn: WeakKeyDictionary[Volume, bool] = WeakKeyDictionary()  # of those

    @property
    def _case(self) -> OpenCase:
        return self._session.case

    @property
    def classes_to_paint(self) -> tuple[str, ...]:
        if strokes := self._case.latest("strokes"):
            return strokes.classes
        return self._session.classes or (GRADE_CLASSES if self._case.spectra else OUTLINE_CLASSES)

    def start_strokes(self, classes: Sequence[str] | str) -> Item:
        """The case's strokes under these classes. They are blank if there were none."""
        item = self._case.latest("strokes") or self._load_from_cohort("strokes")
        item = item or self.set_labels("strokes", blank_labels(self._scan_to_paint_on(), classes))
        if class_names(classes) != item.classes:
            renamed = with_classes(item.volume, classes)
            if item.array.any():
                return self.edit(item, renamed, "change of classes")
            return self._put(item, renamed)
        return item

    def accept_as_strokes(self, labels: Volume) -> None:
        """One step, which the classifier does not follow: it would learn its own map."""
        with self._session.changing():
            item = self._case.latest("strokes") or self.start_strokes(labels.classes)
            self.commit_new()
            self.edit(item, labels, "acceptance", refits=False)

    def start_mask(self) -> Item:
        """The case's mask. It is blank if there was none."""
        if item := self._case.latest("mask") or self._load_from_cohort("mask"):
            return item
        grid = (self._case.spectra or self._scan_to_paint_on()).grid
        blank = Volume(np.zeros(grid.shape, dtype=np.uint8), grid.affine, name="mask")
        return self.set_labels("mask", blank)

    def start_outline(self) -> Item:
        """The case's outline. It is blank if there was none, which is not yet a finding."""
        item = self._case.latest("outline") or self._load_from_cohort("outline")
        return item or self.start_blank_outline()

    def with_lesion_class(self, name: str | None) -> Item:
        """The outline, with a class among its own. That changes no voxel, and so is no step."""
        item = self.start_outline()
        if name is None or class_name(name) in item.classes:
            return item
        labels = self._committed[item.id]
        classes = lesion_classes(with_class(as_outline(labels), name)[0])
        return self._put(item, replace(labels, classes=(labels.classes[0], *classes)))

    def start_blank_outline(self, classes: tuple[str, ...] = ()) -> Item:
        blank = blank_outline(self._session.images_to_outline())
        classes = classes or (OUTLINE_CLASSES[0], *lesion_classes(blank))
        return self.set_labels("outline", replace(blank, classes=classes, header={}))

    def set_labels(self, role: ItemRole, labels: Volume) -> Item:
        """Make `labels` the case's outline, strokes or mask. An edit then saves them."""
        return self._replace_labels(labels_item(role, role, labels))

    def restore_labels(self) -> None:
        """Bring back what was last saved for this scan, in place of nothing that is drawn."""
        roles = [role for role in DRAWN_ROLES if role == "mask" or not self.unless_blank(role)]
        if not (stored := load_labels(folder, *roles) if (folder := self._case.folder) else []):
            raise InputError("no strokes or outline are stored for this scan")
        for item in stored:
            self._replace_labels(item)

    def edit(
        self, item: Item, labels: Volume, name: str, refits: bool = True, note: object = None
    ) -> Item:
        """Make a drawn item hold `labels`, as one step. They must not be written to afterwards."""
        before, last = self._committed[item.id], self._case.history.last
        packed = last.after if last and last.item == item.id else PackedLabels(before)
        refits = refits and item.role != "outline"
        self._case.history.add(Step(name, item.id, packed, PackedLabels(labels), refits, note))
        return self._save(item, labels, refits)

    def is_edited(self, item: Item) -> bool:
        """Whether a brush or a script has written into its array since its last step."""
        committed = self._committed.get(item.id)
        is_same_shape = committed is not None and committed.array.shape == item.array.shape
        return bool(committed and is_same_shape and not np.array_equal(item.array, committed.array))

    def edited(self, item: Item) -> None:
        """Make a step of what was written into an item's array. A closed ring is filled."""
        after, is_outline = item.volume, item.role == "outline"
        if is_outline:  # The eraser leaves normal tissue, and so does a first stroke all round it.
            np.maximum(after.array, 1, out=after.array)
        if item.role != "strokes" and after.affine is not None:
            before = np.maximum(self._committed[item.id].array, is_outline)
            axis = axis_along(after.grid, self._session.plane[1]) if self._session.plane else 2
            fill_closed_by_stroke(before, after.array, axis, int(is_outline))
        self.edit(item, after, "stroke")

    def undo(self) -> None:
        """Take back the last step on the outline, the strokes or the mask, if there is one."""
        if step := self._case.history.undo():
            self._save(self._case.by_id[step.item], step.before.unpacked(), step.refits)

    def redo(self) -> None:
        if step := self._case.history.redo():
            self._save(self._case.by_id[step.item], step.after.unpacked(), step.refits)

    def _save(self, item: Item, labels: Volume, refits: bool) -> Item:
        if folder := self._case.folder:
            self._session.autosave.save_labels(item, folder, self._committed[item.id], labels)
        self._session.painted.emit(item := self._put(item, labels))
        if refits:
            self._session.training_changed.emit()
        return item

    def _put(self, item: Item, labels: Volume) -> Item:
        """In place if that can be, which spares the layer and the docks an update."""
        self._committed[item.id] = labels
        is_alike = labels.classes == item.classes and labels.array.dtype == item.array.dtype
        if is_alike and labels.grid.matches(item.value.grid):
            np.copyto(item.array, labels.array)
        else:
            array = labels.array.copy("K")
            item = replace(item, value=replace(labels, array=array), array=array)
            self._session.update(item)
        return item

    def commit_new(self) -> None:
        """Take in the drawn items that have come, and forget those that have gone."""
        drawn = {item.id: item for item in self._case.items(*DRAWN_ROLES)}
        self._committed = {
            key: self._committed.get(key) or item.volume for key, item in drawn.items()
        }
        self._case.history.keep_only(drawn)
        self._session.autosave.keep_only(self._session.items)

    def unless_blank(self, role: ItemRole) -> Volume | None:
        labels = self._committed.get(item.id) if (item := self._case.latest(role)) else None
        if labels and labels not in self._is_drawn:
            self._is_drawn[labels] = bool(labels.array.max())
        return labels if labels and self._is_drawn[labels] else None

    def _replace_labels(self, item: Item) -> Item:
        return self._session.attach([item], replacing=self._case.items(item.role)[-1:])[0]

    def _load_from_cohort(self, role: ItemRole) -> Item | None:
        """A cohort's annotation outlives its layer, and a blank one must not be saved over it."""
        stored = load_labels(folder, role) if (folder := self._case.cohort_folder) else []
        return self._replace_labels(*stored) if stored else None

    def _scan_to_paint_on(self) -> Spectra | Volume:
        if (scan := self._case.scan_to_paint_on) is None:
            raise InputError("there is nothing to paint on; open spectra or an image first")
        return scan
