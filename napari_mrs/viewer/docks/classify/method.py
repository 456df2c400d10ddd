"""Choosing a method and its settings."""

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QCheckBox, QWidget

from napari_mrs.errors import InputError
from napari_mrs.methods import (
    Method,
    get_method,
    methods,
    parameters_of,
    preparation_parameters,
    preparation_values,
)
from napari_mrs.viewer.state.choice import Choice
from napari_mrs.viewer.state.workspace import Workspace
from napari_mrs.viewer.widgets.controls import button, combo, row, stack
from napari_mrs.viewer.widgets.forms import ParameterForm
from napari_mrs.viewer.widgets.work import Runner, report, reported

_IN_VIVO_MHZ = 300


class MethodChooser(QWidget):
    """The installed methods, and a form made from the chosen one's constructor."""

    changed = Signal()

    def __init__(self, space: Workspace) -> None:
        super().__init__()
        self.space = space
        self.loaded: dict[str, Method] = {}
        self.form: ParameterForm | None = None
        self.names = combo()
        self.names.addItems(list(methods().offers))
        self.published = QCheckBox("as published")
        self.published.setToolTip("Start from the paper's settings, not those that measure best")
        holder = QWidget()
        self._forms = stack(holder, self.published)
        holder.hide()
        self.settings = button("Settings", lambda: holder.setVisible(holder.isHidden()))
        self.settings.setCheckable(True)
        stack(self, row("Method", self.names, self.settings), holder)
        self._picked = False
        self.names.currentIndexChanged.connect(reported(self._on_choice))
        self.published.toggled.connect(reported(self._on_choice))
        # Importing every method takes a second or more.
        self.loader = Runner(self, space)
        self.loader.run(_load_all, self._on_loaded)

    @property
    def current(self) -> Method | None:
        return self.loaded.get(self.names.currentText())

    def choice(self) -> Choice:
        settings = self.form.settings() if self.form is not None else {}
        return Choice(self.names.currentText(), self.published.isChecked(), settings)

    def suit(self, painting: bool = False) -> None:
        """Move to a method that can take what is open, unless the chosen one can."""
        spectra = self.space.spectra
        takes = {"spectra"} if spectra else set()
        takes |= {"volumes"} if self.space.layers("channel") else set()
        usable = [method for method in self.loaded.values() if method.takes in takes]
        usable = [method for method in usable if not (painting and method.labels == "unused")]
        if not usable or (self.current in usable and self._picked):
            return
        preset = "ex-vivo" if spectra and (spectra.mhz or 0) > _IN_VIVO_MHZ else "brain"

        def unsuited(method: Method) -> tuple[bool, bool, bool]:
            wants = "required" if painting or method.takes == "spectra" else "unused"
            takes_spectra = method.takes == "spectra"
            return not takes_spectra, method.preparation.preset != preset, method.labels != wants

        self.names.setCurrentText(min(usable, key=unsuited).name)
        self._picked = True

    def _on_loaded(self, found: tuple[dict[str, Method], list[InputError]]) -> None:
        self.loaded, errors = found
        for error in errors:
            report(error)
        for index in range(self.names.count()):
            if method := self.loaded.get(self.names.itemText(index)):
                summary = (type(method).__doc__ or "").strip().partition("\n")[0]
                self.names.setItemData(index, summary, Qt.ItemDataRole.ToolTipRole)
        self.suit(painting=self.space.latest("paint") is not None)
        self._rebuild()

    def _on_choice(self) -> None:
        self._picked = True
        self._rebuild()
        self.changed.emit()

    def _rebuild(self) -> None:
        if self.form is not None:
            self.form.setParent(None)
            self.form = None
        if self.current:
            method = get_method(type(self.current), self.published.isChecked())
            own = parameters_of(method.__class__)
            fields = own | {
                name: field
                for name, field in preparation_parameters(method.takes).items()
                if name not in own
            }
            self.form = ParameterForm(fields, preparation_values(method) | method.get_params())
            self._forms.addWidget(self.form)


def _load_all() -> tuple[dict[str, Method], list[InputError]]:
    loaded, errors = {}, [InputError(problem) for problem in methods().problems]
    for name in methods().offers:
        try:
            loaded[name] = get_method(name)
        except InputError as error:
            errors.append(error)
    return loaded, errors
