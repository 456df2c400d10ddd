"""How quickly the Classify and Lesions docks answer, in a real viewer. Run it under xvfb-run."""

import gc
import os
import sys
import time
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QApplication
from scipy import ndimage

import napari_mrs as mrs
from harness import Row, main, median_seconds
from napari_mrs import phantoms
from napari_mrs.annotation import flush
from napari_mrs.viewer import open_window
from napari_mrs.viewer.window import dock

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
from viewer_driving import LEFT, RIGHT, click, draw, drop, paint, qt_viewer, settle, wait_for

STROKES = 7


def grid_case():
    """The brain phantom's spectra, repeated to 32 × 32 voxels, and a normal and a tumour voxel."""
    case = phantoms.brain(seed=41)
    fid = np.tile(case.spectra.fid, (2, 2, 1, 1))[:32, :32]
    spectra = replace(case.spectra, fid=fid, maps={}, excited=None, water=None)
    truth = case.truth["truth"].array
    voxels = {"normal": np.argwhere(truth == 1)[::9], "high": np.argwhere(truth == 3)}
    voxels = {name: np.add(at, (len(truth), 0, 0)) for name, at in voxels.items()}  # not at a face
    return mrs.Case("grid", spectra=spectra, anatomy=case.anatomy), spectra.grid, voxels


def volume_case():
    """Two channels of 240 × 240 × 155 with a ball of tumour, in a head-sized mask."""
    random, shape = np.random.default_rng(41), (240, 240, 155)
    i, j, k = np.indices(shape, sparse=True)
    head = ((i - 120) / 70) ** 2 + ((j - 120) / 88) ** 2 + ((k - 77) / 62) ** 2 < 1
    tumour = (i - 140) ** 2 + (j - 110) ** 2 + (k - 77) ** 2 < 22**2
    channels = {}
    for name in ("flair", "t1c"):
        noise = ndimage.uniform_filter(random.standard_normal(shape, dtype=np.float32), 2)
        channels[name] = mrs.Volume((100 + 60 * tumour + 30 * noise).astype("f4") * head, np.eye(4))
    voxels = {
        "normal": [(80 + 3 * n, 150, 77) for n in range(STROKES)],
        "tumour": [(130 + 3 * n, 110, 77) for n in range(STROKES)],
    }
    case = mrs.Case("volume", channels=channels, mask=mrs.Volume(head, np.eye(4)))
    return case, channels["flair"].grid, voxels


class Pulse:
    """The longest time for which the event loop did not turn."""

    def __init__(self):
        self.last, self.longest = time.perf_counter(), 0.0
        self.timer = QTimer(interval=1, timeout=self.beat)
        self.timer.start()

    def beat(self):
        self.longest = max(self.longest, time.perf_counter() - self.last)
        self.last = time.perf_counter()


def strokes(viewer, case, grid, voxels):
    """Median seconds from a stroke's end to the heatmap and to the verdict; the longest block."""
    viewer.layers.clear()
    mrs.show(viewer, case)
    mrs.viewer.show_outlines(viewer, False)
    classify = dock(viewer, "Classify")
    for name, places in voxels.items():
        for voxel in places[:2]:
            paint(viewer, classify, name, grid, voxel)
    settle(viewer)
    display, ended, drawn, times = classify.display, [], [], []
    display.latest("strokes").events.paint.connect(
        lambda: ended.append(time.perf_counter()), position="first"
    )
    display.latest("heatmap").events.data.connect(lambda: drawn.append(time.perf_counter()))
    pulse = Pulse()
    for voxel in voxels[name][2:STROKES]:
        drawn.clear()
        paint(viewer, classify, name, grid, voxel)
        wait_for(lambda: not classify.classifier.worker.busy)
        times.append((drawn[0] - ended[-1], time.perf_counter() - ended[-1]))
    return *np.median(times, axis=0), pulse.longest


def scrolling(viewer, grid, voxel):
    """Median seconds to show the next slice of every layer."""
    display, slices = (
        dock(viewer, "Classify").display,
        np.add(voxel, np.outer(range(1, 8), (0, 0, 1))),
    )
    return median_seconds(partial(display.go_to, grid, centre=False), slices)


