"""How long a user waits for images and outlines: warm, and in a new process with its imports."""

import gzip
import shutil
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel as nib
import numpy as np
from PIL import Image, ImageDraw
from pydicom import Dataset, dcmread, uid

import napari_mrs as mrs
from harness import Row, data_folder, main, seconds
from napari_mrs.io import read_outline
from readers import rows

PROSTATE = "prostate/ProstateX0000/dicom"
ENHANCED = Path(nib.__file__).parent / "nicom/tests/data/philips_mprage.dcm.gz"


def series(archive, count, folder):
    """A public series' slices, repeated along their normal to that count."""
    with TemporaryDirectory() as unpacked:
        shutil.unpack_archive(data_folder() / "imaging" / archive, unpacked)
        images = [dcmread(path) for path in sorted(Path(unpacked).rglob("*.dcm"))]
    start = np.array(images[0].ImagePositionPatient)
    step = np.cross(*np.reshape(images[0].ImageOrientationPatient, (2, 3))) * 3
    folder.mkdir()
    for index in range(count):
        image = images[index % len(images)]
        image.ImagePositionPatient = [f"{mm:.4f}" for mm in start + index * step]
        image.InstanceNumber, image.SOPInstanceUID = index + 1, uid.generate_uid()
        image.save_as(folder / f"{index}.dcm")
    return folder


def segmentations(what, folder):
    grid, path = mrs.read(folder).grid, folder.with_suffix(".dcm")
    labels = np.zeros(grid.shape, np.uint8, order="F")
    labels[100:200, 120:220, 2:-2], labels[220:250, 150:180, 5:9] = 1, 2
    mrs.export_seg(mrs.Volume(labels, grid.affine), folder, path)
    yield from rows(f"A SEG of {what}", path)


def structure_set(grid, path):
    """A wavy ring of 200 points in every slice."""
    turn, to_lps = np.linspace(0, 2 * np.pi, 200, endpoint=False), np.array([-1, -1, 1])
    ring = 192 + (70 + 9 * np.sin(5 * turn))[:, None] * np.c_[np.cos(turn), np.sin(turn)]
    file, named, roi = Dataset(), Dataset(), Dataset()
    named.ROINumber = roi.ReferencedROINumber = 1
    roi.ContourSequence = [Dataset() for _ in range(grid.shape[2])]
    for index, contour in enumerate(roi.ContourSequence):
        points = grid.to_ras(np.c_[ring, [index] * len(ring)]) * to_lps
        contour.ContourGeometricType = "CLOSED_PLANAR"
        contour.ContourData = [f"{mm:.3f}" for mm in points.ravel()]
    file.SOPClassUID, file.SOPInstanceUID = uid.RTStructureSetStorage, uid.generate_uid()
    file.StructureSetROISequence, file.ROIContourSequence = [named], [roi]
    file.save_as(path, implicit_vr=True, enforce_file_format=True)


def contours(what, folder):
    grid = mrs.read(folder).grid
    structure_set(grid, path := folder.with_suffix(".rt"))

    def peer():
        mask = np.zeros(grid.shape[::-1], np.uint8)
        for contour in dcmread(path).ROIContourSequence[0].ContourSequence:
            points = grid.to_indices(np.reshape(contour.ContourData, (-1, 3)) * (-1, -1, 1))
            plane = Image.new("L", grid.shape[:2])
            ImageDraw.Draw(plane).polygon(points[:, :2].ravel().tolist(), fill=1)
            mask[round(points[0, 2])] ^= np.asarray(plane)
        return mask

    ours = partial(read_outline, path, grid)
    yield Row(f"Draw an RTSTRUCT on {what}", seconds(ours), seconds(peer), "pydicom and Pillow")


def run():
    flair = data_folder() / "imaging/glioma/pat0001/flair.nii.gz"
    yield from rows("NIfTI, 240 × 240 × 155 as .nii.gz", flair)
    with TemporaryDirectory() as name:
        scratch = Path(name)
        save = partial(mrs.save, mrs.read(flair), scratch / "saved.nii.gz", overwrite=True)
        yield Row("Save the same", seconds(save))
        (enhanced := scratch / "enhanced.dcm").write_bytes(gzip.decompress(ENHANCED.read_bytes()))
        yield from rows("DICOM, an enhanced file of 176 frames", enhanced)
        for kind, archive, count in (
            ("PET to SUV", "sarcoma/STS_002/dicom/pet.zip", 200),
            ("DCE", f"{PROSTATE}/dce_00.zip", 720),
            ("DCE", f"{PROSTATE}/dce_00.zip", 5000),
        ):
            folder = series(archive, count, scratch / str(count))
            yield from rows(what := f"DICOM, {kind}, {count:,} slices", folder)
            yield from rows(f"{what}, zipped", shutil.make_archive(folder, "zip", folder))
        t2 = series(f"{PROSTATE}/t2.zip", 190, scratch / "t2")
        for job in segmentations, contours:
            yield from job("a T2 of 190 slices", t2)


if __name__ == "__main__":
    main(run)
