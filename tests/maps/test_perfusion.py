import csv
from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest
from scipy.optimize import curve_fit
from typer.testing import CliRunner

import napari_mrs as mrs
from dicom_images import classic, philips, saved
from napari_mrs.cli import app
from napari_mrs.errors import UnstatedError
from napari_mrs.io import nifti
from napari_mrs.maps.perfusion import tofts_maps, tofts_plot
from napari_mrs.volumes import SpoiledGradientEcho, Tofts, enhancement, parker, resample_labels

FINE = np.arange(0, 400, 0.05)
ARRIVAL_S, HAEMATOCRIT, RELAXIVITY = 41.3, 0.42, 4.0
BLOOD = parker(FINE - ARRIVAL_S)


def tissue(times, ktrans, ve):
    """By brute force, sharing nothing with the fit."""
    plasma = BLOOD / (1 - HAEMATOCRIT)
    weights = np.exp(-ktrans / ve * np.maximum(times[:, None] - FINE, 0) / 60)
    return ktrans * (weights * (times[:, None] > FINE)) @ plasma * 0.05 / 60


def signal(concentration, t1_s, tr_s=0.004):
    decay, flip = np.exp(-tr_s * (1 / t1_s + RELAXIVITY * concentration)), np.radians(15)
    return 1e4 * np.sin(flip) * (1 - decay) / (1 - np.cos(flip) * decay)


PLANTED = np.array([(0.05, 0.1), (0.1, 0.4), (0.25, 0.3), (0.6, 0.45), (1.2, 0.5)])


def scan(frame_s=3.0, t1_s=(1.4,) * 5, tr_s=0.004, noise=0.0, repeats=4):
    """Rows of planted tissues, then one that does not enhance, then an artery."""
    times = np.arange(0, 300, frame_s)
    rows = [signal(tissue(times, *p), t1, tr_s) for p, t1 in zip(PLANTED, t1_s, strict=True)]
    rows += [signal(0 * times, 1.4, tr_s), signal(np.interp(times, FINE, BLOOD), 1.646, tr_s)]
    array = np.repeat(np.array(rows)[:, None, None], repeats, axis=1)
    array += np.random.default_rng(0).normal(size=array.shape) * noise * rows[0][0]
    header = {"repetition_time": tr_s, "flip_deg": 15, "tesla": 3}
    return mrs.Volume(array, np.eye(4), times=tuple(times), header=header)


def assert_planted(maps, rtol):
    for name, planted in zip(
        ("ktrans", "ve", "kep"), (*PLANTED.T, np.divide(*PLANTED.T)), strict=True
    ):
        np.testing.assert_allclose(
            np.median(maps[name].array[:5, :, 0], axis=1), planted, rtol=rtol
        )


@pytest.mark.parametrize("frame_s", [1.0, 3.4, 12.5])
def test_planted_values_with_parkers_input(frame_s):
    maps = tofts_maps(scan(frame_s), t1_ms=1400)
    assert_planted(maps, rtol=0.02)
    assert not maps["ktrans"].array[5].any()
    assert maps["fit_error"].array[:5].max() < 0.01 < 0.1 < maps["fit_error"].array[6].min()
    header = maps["ve"].header
    assert header["arrival_s"] == pytest.approx(ARRIVAL_S, abs=0.3)
    assert header["assumed"] == ["relaxivity", "haematocrit", "input_function"]
    assert (header["relaxivity"], header["haematocrit"], header["tr_ms"]) == (4, 0.42, 4)


def test_the_command_says_what_it_assumed(tmp_path):
    path = mrs.save(scan(), tmp_path / "dce.nii")
    words = ["map", "tofts", path, "-o", tmp_path, "--t1-ms", 1400, "--haematocrit", 0.42]
    said = CliRunner().invoke(app, [*map(str, words)]).output
    assert "assumed: a relaxivity of 4 /(mM s); Parker's population input function." in said


