"""Tables of processed spectra."""

import csv

import numpy as np
import openpyxl
import pytest

import napari_mrs as mrs
import spectra_files as files
from napari_mrs.io.mrs import spectrum_table

PPM = np.linspace(0.2, 4, 39).round(3)
VALUES = np.random.default_rng(0).normal(0, 2000, (3, 39)).round(3)
NOTES = {
    "Sample ID": ["a", "b", "c"],
    "Patient": ["p1", "p1", "p2"],
    "Label": ["normal", "high", ""],
    "age": [41, 41, 67],
}


def in_rows(notes=NOTES, shift=lambda ppm: ppm, order=1):
    cells = [[*map(shift, PPM[::order].tolist())], *VALUES[:, ::order].tolist()]
    heads = zip(*([key, *column] for key, column in notes.items()), strict=True)
    return [[*head, *line] for head, line in zip(heads, cells, strict=True)]


def in_columns(order=1):
    rows = [list(row) for row in zip(*in_rows(order=order), strict=True)]
    rows[0][0] = "Chemical shift (ppm)"
    return rows


def save(path, rows, delimiter=","):
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
    else:
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=delimiter).writerows(rows)
    return path


def assert_holds(scan, values=VALUES):
    assert scan.fid is None
    np.testing.assert_allclose(scan.ppm, PPM)
    np.testing.assert_allclose(scan.spectrum[0, 0, 0], values)


@pytest.mark.parametrize("layout", [in_rows, in_columns])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize("title", [[], [["Spectra of 2024, in ppm"], []]])
def test_a_labelled_table_is_a_cohort(layout, order, suffix, title, tmp_path):
    path = save(tmp_path / f"set{suffix}", [*title, *layout(order=order), [], ["Exported today"]])
    assert mrs.read(path).dims == ("spectrum",)
    assert_holds(mrs.read(path))
    entries = spectrum_table.entries(path)
    assert [(entry.name, entry.patient, entry.label, entry.notes) for entry in entries] == [
        ("a", "p1", "normal", {"age": "41"}),
        ("b", "p1", "high", {"age": "41"}),
        ("c", "p2", None, {"age": "67"}),
    ]
    for entry, values in zip(entries, VALUES, strict=True):
        assert_holds(mrs.read(entry.files["spectra"], **entry.stated), values)
    assert_holds(mrs.read(path, select={"spectrum": "B"}), VALUES[1])


@pytest.mark.parametrize("form", ["{} ppm", "ppm_{}", "X{}"])
def test_headings_that_dress_their_ppm(form, tmp_path):
    assert_holds(mrs.read(save(tmp_path / "set.csv", in_rows(shift=form.format))))


@pytest.mark.parametrize("marks", [",.", ".,", " ,"])
def test_decimal_and_thousands_marks(marks, tmp_path):
    def shown(cell):
        return f"{cell:,}".translate(str.maketrans(",.", marks)) if type(cell) is float else cell

    assert_holds(
        mrs.read(save(tmp_path / "set.csv", [[*map(shown, r)] for r in in_columns()], ";"))
    )


def test_bare_columns_apart_by_spaces(tmp_path):
    np.savetxt(tmp_path / "one.txt", np.column_stack([PPM, VALUES[0]]))
    assert_holds(mrs.read(tmp_path / "one.txt"), VALUES[0])


def test_an_index_and_an_axis_in_hz_are_not_spectra(tmp_path):
    rows = [["", "ppm", "Hz", "a"], *zip(range(39), PPM, PPM * 63.87, VALUES[0], strict=True)]
    assert_holds(mrs.read(save(tmp_path / "one.csv", rows)), VALUES[0])


@pytest.mark.parametrize("sign", [1, -1])
def test_real_and_imaginary_columns_are_one_spectrum(sign, tmp_path):
    scan = mrs.Spectra(files.FID, mhz=files.MHZ, dwell=files.DWELL)
    spectrum = scan.spectrum.ravel()
    rows = np.column_stack([scan.ppm, spectrum.real, sign * spectrum.imag])[::-1].tolist()
    back = mrs.read(save(tmp_path / "one.csv", [["ppm", "Real", "Imaginary"], *rows]))
    np.testing.assert_allclose(back.spectrum, scan.spectrum)


def test_spectra_that_share_a_name_share_a_patient(tmp_path):
    entries = spectrum_table.entries(save(tmp_path / "set.csv", in_rows({"case": "aab"})))
    assert [(e.name, e.patient) for e in entries] == [("a_1", "a"), ("a_2", "a"), ("b", "b")]


def test_frequency_and_echo_time_can_stand_in_the_table(tmp_path):
    path = save(
        tmp_path / "set.csv", in_rows({"mhz": [63.9] * 3, "echo_time": [0.03, 0.03, 0.135]})
    )
    scan = mrs.read(path, select={"spectrum": 2})
    assert (scan.mhz, scan.echo_time) == (63.9, 0.135)


