"""Reading spectra and NIfTI images, beside a script for each format, warm and in a new process."""

import io
import shutil
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas
from scipy.ndimage import gaussian_filter

import napari_mrs as mrs
import reader_peers as peers
from harness import Row, data_folder, main, seconds
from napari_mrs.io.mrs import spectrum_table

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
import spectra_files as files

SEED = 4807
BARE = {"mhz": 123.2, "dwell": 0.00025}


@dataclass(frozen=True)
class Scan:
    what: str
    path: Path
    library: str = ""
    peer: Callable[[Path], object] | None = None
    stated: dict[str, float] = field(default_factory=dict)
    cold: bool = True


def best(work: Callable[[], object]) -> float:
    """Of as many runs as fit in a third of a second, after a first that imports."""
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        work()
        return seconds(work, int(np.clip(0.3 / seconds(work, 1), 2, 200)))


def afresh(path: Path, **stated: float) -> object:
    spectrum_table._parsed.cache_clear()
    return mrs.read(path, **stated)


def warm(scan: Scan) -> Row:
    ours = best(lambda: afresh(scan.path, **scan.stated))
    peer = scan.peer and best(lambda: scan.peer(scan.path))
    return Row(f"Read {scan.what}", ours, peer, scan.library, "2×" if peer else "")


def cold(scan: Scan) -> Row:
    def timed(module: str, call: str) -> float:
        words = [sys.executable, "-c", f"import pathlib, {module}; {module}.{call}"]
        here = Path(__file__).parent
        return seconds(lambda: subprocess.run(words, cwd=here, check=True, capture_output=True), 2)

    path = f"pathlib.Path({str(scan.path)!r})"
    ours = timed("napari_mrs", f"read({path}, **{scan.stated})")
    peer = scan.peer and timed("reader_peers", f"{scan.peer.__name__}({path})")
    return Row(
        f"Read {scan.what}, in a new process", ours, peer, scan.library, "2×" if peer else ""
    )


def public_scans() -> Iterator[Scan]:
    text = "fitting_challenge"
    for what, path, *how in [
        ("RDA", "siemens/SVS_30.rda", "spec2nii", peers.rda),
        ("SDAT", "philips_svs/sub-01_PRESS_35_act.sdat", "spec2nii", peers.sdat),
        ("enhanced DICOM", "siemens_xa60/svs_se_30001.dcm", "spec2nii", peers.dicom),
        ("Siemens classic DICOM", "phantoms/siemens/SIEMENSTEST", "pydicom", peers.siemens_dicom),
        ("dcm2niix, 64 transients", "siemens_xa60/svs_se_30.nii", "nibabel", peers.dcm2niix),
        ("jMRUI text", f"{text}/jmrui/dataset1_WS.txt", "spec2nii", peers.jmrui),
        ("LCModel RAW", f"{text}/lcmodel/dataset1.RAW", "spec2nii", peers.lcmodel, BARE),
        ("bare columns", f"{text}/text/dataset1.txt", "numpy", peers.columns, BARE),
        ("Varian", "varian/rat_14T_mm.fid", "nmrglue", peers.varian),
        ("TopSpin", "bruker/aspirin/1", "nmrglue", peers.bruker),
        ("JCAMP-DX, a FID", "jcamp/aspirin_1h.fid.dx", "nmrglue", peers.jcamp),
        ("JCAMP-DX, 32,768 points", "jcamp/aspirin_1h.dx", "nmrglue", peers.jcamp, {}, False),
        ("NIfTI-MRS, the real grid", "mrsi_3t/data.nii.gz", "nifti-mrs", peers.nifti_mrs),
    ]:
        yield Scan(what, data_folder() / "spectra" / path, *how)


def made_scans(folder: Path) -> Iterator[Scan]:
    yield Scan("Philips classic DICOM", files.philips_dicom(folder), "pydicom", peers.philips_dicom)
    yield Scan("ParaVision", files.paravision(folder))
    path = mrs.save(mrs.Spectra(files.FID, **BARE, affine=np.eye(4)), folder / "voxel.nii.gz")
    yield Scan("NIfTI-MRS, one voxel", path, "nifti-mrs", peers.nifti_mrs, cold=False)
    random = np.random.default_rng(SEED)
    for times in 1, 10:
        (sized := folder / f"{times}").mkdir()
        for made in transients, grids, tables, images:
            for what, path, library, peer, *cold in made(sized, times, random):
                yield Scan(what, path, library, peer, cold=times == 1 and any(cold))


def noise(random: np.random.Generator, *shape: int) -> np.ndarray:
    return random.standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0]


