"""The reports of grids and single voxels, and a cohort of them."""

import re
from dataclasses import replace

import numpy as np
import pytest

import napari_mrs as mrs
from napari_mrs import phantoms
from pages import outline_box, page
from toys import Neighbour, noise_voxel


@pytest.fixture(scope="module")
def voxels():
    return phantoms.single_voxels(counts=(8, 5, 5))


@pytest.fixture(scope="module")
def model(voxels):
    return mrs.train("smm", voxels)


@pytest.fixture(scope="module")
def brain(model):
    return (case := phantoms.brain(grade="high")), mrs.apply(model, case)


def facts(report):
    rows = (row for table in report.all("table", "facts") for row in table.all("tr"))
    return dict([cell.text for cell in row.all("td")] for row in rows)


def noise_like(case):
    fid = np.random.default_rng(0).normal(size=(*case.spectra.shape, 2)) @ [1, 1j]
    return replace(case, name="noise", spectra=replace(case.spectra, fid=fid))


def test_a_grid_shows_a_voxel_of_the_tumour_and_one_of_normal_tissue(brain, tmp_path):
    case, result = brain
    report = page(mrs.save(result, tmp_path) / "report.html")
    assert report.all(kind="headline")[0].text.startswith(mrs.finding_of(result).text)
    titles = [panel.all("text")[0].text for panel in report.all("svg", "panel")[:2]]
    assert titles == ["Classes", "tCho/tNAA"]
    shown = report.all(kind="columns")[0].all("div")
    at = [tuple(map(int, re.search(r"voxel (\d+), (\d+), (\d+)", p.text).groups())) for p in shown]
    assert [result.classes[result.labels[voxel] - 1] for voxel in at] == ["high", "normal"]
    maps = mrs.metabolite_maps(case.spectra)
    for part, voxel in zip(shown, at, strict=True):
        ratio = maps["tcho"].array[voxel] / maps["tcr"].array[voxel]
        assert float(re.search(r"tCho/tCr (\S+) ±", part.text)[1]) == pytest.approx(
            ratio, abs=0.006
        )
    # The patient's right is on the picture's left.
    side = np.subtract(*result.grid.to_ras(at))[0]
    marks = {m.text: float(m.attributes["x"]) for m in report.all("text", "mark")}
    assert np.sign(marks["b"] - marks["a"]) == np.sign(side)


def test_a_map_that_bears_the_methods_name_is_shown_as_its_index(brain, tmp_path):
    case, result = brain
    index = np.where(result.labels > 1, 4.0, -1.0)
    result = replace(result, maps={**result.maps, "smm": index})
    (figure,) = page(mrs.save_report(result, case, tmp_path / "a.html")).all("svg", "figure")
    assert [words.text for words in figure.all("text")[-6:-3]] == ["≤ 0", "SMM", "≥ 5"]


def test_cni_is_explained_and_shown_beside_the_ratio(brain, tmp_path):
    report = page(mrs.save(mrs.apply("cni", brain[0]), tmp_path) / "report.html")
    titles = [panel.all("text")[0].text for panel in report.all("svg", "panel")[:3]]
    assert titles == ["Classes", "CNI", "tCho/tNAA"]
    assert "CNI, the choline-to-NAA index, is how far" in report.text


def test_a_stored_grid_gets_its_spectra_back_from_its_case(brain, voxels, tmp_path):
    case, result = brain
    stored = mrs.load_result(mrs.save(result, tmp_path / "result"))
    again = page(mrs.save_report(stored, case, tmp_path / "again.html"))
    assert again.text == page(tmp_path / "result/report.html").text
    assert not page(mrs.save_report(stored, None, tmp_path / "bare.html")).all("svg", "chart")
    with pytest.raises(mrs.InputError, match="is a map of 16 × 18"):
        mrs.save_report(stored, voxels[0], tmp_path / "other.html")


def test_a_ratio_over_nothing_is_shown_as_a_bound(model, data, tmp_path):
    scan = mrs.read(data / "spectra/tumour_voxel/voxel.nii.gz")
    (row,) = mrs.apply_cohort(model, [scan], tmp_path, allow_mismatch=True)
    report = page(tmp_path / row["folder"] / "report.html")
    bound = f"> {row['tcho_tnaa']:.2f}"
    assert (facts(report)["tCho/tNAA"], row["tcho_tnaa_bound"]) == (bound, 1)
    assert page(tmp_path / "report.html").all("table")[-1].rows()[0]["tCho/tNAA"] == bound
    assert "This scan differs from the training data" in report.text


