import csv
from dataclasses import replace

import numpy as np
import pytest

import napari_mrs as mrs
from napari_mrs.batch.measuring import icc
from toys import Threshold, hot_case


def table(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def two_readers(n):
    """The second outlines one slab less, of a lesion that grows from case to case."""
    case = hot_case(f"p{n}", n, np.s_[2 : 6 + 2 * n, 5:10, 2:5])
    second = hot_case(truth=np.s_[3 : 6 + 2 * n, 5:10, 2:5]).truth["truth"]
    return replace(case, truth={**case.truth, "truth_b": second}, notes={"site": "north"})


@pytest.fixture
def cohort(tmp_path):
    return mrs.save([two_readers(n) for n in range(3)], tmp_path / "Zyxwell/cohort.csv")


def test_each_reader_is_measured_and_compared(cohort, tmp_path):
    rows = mrs.measure_cohort(cohort, out := tmp_path / "out")
    assert {path.name for path in out.glob("*.csv")} == {
        "cases.csv",
        "lesions.csv",
        "agreement.csv",
    }
    for row, lesion in zip(rows, table(out / "lesions.csv"), strict=True):
        case = two_readers(int(lesion["case"][1]))
        values = case.channels["pet"].array[case.truth[lesion["reader"]].array > 0]
        direct = pytest.approx([0.012 * values.size, values.max(), 0.012 * values.sum()], rel=1e-5)
        for found in (row, lesion):
            assert [float(found[name]) for name in ("volume_ml", "pet_max", "pet_tlg")] == direct
        assert (row["lesions"], row["site"]) == (1, "north")
    pairs = table(out / "agreement.csv")
    assert [float(row["dice"]) for row in pairs] == pytest.approx([6 / 7, 10 / 11, 14 / 15])
    assert {round(float(row["hausdorff_95_mm"]), 3) for row in pairs} == {2}
    # The cases' variance is 4 slabs squared, the readers' a half, and there is no error.
    assert [float(row["volume_icc"]) for row in pairs] == pytest.approx([4 / 4.5] * 3)


def test_the_icc_is_that_of_shrout_and_fleiss_example():
    ratings = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    assert icc(np.array(ratings)) == pytest.approx((0.29, 0.02, 0.76), abs=0.005)
    assert np.isnan([*icc(np.ones((4, 2))), *icc(np.array([[1, 2]]))]).all()


def test_annotations_and_results_are_further_readers(cohort, tmp_path):
    mrs.apply_cohort(Threshold, mrs.read_cohort(cohort)[:2], tmp_path / "maps")
    truth = two_readers(1).truth["truth"]
    painted = replace(truth, array=truth.array + 1, classes=("muscle", "gtv"))
    annotations = mrs.Annotations.of(mrs.read_cohort(cohort))
    mrs.save(painted, annotations.folder_of("p1") / "truth.nii.gz")
    folders = {"annotations": annotations.folder, "results": tmp_path / "maps"}
    rows = mrs.measure_cohort(cohort, tmp_path / "out", order="muscle,gtv", **folders)
    volumes = {row["reader"]: row["volume_ml"] / 0.18 for row in rows if row["case"] == "p1"}
    assert volumes == pytest.approx({"truth": 6, "truth_b": 5, "annotation": 6, "result": 6})
    assert len(table(tmp_path / "out/agreement.csv")) == 3 + 6 + 1
    rows = mrs.measure_cohort(cohort, tmp_path / "unordered", annotations=annotations.folder)
    assert "none of muscle, gtv is named as normal" in rows[4]["remarks"]
    with pytest.raises(mrs.InputError, match="holds no result of any case"):
        mrs.measure_cohort(cohort, tmp_path / "other", results=annotations.folder)
    with pytest.raises(mrs.InputError, match="not a table of measurements"):
        mrs.measure_cohort(cohort, tmp_path / "maps", overwrite=True)


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_bad_file_fails_only_what_needs_it_and_leaves_no_path(cohort, tmp_path, jobs):
    for name in ("p0/pet", "p1/truth_b"):
        (cohort.parent / f"cohort/{name}.nii.gz").write_bytes(b"not an image")
    rows = mrs.measure_cohort(cohort, out := tmp_path / "out", jobs=jobs)
    assert [row["status"] for row in rows] == ["failed", "failed", "ok", "failed", "ok", "ok"]
    assert rows[3]["message"].startswith("the truth_b file")
    assert [row["case"] for row in table(out / "agreement.csv")] == ["p2"]
    assert not any("Zyxwell" in path.read_text("utf-8") for path in out.rglob("*.*"))


def test_no_lesion_is_zero_and_no_outline_is_not(tmp_path):
    cases = [hot_case("clear", truth=np.s_[:0]), hot_case("unread")]
    cases[1] = replace(cases[1], truth={}, notes={"volume_ml": "12"})
    clear, unread = mrs.measure_cohort(cases, tmp_path / "out")
    assert [clear[k] for k in ("lesions", "volume_ml", "pet_tlg", "pet_max")] == [0, 0, 0, None]
    assert [unread[k] for k in ("status", "volume_ml", "note_volume_ml")] == ["skipped", None, "12"]
    assert (tmp_path / "out/lesions.csv").read_text().startswith("case,reader,lesion,")
    with pytest.raises(mrs.InputError, match="no case has a truth column"):
        mrs.measure_cohort(cases[1:], tmp_path / "none")
    assert not (tmp_path / "none").exists()


def test_tables_are_replaced_only_when_asked_and_then_all_together(cohort, tmp_path):
    mrs.measure_cohort(cohort, out := tmp_path / "out")
    with pytest.raises(mrs.InputError, match="exists; overwrite=True"):
        mrs.measure_cohort([hot_case()], out)
    mrs.measure_cohort([hot_case()], out, overwrite=True)
    assert {path.name for path in out.glob("*.csv")} == {"cases.csv", "lesions.csv"}
    with pytest.raises(mrs.InputError, match="is an input"):
        mrs.measure_cohort(cohort.rename(cohort.with_name("cases.csv")), cohort.parent)


def test_the_public_sarcomas_give_their_published_figures_in_any_order(data, tmp_path):
    cohort = mrs.read_cohort(data / "imaging/sarcoma/cohort.csv")[:2]
    for channels in ("pet,t1", "t1,pet"):
        rows = mrs.measure_cohort(cohort, tmp_path, channels=channels, overwrite=True)
        found = [row[name] for row in rows for name in ("volume_ml", "pet_max", "pet_mean")]
        assert found == pytest.approx([366.1, 7.91, 2.56, 54.3, 21.68, 7.37], rel=2e-3)


def test_the_results_of_two_models_are_not_one_reader(cohort, tmp_path):
    mrs.apply_cohort(Threshold, cohort, maps := tmp_path / "maps")
    mrs.apply_cohort("sfcm", mrs.read_cohort(cohort)[:2], maps, overwrite=True)
    with pytest.raises(mrs.InputError, match="different models, as those of p1 and p2"):
        mrs.measure_cohort(cohort, tmp_path / "out", results=maps)


@pytest.mark.parametrize(("factor", "is_suv"), [(1, True), (15, True), (3100, False)])
def test_pet_in_an_unstated_bq_per_ml_is_not_called_suv(factor, is_suv, tmp_path):
    case = hot_case()
    pet = case.channels["pet"]
    padded = replace(pet, array=np.pad(pet.array * factor, (0, 40)), unit=None)
    (row,) = mrs.measure_cohort([replace(case, channels={"pet": padded})], tmp_path)
    assert row["pet_max"] == pytest.approx(factor * pet.array.max())
    assert ("pet_tlg" in row) == is_suv
    assert ("SUVmax" in (tmp_path / "reports/hot/truth.html").read_text("utf-8")) == is_suv


def test_an_indeterminate_result_does_not_pass_for_no_lesion(cohort, tmp_path):
    for n, (verdict, most) in enumerate([("undetermined", 1), ("undetermined", 2), ("normal", 1)]):
        result = mrs.apply(Threshold, two_readers(n))
        result = replace(result, labels=np.minimum(result.labels, most), verdict=verdict)
        mrs.save(result, tmp_path / f"maps/p{n}")
    rows = mrs.measure_cohort(cohort, tmp_path / "out", results=tmp_path / "maps")
    empty, marked, normal = (row for row in rows if row["reader"] == "result")
    assert (empty["status"], empty["volume_ml"]) == ("failed", None)
    assert "indeterminate and marks no lesion" in empty["message"]
    assert (marked["lesions"], marked["remarks"]) == (1, "the result is indeterminate")
    assert (normal["status"], normal["volume_ml"]) == ("ok", 0)


def test_the_outline_of_an_annotation_is_measured_and_never_a_few_strokes(cohort, tmp_path):
    annotations, outline = (
        mrs.Annotations.of(mrs.read_cohort(cohort)),
        two_readers(1).truth["truth"],
    )
    strokes = np.zeros(outline.array.shape, np.uint8)
    strokes[0, 0, 0], strokes[4, 7, 3] = 1, 2
    for case in ("p0", "p1"):
        painted = replace(outline, array=strokes, classes=("normal", "tumour"))
        mrs.save(painted, annotations.folder_of(case) / "truth.nii.gz")
    for case in ("p1", "p2"):
        mrs.save(outline, annotations.folder_of(case) / "outline.nii.gz")
    rows = mrs.measure_cohort(cohort, tmp_path / "out", annotations=annotations.folder)
    only_strokes, *outlined = (row for row in rows if row["reader"] == "annotation")
    assert only_strokes["status"] == "failed" and "strokes are not" in only_strokes["message"]
    assert [row["volume_ml"] for row in outlined] == pytest.approx([6 * 0.18] * 2)
