from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

import napari_mrs as mrs
from napari_mrs import phantoms
from two_visits import MOTION, error_mm, statuses

NORMAL, LOW, HIGH = phantoms.single_voxels(counts=(1, 1, 1))


def elsewhere(case, slip_mm=0):
    """The same visit, with the patient elsewhere. Its spectra may slip against the anatomy."""
    there, slip = np.linalg.inv(MOTION), np.eye(4)
    slip[0, 3] = slip_mm

    def moved(part, by=there):
        return replace(part, affine=by @ part.affine)

    box = case.spectra.excited
    spectra = moved(case.spectra, there @ slip)
    spectra = replace(spectra, excited=None if box is None else there @ slip @ box)
    truth = {name: moved(outline) for name, outline in case.truth.items()}
    return replace(case, spectra=spectra, anatomy=moved(case.anatomy), truth=truth)


def test_single_voxels_give_the_change_in_their_fitted_ratios(tmp_path):
    change = mrs.compare(NORMAL.spectra, LOW.spectra)
    before, after = (
        mrs.metabolite_maps(own.spectra)["tcho_tcr"].array.item() for own in (NORMAL, LOW)
    )
    assert after > 1.2 * before
    assert change.totals["tcho_tcr_mean_change_percent"] == approx(100 * (after / before - 1))
    assert "volume_ml_before" not in change.totals and "same place" in change.remarks[0]
    assert "tCho/tCr" in (mrs.save(change, tmp_path) / "report.html").read_text(encoding="utf-8")


def test_a_ratio_that_is_only_a_bound_has_no_change():
    result = mrs.apply(mrs.train("smm", phantoms.single_voxels(counts=(4, 4, 4))), LOW)
    bound = replace(result, maps={**result.maps, "tcho_tnaa_bound": np.ones((1, 1, 1))})
    change = mrs.compare(result, bound)
    assert change.totals["tcho_tnaa_mean_change"] is None
    assert change.totals["tcho_tcr_mean_change"] == change.totals["p_low_mean_change"] == 0
    assert "change in tCho/tCr, tNAA/tCr is within" in change.remarks[-1]
    assert "±" in change.measures[1].worded(change.totals)[0]
    longer = replace(result, provenance={"scanned_with": {"echo_time": 0.144}})
    with pytest.raises(mrs.InputError, match="echo time"):
        mrs.compare(result, longer)
    assert change.measures[0].worded(change.totals)[1].startswith("> ")


def test_spectra_of_another_echo_time_or_kind_are_refused(brain):
    with pytest.raises(mrs.InputError, match="echo time is 144 ms in the later scan"):
        mrs.compare(LOW.spectra, replace(LOW.spectra, echo_time=0.144))
    with pytest.raises(mrs.InputError, match="single voxel"):
        mrs.compare(LOW.spectra, brain)


def test_a_voxel_that_was_placed_elsewhere_is_remarked_on(brain):
    placed = replace(LOW.spectra, affine=np.diag([20.0, 20, 20, 1]), excited=None)
    case = mrs.Case(spectra=placed, anatomy=brain.anatomy)
    assert not any("voxels" in remark for remark in mrs.compare(case, elsewhere(case)).remarks)
    assert "overlap by only 50 %" in mrs.compare(case, elsewhere(case, 10)).remarks[0]


def test_grids_are_aligned_by_their_anatomy(brain):
    change = mrs.compare(brain, elsewhere(brain))
    assert error_mm(change.motion) < 0.5 and statuses(change) == ["matched"]
    assert change.totals["tcho_tcr_mean_change_percent"] == approx(0, abs=1)
    difference = change.differences["tcho_tcr"]
    assert difference.grid.matches(brain.spectra.grid)
    assert np.nanmedian(np.abs(difference.array)) < 0.01
