from dataclasses import replace

import pytest

import napari_mrs as mrs
from napari_mrs import phantoms


@pytest.fixture(scope="module")
def cohort():
    return phantoms.single_voxels(counts=(16, 12, 12), seed=5)


def test_mixtures_study(cohort):
    findings = mrs.run_study("mixtures", cohort, repeats=12, energies="0.9,0.5")
    default, half, most, _ = findings.tables["errors"]
    assert (half["energy"], most["energy"]) == (0.5, 0.9)
    assert half["vectors_normal"] < most["vectors_normal"]
    assert 0 < default["squared_error"] < min(half["squared_error"], most["squared_error"])


def test_mixtures_study_never_tests_on_a_training_patient(cohort):
    one_patient = [replace(c, patient="p") if c.label == "low" else c for c in cohort]
    with pytest.raises(mrs.InputError, match="leaves none of low"):
        mrs.run_study("mixtures", one_patient, repeats=2)
    with pytest.raises(mrs.InputError, match="energies must be values from 0 to 1"):
        mrs.run_study("mixtures", cohort, energies="90")


def test_grades_study_leaves_out_grade_three_however_it_is_typed(cohort, tmp_path):
    noted = {"low": "2", "high": "WHO grade iv"}
    grids = [
        replace(phantoms.brain(grade=name, seed=5), notes={"Grade": note})
        for name, note in noted.items()
    ]
    mrs.save(grids, tmp_path / "grids.csv")
    # Every high-grade case is grade III here, so without them nobody can be graded high.
    cases = [replace(c, notes={"grade": "GIII" if c.label == "high" else ""}) for c in cohort]
    findings = mrs.run_study("grades", cases, test=str(tmp_path / "grids.csv"))
    rows = {(row["method"], row["training"]): row for row in findings.tables["grades"]}
    assert len(rows) == 8
    assert [rows["smm", "all"][key] for key in ("grade II", "grade IV")] == ["1 of 1", "1 of 1"]
    assert rows["smm", "without III"]["high"] == "0 of 1"
    with pytest.raises(mrs.InputError, match="set test"):
        mrs.run_study("grades", cohort)