def transients(folder: Path, times: int, random: np.random.Generator) -> Iterator[tuple]:
    count = 64 * times
    fid = files.FID + 20 * noise(random, count, files.POINTS)
    path = files.sdat(folder, fid, (".sdat", ".spar"))
    yield f"SDAT, {count} transients", path, "spec2nii", peers.sdat
    coils = fid[:, None].repeat(8, axis=1)
    path = files.twix(folder, scans=coils)
    yield f"twix, {count} transients of 8 coils", path, "spec2nii", peers.twix, True
    path = files.pfile(folder, coils.swapaxes(0, 1), rhi_user4=8 * (count - 2))
    yield f"P-file, {count} transients of 8 coils", path, "spec2nii", peers.pfile, True
    (series := folder / "series").mkdir()
    for number in range(count):
        shutil.copy(data_folder() / "spectra/siemens_xa60/svs_se_30001.dcm", series / f"{number}")
    yield f"DICOM, a folder of {count} transients", series, "spec2nii", peers.dicom, True


def grids(folder: Path, times: int, random: np.random.Generator) -> Iterator[tuple]:
    fid, size = noise(random, 32, 32, times, 1024), f"32 × 32 × {times} voxels"
    for suffix in ".nii.gz", ".nii":
        path = mrs.save(mrs.Spectra(fid, **BARE, affine=np.eye(4)), folder / f"grid{suffix}")
        yield f"NIfTI-MRS, {size} as {suffix}", path, "nifti-mrs", peers.nifti_mrs
    yield f"RDA, {size}", files.rda(folder, fid.swapaxes(0, 2)), "spec2nii", peers.rda
    path = files.siemens_dicom(folder, fid.swapaxes(0, 2))
    yield f"Siemens classic DICOM, {size}", path, "pydicom", peers.siemens_dicom


def tables(folder: Path, times: int, random: np.random.Generator) -> Iterator[tuple]:
    for count, suffix in (100 * times, ".csv"), (10 * times, ".xlsx"):
        table = pandas.DataFrame(random.normal(size=(count, 512)), columns=np.linspace(4, 0, 512))
        table = table.assign(label="normal")
        path = folder / f"table{suffix}"
        (table.to_csv if suffix == ".csv" else table.to_excel)(path, index_label="case")
        yield f"a table of {count} spectra as {suffix}", path, "pandas", peers.table, True


def images(folder: Path, times: int, random: np.random.Generator) -> Iterator[tuple]:
    shape = (240, 240, 155, times)
    tissue = gaussian_filter(random.normal(size=shape[:3]), 2)[..., None]
    array = (500 + 3000 * tissue + random.integers(0, 20, shape, np.int16)).astype(np.int16)
    what = f"an image of {' × '.join(map(str, array.squeeze().shape))}"
    for name, suffix in ("packed", ".nii.gz"), ("plain", ".nii"):  # ITK would read a namesake.
        path = mrs.save(mrs.Volume(array.squeeze(), np.eye(4)), folder / f"{name}{suffix}")
        yield f"{what} as {suffix}", path, "nibabel", peers.image, suffix == ".nii.gz"
        yield f"{what} as {suffix}", path, "SimpleITK", peers.itk_image, suffix == ".nii.gz"


def next_steps(folder: Path) -> Iterator[Row]:
    """We pay on reading to make time the fastest axis; the peer pays in its first transform."""
    grid, table = folder / "10/grid.nii", folder / "10/table.csv"
    yield Row(
        "Read NIfTI-MRS, 32 × 32 × 10 voxels as .nii, and transform it",
        best(lambda: mrs.read(grid).spectrum),
        best(lambda: np.fft.fftshift(np.fft.fft(peers.nifti_mrs(grid)[0]), axes=-1)),
        "nifti-mrs, numpy",
        "2×",
    )

    def each_case() -> object:
        spectrum_table._parsed.cache_clear()
        return [mrs.read(table, **entry.stated) for entry in mrs.read_cohort(table)]

    peer = best(lambda: list(zip(*peers.table(table)[::2], strict=True)))
    yield Row("Read a table of 1000 spectra case by case", best(each_case), peer, "pandas", "2×")


def run() -> Iterator[Row]:
    warnings.simplefilter("ignore")
    with TemporaryDirectory() as name:
        scans = [*public_scans(), *made_scans(Path(name))]
        yield from map(warm, scans)
        yield from next_steps(Path(name))
        yield from (cold(scan) for scan in scans if scan.cold)


if __name__ == "__main__":
    main(run)
