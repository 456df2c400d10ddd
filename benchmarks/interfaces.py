"""Every method and map: warm in Python and cold by command, on usual and tenfold input."""

import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import napari_mrs as mrs
from harness import Row, command, data_folder, main, seconds
from napari_mrs import phantoms
from napari_mrs.methods import methods

SEED = 717


def both(what, in_python, *arguments):
    """The warm time in Python, and that of the same work by command."""
    cold = command(*arguments, "--overwrite")
    return Row(what, seconds(in_python, 2), commands=(cold,))


def stacked(case, times):
    """The case with its voxels repeated along z, and its channels on the first one's grid."""
    if case.spectra:
        fid = np.tile(case.spectra.fid, (1, 1, times, 1))
        return mrs.Case(f"x{times}", replace(case.spectra, fid=fid, excited=None, maps={}))
    grid = next(iter(case.channels.values())).grid

    def tall(volume, labels=False):
        placed = mrs.on_grid(volume, grid, labels=labels)
        return replace(placed, array=np.tile(placed.array, (1, 1, times)))

    channels = {name: tall(volume) for name, volume in case.channels.items()}
    return mrs.Case(f"x{times}", channels=channels, mask=tall(case.mask, True))


def start_up(folder):
    took = seconds(lambda: subprocess.run([sys.executable, "-c", "import napari_mrs"], check=True))
    yield Row("`import napari_mrs`, with Python's start", took, target="0.3 s")
    yield Row("`napari-mrs --help`", min(command("--help")[0] for _ in range(3)), target="0.3 s")
    os.environ["NUMBA_CACHE_DIR"] = str(folder / "numba")
    for when in ("first run, compiling", "second run"):
        yield Row(
            f"`napari-mrs demo`, {when}", command("demo", "--no-viewer", "-o", folder / "demo")[0]
        )


def method_rows(folder, tables):
    scans = {"spectra": phantoms.brain(seed=SEED), "volumes": phantoms.prostate(seed=SEED)}
    sized = {
        (takes, times): mrs.save([stacked(case, times)], folder / f"{takes}{times}.csv")
        for takes, case in scans.items()
        for times in (1, 10)
    }
    for name in methods().offers:
        takes, path = mrs.get_method(name).takes, folder / f"{name}.mrsmodel"
        settings = {"preset": "brain"} if takes == "spectra" else {}
        options = [f"--set={key}={value}" for key, value in settings.items()]
        for times in (10, 1):
            table = tables[takes, times]
            train = partial(mrs.train, name, table, **settings)
            yield both(
                f"Train `{name}`, {times}×", train, "train", name, table, "-o", path, *options
            )
        for times in (1, 10):
            table, output = sized[takes, times], folder / "maps"
            apply = partial(mrs.apply_cohort, mrs.load_model(path), table, output, overwrite=True)
            yield both(f"Apply `{name}`, {times}×", apply, "apply", path, table, "-o", output)


def map_rows(folder):
    imaging, output = data_folder() / "imaging", folder / "map.nii.gz"
    case = imaging / "prostate/ProstateX0000"
    images = [case / f"b{b}.nii.gz" for b in (50, 400, 800)]
    adc = partial(mrs.adc_map, images, b_values=(50, 400, 800))
    yield both("`map adc`", adc, "map", "adc", *images, "--b-values=50,400,800", "-o", output)
    pet = imaging / "suv/DRO_0_0.zip"
    yield both("`map suv`", partial(mrs.suv_map, pet), "map", "suv", pet, "-o", output)
    tofts = partial(mrs.tofts_maps, case / "dce.nii.gz", t1_ms=1500, tr_ms=3.6, flip_deg=14)
    options = ("--t1-ms=1500", "--tr-ms=3.6", "--flip-deg=14", "-o", folder / "tofts")
    yield both("`map tofts`, 262,144 curves", tofts, "map", "tofts", case / "dce.nii.gz", *options)
    for times in (1, 10):
        path = mrs.read_cohort(folder / f"spectra{times}.csv")[0].scan
        peak = partial(lambda path: mrs.peak_map(mrs.read(path), "cho/naa"), path)
        yield both(f"`map peak`, {times}×", peak, "map", "peak", path, "-o", output)


def run():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from start_up(folder)
        tables = {}
        for times in (1, 10):
            voxels = phantoms.single_voxels(counts=(40 * times, 20 * times, 20 * times), seed=SEED)
            prostates = phantoms.prostate_cohort(4 * times, seed=SEED)
            tables["spectra", times] = mrs.save(voxels, folder / f"voxels{times}.csv")
            tables["volumes", times] = mrs.save(prostates, folder / f"prostates{times}.csv")
        yield from method_rows(folder, tables)
        yield from map_rows(folder)


if __name__ == "__main__":
    main(run)
