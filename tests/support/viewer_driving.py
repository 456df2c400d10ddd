"""Driving a real viewer as a user does: with the mouse, the keys and dropped files."""

import time

import numpy as np
from napari.qt import QtViewer
from qtpy.QtCore import QEvent, QMimeData, QPoint, QPointF, Qt, QUrl
from qtpy.QtGui import QDragEnterEvent, QDropEvent, QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QMenu
from scipy import ndimage
from scipy.spatial.transform import Rotation

from napari_mrs.viewer.display import Display
from napari_mrs.viewer.display.frame import positioned

LEFT, NONE = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
RIGHT, CONTROL = Qt.MouseButton.RightButton, Qt.KeyboardModifier.ControlModifier


def oblique_affine(spacing, shape, order=(0, 1, 2), flips=(1, 1, 1), degrees=30):
    """A grid centred near the origin, turned about no axis in particular."""
    turn = Rotation.from_rotvec(np.radians(degrees) * np.array([2, 1, 2]) / 3).as_matrix()
    affine = np.eye(4)
    affine[:3, :3] = turn[:, order] * flips * spacing
    affine[:3, 3] = [3, -2, 1] - affine[:3, :3] @ (np.array(shape) - 1) / 2
    return affine


def qt_viewer(viewer):
    return viewer.window.main_menu.parentWidget().findChild(QtViewer)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while True:
        QApplication.processEvents()
        if condition():
            return
        assert time.monotonic() < deadline, "the viewer never got there"
        time.sleep(0.003)


def settle(viewer_or_dock):
    """Turn the event loop until no work runs in the background."""
    workers = Display.of(getattr(viewer_or_dock, "viewer", viewer_or_dock)).session.workers
    wait_for(lambda: not workers.busy)
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)  # as a real event loop does
    QApplication.processEvents()


def drop(viewer, *paths):
    files = QMimeData()
    files.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
    target, copy = qt_viewer(viewer), Qt.DropAction.CopyAction
    QApplication.sendEvent(target, QDragEnterEvent(QPoint(50, 50), copy, files, LEFT, NONE))
    QApplication.sendEvent(target, QDropEvent(QPointF(50, 50), copy, files, LEFT, NONE))
    settle(viewer)


def click(button):
    QTest.mouseClick(button, LEFT)


def choose(menu_button, start):
    """Open a button's menu, and click the one entry that starts so."""
    click(menu_button)
    menu = menu_button.findChild(QMenu)
    (entry,) = (action for action in menu.actions() if action.text().startswith(start))
    QTest.mouseClick(menu, LEFT, pos=menu.actionGeometry(entry).center())


def press(viewer, key, modifier=NONE):
    QTest.keyClick(qt_viewer(viewer).canvas.native, key, modifier)


def pixel_of(viewer, world):
    """Where a position in napari's world is on the canvas, as (x, y)."""
    camera, canvas = viewer.scene.camera, qt_viewer(viewer).canvas.native
    shown = np.asarray(world)[[axis - viewer.dims.ndim for axis in viewer.dims.displayed]]
    down, right = (shown - camera.center[-2:]) * camera.zoom
    down *= -1 if camera.orientation2d[0] == "up" else 1
    return canvas.width() / 2 + right, canvas.height() / 2 + down


def hover(viewer, grid, voxel):
    canvas, nothing = qt_viewer(viewer).canvas.native, Qt.MouseButton.NoButton
    point = QPointF(*pixel_of(viewer, Display.of(viewer).world_of(grid, voxel)))
    event = QMouseEvent(QEvent.Type.MouseMove, point, point, nothing, nothing, NONE)
    time.sleep(0.02)
    QApplication.sendEvent(canvas, event)
    QApplication.processEvents()


def drag(viewer, grid, *voxels):
    """Go to the first voxel's slice, if it is another, and draw the mouse through all of them."""
    display, canvas = Display.of(viewer), qt_viewer(viewer).canvas.native
    QApplication.processEvents()
    point, normal = display.plane
    if abs((positioned(grid).to_ras(voxels[0]) - point) @ normal) > 1e-3:
        display.go_to(grid, voxels[0], centre=False)
        QApplication.processEvents()
    stroke(canvas, [pixel_of(viewer, display.world_of(grid, voxel)) for voxel in voxels])


def pixels_in(viewer, view, points):
    """The widget of the canvas (None) or of a pane, and where points in RAS mm are on it."""
    if hasattr(view, "place_of"):
        return view, [view.pixel_of(view.place_of(point)) for point in points]
    world = Display.of(viewer).frame.to_world(points)
    if view is None:
        return qt_viewer(viewer).canvas.native, [pixel_of(viewer, point) for point in world]
    return view, view.pixel_of(np.delete(world, view.across, axis=1))


def draw(viewer, *points, view=None, button=LEFT, modifier=NONE):
    """Press at the first of some points in RAS mm, and let go at the last, on the slice in view."""
    QApplication.processEvents()
    stroke(*pixels_in(viewer, view, points), button, modifier)


def stroke(widget, pixels, pressed=LEFT, modifier=NONE):
    points = [QPointF(*pixel) for pixel in pixels]
    kinds, nothing = QEvent.Type, Qt.MouseButton.NoButton
    events = [
        (kinds.MouseButtonPress, points[0], pressed, pressed),
        *((kinds.MouseMove, point, nothing, pressed) for point in points[1:]),
        (kinds.MouseButtonRelease, points[-1], pressed, nothing),
    ]
    for kind, point, button, held in events:
        event = QMouseEvent(kind, point, widget.mapToGlobal(point), button, held, modifier)
        QApplication.sendEvent(widget, event)
        if kind == kinds.MouseMove:
            time.sleep(0.02)  # Both vispy and napari drop moves that come faster.
            QApplication.processEvents()


def paint(viewer, dock, name, grid, *voxels):
    click(dock.brushes.buttons[name])
    drag(viewer, grid, *voxels)


def stroke_inside(region, length):
    """The ends of a row of voxels deep in the region, on its largest slice."""
    k = region.sum(axis=(0, 1)).argmax()
    depth = ndimage.distance_transform_edt(np.pad(region[..., k], 1))[1:-1, 1:-1]
    i, j = np.unravel_index(depth.argmax(), depth.shape)
    reach = min(length // 2, int(depth[i, j]) - 1)
    return (i - reach, j, k), (i + reach, j, k)


def dice(a, b):
    return 2 * np.count_nonzero(a & b) / (np.count_nonzero(a) + np.count_nonzero(b))
