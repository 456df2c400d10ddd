"""LCModel RAW."""

import numpy as np
import pytest

import napari_mrs as mrs
import spectra_files as files
from spectra_files import (
    DWELL,
    FID,
    MHZ,
    STATED,
    assert_text_holds,
)


def test_raw_gives_what_its_namelists_hold(tmp_path):
    header = f"&SEQPAR\n echot = 144.0\n seq='PRESS'\n hzpppm={MHZ},deltat=.0005\n/\n"
    scan = mrs.read(files.lcmodel(tmp_path, header=header))
    assert (scan.mhz, scan.dwell, scan.echo_time) == pytest.approx((MHZ, DWELL, 0.144))


@pytest.mark.parametrize(("flag", "turn"), [("T", np.conj), (".TRUE.", np.conj), ("F", np.copy)])
def test_raw_that_is_flagged_as_from_bruker_is_not_mirrored(flag, turn, tmp_path):
    path = files.lcmodel(tmp_path, turn(FID))
    path.write_text(path.read_text().replace("FMTDAT", f"BRUKER = {flag}, FMTDAT"))
    assert_text_holds(mrs.read(path), FID)


def test_raw_with_no_quadrature_is_refused(tmp_path):
    with pytest.raises(mrs.InputError, match="SEQACQ"):
        mrs.read(files.lcmodel(tmp_path, header=" $NMID SEQACQ=T $END\n"), **STATED)


def test_fortran_exponents(tmp_path):
    header = " $SEQPAR ECHOT=1.35D+02, HZPPPM=1.2325d2, DELTAT=5.D-4 $END\n"
    scan = mrs.read(files.lcmodel(tmp_path, header=header))
    assert (scan.mhz, scan.dwell, scan.echo_time) == pytest.approx((MHZ, DWELL, 0.135))


def test_the_shared_echo_time_in_seconds(data):
    assert mrs.read(data / "faults/echo_in_seconds.RAW", echo_time=0.01).echo_time == 0.01