def test_noise_leaves_no_bias_and_no_gaps_even_near_saturation():
    maps = tofts_maps(scan(tr_s=0.02, noise=0.1, repeats=400), t1_ms=1400)
    assert_planted(maps, rtol=0.06)
    assert np.isfinite(maps["ktrans"].array).all()
    assert np.mean(maps["kep"].array[5] > 0) < 0.02


@pytest.mark.parametrize("unit", [1, 1000])
def test_a_t1_map_in_seconds_or_milliseconds(unit):
    t1_s = (0.8, 1.1, 1.4, 1.7, 2.0)
    t1_map = mrs.Volume(np.tile(np.array([*t1_s, 1.4, 0])[:, None] * unit, 4), np.eye(4))
    maps = tofts_maps(scan(t1_s=t1_s), t1_map=t1_map, arrival_s=ARRIVAL_S)
    assert_planted(maps, rtol=0.01)
    assert np.isnan(maps["ktrans"].array[6]).all()
    assert maps["ve"].header["t1_map"] == t1_map.name
    plot = tofts_plot(scan(t1_s=t1_s), maps, (4, 0, 0), t1_map=t1_map)
    measured, fit = plot.series
    np.testing.assert_allclose(np.interp(measured.x, fit.x, fit.y), measured.y, rtol=0.02)
    assert plot.title.endswith("ve 0.50")
    assert len(tofts_plot(scan(), maps, (6, 0, 0)).series) == 1


def test_a_painted_artery(tmp_path):
    artery = mrs.Volume(np.tile(np.arange(7)[:, None] == 6, 4), np.eye(4))
    maps = tofts_maps(scan(1.0), t1_ms=1400, artery=artery)
    assert_planted(maps, rtol=0.02)
    nifti.write(maps["kep"], tmp_path / "kep.nii.gz")
    kep = mrs.read(tmp_path / "kep.nii.gz")
    assert (kep.unit, kep.header["blood_t1_ms"]) == ("1/min", 1646)
    assert "blood_t1_ms" in kep.header["assumed"]
    measured, fit = tofts_plot(scan(1.0), maps, (3, 0, 0)).series
    np.testing.assert_allclose(np.interp(measured.x, fit.x, fit.y), measured.y, rtol=0.02)


@pytest.mark.parametrize(
    ("title", "row"),
    [
        ("time,C_b,note", lambda t, c: f"{t},{c},aorta"),
        ("t  blood", lambda t, c: f"  {t - 30:8.1f}   {c:.6e}"),
        ("time,plasma\nmin,mM", lambda t, c: f"{t / 60},{c / 0.58}"),
        ("# time (min)  Cb (mM)", lambda t, c: f"{t / 60} {c}"),
        ("Input\n\nPlasma [mM];Time [s]", lambda t, c: f"{c / 0.58};{t}".replace(".", ",")),
    ],
)
def test_an_input_function_from_a_file(tmp_path, title, row):
    rows = map(row, FINE[::10], BLOOD[::10])
    (tmp_path / "aif.csv").write_text("\n".join([title, *rows]))
    assert_planted(tofts_maps(scan(), t1_ms=1400, aif=tmp_path / "aif.csv"), rtol=0.02)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,0\n1,5\n2,1\n3,1", "if its times are minutes"),
        ("0,0\n100,5000\n200,900\n300,800", "must be in mM"),
        ("0,0\n100,5\n150,n/a\n200,1\n300,1", "row 3"),
        ('0,0\n100,5\n900,1\n"1,200",1', "row 4 has 1,200"),
        ("0,0,0\n100,5,4\n200,1,1\n300,1,1", "found 3 columns"),
        ("0\n5\n1\n1", "4 values for 100 frames"),
    ],
)
def test_an_input_function_that_cannot_be_right(tmp_path, text, message):
    (tmp_path / "aif.csv").write_text(text)
    with pytest.raises(mrs.InputError, match=f"aif.csv: .*{message}"):
        tofts_maps(scan(), t1_ms=1400, aif=tmp_path / "aif.csv", aif_kind="blood")


