"""Runs a trial in processes of its own, watches their memory, and checks what they computed."""

import json
import os
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from peers_harness import updates
from peers_harness.trial import Trial

Figure = dict[str, Any]

QUIET = {
    "FLWR_TELEMETRY_ENABLED": "0",
    "FLWR_DISABLE_UPDATE_CHECK": "1",
    "FLWR_LOG_LEVEL": "ERROR",
}
# Ten SuperNodes and their ClientApps pass 15 GB. The sum counts a shared page in every process.
MAX_RESIDENT_BYTES = 18 * 10**9
SAMPLE_SECONDS = 0.1
GRACE_SECONDS = 60  # For starting, and for folding what had arrived by the limit.


class TrialError(Exception):
    pass


def measure(trial: Trial, log: Path) -> Figure:
    """The trial's figure, with the fields that `fedstream bench --json` gives."""
    peak = run(trial, log)
    report = json.loads(trial.report.read_text())
    clients, files = report["clients"], trial.files()
    checks = []
    for index in range(trial.runs):
        with np.load(trial.aggregate(index)) as aggregate:
            checks.append(updates.check(dict(aggregate), files, clients))
    error = float(np.max([check.float_error for check in checks]))
    if not error <= updates.TOLERANCE:
        raise TrialError(f"its mean differs from NumPy's by {error:.2g} of the largest input")
    return {
        "clients": clients,
        "bytes": clients * sum(tensor.nbytes for tensor in files[0].values()),
        "seconds": spread(report["seconds"]),
        "cpuSeconds": spread(report["cpu"]),
        "peakMegabytes": round(peak / 1e6),
        "floatError": error,
        "integersRight": all(check.integers_right for check in checks),
    }


def spread(values: list[float]) -> dict[str, float]:
    return {"median": statistics.median(values), "min": min(values), "max": max(values)}


def run(trial: Trial, log: Path) -> int:
    """Returns the peak of the summed resident memory, once the report is written."""
    folders = {"TMPDIR": trial.scratch, "FLWR_HOME": trial.scratch}
    trial.heartbeat.touch()
    with log.open("w") as output:
        root = psutil.Popen(
            [sys.executable, "-m", f"peers_harness.{trial.module}"],
            env=os.environ | QUIET | folders | trial.environment(),
            cwd=trial.scratch,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    family = {root}  # Remembered, since a process whose parent has died is nobody's child.
    peak = 0
    try:
        while not trial.report.exists():
            if root.poll() is not None and not trial.report.exists():
                raise TrialError(f"it stopped early, and {log} says why")
            if time.time() - trial.heartbeat.stat().st_mtime > 2 * trial.limit + GRACE_SECONDS:
                raise TrialError(f"it made no progress, and its output is in {log}")
            family |= descendants(root)
            peak = max(peak, sum(map(resident_bytes, family)))
            if peak > MAX_RESIDENT_BYTES:
                raise TrialError(f"it took more than {MAX_RESIDENT_BYTES / 1e9:g} GB of memory")
            time.sleep(SAMPLE_SECONDS)
        return peak
    finally:
        for process in family | descendants(root):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        root.wait()


def descendants(process: Any) -> set[Any]:
    with suppress(psutil.NoSuchProcess):
        return set(process.children(recursive=True))
    return set()


def resident_bytes(process: Any) -> int:
    with suppress(psutil.NoSuchProcess):
        return int(process.memory_info().rss)
    return 0
