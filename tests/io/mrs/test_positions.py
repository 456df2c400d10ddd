"""Positions and excited boxes that a header holds, once or twice."""

import nibabel as nib
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import napari_mrs as mrs
import spectra_files as files
from napari_mrs.io.mrs.siemens import Voi
from spectra_files import AXES, CENTRE, FID, TO_RAS, box_size, item, marked, marker_ras, protocol

FAR = CENTRE + np.array([0, 0, 47])
TABLE = {"lScanRegionPosTra": 47}
GRID = marked((1, 4, 6), (0, 3, 1))
NO_VOI = dict.fromkeys(["VoiPosition", "VoiReadoutFoV", "VoiPhaseFoV", "VoiThickness"])


def xa_fields(first_centre, slabs_at=CENTRE):
    fields = {"SoftwareVersion[0]": "syngo MR XA50"}
    fields |= {
        f"VOI{key}{axis}": None for key in ("Position", "Normal") for axis in ("Sag", "Cor", "Tra")
    }
    for slab, (axis, size) in enumerate([(2, 15), (1, 20), (0, 30)]):
        fields[f"SlabThickness[{slab}]"] = size
        for k in range(3):
            fields[f"SlabOrientation[{slab},{k}]"] = AXES[axis, k]
            fields[f"MidSlabPosition[{slab},{k}]"] = slabs_at[k]
            fields[f"PositionVector[{k}]"] = first_centre[k]
    return fields


def assert_planned(box, size=(30, 20, 15)):
    assert box[:3, 3] == pytest.approx(CENTRE * TO_RAS, abs=1e-3)
    assert np.abs(box[:3, :3]) == pytest.approx(np.abs(AXES.T * size), abs=1e-3)


@pytest.mark.parametrize(
    ("write", "changes", "both"),
    [
        (files.siemens_dicom, {"csa": {"VoiPosition": FAR}}, "VoiPosition and .*sVoI are 47 mm"),
        (files.siemens_dicom, {"plan": protocol(FAR)}, "VoiPosition and .*sVoI are 47 mm"),
        (files.siemens_dicom, {"plan": protocol(FAR), "voxels": GRID}, "VoiPosition and .*sVoI"),
        (files.siemens_dicom, {"plan": protocol(FAR), "csa": NO_VOI}, "sVoI and ImagePosition"),
        (
            files.siemens_dicom,
            {"plan": "", "csa": {"VoiPosition": FAR}},
            "VoiPosition and ImagePositionPatient",
        ),
        (files.siemens_dicom, {"csa": {"VoiPhaseFoV": 40.0}}, "VoiPhaseFoV.*30 × 40 × 15.*sVoI"),
        (files.siemens_dicom, {"csa": {"VoiInPlaneRotation": 0.8}}, "VoiOrientation and .*sVoI"),
        (files.xa_dicom, {"plan": protocol(FAR)}, "MidSlabPosition and .*sVoI are 47 mm"),
        (files.xa_dicom, {"heights": [47]}, "MidSlabPosition and ImagePositionPatient"),
        (files.dicom, {"private": [files.philips_volume(centre=FAR)]}, "MidSlab.*2005,1085"),
        (files.rda, {"VOIPositionTra": FAR[2]}, "VOIPosition and PositionVector are 47 mm"),
        (files.rda, {"VOIPhaseFOV": 30, "VOIReadoutFOV": 20}, "20 × 30 × 15 mm, but PixelSpacing"),
        (files.rda, xa_fields(FAR), "MidSlabPosition and PositionVector"),
        (files.twix, {"VoI_RoFOV": 30, "VoI_Position_Tra": 80}, "VoI_Position and .*sVoI"),
    ],
)
def test_two_places_for_one_box_are_refused_by_both_names(write, changes, both, tmp_path):
    with pytest.raises(mrs.InputError, match=both):
        mrs.read(write(tmp_path, **changes))


