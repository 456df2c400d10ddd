"""Reading images and outlines, and writing SEG, beside library scripts, at two sizes each."""

import os
import shutil
import subprocess
import sys
import tracemalloc
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import highdicom as hd
import numpy as np
import SimpleITK as sitk
from PIL import Image, ImageDraw
from pydicom import Dataset, dcmread, uid
from pydicom.sr.codedict import codes

import napari_mrs as mrs
from harness import Row, data_folder, main, seconds
from napari_mrs.io import read_outline

COLD = "import sys, napari_mrs; napari_mrs.read(sys.argv[1])"
COLD_PEER = (
    "import sys, SimpleITK as s; "
    "s.GetArrayFromImage(s.ReadImage(s.ImageSeriesReader.GetGDCMSeriesFileNames(sys.argv[1])))"
)


def row(what, ours, peer, peer_name, repeats=5):
    ours()
    tracemalloc.start()
    ours()
    peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    times = (seconds(work, repeats) for work in (ours, peer))
    return Row(f"{what}, in {peak_mb:.3g} MB", *times, peer_name, "2×")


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


def itk_series(folder):
    files = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(folder)
    return sitk.GetArrayFromImage(sitk.ReadImage(files))


def itk_zipped(archive):
    with TemporaryDirectory() as folder:
        shutil.unpack_archive(archive, folder)
        return itk_series(folder)


def itk_file(path):
    return sitk.GetArrayFromImage(sitk.ReadImage(path))


def in_new_process(script, path):
    environment = os.environ | {"ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": "1"}
    subprocess.run([sys.executable, "-c", script, path], check=True, env=environment)


def dicom_series(what, folder):
    read, repeats = partial(mrs.read, folder), 5 if len([*folder.iterdir()]) < 100 else 2
    yield row(f"Read DICOM: {what}", read, partial(itk_series, folder), "SimpleITK", repeats)
    archive = shutil.make_archive(folder, "zip", folder)
    ours, peer = partial(mrs.read, archive), partial(itk_zipped, archive)
    yield row(f"Read DICOM: {what}, zipped", ours, peer, "zipfile and SimpleITK", repeats)
    cold = (seconds(partial(in_new_process, script, folder)) for script in (COLD, COLD_PEER))
    yield Row(f"Read DICOM: {what}, in a new process", *cold, "SimpleITK", "2×")


def itk_formats(what, folder):
    image = sitk.GetImageFromArray(itk_series(folder))
    for suffix, packed in ((".nrrd", True), (".mha", False)):
        sitk.WriteImage(image, path := folder.with_suffix(suffix), packed)
        name = f"Read {'compressed' if packed else 'plain'} {suffix}: {what}"
        yield row(name, partial(mrs.read, path), partial(itk_file, path), "SimpleITK", 3)


def highdicom_export(labels, folder, path):
    files = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(folder)
    images = [dcmread(file, stop_before_pixels=True) for file in files]
    tissue = codes.SCT.Tissue
    segments = [hd.seg.SegmentDescription(n, str(n), tissue, tissue, "MANUAL") for n in (1, 2)]
    ids = (hd.UID(), 1, hd.UID(), 1, "maker", "model", "1", "1")
    seg = hd.seg.Segmentation(images, labels.T, "BINARY", segments, *ids, omit_empty_frames=False)
    seg.save_as(path)


def segmentations(what, folder):
    grid, path = mrs.read(folder).grid, folder.with_suffix(".dcm")
    labels = np.zeros(grid.shape, np.uint8, order="F")
    labels[100:200, 120:220, 2:-2], labels[220:250, 150:180, 5:9] = 1, 2
    ours = partial(mrs.export_seg, mrs.Volume(labels, grid.affine), folder, path)
    peer = partial(highdicom_export, labels, folder, folder.with_suffix(".peer"))
    yield row(f"Export a SEG onto {what}", ours, peer, "highdicom", 2)

    def read_seg():
        return hd.seg.segread(path).get_volume(combine_segments=True).array

    yield row(f"Read a SEG of {what}", partial(mrs.read, path), read_seg, "highdicom", 2)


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
    yield row(f"Draw an RTSTRUCT on {what}", ours, peer, "pydicom and Pillow", 3)


def run():
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    prostate = "prostate/ProstateX0000/dicom"
    for name, archive, counts, jobs in (
        ("T2", f"{prostate}/t2.zip", (19, 190), (itk_formats, segmentations, contours)),
        ("PET to SUV", "suv/DRO_0_0.zip", (20, 200), ()),
        ("DCE", f"{prostate}/dce_00.zip", (500, 5000), ()),
    ):
        for count in counts:
            with TemporaryDirectory() as scratch:
                folder = series(archive, count, Path(scratch, "series"))
                for job in (dicom_series, *jobs):
                    yield from job(f"{name}, {count:,} slices", folder)


if __name__ == "__main__":
    main(run)
