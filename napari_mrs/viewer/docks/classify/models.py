"""The models that have been trained or loaded, and their files."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QCheckBox, QMenu, QPushButton, QTabWidget, QWidget

from napari_mrs.data import Model
from napari_mrs.errors import ALLOW_MISMATCH, InputError
from napari_mrs.methods import plugin_errors
from napari_mrs.pipeline import Cases, load_model, save, train
from napari_mrs.viewer.actions.cohort import code_for
from napari_mrs.viewer.state.choice import Choice
from napari_mrs.viewer.state.workspace import Workspace
from napari_mrs.viewer.widgets.controls import (
    TABLES,
    button,
    combo,
    file_to_open,
    file_to_save,
    row,
    stack,
)
from napari_mrs.viewer.widgets.work import Runner, report, reported

_MODELS = "Models (*.mrsmodel)"


class Models(QWidget):
    """Training has a runner of its own, so that painting and changing case do not stop it."""

    arrived = Signal()

    def __init__(self, space: Workspace, choice: Callable[[], Choice]) -> None:
        super().__init__()
        self.space, self._choice = space, choice
        self.runner = Runner(self, space)
        self._code: dict[str, str] = {}
        self._fitted_here = ""
        self.names = combo()
        self.names.setPlaceholderText("none yet")
        self.apply = QPushButton("Apply")
        self.apply.setToolTip("Map the open case with this model")
        self.mismatch = QCheckBox("Go on despite a mismatch, and mark the result")
        self.mismatch.hide()
        self.train = QPushButton("Train on…")
        self.train.setMenu(menu := QMenu(self))
        menu.addAction("A cohort table…").triggered.connect(reported(self._train_on_table))
        menu.addAction("All cases painted so far").triggered.connect(reported(self.train_on_paint))
        self.load, self.save = button("Load…", self._load), button("Save…", self._save)
        self.learnt = button("Plots", self._show_plots, "Show what the model has learnt")
        buttons = row(self.train, self.load, self.save, self.learnt)
        stack(self, row("Model", self.names, self.apply), buttons, self.mismatch)

    def chosen(self) -> tuple[Model, list[str]]:
        """The model, and the lines of Python that give it."""
        if (name := self.names.currentText()) not in self.space.models:
            raise InputError("there is no model yet; train or load one, or paint and classify")
        code = self._code.get(name, f"model = mrs.viewer.models_of(viewer)[{name!r}]")
        return self.space.models[name], [code]

    def add(self, name: str, model: Model, code: str = "", fitted_here: bool = False) -> None:
        """List a model. One fitted to the open case replaces the last such, and is not chosen."""
        if fitted_here:
            self.space.models.pop(self._fitted_here, None)
            self._fitted_here = name
        self.space.models[name] = model
        self._code |= {name: code} if code else {}
        self.refresh()
        if not fitted_here:
            self.names.setCurrentText(name)
            self.space.record(code)
            self.arrived.emit()

    def refused(self, error: BaseException) -> None:
        """Offer the tick box if that is the way out."""
        if isinstance(error, InputError) and error.remedy == ALLOW_MISMATCH:
            self.mismatch.show()
        report(error)

    def choose_latest(self) -> None:
        self.names.setCurrentIndex(self.names.count() - 1)

    def refresh(self) -> None:
        listed = [self.names.itemText(at) for at in range(self.names.count())]
        if listed != list(self.space.models):
            chosen = self.names.currentText()
            self.names.clear()
            self.names.addItems(list(self.space.models))
            self.choose_latest()
            self.names.setCurrentText(chosen)

    def train_on_paint(self) -> None:
        if (annotations := self.space.annotations) is None:
            raise InputError("open a cohort in the Cohort dock, and paint on its cases first")
        code = f"{code_for(annotations)}.painted()"
        self._train(annotations.painted, "the painted cases", code, self.space.classes)

    def train_on(self, table: Path) -> None:
        self._train(lambda: table, table.name, repr(str(table)))

    def load_from(self, path: Path) -> None:
        code = f"model = mrs.load_model({str(path)!r})"
        self.runner.run(partial(load_model, path), partial(self.add, path.name, code=code))

    def _train_on_table(self) -> None:
        if table := file_to_open(self, "Train on a cohort", TABLES):
            self.train_on(table)

    def _train(
        self, cases: Callable[[], Cases], named: str, cases_code: str, order: tuple[str, ...] = ()
    ) -> None:
        choice = self._choice()
        code = f"model = {choice.code('train', cases_code, order=order)}"
        self.runner.run(
            lambda: train(choice.method(), cases(), channels=choice.channels, order=order),
            partial(self.add, f"{choice.name} from {named}", code=code),
        )

    def _show_plots(self) -> None:
        model, _ = self.chosen()
        with plugin_errors(model.method, "plots"):
            plots = model.method.plots(model.column_names)
        if not plots:
            raise InputError(f"{model.method.name} has no plots of what it learnt")
        from napari_mrs.viewer.widgets.plots import PlotView

        self.plots = QTabWidget(self)
        self.plots.setWindowFlag(Qt.WindowType.Tool)
        self.plots.setWindowTitle(self.names.currentText())
        for plot in plots:
            self.plots.addTab(view := PlotView(self.space), plot.title[:30])
            view.draw(plot, model.classes)
        self.plots.resize(640, 400)
        self.plots.show()
        self.space.record(*self.chosen()[1], "plots = model.method.plots(model.column_names)")

    def _load(self) -> None:
        if path := file_to_open(self, "Load a model", _MODELS):
            self.load_from(path)

    def _save(self) -> None:
        model, code = self.chosen()
        if path := file_to_save(self, "Save the model", f"{model.method.name}.mrsmodel", _MODELS):
            save(model, path, overwrite=True)  # The dialog has asked.
            self.space.record(*code, f"mrs.save(model, {str(path)!r})")
