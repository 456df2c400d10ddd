"""Make the plots in docs/images, from phantoms."""

import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pydicom
from matplotlib.figure import Figure
from PIL import Image

import napari_mrs as mrs
from napari_mrs import phantoms
from napari_mrs.volumes import SpoiledGradientEcho, Tofts, parker

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests/support"))
from dicom_images import classic, saved  # noqa: E402

HEIGHT = 400  # pixels
VIEW_MM = 76


def save(name, folder, *parts):
    """Put plots and figures side by side."""
    pictures = []
    for part in parts:
        if isinstance(part, Figure):
            part.savefig(folder / "part.png", dpi=200)
        else:
            mrs.save_plot(part, folder / "part.png", overwrite=True)
        picture = Image.open(folder / "part.png").convert("RGB")
        size = round(picture.width * HEIGHT / picture.height), HEIGHT
        pictures.append(np.asarray(picture.resize(size, Image.Resampling.LANCZOS)))
    whole = Image.fromarray(np.hstack(pictures))
    whole.quantize(128, Image.Quantize.MAXCOVERAGE, kmeans=20).save(
        ROOT / f"docs/images/{name}.png", optimize=True
    )


class Slice:
    """A row of panels on the T2 slice with the most tumour, the patient's right on the left."""

    def __init__(self, case, *titles):
        self.t2, tumour = case.channels["t2"], case.truth["truth"].array > 0
        self.k = int(tumour.sum(axis=(0, 1)).argmax())
        self.figure = Figure(figsize=(3.5 * len(titles), 3.9), layout="constrained")
        self.panels = self.figure.subplots(1, len(titles))
        grid, middle = self.t2.grid, np.argwhere(case.mask.array).mean(axis=0)
        reach = VIEW_MM / 2 / grid.spacing * np.sign(np.diag(grid.affine)[:3])
        for panel, title in zip(self.panels, titles, strict=True):
            panel.imshow(self.cut(self.t2), "gray", vmax=np.quantile(self.t2.array, 0.999))
            panel.set_xlim(middle[0] + reach[0], middle[0] - reach[0])
            panel.set_ylim(middle[1] - reach[1], middle[1] + reach[1])
            panel.set_title(title, fontsize=11)
            panel.set_axis_off()

    def cut(self, image, labels=False):
        return mrs.on_grid(image, self.t2.grid, labels=labels).array[..., self.k].T

    def overlay(self, panel, image, unit, labels=False, **style):
        drawn = panel.imshow(self.cut(image, labels), interpolation="nearest", **style)
        self.figure.colorbar(drawn, ax=panel, location="bottom", label=unit, shrink=0.8, pad=0.02)


def export(case, folder):
    """Each file is read back from the disk."""
    t2, result = case.channels["t2"], mrs.apply("sfcm", case)
    series = saved(folder / "t2", classic(t2.array.astype(np.uint16), t2.affine))
    mrs.export_seg(result, series, folder / "seg.dcm")
    mrs.export_rtstruct(result, series, folder / "rtstruct.dcm")
    mrs.export_map(result, series, folder / "map.dcm")
    view = Slice(case, "SEG", "RTSTRUCT", "Parametric map")
    labels = view.cut(mrs.read(folder / "seg.dcm"), labels=True)
    colours = np.array([(0, 0, 0, 0), (0.2, 0.7, 0.3, 0.2), (1, 0.1, 0.1, 0.6)])
    view.panels[0].imshow(colours[labels], interpolation="nearest")
    for roi in pydicom.dcmread(folder / "rtstruct.dcm").ROIContourSequence:
        for contour in roi.ContourSequence:
            points = t2.grid.to_indices(np.reshape(contour.ContourData, (-1, 3)) * (-1, -1, 1))
            if round(points[0, 2]) == view.k:
                colour = np.divide(roi.ROIDisplayColor, 255)
                view.panels[1].fill(*points.T[:2], fill=False, color=colour, linewidth=1.5)
    probability = mrs.read(folder / "map.dcm")
    view.overlay(view.panels[2], probability, "probability of lesion", cmap="inferno", alpha=0.7)
    save("export", folder, view.figure)


def maps(case, folder):
    """The phantom's Ktrans and Kep make a noisy DCE series, which is then fitted."""
    ktrans, kep = case.channels["ktrans"], case.channels["kep"]
    gland = mrs.on_grid(case.mask, ktrans.grid, labels=True)
    times, inside = np.arange(0, 240, 4.0), gland.array > 0
    fine = np.arange(0, 240, 0.5)
    model = Tofts(fine, parker(fine - 30) / (1 - 0.42))
    sequence = SpoiledGradientEcho(t1_s=1.5, tr_s=0.004, flip_deg=15, relaxivity=4)
    planted = zip(ktrans.array[inside], kep.array[inside].clip(0.1), strict=True)
    concentrations = np.array([model.curve(*rates, times) for rates in planted])
    signal = np.full((*inside.shape, len(times)), 100.0)
    signal[inside] *= sequence.enhancement(concentrations)[0]
    signal += np.random.default_rng(0).normal(0, 8, signal.shape)
    series = mrs.Volume(signal, ktrans.affine, times=tuple(times), simulated=True)
    fitted = mrs.tofts_maps(series, t1_ms=1500, tr_ms=4, flip_deg=15, mask=gland)
    view = Slice(case, "ADC", "Ktrans")
    view.overlay(view.panels[0], case.channels["adc"], "10⁻⁶ mm²/s", cmap="gray", vmin=0, vmax=2200)
    view.overlay(view.panels[1], fitted["ktrans"], "1/min", cmap="inferno", vmin=0, vmax=0.6)
    tumour = mrs.on_grid(mrs.only_lesions(case.truth["truth"], 1), ktrans.grid, labels=True)
    voxel = np.argwhere(tumour.array).mean(axis=0).round().astype(int).tolist()
    save("maps", folder, view.figure, mrs.tofts_plot(series, fitted, voxel))


def alignment(case, folder):
    t2, adc = case.channels["t2"], case.channels["adc"]
    moved = mrs.register(adc, t2, shift_mm=(5, -4, 0), turn_deg=(0, 0, 4), automatic=False)
    view = Slice(case, "T2", "ADC after the patient moved", "ADC after registration")
    images = moved, mrs.register(moved, t2, mask=case.mask)
    for panel, image in zip(view.panels[1:], images, strict=True):
        panel.imshow(view.cut(image), "gray", vmin=0, vmax=2200)
    for panel in view.panels:
        for outline, colour in ((case.mask, "yellow"), (case.truth["truth"], "red")):
            panel.contour(view.cut(outline, True) > 0, [0.5], colors=colour, linewidths=1)
    save("alignment", folder, view.figure)


def dwt(folder):
    model = mrs.train("dwt", phantoms.single_voxels())
    save("dwt", folder, *model.method.plots(model.column_names))


def peaks(folder):
    biopsies = phantoms.biopsies()
    model = mrs.train("peak-lda", biopsies)
    prepared = mrs.preprocess(biopsies[-1].spectra, preset="ex-vivo")
    measured = model.method.explain(prepared.spectrum.real.ravel(), None, model.column_names)
    quartiles = model.method.plots(model.column_names)[0]
    save("peaks", folder, replace(measured, title="One biopsy's peaks"), quartiles)


def main():
    case = phantoms.prostate()
    with TemporaryDirectory() as folder:
        for job in (export, maps, alignment):
            job(case, Path(folder))
        dwt(Path(folder))
        peaks(Path(folder))


if __name__ == "__main__":
    main()
