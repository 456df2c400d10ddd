"""The Classify dock, a view of the session's `Classifier`. Its parts follow from the top down."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import napari.viewer
from napari.layers import Labels, Shapes
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import (
    QCheckBox,
    QGridLayout,
    QInputDialog,
    QLineEdit,
    QPushButton,
    QTabWidget,
    QWidget,
)

from napari_mrs.annotation import class_names, has_annotation
from napari_mrs.data import Case, Channel, class_colours, finding_of
from napari_mrs.errors import ALLOW_MISMATCH, InputError
from napari_mrs.io import parse_pairs
from napari_mrs.methods import (
    get_method,
    parameters_of,
    plugin_errors,
    preparation_parameters,
    preparation_values,
)
from napari_mrs.pipeline import for_field, save
from napari_mrs.viewer import actions, lesion_actions
from napari_mrs.viewer.messages import MISMATCH_LABEL, reported, worded
from napari_mrs.viewer.session import Classifier, MethodChoice, can_map
from napari_mrs.viewer.widgets import (
    TABLES,
    Dock,
    ParameterForm,
    PlotView,
    Progress,
    Section,
    button,
    combo,
    file_to_open,
    file_to_save,
    hint_label,
    mark_next,
    menu_button,
    row,
    scrolling,
    set_items,
    set_ticked,
    stack,
    text_label,
    tick_box,
)

from .classify_result import ResultPanel
from .patient_question import PatientQuestion

_MODEL_FILES = "Models (*.mrsmodel)"
_CHANNELS_A_ROW = 3


class ClassifyDock(Dock):
    """Name classes, paint, and the heatmap follows; or train, load and apply a model."""

    def __init__(self, viewer: "napari.viewer.Viewer") -> None:
        super().__init__(viewer)
        classifier = self.classifier = self.session.start_classifier()
        self.on_close.callback(self.session.stop_classifier)

        self.patient = PatientQuestion(self)
        self.method = MethodChooser(classifier)
        self.inputs = Inputs(self, classifier)
        self.brushes = Brushes(self, classifier)
        self.classify_button = button(
            "Classify", classifier.classify, "Map the open case with this method"
        )
        self.live = tick_box("map again after each stroke", checked=classifier.after_each_stroke)
        self.live.toggled.connect(self._on_live)
        self.hint = hint_label()
        self.models = Models(self, classifier)
        self.result = ResultPanel(self, classifier)
        self.views = ViewOptions(self)
        self.progress = Progress(classifier.worker, classifier.trainer.worker, self.result.worker)
        self.painting = Section("Teach by painting", self.brushes, self.live, self.result.review)
        self.trained = Section("Use a trained model", self.models)

        # The result's details come last, so that no brush moves from under the hand.
        chooser = row(self.method.names, self.method.settings, self.classify_button)
        setup = self.hint, chooser, self.method, self.inputs, self.brushes.restore
        column = scrolling(*setup, self.painting, self.trained, self.result, self.views)
        self.lay_out(self.patient, column, self.result.buttons, progress=self.progress)
        # The classifier passes on every change of the session, once it has taken it in.
        self.listen(classifier.changed, self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        parts = self.patient, self.method, self.inputs, self.brushes, self.models, self.result
        for part in (*parts, self.views):
            part.refresh()
        set_ticked(self.live, self.classifier.after_each_stroke)
        session, case = self.session, self.session.case
        is_painted, is_mapped = case.latest("strokes") is not None, session.result is not None
        lacks_labels = self._needs_labels and not (is_mapped or is_painted)
        has_model = self._has_model
        self.painting.follow(
            is_painted or (lacks_labels and not (has_model or case.is_single_voxel))
        )
        self.trained.follow(not is_mapped and (has_model or lacks_labels or not case.scans))
        # One spectrum is painted only to label it, as one case among many.
        can_paint = bool(case.scans) and not (case.is_single_voxel and not case.cohort_folder)
        self.painting.setVisible(can_paint)
        self.views.setVisible(bool(case.scans))
        text, step = self._next_step()
        self.hint.setText(text)
        mark_next(step, self.classify_button, self.models.apply, self.result.report)

    @property
    def _has_model(self) -> bool:
        """One that was fitted to a single case is not put forward for the next."""
        return self.session.model_name not in ("", self.classifier.fitted_here)

    @property
    def _needs_labels(self) -> bool:
        return getattr(self.classifier.method, "labels", "") == "required"

    def _next_step(self) -> tuple[str, QPushButton | None]:
        """What to do, or else the finding; and the button that leads on from there."""
        session, case = self.session, self.session.case
        if problem := self.classifier.problem:  # A notification shows only its first words.
            return f"{worded(problem).rstrip('.')}.", None
        if not case.scans:
            return "Drop spectra or images on the window, or train a model from a table.", None
        if session.result:
            finding = str(finding_of(session.result)).replace(" mL)", "\N{NO-BREAK SPACE}mL)")
            return f"{finding}.", self.result.report
        if self._has_model and can_map(session.model.method, case) and not case.latest("strokes"):
            return "Click Apply to map this case with the model.", self.models.apply
        if not self._needs_labels:
            return "Click Classify to map this case. It needs no training.", self.classify_button
        if case.is_single_voxel:
            return "To classify a single spectrum, load a model or train one.", None
        return "Paint a few strokes of each class, or use a trained model.", None

    def _on_live(self, on: bool) -> None:
        self.classifier.after_each_stroke = on
        self.classifier.follow_strokes()


class MethodChooser(QWidget):
    """The installed methods, and a form made from the chosen one's constructor."""

    def __init__(self, classifier: Classifier) -> None:
        super().__init__()
        self._classifier = classifier
        self._shown: MethodChoice | None = None
        self.form: ParameterForm | None = None
        self.names, self.summary = combo("The methods that can map the open case"), text_label()
        self.published = tick_box(
            "as published", "Use the settings of the method's paper in place of the defaults"
        )
        holder = QWidget()
        self._forms = stack(holder, self.summary, self.published)
        holder.hide()
        self.settings = button("Settings", lambda: holder.setVisible(holder.isHidden()))
        self.settings.setToolTip("What this method does, and its parameters")
        self.settings.setCheckable(True)
        stack(self, holder)
        self.names.currentIndexChanged.connect(reported(self._on_choice))
        self.published.toggled.connect(reported(self._on_choice))

    def refresh(self) -> None:
        classifier, choice = self._classifier, self._classifier.choice
        set_items(self.names, classifier.offered, choice.name)
        for at, name in enumerate(classifier.offered):
            self.names.setItemData(at, self._summary_of(name), Qt.ItemDataRole.ToolTipRole)
        if choice is self._shown and (self.form or not classifier.method):
            return
        self._shown = choice
        self.summary.setText(self._summary_of(choice.name))
        set_ticked(self.published, choice.published)
        if self.form is not None:
            self.form.setParent(None)
            self.form = None
        if classifier.method:
            reported(partial(self._make_form, choice))()

    def _summary_of(self, name: str) -> str:
        method = self._classifier.methods.get(name)
        return (type(method).__doc__ or "").strip().partition("\n")[0] if method else ""

    def _make_form(self, choice: MethodChoice) -> None:
        method = get_method(choice.name, choice.published, **choice.settings)
        method = for_field(method, [Case(spectra=self._classifier.session.case.spectra)])
        own = parameters_of(method.__class__)
        shared = {n: p for n, p in preparation_parameters(method.takes).items() if n not in own}
        form = ParameterForm(own | shared, preparation_values(method) | method.get_params())

        def on_edit() -> None:
            # A setting that is not valid is refused when the method is next used.
            settings = {**choice.settings, **form.typed()}
            self._shown = MethodChoice(choice.name, choice.published, settings)
            self._classifier.choice = self._shown

        for field in form.fields.values():
            field.changed.connect(on_edit)
        self.form = form
        self._forms.addWidget(form)

    def _on_choice(self) -> None:
        self._classifier.choose_method(self.names.currentText(), self.published.isChecked())


