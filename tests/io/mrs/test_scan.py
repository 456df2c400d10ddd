"""What every reader ends in: positions, stated values, water files and checks of the signal."""

from dataclasses import replace

import numpy as np
import pytest

import napari_mrs as mrs
import spectra_files as files
from napari_mrs.errors import UnstatedError
from spectra_files import (
    AXES,
    CENTRE,
    DWELL,
    FID,
    MHZ,
    STATED,
    TO_RAS,
    WATER,
    assert_text_holds,
    box_size,
    marked,
    marker_ras,
)


@pytest.mark.parametrize(
    ("write", "size"),
    [
        (files.rda, [30, 20, 15]),
        (files.xa_dicom, [30, 20, 15]),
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


@pytest.mark.parametrize("write", [files.lcmodel, files.columns])
def test_a_fid_cut_at_a_line_end_is_refused_while_the_cut_matters(write, tmp_path):
    for points in 40, 104, 228:
        with pytest.raises(mrs.InputError, match=f"cut short.* after {points} points"):
            mrs.read(write(tmp_path, FID[:points]), **STATED)
    noisy = FID + np.random.default_rng(0).normal(0, 300, 1024).view(complex)
    for fid in FID[:444], noisy[:444], FID[:128], FID[:200]:  # died away, or of a usual length
        assert_text_holds(mrs.read(write(tmp_path, fid), **STATED), fid)


@pytest.mark.parametrize("write", [files.lcmodel, files.columns])
def test_voxels_in_a_row_are_not_one_long_fid(write, tmp_path):
    with pytest.raises(mrs.InputError, match="starts again after 512 points"):
        mrs.read(write(tmp_path, np.concatenate([FID / 10, FID])), **STATED)


def test_missing_values_are_asked_for_and_never_guessed(tmp_path):
    path = files.lcmodel(tmp_path, header="")
    with pytest.raises(UnstatedError, match=r"scan\.RAW.*--mhz.*--dwell") as raised:
        mrs.read(path)
    assert raised.value.questions == {"mhz": (), "dwell": ()}
    with pytest.raises(UnstatedError) as raised:
        mrs.read(path, mhz=MHZ)
    assert raised.value.questions == {"dwell": ()}
    scan = mrs.read(path, mhz=MHZ, dwell=DWELL, echo_time=0.02)
    assert (scan.mhz, scan.dwell, scan.echo_time) == (MHZ, DWELL, 0.02)


def test_a_header_value_that_no_scan_could_have_is_asked_for(tmp_path):
    path = files.jmrui(tmp_path, TransmitterFrequency=0)
    with pytest.raises(UnstatedError, match="mhz"):
        mrs.read(path)
    assert mrs.read(path, mhz=MHZ).mhz == MHZ


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("echo_time", 30),
        ("mhz", 123_200_000),
        ("mhz", 3),
        ("mhz", "high"),
        ("dwell", 0.5),
        ("dwell", 2000),
        ("dwell", float("nan")),
    ],
)
def test_a_value_in_another_unit_is_refused(name, value, tmp_path):
    with pytest.raises(mrs.InputError, match=f"{name} must be the .* such as .*; got"):
        mrs.read(files.columns(tmp_path), **{name: value})


@pytest.mark.parametrize("write", [files.nifti, files.rda, files.dicom, files.varian, files.pfile])
@pytest.mark.parametrize("stated", [{"mhz": 63.9}, {"dwell": 0.001}, {"echo_time": 0.135}])
def test_a_value_that_contradicts_the_file_is_refused(write, stated, tmp_path):
    with pytest.raises(mrs.InputError, match=r"is stated as .* but the file gives"):
        mrs.read(write(tmp_path), **stated)


def test_a_rounded_value_yields_to_the_file(tmp_path):
    assert mrs.read(files.rda(tmp_path), mhz=123).mhz == MHZ


def test_a_bare_water_file_borrows_the_values_of_its_scan(tmp_path):
    scan = mrs.read(files.rda(tmp_path), water=files.lcmodel(tmp_path, WATER, header=""))
    assert (scan.water.mhz, scan.water.dwell) == (scan.mhz, scan.dwell)


