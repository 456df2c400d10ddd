"""The installed example plugin in the dock and on Dask. `scripts/check-install` runs this."""

import json
import subprocess
import time
from pathlib import Path

import napari
from distributed import LocalCluster
from qtpy.QtWidgets import QApplication

import napari_mrs as mrs


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        QApplication.processEvents()
        time.sleep(0.01)


def test_the_dock_builds_its_form_and_maps_with_it():
    viewer = napari.Viewer()
    _, dock = viewer.window.add_plugin_dock_widget("napari-mrs", "Classify")
    case = mrs.load_case(mrs.read_cohort("demo/brain_3T/grids.csv")[0])
    mrs.show(viewer, case.spectra)
    wait_for(lambda: dock.classifier.methods)
    dock.method.names.setCurrentText("nearest-mean")
    assert dock.classifier.choice.method().softness == 1
    dock.classifier.train_on_table(Path("demo/brain_3T/single.csv"))
    wait_for(dock.models.names.count)
    dock.models.apply.click()
    wait_for(lambda: dock.session.result)
    result = mrs.viewer.current_result(viewer)
    assert (result.provenance["package"], result.verdict) == ("napari-mrs-example", case.label)
    viewer.close()


def test_it_evaluates_on_dask(tmp_path):
    with LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address=None) as cluster:
        command = f"evaluate nearest-mean demo/brain_3T/single.csv --folds 3 -o {tmp_path}"
        options = ["--scheduler", cluster.scheduler_address]
        subprocess.run(["napari-mrs", *command.split(), *options], check=True)
    scores = json.loads((tmp_path / "metrics.json").read_text())["scores"]["nearest-mean"]
    assert scores["accuracy"]["value"] > 0.8