class Inputs(QWidget):
    """The channels and the mask, among the open layers."""

    def __init__(self, dock: Dock, classifier: Classifier) -> None:
        super().__init__()
        self._display, self._session, self._classifier = dock.display, dock.session, classifier
        self.ticks: dict[str, QCheckBox] = {}  # by layer name
        holder = QWidget()
        self._grid = QGridLayout(holder)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._channels = row("Channels", holder)
        self.masks = combo("Only voxels inside it are classified")
        self.masks.activated.connect(reported(self._on_mask))
        self.draw = button("Draw", self._draw, "Draw or correct the organ mask")
        self.fill = button(
            "Fill", self._fill, "Interpolate the mask between the slices that you drew on"
        )
        self.read_as = text_label()
        self.b_values = menu_button("Add a b-value as a channel", self._list_b_values)
        self._mask = row("Mask", self.masks, self.draw, self.fill)
        stack(self, self._channels, self.b_values, self.read_as, self._mask)
        for event in (dock.viewer.layers.events.inserted, dock.viewer.layers.events.removed):
            event.connect(self._list_masks)

    def refresh(self) -> None:
        session, classifier = self._session, self._classifier
        images = {session.layer_name(x): x.id for x in session.case.images}
        self._channels.setVisible(classifier.takes_channels and bool(images))
        if list(images) != list(self.ticks):
            self._make_ticks(list(images))
        for name, key in images.items():
            set_ticked(self.ticks[name], classifier.inputs.channels[key])
        used = (x for x in session.case.images if classifier.inputs.channels[x.id])
        channels = [
            Channel.named(session.channel_name(x), x.volume.unit, x.volume.direction) for x in used
        ]
        self.read_as.setText("\n".join(f"{c.name}: {c.summary}" for c in channels))
        self.read_as.setVisible(classifier.takes_channels and bool(channels))
        self.b_values.setVisible(classifier.takes_channels and bool(self._list_b_values()))
        self._mask.setVisible(bool(session.case.scans) and not session.case.is_single_voxel)
        self._list_masks()

    def _list_masks(self) -> None:
        classifier, layers = self._classifier, self._display.viewer.layers
        names = [
            *classifier.inputs.outlines.values(),
            *(x.name for x in layers if isinstance(x, Shapes)),
        ]
        if [None, *names] != [self.masks.itemData(at) for at in range(self.masks.count())]:
            self.masks.clear()
            self.masks.addItem("none")
            for name in names:
                self.masks.addItem(name, name)
        self.masks.setCurrentIndex(
            [None, *classifier.inputs.outlines].index(classifier.inputs.mask)
        )

    def _on_mask(self) -> None:
        viewer, name = self._display.viewer, self.masks.currentData()
        try:
            if name and isinstance(viewer.layers[name], Shapes):
                self._session.record(f"mrs.viewer.use_as_mask(viewer, viewer.layers[{name!r}])")
                name = lesion_actions.use_as_mask(viewer, viewer.layers[name]).name
            self._classifier.use_mask(name)
        finally:
            self._list_masks()

    def _list_b_values(self) -> dict[str, Callable[[], object]]:
        found = sorted(
            {
                round(b)
                for x in self._session.case.items("channel")
                if x.array.ndim > 3
                for b in x.volume.b_values
            }
        )
        return {f"b = {b}": partial(self._classifier.inputs.use_b_value, b) for b in found}

    def _make_ticks(self, names: list[str]) -> None:
        for tick in self.ticks.values():
            tick.setParent(None)
        tip = "Use this image. The map has the voxels of the first ticked one"
        self.ticks = {name: tick_box(name[:14].replace("&", "&&"), tip) for name in names}
        for at, (name, tick) in enumerate(self.ticks.items()):
            tick.toggled.connect(partial(self._classifier.use_channel, name))
            self._grid.addWidget(tick, *divmod(at, _CHANNELS_A_ROW))

    def _draw(self) -> None:
        self._classifier.use_mask(actions.draw_mask(self._display.viewer).name)
        self._session.record("mrs.viewer.draw_mask(viewer)")

    def _fill(self) -> None:
        self._classifier.run(*actions.fill_mask_steps(self._display))
        self._session.record("mrs.viewer.fill_mask(viewer)")


