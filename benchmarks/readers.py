"""How long a user waits for each format of spectra: warm, and in a new process with its imports."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas

import napari_mrs as mrs
from harness import Row, data_folder, main, seconds
from napari_mrs.io.mrs import spectrum_table

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
import spectra_files as files

SEED = 4807
PUBLIC = {
    "NIfTI-MRS, the real grid": "mrsi_3t/data.nii.gz",
    "RDA, one voxel": "siemens/SVS_30.rda",
    "SDAT, one voxel": "philips_svs/sub-01_PRESS_35_act.sdat",
    "jMRUI text": "fitting_challenge/jmrui/dataset1_WS.txt",
    "Varian": "varian/rat_14T_mm.fid",
    "TopSpin": "bruker/aspirin/1",
    "JCAMP-DX, 32,768 points": "jcamp/aspirin_1h.dx",
}


def large_scans(folder: Path) -> Iterator[tuple[str, Path]]:
    random = np.random.default_rng(SEED)

    def noise(*shape: int) -> np.ndarray:
        return random.standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0]

    grid, size = noise(32, 32, 10, 1024), "32 × 32 × 10 voxels"
    spectra = mrs.Spectra(grid, **files.STATED, affine=np.eye(4))
    for suffix in ".nii.gz", ".nii":
        yield f"NIfTI-MRS, {size} as {suffix}", mrs.save(spectra, folder / f"grid{suffix}")
    for name, write in (
        ("RDA", files.rda),
        ("SDAT", files.sdat_grid),
        ("DICOM", files.siemens_dicom),
    ):
        yield f"{name}, {size}", write(folder, grid.swapaxes(0, 2))

    coils = files.FID + 20 * noise(count := 640, 8, files.POINTS)
    yield f"twix, {count} transients of 8 coils", files.twix(folder, scans=coils)
    pfile = files.pfile(folder, coils.swapaxes(0, 1), rhi_user4=8 * (count - 2))
    yield f"P-file, {count} transients of 8 coils", pfile
    (series := folder / "series").mkdir()
    for number in range(count):
        shutil.copy(data_folder() / "spectra/siemens_xa60/svs_se_30001.dcm", series / f"{number}")
    yield f"DICOM, a folder of {count} transients", series

    table = pandas.DataFrame(random.normal(size=(1000, 512)), columns=np.linspace(4, 0, 512))
    table.to_csv(folder / "table.csv", index_label="case")
    yield "A table of 1,000 spectra as .csv", folder / "table.csv"
    table[:100].to_excel(folder / "table.xlsx", index_label="case")
    yield "A table of 100 spectra as .xlsx", folder / "table.xlsx"


def rows(what: str, path: Path) -> Iterator[Row]:
    def warm() -> object:
        spectrum_table._parsed.cache_clear()
        return mrs.read(path)

    words = [sys.executable, "-c", f"import napari_mrs; napari_mrs.read({str(path)!r})"]
    yield Row(what, seconds(warm, 4))
    yield Row(f"{what}, in a new process", seconds(lambda: subprocess.run(words, check=True)))


def run() -> Iterator[Row]:
    for what, name in PUBLIC.items():
        yield from rows(what, data_folder() / "spectra" / name)
    with TemporaryDirectory() as folder:
        for what, path in large_scans(Path(folder)):
            yield from rows(what, path)


if __name__ == "__main__":
    main(run)
