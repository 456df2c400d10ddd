"""The plots and maps behind the Spectrum dock, with no viewer."""

import csv
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import napari_mrs as mrs
from napari_mrs import phantoms
from napari_mrs.inspection import PreparationCache
from napari_mrs.inspection.explanations import scatter_plot, why_plot
from napari_mrs.pipeline.features import extract

VOXEL = (4, 5, 0)


@pytest.fixture(scope="module")
def seen(brain):
    return mrs.inspect(brain.spectra)


def test_each_stage_and_part_is_the_voxel_s_own(brain, seen):
    prepared, raw = mrs.preprocess(brain.spectra).spectrum[VOXEL], brain.spectra.spectrum[VOXEL]
    for stage, points in (("prepared", prepared), ("raw", raw)):
        for part, take in (("real", np.real), ("imaginary", np.imag), ("magnitude", np.abs)):
            (line,) = seen.plot([VOXEL], stage, part).series
            assert np.allclose(line.y, take(points), atol=1e-5 * np.abs(points).max())
    with pytest.raises(mrs.InputError, match="no water reference"):
        seen.plot([VOXEL], "water")


def test_the_preview_of_a_correction_is_what_preparing_gives(brain, seen):
    corrected = mrs.correct(brain.spectra, VOXEL, phase_deg=50, shift_ppm=0.1)
    (quick,), (full,) = (
        each.plot([VOXEL]).series for each in (seen.previewing(corrected), mrs.inspect(corrected))
    )
    (before,) = seen.plot([VOXEL]).series
    assert np.corrcoef(np.interp(full.x, quick.x, quick.y)[20:], full.y[20:])[0, 1] > 0.999
    assert np.corrcoef(before.y, full.y)[0, 1] < 0.7


def test_raw_coils_are_combined_in_phase_and_edits_stay_apart(brain):
    one = brain.spectra.fid[VOXEL]
    fid = np.einsum("d,e,c,p->decp", [1, 1, 1], [1, 3], [1, -1], one)
    scan = mrs.Spectra(fid, dwell=brain.spectra.dwell, mhz=127.7, dims=("dyn", "edit", "coil"))
    seen = mrs.inspect(scan)
    lines = seen.plot([(0, 0, 0)], "raw", "magnitude").series
    assert [line.label for line in lines] == ["edit 0", "edit 1"]
    height = np.abs(np.fft.fft(one)).max() * np.sqrt(2)
    assert [line.y.max() / height for line in lines] == pytest.approx([1, 3], rel=1e-3)
    with pytest.raises(mrs.InputError, match="along edit"):
        seen.map("cho")


def test_class_means_leave_out_a_rejected_voxel(brain):
    truth = brain.truth["truth"]
    first, *rest = map(tuple, np.argwhere(truth.array == 3))
    seen = mrs.inspect(mrs.correct(brain.spectra, first, keep="no"))
    band, mean = (s for s in seen.plot([], labels=truth).series if s.label == "high")
    spectra = np.array([seen.prepared.spectrum[voxel].real for voxel in rest])
    assert np.allclose(mean.y, spectra.mean(axis=0), atol=1e-6)
    assert np.allclose(band.y[1] - mean.y, spectra.std(axis=0, ddof=1), atol=1e-6)
    assert seen.words(first)[0] == "left out: rejected by hand"
    assert seen.map("left out").header["reasons"]["rejected by hand"] == 1


@pytest.mark.parametrize("name", ["smm", "dwt"])
def test_a_voxel_lies_among_its_own_class_in_a_loaded_model(brain, name, tmp_path):
    model = mrs.load_model(mrs.save(mrs.train(name, brain), tmp_path / "model.mrsmodel"))
    extracted = extract(brain, model.method)
    for planted in ("normal", "high"):
        share = brain.spectra.maps[f"planted_{planted}"]
        voxel = np.unravel_index(share.argmax(), share.shape)
        cross, *dots = scatter_plot(model, extracted, voxel).series
        here = np.nanmean(cross.x), np.nanmean(cross.y)
        nearest = min(dots, key=lambda s: np.hypot(s.x.mean() - here[0], s.y.mean() - here[1]))
        assert nearest.label == planted


