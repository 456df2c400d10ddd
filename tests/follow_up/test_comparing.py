from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

import napari_mrs as mrs
from dicom_images import classic, saved
from napari_mrs import phantoms
from two_visits import A, B, C, error_mm, grown_new_and_vanished, statuses, visit, with_pet

BEFORE, AFTER = grown_new_and_vanished()


@pytest.fixture(scope="module")
def change():
    return mrs.compare(BEFORE, AFTER)


def at(volume, place):
    return volume.array[*np.rint(volume.grid.to_indices(place)).astype(int)]


def test_a_planted_motion_and_growth_are_recovered(change):
    assert error_mm(change.motion) < 0.7
    assert statuses(change) == ["matched", "vanished", "new"]
    grown, vanished, new = change.lesions
    assert grown["volume_ml_change_percent"] == approx(100, abs=8)
    assert grown["diameter_mm_change_percent"] == approx(26, abs=5)
    assert grown["pet_suvpeak_change_percent"] == approx(-25, abs=2)
    assert grown["pet_tlg_change_percent"] == approx(50, abs=8)
    assert (vanished["volume_ml_change_percent"], vanished["pet_max_after"]) == (-100, None)
    assert (new["volume_ml_before"], new["volume_ml_change_percent"]) == (0, None)
    assert [new[f"centre_{axis}_mm"] for axis in "ras"] == approx(C, abs=1)
    assert not change.remarks
    assert "1 new lesion; 1 vanished lesion" in change.summary


def test_each_visit_is_measured_in_its_own_voxels(change):
    for end, case in (("before", BEFORE), ("after", AFTER)):
        table = mrs.measure(case.truth["truth"], case)
        for name in ("volume_ml", "pet_max", "pet_suvpeak", "pet_tlg", "pet_mean"):
            assert change.lesions[0][f"{name}_{end}"] == table[0][name]
            assert change.totals[f"{name}_{end}"] == approx(mrs.totals(table)[name])


def test_the_difference_is_in_suv_on_the_earlier_grid(change):
    difference = change.differences["pet"]
    assert difference.unit == "SUV" and difference.grid.matches(BEFORE.channels["pet"].grid)
    assert at(difference, A) == approx(-2, abs=0.2)
    assert at(difference, B) < -3 and at(difference, C) > 2
    assert np.nanmedian(np.abs(difference.array)) < 0.06
    assert np.isnan(difference.array[:, -1]).mean() > 0.8  # The later scan does not reach here.


def test_lesions_that_merge_or_split_share_a_row():
    two, one = [((-14, 0, 0), 9, 6), ((14, 0, 0), 8, 6)], [((0, 0, 0), 22, 6)]
    (row,) = mrs.compare(visit(two), visit(one, True)).lesions
    assert (row["status"], row["lesions_before"], row["lesions_after"]) == ("merged", "1+2", "1")
    assert row["volume_ml_before"] == approx(4.19 * (0.9**3 + 0.8**3), rel=0.1)
    assert statuses(mrs.compare(visit(one), visit(two, True))) == ["split"]


def test_a_small_lesion_that_moved_a_little_is_the_same_one():
    after = visit([(np.add(B, (9, 0, 0)), 4, 6), (np.add(A, (22, 0, 0)), 4, 6)], True)
    change = mrs.compare(visit([(B, 4, 6), (A, 4, 6)]), after)
    assert sorted(statuses(change)) == ["matched", "new", "vanished"]


def test_a_lesion_outside_the_other_field_of_view_is_neither_new_nor_vanished():
    spheres = [(A, 12, 8), (C, 8, 5)]
    whole, short = visit(spheres), visit(spheres, True, (44, 40, 26), centre=(0, 0, 25))
    for change in (mrs.compare(whole, short), mrs.compare(short, whole)):
        assert statuses(change) == ["matched", "outside field of view"]
        assert change.lesions[1]["volume_ml_change"] is None
        assert change.totals["volume_ml_change_percent"] == approx(0, abs=6)
        assert "leave out lesion 2" in change.remarks[0]


