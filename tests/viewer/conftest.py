import gc
import os

import pytest
from napari.components import ViewerModel
from napari.utils.notifications import notification_manager
from npe2 import PluginManager
from qtpy.QtWidgets import QMessageBox

from napari_mrs.annotation import flush


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """Strokes outside a cohort are kept in the user's data folder."""
    monkeypatch.setattr("napari_mrs.annotation.storage.user_data_path", lambda *_, **__: tmp_path)
    yield
    flush()


@pytest.fixture(autouse=True)
def no_unanswered_question(monkeypatch):
    """A question that a test does not answer would wait for ever."""
    asked = []
    monkeypatch.setattr(QMessageBox, "question", lambda *question: asked.append(question[2]))
    yield
    assert asked == []


@pytest.fixture
def model_viewer():
    PluginManager.instance().discover()
    return ViewerModel()


@pytest.fixture
def notices():
    """What napari has told the user since the test began. No error may be among it."""
    said = []
    notification_manager.notification_ready.connect(said.append)
    yield said
    notification_manager.notification_ready.disconnect(said.append)
    assert [notice.exception for notice in said if hasattr(notice, "exception")] == []


@pytest.fixture
def viewer(qapp, notices):
    """A real window with the docks, the size of a small laptop's screen."""
    if qapp.platformName() == "offscreen":
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("a real viewer needs a display; run under xvfb-run")
    from napari_mrs.viewer import open_window
    from viewer_driving import qt_viewer, settle

    # Otherwise a worker's thread may free the last test's window, which Qt does not allow.
    gc.collect()
    viewer = open_window()
    viewer.window.resize(1366, 768)
    settle(viewer)
    yield viewer
    settle(viewer)
    qt_viewer(viewer).canvas.native.makeCurrent()
    viewer.close()
