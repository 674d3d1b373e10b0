"""Flower's own runtime on loopback: a SuperLink, SuperNodes and `flwr run`."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

PATIENCE = 600


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)


def free_ports(count):
    with ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def as_option(config):
    return " ".join(f"{key}={value!r}" for key, value in config.items())


class FlowerRuntime:
    def __init__(self, home: Path, nodes: int):
        self.home = home
        self.nodes = nodes
        self.processes = []

    def start(self, settings_of=lambda site: {}):
        link, *node_ports = free_ports(1 + self.nodes)
        self.cli_config = (
            f'[superlink]\ndefault = "test"\n'
            f'[superlink.test]\naddress = "127.0.0.1:{link}"\ninsecure = true\n'
        )
        self.spawn(
            "link",
            *("flower-superlink", "--insecure", "--host", "127.0.0.1", "--port", link),
            "--disable-runtime-dependency-installation",
        )
        wait_until(lambda: is_listening(link), "the SuperLink")
        for site, port in enumerate(node_ports):
            config = {"partition-id": site, "num-partitions": self.nodes, **settings_of(site)}
            self.spawn(
                f"node-{site}",
                *("flower-supernode", "--insecure", "--superlink", f"127.0.0.1:{link}"),
                *("--host", "127.0.0.1", "--port", port),
                *("--node-config", as_option(config)),
            )

    def run(self, name, app: Path, config: dict):
        """Starts `flwr run`, which lasts as long as the run does."""
        (self.home / name).mkdir()
        (self.home / name / "config.toml").write_text(self.cli_config)
        return self.spawn(name, "flwr", "run", app, "--stream", "--run-config", as_option(config))

    def log(self, name):
        return (self.home / f"{name}.log").read_text()

    def spawn(self, name, *command):
        environment = {
            **os.environ,
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "FLWR_HOME": str(self.home / name),
            "FLWR_TELEMETRY_ENABLED": "0",
            "FLWR_DISABLE_UPDATE_CHECK": "1",
            "FLWR_SUPEREXEC_TASK_POLL_INTERVAL": "0.3",
            "OPENBLAS_NUM_THREADS": "1",
        }
        with (self.home / f"{name}.log").open("w") as log:
            process = subprocess.Popen(
                [str(word) for word in command],
                cwd=self.home,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                process_group=0,  # Linux would give a session as much CPU as all other tests.
            )
        self.processes.append(process)
        return process

    def stop(self):
        for process in self.processes:
            if process.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
