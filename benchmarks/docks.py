"""Every reader, method, map, report and study through a real viewer. Run it under xvfb-run.

Each is timed on first use, warm, and warm on ten times the input. The peer is the same work in
Python, with no window.
"""

import sys
import time
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from unittest.mock import patch

import numpy as np
import SimpleITK as sitk

import napari_mrs as mrs
from harness import Row, data_folder, main, seconds
from interfaces import SEED, stacked
from napari_mrs import phantoms
from napari_mrs.methods import methods
from napari_mrs.viewer.docks import report_button
from napari_mrs.viewer.window import dock
from studies import cohorts
from viewer import whole_body, window

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
import dicom_images
import spectra_files
from viewer_driving import click, drop, settle

USES = (("first use", 1), ("warm", 1), ("warm, 10×", 10))
# The others differ only in what runs in the dock's thread, which `studies` times.
STUDIES = ("features", "networks")
BARE = {"mhz": spectra_files.MHZ, "dwell": 5e-4}
PUBLIC = {
    "the real NIfTI-MRS grid, and prepare it": "spectra/mrsi_3t/data.nii.gz",
    "NIfTI image of 240 × 240 × 155": "imaging/glioma/pat0001/flair.nii.gz",
    "zipped DICOM series": "imaging/prostate/ProstateX0000/dicom/t2.zip",
    "PET DICOM": "imaging/suv/DRO_0_0.zip",
    "cohort table of gliomas": "imaging/glioma/cohort.csv",
}


def until_settled(viewer, action):
    return seconds(lambda: (action(), settle(viewer)), 1)


def show_alone(viewer, value):
    viewer.layers.clear()
    mrs.show(viewer, value)
    settle(viewer)


def files(folder):
    """A file of every kind, by its name."""
    for write in spectra_files.WRITERS:
        (own := folder / write.__name__).mkdir()
        yield f"spectra as {write.__name__}", write(own)
    yield from ((kind, data_folder() / path) for kind, path in PUBLIC.items())
    sitk.WriteImage(
        sitk.ReadImage(data_folder() / PUBLIC["NIfTI image of 240 × 240 × 155"]),
        folder / "flair.nrrd",
    )
    yield "NRRD image of 240 × 240 × 155", folder / "flair.nrrd"
    rows = [np.linspace(4.2, 0, 512), *np.random.default_rng(SEED).normal(size=(100, 512))]
    lines = (
        f"{name},{','.join(map(str, row))}"
        for name, row in zip(["ppm", *range(100)], rows, strict=True)
    )
    (folder / "table.csv").write_text("\n".join(lines))
    yield "table of 100 spectra", folder / "table.csv"
    pet = whole_body()[0].channels["pet"]
    yield "whole-body PET as NIfTI", mrs.save(pet, folder / "pet.nii.gz")
    slices = dicom_images.pet(dicom_images.noise(pet.array.shape))
    yield "whole-body PET as a DICOM folder", dicom_images.saved(folder / "dicom", slices)
    result = mrs.apply("sfcm", phantoms.prostate(seed=SEED))
    yield "folder of a result", mrs.save(result, folder / "result")
    for times in (1, 10):
        spectra = stacked(phantoms.brain(seed=SEED), times).spectra
        yield (
            f"grid of {288 * times} spectra, and prepare it",
            mrs.save(spectra, folder / f"{times}.nii"),
        )


def dropping(viewer, folder):
    """Until the first layer is there, and until all that follows from it is done."""
    shown = []
    viewer.layers.events.inserted.connect(lambda: shown.append(time.perf_counter()))
    for kind, path in files(folder):
        for use, _ in USES[:2]:
            viewer.layers.clear()
            shown.clear()
            start = time.perf_counter()
            with patch("napari_mrs.viewer.window.ask_each", lambda error, _: [answers(error)]):
                took = until_settled(viewer, partial(drop, viewer, path))
            yield Row(f"Drop {kind}, {use}", took)
            if took > 1:
                yield Row("The same, until its first layer", shown[0] - start, target="1 s")
            assert viewer.layers, kind


def answers(error):
    if "select.spectrum" in error.questions:
        return {"select": {"spectrum": error.questions["select.spectrum"][0]}}
    return BARE


def applying(viewer):
    """From a case that is handed to the viewer to its heatmap, with the Spectrum dock open."""
    classify = dock(viewer, "Classify")
    data = {
        "spectra": (
            phantoms.single_voxels(counts=(40, 20, 20), seed=SEED),
            phantoms.brain(seed=SEED),
        ),
        "volumes": (phantoms.prostate_cohort(4, seed=SEED), phantoms.prostate(seed=SEED)),
    }
    for name in methods().offers:
        takes = mrs.get_method(name).takes
        training, usual = data[takes]
        model = mrs.train(name, training, **{"preset": "brain"} if takes == "spectra" else {})
        for use, times in USES:
            viewer.layers.clear()
            mrs.show(viewer, case := stacked(usual, times))
            took = until_settled(viewer, partial(classify.classifier.use_model, name, model))
            assert mrs.viewer.current_result(viewer).provenance["method"] == name
            peer = seconds(partial(mrs.apply, model, case), 1)
            yield Row(f"Apply `{name}`, {use}", took, peer, "Python")


def tall(volume, times):
    return replace(volume, array=np.concatenate([volume.array] * times, axis=2))


