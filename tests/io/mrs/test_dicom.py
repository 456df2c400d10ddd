"""Spectroscopy DICOM."""

from zipfile import ZipFile

import numpy as np
import pytest

import napari_mrs as mrs
import spectra_files as files
from napari_mrs.errors import UnstatedError
from spectra_files import (
    AXES,
    CENTRE,
    FID,
    TO_RAS,
    WATER,
    assert_holds,
    item,
    marked,
    marker_ras,
)

ONE = (None, None, None)


def test_a_dicom_grid_orders_its_frames_by_position(tmp_path):
    scan = mrs.read(files.dicom(tmp_path, marked((3, 4, 6), (0, 3, 1)), heights=[16, -16, 0]))
    assert scan.shape == (6, 4, 3, 512)
    assert marker_ras(scan) == pytest.approx((CENTRE + [-15, 18, 16] @ AXES) * TO_RAS, abs=1e-4)
    assert scan.excited[:3, :3] == pytest.approx(TO_RAS[:, None] * AXES.T * [30, 20, 15], abs=1e-5)


def test_a_dicom_grid_with_a_slice_missing_is_refused(tmp_path):
    with pytest.raises(mrs.InputError, match="missing"):
        mrs.read(files.dicom(tmp_path, marked((3, 2, 2), 0), heights=[0, 15, 45]))


@pytest.mark.parametrize("sign", [np.conj, np.copy])
def test_dicom_in_the_frequency_domain(sign, tmp_path):
    spectrum = sign(np.fft.fftshift(np.fft.fft(FID))[::-1])
    path = files.dicom(tmp_path, spectrum[ONE], SignalDomainColumns="FREQUENCY")
    assert_holds(mrs.read(path), FID)


def test_dicom_keeps_a_centre_that_is_not_water(tmp_path):
    path = files.dicom(tmp_path, files.signal(centre=3)[ONE], ChemicalShiftReference=3)
    assert files.tallest_ppm(mrs.read(path)) == pytest.approx(files.NAA, abs=0.04)


def test_philips_dicom_splits_off_its_water_frame(tmp_path):
    frames = np.array([FID, WATER / 100])[:, None, None]
    scan = mrs.read(files.dicom(tmp_path, frames, WaterReferencedPhaseCorrection="YES"))
    assert (scan.dims, scan.water.dims) == ((), ())
    assert_holds(scan, FID)
    assert_holds(scan.water, WATER / 100)


def test_edited_philips_dicom_is_sorted_by_its_flags(tmp_path):
    frames = np.array([WATER, FID, 2 * FID, 2 * FID, FID])[:, None, None]
    flags = [(1, 0), (0, 0), (0, 1), (0, 1), (0, 0)]
    items = [item([(0x20051304, "IS", mix), (0x20051598, "IS", on)]) for mix, on in flags]
    path = files.dicom(
        tmp_path, frames, private=[(0x20051597, "CS", "Y"), (0x2005140F, "SQ", items)]
    )
    scan = mrs.read(path, select={"edit": 1})
    assert scan.shape == (1, 1, 1, 2, 512)
    assert_holds(scan, 2 * FID)
    assert_holds(scan.water, WATER)


@pytest.mark.parametrize("write", [files.dicom, files.siemens_dicom])
def test_a_folder_of_transients_is_one_scan_in_the_order_of_acquisition(write, tmp_path):
    for name, number, fid in ("a", 10, 3 * FID), ("b", 9, 2 * FID), ("c", 1, WATER), ("d", 2, FID):
        write(tmp_path, fid[ONE], name=name, InstanceNumber=number)
    (tmp_path / "notes.txt").write_text("scanned twice")
    scan = mrs.read(tmp_path)
    assert scan.dims == ("dyn",)
    assert_holds(scan, np.outer([1, 2, 3], FID))
    assert_holds(scan.water, WATER)


def test_series_and_echo_times_in_a_folder_are_never_mixed(tmp_path):
    files.dicom(tmp_path, name="a", SeriesNumber=5)
    files.dicom(tmp_path, name="b", SeriesNumber=6)
    files.dicom(tmp_path, name="c", SeriesNumber=6, InstanceNumber=2, echo_ms=135)
    with pytest.raises(UnstatedError, match=r"one of 5, 6.1, 6.2.*--select\) series=") as raised:
        mrs.read(tmp_path)
    assert raised.value.questions == {"select.series": ("5", "6.1", "6.2")}
    assert mrs.read(tmp_path, select={"series": 5}).echo_time == 0.03
    assert mrs.read(tmp_path, select={"series": "6.2"}).echo_time == 0.135


