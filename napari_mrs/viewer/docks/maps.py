"""The Maps dock: a page each for ADC, Tofts maps, SUV, registration and DICOM SEG."""

import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import napari.viewer
from napari.layers import Layer
from napari.utils.notifications import show_info
from qtpy.QtWidgets import QCheckBox, QDoubleSpinBox, QGridLayout, QLabel, QLineEdit, QWidget
from superqt.utils import signals_blocked

from napari_mrs.data import Volume
from napari_mrs.errors import InputError
from napari_mrs.maps import adc_map, motion_of, register, suv_map, tofts_maps, unregistered
from napari_mrs.methods import Parameter
from napari_mrs.pipeline import export_seg
from napari_mrs.viewer import map_actions
from napari_mrs.viewer.display import Display
from napari_mrs.viewer.messages import ADC_FIELDS, SUV_FIELDS, TOFTS_FIELDS, reported
from napari_mrs.viewer.session import LABEL_ROLES, Item, Worker, refuse_other_patient
from napari_mrs.viewer.widgets import (
    TABLES,
    Dock,
    Progress,
    button,
    combo,
    file_to_open,
    file_to_save,
    row,
    scrolling,
    stack,
    text_label,
)

from .maps_page import (
    LayerChoice,
    Numbers,
    Page,
    SeriesPath,
    call,
    is_image,
    is_outline,
    layer_code,
)

_B_VALUES = Parameter("the b-values", tuple[float, ...], True, {}, "")
_PARKER, _FILE = "Parker's population curve", "a table in a file…"
_DIRECTIONS = ("Right", "Anterior", "Superior")


class MapsDock(Dock):
    """Derive ADC, Tofts maps and SUV from the scanner's images, register them, and export SEG."""

    def __init__(self, viewer: "napari.viewer.Viewer") -> None:
        super().__init__(viewer)
        display, worker = self.display, self.new_worker()
        self.worker = worker  # One job runs at a time.
        self.adc, self.tofts = AdcPage(display, worker), ToftsPage(display, worker)
        self.suv, self.register = SuvPage(display, worker), RegisterPage(display, worker)
        self.seg = SegPage(display, worker)
        self.pages = self.adc, self.tofts, self.suv, self.register, self.seg
        self._scans: tuple[int, ...] = ()
        self._case = self.session.case
        self.jobs = combo()
        self.jobs.addItems([page.title for page in self.pages])
        hint = text_label("To keep a map, select its layer and use File ▸ Save Selected Layers.")
        self.lay_out(self.jobs, scrolling(*self.pages), hint, progress=Progress(worker))
        self.jobs.currentIndexChanged.connect(self._turn_to_page)
        self.listen(self.session.changed, self._on_session)
        self._on_session()
        self._turn_to_page()

    def _turn_to_page(self) -> None:
        for at, page in enumerate(self.pages):
            page.setVisible(at == self.jobs.currentIndex())

    def _on_session(self) -> None:
        case = self.session.case
        if set(self._scans) - set(case.scans) or case is not self._case:
            if self.worker.busy:
                self.worker.cancel()
                show_info("The Maps dock stopped its work, as the images changed.")
            for page in self.pages:
                page.clear_patient()
        self._scans, self._case = case.scans, case
        for page in self.pages:
            if page.isVisible():  # The others catch up when they are shown.
                page.refresh()


