"""A cohort's tables and overview."""

import csv
from dataclasses import replace
from urllib.parse import unquote

import numpy as np
import pytest

import napari_mrs as mrs
from pages import page
from toys import Threshold, hot_case, hot_cohort

SUMMARIES = ("cases.csv", "lesions.csv", "report.html")


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def cohort():
    """Lesions of 0, 1, 2 and 3 slabs of 0.18 mL."""
    return [hot_case(f"p{n}", n, np.s_[4 : 4 + n, 5:10, 2:5]) for n in range(4)]


def summaries(folder):
    return [(folder / name).read_bytes() for name in SUMMARIES]


def test_the_tables_hold_the_planted_numbers(tmp_path):
    cases = cohort()
    cases[2].channels["pet"].array[12, 1:3, 6] = 9
    rows = mrs.apply_cohort(Threshold, cases, tmp_path)
    assert [row["volume_ml"] for row in rows] == pytest.approx([0, 0.18, 0.384, 0.54])
    hottest = [None, *(pytest.approx(case.channels["pet"].array.max()) for case in cases[1:])]
    assert [row["pet_max"] for row in rows] == hottest
    assert [row["lesions"] for row in rows_of(tmp_path / "cases.csv")] == ["0", "1", "2", "1"]
    own = [{"case": c.name} | r for c in cases for r in rows_of(tmp_path / c.name / "lesions.csv")]
    assert rows_of(tmp_path / "lesions.csv") == own

    report = page(tmp_path / "report.html")
    groups, listed = (table.rows() for table in report.all("table"))
    assert report.all(kind="headline")[0].text == "Normal pattern in 1 · Tumour pattern in 3"
    assert groups[1]["Volume mL"] == "0.38 (0.28–0.46)"
    assert [row["Volume mL"] for row in listed] == ["0.00", "0.18", "0.38", "0.54"]
    assert listed[2]["Finding"] == "Tumour pattern in 2 lesions (0.38 mL)"
    assert rows[2]["finding"] == f"{listed[2]['Finding']}, mean probability over 0.99"
    assert len(report.all("img")) == 4


def test_a_run_in_parts_or_resumed_gives_the_same_summaries(tmp_path):
    model = mrs.train(Threshold, cohort())
    mrs.apply_cohort(model, cohort(), tmp_path / "whole")
    for part in (slice(2), slice(2, 4)):
        mrs.apply_cohort(model, cohort()[part], tmp_path / "parts")
    assert summaries(tmp_path / "parts") == summaries(tmp_path / "whole")
    for name in (*SUMMARIES, "p1/preview.json"):
        (tmp_path / "parts" / name).unlink()
    mrs.apply_cohort(model, cohort(), tmp_path / "parts")
    assert summaries(tmp_path / "parts") == summaries(tmp_path / "whole")


def test_old_summaries_go_while_results_are_replaced_unless_none_can_be(tmp_path):
    mrs.apply_cohort(Threshold, cohort(), tmp_path)
    before, model = summaries(tmp_path), mrs.train(Threshold, cohort())
    unfit = [
        replace(c, channels={"pet": replace(c.channels["pet"], unit="Bq/mL")}) for c in cohort()
    ]
    with pytest.raises(mrs.InputError, match="Bq/mL"):
        mrs.apply_cohort(model, unfit, tmp_path, overwrite=True)
    assert summaries(tmp_path) == before

    def stop(task, done, total):
        if (task, done) == ("Mapping cases", 2):
            raise mrs.Cancelled

    with pytest.raises(mrs.Cancelled), mrs.watching(stop):
        mrs.apply_cohort(Threshold(100), cohort(), tmp_path, overwrite=True)
    assert [(tmp_path / name).exists() for name in SUMMARIES] == [True, False, False]


@pytest.mark.parametrize("name", ["report.html", "lesions.csv"])
@pytest.mark.parametrize("job", [lambda *a: mrs.apply_cohort(Threshold, *a), mrs.measure_cohort])
def test_a_users_own_file_is_not_replaced(job, name, tmp_path):
    (tmp_path / name).write_text("mine")
    with pytest.raises(mrs.InputError, match=name):
        job(cohort(), tmp_path)
    assert (tmp_path / name).read_text() == "mine"


@pytest.mark.parametrize("job", [lambda *a: mrs.apply_cohort(Threshold, *a), mrs.measure_cohort])
def test_names_stay_text_and_each_link_leads_to_its_case(job, tmp_path):
    names = [
        "</td><script>alert(1)</script>",
        "=1+1",
        "javascript:alert(1)",
        "../a #1?%20é",
        "report.html",
    ]
    notes = {"<b>site": '"><i>x', "volume_ml": "=2+2"}
    job([replace(hot_case(name), notes=notes) for name in names], out := tmp_path / "out")
    report = page(out / "report.html")
    assert [len(report.all(tag)) for tag in ("script", "b", "i")] == [1, 0, 0]
    listed = report.all("table")[-1]
    assert [(row["Case"], row["<b>site"]) for row in listed.rows()] == [
        (n, '"><i>x') for n in names
    ]
    for name, link in zip(names, listed.all("a"), strict=True):
        assert not set(link.attributes["href"]) & set(":#? ")
        target = (out / unquote(link.attributes["href"])).resolve()
        assert out in target.parents
        assert page(target).all("title")[0].text == name
    for table in ("cases.csv", "lesions.csv"):
        assert rows_of(out / table)[1]["case"] == "'=1+1"
    row = rows_of(out / "cases.csv")[0]
    assert (float(row["volume_ml"]), row["note_volume_ml"]) == (pytest.approx(0.9), "'=2+2")


def test_measuring_again_leaves_no_report_of_a_case_that_is_gone(tmp_path):
    mrs.measure_cohort(cohort(), tmp_path)
    (mine := tmp_path / "reports/p3/mine.html").touch()
    mrs.measure_cohort(cohort()[:2], tmp_path, overwrite=True)
    kept = [tmp_path / f"reports/p{n}/truth.html" for n in range(2)]
    assert sorted(tmp_path.glob("reports/*/*")) == [*kept, mine]


def test_a_report_that_cannot_be_drawn_costs_no_map_score_or_measurement(
    tmp_path, monkeypatch, caplog
):
    cohort = hot_cohort(tmp_path)
    dice = mrs.evaluate(Threshold, cohort)["threshold"]["dice"]
    monkeypatch.setattr("napari_mrs.report.panels.Plane.sample", lambda *_: 1 / 0)
    for job, arguments in ((mrs.apply_cohort, [Threshold]), (mrs.measure_cohort, [])):
        rows = job(*arguments, cohort, tmp_path / job.__name__)
        assert all(row["status"] == "ok" and row["volume_ml"] > 0 for row in rows)
    assert mrs.load_result(tmp_path / "apply_cohort/p0").labels.max() == 2
    assert "could not be drawn" in page(tmp_path / "apply_cohort/p0/report.html").text
    assert "p0: its report could not be drawn (ZeroDivisionError" in caplog.text
    assert mrs.evaluate(Threshold, cohort, output=tmp_path / "scores")["threshold"]["dice"] == dice