def test_a_water_file_that_cannot_serve_is_named(tmp_path):
    scan = files.rda(tmp_path)
    for water, reason in [
        (tmp_path / "gone.rda", "gone.rda: no such file"),
        (files.jcamp(tmp_path), "scan.jdx: a water reference must be a FID"),
        (files.nifti(tmp_path, files.marked((2, 2, 1), 0)), "2 × 2 × 1 voxels"),
    ]:
        with pytest.raises(mrs.InputError, match=reason):
            mrs.read(scan, water=water)


@pytest.mark.parametrize(
    ("factor", "size", "shift", "reason"),
    [
        (1.037, 1, 0, r"is at \S+ MHz, but the scan at"),
        (1, 0.9, 0, "has 1 × 1 × 1 voxels of .* but the scan"),
        (1, 1, 40, "lies 40 mm from the scan"),
    ],
)
def test_the_water_of_another_voxel_is_refused(factor, size, shift, reason, tmp_path):
    scan = mrs.read(path := files.rda(tmp_path))
    affine = scan.affine @ np.diag([size, size, size, 1])
    affine[0, 3] += shift
    other = mrs.save(replace(scan, mhz=factor * MHZ, affine=affine), tmp_path / "other.nii")
    with pytest.raises(mrs.InputError, match=reason):
        mrs.read(path, water=other)
    assert mrs.read(path, water=mrs.save(scan, tmp_path / "same.nii")).water


def test_a_whole_scan_given_as_water_lends_its_reference(tmp_path):
    scan = mrs.read(files.rda(tmp_path), water=files.pfile(tmp_path))
    assert files.tallest_ppm(scan.water) == pytest.approx(4.65)


@pytest.mark.parametrize(
    ("write", "changes", "name", "both"),
    [
        (files.nifti, {"SpectralWidth": 4000}, "dwell", r"pixdim\[4\].*SpectralWidth"),
        (files.nifti, {"ImagingFrequency": 63.9}, "mhz", "SpectrometerFreq.*ImagingFreq"),
        (files.nifti, {"MagneticFieldStrength": 7}, "mhz", "SpectrometerFreq.*Strength of 7 T"),
        (files.rda, {"MagneticFieldStrength": 1.5}, "mhz", "MRFrequency.*MagneticFieldStrength"),
        (files.sdat, {"dim1_step": 0.001}, "dwell", "sample_frequency.*dim1_step"),
        (files.sdat, {"spectrum_echo_time": 144}, "echo_time", "echo_time.*spectrum_echo_time"),
        (files.dicom, {"EchoTime": 135}, "echo_time", "EffectiveEchoTime.* EchoTime"),
        (files.dicom, {"MagneticFieldStrength": 1.5}, "mhz", "TransmitterFrequency.*Strength"),
        (files.xa_dicom, {"SpectralWidth": 1200}, "dwell", "SpectralWidth.*alDwellTime"),
        (files.siemens_dicom, {"csa": {"EchoTime": 135.0}}, "echo_time", "EchoTime.*alTE"),
        (files.philips_dicom, {"EchoTime": 144}, "echo_time", "2005,1310.*EchoTime"),
        (files.twix, {"flMagneticFieldStrength": 1.5}, "mhz", "Frequency.*FieldStrength"),
        (files.pfile, {"rhe_magstrength": 15_000}, "mhz", "Frequency.*Strength of 1.5 T"),
        (files.topspin, {"SW": 8}, "dwell", "SW_h.*SW"),
        (files.paravision, {"SW_h": 5000}, "dwell", "PVM_SpecSWH.*SW_h"),
        (files.varian, {"at": 1}, "dwell", "sw.*at"),
        (files.jmrui, {"MagneticField": 1.5}, "mhz", "TransmitterFrequency.*MagneticField"),
    ],
)
def test_two_values_of_one_quantity_are_a_question(write, changes, name, both, tmp_path):
    path = write(tmp_path, **changes)
    with pytest.raises(UnstatedError, match=both) as raised:
        mrs.read(path)
    assert raised.value.questions == {name: ()}
    right = {**STATED, "echo_time": 0.03}[name]
    assert getattr(mrs.read(path, **{name: right}), name) == pytest.approx(right)


