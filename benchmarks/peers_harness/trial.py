"""One peer on one workload, as the peer's own processes see it: what to do, and the clock."""

import json
import os
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import psutil

from peers_harness import updates
from peers_harness.updates import Tensors

VARIABLE = "PEERS_TRIAL"
ROOT_VARIABLE = "PEERS_ROOT"  # The trial's first process, if another one reads the clocks.
HEADROOM = 0.9  # So that a reduced size still fits the limit in a slower run.


@dataclass(frozen=True)
class Trial:
    module: str
    variant: str
    workload: str
    clients: int
    runs: int
    limit: float
    senders: int
    updates_folder: str
    scratch: str

    @staticmethod
    def current() -> "Trial":
        return Trial(**json.loads(os.environ[VARIABLE]))

    def environment(self) -> dict[str, str]:
        return {VARIABLE: json.dumps(asdict(self))}

    def files(self) -> list[Tensors]:
        return updates.load(Path(self.updates_folder), self.workload)

    @property
    def report(self) -> Path:
        return Path(self.scratch, "report.json")

    @property
    def heartbeat(self) -> Path:
        """Touched after every run."""
        return Path(self.scratch, "heartbeat")

    def aggregate(self, run: int) -> Path:
        return Path(self.scratch, f"aggregate-{run}.npz")


def cpu_seconds() -> float:
    """Of all the trial's processes, even those that have ended."""
    root = psutil.Process(int(os.environ.get(ROOT_VARIABLE, os.getpid())))
    total = time.process_time()  # Finer than psutil's ticks.
    for process in [root, *root.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            total += times.children_user + times.children_system
            if process.pid != os.getpid():
                total += times.user + times.system
    return total


def round_down(clients: float) -> int:
    """To two significant digits, and to at least one client."""
    whole = max(1, int(clients))
    return whole - whole % int(10 ** max(0, len(str(whole)) - 2))


class Runs:
    """Times one run to warm up, and then the trial's runs.

    Until `done`, a peer calls `begin`, aggregates `clients` updates, and calls `end`. It may stop
    sending once it is `overdue`. A run that misses the limit lowers `clients` to what would have
    fitted, and the count of runs starts again.
    """

    def __init__(self, trial: Trial) -> None:
        self.clients = trial.clients
        self._trial = trial
        self._warm = False
        self._seconds: list[float] = []
        self._cpu_seconds: list[float] = []
        self._began = self._cpu_began = 0.0

    @property
    def done(self) -> bool:
        return len(self._seconds) == self._trial.runs

    @property
    def overdue(self) -> bool:
        return time.monotonic() - self._began > self._trial.limit

    def begin(self) -> None:
        self._cpu_began = cpu_seconds()
        self._began = time.monotonic()

    def stop(self) -> tuple[float, float]:
        """Reads the clocks for `end`, so that unpacking the aggregate is not timed."""
        return time.monotonic() - self._began, cpu_seconds() - self._cpu_began

    def end(self, clocks: tuple[float, float], aggregated: int, aggregate: Tensors) -> None:
        seconds, cpu = clocks
        limit = self._trial.limit
        self._trial.heartbeat.touch()
        if seconds > limit:
            if self.clients == 1:
                raise RuntimeError(f"one update takes more than {limit:g} s")
            self.clients = round_down(HEADROOM * aggregated * limit / seconds)
            self._seconds, self._cpu_seconds = [], []
        elif aggregated != self.clients:
            raise RuntimeError(f"only {aggregated} of {self.clients} updates arrived")
        elif self._warm:
            np.savez(self._trial.aggregate(len(self._seconds)), allow_pickle=False, **aggregate)
            self._seconds.append(seconds)
            self._cpu_seconds.append(cpu)
        self._warm = True
        if self.done:
            self._write_report()

    def _write_report(self) -> None:
        report = {"clients": self.clients, "seconds": self._seconds, "cpu": self._cpu_seconds}
        draft = self._trial.report.with_suffix(".draft")
        draft.write_text(json.dumps(report))
        draft.replace(self._trial.report)
