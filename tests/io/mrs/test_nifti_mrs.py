"""NIfTI-MRS in and out, against nibabel and the standard's validator."""

import struct
import tracemalloc
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from nifti_mrs.nifti_mrs import NIFTI_MRS
from nifti_mrs.validator import validate_nifti_mrs
from scipy.spatial.transform import Rotation

import napari_mrs as mrs
import spectra_files as files
from napari_mrs.errors import UnstatedError
from napari_mrs.io.mrs import nifti_mrs
from spectra_files import DWELL, FID, MHZ


def noise(*shape):
    return np.random.default_rng(0).normal(size=(*shape, 2)).astype("f4").view("c8")[..., 0]


def saved(spectra, path):
    nifti_mrs.write(spectra, path)
    validate_nifti_mrs(NIFTI_MRS(path))
    return mrs.read(path)


def resaved(path, change):
    image = nib.load(path, mmap=False)
    image = type(image)(np.asarray(image.dataobj), None, image.header)
    change(image)
    image.to_filename(path)
    return path


@pytest.mark.parametrize("kind", [nib.Nifti1Image, nib.Nifti2Image])
@pytest.mark.parametrize("block_bytes", [1, 2000, 20_000, 2**23])
def test_signal_equals_nibabel_whatever_the_block(kind, block_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(nifti_mrs, "_BLOCK_BYTES", block_bytes)
    fid = noise(3, 4, 2, 2, 5, 3, 21)
    scan = mrs.read(files.nifti(tmp_path, fid, "scan.nii.gz", kind))
    np.testing.assert_array_equal(scan.fid, fid)
    assert scan.dims == ("coil", "dyn", "indirect_0")
    assert scan.fid.flags.c_contiguous


@pytest.mark.parametrize("kind", [nib.Nifti1Image, nib.Nifti2Image])
@pytest.mark.parametrize("form", ["qform", "sform"])
def test_position_equals_nibabel(kind, form, tmp_path):
    half_turns = Rotation.from_rotvec(np.pi * np.array([[1, 0, 0], [0, 0.6, 0.8]]))
    for index, turn in enumerate([*half_turns, *Rotation.random(8, 0)]):
        affine = nib.affines.from_matvec(turn.as_matrix() * [5, 6, 7 * (-1) ** index], [1, 2, 3])

        def place(image, affine=affine):
            image.set_qform(None, 0)
            getattr(image, f"set_{form}")(affine, 1)

        path = resaved(files.nifti(tmp_path, noise(2, 2, 1, 8), kind=kind), place)
        np.testing.assert_allclose(mrs.read(path).affine, affine, atol=5e-3)
        np.testing.assert_allclose(mrs.read(path).affine, nib.load(path).affine, atol=5e-3)


def test_big_endian(tmp_path):
    image = nib.load(files.nifti(tmp_path, noise(2, 3, 1, 8)))
    swapped = nib.Nifti2Image(np.asarray(image.dataobj), None, image.header.as_byteswapped())
    swapped.header.extensions[:] = image.header.extensions
    swapped.to_filename(tmp_path / "big.nii")
    np.testing.assert_array_equal(mrs.read(tmp_path / "big.nii").fid, noise(2, 3, 1, 8))


@pytest.mark.parametrize(("unit", "scale"), [("unknown", 1), ("msec", 1e3), ("usec", 1e6)])
def test_units_of_time_and_space(unit, scale, tmp_path):
    def change(image):
        image.header.set_xyzt_units("meter", unit)
        image.header["pixdim"][1:5] = 0.01, 0.01, 0.01, DWELL * scale

    scan = mrs.read(resaved(files.nifti(tmp_path), change))
    assert (scan.dwell, scan.grid.spacing[0]) == pytest.approx((DWELL, 10))


def test_a_grid_with_no_form_has_no_position(tmp_path):
    path = resaved(files.nifti(tmp_path, noise(2, 2, 1, 8)), lambda image: image.set_qform(None, 0))
    assert mrs.read(path).affine is None


@pytest.mark.parametrize(
    ("meta", "centre"),
    [
        ({"SpecFreqChemShift": 4.7, "RxOffset": -2}, 2.7),
        ({"RxOffset": 1, "SpecFreqChemShift": None}, 5.65),
        ({"ResonantNucleus": ["31P"]}, 0),
    ],
)
def test_centre(meta, centre, tmp_path):
    assert mrs.read(files.nifti(tmp_path, **meta)).centre_ppm == pytest.approx(centre)


def test_kspace_is_refused(tmp_path):
    with pytest.raises(mrs.InputError, match="k-space"):
        mrs.read(files.nifti(tmp_path, kSpace=[True, True, False]))


def test_dynamics_that_alternate_conditions_are_not_offered_for_averaging(tmp_path):
    meta = {"dim_5": "DIM_DYN", "dim_5_header": {"EditCondition": ["ON", "OFF"]}}
    assert mrs.read(files.nifti(tmp_path, noise(1, 1, 1, 2, 8), **meta)).dims == ("user_0",)


def test_a_header_that_claims_to_be_huge_is_refused(tmp_path):
    path = files.nifti(tmp_path)
    raw = bytearray(path.read_bytes())
    for side, reason in (10_000, "the limit is"), (500, "cut short"):
        struct.pack_into("<2q", raw, 24, side, side)
        path.write_bytes(raw)
        with pytest.raises(mrs.InputError, match=reason):
            mrs.read(path)


def test_a_complex_image_is_not_taken_for_spectra(tmp_path):
    path = files.dcm2niix(tmp_path)
    path.with_suffix(".json").write_text('{"RepetitionTime": 2}')
    assert not nifti_mrs.recognises(path)


def test_dcm2niix_opens_without_its_partner_once_the_frequency_is_stated(tmp_path):
    path = files.dcm2niix(tmp_path)
    path.with_suffix(".json").unlink()
    assert files.tallest_ppm(mrs.read(path, mhz=MHZ)) == pytest.approx(files.NAA, abs=0.04)


def test_reading_a_grid_takes_little_more_than_its_size(tmp_path, monkeypatch):
    monkeypatch.setattr(nifti_mrs, "_BLOCK_BYTES", 2**16)
    fid = noise(16, 16, 4, 512)
    path = files.nifti(tmp_path, fid)
    tracemalloc.start()
    mrs.read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * fid.nbytes


def test_every_field_comes_back(tmp_path):
    affine = nib.affines.from_matvec(files.AXES * [5, 6, -7], [1, 2, 3])
    grid = np.arange(6.0).reshape(2, 3, 1)
    spectra = mrs.Spectra(
        noise(2, 3, 1, 4, 2, 16),
        dwell=DWELL,
        mhz=50,
        echo_time=0.068,
        affine=affine,
        nucleus="31P",
        centre_ppm=-2.5,
        dims=("coil", "edit"),
        water=mrs.Spectra(noise(2, 3, 1, 4, 8), dwell=2 * DWELL, mhz=50, dims=("coil",)),
        excited=np.diag([8, 9, 10, 1]),
        corrections=mrs.Corrections(grid, -grid, grid.astype(int) % 2),
        maps={"snr": np.where(grid, grid, np.nan), "cho/naa": grid, "usable": grid > 2},
        steps=("coils combined",),
        header={"sequence": "steam", "repetition_time": 2.0, "mixing_time": 0.01}
        | {"along": {"edit": {"EditCondition": ["ON", "OFF"]}}},
        simulated=True,
        name="out",
    )
    back = saved(spectra, tmp_path / "out.nii.gz")
    np.testing.assert_allclose(back.affine, affine, atol=1e-9)
    for ours, theirs in (spectra, back), (spectra.water, back.water):
        for key, value in vars(ours).items():
            if key not in ("affine", "water", "corrections", "name"):
                np.testing.assert_equal(getattr(theirs, key), value, key)
    np.testing.assert_equal(vars(back.corrections), vars(spectra.corrections))
    np.testing.assert_array_equal(
        NIFTI_MRS(tmp_path / "out.nii.gz")[:], np.moveaxis(back.fid, -1, 3)
    )


def test_a_sample_with_no_position_or_echo_time(tmp_path):
    back = saved(mrs.Spectra(FID, dwell=DWELL, mhz=MHZ), tmp_path / "out.nii")
    assert (back.affine, back.echo_time, back.simulated) == (None, None, False)


@pytest.mark.parametrize("points", [200, 201])
@pytest.mark.parametrize("part", [np.real, np.copy])
def test_processed_spectra_come_back_and_show_the_same_elsewhere(points, part, tmp_path):
    ppm = np.linspace(4, 0.2, points)
    spectra = mrs.Spectra.from_spectrum(part(noise(2, points)), ppm, mhz=MHZ, dims=("spectrum",))
    back = saved(spectra, tmp_path / "out.nii")
    assert back.fid is None and back.spectrum.dtype == spectra.spectrum.dtype
    np.testing.assert_array_equal(back.ppm, spectra.ppm)
    np.testing.assert_allclose(back.spectrum, spectra.spectrum, atol=1e-5)
    plain = mrs.read(resaved(tmp_path / "out.nii", lambda image: image.header.extensions.pop()))
    np.testing.assert_allclose(plain.ppm, spectra.ppm)
    np.testing.assert_allclose(plain.spectrum, spectra.spectrum, atol=1e-5)


def test_processed_spectra_that_the_standard_cannot_hold(tmp_path):
    spectra = mrs.Spectra.from_spectrum(np.ones(4), [1, 2, 3, 6])
    with pytest.raises(UnstatedError, match="mhz"):
        nifti_mrs.write(spectra, tmp_path / "out.nii")
    with pytest.raises(mrs.InputError, match="evenly spaced"):
        nifti_mrs.write(replace(spectra, mhz=MHZ), tmp_path / "out.nii")
    assert not list(tmp_path.iterdir())


def test_dcm2niix_opens_by_its_json_too(tmp_path):
    path = files.dcm2niix(tmp_path)
    assert mrs.read(path.with_suffix(".json")).shape == (1, 1, 1, 512)
    path.unlink()
    with pytest.raises(mrs.InputError, match=r"partner scan\.nii is missing"):
        mrs.read(path.with_suffix(".json"))


def test_a_sidecar_may_quote_its_numbers(tmp_path):
    path = files.dcm2niix(tmp_path)
    path.with_suffix(".json").write_text('{"SpectrometerFrequency": "123.25", "EchoTime": "0.03"}')
    assert (mrs.read(path).mhz, mrs.read(path).echo_time) == (MHZ, 0.03)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", r"scan\.json is cut short"),
        ('{\n"SpectrometerFrequency": 123,\n}', r"scan\.json .* not plain JSON, at line 3"),
        ('{"SpectrometerFrequency": "n/a"}', "SpectrometerFrequency is not a number"),
    ],
)
def test_a_damaged_sidecar_is_named(text, reason, tmp_path):
    path = files.dcm2niix(tmp_path)
    path.with_suffix(".json").write_text(text)
    with pytest.raises(mrs.InputError, match=reason):
        mrs.read(path)


def test_an_echo_time_that_is_listed_for_each_transient_but_never_changes(tmp_path):
    meta = {"EchoTime": None, "dim_5": "DIM_DYN", "dim_5_header": {"EchoTime": [0.144] * 2}}
    assert mrs.read(files.nifti(tmp_path, noise(1, 1, 1, 2, 8), **meta)).echo_time == 0.144
