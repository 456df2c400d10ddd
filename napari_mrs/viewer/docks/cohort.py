"""The Cohort dock: the list of cases, moving through it, and scoring a method on it."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import napari.viewer
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QListWidget, QMessageBox, QWidget

from napari_mrs.annotation import Annotations
from napari_mrs.batch import cohort_in
from napari_mrs.data import Cohort, Result
from napari_mrs.errors import InputError
from napari_mrs.io import REPORT, free_folder, read_cohort, safe_name
from napari_mrs.methods import methods, studies
from napari_mrs.viewer.messages import report, reported
from napari_mrs.viewer.session import (
    Item,
    MethodChoice,
    annotations_code,
    call_code,
    entry_items,
    load_labels,
    stated_order,
)
from napari_mrs.viewer.widgets import (
    TABLES,
    Dock,
    Progress,
    button,
    combo,
    file_to_open,
    folder_to_use,
    row,
    rule,
    stack,
    text_label,
)

from .report_button import open_in_browser

_TO_DO, _STARTED, _DONE = "○", "◐", "●"


class CohortDock(Dock):
    """Open a cohort, and go from case to case with Page Down and Page Up."""

    def __init__(self, viewer: "napari.viewer.Viewer") -> None:
        super().__init__(viewer)
        self.worker = self.new_worker()
        self._reader = ThreadPoolExecutor(1, "napari-mrs read ahead")
        self._ahead: dict[str, Future[list[Item]]] = {}
        self._status: dict[str, str] = {}

        self.summary = text_label(
            "Open a cohort table, or a folder with a subfolder for each case."
        )
        self.cases = QListWidget()
        self.cases.setUniformItemSizes(True)
        self.cases.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # or it would take the page keys
        self.cases.clicked.connect(reported(lambda: self.go_to(self.cases.currentRow())))
        self.previous = button("Previous", partial(self.step, -1), "Page Up")
        self.next = button("Next", partial(self.step, 1), "Page Down")
        self.finish = button(
            "Done",
            self.toggle_done,
            "Mark this case as done and go to the next (Shift + Page Down)",
        )
        self.scoring = Scoring(self)
        self.lay_out(
            row(button("Open table…", self._ask_table), button("Open folder…", self._ask_folder)),
            self.summary,
            self.cases,
            row(self.previous, self.next, self.finish),
            rule(),
            self.scoring,
            progress=Progress(self.worker, self.scoring.worker),
        )

        keys = {"PageUp": self.previous, "PageDown": self.next, "Shift-PageDown": self.finish}
        for key, pressed in keys.items():
            self.bind_key(key, pressed.click)
        self.listen(self.session.painted, self._on_painted)
        if annotations := self.session.annotations:  # The dock was closed and opened again.
            self.open(annotations.cohort, annotations.folder)

    def open(self, source: Path | Cohort, folder: Path | None = None) -> None:
        """Open a table or a folder of cases, at the first case that is not done.

        Annotations go in `folder`, by default beside the table.
        """

        def work() -> tuple[Annotations, dict[str, str], tuple[str, ...]]:
            cohort = source
            if not isinstance(cohort, Cohort):
                cohort = cohort_in(cohort) if cohort.is_dir() else read_cohort(cohort)
            annotations = Annotations.of(cohort, folder)
            statuses = {entry.name: _status_of(annotations, entry.name) for entry in cohort}
            return annotations, statuses, annotations.classes()

        self.worker.run(work, lambda found: self._list(*found))

    def step(self, by: int) -> None:
        at = self.cases.currentRow() + by
        if self.session.annotations and not 0 <= at < self.cases.count():
            raise InputError(f"this is the {'first' if by < 0 else 'last'} case")
        self.go_to(at)

    def go_to(self, at: int) -> None:
        annotations = self._annotations()
        if not self.may_leave(
            "Leave this case? Saving is tried again for as long as this window stays open."
        ):
            self.cases.setCurrentRow(self._row_shown())
            return
        entry, *following = annotations.cohort[at : at + 2]
        self.cases.setCurrentRow(at)
        reading = self._ahead.pop(entry.name, None)

        def work() -> list[Item]:
            scans = reading.result() if reading else entry_items(entry)
            return scans + load_labels(annotations.folder_of(entry.name))

        def show(items: list[Item]) -> None:
            self.session.open_cohort_case(annotations, entry.name, items)
            self._ahead = {e.name: self._reader.submit(entry_items, e) for e in following}
            self._label_done()
            self.session.record(
                f"annotations = {annotations_code(annotations)}",
                f"mrs.viewer.open_case(viewer, annotations, {entry.name!r})",
            )

        def failed(error: BaseException) -> None:
            # The case before must not stay in view under this one's name.
            self.session.open_cohort_case(annotations, entry.name, [])
            report(error)

        self.worker.run(work, show, failed)

    def toggle_done(self) -> None:
        """Mark the case that is shown as done and go on, or take the mark off again."""
        annotations, name = self._annotations(), self._shown()
        if self.worker.busy:
            raise InputError("the case is still being opened")
        if name is None:
            raise InputError("what is shown is not a case of the cohort; click one in the list")
        done = self._status[name] != _DONE
        if done and not self._settle_lesions():
            return
        annotations.mark(name, done)
        self._set_status(name, _status_of(annotations, name))
        self.session.record(f"{annotations_code(annotations)}.mark({name!r}, {done})")
        if done and self.cases.currentRow() + 1 < self.cases.count():
            self.step(1)

    def _settle_lesions(self) -> bool:
        """Automatic lesions are not stored, so the user says whether they are the finding."""
        session, buttons = self.session, QMessageBox.StandardButton
        session.finish_edits()
        shown, strokes = session.lesions_shown, session.case.strokes
        if not isinstance(shown, Result) or (strokes and strokes.array.any()):
            return True
        question = "Nothing is drawn on this case. Accept the automatic lesions as its outline?"
        offered = buttons.Yes | buttons.No | buttons.Cancel
        answer = QMessageBox.question(self, "Done", question, offered, buttons.Yes)
        if answer == buttons.Yes:
            if not self.may_accept():
                return False
            session.outliner.adopt("acceptance", shown)
            session.finish_edits()
        return bool(answer != buttons.Cancel)

    def _annotations(self) -> Annotations:
        if self.session.annotations is None:
            raise InputError("open a cohort table or a folder of cases first")
        return self.session.annotations

    def _shown(self) -> str | None:
        """The name of the open case, if it is one of this cohort."""
        case, annotations = self.session.case, self.session.annotations
        is_ours = annotations and case.cohort_folder == annotations.folder_of(case.name)
        return case.name if is_ours else None

    def _row_shown(self) -> int:
        name = self._shown()
        return list(self._status).index(name) if name else -1

    def _list(
        self, annotations: Annotations, statuses: dict[str, str], classes: tuple[str, ...]
    ) -> None:
        if not annotations.writable:
            title = f"{annotations.folder.parent} is read-only. Choose a folder for the annotations"
            if folder := folder_to_use(self, title):
                self.open(annotations.cohort, folder)
            return
        self.session.annotations, self._status, self._ahead = annotations, statuses, {}
        self.session.classes = classes or self.session.classes
        self.cases.clear()
        self.cases.addItems([f"{status}  {name}" for name, status in statuses.items()])
        self._summarise()
        self.go_to(next((at for at, status in enumerate(statuses.values()) if status != _DONE), 0))

    def _on_painted(self) -> None:
        if (name := self._shown()) and self._status[name] == _TO_DO:
            self._set_status(name, _STARTED)

    def _set_status(self, name: str, status: str) -> None:
        self._status[name] = status
        self.cases.item(list(self._status).index(name)).setText(f"{status}  {name}")
        self._summarise()
        self._label_done()

    def _label_done(self) -> None:
        self.finish.setText(
            "Not done" if self._status.get(self._shown() or "") == _DONE else "Done"
        )

    def _summarise(self) -> None:
        statuses, folder = list(self._status.values()), self._annotations().folder
        counts = {_DONE: "done", _STARTED: "started", _TO_DO: "to do"}
        tally = "   ".join(f"{sign} {statuses.count(sign)} {word}" for sign, word in counts.items())
        self.summary.setText(f"{tally}\nYour drawings are saved in {folder.name}")
        self.summary.setToolTip(str(folder))

    def _ask_table(self) -> None:
        if table := file_to_open(self, "Open a cohort table", TABLES):
            self.open(table)

    def _ask_folder(self) -> None:
        if folder := folder_to_use(self, "Open a folder of cases"):
            self.open(folder)


def _status_of(annotations: Annotations, name: str) -> str:
    if annotations.is_done(name):
        return _DONE
    return _STARTED if annotations.is_started(name) else _TO_DO


class Scoring(QWidget):
    """Evaluates a method or runs a study while the user goes on, and then opens the report."""

    def __init__(self, dock: Dock) -> None:
        super().__init__()
        self.session, self.worker = dock.session, dock.new_worker()
        self.report: Path | None = None
        self.task = combo(
            "The method chosen in the Classify dock is scored with its settings there"
        )
        for name in methods().offers:
            self.task.addItem(f"evaluate {name}")
        for name in studies().offers:
            self.task.addItem(f"study {name}")
        self.against = combo()
        self.against.addItems(["the table's labels", "what I drew"])
        self.run = button("Run…", self._ask_folder, "Choose a folder for the report, and run")
        self.reopen = button("Open report", self.open_report)
        stack(
            self, row("Score", self.task), row("Against", self.against), row(self.run, self.reopen)
        )
        dock.listen(dock.session.method_chosen, self._follow_method)
        self._follow_method()

    def run_into(self, folder: Path) -> None:
        cohort, cohort_code = self._cohort()
        kind, name = self.task.currentText().split(maxsplit=1)
        output = str(folder)
        choice, order = self.session.method_choice, self.session.classes
        if self.session.annotations and not self.against.currentIndex():
            order = stated_order(order, self.session.annotations.cohort)
        if kind == "study":
            options = {"order": order} if order else {}
            code = call_code("mrs.run_study", repr(name), "cohort", repr(output), **options)
            work = partial(_study, name, cohort, folder, **options)
        else:
            choice = choice if choice and choice.name == name else MethodChoice(name)
            code = choice.code("evaluate", "cohort", order=order, output=output)
            work = partial(_evaluate, choice, cohort, order, folder)
        self.session.record(f"cohort = {cohort_code}", code)
        self.worker.run(work, self._finished)

    def open_report(self) -> None:
        if self.report is None:
            raise InputError("there is no report yet; run an evaluation or a study first")
        open_in_browser(self.report)

    def _cohort(self) -> tuple[Callable[[], Cohort], str]:
        if (annotations := self.session.annotations) is None:
            raise InputError("open a cohort table or a folder of cases first")
        if self.against.currentIndex():
            return annotations.painted, f"{annotations_code(annotations)}.painted()"
        return annotations.corrected, f"{annotations_code(annotations)}.corrected()"

    def _ask_folder(self) -> None:
        self._cohort()
        if parent := folder_to_use(self, "Where to put the folder of the report"):
            name = safe_name(self.task.currentText().replace(" ", "-"))
            self.run_into(free_folder(parent / name))

    def _follow_method(self) -> None:
        if choice := self.session.method_choice:
            self.task.setCurrentText(f"evaluate {choice.name}")

    def _finished(self, folder: Path) -> None:
        self.report = folder / REPORT
        self.open_report()


def _evaluate(
    choice: MethodChoice, cohort: Callable[[], Cohort], order: tuple[str, ...], folder: Path
) -> Path:
    from napari_mrs.evaluation import evaluate

    evaluate(choice.method(), cohort(), channels=choice.channels, order=order, output=folder)
    return folder


def _study(name: str, cohort: Callable[[], Cohort], folder: Path, **options: Any) -> Path:
    from napari_mrs.evaluation import run_study

    run_study(name, cohort(), folder, **options)
    return folder
