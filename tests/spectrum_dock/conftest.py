import pytest

from napari_mrs.viewer.docks.maps.dock import MapsDock
from napari_mrs.viewer.docks.spectrum.dock import SpectrumDock
from viewer.conftest import brain, model_viewer, notices, own_home, prostate, viewer  # noqa: F401
from viewer_driving import qt_viewer


@pytest.fixture
def dock(viewer):  # noqa: F811
    return qt_viewer(viewer).window().findChild(SpectrumDock)


@pytest.fixture
def maps(viewer):  # noqa: F811
    found = qt_viewer(viewer).window().findChild(MapsDock)
    found.parentWidget().raise_()
    return found