class AdcPage(Page):
    title = "ADC from diffusion images"
    labels = ADC_FIELDS

    def __init__(self, display: Display, worker: Worker) -> None:
        super().__init__(display, worker)
        self.ticks: dict[Layer, QCheckBox] = {}
        self.b_values, images = QLineEdit(), QWidget()
        self._list = stack(images)
        label, unset = self.labels["b_values"]
        self.b_values.setPlaceholderText(unset)
        self.b_values.setToolTip("In s/mm², in the order of the list, such as 50, 400, 800")
        self.make = button("Make ADC", self._make)
        hint = text_label("Tick a diffusion series, or its images one by one.")
        stack(self, hint, images, row(label, self.b_values), self.make, self.message)

    def refresh(self) -> None:
        layers = {layer: item for layer, item in self.display.layers().items() if is_image(item)}
        for gone in self.ticks.keys() - layers.keys():
            self.ticks[gone].setParent(None)
        self.ticks = {layer: self.ticks.get(layer) or _tick(item) for layer, item in layers.items()}
        for at, (layer, tick) in enumerate(self.ticks.items()):
            tick.setText(layer.name[:36].replace("&", "&&"))
            if self._list.indexOf(tick) != at:
                self._list.insertWidget(at, tick)

    def _make(self) -> None:
        if not (images := [layer for layer, tick in self.ticks.items() if tick.isChecked()]):
            raise InputError("open the diffusion images, and tick them")
        b_values = _B_VALUES.checked(re.sub(r"[;\s]+", ",", self.b_values.text().strip()))
        made, source = call(adc_map, images, b_values=b_values), images[0]
        self.run(made, partial(self._show, source), "adc = {}", _show_code("adc", source))

    def _show(self, source: Layer, adc: Volume) -> None:
        map_actions.show_derived(self.display.viewer, adc, source=source)
        b_values = ", ".join(f"{b:g}" for b in adc.header["b_values"])
        self.message.setText(f"ADC in 10⁻⁶ mm²/s, from b = {b_values}.")


def _tick(item: Item) -> QCheckBox:
    is_weighted = item.volume.b_values or re.fullmatch(r"[bB]_?\d+", item.name)
    tick = QCheckBox()
    tick.setChecked(bool(is_weighted))
    return tick


class ToftsPage(Page):
    title = "Ktrans and Kep from DCE"
    labels = TOFTS_FIELDS

    def __init__(self, display: Display, worker: Worker) -> None:
        super().__init__(display, worker)
        self.series = LayerChoice(display, lambda item: is_image(item, (4,)), usual=_is_over_time)
        self.t1_map = LayerChoice(display, lambda item: is_image(item, (3,)), "none")
        self.where = LayerChoice(
            display, is_outline, "the whole image", usual=lambda item: item.role == "mask"
        )
        self.input = LayerChoice(display, is_outline, _PARKER, _FILE)
        self.input.activated.connect(reported(self._on_input))
        self.aif: Path | None = None
        self.paint = button(
            "Paint", self._paint, "Paint inside an artery, to measure the arterial input function"
        )
        self.numbers = Numbers(tofts_maps, self.labels)
        self.make = button("Fit the Tofts model", self._make)
        rows = row("Series", self.series), row("Mask", self.where), row("T1 map", self.t1_map)
        artery = row("AIF", self.input, self.paint)
        stack(self, *rows, artery, self.numbers, self.make, self.message)

    def clear_patient(self) -> None:
        super().clear_patient()
        self.numbers.clear("haematocrit", "arrival_s")
        self.input.pick(None)

    def _series(self) -> Layer:
        return self.series.required("open a DCE series first, as one image with frames")

    def _on_input(self) -> None:
        if self.input.chosen == _FILE:
            self.aif = file_to_open(self, "Open the arterial input function", TABLES)
            self.input.pick(_FILE if self.aif else None)
            self.input.setToolTip(str(self.aif or ""))

    def _paint(self) -> None:
        self.input.pick(map_actions.paint_artery(self.display.viewer, self._series()))
        self.message.setText(
            "Move the frame slider to the bolus, and paint the middle of an artery."
        )
        self.session.record(f"mrs.viewer.paint_artery(viewer, {layer_code(self._series())})")

    def _make(self) -> None:
        layers = {"t1_map": self.t1_map.layer, "artery": self.input.layer, "mask": self.where.layer}
        aif = str(self.aif) if self.input.chosen == _FILE else None
        series = self._series()
        made = call(tofts_maps, series, **self.numbers.settings(), **layers, aif=aif)
        self.run(
            made, partial(self._show, series), "maps = {}", _show_code("*maps.values()", series)
        )

    def _show(self, series: Layer, maps: Mapping[str, Volume]) -> None:
        map_actions.show_derived(self.display.viewer, *maps.values(), source=series)
        self.message.setText(self._summary(maps["ktrans"].header))

    def _summary(self, used: Mapping[str, Any]) -> str:
        assumed = [
            f"{self.labels[name][0].partition(',')[0]} {used[name]:g}"
            if name in self.labels
            else _PARKER
            for name in used["assumed"]
        ]
        lines = [
            f"Arterial input: {used['input_function']}, arriving at {used['arrival_s']:.0f} s."
        ]
        lines += [f"Assumed: {', '.join(assumed)}."] * bool(assumed)
        if (share := used["saturated_share"]) >= 0.1:
            lines += [f"{share:.0%} of the enhancing voxels are too bright for this TR and T1."]
        return "\n".join([*lines, "The Voxel tab shows the fit under the cursor."])


