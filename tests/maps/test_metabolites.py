"""`metabolite_maps`, on planted amounts and on public scans."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

import napari_mrs as mrs
from napari_mrs import phantoms
from napari_mrs.cli import app
from napari_mrs.phantoms.metabolites import COMPONENTS
from planted_metabolites import TOTALS, people, planted
from planted_spectra import GLIOMA, HEALTHY, Scanner

CHALLENGE = "spectra/fitting_challenge"


def fitted(scan):
    """Every voxel's amounts, since a row of unrelated people is no grid to judge."""
    return {key: found.ravel() for key, found in mrs.preprocess(scan).metabolites.amounts.items()}


def challenge(data, name, **stated):
    path = data / CHALLENGE / f"lcmodel/{name}.RAW"
    return mrs.read(path, mhz=123.2, dwell=1 / 4000, echo_time=0.03, **stated)


@pytest.mark.parametrize("tesla,echo_time", [(1.5, 0.03), (3, 0.035), (3, 0.144), (7, 0.02)])
def test_amounts_are_found_and_their_deviations_hold(tesla, echo_time):
    contents = np.vstack([people("normal", 24), people("low", 12), people("high", 12)])
    scan, truth = planted(contents, tesla, echo_time)
    found = fitted(scan)
    for key in ("tnaa", "tcho"):
        error = found[key] / found["tcr"] / (truth[key] / truth["tcr"]) - 1
        assert np.abs(error[:24]).mean() < 0.07
    scores = np.array([(found[key] - truth[key]) / found[f"{key}_sd"] for key in TOTALS])
    assert (np.abs(scores) < 2).mean() > 0.9 and np.median(np.abs(scores[:5])) > 0.3


def test_2hg_and_glycine_show_in_glioma_and_take_nothing_from_normal_brain():
    glioma = people("low", 12)
    glioma[:, [COMPONENTS.index("2HG"), COMPONENTS.index("Gly")]] = 5, 4
    scan, truth = planted(np.vstack([people("normal", 24), glioma]), echo_time=0.097, snr=80)
    found = fitted(scan)
    assert found["2hg"][:24].max() < 0.4 and (found["2hg"] < 2 * found["2hg_sd"])[:24].all()
    assert found["gly"][:24].mean() == pytest.approx(truth["gly"][:24].mean(), abs=0.15)
    for key in ("2hg", "gly"):
        assert found[key][24:].mean() == pytest.approx(truth[key][24:].mean(), rel=0.2)


@pytest.fixture(scope="module")
def voxel():
    scan, truth = planted(people("normal", 1, seed=4), snr=100)
    time = np.arange(scan.shape[-1]) * scan.dwell
    # Two protons, and what is left at the echo of water with a T2 of 80 ms.
    water = 2 * 36_000 * np.exp(-0.03 / 0.08 - 18 * time - (20 * time) ** 2 + 0.7j)
    return replace(scan, water=replace(scan, fid=water.astype(np.complex64), maps={})), truth


def test_the_keys_units_and_header(voxel):
    scan, _ = voxel
    maps = mrs.metabolite_maps(replace(scan, water=None))
    amounts = {"tnaa", "tcr", "tcho", "glx", "ins", "gly", "lac", "lipid", "naag", "tau", "2hg"}
    assert {key + end for key in (*amounts, "tcho_tnaa") for end in ("", "_sd")} < maps.keys()
    assert {maps[key].unit for key in amounts} == {"a.u."} and maps["tnaa"].simulated
    values = {key: volume.array.item() for key, volume in maps.items()}
    assert values["tnaa"] == pytest.approx(values["naa"] + values["naag"])
    assert values["tcho_tcr"] == pytest.approx(values["tcho"] / values["tcr"])
    # Errors of the line shape move all amounts alike, and cancel in a ratio.
    apart = np.hypot(values["tcho_sd"] / values["tcho"], values["tcr_sd"] / values["tcr"])
    assert 0 < values["tcho_tcr_sd"] / values["tcho_tcr"] < apart
    assert maps["tcr"].header["fit"]["assumed"] == ["sequence"]


