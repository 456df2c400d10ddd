"""A FID as bare columns."""

import numpy as np
import pytest

import napari_mrs as mrs
import spectra_files as files
from spectra_files import (
    DWELL,
    FID,
    MHZ,
    STATED,
    WATER,
    assert_text_holds,
)

DRIFTING_WATER = files.signal([(4.7, 500)])


@pytest.mark.parametrize("turn", [np.conj, np.copy])
def test_bare_columns_are_never_mirrored(turn, tmp_path):
    fid = FID + DRIFTING_WATER / 20
    together = mrs.read(files.columns(tmp_path, turn(fid), turn(DRIFTING_WATER)), **STATED)
    water = files.columns(tmp_path, turn(DRIFTING_WATER), name="water.txt")
    apart = mrs.read(files.columns(tmp_path, turn(fid)), water=water, **STATED)
    for scan in together, apart:
        assert_text_holds(scan, fid)
        assert_text_holds(scan.water, DRIFTING_WATER)


def test_water_alone_keeps_the_usual_convention(tmp_path):
    assert_text_holds(mrs.read(files.columns(tmp_path, WATER), **STATED), WATER)


def test_a_column_of_time_gives_the_dwell(tmp_path):
    rows = np.column_stack([np.arange(512) * 0.5, FID.real, -FID.imag])
    (tmp_path / "fid.csv").write_text("Time (ms),Real,Imag\n" + files.number_lines(rows, "{}", ","))
    scan = mrs.read(tmp_path / "fid.csv", mhz=MHZ)
    assert scan.dwell == DWELL
    assert_text_holds(scan, FID)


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
    assert_text_holds(mrs.read(path, **STATED), FID)
    np.savetxt(path, np.column_stack([np.linspace(4, 0.2, 512).round(3), FID.real]))
    assert mrs.read(path).ppm[[0, -1]].tolist() == [0.2, 4]
    for columns in [counts * 0.004, FID.real, FID.imag], [counts * 3.9 - 1000, FID.real]:
        np.savetxt(path, np.column_stack(columns))
        with pytest.raises(mrs.InputError, match="heading ppm, or time"):
            mrs.read(path, **STATED)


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


def test_the_heading_tells_which_column_is_real(tmp_path):
    path, rows = tmp_path / "fid.csv", np.column_stack([-FID.imag, FID.real])
    path.write_text("Imag,Real\n" + files.number_lines(rows, "{}", ","))
    assert_text_holds(mrs.read(path, **STATED), FID)
    rows = np.column_stack([FID.real, WATER.real, -FID.imag, -WATER.imag])
    path.write_text("re,re_water,im,im_water\n" + files.number_lines(rows, "{}", ","))
    assert_text_holds(mrs.read(path, **STATED), FID)
    assert_text_holds(mrs.read(path, **STATED).water, WATER)


def test_a_missing_column_is_named(tmp_path):
    (tmp_path / "fid.csv").write_text("real,imag\n" + "".join(f"{value},\n" for value in FID.real))
    with pytest.raises(mrs.InputError, match="expected 2 or 4 columns"):
        mrs.read(tmp_path / "fid.csv", **STATED)
