"""Runs over cohorts: failures, reruns, kills, workers and hostile names."""

import csv
import json
import os
import signal
import subprocess
import sys
import time
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import napari_mrs as mrs
from napari_mrs.batch import applying, output
from napari_mrs.io.hashing import fingerprint
from napari_mrs.io.table import write_table
from napari_mrs.methods import studies
from napari_mrs.methods.discovery import Offer
from toys import Fatal, Threshold, hot_case, hot_cohort


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def snapshot(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def written(folder):
    return {path.parent.name: path.stat().st_mtime_ns for path in folder.glob("*/result.json")}


def stop_at(task, step):
    def watcher(doing, done, total):
        if (doing, done) == (task, step):
            raise mrs.Cancelled

    return mrs.watching(watcher)


def test_a_bad_case_is_reported_and_the_rest_go_on(tmp_path):
    table = hot_cohort(tmp_path)
    scan = tmp_path / "cohort/p1/pet.nii.gz"
    scan.write_bytes(scan.read_bytes()[:900])
    mrs.apply_cohort(Threshold, table, tmp_path / "out")
    rows = rows_of(tmp_path / "out/cases.csv")
    assert [row["status"] for row in rows] == ["ok", "failed", "ok", "ok"]
    assert rows[1]["message"].startswith("the pet file: damaged or cut short")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "cases.csv",
        "lesions.csv",
        "p0",
        "p2",
        "p3",
        "report.html",
    ]
    evaluation = mrs.evaluate(Threshold, table)
    assert evaluation.by_patient("threshold")["p1"] == 0
    assert list(evaluation.provenance["unread"]) == ["p1"]


def test_a_rival_that_fails_on_a_case_costs_the_others_nothing():
    cases = [hot_case(f"p{n}", n) for n in range(3)]
    cases = [replace(c, channels={**c.channels, "fet": c.channels["pet"]}) for c in cases[:2]] + [
        cases[2]
    ]
    both = mrs.evaluate(
        {"pet": mrs.Variant(Threshold, "pet"), "fet": mrs.Variant(Threshold, "fet")}, cases
    )
    assert both.by_patient("pet") == {"p0": 1, "p1": 1, "p2": 1}
    assert both.by_patient("fet") == {"p0": 1, "p1": 1, "p2": 0}


def test_a_damaged_file_fails_only_the_variants_that_read_it(tmp_path):
    cases = [hot_case(f"p{n}", n) for n in range(3)]
    cases = [replace(c, channels={**c.channels, "fet": c.channels["pet"]}) for c in cases]
    table = mrs.save(cases, tmp_path / "cohort.csv")
    (tmp_path / "cohort/p2/fet.nii.gz").write_bytes(b"damaged")
    both = mrs.evaluate({name: mrs.Variant(Threshold, name) for name in ("fet", "pet")}, table)
    assert [both.by_patient(name)["p2"] for name in ("fet", "pet")] == [0, 1]


def test_what_the_user_adds_to_the_output_stays(tmp_path):
    table, out = hot_cohort(tmp_path), tmp_path / "out"
    mrs.apply_cohort(Threshold, table, out)
    rows = [{"checked": row["case"].upper()} | row for row in rows_of(out / "cases.csv")]
    write_table(rows, out / "cases.csv")
    mrs.apply_cohort(Threshold, table, out)
    assert rows_of(out / "cases.csv") == rows

    mrs.evaluate(Threshold, table, output=(out := tmp_path / "scores"))
    mine = [out / "predictions/other/a.txt", out / "predictions/p0/a.txt", out / "a.txt"]
    for file in mine:
        file.parent.mkdir(exist_ok=True)
        file.touch()
    mrs.evaluate(Threshold, mrs.read_cohort(table)[:3], output=out, overwrite=True)
    assert all(file.exists() for file in mine)
    assert sorted(written(out / "predictions")) == ["p0", "p1", "p2"]
    assert not (out / "predictions/p3").exists()