def test_files_of_one_series_keep_their_own_boxes(tmp_path):
    moved = [item(SlabThickness=20, SlabOrientation=axis, MidSlabPosition=-CENTRE) for axis in AXES]
    for number, more in enumerate([{}, {"VolumeLocalizationSequence": moved}, {}]):
        files.dicom(tmp_path, name=str(number), InstanceNumber=number, **more)
    first, second = (mrs.read(tmp_path, select={"series": name}) for name in ("5.1", "5.2"))
    assert (first.dims, second.dims) == (("dyn",), ())
    assert second.affine[:3, 3] == pytest.approx(-first.affine[:3, 3])


def test_transients_of_an_edited_sequence_are_not_offered_for_averaging(tmp_path):
    for number in 1, 2:
        files.siemens_dicom(tmp_path, name=str(number), InstanceNumber=number, sequence="mpress")
    assert mrs.read(tmp_path).dims == ("user_0",)
    assert mrs.read(files.twix(tmp_path, sequence="svs_edit")).dims == ("coil", "user_0")


def test_frames_of_a_grid_with_no_positions_are_not_offered_for_averaging(tmp_path):
    path = files.dicom(tmp_path, marked((3, 2, 2), 0), PerFrameFunctionalGroupsSequence=[])
    scan = mrs.read(path)
    assert (scan.shape, scan.dims, scan.affine) == ((2, 2, 3, 512), (), None)


def test_a_zip_of_transients_is_one_scan(tmp_path):
    with ZipFile(tmp_path / "series.zip", "w") as archive:
        for number in 1, 2:
            archive.write(files.dicom(tmp_path, InstanceNumber=number), f"series/{number}")
    assert mrs.read(tmp_path / "series.zip").shape == (1, 1, 1, 2, 512)


def test_a_short_transient_in_a_folder_is_named(tmp_path):
    files.dicom(tmp_path, name="first")
    short = files.dicom(tmp_path, name="second", InstanceNumber=2)
    short.write_bytes(short.read_bytes()[:-800])
    with pytest.raises(mrs.InputError, match="second: cut short: expected 4096 bytes"):
        mrs.read(tmp_path)


def test_a_fault_in_another_series_does_not_block_the_chosen_one(tmp_path):
    files.dicom(tmp_path, name="a")
    files.dicom(tmp_path, name="b", SeriesNumber=6, DataRepresentation="REAL")
    assert_holds(mrs.read(tmp_path, select={"series": 5}), FID)
    with pytest.raises(mrs.InputError, match="b: holds no complex signal"):
        mrs.read(tmp_path, select={"series": 6})


@pytest.mark.parametrize("write", [files.dicom, files.siemens_dicom, files.philips_dicom])
def test_anonymised_values_and_side_files_do_not_block_the_scan(write, tmp_path):
    path = write(tmp_path, StudyDate="20240506", SeriesNumber=987654, RepetitionTime="2000.125")
    raw = path.read_bytes()
    for value in b"20240506", files.BORN.encode(), b"987654", b"2000.125":
        raw = raw.replace(value, b"*" * len(value))
    path.write_bytes(raw)
    (tmp_path / "DICOMDIR").write_bytes(bytes(128) + b"DICM\2\0\0\0UL\4\0\xff")
    (tmp_path / "._scan.dcm").write_bytes(files.MACOS_TWIN)
    assert_holds(mrs.read(tmp_path), FID)
    assert_holds(mrs.read(tmp_path / "DICOMDIR"), FID)


def test_a_processed_spectrum_is_never_taken_for_a_transient(tmp_path):
    files.philips_dicom(tmp_path, np.fft.fft(FID), SignalDomainColumns="FREQUENCY").rename(
        tmp_path / "a"
    )
    files.philips_dicom(tmp_path)
    assert_holds(mrs.read(tmp_path, select={"series": "5.1"}), FID)
    for path in (
        tmp_path / "a",
        files.siemens_dicom(tmp_path, csa={"SignalDomainColumns": "FREQUENCY"}),
    ):
        with pytest.raises(mrs.InputError, match="export the time domain"):
            mrs.read(path)
