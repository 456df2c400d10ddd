"""FIDs as text: jMRUI, LCModel and bare columns."""

import numpy as np
import pytest

import napari_mrs as mrs
import spectra_files as files
from spectra_files import DWELL, FID, MHZ, WATER

STATED = {"mhz": MHZ, "dwell": DWELL}
DRIFTING_WATER = files.signal([(4.7, 500)])


def assert_holds(scan, fid):
    np.testing.assert_allclose(scan.fid.ravel(), np.ravel(fid), rtol=1e-4, atol=0.01)


@pytest.mark.parametrize("write", [files.jmrui, files.lcmodel, files.columns])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\n\n").encode(),
        lambda text: text.rstrip().encode(),
        lambda text: text.replace(".", ",").encode(),
        lambda text: text.lower().replace("\t", "   ").encode(),
        lambda text: f"Müller, scan 2\n\n{text}".encode("cp1252"),
    ],
    ids=["Windows", "CR", "UTF-16", "blank lines", "open end", "commas", "lower case", "title"],
)
def test_text_as_people_save_it(write, save, tmp_path):
    path = write(tmp_path)
    path.write_bytes(save(path.read_text()))
    assert_holds(mrs.read(path, **STATED), FID)


def test_several_jmrui_signals_are_not_offered_for_averaging(tmp_path):
    scan = mrs.read(files.jmrui(tmp_path, [FID, 2 * FID]))
    assert scan.dims == ("user_0",)
    assert_holds(scan, [FID, 2 * FID])


def test_jmrui_with_a_whole_line_or_signal_missing_is_refused(tmp_path):
    with pytest.raises(mrs.InputError, match="expected 513 points, found 512"):
        mrs.read(files.jmrui(tmp_path, PointsInDataset=513))
    with pytest.raises(mrs.InputError, match="expected 2 signals, found 1"):
        mrs.read(files.jmrui(tmp_path, DatasetsInFile=2))


def test_jmrui_tells_the_nucleus_by_frequency_and_field(tmp_path):
    scan = mrs.read(files.jmrui(tmp_path, TransmitterFrequency="4.99E7"))
    assert (scan.nucleus, scan.centre_ppm) == ("31P", 0)


def test_raw_gives_what_its_namelists_hold(tmp_path):
    header = f"&SEQPAR\n echot = 144.0\n seq='PRESS'\n hzpppm={MHZ},deltat=.0005\n/\n"
    scan = mrs.read(files.lcmodel(tmp_path, header=header))
    assert (scan.mhz, scan.dwell, scan.echo_time) == pytest.approx((MHZ, DWELL, 0.144))


