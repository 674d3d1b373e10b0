"""Runs the tutorial as it is written, and then its site's script at five sites, through crashes.

Only the ports differ from the page. FEDSTREAM_VERIFY_ALL=1 verifies every round, and not two.
"""

import json
import os
import re
import runpy
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import torch
from safetensors.torch import load, load_file
from served import LAUNCHER, QUICK_JAVA, REPOSITORY
from servers import free_port, wait_until

from fedstream import Connection, Coordinator

PAGE = (REPOSITORY / "docs/tutorial.md").read_text()
SCRIPTS = dict(re.findall(r"`(\w+\.py)`(?:(?!```).)*```python\n(.*?)```", PAGE, re.DOTALL))
INSTALL, UP, *STEPS = re.findall(r"^```sh\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)
SITES, PATIENCE = "abcde", 3


class Desk:
    """The reader's folder and terminals. Their `fedstream` uses free ports as its defaults."""

    def __init__(self, folder, stack):
        self.folder, self._stack = folder, stack
        kafka, gateway = free_port(), free_port()
        self.bootstrap, self.url = f"127.0.0.1:{kafka}", f"http://127.0.0.1:{gateway}"
        for name, script in SCRIPTS.items():
            (folder / name).write_text(script.replace("http://127.0.0.1:8080", self.url))
        (folder / "fedstream").write_text(
            f'#!/bin/sh\n[ "$1" = up ] || exec "{LAUNCHER}" "$@" --bootstrap {self.bootstrap}\n'
            f'exec "{LAUNCHER}" "$@" --kafka-port {kafka} --gateway-port {gateway} --web-port 0\n'
        )
        (folder / "fedstream").chmod(0o755)
        path = os.pathsep.join([str(folder), str(Path(sys.executable).parent), os.environ["PATH"]])
        self._environment = {"PATH": path, "FEDSTREAM_LOG": str(folder / "fedstream.log")}
        self.up = None

    def launch(self, script, output):
        with (self.folder / output).open("a") as file:
            process = subprocess.Popen(
                ["bash", "-euo", "pipefail", "-c", script],
                cwd=self.folder,
                env=QUICK_JAVA | os.environ | self._environment,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        self._stack.callback(kill, process)
        return process

    def run(self, script):
        """Gives all that it printed."""
        (self.folder / "step.txt").write_text("")
        assert self.launch(script, "step.txt").wait(300) == 0, self.read("step.txt")
        return self.read("step.txt")

    def read(self, output):
        return (self.folder / output).read_text()

    def start_up(self):
        (self.folder / "up.txt").write_text("")
        self.up = self.launch(f"exec {UP}", "up.txt")
        wait_until(lambda: "ready:" in self.read("up.txt") or self.up.poll() is not None, "up")
        assert self.up.poll() is None, self.read("up.txt")


def kill(process):
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
    return process.wait()


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    with ExitStack() as stack:
        desk = Desk(tmp_path_factory.mktemp("digits"), stack)
        desk.start_up()
        yield desk


def test_the_tutorial_as_it_is_written(desk):
    assert len(SCRIPTS) == PAGE.count("```python") == 5
    assert 'pip install "./schemas/python[torch]" scikit-learn' in INSTALL  # As these tests have.

    _, sites, history, finish = map(desk.run, STEPS)

    assert sites.count("task 'digits' has finished") == 3, sites
    assert "Traceback" not in sites
    assert "accuracy" in history and "loss" in history
    best, right = re.search(r"round (\d+) gets ([\d.]+)% of unseen", finish).groups()
    assert float(right) > 90
    with Coordinator(Connection(desk.bootstrap)) as coordinator:
        result = coordinator.round("digits", int(best)).result()
    assert (desk.folder / "best.safetensors").read_bytes() == result.data


def test_one_start_trains_a_cnn_over_five_sites_through_crashes(desk, monkeypatch):
    script = desk.read("take_part.py").replace('"digits"', '"five"').replace(".token", ".five")
    assert len(script.splitlines()) < 30
    (desk.folder / "five.py").write_text(script)
    monkeypatch.chdir(desk.folder)
    runpy.run_path("split.py")
    network = runpy.run_path("network.py")
    net = network["new_network"]()
    for name in SITES:
        desk.run(f"fedstream invite --task five --client {name} > {name}.five")
    with Coordinator(Connection(desk.bootstrap)) as coordinator:
        repeat = {"last_round": 100, "metric": "accuracy", "mode": "max", "patience": PATIENCE}
        coordinator.start("five", 1, base=net, goal=5, config={"rate": 0.1}, repeat=repeat)

    def launch(name):
        return desk.launch(f"exec python five.py {name}", f"{name}.txt")

    sites = {name: launch(name) for name in SITES}
    wait_until(lambda: "round 1:" in desk.read("a.txt"), "the first round")
    # From here the study waits for that site, so it is still running when `up` dies.
    assert kill(sites["a"]) == kill(desk.up) == -signal.SIGKILL
    wait_until(lambda: all("outage" in desk.read(f"{name}.txt") for name in "bcde"), "the notes")
    sites["a"] = launch("a")
    desk.start_up()

    for name, process in sites.items():
        assert process.wait(300) == 0, desk.read(f"{name}.txt")
        assert "(NO_IMPROVEMENT)" in desk.read(f"{name}.txt")
    desk.run("fedstream result --task five --best -o five.safetensors")
    desk.run("fedstream history --task five --json > five.json")
    history = json.loads(desk.read("five.json"))
    last = len(history)
    assert [(e["round"], e["members"]) for e in history] == [(n + 1, 5) for n in range(last)]

    def right(state, names, rows):
        net.load_state_dict(state)
        sets = map(network["load"], names)
        with torch.no_grad():
            return sum(int((net.eval()(x[rows]).argmax(1) == y[rows]).sum()) for x, y in sets)

    with Coordinator(Connection(desk.bootstrap)) as reader:
        results = [bytes(reader.round("five", n).result().data) for n in range(1, last + 1)]
    scored = [right(load(result), SITES, slice(100)) for result in results[:-1]]
    best = results.index((desk.folder / "five.safetensors").read_bytes())
    print(f"{last} rounds, of which {best + 1} is best; right of 500: {scored}")
    assert scored[best] == max(scored)
    assert best + PATIENCE + 2 == last < 100
    assert right(load_file("five.safetensors"), ["test"], slice(None)) > 0.9 * 299

    rounds = range(1, last + 1) if os.environ.get("FEDSTREAM_VERIFY_ALL") else {2, best + 1}
    for number in rounds:
        verify = f"fedstream verify --task five --round {number} --secret-file data/secret"
        assert "verified: 5 member(s)" in desk.run(verify)