def test_a_curve_of_unstated_kind_is_a_question(tmp_path):
    np.savetxt(path := tmp_path / "aif.txt", np.c_[FINE, BLOOD / 0.58][::10])
    with pytest.raises(UnstatedError, match=r"aif\.txt: .*--aif-kind") as error:
        tofts_maps(scan(), t1_ms=1400, aif=path)
    assert error.value.questions == {"aif_kind": ("blood", "plasma")}
    assert_planted(maps := tofts_maps(scan(), t1_ms=1400, aif=path, aif_kind="plasma"), rtol=0.02)
    assert maps["ktrans"].header["aif_kind"] == "plasma"


def test_philips_frames_with_a_gain_each(tmp_path):
    series, folders = scan(12.5), []
    for n, time in enumerate(series.times):
        own = {"AcquisitionTime": f"10{time // 60:02.0f}{time % 60:04.1f}", "number": n + 1}
        images = philips(series.array[..., n], 1 + n % 3, 20 - n / 2, **own)
        folders.append(saved(tmp_path / f"frame{n:02}", images))
    for images in (folders, tmp_path):
        assert_planted(tofts_maps(images, t1_ms=1400, tr_ms=4, flip_deg=15), rtol=0.02)


def test_frames_that_come_one_by_one(tmp_path):
    series = scan(12.5)
    for index, time in enumerate(series.times):
        frame = (20 * series.array[..., index]).astype(np.uint16)
        clock = f"10{time // 60:02.0f}{time % 60:04.1f}"
        images = classic(frame, AcquisitionTime=clock, RepetitionTime=4, FlipAngle=15)
        saved(tmp_path / f"frame{index}", images)
    paths = [tmp_path / f"frame{index}" for index in range(len(series.times))]
    assert_planted(tofts_maps(paths, t1_ms=1400), rtol=0.02)
    with pytest.raises(mrs.InputError, match=r"frame19 comes before .*frame2;"):
        tofts_maps(sorted(paths), t1_ms=1400, frame_s=12.5)


def test_nothing_needed_is_guessed():
    series = scan()
    with pytest.raises(UnstatedError) as error:
        tofts_maps(replace(series, header={}))
    assert list(error.value.questions) == ["tr_ms", "flip_deg", "t1_ms"]
    with pytest.raises(UnstatedError, match="frame_s"):
        tofts_maps(replace(series, times=()), t1_ms=1400)
    with pytest.raises(UnstatedError, match=r"give the time from pulse to pulse .* as tr_ms"):
        tofts_maps(replace(series, header={"repetition_time": 0.06, "flip_deg": 15}), t1_ms=1400)
    with pytest.raises(mrs.InputError, match=r"t1_ms .* must lie between"):
        tofts_maps(series, t1_ms=1.4)
    with pytest.raises(mrs.InputError, match="never rises"):
        tofts_maps(replace(series, array=series.array[5:6]), t1_ms=1400)


def test_values_that_the_signal_contradicts_are_refused_even_if_given_by_hand(tmp_path):
    with pytest.raises(UnstatedError, match="brighter than any concentration allows at TR 60 ms"):
        tofts_maps(scan(), t1_ms=1400, tr_ms=60)
    np.savetxt(tmp_path / "partial.txt", np.c_[FINE, BLOOD / 4][::10])
    with pytest.raises(
        mrs.InputError, match="ve near 1 or above, so the input function is too low"
    ):
        tofts_maps(scan(), t1_ms=1400, aif=tmp_path / "partial.txt", aif_kind="blood")


def test_uptake_too_slow_to_show_its_washout_is_no_contradiction():
    times = np.arange(0, 150, 3.0)
    array = signal(tissue(times, 0.05, 0.9), 1.4) + np.random.default_rng(0).normal(
        0, 12, (20, 20, 1, 50)
    )
    maps = tofts_maps(replace(scan(), array=array, times=tuple(times)), t1_ms=1400)
    assert np.mean(maps["ve"].array > 0.9) > 0.2
    assert np.median(maps["ktrans"].array) == pytest.approx(0.05, rel=0.05)