@pytest.mark.parametrize(
    ("write", "changes"),
    [
        (files.siemens_dicom, {"plan": protocol(CENTRE.round() + 0.4)}),
        (files.siemens_dicom, {"plan": protocol(CENTRE - [0, 0, 47], **TABLE)}),
        (files.siemens_dicom, {"plan": protocol(CENTRE + 3, "svs_slaser_moconav")}),
        (
            files.siemens_dicom,
            {
                "plan": protocol(CENTRE - [0, 0, 47], **TABLE),
                "csa": {"VoiPosition": CENTRE - [0, 0, 47]},
            },
        ),
        (files.siemens_dicom, {"plan": "removed", "csa": NO_VOI}),
        (files.siemens_dicom, {"csa": {"ImagePositionPatient": None}}),
        (files.xa_dicom, {"plan": protocol(CENTRE - [0, 0, 47], **TABLE)}),
        (files.xa_dicom, {"VolumeLocalizationSequence": []}),
        (files.rda, {"VOIRotationInPlane": 0}),
        (files.rda, {f"PositionVector[{k}]": 0 for k in range(3)}),
        (files.rda, {"RowVector[0]": None}),
        (files.rda, {"VOIPositionSag": "***", "VOIThickness": None}),
        (files.rda, xa_fields(CENTRE)),
        (files.rda, xa_fields(CENTRE) | {"SliceThickness": None, "PixelSpacing3D": None}),
    ],
)
def test_rounding_a_moved_table_or_a_missing_source_is_no_contradiction(write, changes, tmp_path):
    assert_planned(mrs.read(write(tmp_path, **changes)).affine)


def test_siemens_axes_equal_spec2nii():
    from spec2nii.GSL.gslfunctions import calc_prs

    random, ties = np.random.default_rng(0), np.array([(1, 1, 0), (1, 0, 1), (0, 1, 1)]) / 2**0.5
    for normal in [*Rotation.random(30, 0).as_matrix()[:, 0], *np.eye(3), *ties]:
        phase, readout = calc_prs(normal, turn := random.uniform(-3, 3), False)
        box = Voi(CENTRE, np.ones(3), normal, turn).box()
        assert pytest.approx(np.array([readout, phase, normal])) == box[:3, :3].T * TO_RAS


@pytest.mark.parametrize(
    ("write", "changes"),
    [
        (files.siemens_dicom, {"csa": NO_VOI}),
        (files.siemens_dicom, {"csa": {"VoiInPlaneRotation": None, "VoiOrientation": None}}),
        (files.rda, {"VOIReadoutFOV": None, "VOIReadoutVOV": 30}),
        (files.dicom, {"VolumeLocalizationSequence": [], "private": [files.philips_volume()]}),
    ],
)
def test_a_grid_has_the_excited_box_wherever_the_header_holds_it(write, changes, tmp_path):
    scan = mrs.read(write(tmp_path, GRID, **changes))
    assert scan.excited[:3, 3] == pytest.approx(CENTRE * TO_RAS)
    assert box_size(scan.excited) == pytest.approx(
        [20, 25, 30] if write is files.dicom else [30, 20, 15]
    )


def test_the_stale_box_of_a_sequence_that_excites_none_is_not_taken(tmp_path):
    path = files.siemens_dicom(tmp_path, GRID, csa=NO_VOI, sequence="csi_fid")
    assert mrs.read(path).excited is None


@pytest.mark.parametrize(
    ("first", "box_at"), [([-25, -18, 0], 0), ([-25, -18, 0], 10), ([-30, -24, 0], 0)]
)
def test_an_xa_rda_grid_lies_where_its_dicom_does(first, box_at, tmp_path):
    fields = xa_fields(CENTRE + first @ AXES, CENTRE + box_at * AXES[0])
    scan = mrs.read(files.rda(tmp_path, GRID, **fields))
    assert marker_ras(scan) == pytest.approx(marker_ras(mrs.read(files.dicom(tmp_path, GRID))))
    assert box_size(scan.excited) == pytest.approx([30, 20, 15])


def test_slices_that_share_one_position_are_not_taken_for_repeats(tmp_path):
    path = files.dicom(
        tmp_path, marked((3, 2, 2), 0), SpectroscopyAcquisitionOutOfPlanePhaseSteps=3
    )
    assert mrs.read(path).shape == (2, 2, 3, 512)


