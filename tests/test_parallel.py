"""A Dask scheduler that has no workers, or that dies."""

import json
import subprocess
import sys
import time

import pytest

from napari_mrs import InputError, parallel
from toys import hot_cohort


@pytest.fixture
def scheduler(tmp_path):
    file = tmp_path / "scheduler.json"
    options = ["--host", "127.0.0.1", "--port", "0", "--no-dashboard", "--scheduler-file", file]
    command = [sys.executable, "-m", "dask", "scheduler", "--dashboard-address", "127.0.0.1:0"]
    with subprocess.Popen([*command, *options], stderr=subprocess.DEVNULL) as process:
        while not (file.exists() and file.read_text().endswith("}")):
            assert process.poll() is None
            time.sleep(0.1)
        yield process, json.loads(file.read_text())["address"]
        process.kill()


def test_a_scheduler_with_no_workers_is_waited_for_aloud_and_not_for_ever(
    scheduler, monkeypatch, caplog
):
    monkeypatch.setattr(parallel, "WORKER_WAIT_S", 1)
    with (
        pytest.raises(InputError, match="has had no worker"),
        parallel.start_workers(scheduler=scheduler[1]) as workers,
    ):
        list(workers.map(abs, [(1,)], "Working"))
    assert "no worker yet" in caplog.text


def test_a_scheduler_that_dies_gets_one_line(scheduler, tmp_path):
    process, address = scheduler
    words = [
        "apply",
        "sfcm",
        hot_cohort(tmp_path, 2),
        "-o",
        tmp_path / "out",
        "--scheduler",
        address,
    ]
    command = [sys.executable, "-uc", "from napari_mrs.cli import main; main()", *words]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as run:
        assert "no worker yet" in run.stdout.readline()
        process.kill()
        _, said = run.communicate(timeout=90)
    assert run.returncode == 2
    assert said.splitlines() == [
        f"error: the Dask scheduler at {address} went away; run the command again to go on"
    ]