def test_a_voxel_lies_in_its_box_and_among_its_class(model, voxels, brain, tmp_path):
    case = replace(voxels[0], anatomy=brain[0].anatomy)
    report = page(mrs.save(result := mrs.apply(model, case), tmp_path) / "report.html")
    (row,), shown = result.voxels, facts(report)
    assert shown["tNAA/tCr"] == f"{row['tnaa_tcr']:.2f} ± {row['tnaa_tcr_sd']:.2f}"
    assert (shown["SNR"], shown["Echo time"]) == (f"{row['snr']:.0f}", "30 ms")
    axial = report.all("svg", "panel")[0]
    bar = float(axial.all("path", "bar")[0].attributes["d"].partition("h")[2]) / 50
    assert np.ptp(outline_box(axial), axis=0) / bar == pytest.approx([20, 20], abs=0.05)

    scatter = report.all("svg", "chart")[-1].all("path")
    *classes, cross = (
        np.array(re.findall(r"M(\d+) (\d+)", path.attributes["d"]), float) for path in scatter[:4]
    )
    assert [len(points) for points in classes] == [8, 5, 5]
    # It was among the training voxels, and the cross starts at its left end.
    assert (cross[0] + (85, 0)).tolist() in classes[0].tolist()


def test_the_paragraph_states_only_what_is_known(model, voxels, tmp_path):
    def paragraph(**fields):
        case = replace(voxels[0], spectra=replace(voxels[0].spectra, **fields))
        path = mrs.save_report(mrs.apply(model, case), case, tmp_path / "a.html", overwrite=True)
        return next(p.text for p in page(path).all("p") if "Still to add" in p.text).split("[")

    header = {"sequence": "steam", "repetition_time": 2.0, "Manufacturer": "<b>Maker"}
    stated, missing = paragraph(header=header)
    assert "at 3.0 T on a <b>Maker scanner with STEAM (127.7 MHz, TE 30 ms, TR 2000 ms" in stated
    assert "assumed" not in stated
    assert not re.search("sequence|TR|TE", missing)
    stated, _ = paragraph(header={"Manufacturer": "GE"})
    assert "on a GE scanner" in stated
    stated, missing = paragraph(header={}, echo_time=None, affine=None)
    assert "(127.7 MHz, 1024 points over 2000 Hz)" in stated
    assert re.search(r"PRESS assumed, 127.7 MHz, TE \d+ ms assumed", stated)
    assert "sequence, TR, TE, voxel size" in missing


def test_a_cohort_shows_its_means_and_what_was_rejected(model, voxels, tmp_path):
    rows = mrs.apply_cohort(model, [*voxels, noise_like(voxels[0])], tmp_path)
    own = mrs.apply(model, voxels[-1]).voxels[0]
    names = ("p_high", "snr", "linewidth_hz", "tcho_tcr", "tcho_tcr_sd")
    assert [rows[-2][name] for name in names] == [own[name] for name in names]
    assert (rows[-1]["p_high"], rows[-1]["tcho_tcr"], bool(rows[-1]["left_out"])) == (
        None,
        None,
        True,
    )
    assert "Ratios" not in [
        heading.text for heading in page(tmp_path / "noise/report.html").all("h2")
    ]
    assert not (tmp_path / "lesions.csv").exists()

    report = page(tmp_path / "report.html")
    means = [
        figure.all("figcaption")[0].text for figure in report.all(kind="means")[0].all("figure")
    ]
    assert means == ["normal 8 cases", "low 5 cases", "high 5 cases"]
    assert report.all("h3")[0].text == f"{rows[-1]['left_out']} 1 case"
    assert [link.text for link in report.all(kind="gallery")[0].all("a")] == ["noise"]
    assert "trained on simulated data" in report.text


def test_spectra_with_no_fit_no_position_or_no_signal_get_a_report(model, brain, tmp_path):
    plain = [noise_voxel(f"v{n}", "ab"[n % 2], n) for n in range(4)]
    scan = brain[0].spectra
    small = replace(scan, fid=scan.fid[:3, :4], excited=None, maps={})
    grids = {
        "unplaced": replace(small, affine=None),
        "silent": replace(small, fid=0 * small.fid),
        "noise": noise_like(mrs.Case(spectra=small)).spectra,
        "slabs": replace(small, fid=np.tile(small.fid, (1, 1, 3, 1))),
        "line": replace(small, fid=small.fid[:1]),
        "one": replace(small, fid=0 * small.fid[:1, :1]),
    }
    cases = [mrs.Case(name, grid, anatomy=brain[0].anatomy) for name, grid in grids.items()]
    jobs = (Neighbour, plain), (model, cases), ("dwt", cases[:1])
    for number, (method, cohort) in enumerate(jobs):
        for row in mrs.apply_cohort(method, cohort, folder := tmp_path / str(number)):
            assert row["status"] == "ok", row["message"]
            assert "nan" not in page(folder / row["folder"] / "report.html").text.split()
