from pathlib import Path

import pytest

from napari_mrs.batch import without_paths
from napari_mrs.data import Entry
from napari_mrs.parallel import Failure

FILES = {"spectra": Path("/data/Doe, J/doe j.SDAT"), "t2": Path("/data/Doe, J/t2")}


@pytest.mark.parametrize(
    ("message", "shared"),
    [
        (
            "/data/Doe, J/doe j.SDAT: doe j.SPAR is missing",
            "the spectra file: <spectra>.SPAR is missing",
        ),
        ("/data/Doe, J/t2: DOE_J.MR.0001.IMA: cut short", "the t2 file: a file: cut short"),
        ("/data/Doe, J/t2/inner 1/x: cut short", "the t2 file: cut short"),
        ("cannot write /home/J Doe/out/c1: disk full", "cannot write a file: disk full"),
        (r"cannot write C:\J Doe\out: disk full", "cannot write a file: disk full"),
        ("the unit is Bq/mL here and 1e-6 mm2/s in the model", None),
    ],
)
def test_a_failure_names_no_file(message, shared):
    assert without_paths(Failure(message), Entry("c1", "c1", FILES)) == (shared or message)