class Brushes(QWidget):
    """The names of the classes, and for each a button that takes up its brush."""

    def __init__(self, dock: Dock, classifier: Classifier) -> None:
        super().__init__()
        self._display, self._session, self._classifier = dock.display, dock.session, classifier
        self.classes: tuple[str, ...] = ()
        self.buttons: dict[str, QPushButton] = {}  # by class, and "" for the eraser
        self._colour_blind = False
        self.names = QLineEdit()
        self.names.setToolTip("From least to most severe, separated by commas")
        self.names.editingFinished.connect(reported(self._rename))
        holder = QWidget()
        self._grid = QGridLayout(holder)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(4)
        self.restore = button("Restore the last strokes on this scan", self._restore)
        stack(self, row("Classes", self.names), row("Paint", holder))
        dock.viewer.layers.selection.events.active.connect(self._show_brush)

    def refresh(self) -> None:
        session, layer = self._session, self._display.latest("strokes")
        if layer:
            layer.events.mode.connect(self._show_brush)
            layer.events.selected_label.connect(self._show_brush)
        folder = None if layer else session.case.folder
        self.restore.setVisible(bool(folder and has_annotation(folder, "truth", "mask")))
        palette = session.drawings.classes_to_paint, session.colour_blind
        if (self.classes, self._colour_blind) != palette:
            self.classes, self._colour_blind = palette
            self._make_buttons()
        self._show_brush()

    def _make_buttons(self) -> None:
        self.names.setText(", ".join(self.classes))
        for old in self.buttons.values():
            old.setParent(None)
        self.buttons = {}
        colours = class_colours(self.classes, self._colour_blind).tolist()
        in_a_row = 4 if (longest := max(map(len, self.classes))) < 7 else 3 if longest < 11 else 2
        for at, name in enumerate([*self.classes, ""]):
            made = button(name[:16].replace("&", "&&") or "erase", partial(self._take, name), name)
            made.setCheckable(True)
            made.setMinimumWidth(30)
            if name:
                swatch = QPixmap(10, 10)
                swatch.fill(QColor.fromRgbF(*colours[at]))
                made.setIcon(QIcon(swatch))
            self.buttons[name] = made
            self._grid.addWidget(made, *divmod(at, in_a_row))

    def _show_brush(self) -> None:
        layer, held = self._display.latest("strokes"), None
        if isinstance(layer, Labels) and self._display.viewer.layers.selection.active is layer:
            if layer.mode == "erase":
                held = ""
            elif layer.mode != "pan_zoom" and 0 < layer.selected_label <= len(self.classes):
                held = self.classes[layer.selected_label - 1]
        for name, made in self.buttons.items():
            made.setChecked(name == held)

    def _take(self, name: str) -> None:
        try:
            layer = actions.start_painting(self._display.viewer, self.classes)
            if name:
                layer.selected_label = 1 + self.classes.index(name)
            else:
                layer.mode = "erase"
        finally:
            self._show_brush()
        self._session.record(f"mrs.viewer.start_painting(viewer, {list(self.classes)!r})")
        self._classifier.prepare_for_strokes()

    def _rename(self) -> None:
        try:
            classes = class_names(self.names.text())
            if classes != self.classes:
                if self._session.case.latest("strokes"):
                    actions.start_painting(self._display.viewer, classes)
                self._session.classes = classes
                self.refresh()
        finally:
            self.names.setText(", ".join(self.classes))

    def _restore(self) -> None:
        self._session.drawings.restore_labels()
        self._session.record("mrs.viewer.restore_strokes(viewer)")
        self._classifier.prepare_for_strokes()


