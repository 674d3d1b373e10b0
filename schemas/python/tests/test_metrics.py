import json
import math

import numpy as np
import pytest

from fedstream import FedstreamError

MODEL = {"w": np.zeros(1, np.float32)}


def metrics_of_size(size):
    """Two-byte letters, since the limit counts bytes."""
    metrics = {"é" * 100: [0] * 8_000}
    missing = size - len(json.dumps(metrics, ensure_ascii=False, separators=(",", ":")).encode())
    return metrics | {"x" * (missing - len(',"":0')): 0}


def test_metrics_are_averaged_by_weight_over_those_who_report_them(coordinator, site, task):
    chunked = {"w": np.zeros(300_000, np.float32)}
    round = coordinator.start(task, 1, like=chunked)
    site("a").send(task, 1, chunked, weight=1, metrics={"loss": 1, "each": [0, 8], "own": 7})
    site("b").send(
        task, 1, chunked, weight=3, metrics={"loss": np.float32(5), "each": np.array([4, 0])}
    )
    result = round.complete()
    assert result.metrics == result.manifest.metrics == {"loss": 4, "each": [3, 2], "own": 7}


@pytest.mark.parametrize(
    ("largest", "too_large", "message"),
    [
        (metrics_of_size(16_384), metrics_of_size(16_385), "16385 bytes .* limit is 16384"),
        ({"é" * 128: 1}, {"é" * 128 + "x": 1}, "257 bytes, and the limit is 256"),
        (
            {str(n): n for n in range(1_000)},
            {str(n): n for n in range(1_001)},
            "1001 metrics, and the limit is 1000",
        ),
    ],
    ids=["header", "name", "count"],
)
def test_metrics_past_a_limit_are_not_sent(coordinator, site, task, largest, too_large, message):
    # The goal gives the round room for such metrics, however many other rounds are open.
    round, client = coordinator.start(task, 1, like=MODEL, goal=200), site("a")
    with pytest.raises(FedstreamError, match=message):
        client.send(task, 1, MODEL, metrics=too_large)
    client.send(task, 1, MODEL, metrics=largest)
    manifest = round.complete().manifest
    assert (manifest.metrics, manifest.rejections) == (largest, ())


def test_an_update_counts_without_its_metrics_that_are_not_finite(coordinator, site, task, caplog):
    round = coordinator.start(task, 1, like=MODEL)
    undefined = {"auc": math.nan, "each": np.array([1, np.inf]), "none": None, "huge": 10**400}
    sent = site("a").send(task, 1, MODEL, metrics={"loss": 1, **undefined})
    assert site("b").send(task, 1, MODEL, metrics={"loss": 3, "auc": 0.5}).receipt().message == ""
    assert site("c").send(task, 1, MODEL, metrics={"auc": np.float32("nan")}).receipt().accepted

    assert sent.dropped_metrics == tuple(undefined)
    assert sent.receipt().accepted
    assert "'auc'" in sent.receipt().message
    assert "'auc', 'each'" in caplog.text
    assert round.complete().metrics == {"loss": 2, "auc": 0.5}


@pytest.mark.parametrize("value", ["low", True, [[1]]])
def test_a_metric_without_a_mean_is_named(site, task, value):
    with pytest.raises(FedstreamError, match="the metric 'loss'"):
        site("a").send(task, 1, MODEL, metrics={"loss": value})