def cancelling(viewer):
    """The longest that the work went on after Cancel, at moments spread over a run."""
    classify, waits = dock(viewer, "Classify"), []
    for delay in (0.05, 0.15, 0.3, 0.5):
        start = time.perf_counter()
        click(classify.classify_button)
        wait_for(lambda until=start + delay: time.perf_counter() > until)
        start = time.perf_counter()
        classify.classifier.worker.cancel()
        classify.classifier.worker.run(
            time.perf_counter, lambda freed, since=start: waits.append(freed - since)
        )
        wait_for(lambda: not classify.classifier.worker.busy)
    return max(waits)


def saving(viewer, grid, voxel):
    """Seconds from a stroke until it is on disk, while its map is being made."""
    classify = dock(viewer, "Classify")
    flush()
    file = classify.session.case.folder / "truth.nii.gz"
    before, start = file.stat().st_mtime_ns, time.perf_counter()
    paint(viewer, classify, "normal", grid, voxel)
    wait_for(lambda: file.stat().st_mtime_ns != before)
    return time.perf_counter() - start


def next_case(viewer, table):
    """Median seconds to the next case, most of it napari's updating of seven layers."""
    viewer.layers.clear()
    cohort, times = dock(viewer, "Cohort"), []
    cohort.open(table)
    for _ in range(3):
        settle(viewer)
        time.sleep(1)
        start = time.perf_counter()
        click(cohort.next)
        settle(viewer)
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def next_mapped_case(viewer, table):
    """The median of the longest block while the next case opens and gets its automatic map."""
    viewer.layers.clear()
    cohort, blocks = dock(viewer, "Cohort"), []
    cohort.open(table)
    settle(viewer)
    click(dock(viewer, "Lesions").automatic.find_button)
    for _ in range(3):
        settle(viewer)
        time.sleep(1)
        pulse = Pulse()
        click(cohort.next)
        settle(viewer)
        blocks.append(pulse.longest)
    return float(np.median(blocks))


def until_shown(viewer, folder):
    """Seconds from the drop of 2,880 spectra to their layer. They are prepared after that."""
    spectra, shown = phantoms.brain(seed=41).spectra, []
    spectra = replace(
        spectra, fid=np.tile(spectra.fid, (1, 1, 10, 1)), maps={}, excited=None, water=None
    )
    path = mrs.save(spectra, folder / "grid.nii.gz")
    viewer.layers.clear()
    viewer.layers.events.inserted.connect(lambda: shown.append(time.perf_counter()))
    start = time.perf_counter()
    drop(viewer, path)
    return shown[0] - start


def four_channels():
    """The volume case with two more channels. Also its lesion's centre and radius, in mm."""
    case, grid, _ = volume_case()
    flair, t1c = case.channels.values()
    more = {"t2": replace(flair, array=1.5 * flair.array), "t1": replace(t1c, array=-t1c.array)}
    as_read = {
        n: replace(x, array=np.asfortranarray(x.array)) for n, x in (case.channels | more).items()
    }
    return replace(case, channels=as_read), grid.to_ras((140, 110, 77)), 22


def whole_body():
    """PET of 200 × 200 × 400 with a lesion and a bladder, and CT of 512 × 512 × 400."""
    random, centre = np.random.default_rng(41), np.array([440.0, 380, 700])
    channels = {}
    for name, unit, size, body, lesion in (("pet", "SUV", 200, 1, 7), ("ct", "HU", 512, 1040, 20)):
        spacing = np.array([800 / size, 800 / size, 3])
        x, y, z = (
            at.astype("f4") * mm
            for at, mm in zip(np.ogrid[:size, :size, :400], spacing, strict=True)
        )
        image = np.empty((size, size, 400), "f4", order="F")
        image[...] = body * (((x - 400) / 180) ** 2 + ((y - 400) / 120) ** 2 < 1)
        image += lesion * (
            (x - centre[0]) ** 2 + (y - centre[1]) ** 2 + (z - centre[2]) ** 2 < 18**2
        )
        image += 25 * ((x - 400) ** 2 + (y - 400) ** 2 + (z - 200) ** 2 < 35**2)
        image += (0.03 * lesion * random.standard_normal(image.shape[::-1], "f4")).T - 1000 * (
            name == "ct"
        )
        channels[name] = mrs.Volume(image, np.diag([*spacing, 1]), unit=unit)
    return mrs.Case("whole body", channels=channels), centre, 18


