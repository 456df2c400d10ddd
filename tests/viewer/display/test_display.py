"""Markers planted at known positions must be drawn, painted and saved at those positions."""

from dataclasses import replace
from itertools import permutations, product

import nibabel as nib
import numpy as np
import pytest
from napari.layers import Labels

import napari_mrs as mrs
from napari_mrs.viewer import align, start_painting, value_of
from napari_mrs.viewer.display import Display
from napari_mrs.viewer.display.frame import SCANNER, Frame
from napari_mrs.viewer.window import dock
from viewer_driving import drag, oblique_affine, settle

SHAPE, SPACING, MARKED = (9, 7, 5), np.array([6.0, 7.0, 8.0]), (6, 2, 3)
VIEWS = [(0, 1, 2), (1, 0, 2), (2, 0, 1)]
LAYOUTS = list(product(permutations(range(3)), product((1, -1), repeat=3)))


def marked_spectra(affine):
    fid = np.zeros((*SHAPE, 64), dtype=np.complex64)
    fid[MARKED] = 1
    return mrs.Spectra(fid, dwell=5e-4, mhz=123.2, affine=affine)


def anatomy_marked_at(ras):
    """1 mm voxels along the scanner's axes, in a 3 mm ball about `ras`."""
    affine = np.diag([-1.0, 1, 1, 1])
    affine[:3, 3] = [40, -40, -40]
    places = mrs.Grid((80, 80, 80), affine).to_ras(np.moveaxis(np.indices((80, 80, 80)), 0, -1))
    ball = np.linalg.norm(places - ras, axis=-1) < 3
    return mrs.Volume(np.where(ball, 500.5, 0.5).astype(np.float32), affine, name="t2")


def brightest(layer):
    """The centre in napari's world of the layer's brightest pixels, by napari's own transform."""
    values = np.nan_to_num(np.asarray(layer.data))
    return np.array(layer.data_to_world(np.argwhere(values > values.max() / 2).mean(axis=0)))


@pytest.mark.parametrize(("order", "flips"), LAYOUTS)
def test_any_axis_order_and_flip_is_placed_truly(order, flips):
    grid = mrs.Grid(SHAPE, oblique_affine(SPACING, SHAPE, order, flips))
    array = np.zeros(SHAPE)
    array[MARKED] = 1
    for frame in (SCANNER, Frame.of(grid)):
        placed = frame.place(array, grid)
        world = np.argwhere(np.asarray(placed.data) == 1).mean(axis=0) * placed.scale
        assert np.linalg.norm(frame.to_ras(world + placed.translate) - grid.to_ras(MARKED)) < 0.2
    assert np.shares_memory(placed.data, array)
    assert (np.diag(frame.axes @ SCANNER.axes.T) > 0.85).all()  # never mirrored


def test_a_sheared_grid_is_resliced_and_not_taken_for_square():
    affine = np.diag([1.0, 1, 3, 1])
    affine[1, 2] = 1
    grid, array = mrs.Grid((20, 20, 12), affine), np.zeros((20, 20, 12))
    array[3:6, 3:6, 8:11] = 1
    frame = Frame.of(grid)
    placed = frame.place(array, grid)
    world = np.argwhere(np.asarray(placed.data) == 1).mean(axis=0) * placed.scale + placed.translate
    assert np.linalg.norm(frame.to_ras(world) - grid.to_ras([4, 4, 9])) < 1


def test_files_opened_in_a_bare_model_line_up(model_viewer, tmp_path):
    spectra = marked_spectra(oblique_affine(SPACING, SHAPE))
    ras = spectra.grid.to_ras(MARKED)
    for name, scan in (("grid", spectra), ("t2", anatomy_marked_at(ras))):
        path = mrs.save(scan, tmp_path / f"{name}.nii.gz")
        (layer,) = model_viewer.open(path, plugin="napari-mrs")
        np.testing.assert_allclose(brightest(layer), [ras[2], -ras[1], -ras[0]], atol=0.3)


def drawn_at(viewer, layer):
    """The centre on the screen of what the layer alone draws, in mm."""
    for other in (each for each in viewer.layers if each.visible != (each is layer)):
        other.visible = other is layer
    layer.opacity = 1
    picture = viewer.screenshot(flash=False)[40:-40, 40:-40, :3].sum(axis=2)
    assert picture.max() > 100
    return np.argwhere(picture > picture.max() / 2).mean(axis=0) / viewer.scene.camera.zoom


