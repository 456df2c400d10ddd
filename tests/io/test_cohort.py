import csv
import io

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import napari_mrs as mrs
from napari_mrs.data import Entry

ROWS = [
    ["case", "patient", "spectra", "label", "echo_time", "site"],
    ["007", "p1", "scans/a.nii.gz", "normal", "0.03", "Zürich, Nord"],
    ["008", "p1", "scans/b.nii.gz", "tumour", "0.144", ""],
]


def lay_out(folder):
    (folder / "scans").mkdir()
    for name in "ab":
        (folder / "scans" / f"{name}.nii.gz").write_bytes(b"not read yet")
    return folder


@pytest.fixture
def folder(tmp_path):
    return lay_out(tmp_path)


def read(folder, text, name="cohort.csv", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return mrs.read_cohort(folder / name)


def assert_clean(cohort, folder):
    assert list(cohort) == [
        Entry(
            "007",
            "p1",
            {"spectra": folder / "scans/a.nii.gz"},
            "normal",
            {"echo_time": 0.03},
            notes={"site": "Zürich, Nord"},
        ),
        Entry("008", "p1", {"spectra": folder / "scans/b.nii.gz"}, "tumour", {"echo_time": 0.144}),
    ]


@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(
    delimiter=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    title=st.sampled_from([[], [["Glioma cohort, 2026"], []], [["Patient list", "", ""]]]),
    habits=st.sets(
        st.sampled_from(["upper", "spaces", "blank", "windows", "comma", "padded", "footer"])
    ),
)
def test_any_mix_of_habits_gives_the_clean_cohort(
    tmp_path_factory, delimiter, encoding, newline, title, habits
):
    folder = lay_out(tmp_path_factory.mktemp("c"))
    header, *rows = [list(row) for row in ROWS]
    for row in rows:
        if "windows" in habits:
            row[2] = ".\\" + row[2].replace("/", "\\").title()
        if "comma" in habits:
            row[4] = row[4].replace(".", ",")
    if "upper" in habits:
        header = ["Case", "Patient ID", "SPECTRA", "Label", "Echo time", "Site"]
        rows[1][1], rows[1][3] = "P1", "Tumor."
    table = [header, rows[0], *[[""] * 6, []] * ("blank" in habits), rows[1]]
    table += [["Total", "2"], ["Exported on Monday"]] * ("footer" in habits)
    if "spaces" in habits:
        table = [[f" {cell}\u00a0" for cell in row] for row in table]
    if "padded" in habits:
        table = [["", *row, "", ""] for row in table]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=newline).writerows(title + table)
    assert_clean(read(folder, text.getvalue(), encoding=encoding), folder)


def test_a_spreadsheet_reads_as_it_looks(folder):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["A2"] = "Read me", "The cases are on the next sheet."
    sheet = book.create_sheet("cases")
    for row in (["Our cohort"], [], [*ROWS[0][:4], "echo_time [ms]", "site"], *ROWS[1:]):
        sheet.append(row)
    sheet["A4"], sheet["E4"], sheet["E5"] = 7, 30, 144
    sheet["A4"].number_format = "000"
    sheet.merge_cells("B4:B5")
    book.save(folder / "cohort.xlsx")
    cohort = mrs.read_cohort(folder / "cohort.xlsx")
    assert [(e.name, e.patient) for e in cohort] == [("007", "p1"), ("008", "p1")]
    assert [e.stated["echo_time"] for e in cohort] == pytest.approx([0.03, 0.144])


def test_a_saved_cohort_reads_back(folder):
    text = io.StringIO()
    csv.writer(text).writerows(ROWS)
    path = mrs.save(read(folder, text.getvalue()), folder / "again.csv")
    assert_clean(mrs.read_cohort(path), folder)


@pytest.mark.parametrize("text", ["=1+1", "-x", "@a", "'=b", "+3", "-2.5", "'plain"])
def test_text_like_a_formula_reads_back_as_it_was(tmp_path, text):
    (scan := tmp_path / "-1.nii").touch()
    entry = Entry(text, text, {"t2": scan}, notes={"remark": text})
    path = mrs.save(mrs.Cohort((entry,)), tmp_path / "cohort.csv")
    stored = next(csv.DictReader(io.StringIO(path.read_text())))["remark"]
    assert stored == (text if text in ("-2.5", "'plain") else f"'{text}")
    (again,) = mrs.read_cohort(path)
    assert (again.name, again.files, again.notes) == (text, entry.files, entry.notes)


@pytest.mark.parametrize("names", [("adc", "b800"), ("mask", "truth"), ("psma", "t2")])
def test_swapped_cells_are_refused_by_the_names_of_their_files(tmp_path, names):
    first, second = (f"{name}.nii.gz" for name in names)
    for name in (first, second, "t1.nii"):
        (tmp_path / name).touch()
    text = f"case,t1,{','.join(names)}\na,t1.nii,{first},{second}\n"
    assert len(read(tmp_path, text)) == 1
    with pytest.raises(mrs.InputError, match=r"row 3: .* swapped"):
        read(tmp_path, f"{text}b,t1.nii,{second},{first}")


