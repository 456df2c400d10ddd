"""A command that is stopped midway: by Ctrl-C, by a kill, or by the death of a worker."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from toys import hot_cohort

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="looks at processes in /proc")

# Each process maps one case, and then waits for as long as the folder "held" exists.
COMMAND = """
import os, signal, time
from pathlib import Path
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
import napari_mrs as mrs
from napari_mrs.cli import main
from toys import Threshold

@mrs.register_method
class Held(Threshold):
    name = "held"

    def predict(self, features):
        if os.environ.setdefault("CALLED", "") and Path("held").exists():
            Path("held", str(os.getpid())).touch()
            while Path("held").exists():
                time.sleep(0.02)
        os.environ["CALLED"] = "yes"
        return super().predict(features)

signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores it.
main()
"""


def start(folder, jobs):
    words = ["apply", "held", "cohort.csv", "-o", "out", f"--jobs={jobs}"]
    return subprocess.Popen(
        [sys.executable, "-c", COMMAND, *words],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": str(Path(__file__).parents[1] / "support")},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        process_group=0,
    )


def finished(folder):
    return {p.parent.name: p.stat().st_mtime_ns for p in folder.glob("out/*/result.json")}


STOPS = {
    "Ctrl-C": (lambda command, _: os.killpg(command.pid, signal.SIGINT), 130),
    "kill": (lambda command, _: command.kill(), -signal.SIGKILL),
    "worker": (lambda _, worker: os.kill(worker, signal.SIGKILL), 2),
}


@pytest.mark.parametrize(
    ("how", "jobs"), [("Ctrl-C", 1), ("Ctrl-C", 2), ("kill", 2), ("worker", 2)]
)
def test_a_stopped_command_leaves_whole_results_and_no_process(tmp_path, how, jobs):
    hot_cohort(tmp_path, 6)
    (held := tmp_path / "held").mkdir()
    command, (stop, status) = start(tmp_path, jobs), STOPS[how]
    try:
        while len(workers := [int(p.name) for p in held.iterdir()]) < jobs:
            assert command.poll() is None, command.stdout.read()
            time.sleep(0.02)
        stop(command, workers[0])
        said, _ = command.communicate(timeout=60)  # It ends only when every worker has.
    finally:
        held.rename(tmp_path / "free")
    assert command.returncode == status
    assert len(said.strip().splitlines()) <= 1, said
    assert len(first := finished(tmp_path)) == jobs

    again = start(tmp_path, jobs)
    said, _ = again.communicate(timeout=120)
    assert again.returncode == 0, said
    assert len(finished(tmp_path)) == 6
    assert first.items() <= finished(tmp_path).items()
    assert not list(tmp_path.glob("out/**/.*"))
