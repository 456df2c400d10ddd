"""The private parts of napari that we rest on. A new napari must pass this first."""

import ast
import gc
import weakref
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pytest
from napari.components import LayerList, ViewerModel
from napari.layers import Image
from napari.utils._proxies import PublicOnlyProxy

import napari_mrs as mrs
from napari_mrs.viewer import napari_private, session_of
from viewer_driving import qt_viewer

MODULE = Path(napari_private.__file__)
IMPORTED = {
    "napari._vispy.overlays.base.VispySceneOverlay",
    "napari._vispy.utils.visual.overlay_to_visual",
    "vispy.color.Color",
    "vispy.scene.visuals.Compound",
    "vispy.scene.visuals.Line",
}
# Each has a test below.
ATTRIBUTES = {"_activate_on_insert", "_napari_mrs", "_on_layers_change", "__wrapped__"}
ATTRIBUTES |= {"_qt_viewer", "_pause_scene_graph", "_update_scenegraph", "_update_layers"}
ATTRIBUTES |= {"_block_refresh"}


def private_names(source):
    """What it imports of vispy or napari's private modules, and others' private attributes."""

    def is_private(name):
        return name == "__wrapped__" or (name.startswith("_") and not name.endswith("__"))

    found, used, own = set(), [], set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                parts = f"{getattr(node, 'module', None) or ''}.{alias.name}".strip(".").split(".")
                if parts[0] == "vispy" or (parts[0] == "napari" and any(map(is_private, parts))):
                    found.add(".".join(parts))
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") != "self":
            used.append(node.attr)
        elif isinstance(node, ast.Subscript):
            used.append(getattr(node.slice, "value", None))
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("attr"):
            used += [getattr(argument, "value", None) for argument in node.args[1:2]]
        elif isinstance(node, ast.FunctionDef):
            own.add(node.name)
    return found | {name for name in used if isinstance(name, str) and is_private(name)} - own


def test_the_search_finds_each_way_to_use_a_private_name():
    source = "import vispy.app\nfrom napari import _qt\na.b._c\nd['_e']\ngetattr(f, '_g')\nself._h"
    assert private_names(source) == {"vispy.app", "napari._qt", "_c", "_e", "_g"}


def test_every_private_name_is_listed_here_and_used_in_one_module():
    used = {path: private_names(path.read_text("utf-8")) for path in MODULE.parent.rglob("*.py")}
    assert {path: names for path, names in used.items() if names} == {MODULE: IMPORTED | ATTRIBUTES}


@pytest.mark.parametrize("name", sorted(IMPORTED))
def test_napari_still_has(name):
    assert resolve_name(name) is not None


def test_activate_on_insert_keeps_a_new_layer_unselected():
    layers, (first, second) = LayerList(), (Image(np.eye(2)) for _ in range(2))
    napari_private.append_unselected(layers, first)
    assert not layers.selection
    layers.append(second)
    assert layers.selection.active is second


def test_on_layers_change_sets_the_sliders_once_for_all_layers(model_viewer):
    layers, ranges = [model_viewer.add_image(np.eye(2)) for _ in range(3)], []
    model_viewer.dims.events.range.connect(lambda event: ranges.append(event.value))
    with napari_private.sliders_set_once(model_viewer):
        for layer in layers:
            layer.data, layer.translate = np.eye(5), (10, 10)
    assert ranges == [((10, 14, 1),) * 2]


def test_a_batch_of_changes_is_sliced_and_drawn_once_at_its_end(viewer):
    first, slices = viewer.add_image(np.arange(6.0)[:, None, None] * np.ones((6, 4, 4))), []
    first.events.set_data.connect(lambda: slices.append(first.get_value((0, 1, 1))))
    with napari_private.drawn_once(viewer):
        for step in (0, 1, 5):
            viewer.dims.set_current_step(0, step)
        visual = qt_viewer(viewer).canvas.layer_to_visual
        second = viewer.add_image(np.ones((6, 4, 4)))
        assert visual[second].node.parent is None
    assert slices == [5] and visual[second].node.parent is visual[first].node.parent is not None


def test_a_layer_is_moved_without_being_sliced():
    layer, slices = Image(np.eye(2)), []
    layer.events.set_data.connect(slices.append)
    napari_private.move_unsliced(layer, np.array([2, 2]), np.array([5, 5]))
    assert not slices and layer.extent.world.tolist() == [[5, 5], [7, 7]]


def test_napari_takes_its_sliders_from_the_ranges_of_its_layer_list(model_viewer):
    napari_private.set_ranges_by(model_viewer.layers, lambda: [(1, 7, 2)] * 2)
    model_viewer.add_image(np.eye(20))
    assert model_viewer.dims.nsteps == (4, 4)


def test_wrapped_gives_the_viewer_behind_a_plugins_proxy(model_viewer):
    proxy = PublicOnlyProxy(model_viewer)
    assert napari_private.unwrapped(proxy) is model_viewer
    assert session_of(proxy) is session_of(model_viewer)


def test_a_viewer_carries_its_own_session_and_frees_it(model_viewer):
    viewer = ViewerModel()
    fields = set(viewer.model_dump())
    mrs.show(viewer, mrs.Volume(np.random.default_rng(0).random((4, 4, 4)), np.eye(4)))
    assert session_of(viewer).case.scans and not session_of(model_viewer).case.scans
    assert set(viewer.model_dump()) == fields
    session = weakref.ref(session_of(viewer))
    del viewer
    gc.collect()
    assert session() is None