def test_accents_find_their_file_however_they_are_composed(tmp_path):
    (tmp_path / "e\u0301.nii").touch()
    (entry,) = read(tmp_path, "t2,label,MRN\n\u00e9.nii,unknown,17")
    assert (entry.files["t2"].exists(), entry.label, entry.patient) == (True, None, "17")


def test_channels_are_the_columns_that_hold_paths(folder):
    text = 'PSMA [SUV; high],adc,psa,t2,select\nscans/a.nii.gz,950,4.7,NA,"psma.series=3"\n'
    (entry,) = read(folder, text)
    assert (entry.channels, entry.notes) == (("psma",), {"adc": "950", "psa": "4.7"})
    assert (entry.units, entry.directions) == ({"psma": "SUV"}, {"psma": "high"})
    assert entry.stated_for("psma") == {"select": {"series": 3}}


def test_default_names_and_patients(tmp_path):
    for patient in ("anna", "ben"):
        (tmp_path / patient / "mrs").mkdir(parents=True)
        (tmp_path / patient / "mrs" / "scan.nii.gz").write_bytes(b"x")
    cohort = read(
        tmp_path, "spectra\nanna/mrs/scan.nii.gz\nben/mrs/scan.nii.gz\nanna/mrs/scan.nii.gz"
    )
    assert [(e.name, e.patient) for e in cohort] == [
        ("anna", "anna"),
        ("ben", "ben"),
        ("anna_2", "anna"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "case,spectra,mask\n\na,x.nii,scans/a.nii.gz\nb,scans/b.nii.gz,y.nii\n",
            "2 files are missing: row 3, column spectra: x.nii; row 4, column mask: y.nii",
        ),
        ("case,spectra\nA,scans/a.nii.gz\na,scans/b.nii.gz\n", "rows 2 and 3, column case"),
        ("case,spectra,label\na,scans/a.nii.gz,low\nb,,low\n", "row 3: no file"),
        ("spectra,mhz\nscans/a.nii.gz,fast\n", "row 2: column mhz: expected a number"),
        ("spectra,Spectra\nscans/a.nii.gz,scans/b.nii.gz\n", "two columns named 'spectra'"),
        ("spectra,site\nscans/a.nii.gz,a,b\n", "row 2 has 3 cells under a header of 2"),
        ("a,scans/a.nii.gz\nb,scans/b.nii.gz\n", "no row above names the columns"),
        ("case,label\na,low\n", "expected a spectra column"),
        ("case,spectra\n", "found 0"),
        ("\n\n", "empty"),
    ],
)
def test_a_faulty_table_names_the_place(folder, text, message):
    with pytest.raises(mrs.InputError, match=message):
        read(folder, text)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*ROWS[0], *ROWS[1], *',,,;\n\n\n"[]=/\\\0', "select", "~", ".."])))
def test_no_table_gives_anything_but_a_cohort_or_a_clear_error(tmp_path_factory, pieces):
    folder = lay_out(tmp_path_factory.mktemp("c"))
    try:
        cohort = read(folder, "".join(pieces))
    except mrs.InputError as error:
        assert "cohort.csv" in str(error)
    else:
        assert all(entry.name and entry.scan.exists() for entry in cohort)


@pytest.mark.parametrize("heading", ["SubjectID", "Patient No.", "patient #", "participant"])
def test_a_patient_column_under_any_usual_name(folder, heading):
    cohort = read(folder, f"{heading},spectra\nP 1,scans/a.nii.gz\np1,scans/b.nii.gz")
    assert [entry.patient for entry in cohort] == ["P 1", "P 1"]
    points = "".join(f",{ppm / 10}" for ppm in range(40))
    rows = "".join(
        f"{p},{label}" + ",0.5" * 40 + "\n" for p, label in (("P1", "Low"), ("p1", "NA"))
    )
    cohort = read(folder, f"{heading},label{points}\n{rows}")
    assert [(entry.patient, entry.label) for entry in cohort] == [("P1", "low"), ("P1", None)]


def test_rows_that_share_a_scan_share_its_patient(folder):
    text = "case,patient,spectra,mhz\nx,,scans/../scans/a.nii.gz,\ny,p9,scans/a.nii.gz,63.9"
    assert [entry.patient for entry in read(folder, text)] == ["p9", "p9"]


def test_a_column_states_the_excited_box(tmp_path):
    scan = mrs.Spectra(
        np.ones((6, 8, 64), complex), dwell=1e-3, mhz=128, affine=np.diag([9, 9, 9, 1])
    )
    mrs.save(scan, tmp_path / "grid.nii.gz")
    (tmp_path / "cohort.csv").write_text('spectra,Excited\ngrid.nii.gz,"1-4, 1-6"\n')
    found = mrs.load_case(mrs.read_cohort(tmp_path / "cohort.csv")[0]).spectra.excited
    assert found == pytest.approx(scan.with_excited("36x54").excited)
