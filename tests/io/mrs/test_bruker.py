"""Bruker TopSpin and ParaVision."""

import pytest

import napari_mrs as mrs
import spectra_files as files
from spectra_files import (
    FID,
    WATER,
    assert_holds,
)


def test_paravision_brings_its_reference_scan(tmp_path):
    scan = mrs.read(files.paravision(tmp_path).parent)
    assert (scan.dims, scan.echo_time) == (("dyn",), 0.03)
    assert files.tallest_ppm(scan.water) == pytest.approx(4.65)


def test_bruker_parameters_cut_short_are_refused(tmp_path):
    acqus = files.topspin(tmp_path).with_name("acqus")
    acqus.write_text(acqus.read_text().partition("H>")[0])
    with pytest.raises(mrs.InputError, match="acqus is cut short"):
        mrs.read(acqus.parent)


def test_paravision_360_keeps_its_fid_among_the_reconstructions(tmp_path):
    folder = files.paravision(tmp_path, NR=1, ACQ_RxFilterInfo="( 2 )\n(67.5, 0) (0, 0)").parent
    for name in "fid", "fid.refscan":
        (folder / name).unlink()
    method = (folder / "method").read_text()
    (folder / "method").write_text(method.replace("PVM_DigShift=68", "PVM_SpecMatrix=( 1 )\n512"))
    (folder / "pdata/1").mkdir(parents=True)
    files.delayed(FID, 67.5).tofile(folder / "pdata/1/fid_proc.64")
    assert_holds(mrs.read(folder), FID)


def test_the_rows_of_a_topspin_series_are_not_offered_for_averaging(tmp_path):
    fid = files.topspin(tmp_path)
    fid.with_name("ser").write_bytes(3 * fid.read_bytes())
    fid.with_name("acqu2s").write_text("##$TD= 3\n##END=\n")
    fid.unlink()
    scan = mrs.read(fid.parent)
    assert (scan.dims, scan.shape[3]) == (("indirect_0",), 3)
    assert_holds(scan, FID)


def test_paravision_360_keeps_its_reference_there_too_and_packs_its_arrays(tmp_path):
    folder = files.paravision(tmp_path, NR=1).parent
    (folder / "fid").unlink()
    method = (folder / "method").read_text().replace("0 0 0", "@8*(-1.5)")
    (folder / "method").write_text(method.replace("##END", "##$PVM_SpecMatrix=( 1 )\n512\n##END"))
    (folder / "pdata/1").mkdir(parents=True)
    for name, fid in ("fid_proc.64", FID), ("fid_refscan.64", WATER):
        files.delayed(fid, 68).tofile(folder / "pdata/1" / name)
    scan = mrs.read(folder)
    assert scan.centre_ppm == pytest.approx(4.65 - 1.5)
    assert_holds(scan.water, WATER)


def test_repetitions_of_an_edited_paravision_method_are_not_offered_for_averaging(tmp_path):
    method = files.paravision(tmp_path).with_name("method")
    method.write_text(method.read_text().replace("##END", "##$Method=<User:MEGA_sLASER>\n##END"))
    assert mrs.read(method).dims == ("user_0",)


@pytest.mark.parametrize(("firmware", "decimation", "delay"), [(10, 16, 69.53125), (13, 2, 2.75)])
def test_old_firmware_implies_its_filter_delay(firmware, decimation, delay, tmp_path):
    path = files.topspin(tmp_path, delay, GRPDLY=-1, DSPFVS=firmware, DECIM=decimation)
    assert_holds(mrs.read(path), FID)


def test_an_array_that_lacks_values_does_not_stop_the_read(tmp_path):
    assert_holds(mrs.read(files.topspin(tmp_path, AMP="(0..31)\n100 100")), FID)


@pytest.mark.parametrize("stated_rows", [3, 8])
def test_a_run_that_was_stopped_early_has_the_rows_that_it_reached(stated_rows, tmp_path):
    fid = files.topspin(tmp_path)
    fid.with_name("ser").write_bytes((3 * fid.read_bytes()).ljust(8 * fid.stat().st_size, b"\0"))
    fid.with_name("acqu2s").write_text(f"##$TD= {stated_rows}\n##END=\n")
    fid.unlink()
    assert mrs.read(fid.parent).shape[3] == 3


def test_the_shared_stopped_run(data):
    assert mrs.read(data / "faults/stopped_ser.zip").shape == (1, 1, 1, 3, 1024)