def map_jobs(viewer, folder, times):
    """Each opens its input, and gives the dock's action and the same in Python."""
    maps, real = dock(viewer, "Maps"), data_folder() / "imaging/prostate/ProstateX0000"

    def page(page, value):
        show_alone(viewer, value)
        maps.jobs.setCurrentIndex(maps.pages.index(page))
        return page

    def adc():
        images = {f"b{b}": tall(mrs.read(real / f"b{b}.nii.gz"), times) for b in (50, 400, 800)}
        page(maps.adc, mrs.Case(channels=images)).b_values.setText("50, 400, 800")
        return maps.adc.make.click, partial(
            mrs.adc_map, [*images.values()], b_values=(50, 400, 800)
        )

    def suv():
        series = dicom_images.pet(dicom_images.noise((192, 192, 20 * times)))
        viewer.layers.clear()
        maps.suv.dicom.set(path := dicom_images.saved(folder / f"pet{times}", series))
        return maps.suv.make.click, partial(mrs.suv_map, path)

    def tofts():
        series, numbers = (
            mrs.read(real / "dce.nii.gz"),
            {"t1_ms": 1500, "tr_ms": 3.6, "flip_deg": 14},
        )
        series = tall(replace(series, array=series.array[32:96, 32:96]), times)
        for name, value in numbers.items():
            maps.tofts.numbers.fields[name].value = str(value)
        return page(maps.tofts, series).make.click, partial(mrs.tofts_maps, series, **numbers)

    def register():
        t2 = phantoms.prostate(seed=SEED).channels["t2"]
        fixed = mrs.on_grid(t2, t2.grid.with_spacing(2 / times ** (1 / 3)))
        moved = replace(fixed, affine=fixed.affine + 4 * np.eye(4, k=3))
        case = mrs.Case(channels={"t2": fixed, "later": moved})
        return page(maps.register, case).match.click, partial(mrs.register, moved, fixed)

    def peak():
        spectra = stacked(phantoms.brain(seed=SEED), times).spectra
        mapping = dock(viewer, "Spectrum").map_tab
        mapping.choose("none")
        viewer.layers.clear()
        mrs.show(viewer, spectra)
        in_dock = lambda: (settle(viewer), mapping.choose("cho/naa"))  # noqa: E731
        return in_dock, partial(mrs.peak_map, spectra, "cho/naa")

    return adc, suv, tofts, register, peak


def mapping(viewer, folder):
    def shown():
        return [mrs.viewer.value_of(layer) for layer in viewer.layers]

    for use, times in USES:
        for job in map_jobs(viewer, folder, times):
            in_dock, in_python = job()
            before, took = shown(), until_settled(viewer, in_dock)
            assert shown() != before, job.__name__
            yield Row(f"Map `{job.__name__}`, {use}", took, seconds(in_python, 1), "Python")


def finding_and_reporting(viewer, folder):
    """The Lesions dock, both kinds of report, and the Follow-up dock."""
    lesions, follow_up = dock(viewer, "Lesions"), mrs.viewer.session_of(viewer).follow_up
    page = folder / "report.html"

    def reported(button):
        page.unlink(missing_ok=True)
        with patch.multiple(report_button, file_to_save=lambda *_: page, open_in_browser=str):
            took = until_settled(viewer, partial(click, button))
        assert page.exists()
        return took

    for use, times in USES:
        show_alone(viewer, case := stacked(phantoms.prostate(seed=SEED), times))
        lesions.session.classifier.choose_method("sfcm-svm")
        took = until_settled(viewer, partial(click, lesions.automatic.find_button))
        assert lesions.outliner.table.rows
        peer = seconds(partial(mrs.apply, "sfcm-svm", case), 1)
        yield Row(f"Find and measure lesions, {use}", took, peer, "Python")
        lesions.lesions.table.choose(1)
        took = until_settled(viewer, partial(click, lesions.lesions.buttons["Grow"]))
        yield Row(f"Grow a lesion and measure it, {use}", took)
        yield Row(f"Report of lesions, {use}", reported(lesions.export.report))

        later = replace(case, name="later")
        took = until_settled(viewer, partial(mrs.show, viewer, later))
        assert follow_up.change
        peer = seconds(partial(mrs.compare, case, later), 1)
        yield Row(f"Open and compare a second visit, {use}", took, peer, "Python")

        show_alone(viewer, stacked(phantoms.brain(seed=SEED), times))
        classify = dock(viewer, "Classify")
        classify.classifier.choose_method("cni")
        took = until_settled(viewer, partial(click, classify.classify_button))
        yield Row(f"Classify a prepared grid by `cni`, {use}", took)
        yield Row(f"Report of a grid, {use}", reported(classify.result.report))


def studying(viewer, folder):
    cohort, runs = dock(viewer, "Cohort"), count()
    tables = {times: cohorts(folder, times) for times in (1, 10)}
    for name in STUDIES:
        for use, times in USES:
            cohort.open(table := tables[times][name])
            settle(viewer)
            cohort.scoring.task.setCurrentText(f"study {name}")
            output = folder / f"study{next(runs)}"
            with patch.object(cohort.scoring, "open_report"):
                took = until_settled(viewer, partial(cohort.scoring.run_into, output))
            assert cohort.scoring.report.parent == output
            peer = seconds(partial(mrs.run_study, name, table, output / "python"), 1)
            yield Row(f"Study `{name}`, {use}", took, peer, "Python")


def run():
    with window() as (viewer, folder):
        yield from dropping(viewer, folder)
        yield from applying(viewer)
        yield from mapping(viewer, folder)
        yield from finding_and_reporting(viewer, folder)
        yield from studying(viewer, folder)


if __name__ == "__main__":
    main(run)