def test_a_run_leaves_alone_one_in_a_folder_within_its_own(tmp_path):
    table, out, started = hot_cohort(tmp_path), tmp_path / "out", []

    def start_outer(doing, done, total):
        if doing == "Scoring" and not started:
            started.append(True)
            mrs.apply_cohort(Threshold, table, out)

    with mrs.watching(start_outer):
        inner = mrs.evaluate(Threshold, table, output=out / "scores")
    assert started
    assert inner.scores == mrs.evaluate(Threshold, table).scores
    assert len(written(out / "scores/predictions")) == len(written(out)) == 4


def test_cases_or_channels_of_one_name_are_refused_before_one_is_lost(tmp_path):
    case = hot_case()
    with pytest.raises(mrs.InputError, match="name of its own"):
        mrs.save([case, hot_case(seed=1)], tmp_path / "cohort.csv", overwrite=True)
    assert not list(tmp_path.iterdir())
    with pytest.raises(mrs.InputError, match="pet, PET"):
        mrs.Case(channels={**case.channels, "PET": case.channels["pet"]})


def test_a_rerun_finishes_the_rest_and_passes_off_nothing(tmp_path):
    table, out = hot_cohort(tmp_path), tmp_path / "out"
    model = mrs.train(Threshold, table)
    with pytest.raises(mrs.Cancelled), stop_at("Mapping cases", 2):
        mrs.apply_cohort(model, table, out)
    first = written(out)
    mrs.apply_cohort(model, table, out)
    assert (len(first), len(written(out))) == (2, 4)
    assert first.items() <= written(out).items()

    before = snapshot(out)
    with pytest.raises(mrs.InputError, match="another input or model"):
        mrs.apply_cohort(mrs.train(Threshold(9), table), table, out)
    scan = tmp_path / "cohort/p3/pet.nii.gz"
    times = scan.stat().st_atime_ns, scan.stat().st_mtime_ns
    mrs.save(hot_case(lesion=slice(0)).channels["pet"], scan, overwrite=True)
    os.utime(scan, ns=times)
    with pytest.raises(mrs.InputError, match="p3 holds a result of another input"):
        mrs.apply_cohort(model, table, out)
    assert snapshot(out) == before
    assert mrs.apply_cohort(model, table, out, overwrite=True)[3]["verdict"] == "normal"


@pytest.mark.parametrize("again", [{"overwrite": True}, {}])
def test_a_stopped_overwrite_contradicts_nothing_and_resumes(tmp_path, again):
    table, out, strict = hot_cohort(tmp_path, 4), tmp_path / "out", Threshold(level=100)
    mrs.apply_cohort(Threshold, table, out)

    def stop(task, done, total):
        if (task, done) == ("Mapping cases", 2):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), mrs.watching(stop):
        mrs.apply_cohort(strict, table, out, overwrite=True)
    with (out / "cases.csv").open(encoding="utf-8-sig") as file:
        assert {(row["status"], row["verdict"]) for row in csv.DictReader(file)} == {
            ("pending", "")
        }
    done = {name: (out / name / "result.json").stat().st_mtime_ns for name in ("p0", "p1")}

    rows = mrs.apply_cohort(strict, table, out, **again)
    assert [(row["status"], row["verdict"]) for row in rows] == [("ok", "normal")] * 4
    assert done == {name: (out / name / "result.json").stat().st_mtime_ns for name in done}


@pytest.mark.parametrize("in_memory", [0, 2**25])
def test_an_interrupted_evaluation_reads_no_case_twice(tmp_path, monkeypatch, in_memory):
    monkeypatch.setattr(output, "_BYTES_IN_MEMORY", in_memory)
    table, calls = hot_cohort(tmp_path), []
    monkeypatch.setattr(Threshold, "features", lambda _, voxels: calls.append(1) or voxels.values)
    for task in ("Reading cases", "Scoring"):
        with pytest.raises(mrs.Cancelled), stop_at(task, 2):
            mrs.evaluate(Threshold, table, output=tmp_path / "out")
    resumed = mrs.evaluate(Threshold, table, output=tmp_path / "out")
    assert (len(calls), len(written(tmp_path / "out/predictions"))) == (4, 4)
    assert not list((tmp_path / "out").glob(".*"))
    assert resumed.scores == mrs.evaluate(Threshold, table).scores
    assert mrs.evaluate(Threshold, table, output=tmp_path / "out").scores == resumed.scores


