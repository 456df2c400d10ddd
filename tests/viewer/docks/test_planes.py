"""The three planes and the projection, in a real window."""

import numpy as np
import pytest
from napari.components.overlays import BrushCircleOverlay

import napari_mrs as mrs
from napari_mrs.viewer.window import dock
from two_lesions import CENTRES, PET_GRID, RADII, planted, two_lesions
from viewer_driving import click, dice, draw, oblique_affine, pixels_in, settle, stroke


def test_each_plane_is_upright_and_shows_a_marker_where_it_is(viewer):
    grid = mrs.Grid((40, 44, 36), oblique_affine(2.0, (40, 44, 36), (2, 0, 1), (-1, 1, -1), 8))
    marker = np.array([20.0, 16, 18])  # right, anterior and superior of the middle
    apart = np.linalg.norm(grid.to_ras(np.indices(grid.shape).T) - marker, axis=-1).T
    image = mrs.Volume(1 + 999.0 * (apart < 7) + 50 * (apart > 50), grid.affine, name="t2")
    mrs.show(viewer, image)
    viewer.layers["t2"].contrast_limits = 0, 1000
    planes = dock(viewer, "Planes")
    assert planes.projection.isHidden()
    planes.display.move_crosshair(planes.display.frame.to_world(marker))
    # A radiologist's view: in each plane, right, anterior and superior are to the left or up.
    for _ in range(2):
        settle(viewer)
        for pane in planes.planes:
            picture = pane.grab().toImage()
            _, (at, middle) = pixels_in(viewer, pane, [marker + 2, (0, 0, 0)])
            assert (at < middle).all()
            assert picture.pixelColor(*np.round(at).astype(int).tolist()).red() > 240
        click(planes.planes[1].swap)
    for _ in range(3):
        viewer.dims.roll()
        _, (at, middle) = pixels_in(viewer, None, [marker, (0, 0, 0)])
        assert np.less(at, middle).all()
        assert viewer.dims.displayed[0] < viewer.dims.displayed[1]


def test_the_tools_work_in_the_other_planes_and_the_projection_finds_a_hot_spot(viewer):
    mrs.show(viewer, two_lesions())
    lesions, planes = dock(viewer, "Lesions"), dock(viewer, "Planes")
    (coronal, sagittal), projection, display = planes.planes, planes.projection, planes.display
    settle(viewer)

    def outlined():
        settle(viewer)
        return mrs.on_grid(mrs.viewer.outline_of(viewer), PET_GRID, labels=True).array > 0

    stroke(projection, [(100, 50), (60, 50)])
    assert projection.degrees == 40
    for lesion in (1, 0):
        draw(viewer, CENTRES[lesion], view=projection)
        assert planted(PET_GRID, [lesion])[display.voxel_at(PET_GRID, viewer.dims.point)]

    click(lesions.tools.buttons["Outline"])
    for lesion, pane, diagonal in ((0, coronal, (1, 0, 1)), (1, sagittal, (0, 1, 1))):
        display.move_crosshair(display.frame.to_world(CENTRES[lesion]))
        draw(viewer, *CENTRES[lesion] + np.outer((-1, 1), diagonal) * RADII[lesion], view=pane)
    both = outlined()
    assert dice(both, planted(PET_GRID)) > 0.85
    assert lesions.lesions.table.chosen == [2]

    click(lesions.tools.buttons["Erase"])
    draw(viewer, CENTRES[1] - (0, 0, 4), CENTRES[1] + (0, 0, 4), view=sagittal)
    assert not outlined()[29, 14, 17:20].any()
    click(lesions.tools.undo)
    np.testing.assert_array_equal(outlined(), both)

    click(lesions.tools.buttons["Trace"])
    volume = lesions.outliner.table.totals["volume_ml"]
    draw(viewer, *[(x, 56, z) for x, z in ((80, 10), (120, 10), (120, 30), (80, 30))], view=coronal)
    settle(viewer)
    added = lesions.outliner.table.totals["volume_ml"] - volume
    assert added == pytest.approx(40 * 20 * (4 / 3) / 1000, rel=0.05)
    brushes = [x for x in viewer.canvas.overlays.values() if isinstance(x, BrushCircleOverlay)]
    assert [overlay.box for overlay in brushes] == [False]