def test_mm_against_water_with_what_is_assumed(voxel):
    scan, truth = voxel
    stated = {"water_mm": 36_000, "water_t2": 0.08, "metabolite_t2": 0.2}
    maps = mrs.metabolite_maps(scan, **stated)
    tnaa = maps["tnaa"].array.item()
    assert tnaa == pytest.approx(truth["tnaa"].item() * np.exp(0.03 / 0.2), rel=0.08)
    assert (
        maps["tnaa"].unit == "mM" and stated.items() < maps["tcr"].header["water_scaling"].items()
    )
    timed = mrs.metabolite_maps(scan, repetition_time=1, water_t1=1, metabolite_t1=2, **stated)
    saturation = (1 - np.exp(-1)) / (1 - np.exp(-0.5))
    assert timed["tnaa"].array.item() == pytest.approx(tnaa * saturation, rel=1e-4)
    for wrong, message in (({"water_t2": 80}, "must be in s"), ({"t2": 1}, "is no setting")):
        with pytest.raises(mrs.InputError, match=message):
            mrs.metabolite_maps(scan, **wrong)
    with pytest.raises(mrs.InputError, match="need a water reference"):
        mrs.metabolite_maps(replace(scan, water=None), **stated)


def test_a_reference_with_too_little_water_gives_no_mm(voxel, caplog):
    scan, _ = voxel
    faint = replace(scan, water=replace(scan.water, fid=scan.water.fid / 100))
    assert mrs.metabolite_maps(faint)["tcr"].unit == "a.u."
    assert "far too little water" in caplog.text
    with pytest.raises(mrs.InputError, match="must be in mM"):
        mrs.metabolite_maps(scan, water_mm=35.88)


def test_raw_prepared_saved_and_real_only_spectra_agree(voxel, tmp_path):
    scan = replace(voxel[0], water=None)
    prepared = mrs.preprocess(scan)
    real = prepared.spectrum.real * prepared.maps["scale"]
    others = [
        prepared,
        mrs.read(mrs.save(prepared, tmp_path / "prepared.nii.gz")),
        mrs.Spectra.from_spectrum(real, prepared.ppm, mhz=scan.mhz, echo_time=0.03),
    ]
    expected = mrs.metabolite_maps(scan)
    for maps in map(mrs.metabolite_maps, others):
        for key in ("tnaa", "tcho", "tcho_tnaa"):
            assert maps[key].array == pytest.approx(expected[key].array, rel=0.06)
    assert mrs.peak_map(others[1], "cho").array == pytest.approx(expected["tcho"].array, rel=0.06)


@pytest.mark.parametrize("tesla,echo_time", [(1.5, 0.144), (3, 0.03), (7, 0.03)])
def test_an_unstated_field_and_echo_time_are_found_and_recorded(tesla, echo_time):
    prepared = mrs.preprocess(planted(people("low", 4), tesla, echo_time, snr=150)[0])
    table = mrs.Spectra.from_spectrum(prepared.spectrum.real, prepared.ppm)
    fit = mrs.metabolite_maps(table)["tcr"].header["fit"]
    assert (fit["mhz"], fit["echo_time"]) == (pytest.approx(42.6 * tesla, rel=0.02), echo_time)
    assert fit["assumed"] == ["mhz", "echo_time", "sequence"]


def test_a_ratio_over_an_undetected_metabolite_is_a_bound_that_holds():
    scanner, naa = Scanner(), np.repeat([0, 0.2, 0.5, 10], 12)
    fid = scanner.fid(GLIOMA[1:]) + naa[:, None] * scanner.fid(((2.01, 1, 0),))
    maps = mrs.metabolite_maps(scanner.scan(fid.reshape(12, 4, -1, order="F")))
    ratio, sd, is_bound = (maps[f"tcho_tnaa{end}"].array[..., 0] for end in ("", "_sd", "_bound"))
    assert is_bound[:, 0].all() and not is_bound[:, 3].any()
    assert (ratio[:, 0] > 2).all() and np.isfinite(ratio).all()
    assert np.isnan(sd[is_bound == 1]).all() and (sd[is_bound == 0] > 0).all()
    assert (ratio[:, 1:3] < 11 / 3 / np.array([0.2, 0.5])).mean() > 0.9


