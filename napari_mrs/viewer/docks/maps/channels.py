"""The pages that derive channels: ADC, the Tofts maps, and SUV."""

import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from napari.layers import Layer
from qtpy.QtWidgets import QCheckBox, QLineEdit, QWidget

from napari_mrs.data import Volume
from napari_mrs.errors import InputError
from napari_mrs.maps import adc_map, suv_map, tofts_maps
from napari_mrs.methods import Parameter
from napari_mrs.viewer.actions.maps import paint_artery, show_derived, show_derived_from
from napari_mrs.viewer.layers.content import Content
from napari_mrs.viewer.state.workspace import Workspace
from napari_mrs.viewer.widgets.controls import TABLES, button, file_to_open, row, stack, words
from napari_mrs.viewer.widgets.work import Runner, reported

from .page import Page, call
from .picking import LayerChoice, Numbers, SeriesPath, is_image, is_outline, layer_code, volume_of

_B_VALUES = Parameter("the b-values", tuple[float, ...], True, {}, "")
_PARKER, _FILE = "Parker's population curve", "a table in a file…"


def _show_code(maps: str, source: Layer) -> str:
    return f"mrs.viewer.show_derived(viewer, {maps}, source={layer_code(source)})"


class AdcPage(Page):
    title = "ADC from diffusion images"
    labels = {"b_values": ("b-values", "from the files")}  # noqa: RUF012

    def __init__(self, space: Workspace, runner: Runner) -> None:
        super().__init__(space, runner)
        self.ticks: dict[Layer, QCheckBox] = {}
        self.b_values, images = QLineEdit(), QWidget()
        self._list = stack(images)
        label, unset = self.labels["b_values"]
        self.b_values.setPlaceholderText(unset)
        self.b_values.setToolTip("In s/mm², in the order of the list, such as 50, 400, 800")
        self.make = button("Make ADC", self._make)
        hint = words("Tick a diffusion series, or its images one by one.")
        stack(self, hint, images, row(label, self.b_values), self.make, self.said)

    def refresh(self) -> None:
        layers = {layer: c for layer, c in self.space.layers().items() if is_image(c)}
        for gone in self.ticks.keys() - layers.keys():
            self.ticks[gone].setParent(None)
        self.ticks = {layer: self.ticks.get(layer) or _tick(c) for layer, c in layers.items()}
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
        show_derived(self.space.viewer, adc, source=source)
        b_values = ", ".join(f"{b:g}" for b in adc.header["b_values"])
        self.said.setText(f"ADC in 10⁻⁶ mm²/s, from b = {b_values}.")


def _tick(content: Content) -> QCheckBox:
    is_weighted = volume_of(content).b_values or re.fullmatch(r"[bB]_?\d+", content.name)
    tick = QCheckBox()
    tick.setChecked(bool(is_weighted))
    return tick


