import os
from pathlib import Path

import pytest

from napari_mrs import phantoms
from napari_mrs.methods import methods, outline_engines


@pytest.fixture(scope="session")
def data():
    """The folder of public scans and simulated cohorts. CI must have it; elsewhere tests skip."""
    folder = os.environ.get("NAPARI_MRS_DATA")
    if folder and Path(folder).is_dir():
        return Path(folder).resolve()
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    return give_up("set NAPARI_MRS_DATA to the folder of public test data")


@pytest.fixture
def hd():
    """highdicom, a peer that writes and reads DICOM objects. Python 3.14 has no wheels for it."""
    return pytest.importorskip("highdicom")


@pytest.fixture
def registry():
    """Forget, after the test, the methods and engines that it registered."""
    yield
    methods.cache_clear()
    outline_engines.cache_clear()


@pytest.fixture(scope="session")
def brain():
    return phantoms.brain()


@pytest.fixture(scope="session")
def prostate():
    return phantoms.prostate()