def _is_over_time(item: Item) -> bool:
    return not item.volume.b_values


class SuvPage(Page):
    title = "SUV from PET"
    labels = SUV_FIELDS

    def __init__(self, display: Display, worker: Worker) -> None:
        super().__init__(display, worker)
        self.pet = LayerChoice(display, lambda item: is_image(item, (3,)), "a DICOM series")
        self.dicom, self.numbers = SeriesPath(), Numbers(suv_map, self.labels)
        self.pet.currentIndexChanged.connect(lambda at: self.dicom.setEnabled(at <= 0))
        self.dicom.replaced.connect(self.numbers.clear)
        self.make = button("Make SUV", self._make)
        hint = text_label("From DICOM, or from an open image in Bq/mL. Typed values come first.")
        stack(self, hint, row("PET", self.pet), self.dicom, self.numbers, self.make, self.message)

    def clear_patient(self) -> None:
        super().clear_patient()
        self.dicom.set(None)
        self.numbers.clear()

    def _make(self) -> None:
        pet = self.pet.layer or (self.dicom.path and str(self.dicom.path))
        if not pet:
            raise InputError("open the PET's DICOM series, or pick an image in Bq/mL")
        shown = _show_code("suv", pet) if isinstance(pet, Layer) else "mrs.show(viewer, suv)"
        made = call(suv_map, pet, **self.numbers.settings())
        self.run(made, partial(self._show, pet), "suv = {}", shown)

    def _show(self, pet: Layer | str, suv: Volume) -> None:
        if isinstance(pet, str):
            map_actions.show_derived_from_file(self.display, Path(pet), suv)
        else:
            map_actions.show_derived(self.display.viewer, suv, source=pet)
        self.message.setText("Body-weight SUV.")


def _show_code(maps: str, source: Layer) -> str:
    return f"mrs.viewer.show_derived(viewer, {maps}, source={layer_code(source)})"