def test_a_lesion_that_the_field_of_view_cuts_has_not_shrunk():
    spheres = [((0, 0, 0), 18, 8)]
    change = mrs.compare(visit(spheres), visit(spheres, True, (44, 40, 24), centre=(0, 0, 36)))
    for row in (change.lesions[0], change.totals):
        assert row["volume_ml_change_percent"] is row["pet_tlg_change"] is None
        assert row["pet_suvpeak_change_percent"] == approx(0, abs=3)
    assert "lies in both scans" in change.remarks[0]


def test_scans_of_other_anatomy_are_not_matched_though_their_lesions_overlap():
    change = mrs.compare(visit([(A, 14, 8)]), visit([(A, 14, 8)], body=1))
    assert statuses(change) == ["not matched"] * 2
    assert change.motion is None and not change.differences
    assert change.totals["lesions_new"] is None
    assert "same anatomy" in change.remarks[0]


def test_lesions_on_a_blank_ground_are_matched():
    change = mrs.compare(visit([(A, 12, 8)], body=-1), visit([(A, 15, 8)], True, body=-1))
    assert statuses(change) == ["matched"]


def test_outlines_alone_are_aligned_by_their_pattern():
    before = visit([(A, 12, 8), (B, 9, 5), (C, 7, 4), ((30, 30, -20), 5, 4)])
    after = visit([(A, 14, 8), (B, 8, 5), (C, 7, 4)], True, (60, 50, 60), centre=(20, -15, 18))
    change = mrs.compare(before.truth["truth"], after.truth["truth"])
    assert statuses(change) == ["matched"] * 3 + ["vanished"]
    assert error_mm(change.motion) < 2
    assert "no images" in change.remarks[0]


def test_two_lone_outlines_that_lie_apart_are_not_matched_unless_said_to_be_aligned():
    outlines = [visit([(place, 8, 5)]).truth["truth"] for place in (A, B)]
    assert statuses(mrs.compare(*outlines)) == ["not matched"] * 2
    assert sorted(statuses(mrs.compare(*outlines, aligned=True))) == ["new", "vanished"]


def test_an_empty_outline_means_no_lesion_and_a_missing_one_is_refused():
    clear = visit([], True)
    change = mrs.compare(BEFORE, clear)
    assert statuses(change) == ["vanished"] * 2
    assert change.totals["pet_tlg_change_percent"] == -100
    with pytest.raises(mrs.InputError, match="the later has none"):
        mrs.compare(BEFORE, replace(clear, truth={}))


@pytest.mark.parametrize(
    ("stated", "changes", "said"),
    [
        ({}, {"unit": "Bq/mL", "times": 3000}, "unit is SUV before and Bq/mL after"),
        ({}, {"unit": "SUL", "times": 0.8}, "unit is SUV before and SUL after"),
        ({}, {"unit": None, "times": 3000}, "too high for SUV"),
        ({}, {"unit": None, "times": 12}, "the unit must differ"),
        ({"tracer": "FDG"}, {"header": {"tracer": "PSMA"}}, "tracer is FDG before and PSMA"),
    ],
)
def test_pet_that_does_not_compare_gives_only_sizes(stated, changes, said):
    change = mrs.compare(with_pet(BEFORE, header=stated), with_pet(AFTER, **changes))
    assert statuses(change)[0] == "matched" and not change.differences
    assert not any("pet" in column for column in change.lesions[0])
    assert said in change.remarks[0]


def test_pet_too_high_for_suv_at_both_visits_gives_only_sizes():
    change = mrs.compare(*(with_pet(case, unit=None, times=3000) for case in (BEFORE, AFTER)))
    assert not any("pet" in column for column in change.lesions[0])
    assert "too high for SUV" in change.remarks[0]


def test_a_dicom_folders_name_reaches_no_comparison(tmp_path):
    folders = []
    for when, case in (("earlier", BEFORE), ("later", AFTER)):
        stored = np.rint(100 * case.channels["pet"].array).astype(np.int16)
        series = classic(stored, case.channels["pet"].affine)
        folders.append(saved(tmp_path / when / "Patient_Name", series))
    change = mrs.compare(*(case.truth["truth"] for case in (BEFORE, AFTER)), scans=folders)
    assert list(change.differences) == ["mr"]


