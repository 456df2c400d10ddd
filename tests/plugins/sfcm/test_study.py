"""The study of channels."""

from dataclasses import replace

import pytest

import napari_mrs as mrs
from sfcm_cases import AFFINE, ball, case_of, noisy

LESION = ball((30, 34, 33), 8)


def patient(seed):
    """Only PET shows the lesion, and T2 is the negative of ADC."""
    adc, truth = noisy(1400, 100, seed + 10), mrs.Volume(LESION, AFFINE)
    case = case_of(pet=noisy(1 + 4 * LESION, 0.2, seed), adc=adc, t2=3000 - adc)
    return replace(case, name=f"p{seed}", patient="", truth={"truth": truth}, histology=truth)


def test_the_channel_that_shows_the_lesion_gains_most(tmp_path):
    tables = mrs.run_study("channels", [patient(seed) for seed in range(3)], tmp_path).tables
    assert len(tables["subsets"]) == 2 * 6  # T2 alone has no direction
    for metric in ("dice", "histology_dice"):
        rows = [r for r in tables["influence"] if (r["method"], r["metric"]) == ("sfcm", metric)]
        gains = {row["channel"]: row["gain"] for row in rows}
        assert gains == pytest.approx({"pet": 0.95, "adc": 0, "t2": 0}, abs=0.08)
    r = {(row["first"], row["second"]): row["r_mean"] for row in tables["correlations"]}
    assert r == pytest.approx({("pet", "adc"): 0, ("pet", "t2"): 0, ("adc", "t2"): -1}, abs=0.03)
    assert "Which channels matter" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_one_channel_is_refused():
    with pytest.raises(mrs.InputError, match="2 to 6 channels"):
        mrs.run_study("channels", [patient(0), patient(1)], channels="pet")