@pytest.mark.parametrize("cell", ["", "n/a", "nan", "1e999", "1,5"])
def test_a_cell_that_is_no_number_is_located(cell, tmp_path):
    rows = in_columns()
    rows[9][2] = cell
    with pytest.raises(mrs.InputError, match=r"set\.csv: row 10, column 3 must be a number"):
        mrs.read(save(tmp_path / "set.csv", rows))


@pytest.mark.parametrize("layout", [in_rows, in_columns])
@pytest.mark.parametrize("point", [0, 20, 38])
@pytest.mark.parametrize("form", ["", "NaN", "n/a", "#DIV/0!", "about {}", "{}x", "{}.1"])
def test_a_damaged_ppm_is_located(layout, point, form, tmp_path):
    rows, at = layout(), len(NOTES) + point
    row, column = (0, at) if layout is in_rows else (at, 0)
    rows[row][column] = form.format(PPM[point])
    with pytest.raises(mrs.InputError, match=f"row {row + 1}, column {column + 1} must be a ppm"):
        mrs.read(save(tmp_path / "set.csv", rows))


def test_a_last_ppm_that_lost_its_point_does_not_stretch_the_spectrum(tmp_path):
    rows = in_columns()
    rows[-1][0] = 40
    with pytest.raises(mrs.InputError, match="row 43, column 1 is far from"):
        mrs.read(save(tmp_path / "set.csv", rows))


@pytest.mark.parametrize("heading", ["SNR", "Cho at 3.2", ""])
def test_numbers_next_to_the_spectra_stay_notes(heading, tmp_path):
    notes = {"case": "abc", heading: [7.5, 8.25, 9.5] if heading else [0, 1, 2]}
    assert_holds(mrs.read(save(tmp_path / "set.csv", in_rows(notes))))


def test_a_gap_where_the_water_was_is_no_damage(tmp_path):
    rows = in_columns()
    rows[20:24] = [[]]
    assert mrs.read(save(tmp_path / "set.csv", rows)).shape[-1] == len(PPM) - 4


def test_spectra_that_each_have_their_own_ppm(tmp_path):
    def table(second):
        return [["ppm", "a", "ppm", "b"], *zip(PPM, VALUES[0], second, VALUES[1], strict=True)]

    assert_holds(mrs.read(save(tmp_path / "same.csv", table(PPM + 0.001))), VALUES[:2])
    for number, second in enumerate([PPM + 0.2, PPM[::-1], (PPM * 1.037).round(2)]):
        with pytest.raises(mrs.InputError, match="another ppm axis starts at row 2, column 3"):
            mrs.read(save(tmp_path / f"{number}.csv", table(second)))


def test_full_width_digits(tmp_path):
    wide = {code: code + 0xFEE0 for code in b"0123456789.-"}
    rows = [[str(cell).translate(wide) for cell in row] for row in in_rows()]
    assert_holds(mrs.read(save(tmp_path / "set.csv", rows)))


def test_decimal_commas_under_the_headings_that_r_makes(tmp_path):
    head, *rows = in_rows(shift="X{}".format)
    rows = [[str(cell).replace(".", ",") for cell in row] for row in rows]
    assert_holds(mrs.read(save(tmp_path / "set.csv", [head, *rows], ";")))


def test_an_axis_that_turns_back_is_refused(tmp_path):
    rows = in_columns()
    rows[9], rows[12] = rows[12], rows[9]
    with pytest.raises(mrs.InputError, match=r"ppm must rise or fall.*row 11, column 1"):
        mrs.read(save(tmp_path / "set.csv", rows))


@pytest.mark.parametrize("note", ["psa", "shift_ppm", "ppm"])
def test_a_cohort_table_is_not_taken_for_spectra(note, tmp_path):
    values = PPM if note == "psa" else VALUES[0]
    rows = [["spectra", note, "age"], *([f"{k}.rda", v, 70 - k % 9] for k, v in enumerate(values))]
    assert spectrum_table.entries(save(tmp_path / "cohort.csv", rows)) is None


def test_a_table_is_parsed_once_for_all_its_cases_and_again_when_it_changes(tmp_path, monkeypatch):
    parsed, read_rows = [], spectrum_table.read_rows
    monkeypatch.setattr(
        spectrum_table, "read_rows", lambda path: parsed.append(path) or read_rows(path)
    )
    path = save(tmp_path / "set.csv", in_rows())
    for entry in spectrum_table.entries(path):
        mrs.read(path, **entry.stated).spectrum[:] = 0
    assert_holds(mrs.read(path))
    assert len(parsed) == 1
    assert_holds(mrs.read(save(path, in_rows()[:3])), VALUES[:2])


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("seed", range(4))
def test_a_few_spectra_in_rows_are_not_taken_for_axes(count, seed, tmp_path):
    values = np.random.default_rng(seed).normal(0, 2, (count, 39)).round(3)
    rows = [["name", *(f"{shift} ppm" for shift in PPM)]]
    rows += [[f"s{number}", *spectrum] for number, spectrum in enumerate(values)]
    cohort = mrs.read_cohort(save(tmp_path / "few.csv", rows))
    assert [entry.name for entry in cohort] == [row[0] for row in rows[1:]]