class ToftsPage(Page):
    title = "Ktrans and Kep from DCE"
    labels = {  # noqa: RUF012
        "t1_ms": ("Tissue T1, ms", "needed, or a T1 map"),
        "tr_ms": ("TR, ms", "from the file"),
        "flip_deg": ("Flip angle, °", "from the file"),
        "frame_s": ("Frame, s", "from the file"),
        "relaxivity": ("Relaxivity, /mM/s", "assumed"),
        "haematocrit": ("Haematocrit", "assumed"),
        "blood_t1_ms": ("Blood T1, ms", "for a painted artery"),
        "arrival_s": ("Arrival, s", "fitted"),
    }

    def __init__(self, space: Workspace, runner: Runner) -> None:
        super().__init__(space, runner)
        self.series = LayerChoice(space, lambda c: is_image(c, (4,)), usual=_is_over_time)
        self.t1_map = LayerChoice(space, lambda c: is_image(c, (3,)), "none")
        self.where = LayerChoice(
            space, is_outline, "the whole image", usual=lambda c: c.role == "mask"
        )
        self.input = LayerChoice(space, is_outline, _PARKER, _FILE)
        self.input.activated.connect(reported(self._on_input))
        self.aif: Path | None = None
        self.paint = button("Paint", self._paint, "Paint inside an artery, to measure it there")
        self.numbers = Numbers(tofts_maps, self.labels)
        self.make = button("Fit the Tofts model", self._make)
        rows = row("Series", self.series), row("Mask", self.where), row("T1 map", self.t1_map)
        artery = row("Input", self.input, self.paint)
        stack(self, *rows, artery, self.numbers, self.make, self.said)

    def forget(self) -> None:
        super().forget()
        self.numbers.clear("haematocrit", "arrival_s")
        self.input.pick(None)

    def _series(self) -> Layer:
        return self.series.needed("open a DCE series first, as one image with frames")

    def _on_input(self) -> None:
        if self.input.chosen == _FILE:
            self.aif = file_to_open(self, "Open the input function", TABLES)
            self.input.pick(_FILE if self.aif else None)
            self.input.setToolTip(str(self.aif or ""))

    def _paint(self) -> None:
        self.input.pick(paint_artery(self.space.viewer, self._series()))
        self.said.setText("Move the frame slider to the bolus, and paint the middle of an artery.")
        self.space.record(f"mrs.viewer.paint_artery(viewer, {layer_code(self._series())})")

    def _make(self) -> None:
        layers = {"t1_map": self.t1_map.layer, "artery": self.input.layer, "mask": self.where.layer}
        aif = str(self.aif) if self.input.chosen == _FILE else None
        series = self._series()
        made = call(tofts_maps, series, **self.numbers.settings(), **layers, aif=aif)
        self.run(
            made, partial(self._show, series), "maps = {}", _show_code("*maps.values()", series)
        )

    def _show(self, series: Layer, maps: Mapping[str, Volume]) -> None:
        show_derived(self.space.viewer, *maps.values(), source=series)
        self.said.setText(self._account(maps["ktrans"].header))

    def _account(self, used: Mapping[str, Any]) -> str:
        assumed = [
            f"{self.labels[name][0].partition(',')[0]} {used[name]:g}"
            if name in self.labels
            else _PARKER
            for name in used["assumed"]
        ]
        lines = [f"Input: {used['input_function']}, arriving at {used['arrival_s']:.0f} s."]
        lines += [f"Assumed: {', '.join(assumed)}."] * bool(assumed)
        if (share := used["saturated_share"]) >= 0.1:
            lines += [f"{share:.0%} of the enhancing voxels are too bright for this TR and T1."]
        return "\n".join([*lines, "The Spectrum dock shows the fit under the cursor."])


def _is_over_time(content: Content) -> bool:
    return not volume_of(content).b_values


class SuvPage(Page):
    title = "SUV from PET"
    labels = {  # noqa: RUF012
        "weight_kg": ("Weight, kg", "from DICOM"),
        "dose_mbq": ("Dose, MBq", "from DICOM"),
        "injection_time": ("Injected at", "from DICOM, or HH:MM"),
        "uptake_min": ("Uptake, min", "in place of the time"),
        "half_life_s": ("Half-life, s", "from DICOM"),
    }

    def __init__(self, space: Workspace, runner: Runner) -> None:
        super().__init__(space, runner)
        self.pet = LayerChoice(space, lambda c: is_image(c, (3,)), "a DICOM series")
        self.dicom, self.numbers = SeriesPath(), Numbers(suv_map, self.labels)
        self.pet.currentIndexChanged.connect(lambda at: self.dicom.setEnabled(at <= 0))
        self.dicom.replaced.connect(self.numbers.clear)
        self.make = button("Make SUV", self._make)
        hint = words("From DICOM, or from an open image in Bq/mL. What you type wins.")
        stack(self, hint, row("PET", self.pet), self.dicom, self.numbers, self.make, self.said)

    def forget(self) -> None:
        super().forget()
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
            show_derived_from(self.space, Path(pet), suv)
        else:
            show_derived(self.space.viewer, suv, source=pet)
        self.said.setText("Body-weight SUV.")