def test_a_method_with_no_account_shows_what_it_was_given(prostate):
    class Quiet(mrs.Method):
        name, takes = "quiet", "volumes"

        def fit(self, samples):
            pass

        def predict(self, features):
            return np.full((len(features), 2), 0.5)

    case = replace(prostate, channels={"adc": prostate.channels["adc"]})
    model = mrs.train(Quiet, case)
    extracted = extract(case, model.method)
    voxel = tuple(np.argwhere(extracted.prepared.left_out == 0)[7])
    (bars,) = why_plot(model, extracted, voxel).series
    assert bars.x == [f"adc = {case.channels['adc'].array[voxel]:.3g}"]
    with pytest.raises(mrs.InputError, match="left out"):
        why_plot(model, extracted, (0, 0, 0))


def test_a_plot_is_saved_as_a_picture_or_as_its_numbers(brain, seen, tmp_path):
    plot = seen.plot([VOXEL], labels=brain.truth["truth"])
    assert ElementTree.parse(mrs.save_plot(plot, tmp_path / "a.svg")).getroot().tag.endswith("svg")
    with Image.open(mrs.save_plot(plot, tmp_path / "a.PNG")) as picture:
        assert picture.format == "PNG"
    rows = list(csv.DictReader(mrs.save_plot(plot, tmp_path / "a.csv").read_text().splitlines()))
    assert list(rows[0])[:5] == ["ppm", "voxel 4, 5, 0", "normal lower", "normal upper", "normal"]
    assert [float(row["voxel 4, 5, 0"]) for row in rows] == plot.series[0].y.tolist()
    for name, why in (("a.csv", "exists"), ("a.pdf", "must end in")):
        with pytest.raises(mrs.InputError, match=why):
            mrs.save_plot(plot, tmp_path / name)

    apart = mrs.Plot("", [mrs.Series([1], [2], "=1+1"), mrs.Series(["a"], [[3, 4]], "b", "boxes")])
    lines = mrs.save_plot(apart, tmp_path / "b.csv").read_text().splitlines()
    assert lines == ["series,x,y", "'=1+1,1,2", "b,a,3", "b,a,4"]


def test_a_voxels_fit_adds_up_and_agrees_with_the_maps():
    scan, voxel = phantoms.brain(seed=2).spectra, (5, 9, 0)
    inspection, maps = mrs.inspect(scan), mrs.metabolite_maps(scan)
    fit = inspection.fit(voxel)
    lines = {series.label: series.y for series in fit.plot("tnaa", "2hg").series}
    assert {"data", "fit", "baseline", "tNAA", "2HG", "residual"} <= lines.keys()
    assert np.ptp(lines["data"] - lines["fit"] - lines["residual"]) < 1e-4 * lines["data"].max()
    assert fit.ppm[fit.parts["tnaa"].argmax()] == pytest.approx(2.01, abs=0.013)
    totals = {"tnaa", "tcr", "tcho", "glx", "ins_gly", "lipid_methyl"}
    parts = sum(part for key, part in fit.parts.items() if key not in totals)
    rest = fit.curves["baseline"] + fit.curves["lipid from outside"]
    assert parts + rest == pytest.approx(lines["fit"], abs=0.04 * lines["data"].max().item())
    row = {row["key"]: row for row in fit.table}["tcho"]
    for column, key in (("amount", "tcho"), ("to_tcr", "tcho_tcr"), ("to_tcr_sd", "tcho_tcr_sd")):
        assert row[column] == pytest.approx(maps[key].array[voxel], rel=0.01)
    assert fit.ratios[0].startswith("tCho/tNAA ")
    with pytest.raises(mrs.InputError, match="the fit holds tnaa"):
        fit.plot("choline")


def test_taking_the_baseline_off_needs_no_second_preparation(monkeypatch):
    scan, cache = phantoms.brain().spectra, PreparationCache()
    wanted = mrs.Preparation(remove_baseline=True)
    expected = mrs.spectra.prepare(scan, wanted)
    cache(scan, mrs.Preparation())
    monkeypatch.setattr(mrs.spectra, "prepare", None)
    found = cache(scan, wanted)
    assert found.steps == expected.steps
    assert np.allclose(found.spectrum, expected.spectrum, atol=1e-5)
    for name in ("scale", "noise"):
        assert np.allclose(found.maps[name], expected.maps[name], rtol=1e-4, equal_nan=True)
