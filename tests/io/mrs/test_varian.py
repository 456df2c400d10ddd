"""Varian and Agilent."""

import numpy as np

import napari_mrs as mrs
import spectra_files as files
from spectra_files import (
    FID,
    assert_holds,
)


def test_varian_takes_its_echo_time_from_te_and_sorts_coils(tmp_path):
    assert mrs.read(files.varian(tmp_path, te=0.00275).parent).echo_time == 0.00275
    blocks = np.outer([1, 2, 3, 4, 5, 6], FID)
    path = files.varian(tmp_path, blocks, rcvrs='"yny"', array='"te"', te="0.02 0.04 0.06")
    scan = mrs.read(path, select={"user_0": 1})
    assert (scan.dims, scan.echo_time) == (("coil",), 0.04)
    assert_holds(scan, blocks[2:4])


def test_a_name_in_latin_1_or_a_comment_of_two_lines_does_not_stop_the_read(tmp_path):
    procpar = files.varian(tmp_path, comment='"first\nsecond"').with_name("procpar")
    procpar.write_bytes(procpar.read_bytes().replace(b"Zyx", "Müß".encode("latin-1")))
    assert_holds(mrs.read(procpar), FID)
