"""Flower's deployment runtime on loopback: a SuperLink, a SuperNode for each client, `flwr run`.

The simulation engine starts no process for a message and polls more often, so it should be faster.
It is left out because its Ray asks cloud metadata addresses, even with usage statistics off.
"""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

from peers_harness import loopback, secagg
from peers_harness.trial import ROOT_VARIABLE, Trial

PROJECT = """\
[project]
name = "secure-round"
version = "1.0.0"

[tool.flwr.app]
publisher = "fedstream"

[tool.flwr.app.components]
serverapp = "peers_harness.flower_server_app:app"
clientapp = "peers_harness.flower_client_app:app"
"""
CONNECTION = """\
[superlink]
default = "peers"

[superlink.peers]
address = "{address}"
insecure = true
"""
CHECK_SECONDS = 0.2


def start(home: Path, *command: str) -> subprocess.Popen[bytes]:
    """The supervisor ends the process."""
    settings = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        ROOT_VARIABLE: str(os.getpid()),
        "FLWR_HOME": str(home),
        "FLWR_SUPEREXEC_TASK_POLL_INTERVAL": str(secagg.TASK_POLL_SECONDS),
        "OPENBLAS_NUM_THREADS": "1",  # Spares every new process a pool of threads.
    }
    return subprocess.Popen(command, env=os.environ | settings)


def serving(port: int) -> list[str]:
    return ["--insecure", "--host", loopback.HOST, "--port", str(port)]


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((loopback.HOST, port)) == 0


def pause(processes: list[subprocess.Popen[bytes]]) -> None:
    time.sleep(CHECK_SECONDS)
    for process in processes:
        if process.poll() is not None:
            sys.exit(f"{process.args!r} has stopped")


def run(trial: Trial) -> None:
    scratch = Path(trial.scratch)
    link, *nodes = loopback.free_ports(1 + trial.clients)
    address = f"{loopback.HOST}:{link}"
    # With no --database, the SuperLink keeps its state in memory.
    options = [*serving(link), "--disable-runtime-dependency-installation"]
    processes = [start(scratch / "link", "flower-superlink", *options)]
    while not is_listening(link):
        pause(processes)
    for port in nodes:
        options = [*serving(port), "--superlink", address]
        processes.append(start(scratch / f"node-{port}", "flower-supernode", *options))

    app = scratch / "app"
    app.mkdir()
    (app / "pyproject.toml").write_text(PROJECT)
    (scratch / "config.toml").write_text(CONNECTION.format(address=address))
    processes.append(start(scratch, "flwr", "run", str(app), "--stream"))
    while not trial.report.exists():
        pause(processes)