@pytest.mark.parametrize("implicit", [False, True])
def test_a_philips_voxel_with_one_slab(implicit, tmp_path):
    from pydicom import dcmread, uid

    slab = item(SlabThickness=30, SlabOrientation=[12, -7, 20], MidSlabPosition=CENTRE)
    path = files.dicom(
        tmp_path, private=[files.philips_volume()], VolumeLocalizationSequence=[slab]
    )
    if implicit:  # as an archive may store it, so that private elements have no type
        dataset = dcmread(path)
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
        dataset.save_as(path)
    expected = mrs.read(files.sdat(tmp_path)).affine * [-1, -1, 1, 1]
    assert mrs.read(path).affine == pytest.approx(expected, abs=1e-4)


def with_sform(folder, change, code=1):
    image = nib.load(files.nifti(folder, marked((2, 2, 1), 0)), mmap=False)
    qform = image.get_qform()
    image = nib.Nifti2Image(np.asarray(image.dataobj), None, image.header)
    image.header.set_sform(qform @ change, code)
    image.to_filename(folder / "both.nii")
    return folder / "both.nii", qform


@pytest.mark.parametrize(
    "change",
    [nib.affines.from_matvec(np.eye(3), [2, 0, 0]), np.diag([-1, 1, 1, 1]), np.diag([2, 1, 1, 1])],
    ids=["moved", "mirrored", "stretched"],
)
def test_a_qform_and_sform_that_differ_are_refused(change, tmp_path):
    with pytest.raises(mrs.InputError, match=r"qform.*sform"):
        mrs.read(with_sform(tmp_path, change)[0])
    path, qform = with_sform(tmp_path, change, code=4)  # It leads to a template.
    assert mrs.read(path).affine == pytest.approx(qform)


def test_a_shear_that_no_qform_can_hold_is_kept(tmp_path):
    affine = np.array([[10, 3, 0, 1], [0, 10, 0, 2], [0, 0, 10, 3], [0, 0, 0, 1]])
    image = nib.load(files.nifti(tmp_path, marked((2, 2, 1), 0)), mmap=False)
    image.set_qform(affine, 1), image.set_sform(affine, 1)
    image.to_filename(tmp_path / "sheared.nii")
    assert mrs.read(tmp_path / "sheared.nii").affine == pytest.approx(affine)


BOX = nib.affines.from_matvec(np.diag([15.0, 12, 10]), [5, 6, 7])


@pytest.mark.parametrize("voi", [BOX.tolist(), BOX.ravel().tolist(), BOX.T.tolist()])
def test_the_voi_of_nifti_mrs_however_it_is_flattened(voi, tmp_path):
    assert mrs.read(files.nifti(tmp_path, GRID, VOI=voi)).excited == pytest.approx(BOX)


def test_the_voi_of_a_single_voxel_places_or_contradicts_it(tmp_path):
    path = files.nifti(tmp_path, FID[None, None, None], VOI=BOX.tolist())
    with pytest.raises(mrs.InputError, match="the affine and VOI"):
        mrs.read(path)
    image = nib.load(path)
    image.set_qform(None, 0)
    image.to_filename(tmp_path / "unplaced.nii")
    assert mrs.read(tmp_path / "unplaced.nii").affine == pytest.approx(BOX)


def test_real_philips_voxel_with_one_slab(data):
    scan = mrs.read(data / "faults/philips_one_slab.dcm")
    assert scan.affine[:3, 3] == pytest.approx([-6.1, -15.2, 4.0], abs=0.05)
    assert scan.grid.spacing == pytest.approx([25, 15, 15])
    # The file's own ImageOrientationPatient confirms the order of Philips' three turns.
    assert scan.affine[:3, 0] / 25 * TO_RAS == pytest.approx([0.99662, -0.00738, 0.08181], abs=1e-5)


def test_shared_xa_grid(data):
    scan = mrs.read(data / "faults/xa_grid.rda")
    assert box_size(scan.excited) == pytest.approx([20, 20, 15])
    assert scan.grid.corners.mean(axis=0) == pytest.approx(scan.excited[:3, 3])


def test_a_real_xa_voxel_against_its_protocol(data, tmp_path):
    raw = (data / "spectra/siemens_xa60/svs_se_31001.dcm").read_bytes()
    (tmp_path / "moved.dcm").write_bytes(raw.replace(b"\t46.8948983184", b"\t00.0000000000"))
    with pytest.raises(mrs.InputError, match=r"MidSlabPosition and .*sVoI are 47 mm apart"):
        mrs.read(tmp_path / "moved.dcm")
