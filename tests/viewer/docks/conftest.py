import pytest

from napari_mrs.viewer.docks.maps import MapsDock
from napari_mrs.viewer.docks.spectrum import SpectrumDock
from viewer_driving import qt_viewer


@pytest.fixture
def dock(viewer):
    return qt_viewer(viewer).window().findChild(SpectrumDock)


@pytest.fixture
def maps(viewer):
    found = qt_viewer(viewer).window().findChild(MapsDock)
    found.parentWidget().raise_()
    return found