@pytest.mark.parametrize(
    "change", [{"level": 4}, {"seed": 1}, {"sweep": {"level": [1, 2]}}, {"folds": 2}]
)
def test_another_evaluation_needs_overwrite(tmp_path, change):
    table = hot_cohort(tmp_path)
    mrs.evaluate(Threshold, table, output=tmp_path / "out")
    with pytest.raises(mrs.InputError, match="overwrite"):
        mrs.evaluate(Threshold, table, output=tmp_path / "out", **change)


def test_inputs_are_never_replaced(tmp_path):
    table = hot_cohort(tmp_path).rename(tmp_path / "cases.csv")
    before = snapshot(tmp_path)
    with pytest.raises(mrs.InputError, match=r"cases\.csv"):
        mrs.apply_cohort(Threshold, table, tmp_path, overwrite=True)
    with pytest.raises(mrs.InputError, match="is an input"):
        mrs.evaluate(Threshold, table, output=tmp_path, overwrite=True)
    assert snapshot(tmp_path) == before


def test_a_second_run_into_one_folder_is_refused(tmp_path):
    table, refusals = hot_cohort(tmp_path), []

    def second_run(task, done, total):
        if (task, done) == ("Mapping cases", 1) and not refusals:
            with pytest.raises(mrs.InputError, match="in use by another run") as refusal:
                mrs.apply_cohort(Threshold, table, tmp_path / "out")
            refusals.append(refusal)

    with mrs.watching(second_run):
        mrs.apply_cohort(Threshold, table, tmp_path / "out")
    assert (len(refusals), len(written(tmp_path / "out"))) == (1, 4)


def test_names_and_notes_stay_text_and_inside_the_folder(tmp_path):
    names = ["../x", "<script>alert(1)</script>", "=cmd|' /C calc'!A0"]
    cases = [replace(hot_case(name), notes={"@note": "+1<b>"}) for name in names]
    out = tmp_path / "deep/out"
    mrs.evaluate({"<i>$\\x$": Threshold}, cases, output=out)
    assert all(out in path.parents for path in tmp_path.rglob("*") if path.is_file())
    for page in out.rglob("*.html"):
        assert not any(tag in page.read_text("utf-8") for tag in ("<script", "<b>", "<i>", "://"))
    assert "&lt;script&gt;" in (out / "report.html").read_text("utf-8")
    for table in (out / "cases.csv", out / "predictions/cases.csv"):
        rows = rows_of(table)
        assert [row["case"] for row in rows] == [*names[:2], f"'{names[2]}"]
        assert rows[0]["'@note"] == "'+1<b>"


def test_any_number_of_jobs_writes_the_same_files(tmp_path):
    table = hot_cohort(tmp_path)
    for jobs in (1, 2):
        mrs.apply_cohort("sfcm-svm", table, tmp_path / f"{jobs}/apply", jobs=jobs)
        mrs.evaluate("sfcm-svm", table, output=tmp_path / f"{jobs}/evaluate", jobs=jobs)
    assert snapshot(tmp_path / "1") == snapshot(tmp_path / "2")


def test_a_study_gets_typed_settings_and_a_report(tmp_path, monkeypatch):
    def levels(cohort, *, highest: int = 2, **options):
        variants = {f"{level}": Threshold(level) for level in range(highest)}
        scores = mrs.evaluate(variants, cohort, **options)
        dice = [scores[name]["dice"] for name in variants]
        plot = mrs.Plot("Dice", [mrs.Series(list(variants), dice, kind="bars")])
        return mrs.Findings("Levels", "Higher is better.", {"../scores": scores.metrics}, [plot])

    monkeypatch.setitem(studies().offers, "levels", Offer(levels, "toys"))
    mrs.run_study("levels", hot_cohort(tmp_path), tmp_path / "out", highest="3", seed=1)
    (table,) = (tmp_path / "out").glob("*.csv")
    assert {row["variant"] for row in rows_of(table)} == {"0", "1", "2"}
    assert "image/svg+xml" in (tmp_path / "out/report.html").read_text("utf-8")