class Models(QWidget):
    """The models that have been trained or loaded, and their files."""

    def __init__(self, dock: Dock, classifier: Classifier) -> None:
        super().__init__()
        self._display, self._session, self._classifier = dock.display, dock.session, classifier
        self.names = combo()
        self.names.setPlaceholderText("none yet")
        self.names.currentTextChanged.connect(partial(setattr, dock.session, "model_name"))
        self.apply = button("Apply", classifier.apply_model, "Map the open case with this model")
        self.mismatch = tick_box(f"{MISMATCH_LABEL}, and mark the result")
        self.mismatch.toggled.connect(partial(setattr, classifier, "allow_mismatch"))
        self.mismatch.hide()
        sources = {
            "A cohort table…": self._train_on_table,
            "All cases painted so far": classifier.train_on_strokes,
        }
        self.train = menu_button("Train on", lambda: sources)
        self.load, self.save = button("Load…", self._load), button("Save…", self._save)
        self.learnt = button("Plots", self._show_plots, "Show what the model has learnt")
        buttons = row(self.train, self.load, self.save, self.learnt)
        stack(self, row("Model", self.names, self.apply), buttons, self.mismatch)

    def refresh(self) -> None:
        session, classifier = self._session, self._classifier
        set_items(self.names, list(session.models), session.model_name)
        set_ticked(self.mismatch, classifier.allow_mismatch)
        if classifier.allow_mismatch or getattr(classifier.problem, "remedy", 0) == ALLOW_MISMATCH:
            self.mismatch.show()

    def _train_on_table(self) -> None:
        if table := file_to_open(self, "Train on a cohort", TABLES):
            self._classifier.trainer.propose_classes(table, partial(self._train_as_named, table))

    def _train_as_named(self, table: Path, names: dict[int, str]) -> None:
        """Several values may be tissues, grades or just the numbers of lesions. The user knows."""
        if names:
            question = "Name the values of the labels. Values with one name form one class:"
            proposed = ", ".join(f"{value}={name}" for value, name in names.items())
            answer, is_given = QInputDialog.getText(self, "Classes", question, text=proposed)
            if not is_given:
                return
            pairs = parse_pairs(answer, "the classes")
            if not all(map(str.isdecimal, pairs)):
                raise InputError(f"the classes must be written 1=NAME, 2=NAME; got {answer!r}")
            names = {int(value): name for value, name in pairs.items()}
        self._classifier.train_on_table(table, names)

    def _load(self) -> None:
        if path := file_to_open(self, "Load a model", _MODEL_FILES):
            self._classifier.load_model(path)

    def _save(self) -> None:
        model, code = self._session.model, self._classifier.trainer.model_code()
        name = f"{model.method.name}.mrsmodel"
        if path := file_to_save(self, "Save the model", name, _MODEL_FILES):
            save(model, path, overwrite=True)  # The dialog has asked.
            self._session.record(code, f"mrs.save(model, {str(path)!r})")

    def _show_plots(self) -> None:
        model = self._session.model
        with plugin_errors(model.method, "plots"):
            plots = model.method.plots(model.column_names)
        if not plots:
            raise InputError(f"{model.method.name} has no plots of what it learnt")
        self.plots = QTabWidget(self)
        self.plots.setWindowFlag(Qt.WindowType.Tool)
        self.plots.setWindowTitle(self._session.model_name)
        for plot in plots:
            self.plots.addTab(view := PlotView(self._display), plot.title[:30])
            view.draw(plot, model.classes)
        self.plots.resize(640, 400)
        self.plots.show()
        line = "plots = model.method.plots(model.column_names)"
        self._session.record(self._classifier.trainer.model_code(), line)