@pytest.mark.parametrize(
    ("write", "changes"),
    [
        (files.rda, {"MagneticFieldStrength": 3}),
        (files.rda, {"MagneticFieldStrength": 0}),
        (files.nifti, {"SpectralWidth": 2000.4, "DwellTime": DWELL / 2}),
        (files.sdat, {"dim1_step": 0.0005000000237, "spectrum_echo_time": -1, "dim1_pnts": 2048}),
        (files.dicom, {"EchoTime": 0, "MagneticFieldStrength": 30_000}),
        (files.siemens_dicom, {"plan": files.protocol(**{"sRXSPEC.alDwellTime[0]": 500_000})}),
    ],
)
def test_a_nominal_value_or_a_placeholder_is_no_contradiction(write, changes, tmp_path):
    scan = mrs.read(write(tmp_path, **changes))
    assert (scan.mhz, scan.dwell, scan.echo_time) == pytest.approx((MHZ, DWELL, 0.03))


def test_a_sidecar_adds_to_nifti_mrs_and_must_agree_with_it(tmp_path):
    path = files.nifti(tmp_path, EchoTime=None)
    for text, seconds in ('{"EchoTime": 0.144}', 0.144), ('{"EchoTime": 0.1', None):
        path.with_suffix(".json").write_text(text)
        assert mrs.read(path).echo_time == seconds
    path.with_suffix(".json").write_text('{"EchoTime": 0.144}')
    with pytest.raises(UnstatedError, match=r"EchoTime gives 0\.03 s, but the sidecar's EchoTime"):
        mrs.read(files.nifti(tmp_path))


@pytest.mark.parametrize(
    ("write", "changes"),
    [
        (files.lcmodel, {"header": f" $SEQPAR ECHOT=0.14, HZPPPM={MHZ}, DELTAT=5e-4 $END\n"}),
        (files.nifti, {"EchoTime": 0.000135}),
        (files.nifti, {"EchoTime": 135}),
        (files.nifti, {"EchoTime": "n/a"}),
        (files.nifti, {"EchoTime": 0.008, "SequenceName": "svs_slaser_dkd"}),
        (files.rda, {"TE": 0.135}),
        (files.rda, {"TE": "***"}),
        (files.sdat, {"echo_time": 0}),
        (files.dicom, {"echo_ms": 0}),
    ],
)
def test_an_implausible_echo_time_yields_to_the_users(write, changes, tmp_path):
    path = write(tmp_path, **changes)
    assert mrs.read(path).echo_time is None
    assert mrs.read(path, echo_time=0.135).echo_time == 0.135


def test_the_three_echoes_of_a_semi_laser_add_up(tmp_path):
    echoes, name = {"alTE[0]": 30_000, "alTE[1]": 60_000, "alTE[2]": 45_000}, "svs_slaser_dkd"
    dicom = files.siemens_dicom(tmp_path, plan=files.protocol(sequence=name, **echoes))
    twix = files.twix(tmp_path, sequence=name, plan=echoes | {"sSpecPara.lAutoRefScanMode": 1})
    assert [mrs.read(path).echo_time for path in (dicom, twix)] == pytest.approx([0.135] * 2)


def test_the_field_tells_a_nucleus_that_is_not_named(tmp_path):
    path = files.pfile(tmp_path, rhe_magstrength=30_000, rhr_rh_ps_mps_freq=337_900_000)
    assert (mrs.read(path).nucleus, mrs.read(path).centre_ppm) == ("23NA", 0)


@pytest.mark.parametrize(
    ("write", "changes"),
    [
        (files.rda, {"TR": "x", "TM": "", "SeriesNumber": "***", "SeriesDate": "***"}),
        (files.rda, {"Nucleus": "H", "VOINormalTra": None, "CSIMatrixSize[2]": None}),
        (files.sdat, {"repetition_time": "?", "dim3_pnts": None, "ap_size": None, "nucleus": None}),
        (files.nifti, {"ProcessingApplied": {"Method": "ECC"}, "kSpace": False, "VOI": "none"}),
        (files.nifti, {"ProcessingApplied": ["ECC"], "kSpace": ["false"] * 3, "RxOffset": "n/a"}),
        (files.nifti, {"SpectrometerFrequency": None, "TransmitterFrequency": MHZ}),
        (files.nifti, {"ResonantNucleus": "proton", "EditCondition": [], "SequenceName": 5}),
        (files.twix, {"PatientName": None, "PatientBirthDay": None, "InstitutionAddress": None}),
        (files.varian, {"tr": '"x"'}),
    ],
)
def test_what_the_job_does_not_need_never_blocks_it(write, changes, tmp_path):
    files.assert_holds(mrs.read(write(tmp_path, **changes)), FID)
