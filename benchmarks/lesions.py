"""Measuring and exporting lesions, beside scripts of scikit-image, SimpleITK and highdicom."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import highdicom as hd
import numpy as np
import SimpleITK as sitk
from pydicom import dcmread
from pydicom.sr.codedict import codes
from scipy import ndimage
from skimage.measure import regionprops_table

import napari_mrs as mrs
from harness import Row, command, data_folder, main, seconds
from image_formats import series as long_series

rng = np.random.default_rng(5203)
PEER = "regionprops, no diameters or SUVpeak"


def regionprops(mask, *images):
    numbered = ndimage.label(mask, np.ones((3,) * 3))[0]
    values = [f"intensity_{what}" for what in ("mean", "min", "max", "std")]
    return [regionprops_table(numbered, image, ["area", "centroid", *values]) for image in images]


def table(what, outline, **arrays):
    case = mrs.Case(channels={name: replace(outline, array=a) for name, a in arrays.items()})
    ours = seconds(partial(mrs.measure, outline, case))
    peer = seconds(lambda: regionprops(outline.array > 0, *arrays.values()), 1)
    return Row(f"Measure {what}", ours, peer, PEER, "2×")


def tables(imaging):
    case = mrs.load_case(mrs.read_cohort(imaging / "glioma/cohort.csv")["pat0004"])
    truth = replace(case.truth["truth"], array=case.truth["truth"].array.astype(np.uint8))
    four = {f"{n}_{k}": v.array.copy("K") for n, v in case.channels.items() for k in "ab"}
    yield table("a glioma of 121 mL, 240 × 240 × 155 × 4", truth, **four)

    specks = replace(truth, array=truth.array | (rng.random(truth.grid.shape) < 5e-4))
    yield table("it with 4,400 specks, one channel", specks, flair=four["flair_a"])

    body = mrs.Volume(np.zeros((400, 400, 600), np.uint8, order="F"), np.diag([2.04, 2.04, 3, 1]))
    for corner in rng.integers(0, (380, 380, 580), (10, 3)):
        ball = np.hypot.reduce(np.indices((20,) * 3) - 9.5) < rng.uniform(3, 10)
        body.array[*map(slice, corner, corner + 20)] = ball
    pet = rng.random(body.grid.shape[::-1], dtype=np.float32).T
    yield table("ten lesions in a PET of 400 × 400 × 600", body, pet=pet)


def cohorts(imaging, folder):
    path = imaging / "sarcoma/more.csv"

    def peer():
        for entry in mrs.read_cohort(path):
            mask = sitk.ReadImage(entry.files["truth"], sitk.sitkUInt8)
            numbered = sitk.ConnectedComponent(mask, True)
            (shapes := sitk.LabelShapeStatisticsImageFilter()).ComputeFeretDiameterOn()
            shapes.Execute(numbered)
            for channel in entry.channels:
                image = sitk.ReadImage(entry.files[channel])
                placed = sitk.Resample(numbered, image, sitk.Transform(), sitk.sitkNearestNeighbor)
                sitk.LabelStatisticsImageFilter().Execute(image, placed)

    ours = seconds(partial(mrs.measure_cohort, path, folder, overwrite=True))
    by_command = (command("measure", path, "-o", folder, "--overwrite"),)
    yield Row(
        "Measure 17 sarcomas from files", ours, seconds(peer), "SimpleITK", commands=by_command
    )


def exports(folder):
    series = long_series("prostate/ProstateX0000/dicom/t2.zip", 190, folder / "t2")
    grid, path = mrs.read(series).grid, folder / "out.dcm"
    labels = np.zeros(grid.shape, np.uint8, order="F")
    for number, corner in enumerate(((100, 120, 10), (220, 150, 60), (60, 250, 130)), 1):
        ball = np.hypot.reduce(np.indices((50,) * 3) - 24.5) < 25
        labels[*(slice(at, at + 50) for at in corner)] = number * ball
    outline, adc = mrs.Volume(labels, grid.affine), rng.random(grid.shape[::-1], np.float32)
    made_by = dict.fromkeys(
        ("manufacturer", "manufacturer_model_name", "software_versions", "device_serial_number"),
        "x",
    )

    def peer(kind, pixels, **own):
        images = sorted(map(dcmread, series.iterdir()), key=lambda image: image.InstanceNumber)
        uids = {"series_instance_uid": hd.UID(), "sop_instance_uid": hd.UID()}
        new = kind(images, pixels, series_number=1, instance_number=1, **uids, **made_by, **own)
        new.save_as(folder / "peer.dcm")

    tumour = codes.SCT.MorphologicallyAbnormalStructure, codes.SCT.Neoplasm, "MANUAL"
    segments = [hd.seg.SegmentDescription(n, f"Lesion {n}", *tumour) for n in (1, 2, 3)]
    unit = codes.UCUM.NoUnits
    mapping = hd.pm.RealWorldValueMapping("adc", "adc", unit, (0.0, 1.0), slope=1, intercept=0)
    as_seg = {"segmentation_type": "BINARY", "segment_descriptions": segments}
    as_map = {"real_world_value_mappings": [mapping], "window_center": 0.5, "window_width": 1}
    as_map["contains_recognizable_visual_features"] = False
    peers = {
        "seg": partial(peer, hd.seg.Segmentation, labels.T, **as_seg),
        "map": partial(peer, hd.pm.ParametricMap, adc, **as_map),
    }
    for kind, what, value in (
        ("seg", "three lesions as SEG", outline),
        ("rtstruct", "three lesions as RTSTRUCT", outline),
        ("map", "a parametric map", mrs.Volume(adc.T, grid.affine, name="adc")),
    ):
        ours = seconds(partial(getattr(mrs, f"export_{kind}"), value, series, path))
        file = mrs.save(value, folder / f"{kind}.nii")
        by_command = (command("export", file, series, "-o", path, "--format", kind, "--overwrite"),)
        theirs = seconds(peers[kind]) if kind in peers else None
        yield Row(f"Export {what}, 384 × 384 × 190", ours, theirs, "highdicom", commands=by_command)
        path.unlink()


def run():
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    yield from tables(imaging := data_folder() / "imaging")
    with TemporaryDirectory() as folder:
        yield from cohorts(imaging, Path(folder) / "tables")
        yield from exports(Path(folder))


if __name__ == "__main__":
    main(run)
