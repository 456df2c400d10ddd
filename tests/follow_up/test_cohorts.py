import csv
import json
from dataclasses import replace

import pytest
from pytest import approx
from typer.testing import CliRunner

import napari_mrs as mrs
from napari_mrs.cli import app
from two_visits import error_mm, grown_new_and_vanished

BEFORE, AFTER = grown_new_and_vanished()
HOSTILE = "=1+1 <script>alert(1)</script>"


def rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def table(path, case, *names, **changes):
    return mrs.save([replace(case, name=n, **{"patient": n} | changes) for n in names], path)


def test_the_command_writes_tables_a_difference_map_and_a_report(tmp_path):
    tables = [table(tmp_path / f"{n}.csv", c, HOSTILE) for n, c in (("a", BEFORE), ("b", AFTER))]
    out = tmp_path / "out"
    ran = CliRunner().invoke(app, ["compare", *map(str, tables), "-o", str(out)])
    assert ran.exit_code == 0 and "1 new lesion" in ran.output
    lesions, (case,) = rows(out / "lesions.csv"), rows(out / "cases.csv")
    assert [row["status"] for row in lesions] == ["matched", "vanished", "new"]
    assert float(lesions[0]["volume_ml_change_percent"]) == approx(100, abs=8)
    assert (case["case"], case["lesions_new"]) == (f"'{HOSTILE}", "1")
    assert mrs.read(out / "difference_pet.nii.gz").unit == "SUV"
    assert error_mm(json.loads((out / "change.json").read_text())["motion"]) < 0.7
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "<script>" not in page and "&lt;script&gt;" in page
    assert all(words in page for words in ("PERCIST", "30 %", "lean body mass", "RANO", "25 %"))
    for category in ("progress", "partial", "stable"):
        assert category not in page.lower().split("</style>")[1]
    assert not any(str(tmp_path).encode() in file.read_bytes() for file in out.iterdir())


def test_only_a_comparison_is_replaced_and_only_when_asked(tmp_path):
    change = mrs.compare(BEFORE, AFTER)
    out = mrs.save(change, tmp_path / "out")
    (out / "notes.txt").write_text("mine")
    with pytest.raises(mrs.InputError, match="overwrite"):
        mrs.save(change, out)
    mrs.save(replace(change, differences={}), out, overwrite=True)
    assert (out / "notes.txt").exists() and not (out / "difference_pet.nii.gz").exists()
    (tmp_path / "lesions.csv").write_text("of a result")
    with pytest.raises(mrs.InputError, match="not of a comparison"):
        mrs.save(change, tmp_path, overwrite=True)


def test_cohorts_are_paired_by_name_or_patient_and_a_failure_stops_no_other(tmp_path):
    before = [replace(BEFORE, name=n, patient=n[:2]) for n in ("p1", "p2_march", "p3", "p4")]
    after = [replace(AFTER, name=n, patient=n[:2]) for n in ("p2_june", "p1", "p3")]
    after[2] = replace(after[2], truth={})
    tables = mrs.save(before, tmp_path / "a.csv"), mrs.save(after, tmp_path / "b.csv")
    found = mrs.compare_cohorts(*tables, out := tmp_path / "out")
    assert [(row["case"], row.get("later_case"), row["status"]) for row in found] == [
        ("p1", "p1", "ok"),
        ("p2_march", "p2_june", "ok"),
        ("p3", "p3", "failed"),
        ("p4", None, "skipped"),
    ]
    assert len(rows(out / "lesions.csv")) == 6 and (out / "p1" / "report.html").exists()
    mrs.compare_cohorts(before[1:], after, out, overwrite=True)
    assert not (out / "p1").exists()


def test_tables_that_state_two_patients_are_refused(tmp_path):
    before = table(tmp_path / "a.csv", BEFORE, "visit", patient="p1")
    with pytest.raises(mrs.InputError, match="different patients"):
        mrs.compare(before, table(tmp_path / "b.csv", AFTER, "visit", patient="p2"))


def test_a_folder_of_scans_is_a_visit(tmp_path):
    for name, case in (("a", BEFORE), ("b", AFTER)):
        table(tmp_path / f"{name}.csv", case, "p")
    assert mrs.compare(tmp_path / "a/p", tmp_path / "b/p").totals["lesions_vanished"] == 1
