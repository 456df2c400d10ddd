from pathlib import Path

import numpy as np
import pydicom
import pytest
from matplotlib.path import Path as Polygon
from pydicom import uid
from pydicom.sr.codedict import codes
from scipy.spatial.transform import Rotation

import napari_mrs as mrs
from dicom_images import (
    GRID,
    blobs,
    classic,
    item,
    noise,
    rtstruct,
    saved,
)
from napari_mrs.errors import UnstatedError
from napari_mrs.io import read_outline
from napari_mrs.volumes import resample_labels
from napari_mrs.volumes.contours import fill_contours

TISSUE, ORGAN = codes.SCT.Tissue, codes.SCT.AnatomicalStructure
ABNORMAL, MASS = codes.SCT.MorphologicallyAbnormalStructure, codes.SCT.Mass


def on_grid(outline):
    return resample_labels(outline.array, outline.grid, GRID)


def foreign_seg(folder, pixels, kind="BINARY", names=("gland", "Quorra's"), coded=None):
    """`coded` gives each segment's category and type."""
    hd = pytest.importorskip("highdicom")
    blank = dict.fromkeys(
        ("PatientSex", "AccessionNumber", "StudyID", "StudyDate", "StudyTime"), ""
    )
    segments = [
        hd.seg.SegmentDescription(number, name, *pair, "MANUAL")
        for number, name, pair in zip((1, 2), names, coded or [(ABNORMAL, MASS)] * 2, strict=True)
    ]
    images = classic(noise(GRID.shape), **blank)
    made_by = ["maker", "model", "1", "1"]
    seg = hd.seg.Segmentation(images, pixels, kind, segments, hd.UID(), 2, hd.UID(), 1, *made_by)
    return saved(folder, [seg]) / "IM0"


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_a_seg_that_leaves_out_its_empty_slices(tmp_path, kind):
    assert (on_grid(mrs.read(foreign_seg(tmp_path, blobs().T, kind))) == blobs()).all()


def test_segments_that_overlap_or_differ_in_kind_are_a_choice(tmp_path):
    nested = np.stack([blobs(1, 1).T, blobs(0, 1).T], axis=-1)
    for path in (
        foreign_seg(tmp_path / "nested", nested),
        foreign_seg(tmp_path / "unlike", blobs().T, coded=[(ORGAN, TISSUE), (ABNORMAL, MASS)]),
    ):
        with pytest.raises(UnstatedError) as error:
            mrs.read(path)
        assert error.value.questions == {"select.segment": ["1: gland", "2", "all"]}
        assert (on_grid(mrs.read(path, select={"segment": 2})) == blobs(0, 2)).all()
        assert (on_grid(mrs.read(path, select={"segment": "gland+2"})) == blobs()).all()


@pytest.mark.parametrize(
    ("names", "coded", "alike"),
    [
        (("Bladder", "Tumour"), [(TISSUE, TISSUE)] * 2, False),
        (("Segment_1", "Segment_2"), [(TISSUE, TISSUE)] * 2, False),
        (("a", "b"), [(ORGAN, codes.SCT.Bladder), (ORGAN, codes.SCT.Prostate)], False),
        (("a", "b"), [(ABNORMAL, MASS), (ABNORMAL, codes.SCT.Cyst)], False),
        (("Lesion 1", "lesion_2"), [(TISSUE, TISSUE)] * 2, True),
        (("a", "b"), [(ABNORMAL, MASS), (ABNORMAL, codes.SCT.Neoplasm)], True),
        (("a", "b"), [(ABNORMAL, TISSUE)] * 2, True),
    ],
)
def test_a_shared_category_does_not_make_segments_alike(tmp_path, names, coded, alike):
    path = foreign_seg(tmp_path, blobs().T, names=names, coded=coded)
    if alike:
        assert (on_grid(mrs.read(path)) == blobs()).all()
    else:
        with pytest.raises(UnstatedError, match="more than one segment"):
            mrs.read(path)


def box(x0, x1, y0, y1, slices):
    corners = np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)]) - 0.5
    return [[(*corner, z) for corner in corners] for z in slices]


LESIONS = {"GTV 1": box(1, 4, 2, 9, [1]), "GTV_2": box(6, 12, 3, 5, [4, 5])}


def test_contours_fill_their_own_grid_and_any_other(tmp_path):
    path = saved(tmp_path, rtstruct(LESIONS)) / "IM0"
    assert (read_outline(path, GRID).array == blobs()).all()
    upright = mrs.Grid((40, 40, 40), np.c_[np.eye(4, 3) * 0.83, (8.1, -40.2, 5.3, 1)])
    expected = resample_labels(blobs(), GRID, upright)
    assert set(np.unique(expected)) == {0, 1, 2}
    assert (read_outline(path, upright).array == expected).all()
    with pytest.raises(mrs.InputError, match="no grid of its own"):
        mrs.read(path)


@pytest.mark.parametrize(
    ("polygons", "filled"),
    [
        (box(1, 4, 2, 9, [1, 4]), [0, 21, 21, 21, 21, 0, 0]),
        (box(1, 4, 2, 9, [1, 3, 5]), [0, 21, 21, 21, 21, 21, 0]),
        (box(1, 4, 2, 9, [1]) + box(6, 12, 3, 5, [4]), [0, 21, 0, 0, 12, 0, 0]),
        (box(1, 4, 2, 9, [1, 2, 5]), [0, 21, 21, 0, 0, 21, 0]),
    ],
    ids=["every third", "every second", "two small lesions", "a gap"],
)
def test_sparse_contours_reach_no_further_than_their_outer_slices(tmp_path, polygons, filled):
    path = saved(tmp_path, rtstruct({"GTV": polygons})) / "IM0"
    assert read_outline(path, GRID).array.sum(axis=(0, 1)).tolist() == filled


