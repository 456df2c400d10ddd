"""Make the pictures in docs/images by doing the tutorial's steps on the phantoms.

Run it on a screen of at least 1366 × 768: xvfb-run -s "-screen 0 1600x1000x24" python
scripts/screenshots.py
"""

import os
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from qtpy.QtCore import Qt

import napari_mrs as mrs
from napari_mrs import phantoms
from napari_mrs.annotation import flush
from napari_mrs.viewer import open_window
from napari_mrs.viewer.window import dock

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests/support"))
from viewer_driving import click, draw, drop, hover, paint, press, settle, stroke_inside, wait_for  # noqa: E402

IMAGES = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "docs" / "images"


def shoot(viewer, name):
    for _ in range(4):  # Layouts and plots catch up over a few turns of the event loop.
        later = time.monotonic() + 0.15
        wait_for(lambda later=later: time.monotonic() > later)
        settle(viewer)
    picture = Image.fromarray(viewer.screenshot(canvas_only=False, flash=False)[..., :3])
    IMAGES.mkdir(parents=True, exist_ok=True)
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=20).save(
        IMAGES / f"{name}.png", optimize=True
    )


def brain(viewer):
    case, classify = phantoms.brain(), dock(viewer, "Classify")
    truth = case.truth["truth"]
    mrs.show(viewer, replace(case, name="brain", truth={}))
    settle(viewer)
    core = np.round(np.argwhere(truth.array == 3).mean(axis=0)).astype(int)
    hover(viewer, truth.grid, core)
    shoot(viewer, "brain-opened")

    click(classify.classify_button)
    settle(viewer)
    hover(viewer, truth.grid, core)
    shoot(viewer, "brain-cni")

    classify.classifier.use_model(
        "smm from single.csv", mrs.train("smm", phantoms.single_voxels(3))
    )
    settle(viewer)
    hover(viewer, truth.grid, core)
    shoot(viewer, "brain")

    paint(viewer, classify, "normal", truth.grid, *stroke_inside(truth.array == 1, 6))
    paint(viewer, classify, "high", truth.grid, core - np.array([0, 1, 0]), core)
    rim = np.argwhere(truth.array == 2)
    for voxels in (rim[rim[:, 1] == j] for j in np.unique(rim[:, 1])[[1, -2]]):
        paint(viewer, classify, "low", truth.grid, voxels[0], voxels[-1])
    settle(viewer)
    shoot(viewer, "brain-painted")


def spectrum_dock(viewer):
    mrs.show(viewer, phantoms.brain())
    settle(viewer)
    spectrum = dock(viewer, "Spectrum")
    spectrum.picker.toggle((10, 13, 0))
    spectrum.plot.table.cells.selectRow(1)
    spectrum.tabs.setCurrentWidget(spectrum.map_tab)
    spectrum.map_tab.choose("cho/naa")
    shoot(viewer, "spectrum-dock")


def outline(viewer, truth, number):
    """Drag a rectangle about one of the planted lesions, on its largest slice."""
    lesion = mrs.only_lesions(truth, number).array > 0
    k = lesion.sum(axis=(0, 1)).argmax()
    voxels = np.argwhere(lesion[..., k])
    corners = truth.grid.to_ras([(*voxels.min(0) - 0.5, k), (*voxels.max(0) + 0.5, k)])
    lesions = dock(viewer, "Lesions")
    lesions.display.go_to(truth.grid, (*voxels.mean(0), k), centre=False)
    click(lesions.tools.buttons["Outline"])
    draw(viewer, corners[0], corners.mean(axis=0), corners[1])
    settle(viewer)


def prostate(viewer):
    case = phantoms.prostate()
    mrs.show(viewer, replace(case, truth={}))
    settle(viewer)
    for number in (2, 1):
        outline(viewer, case.truth["truth"], number)
    viewer.scene.camera.zoom *= 1.4
    shoot(viewer, "prostate")
    dock(viewer, "Classify").views.boxes["side by side"].setChecked(True)
    shoot(viewer, "prostate-channels")
    mrs.viewer.show_side_by_side(viewer, False)


def cohort(viewer, folder):
    table = mrs.save(phantoms.prostate_cohort(4), folder / "cohort.csv")
    drop(viewer, table)
    first, second = (mrs.load_case(entry).truth["truth"] for entry in mrs.read_cohort(table)[:2])
    outline(viewer, first, 1)
    press(viewer, Qt.Key.Key_PageDown, Qt.KeyboardModifier.ShiftModifier)
    settle(viewer)
    outline(viewer, second, 1)
    dock(viewer, "Cohort")
    shoot(viewer, "cohort")


def follow_up(viewer):
    before = replace(phantoms.whole_body(lesions=[(40, 9), (24, 6), (20, 5)]), name="March")
    after = phantoms.whole_body(lesions=[(30, 5), (30, 8)])
    for case in (before, replace(phantoms.revisit(after, growth=1), name="June")):
        mrs.show(viewer, case)
        settle(viewer)
    visits = dock(viewer, "Follow-up")
    visits.table.cellClicked.emit(2, 0)
    visits.plane.setCurrentText("Coronal")
    shoot(viewer, "follow-up")


def main():
    with TemporaryDirectory() as folder:
        os.environ["XDG_DATA_HOME"] = folder
        for job in (
            spectrum_dock,
            brain,
            prostate,
            follow_up,
            lambda viewer: cohort(viewer, Path(folder)),
        ):
            viewer = open_window()
            viewer.window.resize(1366, 768)
            settle(viewer)
            job(viewer)
            flush()
            viewer.close()


if __name__ == "__main__":
    main()