def test_a_shift_by_hand_puts_a_fit_that_took_the_wrong_peak_right():
    scanner = Scanner()
    scan = scanner.scan(scanner.fid(((3.03, 10, 0),)))  # Alone, it passes for choline.
    wrong = mrs.preprocess(scan)
    assert wrong.maps["shift_ppm"] == pytest.approx(-0.18, abs=0.01)
    maps = mrs.metabolite_maps(mrs.correct(scan, shift_ppm=-0.18))
    assert maps["tcr"].array > 10 * maps["tcho"].array


def test_spectra_that_have_no_fit():
    biopsy = mrs.preprocess(phantoms.biopsies()[0].spectra, preset="ex-vivo")
    cho = mrs.peak_map(biopsy, "cho")
    assert cho.array == mrs.peak_map(biopsy, "3.21").array and cho.header["measure"] == "area"
    with pytest.raises(mrs.InputError, match="preset=brain"):
        mrs.metabolite_maps(biopsy)


def test_a_scan_that_lacks_part_of_the_range_has_no_map_of_what_lies_there():
    scanner = Scanner()
    whole = mrs.preprocess(scanner.scan(scanner.fid(HEALTHY), snr=100))
    maps = mrs.metabolite_maps(
        mrs.Spectra.from_spectrum(whole.spectrum[..., 160:], whole.ppm[160:])
    )
    assert "lipid" not in maps and "lac" not in maps
    assert maps["tcho_tnaa"].array == pytest.approx(1 / 6, rel=0.1)


def test_the_stated_sequence_is_simulated():
    scan = planted(people("normal", 1))[0]
    fit = mrs.preprocess(scan, sequence="semi-LASER").metabolites.method
    assert fit["sequence"] == "slaser" and fit["assumed"] == []
    with pytest.raises(mrs.InputError, match="the file gives steam"):
        mrs.preprocess(replace(scan, header={"sequence": "steam"}), sequence="press")


def test_the_commands_print_a_single_voxel(voxel, tmp_path):
    def run(*words):
        result = CliRunner().invoke(app, list(map(str, words)))
        assert result.exit_code == 0, result.output
        return result.output

    path = mrs.save(voxel[0], tmp_path / "voxel.nii.gz")
    maps = mrs.metabolite_maps(voxel[0], water_t2=0.08)
    ratio = f"tCho/tNAA {maps['tcho_tnaa'].array.item():.2f} ± "
    said = run("map", "metabolites", path, "-o", tmp_path / "maps", "--water-t2", 0.08)
    assert ratio in said and "PRESS (assumed)" in said and "1100/80 ms for water" in said
    assert {path.name for path in (tmp_path / "maps").iterdir()} == {"metabolites.csv", "fit.png"}
    (row,) = csv.DictReader((tmp_path / "maps/metabolites.csv").open(encoding="utf-8-sig"))
    assert float(row["tnaa"]) == pytest.approx(maps["tnaa"].array.item(), rel=1e-4)

    def twice(scan):
        return replace(scan, fid=np.concatenate([scan.fid] * 2))

    pair = mrs.save(replace(twice(voxel[0]), water=twice(voxel[0].water)), tmp_path / "pair.nii")
    run("map", "metabolites", pair, "-o", tmp_path / "grid", "--water-t2", 0.08)
    written = mrs.read(tmp_path / "grid/tnaa.nii.gz")
    expected = mrs.metabolite_maps(mrs.read(pair), water_t2=0.08)["tnaa"]
    assert written.array == pytest.approx(expected.array) and written.unit == "mM"
    assert written.header["water_scaling"]["water_t2"] == 0.08

    # Nothing of the scan that is replaced stays, and the user's own files do.
    (tmp_path / "grid/t2.nii.gz").touch()
    run("map", "metabolites", path, "-o", tmp_path / "grid", "--overwrite")
    left = {path.name for path in (tmp_path / "grid").iterdir()}
    assert left == {"metabolites.csv", "fit.png", "t2.nii.gz"}
    run("map", "metabolites", pair, "-o", tmp_path / "grid", "--overwrite")
    assert not (tmp_path / "grid/fit.png").exists()

    model = mrs.train("smm", phantoms.single_voxels(counts=(6, 6, 6)))
    assert ratio in run(
        "apply", mrs.save(model, tmp_path / "m.mrsmodel"), path, "-o", tmp_path / "a"
    )


