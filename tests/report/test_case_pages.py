"""What a case's report says, for results and for outlines."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

import napari_mrs as mrs
from pages import page
from toys import Threshold, hot_case

MARKUP = "<img src=x onerror=alert(1)>&amp;"


@dataclass
class Doubtful(Threshold):
    """Finds nothing for certain, and ranks the smaller and hotter of two spots first."""

    def predict(self, features):
        ranks = np.select([features[:, 0] > 10, features[:, 0] > 3], [1, 2])
        return mrs.Prediction(np.tile([1.0, 0.0], (len(features), 1)), candidates=ranks)


def report_of(labels, case, folder, **options):
    return page(mrs.save_report(labels, case, folder / "report.html", overwrite=True, **options))


def test_a_result_is_headed_by_its_finding_and_lists_its_measurements(tmp_path):
    case = hot_case()
    result = mrs.apply(Threshold, case)
    report = report_of(result, None, tmp_path)
    assert report.all(kind="headline")[0].text.startswith("Tumour pattern in 1 lesion (0.9 mL)")
    (row,), hot = report.all("table")[0].rows(), case.channels["pet"].array[4:9, 5:10, 2:5]
    shown = [float(row[name]) for name in ("Volume mL", "SUVmax", "SUVmean", "TLG SUV × mL")]
    assert shown == pytest.approx([0.9, hot.max(), hot.mean(), 0.9 * hot.mean()], abs=0.006)
    assert "simulated" not in report.text
    assert (
        "trained on simulated data"
        in report_of(replace(result, simulated=True), case, tmp_path).text
    )


def test_a_stored_result_gets_the_same_report_from_its_case(tmp_path):
    case = hot_case()
    folder = mrs.save(mrs.apply(Threshold, case), tmp_path / "result")
    again = mrs.save_report(mrs.load_result(folder), case, tmp_path / "again.html")
    assert page(again).text == page(folder / "report.html").text
    assert len(page(again).all("image")) == len(page(folder / "report.html").all("image")) == 5


def test_a_corrected_outline_is_measured_as_it_is(tmp_path):
    case = hot_case(truth=np.s_[4:6, 5:10, 2:5])
    path = mrs.save(case.truth["truth"], tmp_path / "outline.nii.gz")
    for labels in (case.truth["truth"], mrs.find_lesions(case.truth["truth"]), path):
        report = report_of(labels, case, tmp_path)
        assert report.all(kind="headline")[0].text == "1 lesion outlined (0.36 mL)"
    nothing = replace(case.truth["truth"], array=np.zeros((16, 14, 8), np.uint8))
    assert "No lesion outlined" in report_of(nothing, case, tmp_path).text
    with pytest.raises(mrs.InputError, match="exists"):
        mrs.save_report(path, case, tmp_path / "report.html")
    with pytest.raises(mrs.InputError, match=r"must end in \.html"):
        mrs.save_report(path, case, path, overwrite=True)


def test_candidates_are_listed_by_rank_and_count_for_no_volume(tmp_path):
    case = hot_case()
    case.channels["pet"].array[12:14, 1:3, 5:7] = 12
    (row,) = mrs.apply_cohort(Doubtful, [case], tmp_path)
    report = page(tmp_path / "hot/report.html")
    assert report.all(kind="headline")[0].text == "Indeterminate"
    listed = [(r["Candidate"], r["Volume mL"]) for r in report.all("table")[0].rows()]
    assert listed == [("1", "0.10"), ("2", "0.90")]
    assert "through the largest cross-sections of candidate 1" in report.text
    assert (row["candidates"], row["lesions"], row["volume_ml"]) == (2, 0, None)


def test_names_stay_text(tmp_path):
    case = hot_case(MARKUP)
    pet, outline = case.channels["pet"], case.truth["truth"]
    case = replace(case, channels={"pet": pet, "<b>x": replace(pet, unit="<i>u")})
    painted = replace(outline, array=outline.array + 1, classes=("normal", "<u>c"))
    report = report_of(painted, case, tmp_path)
    assert all(words in report.text for words in (MARKUP, "<b>x", "<i>u", "<u>c"))
    assert not {"img", "b", "i", "u", "script"} & {element.tag for element in report.all()}


@pytest.mark.parametrize("shape", [(16, 14, 8), (16, 14, 1), (1, 14, 8), (1, 1, 1), (9, 1, 1)])
@pytest.mark.parametrize("is_placed", [True, False])
@pytest.mark.parametrize("lesion", [np.s_[:3, :3, :3], np.s_[:0], np.s_[:]])
def test_any_image_gets_a_report(shape, is_placed, lesion, tmp_path):
    case = hot_case(shape=shape, lesion=lesion, truth=lesion)
    parts = {**case.channels, "t2": replace(case.channels["pet"], unit=None), **case.truth}
    parts = {k: v if is_placed else replace(v, affine=None) for k, v in parts.items()}
    outline, case = parts.pop("truth"), mrs.Case(channels=parts)
    reports = [report_of(outline, case, tmp_path), report_of(outline, None, tmp_path)]
    if np.prod(shape) > 1:
        mrs.apply_cohort(Threshold, [case], tmp_path / "maps")
        reports.append(page(tmp_path / "maps/case/report.html"))
    for report in reports:
        assert report.all("svg", "panel")
        assert bool(report.all("text", "side")) == is_placed
        assert "nan" not in report.text.split()
