"""The example app under a real SuperLink and SuperNodes, against the same app on plain Flower."""

import re
import shutil
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from flower_runtime import PATIENCE, FlowerRuntime, wait_until
from served import TASK

EXAMPLE = Path(__file__).resolve().parents[4] / "examples/flower"
CHANGED_LINE = re.compile(r"from fedstream\.flower (import \w+)  # CHANGED from (\S+)")


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    runtime = FlowerRuntime(tmp_path_factory.mktemp("flower"), nodes=3)
    try:
        runtime.start()
        yield runtime
    finally:
        runtime.stop()


class Training:
    """A run of an app. It goes on in the background, since Flower mostly waits between polls."""

    def __init__(self, runtime, name, app, config):
        self.log = partial(runtime.log, name)
        self.path = runtime.home / f"{name}.npz"
        config = {"model-path": str(self.path), "fraction-evaluate": 0.0, **config}
        self.process = runtime.run(name, app, config)

    def model(self):
        self.process.wait(PATIENCE)
        assert self.path.exists(), self.log()
        with np.load(self.path) as model:
            return dict(model)


@pytest.fixture(scope="module")
def plain_flower(runtime):
    app = shutil.copytree(EXAMPLE, runtime.home / "digits")
    changed = 0
    for source in app.glob("digits/*.py"):
        text, count = CHANGED_LINE.subn(r"from \2 \1", source.read_text())
        assert "import" not in "".join(line for line in text.splitlines() if "fedstream" in line)
        source.write_text(text)
        changed += count
    assert changed == 2
    return Training(runtime, "flower", app, {})


def assert_agree(ours, theirs):
    assert list(ours) == list(theirs) != []
    for name, values in theirs.items():
        np.testing.assert_allclose(ours[name], values, rtol=0, atol=1e-5, strict=True)


@pytest.fixture(scope="module")
def training(runtime, cluster):
    config = {"fedstream-bootstrap": cluster.bootstrap, "fedstream-task": "digits"}
    return Training(runtime, "fedstream", EXAMPLE, config)


def test_three_rounds_agree_with_flower(plain_flower, training, coordinator):
    assert_agree(training.model(), plain_flower.model())
    last = coordinator.round("digits", 3).result()
    assert len(last.manifest.members) == 3
    assert last.metrics["accuracy"] > 0.9
    assert "through the ServerApp" not in training.log()


def test_a_round_through_a_gateway_agrees_with_kafka(training, served, coordinator, tmp_path):
    def settings_of(client):
        return {
            "fedstream-url": served.url,
            "fedstream-token-file": str(served.token_file(client)),
            "fedstream-ca-file": str(served.ca),
        }

    runtime = FlowerRuntime(tmp_path, nodes=3)
    try:
        runtime.start(lambda site: settings_of("abc"[site]))
        config = settings_of("coordinator") | {"fedstream-resume": "false", "num-server-rounds": 1}
        model = Training(runtime, "gateway", EXAMPLE, config).model()
    finally:
        runtime.stop()
    assert_agree(model, coordinator.round("digits", 1).result().arrays)
    assert {m.client for m in coordinator.newest_model(TASK).manifest.members} == set("abc")


def test_finishes_when_fedstream_is_killed_in_round_2(runtime, plain_flower, cluster, coordinator):
    config = {"fedstream-bootstrap": cluster.bootstrap, "fedstream-task": "killed"}
    training = Training(runtime, "killed", EXAMPLE, config)

    def is_in_round_2():
        assert training.process.poll() is None, training.log()
        open_round = coordinator.open_round("killed")
        return open_round is not None and open_round.number == 2

    wait_until(is_in_round_2, "round 2")
    cluster.kill()
    killed_at = time.time()
    cluster.start()

    assert_agree(training.model(), plain_flower.model())
    manifest = coordinator.round("killed", 2).manifest()
    assert manifest.started_at.timestamp() < killed_at < manifest.closed_at.timestamp()
    assert len(manifest.members) == 3