def test_the_fitting_challenge(data):
    truth = list(csv.DictReader((data / CHALLENGE / "truth_mM.csv").open()))
    scans = [challenge(data, f"dataset{row['set']}") for row in truth]
    groups = {"tnaa": "NAA NAAG", "tcho": "GPC PCho", "ins_gly": "Ins Gly", "glx": "Glu Gln"}
    for basis, most in ((data / CHALLENGE / "press3T_30ms.BASIS", 0.05), (None, 0.08)):
        scan = replace(scans[0], fid=np.concatenate([scan.fid for scan in scans]))
        found = mrs.preprocess(scan, basis=basis).metabolites.amounts
        errors = [
            found[key][i] / found["tcr"][i] * (float(row["Cr"]) + float(row["PCr"])) / true - 1
            for i, row in enumerate(truth)
            for key, names in groups.items()
            if (true := sum(float(row[name]) for name in names.split()))
        ]
        assert np.abs(errors).mean() < most


def test_tumours_have_more_choline_than_naa(data):
    scans = [challenge(data, f"dataset{number}") for number in (25, 26, 27)]
    for scan in (*scans, mrs.read(data / "spectra/tumour_voxel/voxel.nii.gz")):
        assert mrs.peak_map(scan, "cho/naa").array > 1


def test_real_artefacts_are_left_out_and_real_tumours_kept(data):
    cohort = {entry.name: entry for entry in mrs.read_cohort(data / "spectra/patients/spectra.csv")}
    for numbers, passes in (((114, 200, 202, 203, 420, 422, 424), False), ((288, 304, 395), True)):
        for number in numbers:  # model-labelled
            scan = mrs.load_case(cohort[f"s{number}"]).spectra
            assert mrs.preprocess(scan).maps["usable"] == passes


def test_the_challenges_water_scaling(data):
    scan = challenge(data, "dataset7", water=data / CHALLENGE / "lcmodel/dataset7.H2O")
    stated = {"water_mm": 29_697, "water_t2": 9, "metabolite_t2": 0.16}  # as its authors give them
    maps = mrs.metabolite_maps(scan, data / CHALLENGE / "press3T_30ms.BASIS", **stated)
    assert maps["tcr"].array == pytest.approx(9.52, rel=0.03)


def test_a_real_grid_agrees_with_lcmodel(data):
    folder = data / "spectra/philips_mrsi"
    table, stored = (
        np.genfromtxt(folder / "lcmodel.csv", delimiter=",", names=True),
        np.load(folder / "spectra.npz"),
    )
    good = table[
        (table["snr"] >= 5)
        & np.all([table[f"{key}_sd_percent"] <= 10 for key in ("tnaa", "tcho", "tcr")], 0)
    ]
    scan = mrs.Spectra.from_spectrum(stored["spectra"], stored["ppm"], mhz=127.767, echo_time=0.052)
    ours = mrs.peak_map(scan, "cho/naa").array[tuple(good[axis].astype(int) for axis in "ijk")]
    kept = np.isfinite(ours)
    assert kept.mean() > 0.9
    assert np.corrcoef(ours[kept], (good["tcho"] / good["tnaa"])[kept])[0, 1] > 0.88
