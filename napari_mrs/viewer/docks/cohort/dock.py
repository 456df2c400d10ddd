"""The list of cases, and moving through it."""

from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import napari.viewer
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QListWidget

from napari_mrs.annotation import Annotations
from napari_mrs.batch import cohort_in
from napari_mrs.data import Cohort
from napari_mrs.errors import InputError
from napari_mrs.io import read_cohort
from napari_mrs.viewer.actions.annotating import stored_contents
from napari_mrs.viewer.actions.cohort import code_for, put_case, scan_contents
from napari_mrs.viewer.layers.content import Content
from napari_mrs.viewer.state.workspace import workspace
from napari_mrs.viewer.widgets.controls import (
    TABLES,
    Dock,
    button,
    copy_python_button,
    file_to_open,
    folder_to_use,
    row,
    rule,
    stack,
    words,
)
from napari_mrs.viewer.widgets.work import Progress, Runner, report, reported

from .scoring import Scoring

_TO_DO, _STARTED, _DONE = "○", "◐", "●"


class CohortDock(Dock):
    """Open a cohort, and go from case to case with Page Down and Page Up."""

    def __init__(self, viewer: "napari.viewer.Viewer") -> None:
        super().__init__()
        space = self.space = workspace(viewer)
        self.runner = Runner(self, space)
        self._reader = ThreadPoolExecutor(1, "napari-mrs read ahead")
        self._ahead: dict[str, Future[list[Content]]] = {}
        self._marks: dict[str, str] = {}

        self.summary = words("Open a cohort table, or a folder with a subfolder for each case.")
        self.cases = QListWidget()
        self.cases.setUniformItemSizes(True)
        self.cases.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # or it would take the page keys
        self.cases.clicked.connect(reported(lambda: self.go_to(self.cases.currentRow())))
        self.previous = button("Previous", partial(self.step, -1), "Page Up")
        self.next = button("Next", partial(self.step, 1), "Page Down")
        self.finish = button("Done", self.toggle_done, "Mark it done and go on: Shift + Page Down")
        self.scoring = Scoring(space)
        self.copy_python = copy_python_button(space)
        stack(
            self,
            row(button("Open table…", self._ask_table), button("Open folder…", self._ask_folder)),
            self.summary,
            self.cases,
            row(self.previous, self.next, self.finish),
            rule(),
            self.scoring,
            row(Progress(self.runner, self.scoring.runner), self.copy_python),
        ).setContentsMargins(6, 2, 6, 4)

        keys = {"PageUp": self.previous, "PageDown": self.next, "Shift-PageDown": self.finish}
        for key, pressed in keys.items():
            space.viewer.bind_key(key, lambda _, b=pressed: b.click(), overwrite=True)
            self.closed.connect(lambda key=key: space.viewer.bind_key(key, None, overwrite=True))
        self.listen(space.painted, self._on_painted)
        if space.annotations:  # The dock was closed and opened again.
            self.open(space.annotations.cohort, space.annotations.folder)

    def open(self, source: Path | Cohort, folder: Path | None = None) -> None:
        """Open a table or a folder of cases, at the first case that is not done.

        Annotations go in `folder`, by default beside the table.
        """

        def work() -> tuple[Annotations, dict[str, str], tuple[str, ...]]:
            cohort = source
            if not isinstance(cohort, Cohort):
                cohort = cohort_in(cohort) if cohort.is_dir() else read_cohort(cohort)
            annotations = Annotations.of(cohort, folder)
            marks = {entry.name: _mark(annotations, entry.name) for entry in cohort}
            return annotations, marks, annotations.classes()

        self.runner.run(work, lambda found: self._list(*found))

    def step(self, by: int) -> None:
        at = self.cases.currentRow() + by
        if self.space.annotations and not 0 <= at < self.cases.count():
            raise InputError(f"this is the {'first' if by < 0 else 'last'} case")
        self.go_to(at)

    def go_to(self, at: int) -> None:
        annotations = self._annotations()
        entry, *following = annotations.cohort[at : at + 2]
        self.cases.setCurrentRow(at)
        reading = self._ahead.pop(entry.name, None)

        def work() -> list[Content]:
            scans = reading.result() if reading else scan_contents(entry)
            return scans + stored_contents(annotations.folder_of(entry.name))

        def show(contents: list[Content]) -> None:
            put_case(self.space, annotations, entry.name, contents)
            self._ahead = {e.name: self._reader.submit(scan_contents, e) for e in following}
            self._label_done()
            self.space.record(
                f"annotations = {code_for(annotations)}",
                f"mrs.viewer.open_case(viewer, annotations, {entry.name!r})",
            )

        def failed(error: BaseException) -> None:
            # The case before must not stay in view under this one's name.
            put_case(self.space, annotations, entry.name, [])
            report(error)

        self.runner.run(work, show, failed)

    def toggle_done(self) -> None:
        """Mark the case that is shown as done and go on, or take the mark off again."""
        annotations, name = self._annotations(), self._shown()
        if name is None or self.runner.busy:
            raise InputError("no case of the cohort is shown yet")
        done = self._marks[name] != _DONE
        annotations.mark(name, done)
        self._set_mark(name, _mark(annotations, name))
        self.space.record(f"{code_for(annotations)}.mark({name!r}, {done})")
        if done and self.cases.currentRow() + 1 < self.cases.count():
            self.step(1)

    def _annotations(self) -> Annotations:
        if self.space.annotations is None:
            raise InputError("open a cohort table or a folder of cases first")
        return self.space.annotations

    def _shown(self) -> str | None:
        visit, annotations = self.space.visit, self.space.annotations
        ours = visit and annotations and visit.folder == annotations.folder_of(visit.name)
        return visit.name if visit and ours else None

    def _list(
        self, annotations: Annotations, marks: dict[str, str], classes: tuple[str, ...]
    ) -> None:
        if not annotations.writable:
            title = f"{annotations.folder.parent} is read-only. Where shall annotations go?"
            if folder := folder_to_use(self, title):
                self.open(annotations.cohort, folder)
            return
        self.space.annotations, self._marks, self._ahead = annotations, marks, {}
        self.space.classes = classes or self.space.classes
        self.cases.clear()
        self.cases.addItems([f"{mark}  {name}" for name, mark in marks.items()])
        self._summarise()
        self.go_to(next((at for at, mark in enumerate(marks.values()) if mark != _DONE), 0))

    def _on_painted(self) -> None:
        if (name := self._shown()) and self._marks[name] == _TO_DO:
            self._set_mark(name, _STARTED)

    def _set_mark(self, name: str, mark: str) -> None:
        self._marks[name] = mark
        self.cases.item(list(self._marks).index(name)).setText(f"{mark}  {name}")
        self._summarise()
        self._label_done()

    def _label_done(self) -> None:
        self.finish.setText("Not done" if self._marks.get(self._shown() or "") == _DONE else "Done")

    def _summarise(self) -> None:
        marks, folder = list(self._marks.values()), self._annotations().folder
        counts = {_DONE: "done", _STARTED: "started", _TO_DO: "to do"}
        tally = "   ".join(f"{mark} {marks.count(mark)} {word}" for mark, word in counts.items())
        self.summary.setText(f"{tally}\nStrokes save themselves in {folder.name}")
        self.summary.setToolTip(str(folder))

    def _ask_table(self) -> None:
        if table := file_to_open(self, "Open a cohort table", TABLES):
            self.open(table)

    def _ask_folder(self) -> None:
        if folder := folder_to_use(self, "Open a folder of cases"):
            self.open(folder)


def _mark(annotations: Annotations, name: str) -> str:
    return (
        _DONE if annotations.is_done(name) else _STARTED if annotations.is_started(name) else _TO_DO
    )
