"""Evaluating a method or running a study on the open cohort."""

from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path

from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QWidget

from napari_mrs.data import Cohort
from napari_mrs.errors import InputError
from napari_mrs.io import REPORT, safe_name
from napari_mrs.methods import methods, studies
from napari_mrs.viewer.actions.cohort import code_for
from napari_mrs.viewer.state.choice import Choice
from napari_mrs.viewer.state.workspace import Workspace
from napari_mrs.viewer.widgets.controls import button, combo, folder_to_use, row, stack
from napari_mrs.viewer.widgets.work import Runner


class Scoring(QWidget):
    """Runs in the background while the user goes on, and opens the report at the end."""

    def __init__(self, space: Workspace) -> None:
        super().__init__()
        self.space = space
        self.runner = Runner(self, space)
        self.report: Path | None = None
        self.task = combo(
            "The method chosen in the Classify dock is scored with its settings there"
        )
        for name in methods().offers:
            self.task.addItem(f"evaluate {name}")
        for name in studies().offers:
            self.task.addItem(f"study {name}")
        self.against = combo()
        self.against.addItems(["the table's labels", "my strokes"])
        self.run = button("Run…", self._ask_folder, "Choose a folder for the report, and run")
        self.reopen = button("Open report", self.open_report)
        stack(
            self, row("Score", self.task), row("Against", self.against), row(self.run, self.reopen)
        )
        space.method_chosen.connect(self._follow_method)
        self._follow_method()

    def run_into(self, folder: Path) -> None:
        cohort, cohort_code = self._cohort()
        kind, name = self.task.currentText().split(maxsplit=1)
        output = str(folder)
        if kind == "study":
            code = f"mrs.run_study({name!r}, cohort, {output!r})"
            work = partial(_study, name, cohort, folder)
        else:
            choice = self.space.choice() if self.space.choice else None
            choice = choice if choice and choice.name == name else Choice(name)
            order = self.space.classes if self.against.currentIndex() else ()
            code = choice.code("evaluate", "cohort", order=order, output=output)
            work = partial(_evaluate, choice, cohort, order, folder)
        self.space.record(f"cohort = {cohort_code}", code)
        self.runner.run(work, self._finished)

    def open_report(self) -> None:
        if self.report is None:
            raise InputError("there is no report yet; run an evaluation or a study first")
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(self.report)))

    def _cohort(self) -> tuple[Callable[[], Cohort], str]:
        if (annotations := self.space.annotations) is None:
            raise InputError("open a cohort table or a folder of cases first")
        if self.against.currentIndex():
            return annotations.painted, f"{code_for(annotations)}.painted()"
        return annotations.corrected, f"{code_for(annotations)}.corrected()"

    def _ask_folder(self) -> None:
        self._cohort()
        if parent := folder_to_use(self, "Where to put the folder of the report"):
            name = safe_name(self.task.currentText().replace(" ", "-"))
            folders = (parent / (name + f"-{number}" * (number > 1)) for number in count(1))
            self.run_into(next(folder for folder in folders if not folder.exists()))

    def _follow_method(self) -> None:
        if self.space.choice:
            self.task.setCurrentText(f"evaluate {self.space.choice().name}")

    def _finished(self, folder: Path) -> None:
        self.report = folder / REPORT
        self.open_report()


def _evaluate(
    choice: Choice, cohort: Callable[[], Cohort], order: tuple[str, ...], folder: Path
) -> Path:
    from napari_mrs.evaluation import evaluate

    evaluate(choice.method(), cohort(), channels=choice.channels, order=order, output=folder)
    return folder


def _study(name: str, cohort: Callable[[], Cohort], folder: Path) -> Path:
    from napari_mrs.evaluation import run_study

    run_study(name, cohort(), folder)
    return folder