def test_contours_of_thicker_slices_keep_their_thickness_on_a_finer_grid(tmp_path):
    (image,) = rtstruct({"GTV": box(1, 4, 2, 9, [2, 3, 4])})
    series = item(ContourImageSequence=[item() for _ in range(GRID.shape[2])])
    study = item(RTReferencedSeriesSequence=[series])
    image.ReferencedFrameOfReferenceSequence = [item(RTReferencedStudySequence=[study])]
    fine = mrs.Grid((13, 11, 21), GRID.affine @ np.diag([1, 1, 1 / 3, 1]))
    filled = read_outline(saved(tmp_path, [image]), fine).array.any(axis=(0, 1))
    assert np.flatnonzero(filled).tolist() == list(range(5, 14))


@pytest.mark.parametrize("seed", range(20))
def test_contours_at_any_angle_hold_what_matplotlib_says(seed):
    rng = np.random.default_rng(seed)
    affine, turn = np.eye(4), Rotation.random(rng=rng).as_matrix() if seed % 4 else np.eye(3)
    affine[:3, :3] = turn[:, rng.permutation(3)] * rng.uniform(1, 3, 3)
    affine[:3, 3] = -affine[:3, :3] @ (9, 7, 5)
    grid, outlines = mrs.Grid((18, 14, 11), affine), rng.uniform(-20, 20, (3, 9, 2))
    polygons = [np.c_[outline, [4 * z] * 9] for z, outline in enumerate(outlines)]
    points = grid.to_ras(np.indices(grid.shape).reshape(3, -1, order="F").T)
    inside = [
        Polygon(outline).contains_points(points[:, :2]) & (np.abs(points[:, 2] - 4 * z + 1e-4) < 2)
        for z, outline in enumerate(outlines)
    ]
    expected = np.flatnonzero(np.any(inside, axis=0))
    assert len(expected) > 20
    assert sorted(fill_contours(polygons, grid, 4)) == expected.tolist()


def test_a_contour_inside_another_is_a_hole(tmp_path):
    rng, angles = np.random.default_rng(0), np.linspace(0, 2 * np.pi, 30, endpoint=False)
    ring = [
        (6, 5) + rng.uniform(*radii, (30, 1)) * np.c_[np.cos(angles), np.sin(angles)]
        for radii in ((3, 7), (1, 2.5))
    ]
    (image,) = rtstruct({"rim": [np.c_[polygon, [3] * 30] for polygon in ring]})
    image.file_meta.clear()
    image.save_as(tmp_path / "bare.dcm", implicit_vr=True)  # as some planning systems write it
    outer, inner = (Polygon(p).contains_points(list(np.ndindex(13, 11))) for p in ring)
    expected = np.zeros(GRID.shape)
    expected[..., 3] = (outer & ~inner).reshape(13, 11)
    assert (read_outline(tmp_path / "bare.dcm", GRID).array == expected).all()


def test_a_contour_stored_twice_is_no_hole(tmp_path):
    path = saved(tmp_path, rtstruct({"GTV": box(1, 4, 2, 9, [1, 1])})) / "IM0"
    assert (read_outline(path, GRID).array == blobs(1, 0)).all()


def test_contours_that_miss_the_image_are_no_empty_outline(tmp_path):
    path = saved(tmp_path, rtstruct({"GTV": box(1, 4, 2, 9, [40, 41])})) / "IM0"
    with pytest.raises(mrs.InputError, match="belong to another scan"):
        read_outline(path, GRID)


def test_the_structure_set_among_pydicoms_examples():
    examples = Path(pydicom.__file__).parent / "data/test_files"
    # Its one closed structure is a box of 400 × 300 mm, on three planes 10 mm apart.
    affine = np.diag([10.0, 10, 10, 1])
    affine[:3, 3] = -245, -245, -230
    body = read_outline(examples / "rtstruct.dcm", mrs.Grid((50, 50, 9), affine)).array
    assert body.sum() == body[5:45, 10:40, 3:6].sum() == 40 * 30 * 3


@pytest.mark.parametrize("undefined", [False, True])
def test_a_structure_set_cut_anywhere_is_refused(tmp_path, undefined):
    (image,) = rtstruct(LESIONS)
    for element in image.iterall():
        for one in element.value if element.VR == "SQ" else ():
            element.is_undefined_length = one.is_undefined_length_sequence_item = undefined
    path = saved(tmp_path, [image]) / "IM0"
    assert (read_outline(path, GRID).array == blobs()).all()
    whole = path.read_bytes()
    for size in range(0, len(whole), 3):
        path.write_bytes(whole[:size])
        with pytest.raises(mrs.InputError):
            read_outline(path, GRID)


def test_unlike_structures_are_a_choice(tmp_path):
    (image,) = rtstruct({**LESIONS, "bladder 19570314": box(0, 3, 0, 3, [5, 6])})
    image.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    path = saved(tmp_path, [image]) / "IM0"
    with pytest.raises(UnstatedError, match="1: GTV 1; 2: GTV_2; 3; all"):
        read_outline(path, GRID)
    assert (read_outline(path, GRID, {"segment": "gtv_2"}).array == blobs(0, 2)).all()