def test_a_change_in_normal_uptake_or_in_uptake_time_is_remarked_on():
    before = with_pet(BEFORE, header={"uptake_min": 60})
    remarks = mrs.compare(before, with_pet(AFTER, times=1.4, header={"uptake_min": 95})).remarks
    assert "60 min before and 95 after" in remarks[0] and "40 % higher" in remarks[1]


def test_channels_are_paired_by_kind_and_labels_may_come_with_their_scan(change):
    before, after = with_pet(BEFORE, "pet_march"), with_pet(AFTER, "suv_june")
    pairs = [(case.truth["truth"], *case.channels.values()) for case in (BEFORE, AFTER)]
    by_scans = mrs.compare(*(pair[0] for pair in pairs), scans=(BEFORE, AFTER))
    for other in (mrs.compare(before, after), mrs.compare(*pairs), by_scans):
        assert other.lesions == change.lesions


def test_mr_is_subtracted_without_its_scale_and_shading():
    shading = 7 * np.linspace(0.8, 1.25, 44)[:, None, None]
    before, after = with_pet(BEFORE, "t2", unit=None), with_pet(AFTER, "t2", shading, unit=None)
    change = mrs.compare(before, after)
    difference = change.differences["t2"]
    assert difference.unit == "% of tissue signal"
    assert np.nanmedian(np.abs(difference.array)) < 10
    for side in (difference.array[4:10], difference.array[-10:-4]):
        assert np.nanmedian(side) == approx(0, abs=5)
    assert at(difference, C) > 200 and at(difference, B) < -200
    assert not any("t2" in column for column in change.totals)


def test_dicom_of_two_patients_is_refused_and_of_two_studies_is_not(tmp_path):
    def series(name, case, **attributes):
        pet = case.channels["pet"]
        stored = (1000 * pet.array.clip(0)).astype(np.uint16)
        return saved(tmp_path / name, classic(stored, pet.affine, **attributes))

    first = series("march", BEFORE)
    again = series("june", AFTER, StudyInstanceUID="1.2.3", FrameOfReferenceUID="1.2.4")
    change = mrs.compare(first, again)
    assert error_mm(change.motion) < 0.7 and list(change.differences) == ["mr"]
    with pytest.raises(mrs.InputError, match="another patient ID"):
        mrs.compare(first, series("other", AFTER, PatientID="someone"))


def test_results_compare_in_memory_and_from_their_folders(prostate, tmp_path):
    later = phantoms.revisit(prostate, growth=1.6, uptake=1.3)
    results = [mrs.apply("sfcm", case) for case in (prostate, later)]
    folders = [mrs.save(result, tmp_path / result.name) for result in results]
    in_memory, stored = mrs.compare(*results), mrs.compare(*folders)
    planted = later.channels["t2"].header["planted_motion"]
    assert error_mm(in_memory.motion, planted) < 0.5
    assert statuses(stored) == statuses(in_memory) and statuses(stored)[0] == "matched"
    for column in ("volume_ml_change_percent", "pet_suvpeak_after", "adc_mean_change"):
        assert stored.lesions[0][column] == approx(in_memory.lesions[0][column], rel=1e-4)
    assert in_memory.lesions[0]["volume_ml_change_percent"] == approx(60, abs=25)
    assert list(stored.differences) == ["tumour_probability"]
    assert "pet" in mrs.compare(*folders, scans=(prostate, later)).differences


def automatic(spheres, later=False, mapped_as=None):
    """A visit's result, whose map is that of other spheres if the method is to err."""
    result = mrs.apply("sfcm", visit(mapped_as or spheres, later))
    return replace(result, images=visit(spheres, later).channels)


