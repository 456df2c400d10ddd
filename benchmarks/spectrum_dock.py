"""How quickly the Spectrum dock follows the mouse, in a real window. It needs a display."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from matplotlib.figure import Figure
from qtpy.QtWidgets import QApplication

import napari_mrs as mrs
from harness import Row, main, median_seconds
from napari_mrs import phantoms
from napari_mrs.viewer import open_window
from napari_mrs.viewer.docks.spectrum import SpectrumDock
from napari_mrs.viewer.window import dock as open_dock

SEED = 731
MOVES = 60


def large_case():
    """A phantom tiled to 32 × 32 voxels."""
    case = phantoms.brain(seed=SEED)
    fid, truth = case.spectra.fid, case.truth["truth"]
    fid, labels = np.tile(fid, (2, 2, 1, 1))[:32, :32], np.tile(truth.array, (2, 2, 1))[:32, :32]
    spectra = replace(case.spectra, fid=fid, maps={}, excited=None)
    return replace(case, spectra=spectra, truth={}), replace(truth, array=labels)


def finish(dock):
    QApplication.processEvents()
    while dock.session.workers.busy:
        time.sleep(0.0005)
        QApplication.processEvents()


def scripted_plot(viewer, prepared):
    """What a user would write: a docked matplotlib canvas whose line is given new numbers."""
    canvas = FigureCanvasQTAgg(Figure())
    axes = canvas.figure.add_subplot(xlabel="ppm", xlim=(4, 0.2))
    (line,) = axes.plot(prepared.ppm, 0 * prepared.ppm)
    canvas.setFixedHeight(190)
    viewer.window.add_dock_widget(canvas, area="bottom")

    def draw(voxel):
        line.set_ydata(prepared.spectrum[voxel].real)
        axes.relim()
        axes.autoscale_view(scalex=False)
        canvas.draw()
        QApplication.processEvents()

    return canvas, draw


def rows(viewer):
    case, labels = large_case()
    viewer.window.resize(1366, 768)
    dock: SpectrumDock = open_dock(viewer, "Spectrum")
    grid = case.spectra.grid
    mrs.show(viewer, case)
    finish(dock)
    order = np.random.default_rng(SEED).permutation(32 * 32)[:MOVES]
    voxels = [(int(at // 32), int(at % 32), 0) for at in order]

    def move(voxel):
        """Until the new line is on the screen."""
        before = dock.plot.view.shown
        viewer.cursor.position = tuple(dock.display.world_of(grid, voxel))
        finish(dock)
        QApplication.processEvents()
        assert dock.picker.voxel == voxel and dock.plot.view.shown is not before

    yield Row("Cursor to the fit and its table", median_seconds(move, voxels), target="30 ms")
    dock.views.setCurrentText("Spectrum")
    ours = median_seconds(move, voxels)
    canvas, draw = scripted_plot(viewer, dock.spectra.inspection.prepared)
    yield Row("Cursor to spectrum", ours, median_seconds(draw, voxels), "matplotlib", "30 ms")
    viewer.window.remove_dock_widget(canvas)
    finish(dock)

    ranges = [f"{low:.2f}-{low + 0.2:.2f}" for low in np.linspace(1, 3.5, 20)]
    drawn = median_seconds(lambda name: (dock.map_tab.choose(name), finish(dock)), ranges)
    yield Row("Dragged ppm range to its map, 32 × 32", drawn, target="100 ms")
    dock.map_tab.choose("none")

    dock.session.drawings.edited(dock.session.drawings.set_labels("strokes", labels))
    for pin in set(np.ndindex(2, 3, 1)) - set(voxels):
        dock.picker.toggle(pin)
    finish(dock)
    crowded = median_seconds(move, voxels)
    yield Row("Cursor to spectrum, with 5 pins and 3 class means", crowded, target="30 ms")

    slider = dock.correct_tab.sliders["phase_deg"]
    slider.sliderPressed.emit()
    turned = median_seconds(lambda deg: (slider.setValue(deg), dock.repaint()), range(5, 55, 5))
    yield Row("Dragged phase slider to the turned spectrum", turned, target="30 ms")
    saved = median_seconds(lambda _: slider.sliderReleased.emit(), [None])
    yield Row("Window held up when the correction is made and saved", saved, target="100 ms")
    finish(dock)

    dock.views.setCurrentText("Why this class")
    finish(dock)
    usable = [voxel for voxel in voxels if dock.session.result.labels[voxel]]
    yield Row("Cursor to the fit and its parts, smm", median_seconds(move, usable))


def run():
    with (
        tempfile.TemporaryDirectory() as home,
        patch("napari_mrs.annotation.storage.user_data_path", return_value=Path(home)),
    ):
        viewer = open_window()
        yield from rows(viewer)
        viewer.close()


if __name__ == "__main__":
    main(run)
