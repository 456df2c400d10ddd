"""The Maps dock: a page a job, and one piece of work at a time."""

import napari.viewer
from napari.utils.notifications import show_info

from napari_mrs.viewer.state.workspace import workspace
from napari_mrs.viewer.widgets.controls import (
    Dock,
    combo,
    copy_python_button,
    row,
    scrolling,
    stack,
    words,
)
from napari_mrs.viewer.widgets.work import Progress, Runner

from .alignment import RegisterPage
from .channels import AdcPage, SuvPage, ToftsPage
from .export import SegPage


class MapsDock(Dock):
    """Derive ADC, Tofts maps and SUV from the scanner's images, register them, and export SEG."""

    def __init__(self, viewer: "napari.viewer.Viewer") -> None:
        super().__init__()
        space = self.space = workspace(viewer)
        runner = self.runner = Runner(self, space)
        self.adc, self.tofts = AdcPage(space, runner), ToftsPage(space, runner)
        self.suv, self.register = SuvPage(space, runner), RegisterPage(space, runner)
        self.seg = SegPage(space, runner)
        self.pages = self.adc, self.tofts, self.suv, self.register, self.seg
        self._scans: tuple[int, ...] = ()
        self._visit = space.visit
        self.jobs = combo()
        self.jobs.addItems([page.title for page in self.pages])
        self.copy_python = copy_python_button(space)
        hint = words("To keep a map, select its layer and use File ▸ Save Selected Layers.")
        foot = row(Progress(runner), self.copy_python)
        stack(self, self.jobs, scrolling(*self.pages), hint, foot).setContentsMargins(6, 2, 6, 4)
        self.jobs.currentIndexChanged.connect(self._turn)
        self.listen(space.changed, self._on_layers)
        self._on_layers()
        self._turn()

    def _turn(self) -> None:
        for at, page in enumerate(self.pages):
            page.setVisible(at == self.jobs.currentIndex())

    def _on_layers(self) -> None:
        scans, visit = self.space.scans, self.space.visit
        if set(self._scans) - set(scans) or visit is not self._visit:
            if self.runner.busy:
                self.runner.cancel()
                show_info("The Maps dock stopped its work, as the images changed.")
            for page in self.pages:
                page.forget()
        self._scans, self._visit = scans, visit
        for page in self.pages:
            if page.isVisible():  # The others catch up when they are shown.
                page.refresh()