def outlining(viewer, case, centre, radius, clock=time.perf_counter):
    """Seconds to the outline of a rectangle, and the medians for a click: to its outline, to its
    table, and of the longest time for which the window was held up.
    """
    viewer.layers.clear()
    mrs.show(viewer, case)
    lesions = dock(viewer, "Lesions")
    lesions.display.move_crosshair(lesions.display.frame.to_world(centre))
    click(lesions.tools.buttons["Outline"])
    settle(viewer)

    def timed(*points, button=LEFT):
        before, pulse, start = lesions.session.outline, Pulse(), clock()
        draw(viewer, *points, button=button)
        wait_for(lambda: lesions.session.outline is not before or not lesions.outliner.worker.busy)
        QApplication.processEvents()
        shown = clock() - start
        wait_for(lambda: lesions.outliner.is_measured)
        measured = clock() - start
        settle(viewer)
        flush()
        return shown, measured, pulse.longest

    rectangle = timed(*centre + np.outer((-1, 1), (radius, radius, 0)))[0]
    clicks = [
        timed(centre + share * radius * np.array([np.cos(turn), np.sin(turn), 0]), button=button)
        for turn, (share, button) in enumerate([(1.25, LEFT), (0.75, RIGHT)] * 3)
    ]
    return rectangle, *np.median(clicks, axis=0)


@contextmanager
def window():
    """A window as `launch` has it, but not drawn: without a graphics card that takes longest."""
    with TemporaryDirectory() as folder:
        os.environ["XDG_DATA_HOME"] = folder
        viewer = open_window()
        gc.freeze()
        settle(viewer)
        qt_viewer(viewer).canvas.native.setUpdatesEnabled(False)
        yield viewer, Path(folder)


def run():
    with window() as (viewer, folder):
        heatmap, _, grid_block = strokes(viewer, *grid_case())
        yield Row("Stroke to heatmap, 32 × 32 spectra", heatmap, target="200 ms")
        case, grid, voxels = volume_case()
        heatmap, whole, block = strokes(viewer, case, grid, voxels)
        yield Row("Stroke to heatmap, visible slice of 240 × 240 × 155", heatmap, target="1 s")
        yield Row("Stroke to verdict, all of 240 × 240 × 155", whole)
        yield Row("Next slice of the same", scrolling(viewer, grid, voxels["tumour"][0]))
        yield Row("Stroke to disk", saving(viewer, grid, voxels["normal"][-1]), target="2 s")
        yield Row("Cancel, until the work has stopped", cancelling(viewer), target="200 ms")
        yield Row("Longest block of the UI while painting", max(grid_block, block), target="100 ms")
        for name, made in (
            ("240 × 240 × 155, four channels", four_channels),
            ("whole-body PET/CT", whole_body),
        ):
            rectangle, shown, measured, block = outlining(viewer, *made())
            yield Row(f"Rectangle to outline, {name}", rectangle)
            yield Row("Click to outline, the same", shown, target="150 ms")
            yield Row("Click to table, the same", measured)
            yield Row("Longest block of the UI after a click, the same", block, target="100 ms")
        table = mrs.save(phantoms.prostate_cohort(4, seed=41), folder / "cohort.csv")
        yield Row("Next case of five channels, read ahead", next_case(viewer, table))
        block = next_mapped_case(viewer, table)
        yield Row("Longest block of the UI at the next case and its map", block, target="100 ms")
        yield Row("Drop of 2,880 spectra, until shown", until_shown(viewer, folder), target="1 s")
        flush()


if __name__ == "__main__":
    main(run)