def test_automatic_maps_give_a_true_growth_and_true_new_and_vanished_lesions():
    before, after = [(A, 14, 12), (B, 11, 12)], [(A, 14 * 2 ** (1 / 3), 9), (C, 10, 12)]
    change = mrs.compare(automatic(before), automatic(after, True))
    assert statuses(change) == ["matched", "vanished", "new"]
    assert change.lesions[0]["volume_ml_change_percent"] == approx(100, abs=20)


@pytest.mark.parametrize("trace", [1.6, 2])
def test_a_faint_trace_at_the_other_visit_hides_no_new_or_vanished_lesion(trace):
    faint, hot = (
        automatic([(A, 14, 12), (B, 14, trace)]),
        automatic([(A, 14, 12), (B, 14, 25)], True),
    )
    progression, response = mrs.compare(faint, hot), mrs.compare(hot, faint)
    assert sorted(statuses(progression)) == ["matched", "new"]
    assert progression.totals["pet_suvpeak_after"] == approx(25, rel=0.05)
    assert sorted(statuses(response)) == ["matched", "vanished"]


@pytest.mark.parametrize("others", [[], [(A, 14, 12)]])
def test_a_lesion_that_only_one_map_has_leaves_the_total_change_open(others):
    spheres = [*others, (B, 14, 12)]
    missed = automatic(spheres, True, mapped_as=[(A, 14, 12)])
    if not others:
        missed = replace(missed, labels=np.minimum(missed.labels, 1), lesions=[], verdict="normal")
    change = mrs.compare(automatic(spheres), missed)
    assert "not assessed" in statuses(change)
    assert change.totals["volume_ml_change"] is None
    assert change.totals["volume_ml_before"] != 0


def test_pet_that_is_too_high_for_suv_at_one_visit_is_not_compared():
    before, after = visit([(A, 14, 8)], body=1), visit([(A, 14, 8)], True, body=2)
    change = mrs.compare(before, with_pet(after, unit=None, times=3000))
    assert "pet_max_after" not in change.totals
    assert any("too high for SUV" in remark for remark in change.remarks)


def test_a_change_between_automatic_maps_that_the_images_do_not_show_is_not_given():
    spheres = [(A, 14, 12), (B, 11, 12)]
    change = mrs.compare(automatic(spheres), automatic(spheres, True, mapped_as=[(A, 17, 12)]))
    assert statuses(change) == ["matched", "not assessed"]
    for row in (change.lesions[0], change.totals):
        assert row["volume_ml_after"] > 1.5 * row["volume_ml_before"]
        assert row["volume_ml_change_percent"] is row["pet_tlg_change"] is None
        assert row["pet_suvpeak_change_percent"] == approx(0, abs=3)
    assert change.totals["lesions_vanished"] == 0
    assert "Correct both outlines" in change.remarks[-1]


@pytest.mark.parametrize(
    ("before", "said"),
    [(3, "expected a result"), ("nowhere", "no such file"), ([BEFORE] * 2, "compare_cohorts")],
)
def test_what_is_no_visit_is_refused(before, said):
    with pytest.raises(mrs.InputError, match=said):
        mrs.compare(before, AFTER)


def test_real_sarcomas_are_aligned_with_themselves_and_not_with_each_other(data):
    one, other = map(mrs.load_case, mrs.read_cohort(data / "imaging/sarcoma/cohort.csv")[1:3])
    later = phantoms.revisit(one, growth=0.6, uptake=0.7, turn_deg=(8, -5, 10))
    change = mrs.compare(one, later)
    centre = [*one.truth["truth"].grid.corners.mean(axis=0), 1]
    planted = later.channels["t1"].header["planted_motion"]
    assert change.motion @ np.linalg.solve(planted, centre) == approx(centre, abs=0.5)
    assert change.totals["volume_ml_change_percent"] == approx(-40, abs=5)
    assert set(statuses(mrs.compare(one, other))) == {"not matched"}


def test_two_peoples_brains_are_not_aligned(data):
    cohort = mrs.read_cohort(data / "imaging/glioma/cohort.csv")
    one, other = (
        mrs.load_case(cohort[name], ["flair", "truth"]) for name in ("pat0002", "pat0005")
    )
    assert set(statuses(mrs.compare(one, other))) == {"not matched"}
