"""Positions, grids, water frames and quirks of the scanners' own formats."""

from zipfile import ZipFile

import numpy as np
import pytest

import napari_mrs as mrs
import spectra_files as files
from napari_mrs.errors import UnstatedError
from napari_mrs.io.mrs.bruker_filter import filter_delay
from napari_mrs.io.mrs.header_text import Fields
from spectra_files import AXES, CENTRE, FID, TO_RAS, WATER, item, marked, marker_ras

ONE = (None, None, None)


def box_size(affine):
    return np.linalg.norm(affine[:3, :3], axis=0)


def assert_holds(scan, fid):
    np.testing.assert_allclose(scan.fid, np.broadcast_to(fid, scan.shape), rtol=1e-5, atol=0.02)


@pytest.mark.parametrize(
    ("write", "size"),
    [
        (files.rda, [10, 12, 15]),
        (files.sdat, [20, 25, 30]),
        (files.philips_dicom, [20, 25, 30]),
        (files.dicom, [30, 20, 15]),
        (files.siemens_dicom, [30, 20, 15]),
        (files.twix, [30, 20, 15]),
        (files.pfile, [30, 20, 15]),
    ],
)
def test_a_single_voxel_lies_where_it_was_planned(write, size, tmp_path):
    scan = mrs.read(write(tmp_path))
    assert scan.affine[:3, 3] == pytest.approx(CENTRE * TO_RAS, abs=1e-3)
    assert scan.grid.spacing == pytest.approx(size, abs=1e-3)
    assert scan.echo_time == pytest.approx(0.03)
    assert scan.excited is None


@pytest.mark.parametrize("write", [files.rda, files.siemens_dicom])
@pytest.mark.parametrize("slices", [1, 3])
def test_a_siemens_grid_puts_its_marker_in_place(write, slices, tmp_path):
    scan = mrs.read(write(tmp_path, marked((slices, 4, 6), (slices - 1, 3, 1))))
    assert scan.shape == (6, 4, slices, 512)
    offset = np.array([10 * (1 - 2.5), 12 * (3 - 1.5), 15 * (slices - 1) / 2])
    assert marker_ras(scan) == pytest.approx((CENTRE + offset @ AXES) * TO_RAS, abs=1e-4)
    assert scan.excited[:3, 3] == pytest.approx(CENTRE * TO_RAS)
    assert box_size(scan.excited) == pytest.approx([30, 20, 15])


@pytest.mark.parametrize("flip", [1, -1])
def test_an_rda_grid_equals_spec2nii(flip, tmp_path):
    from spec2nii.Siemens.rda import convert_rda

    row = {f"RowVector[{k}]": flip * AXES[0, k] for k in range(3)}
    path = files.rda(tmp_path, marked((3, 4, 6), (0, 3, 1)), **row)
    (peer,), _ = convert_rda(path, None, False)
    np.testing.assert_allclose(mrs.read(path).fid, peer[:])
    np.testing.assert_allclose(mrs.read(path).affine, peer.voxToWorldMat, atol=1e-4)


def test_the_excited_box_of_a_real_rda_is_its_voxel(data, tmp_path):
    real = data / "spectra/siemens/SVS_30.rda"
    raw = real.read_bytes().replace(b"CSIMatrixSize[0]: 1", b"CSIMatrixSize[0]: 2")
    (tmp_path / "two.rda").write_bytes(raw + raw[-16 * 1024 :])
    box, voxel = mrs.read(tmp_path / "two.rda").excited, mrs.read(real).affine
    np.testing.assert_allclose(np.abs(np.linalg.inv(voxel) @ box), np.eye(4), atol=1e-4)


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("\r\n", "\n"),
        lambda text: text.replace("TR:", "\r\nTR:"),
        lambda text: text + "\r\n",
        lambda text: text.replace("TM: 0.0\r\n", ""),
        lambda text: text.replace(".", ","),
        lambda text: text.replace("Zyx", "Müß\x85"),
    ],
    ids=["LF", "blank line", "blank last line", "no TM", "decimal commas", "Latin-1"],
)
def test_rda_headers_as_sites_write_them(edit, tmp_path):
    clean, scan = mrs.read(files.rda(tmp_path)), mrs.read(files.rda(tmp_path, edit=edit))
    assert (scan.mhz, scan.dwell, scan.echo_time) == (clean.mhz, clean.dwell, clean.echo_time)
    np.testing.assert_array_equal(scan.fid, clean.fid)
    np.testing.assert_array_equal(scan.affine, clean.affine)


@pytest.mark.parametrize("missing", [1, 16, 4096])
def test_a_short_rda_gives_both_sizes(missing, tmp_path):
    path = files.rda(tmp_path)
    path.write_bytes(path.read_bytes()[:-missing])
    with pytest.raises(mrs.InputError, match=f"expected 8192 bytes.*found {8192 - missing}"):
        mrs.read(path)


