import csv
from pathlib import Path

import numpy as np
import pytest

import napari_mrs as mrs
from napari_mrs.batch import without_paths
from napari_mrs.data import Entry
from napari_mrs.io import read_rows
from napari_mrs.parallel import Failure
from toys import Threshold, hot_case

FILES = {"spectra": Path("/data/Doe, J/doe j.SDAT"), "t2": Path("/data/Doe, J/t2")}


@pytest.mark.parametrize(
    ("message", "shared"),
    [
        (
            "/data/Doe, J/doe j.SDAT: doe j.SPAR is missing",
            "the spectra file: <spectra>.SPAR is missing",
        ),
        ("/data/Doe, J/t2: DOE_J.MR.0001.IMA: cut short", "the t2 file: a file: cut short"),
        ("/data/Doe, J/t2/inner 1/x: cut short", "the t2 file: cut short"),
        ("cannot write /home/J Doe/out/c1: disk full", "cannot write a file: disk full"),
        (r"cannot write C:\J Doe\out: disk full", "cannot write a file: disk full"),
        ("the unit is Bq/mL here and 1e-6 mm2/s in the model", None),
    ],
)
def test_a_failure_names_no_file(message, shared):
    assert without_paths(Failure(message), Entry("c1", "c1", FILES)) == (shared or message)


def saved_by_a_spreadsheet(path):
    """With a comment on each row, and numbers as Excel writes them in Germany."""

    def shown(cell):
        try:
            return f"{float(cell):.6g}".replace(".", ",")
        except ValueError:
            return cell

    header, *rows = read_rows(path)
    rows = [[*map(shown, row), f"note {at}"] for at, row in enumerate(rows)]
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file, delimiter=";").writerows([[*header, "comment"], *rows, [""] * 3])


def test_output_that_a_spreadsheet_saved_again_loses_nothing(tmp_path):
    cases = [hot_case(name, seed) for seed, name in enumerate(["007", "1.10", "8", "009"])]
    model = mrs.train(Threshold, cases)
    first = mrs.apply_cohort(model, cases[:3], tmp_path)
    saved_by_a_spreadsheet(tmp_path / "cases.csv")
    saved_by_a_spreadsheet(tmp_path / "007/lesions.csv")

    (lesion,) = mrs.load_result(tmp_path / "007").lesions
    assert (lesion["lesion"], lesion["comment"]) == (1, "note 0")
    assert lesion["pet_max"] == pytest.approx(first[0]["pet_max"], rel=1e-5)

    mrs.apply_cohort(model, cases[1:], tmp_path)
    header, *cells = read_rows(tmp_path / "cases.csv")
    rows = [dict(zip(header, row, strict=True)) for row in cells]
    comments = {row["case"]: row["comment"] for row in rows}
    assert comments == {"007": "note 0", "1.10": "note 1", "8": "note 2", "009": ""}
    assert float(rows[0]["pet_max"]) == first[0]["pet_max"]


def test_two_cases_that_a_spreadsheet_gave_one_name_are_not_mixed(tmp_path):
    cases = [hot_case(name, seed) for seed, name in enumerate(["1.1", "1.10", "2.1"])]
    model = mrs.train(Threshold, cases)
    mrs.apply_cohort(model, cases[:2], tmp_path)
    saved_by_a_spreadsheet(table := tmp_path / "cases.csv")
    saved = table.read_bytes()
    with pytest.raises(mrs.InputError, match=r"lists the case 1[.,]10? twice"):
        mrs.apply_cohort(model, cases[2:], tmp_path)
    assert table.read_bytes() == saved
    mrs.apply_cohort(model, cases, tmp_path, overwrite=True)
    assert [row[0] for row in read_rows(table)[1:]] == ["1.1", "1.10", "2.1"]


def test_a_case_that_failed_stays_listed_when_others_are_added(tmp_path):
    model, broken = mrs.train(Threshold, [hot_case("a")]), mrs.Case("broken")
    mrs.apply_cohort(model, [hot_case("a"), broken], tmp_path)
    mrs.apply_cohort(model, [hot_case("b", 1)], tmp_path)
    header, *rows = read_rows(tmp_path / "cases.csv")
    statuses = {row[0]: row[header.index("status")] for row in rows}
    assert statuses == {"a": "ok", "broken": "failed", "b": "ok"}


def test_overwriting_loses_neither_the_users_columns_nor_other_cases(tmp_path):
    cases, table = [hot_case("a"), hot_case("b", 1)], tmp_path / "cases.csv"
    model = mrs.train(Threshold, cases)
    mrs.apply_cohort(model, cases, tmp_path)
    mrs.apply_cohort(model, cases[:1], tmp_path, overwrite=True)
    assert not list(tmp_path.glob("earlier_*"))

    table.write_text("".join(f"{line},biopsy\n" for line in table.read_text().splitlines()))
    with_column = table.read_bytes()
    mrs.apply_cohort(model, cases, tmp_path, overwrite=True)
    with_both = table.read_bytes()
    mrs.apply_cohort(mrs.train(Threshold(4), cases), cases[:1], tmp_path, overwrite=True)
    kept = [file.read_bytes() for file in sorted(tmp_path.glob("earlier_*"))]
    assert kept == [with_column, with_both]


def test_an_indeterminate_case_that_marks_nothing_has_no_volume(tmp_path):
    normal, holed = (hot_case(name, lesion=slice(0)) for name in ("normal", "holed"))
    holed.channels["pet"].array[4:9, 5:10, 2:5] = np.nan
    rows = mrs.apply_cohort(Threshold, [normal, holed], tmp_path)
    found = [(row["verdict"], row["volume_ml"], row["pet_tlg"]) for row in rows]
    assert found == [("normal", 0, 0), ("undetermined", None, None)]