def test_dask_finishes_though_a_worker_is_killed(tmp_path):
    table, address = hot_cohort(tmp_path, 6), tmp_path / "scheduler.json"
    shared = ["--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", str(address)]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1] / "support")}

    def start(*command):
        arguments = [sys.executable, "-m", "dask", *command, *shared]
        return subprocess.Popen(arguments, env=environment, cwd=tmp_path, stderr=subprocess.DEVNULL)

    scheduler = start("scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0")
    workers = [start("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
    try:
        while not (address.exists() and address.read_text().endswith("}")):
            assert scheduler.poll() is None
            time.sleep(0.1)
        url, flag = json.loads(address.read_text())["address"], tmp_path / "killed"
        on_dask = mrs.evaluate(Fatal(flag=str(flag)), table, scheduler=url, output=tmp_path / "out")
        (killed,) = (worker for worker in workers if worker.pid == int(flag.read_text()))
        assert killed.wait(30) == -signal.SIGKILL
    finally:
        for process in (scheduler, *workers):
            process.kill()
            process.wait()
    assert on_dask.cases == mrs.evaluate(Threshold, table).cases
    assert len(written(tmp_path / "out/predictions")) == 6


def test_edited_code_is_another_model(tmp_path, monkeypatch):
    table = hot_cohort(tmp_path)
    mrs.evaluate(Threshold, table, output=tmp_path / "scores")
    mrs.apply_cohort(Threshold, table, tmp_path / "maps")
    monkeypatch.setattr(Threshold, "predict", lambda _, rows: np.full((len(rows), 2), 0.5))
    with pytest.raises(mrs.InputError, match="overwrite"):
        mrs.evaluate(Threshold, table, output=tmp_path / "scores")
    with pytest.raises(mrs.InputError, match="overwrite"):
        mrs.apply_cohort(Threshold, table, tmp_path / "maps")


def test_one_dicom_slice_stands_for_its_series(data, tmp_path):
    with zipfile.ZipFile(data / "imaging/prostate/ProstateX0000/dicom/t2.zip") as archive:
        archive.extractall(tmp_path)
    first, *_, last = sorted(path for path in tmp_path.rglob("*") if path.is_file())
    whole = fingerprint(first)
    last.unlink()
    assert fingerprint(first) != whole


def test_more_cases_join_the_table_and_other_files_stay(tmp_path):
    cohort, out = mrs.read_cohort(hot_cohort(tmp_path)), tmp_path / "out"
    mrs.apply_cohort(Threshold, cohort[:3], out)
    mrs.apply_cohort(Threshold, cohort[3:], out)
    assert [row["case"] for row in rows_of(out / "cases.csv")] == ["p0", "p1", "p2", "p3"]
    with pytest.raises(mrs.InputError, match="lists results of another model"):
        mrs.apply_cohort(Threshold(9), [hot_case("new")], out)
    (mine := out / "predictions_2026_final").mkdir()
    mrs.evaluate(Threshold, cohort, output=out, overwrite=True)
    assert mine.exists()


def test_a_failed_write_keeps_a_result_that_is_still_right(tmp_path, monkeypatch):
    table, out = hot_cohort(tmp_path), tmp_path / "out"
    mrs.apply_cohort(Threshold, table, out)

    def fill_up(subject, *_):
        if subject.name == "p1":
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(applying, "write_with_report", fill_up)
    assert mrs.apply_cohort(Threshold, table, out, overwrite=True)[1]["status"] == "failed"
    assert mrs.load_result(out / "p1").verdict == "tumour"