def test_the_marker_is_drawn_on_the_anatomys_in_all_three_views(viewer):
    display = Display.of(viewer)
    for name in ("Spectrum", "Planes"):  # which draw the grid and the crosshair
        viewer.window.remove_dock_widget(dock(viewer, name))
    for order, flips in (LAYOUTS[0], LAYOUTS[29], LAYOUTS[42]):
        spectra = marked_spectra(oblique_affine(SPACING, SHAPE, order, flips))
        viewer.layers.clear()
        layers = mrs.show(viewer, spectra)
        layers += mrs.show(viewer, anatomy_marked_at(spectra.grid.to_ras(MARKED)))
        for reference in layers[: 2 if order == (0, 1, 2) else 1]:
            align(viewer, reference)
            for view in VIEWS:
                viewer.dims.order = view
                display.go_to(spectra.grid, MARKED, centre=False)
                apart = drawn_at(viewer, layers[0]) - drawn_at(viewer, layers[1])
                assert np.linalg.norm(apart) < 1, (order, flips, view)


def test_a_stroke_in_any_view_is_saved_where_it_was_painted(viewer, tmp_path):
    spectra = marked_spectra(oblique_affine(SPACING, SHAPE, (2, 0, 1), (1, -1, -1)))
    ras = spectra.grid.to_ras(MARKED)
    anatomy = anatomy_marked_at(ras)
    mrs.show(viewer, mrs.Case(spectra=spectra, anatomy=anatomy))
    layer = start_painting(viewer, "normal, tumour")
    for view in VIEWS:
        viewer.dims.order = view
        drag(viewer, spectra.grid, MARKED)
        layer.save(str(tmp_path / "labels.nii.gz"))
        saved = nib.load(tmp_path / "labels.nii.gz")
        assert saved.shape == anatomy.array.shape
        np.testing.assert_allclose(saved.affine, anatomy.affine)
        centre = nib.affines.apply_affine(saved.affine, np.argwhere(saved.get_fdata()).mean(axis=0))
        assert np.linalg.norm(centre - ras) < 1
        layer.undo()
        assert not value_of(layer).array.any()
        settle(viewer)


def side_marks(viewer):
    overlays = [o for n, o in viewer.canvas.overlays.items() if n.startswith("napari-mrs")]
    return {o.position: o.text for o in overlays if o.visible}


def test_the_sides_are_named_as_they_are_drawn(model_viewer):
    (layer,) = mrs.show(model_viewer, anatomy_marked_at([30, 30, 30]))  # right, front, top
    assert (brightest(layer) > 0).tolist() == [True, False, False]
    assert side_marks(model_viewer) == {"top_center": "A", "middle_left": "R", "middle_right": "L"}
    assert model_viewer.scene.camera.orientation2d == ("down", "right")
    model_viewer.dims.order = VIEWS[2]
    assert side_marks(model_viewer) == {"top_center": "S", "middle_left": "A", "middle_right": "P"}
    assert model_viewer.scene.camera.orientation2d == ("up", "right")


def test_a_scan_with_no_position_says_so_and_has_no_sides(model_viewer):
    (layer,) = mrs.show(model_viewer, marked_spectra(None))
    assert "no position" in layer.name
    assert side_marks(model_viewer) == {}


def test_naparis_own_new_labels_keep_their_place_when_the_view_turns(model_viewer, tmp_path):
    affine = oblique_affine(SPACING, SHAPE, (1, 2, 0), (-1, 1, 1))
    (image,) = mrs.show(model_viewer, mrs.Volume(np.random.default_rng(0).random(SHAPE), affine))
    blank = np.zeros(image.data.shape, dtype=np.uint8)
    layer = model_viewer.add_labels(blank, scale=image.scale, translate=image.translate)
    display = Display.of(model_viewer)
    pixel = np.round(layer.world_to_data(display.world_of(mrs.Grid(SHAPE, affine), MARKED)))
    layer.data[tuple(pixel.astype(int))] = 7
    mrs.show(model_viewer, anatomy_marked_at([0, 0, 0]))
    layer.save(str(tmp_path / "new.nii.gz"))
    saved = nib.load(tmp_path / "new.nii.gz")
    np.testing.assert_allclose(saved.affine, affine, atol=1e-4)
    assert np.argwhere(saved.get_fdata() == 7).tolist() == [list(MARKED)]