@pytest.mark.parametrize("write", [files.lcmodel, files.columns])
def test_text_that_stops_within_a_line_is_refused(write, tmp_path):
    path = write(tmp_path)
    text = path.read_text()
    start = text.index("\n", len(text) // 2) + 1
    for end in range(start + 2, text.index("\n", start)):
        path.write_text(text[:end])
        with pytest.raises(mrs.InputError, match="cut short"):
            mrs.read(path, **STATED)


@pytest.mark.parametrize("turn", [np.conj, np.copy])
def test_bare_columns_are_never_mirrored(turn, tmp_path):
    fid = FID + DRIFTING_WATER / 20
    together = mrs.read(files.columns(tmp_path, turn(fid), turn(DRIFTING_WATER)), **STATED)
    water = files.columns(tmp_path, turn(DRIFTING_WATER), name="water.txt")
    apart = mrs.read(files.columns(tmp_path, turn(fid)), water=water, **STATED)
    for scan in together, apart:
        assert_holds(scan, fid)
        assert_holds(scan.water, DRIFTING_WATER)


def test_water_alone_keeps_the_usual_convention(tmp_path):
    assert_holds(mrs.read(files.columns(tmp_path, WATER), **STATED), WATER)


def test_a_column_of_time_gives_the_dwell(tmp_path):
    rows = np.column_stack([np.arange(512) * 0.5, FID.real, -FID.imag])
    (tmp_path / "fid.csv").write_text("Time (ms),Real,Imag\n" + files.number_lines(rows, "{}", ","))
    scan = mrs.read(tmp_path / "fid.csv", mhz=MHZ)
    assert scan.dwell == DWELL
    assert_holds(scan, FID)


@pytest.mark.parametrize("first", ["NaN,1.5", ",1.5", "#DIV/0!,1.5", "about 2.5,1.5", "2.5?,1.5"])
def test_a_damaged_first_row_is_not_taken_for_a_heading(first, tmp_path):
    rows = files.number_lines(files.pairs(FID, float), between=",")
    (tmp_path / "fid.csv").write_text(f"real,imag\n{first}\n{rows}")
    with pytest.raises(mrs.InputError, match="line 2 is damaged"):
        mrs.read(tmp_path / "fid.csv", **STATED)


def test_thousands_marks_never_split_a_number(tmp_path):
    rows = files.number_lines(files.pairs(FID, float), "{:,.3f}", ";")
    (tmp_path / "fid.csv").write_text(rows.translate(str.maketrans(",.", ".,")))
    with pytest.raises(mrs.InputError, match="line 1 is damaged"):
        mrs.read(tmp_path / "fid.csv", **STATED)


def test_an_axis_with_no_heading_is_never_taken_for_another(tmp_path):
    path, counts = tmp_path / "columns.txt", np.arange(512)
    np.savetxt(path, np.column_stack([counts, FID.real, -FID.imag]))
    assert_holds(mrs.read(path, **STATED), FID)
    np.savetxt(path, np.column_stack([np.linspace(4, 0.2, 512).round(3), FID.real]))
    assert mrs.read(path).ppm[[0, -1]].tolist() == [0.2, 4]
    for columns in [counts * 0.004, FID.real, FID.imag], [counts * 3.9 - 1000, FID.real]:
        np.savetxt(path, np.column_stack(columns))
        with pytest.raises(mrs.InputError, match="head it ppm, or time"):
            mrs.read(path, **STATED)


@pytest.mark.parametrize("write", [files.jmrui, files.lcmodel, files.columns])
def test_a_damaged_line_is_given_by_its_number(write, tmp_path):
    lines = (path := write(tmp_path)).read_text().splitlines()
    lines[49] = "lost"
    path.write_bytes("\r\n".join(lines).encode())
    with pytest.raises(mrs.InputError, match="line 50 is damaged"):
        mrs.read(path, **STATED)


@pytest.mark.parametrize("write", [files.lcmodel, files.columns])
def test_a_fid_cut_at_a_line_end_is_refused_while_the_cut_matters(write, tmp_path):
    for points in 40, 104, 228:
        with pytest.raises(mrs.InputError, match=f"cut short.* after {points} points"):
            mrs.read(write(tmp_path, FID[:points]), **STATED)
    noisy = FID + np.random.default_rng(0).normal(0, 300, 1024).view(complex)
    for fid in FID[:444], noisy[:444], FID[:128], FID[:200]:  # died away, or of a usual length
        assert_holds(mrs.read(write(tmp_path, fid), **STATED), fid)


@pytest.mark.parametrize("write", [files.lcmodel, files.columns])
def test_voxels_in_a_row_are_not_one_long_fid(write, tmp_path):
    with pytest.raises(mrs.InputError, match="starts anew after 512 points"):
        mrs.read(write(tmp_path, np.concatenate([FID / 10, FID])), **STATED)


def test_a_complex_spectrum_with_no_axis_is_not_a_fid(tmp_path):
    spectrum = np.fft.fftshift(np.fft.fft(files.signal([(3.2, 1)])))
    for signals in [spectrum], [FID, spectrum]:  # nor is it a water reference
        with pytest.raises(mrs.InputError, match="ppm column"):
            mrs.read(files.columns(tmp_path, *signals), **STATED)


def test_noise_alone_is_a_fid_of_any_length(tmp_path):
    random = np.random.default_rng(0)
    for points in random.integers(64, 3000, 30):
        noise = random.normal(size=2 * points).view(complex)
        assert mrs.read(files.columns(tmp_path, noise), **STATED).shape[-1] == points


@pytest.mark.parametrize(("flag", "turn"), [("T", np.conj), (".TRUE.", np.conj), ("F", np.copy)])
def test_raw_that_is_flagged_as_from_bruker_is_not_mirrored(flag, turn, tmp_path):
    path = files.lcmodel(tmp_path, turn(FID))
    path.write_text(path.read_text().replace("FMTDAT", f"BRUKER = {flag}, FMTDAT"))
    assert_holds(mrs.read(path), FID)


def test_raw_with_no_quadrature_is_refused(tmp_path):
    with pytest.raises(mrs.InputError, match="SEQACQ"):
        mrs.read(files.lcmodel(tmp_path, header=" $NMID SEQACQ=T $END\n"), **STATED)