class RegisterPage(Page):
    """A nudge is measured from where the image was opened, or where it was last matched to."""

    title = "Register an image"

    def __init__(self, display: Display, worker: Worker) -> None:
        super().__init__(display, worker)
        self.moving = LayerChoice(display, is_image, usual=self._may_have_moved)
        self.fixed = LayerChoice(display, is_image, usual=self._is_anatomy)
        self.where = LayerChoice(
            display, is_outline, "the whole overlap", usual=lambda item: item.role == "mask"
        )
        self.shifts = [_spin(200, f"Shift along the {name.lower()} axis") for name in _DIRECTIONS]
        self.turns = [_spin(45, f"Rotate about the {name.lower()} axis") for name in _DIRECTIONS]
        self.match = button(
            "Match", self._match, "Register it automatically, starting from where it is now"
        )
        self.reset = button("Reset", self._reset, "Go back to the position from the scanner")
        self._start: Volume | None = None  # what the nudge acts on
        self._shown: object = None  # the moving image, as this page last saw or left it
        nudge = QWidget()
        grid = QGridLayout(nudge)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.addWidget(QLabel("Shift, mm"), 0, 1)
        grid.addWidget(QLabel("Rotation, °"), 0, 2)
        for at, parts in enumerate(zip(_DIRECTIONS, self.shifts, self.turns, strict=True), 1):
            for column, part in enumerate((QLabel(parts[0]), *parts[1:])):
                grid.addWidget(part, at, column)
        for spin in (*self.shifts, *self.turns):
            spin.valueChanged.connect(reported(self._nudge))
        self.moving.activated.connect(self.refresh)
        rows = row("Move", self.moving), row("Onto", self.fixed), row("Match in", self.where)
        hint = text_label("Rigid registration. Move the image by hand, click Match, or do both.")
        stack(self, hint, *rows, nudge, row(self.match, self.reset), self.message)

    def refresh(self) -> None:
        super().refresh()
        if (moving := self.moving.value()) is not self._shown:
            self._shown = self._start = moving
            self._zero()

    def _is_anatomy(self, item: Item) -> bool:
        return item.value is self.session.case.anatomy

    def _may_have_moved(self, item: Item) -> bool:
        return not (item.sources or self._is_anatomy(item))

    def _zero(self) -> None:
        for spin in (*self.shifts, *self.turns):
            with signals_blocked(spin):
                spin.setValue(0)

    def _pair(self) -> tuple[Layer, Layer]:
        moving, fixed = self.moving.layer, self.fixed.layer
        if moving is None or fixed is None or moving is fixed:
            self._zero()
            raise InputError("open two images, and pick one to move onto the other")
        self.moving.pick(moving)  # Otherwise a new layer would become the choice.
        return moving, fixed

    def _nudge(self) -> None:
        (moving, fixed), start = self._pair(), self._start
        shift, turn = (tuple(spin.value() for spin in spins) for spins in (self.shifts, self.turns))
        keywords = {"shift_mm": shift, "turn_deg": turn, "automatic": False}
        self.worker.run(
            call(register, start, fixed, **keywords).bound(),
            lambda moved: self._put(moving, fixed, moved),
        )
        made = call(register, moving, fixed, **keywords)
        self.session.record(f"moved = {made}", self._code(moving))

    def _match(self) -> None:
        moving, fixed = self._pair()
        made = call(register, moving, fixed, mask=self.where.layer)
        self.run(made, lambda to: self._accept(moving, fixed, to), "moved = {}", self._code(moving))

    def _reset(self) -> None:
        moving, fixed = self._pair()
        self.worker.cancel()
        self._accept(moving, fixed, unregistered(self.moving.value()))
        self.session.record(f"moved = {call(unregistered, moving)}", self._code(moving))

    def _accept(self, moving: Layer, fixed: Layer, moved: Volume) -> None:
        self._put(moving, fixed, moved)
        if moving is self.moving.layer:
            self._start = moved
            self._zero()

    def _put(self, moving: Layer, fixed: Layer, moved: Volume) -> None:
        if not {moving, fixed} <= self.display.layers().keys():
            return
        if moving is self.moving.layer:
            self._shown = moved
        map_actions.replace_image(self.display.viewer, moving, moved)
        # Both must be seen for the match to be judged.
        upper = max((moving, fixed), key=self.display.viewer.layers.index)
        self.display.show_only(moving, fixed)
        upper.opacity = 0.5 if upper.opacity == 1 else upper.opacity
        self.message.setText(
            "In total, shifted {:.1f} mm and rotated {:.1f}°.".format(*motion_of(moved))
        )

    @staticmethod
    def _code(moving: Layer) -> str:
        return f"mrs.viewer.replace_image(viewer, {layer_code(moving)}, moved)"


def _spin(reach: float, tip: str) -> QDoubleSpinBox:
    spin = QDoubleSpinBox(minimum=-reach, maximum=reach, decimals=1, singleStep=0.5)
    spin.setToolTip(tip)
    spin.setKeyboardTracking(False)
    return spin


class SegPage(Page):
    title = "Export as DICOM SEG"

    def __init__(self, display: Display, worker: Worker) -> None:
        super().__init__(display, worker)
        self.outline = LayerChoice(
            display,
            lambda item: item.role in LABEL_ROLES,
            usual=lambda item: (
                item.role == "outline"
                if self.session.outline
                else item.value is self.session.result
            ),
        )
        self.dicom = SeriesPath()
        self.export = button("Export…", self._export)
        hint = text_label(
            "The file joins the study of the DICOM series that you pick, "
            "and so carries that patient's name and ID."
        )
        stack(self, hint, row("Labels", self.outline), self.dicom, self.export, self.message)

    def clear_patient(self) -> None:
        super().clear_patient()
        self.dicom.set(None)

    def _export(self) -> None:
        problem = "there are no labels to export; classify the case, or open an outline"
        labels, source = self.outline.required(problem), self.dicom.path
        if source is None:
            raise InputError("open the DICOM series that the labels belong to")
        refuse_other_patient(source, self.session.case)
        if path := file_to_save(self, "Export as DICOM SEG", "seg.dcm", "DICOM (*.dcm)"):
            made = call(export_seg, labels, str(source), str(path))
            self.run(made, lambda _: self.message.setText(f"Wrote {path.name}."), "{}")