@pytest.mark.parametrize("suffixes", [(".sdat", ".spar"), (".SDAT", ".spar"), (".sdat", ".Spar")])
def test_either_philips_file_finds_its_partner_in_any_case(suffixes, tmp_path):
    path = files.sdat(tmp_path, suffixes=suffixes)
    assert_holds(mrs.read(path), FID)
    assert_holds(mrs.read(path.with_suffix(suffixes[1])), FID)


def test_a_spar_cut_short_is_refused(tmp_path):
    spar = files.sdat(tmp_path).with_suffix(".SPAR")
    text = spar.read_text()
    for end in range(20, text.index("dim1_pnts"), 7):
        spar.write_text(text[:end])
        with pytest.raises(mrs.InputError, match="cut short"):
            mrs.read(spar)


def test_an_oblique_philips_voxel_equals_spec2nii(tmp_path):
    from spec2nii.Philips.philips import read_sdat_spar_pair

    path = files.sdat(tmp_path)
    (peer,), _ = read_sdat_spar_pair(path, path.with_suffix(".SPAR"), tags=[])
    np.testing.assert_allclose(mrs.read(path).affine, peer.voxToWorldMat, atol=1e-4)
    dicom = mrs.read(files.philips_dicom(tmp_path)).affine
    np.testing.assert_allclose(dicom * [-1, -1, 1, 1], peer.voxToWorldMat, atol=1e-4)


def test_a_philips_grid_is_a_grid_and_not_repeats(tmp_path):
    scan = mrs.read(files.sdat_grid(tmp_path, marked((2, 4, 6), (1, 3, 1))))
    assert (scan.shape, scan.dims) == ((6, 4, 2, 512), ())
    assert marker_ras(scan) == pytest.approx((CENTRE + np.array([-15, 15, 9])) * TO_RAS)
    assert box_size(scan.excited) == pytest.approx([20, 25, 30])


def test_a_philips_grid_of_unknown_order_gets_no_position(tmp_path):
    path = files.sdat_grid(tmp_path, marked((1, 4, 6), 0), phase_encoding_direction='"sag"')
    assert mrs.read(path).affine is None


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"dim2_direction": "kx"}, "k-space"),
        ({"dim2_pnts": 5}, "5 × 4 × 1; found 24"),
        ({"spec_col_extension": "[ppm]"}, "frequency domain"),
    ],
)
def test_philips_grids_that_cannot_be_read(changes, reason, tmp_path):
    with pytest.raises(mrs.InputError, match=reason):
        mrs.read(files.sdat_grid(tmp_path, marked((1, 4, 6), 0), **changes))


def test_water_and_empty_rows_are_never_among_the_transients(tmp_path):
    scan = mrs.read(files.sdat(tmp_path, np.array([WATER, FID, FID, 0 * FID, WATER, FID])))
    assert (scan.shape[3], scan.water.shape[3]) == (3, 2)
    assert_holds(scan, FID)
    assert_holds(scan.water, WATER)


@pytest.mark.parametrize("odd", [FID / 100, files.signal([(1.3, 50)]), FID + WATER / 100])
def test_a_spoiled_transient_is_not_taken_for_water(odd, tmp_path):
    scan = mrs.read(files.sdat(tmp_path, np.array([FID, odd, FID, FID])))
    assert (scan.shape[3], scan.water) == (4, None)


def test_edited_philips_rows_are_kept_apart(tmp_path):
    path = files.sdat(tmp_path, np.array([FID, 2 * FID] * 3), scan_id="MEGA-PRESS 68")
    assert mrs.read(path).dims == ("dyn", "edit")
    assert_holds(mrs.read(path, select={"edit": 1}), 2 * FID)
    assert mrs.read(files.sdat(tmp_path, np.array([FID] * 4), scan_id="unedited")).dims == ("dyn",)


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
    with pytest.raises(UnstatedError, match="--select series=5") as raised:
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


def test_twix_takes_the_last_measurement_from_the_top_of_the_echo(tmp_path):
    scan = mrs.read(files.twix(tmp_path, early=14))
    assert (scan.dims, scan.shape[3:]) == (("coil", "dyn"), (2, 3, 512))
    assert_holds(scan, FID)


def test_twix_echoes_are_an_edit_dimension(tmp_path):
    assert mrs.read(files.twix(tmp_path, loop=4)).dims == ("coil", "edit")


def test_twix_mrsi_is_refused_with_a_way_in(tmp_path):
    with pytest.raises(mrs.InputError, match=r"twix MRSI.*DICOM or RDA"):
        mrs.read(files.twix(tmp_path, matrix=8))


