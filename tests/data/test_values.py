import nibabel as nib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import napari_mrs as mrs
from napari_mrs.data.channel import standard_unit
from napari_mrs.data.palette import class_colours
from toys import oblique

quick = settings(max_examples=40, derandomize=True, deadline=None, database=None)
shapes = st.tuples(*[st.integers(1, 12)] * 3)
affines = st.builds(
    oblique,
    st.floats(-180, 180),
    st.tuples(*[st.floats(0.3, 15) | st.floats(-15, -0.3)] * 3),
    st.tuples(*[st.floats(-900, 900)] * 3),
)


@quick
@given(shapes, affines)
def test_positions_agree_with_nibabel_and_invert(shape, affine):
    grid, voxels = mrs.Grid(shape, affine), np.argwhere(np.ones(shape))
    assert np.allclose(grid.to_ras(voxels), nib.affines.apply_affine(affine, voxels))
    assert np.allclose(grid.to_indices(grid.to_ras(voxels)), voxels, atol=1e-6)
    assert grid.voxel_ml == pytest.approx(grid.spacing.prod() / 1000)


@quick
@given(shapes, affines, st.floats(0.5, 8))
def test_another_spacing_or_a_crop_stays_in_place(shape, affine, mm):
    grid = mrs.Grid(shape, affine)
    cubic = grid.with_spacing(mm)
    assert np.allclose(cubic.spacing, mm)
    assert np.allclose(cubic.corners.mean(axis=0), grid.corners.mean(axis=0))
    last = grid.cropped(tuple(slice(size - 1, None) for size in shape))
    assert np.allclose(last.to_ras([0, 0, 0]), grid.to_ras(np.array(shape) - 1))


@quick
@given(shapes, affines, st.sampled_from(["u1", "i2", "i8", "f4", "f8"]))
def test_an_image_comes_back_as_saved(tmp_path_factory, shape, affine, dtype):
    array = np.arange(np.prod(shape)).reshape(shape).astype(dtype)
    volume = mrs.Volume(array, affine, unit="mm²/s", classes=("é", "b"), simulated=True)
    path = mrs.save(volume, tmp_path_factory.mktemp("a é") / "x.nii.gz")
    back = mrs.read(path)
    assert np.array_equal(back.array, array)
    assert (back.array.dtype, back.unit, back.classes) == (dtype, "mm²/s", ("é", "b"))
    assert back.simulated
    assert back.grid.matches(volume.grid)
    assert np.allclose(nib.load(path).affine, affine, atol=1e-3)


@quick
@given(st.integers(255, 1030), st.floats(60, 300), st.floats(0.5, 4.2))
def test_a_tone_lands_on_its_ppm_also_from_a_file(tmp_path_factory, points, mhz, ppm):
    dwell = 1 / (12 * mhz)
    fid = np.exp(2j * np.pi * (ppm - 4.65) * mhz * dwell * np.arange(points))
    made = mrs.Spectra(fid, dwell=dwell, mhz=mhz)
    for scan in (made, mrs.read(mrs.save(made, tmp_path_factory.mktemp("s") / "s.nii"))):
        assert scan.ppm[np.abs(scan.spectrum).argmax()] == pytest.approx(ppm, abs=6.01 / points)


def test_a_singular_affine_is_refused():
    with pytest.raises(mrs.InputError, match="singular"):
        mrs.Volume(np.ones((2, 2, 2)), np.diag([1, 1, 0, 1]))


def test_a_fourth_axis_takes_b_values_or_times(tmp_path):
    image = nib.Nifti1Image(np.ones((2, 2, 2, 3), np.float32), np.eye(4))
    image.header.set_xyzt_units("mm", "msec")
    image.header["pixdim"][4] = 2500
    nib.save(image, tmp_path / "x.nii.gz")
    assert mrs.read(tmp_path / "x.nii.gz").times == (0, 2.5, 5)
    (tmp_path / "x.bval").write_text("50 400 800\n")
    assert mrs.read(tmp_path / "x.nii.gz").b_values == (50, 400, 800)


@pytest.mark.parametrize(
    ("name", "unit", "kind", "direction"),
    [
        ("STS_001_PET", None, "pet", "high"),
        ("psma", "SUV", "pet", "high"),
        ("map", "10⁻³ mm²/s", "adc", "low"),
        ("b800", None, "high-b", "high"),
        ("b50", None, None, None),
        ("T1-Gd", None, "contrast-t1", "high"),
        ("t2", None, "t2", None),
        ("carpet", None, None, None),
        *(
            (name, None, "t1", None)
            for name in (
                "t1_to_pet",
                "T1 in PET space",
                "pet_space_t1",
                "t1topet",
                "t1_reg_to_fdg_pet",
                "t1_flair",
            )
        ),
        *((name, None, "adc", "low") for name in ("adc_on_pet", "dwi_adc", "adc_b800", "adc2pet")),
        *(
            (name, None, "pet", "high")
            for name in ("pet_to_t1", "fdg_pet_on_ct", "pet_2", "pet_in_suv")
        ),
        *((name, None, None, None) for name in ("ct_pet", "stir_on_pet", "pet_mumap", "adc_sd")),
        ("ct_pet", "HU", "ct", None),
        ("t2_flair", None, "flair", "high"),
        ("t2_space", None, "t2", None),
        ("dce_ktrans", None, "ktrans", "high"),
    ],
)
def test_well_known_channels(name, unit, kind, direction):
    channel = mrs.Channel.named(name, unit)
    assert (channel.kind, channel.direction) == (kind, direction)


@pytest.mark.parametrize("unit", ["1e-3 mm2/s", "×10⁻³ mm²/s", "10^-3 mm^2/s", "µm²/ms"])
def test_a_unit_in_any_spelling(unit):
    assert standard_unit(unit) == ("1e-6 mm2/s", 1000)


def test_the_papers_colours():
    green, blue, red = [0, 1, 0], [0, 0, 1], [1, 0, 0]
    assert class_colours(("normal", "low", "high")).tolist() == [green, blue, red]
    assert class_colours(("normal", "high")).tolist() == [green, red]
    assert class_colours(("normal", "tumour")).tolist() == [blue, red]


def test_a_nibabel_image_gives_what_its_file_does(tmp_path):
    fid = np.exp((3j - 0.01) * np.arange(256))
    made = mrs.Spectra(fid, dwell=1e-3, mhz=127, affine=oblique())
    scan = mrs.from_nibabel(nib.load(mrs.save(made, tmp_path / "voxel.nii.gz")))
    assert (scan.name, scan.mhz) == ("voxel", 127)
    assert np.allclose(scan.spectrum, made.spectrum, atol=1e-4)
    image = nib.MGHImage(np.full((2, 3, 4), 0.25, np.float32), oblique())
    assert mrs.from_nibabel(image).grid.matches(mrs.Grid((2, 3, 4), oblique()))
    assert image.get_filename() is None
