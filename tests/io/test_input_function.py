import pytest

import napari_mrs as mrs
from napari_mrs.errors import UnstatedError
from napari_mrs.io import read_input_function

CURVE = [0, 5, 1.5, 1]


@pytest.fixture
def read(tmp_path):
    def read(heading, row="{t},{c}", kind=None):
        rows = [row.format(t=t, c=c, double=2 * c, micro=1000 * c) for t, c in enumerate(CURVE)]
        (tmp_path / "aif.csv").write_text("\n".join([heading, *rows]), encoding="utf-8")
        return read_input_function(tmp_path / "aif.csv", kind)

    return read


PLASMA = (
    "C_p|Cplasma|CP [mM]|C p|Cₚ|$C_{p}(t)$|C_\\mathrm{p}|Cp_mM|C(p)|AIF_plasma|Blood plasma|Cp1"
)
BLOOD = "C_b|Cblood|Cb (mmol/L)|whole blood|C_wb|BloodConc|C_b(t)"


@pytest.mark.parametrize(
    ("heading", "is_plasma"),
    [*((name, True) for name in PLASMA.split("|")), *((name, False) for name in BLOOD.split("|"))],
)
def test_headings_that_say_blood_or_plasma(read, heading, is_plasma):
    for curve in (
        read(f"time,{heading}"),
        read(f"Input in 3 min\n{heading},t\n(mM),[s]", "{c},{t}"),
        read(f"t,C_t,{heading}", "{t},{double},{c}"),
    ):
        assert (curve.is_plasma, curve.concentration.tolist()) == (is_plasma, CURVE)
        assert curve.times_s.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("heading", ["", "time,aif", "t,Ca", "t,C (mM)", "s,mM", "Plasma,\nt,c"])
def test_any_other_heading_is_a_question(read, heading):
    with pytest.raises(UnstatedError, match="whole blood or in plasma"):
        read(heading)
    assert read(heading, kind="plasma").is_plasma
    assert not read(heading, kind="blood").is_plasma


@pytest.mark.parametrize(
    ("heading", "row"),
    [
        ("time,plasma\nmin,µM", "{t},{micro}"),
        ("time,plasma,note\nmin,mM,by hand", "{t},{c},aorta"),
        ("time plasma\n(min) (mmol/L)", "{t} {c}"),
        ("# t_min\tC_p\n", "{t}\t{c}"),
        ("# time [minutes]  C_p(t) [umol/l]", "{t} {micro}"),
    ],
)
def test_units_beside_or_below_the_names(read, heading, row):
    curve = read(heading, row)
    assert curve.times_s.tolist() == [0, 60, 120, 180]
    assert (curve.is_plasma, curve.concentration.tolist()) == (True, CURVE)


def test_the_keyword_chooses_between_two_curves_and_never_overrules_a_heading(read):
    assert read("t,Cb,Cp", "{t},{double},{c}").concentration.tolist() == CURVE
    assert read("t,Cb,Cp", "{t},{c},{double}", "blood").concentration.tolist() == CURVE
    with pytest.raises(mrs.InputError, match="aif_kind is blood, but the column's heading says"):
        read("t,Cp", kind="blood")


def test_a_lone_column_has_no_times(read):
    curve = read("Cp(t)\nmM", "{c}")
    assert (curve.times_s, curve.concentration.tolist(), curve.is_plasma) == (None, CURVE, True)