def test_the_tr_of_a_train_of_pulses_is_never_used():
    series = replace(scan(), header={"repetition_time": 0.012, "flip_deg": 15, "pulse_train": True})
    with pytest.raises(UnstatedError, match=r"pulse to pulse .* as tr_ms"):
        tofts_maps(series, t1_ms=1400)
    assert_planted(tofts_maps(series, t1_ms=1400, tr_ms=4), rtol=0.02)


def test_the_fit_is_the_least_squares_optimum():
    times, rng = np.arange(0, 300, 12.5), np.random.default_rng(0)
    curves = [tissue(times, *planted) + rng.normal(0, 0.02, len(times)) for planted in PLANTED]
    fitted = Tofts(FINE, BLOOD / (1 - HAEMATOCRIT)).fit(np.array(curves), times)
    peer = [curve_fit(tissue, times, curve, (0.2, 0.3))[0] for curve in curves]
    np.testing.assert_allclose(np.c_[fitted["ktrans"], fitted["ve"]], peer, rtol=0.005)


def references(data, name):
    with (data / "imaging/dce" / name).open(encoding="utf-8-sig") as file:
        for row in csv.DictReader(file):
            label = row.pop("label")
            yield (
                label,
                {key: np.array(cell.split(), dtype=float) for key, cell in row.items() if key},
            )


def test_the_qiba_tofts_object(data):
    rows = list(references(data, "dce_DRO_data_tofts.csv"))
    assert len(rows) == 25
    for label, row in rows:
        fitted = Tofts(row["ta"], row["ca"]).fit(row["C"][None], row["t"])
        assert abs(fitted["ktrans"] - row["Ktrans"]) <= 0.005 + 0.1 * row["Ktrans"], label
        assert abs(fitted["ve"] - row["ve"]) <= 0.05, label


@pytest.mark.parametrize(
    ("name", "curves", "atol", "rtol"),
    [("ParkerAIF_ref.csv", 11, 1e-4, 0.01), ("ParkerAIF_ref_with_delay.csv", 9, 0.1, 0.1)],
)
def test_the_osipi_input_functions(data, name, curves, atol, rtol):
    labels, rows = zip(*references(data, name), strict=True)
    assert len(list(groupby(labels))) == curves
    minutes, blood, delay = np.array(
        [[row[k][0] for k in ("time", "Cb", "delay")] for row in rows]
    ).T
    np.testing.assert_allclose(parker(60 * minutes - delay), blood, atol=atol, rtol=rtol)


def test_the_osipi_concentrations(data):
    rows = list(references(data, "SI2Conc_data.csv"))
    assert len(rows) == 5
    for _, row in rows:
        sequence = SpoiledGradientEcho(*(row[key][0] for key in ("T1base", "TR", "FA", "r1")))
        found = sequence.concentration(enhancement(row["s"], int(row["numbaselinepts"][0])))
        np.testing.assert_allclose(found, row["conc"], atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("case", ["ProstateX0000", "ProstateX0002"])
def test_the_public_prostates(data, case):
    folder = data / "imaging/prostate" / case
    given = {"t1_ms": 1500, "tr_ms": 2.6, "flip_deg": 14, "frame_s": 3.384}
    maps = tofts_maps(folder / "dce.nii.gz", mask=folder / "mask.nii.gz", **given)
    ktrans, truth = maps["ktrans"], mrs.read(folder / "truth.nii.gz")
    lesion = resample_labels(truth.array, truth.grid, ktrans.grid) > 0
    assert 0.05 < np.nanmedian(ktrans.array) < 0.6
    assert np.nanmedian(ktrans.array[lesion]) > 2 * np.nanmedian(ktrans.array)
    assert 0.1 < np.nanmedian(maps["ve"].array) < 0.4
    assert 25 < ktrans.header["arrival_s"] < 37
    for tr_ms in (36, 20):  # The headers' 36 ms is the time of a train of pulses.
        with pytest.raises(mrs.InputError, match="the time from pulse to pulse"):
            tofts_maps(
                folder / "dce.nii.gz", mask=folder / "mask.nii.gz", **given | {"tr_ms": tr_ms}
            )