def test_an_array_assigned_by_a_script_becomes_the_painting(model_viewer):
    anatomy = anatomy_marked_at([10, 20, -5])
    (image,) = mrs.show(model_viewer, anatomy)
    layer = start_painting(model_viewer, "normal, tumour")
    layer.data = 2 * (image.data > 100).astype(np.uint8)
    np.testing.assert_array_equal(value_of(layer).array, 2 * (anatomy.array > 100))


def test_a_plain_layer_gives_a_volume_where_it_is_drawn():
    labels = np.zeros((4, 5, 6), dtype=np.uint8)
    labels[1, 2, 3] = 1
    volume = value_of(Labels(labels, scale=(3, 2, 1), translate=(10, 0, -5)))
    np.testing.assert_allclose(volume.grid.to_ras(np.argwhere(volume.array)), [[2, -4, 13]])


def test_frames_get_a_slider_and_leave_the_geometry_alone(model_viewer):
    series = np.zeros((*SHAPE, 3), dtype=np.float32)
    series[(*MARKED, 2)] = 1.5
    grid = mrs.Grid(SHAPE, oblique_affine(SPACING, SHAPE))
    (layer,) = mrs.show(model_viewer, mrs.Volume(series, grid.affine, name="dce"))
    mrs.show(model_viewer, anatomy_marked_at([0, 0, 0]))
    display = Display.of(model_viewer)
    world = display.world_of(grid, MARKED)
    assert not layer.rgb
    assert display.voxel_at(grid, [2, *world]) == MARKED
    pixel = np.round(layer.world_to_data([2, *world])).astype(int)
    assert layer.data[tuple(pixel)] > 1
    assert layer.data[(0, *pixel[1:])] == 0


def test_the_transform_tool_cannot_move_a_scan(model_viewer, notices):
    (layer,) = mrs.show(model_viewer, anatomy_marked_at([0, 0, 0]))
    layer.affine = [[1, 0, 0, 5], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    np.testing.assert_allclose(brightest(layer), 0, atol=0.01)
    assert "only the picture" in notices[-1].message


def test_the_session_follows_what_is_done_to_the_layers(model_viewer):
    session, layers = Display.of(model_viewer).session, model_viewer.layers
    t2 = anatomy_marked_at([0, 0, 0])
    (first,), (second,) = (mrs.show(model_viewer, replace(t2, name=n)) for n in ("t2", "scan"))
    second.name = "adc"
    assert list(session.to_case().channels) == ["t2", "adc"]
    layers.remove(first)
    assert list(session.to_case().channels) == ["adc"]
    layers.append(first)
    assert list(session.to_case().channels) == ["t2", "adc"]
    layers[layers.index(second)] = Labels(np.zeros((2, 2), np.uint8))
    assert list(session.to_case().channels) == ["t2"]


def test_a_layer_that_is_put_back_returns_to_its_own_patient(model_viewer):
    t2 = anatomy_marked_at([0, 0, 0])
    _, adc = mrs.show(model_viewer, mrs.Case("first", channels={"t2": t2, "adc": t2}))
    mrs.show(model_viewer, mrs.Case("second", channels={"t2": t2}))
    model_viewer.layers.remove(adc)
    model_viewer.layers.append(adc)
    assert list(Display.of(model_viewer).session.to_case().channels) == ["t2"]
    assert not adc.visible


def test_side_by_side_a_new_result_replaces_the_old_and_takes_no_empty_panel(model_viewer):
    case, display = mrs.phantoms.prostate(), Display.of(model_viewer)
    mrs.show(model_viewer, case)
    result = mrs.apply("sfcm", case)
    _, old = mrs.show(model_viewer, result)
    mrs.viewer.show_side_by_side(model_viewer)
    _, new = mrs.show(model_viewer, mrs.thresholded(result, 0.9))
    assert (new.visible, display.is_in_view(new), display.is_in_view(old)) == (False, True, False)
    mrs.viewer.show_side_by_side(model_viewer, False)
    assert (new.visible, old.visible) == (True, False)


def test_a_series_cannot_take_the_layer_of_a_single_image(model_viewer):
    image = mrs.Volume(np.random.default_rng(0).random((4, 4, 4)), np.eye(4), name="t2")
    (layer,) = mrs.show(model_viewer, image)
    with pytest.raises(mrs.InputError, match="a series and a single image"):
        mrs.viewer.replace_image(model_viewer, layer, mrs.Volume(np.ones((4, 4, 4, 2)), np.eye(4)))