def test_a_pfile_splits_off_its_water(tmp_path):
    scan = mrs.read(files.pfile(tmp_path))
    assert (scan.dims, scan.shape[3:5], scan.water.shape[3:5]) == (("coil", "dyn"), (2, 4), (2, 2))
    assert files.tallest_ppm(scan.water) == pytest.approx(4.65)


def test_a_pfile_grid_is_reconstructed_but_not_placed(tmp_path):
    grid = {"rhr_rh_file_contents": 1, "rhr_xcsi": 4, "rhr_ycsi": 4, "rhr_zcsi": 1}
    grid |= {"rhi_scanspacing": 10}
    scan = mrs.read(files.pfile(tmp_path, np.tile(FID, (1, 16, 1)), **grid))
    assert (scan.shape, scan.affine) == ((4, 4, 1, 512), None)
    assert np.argwhere(np.abs(scan.fid[..., 0]) > 1).tolist() == [[2, 2, 0]]
    assert files.tallest_ppm(scan) == pytest.approx(files.NAA, abs=0.04)


@pytest.mark.parametrize("changes", [{"rhi_psdname": b"fse"}, {"rhr_rh_rdbm_rev": 55}])
def test_an_unknown_pfile_is_named_with_a_way_in(changes, tmp_path):
    with pytest.raises(mrs.InputError, match=r"GE P-file.*export it as DICOM"):
        mrs.read(files.pfile(tmp_path, **changes))


def test_varian_takes_its_echo_time_from_te_and_sorts_coils(tmp_path):
    assert mrs.read(files.varian(tmp_path, te=0.00275).parent).echo_time == 0.00275
    blocks = np.outer([1, 2, 3, 4, 5, 6], FID)
    path = files.varian(tmp_path, blocks, rcvrs='"yny"', array='"te"', te="0.02 0.04 0.06")
    scan = mrs.read(path, select={"user_0": 1})
    assert (scan.dims, scan.echo_time) == (("coil",), 0.04)
    assert_holds(scan, blocks[2:4])


def test_paravision_brings_its_reference_scan(tmp_path):
    scan = mrs.read(files.paravision(tmp_path).parent)
    assert (scan.dims, scan.echo_time) == (("dyn",), 0.03)
    assert files.tallest_ppm(scan.water) == pytest.approx(4.65)


def test_the_delays_of_old_bruker_firmware_equal_nmrglue():
    from nmrglue.fileio.bruker import bruker_dsp_table

    for firmware, delays in bruker_dsp_table.items():
        for decimation, delay in delays.items():
            fields = Fields.from_lines(f"DSPFVS: {firmware}\nDECIM: {decimation}")
            assert filter_delay(fields) == pytest.approx(delay, abs=1e-3)


def test_bruker_parameters_cut_short_are_refused(tmp_path):
    acqus = files.topspin(tmp_path).with_name("acqus")
    acqus.write_text(acqus.read_text().partition("H>")[0])
    with pytest.raises(mrs.InputError, match="acqus is cut short"):
        mrs.read(acqus.parent)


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


def test_an_edited_pfile_keeps_its_conditions_apart(tmp_path):
    frames = np.array([[WATER, FID, FID, 0 * FID, WATER, 2 * FID, 2 * FID]])
    layout = {"nechoes": 2, "navs": 1, "nframes": 3, "da_xres": 512, "da_yres": 4}
    layout |= {"user4": 2, "user19": 1}
    changes = {f"rhr_rh_{key}": value for key, value in layout.items()}
    path = files.pfile(tmp_path, frames, rhi_psdname=b"gaba", rhi_numecho=2, **changes)
    assert mrs.read(path).dims == ("dyn", "edit")
    scan = mrs.read(path, select={"edit": "OFF"})
    np.testing.assert_allclose(scan.fid[0, 0, 0], [200 * FID] * 2, atol=2)
    assert scan.water.dims == ()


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


@pytest.mark.parametrize("key", ["t1_measurement_enable", "t2_measurement_enable"])
def test_a_philips_relaxation_series_is_not_offered_for_averaging(key, tmp_path):
    path = files.sdat(tmp_path, np.array([FID, FID / 2]), **{key: '"yes"'})
    assert mrs.read(path).dims == ("user_0",)


@pytest.mark.parametrize("key", ["si_{}_off_angulation", "si_{}_angulation"])
def test_a_philips_grid_turns_as_its_box_does(key, tmp_path):
    axes = ("lr", "ap", "cc")
    angles = {f"si_{axis}_off_angulation": None for axis in axes}
    angles |= dict(zip(map(key.format, axes), (12, -7, 20), strict=True))
    scan = mrs.read(files.sdat_grid(tmp_path, marked((1, 4, 6), 0), **angles))
    box = scan.excited[:3, :3] / box_size(scan.excited)
    np.testing.assert_allclose(scan.affine[:3, :3] / scan.grid.spacing, box * [-1, -1, 1])