class ViewOptions(QWidget):
    """Ways to read the images."""

    def __init__(self, dock: Dock) -> None:
        super().__init__()
        self._display, self._session = dock.display, dock.session
        self.boxes: dict[str, QCheckBox] = {}
        for name, action, tip in (
            ("outlines", actions.show_outlines, "Draw the classes' edges in place of the heatmap"),
            ("side by side", actions.show_side_by_side, "Show each image in a panel of its own"),
            ("colour-blind", actions.use_colour_blind_palette, "Use a colour-blind-safe palette"),
        ):
            self.boxes[name] = tick_box(name, tip)
            self.boxes[name].toggled.connect(partial(self._set, action))
        stack(self, row(*self.boxes.values()))

    def refresh(self) -> None:
        case = self._session.case
        self.boxes["outlines"].setVisible(case.result is not None)
        self.boxes["side by side"].setVisible(len(case.scans) > 1)
        set_ticked(self.boxes["outlines"], not self._session.shows_heatmap(self._session.result))
        set_ticked(self.boxes["side by side"], self._display.viewer.canvas.grid.enabled)
        set_ticked(self.boxes["colour-blind"], self._session.colour_blind)

    def _set(self, action: Any, on: bool) -> None:
        if action is actions.use_colour_blind_palette:
            with self._session.changing():  # The classifier then recolours in the background.
                self._session.colour_blind = on
        else:
            action(self._display.viewer, on)
        self._session.record(f"mrs.viewer.{action.__name__}(viewer, {on})")
