"""What the benchmarks share. Each defines `run()`, which yields rows, and calls `main(run)`."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from threadpoolctl import threadpool_limits


@dataclass(frozen=True)
class Row:
    """One measurement, beside its peer's if it has one."""

    what: str
    ours: float
    peer: float | None = None
    peer_name: str = ""
    target: str = ""
    unit: str = "s"
    commands: tuple[tuple[float, float], ...] = ()  # the same work by `command`, at rising sizes

    def __str__(self) -> str:
        peer = f"{self.peer_name}: {self._amount(self.peer)}" if self.peer else ""
        ratio = f"{self.peer / self.ours:.1f}×" if self.peer else ""
        ours = self._amount(self.ours)
        for took, peak in self.commands:
            ours += f"; by command {self._amount(took)} and {peak:.0f} MB"
        return f"| {self.what} | {ours} | {peer} | {ratio} | {self.target} |"

    def _amount(self, value: float) -> str:
        if self.unit == "s" and value < 1:
            return f"{1000 * value:.3g} ms"
        return f"{value:.3g} {self.unit}"


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The best wall time of `repeats` runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def median_seconds(act: Callable[[Any], object], values: Iterable[Any]) -> float:
    """The median wall time of `act` on each of the values."""
    return median(seconds(partial(act, value), 1) for value in values)


def command(*arguments: object) -> tuple[float, float]:
    """Run ``napari-mrs``. Gives its wall time, and its largest process's peak memory in MB."""
    # Through a small parent, as a child's peak starts from its parent's size.
    script = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    program = Path(sys.executable).with_name("napari-mrs")
    words = [sys.executable, "-c", script, program, *map(str, arguments)]
    took, peak = map(float, subprocess.check_output(words).split())
    return took, peak / (1e6 if sys.platform == "darwin" else 1e3)


def data_folder() -> Path:
    return Path(os.environ["NAPARI_MRS_DATA"])


def main(run: Callable[[], Iterable[Row]]) -> None:
    """Print the rows as a Markdown table, with us and the peers on one thread each."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    print("| What | napari-mrs | Peer | Ratio | Target |\n| --- | --- | --- | --- | --- |")
    with threadpool_limits(1):
        for row in run():
            print(row, flush=True)
