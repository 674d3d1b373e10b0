import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from safetensors.numpy import load, save

from fedstream import (
    Connection,
    Coordinator,
    FedstreamError,
    Member,
    Refused,
    RoundAborted,
    TensorSpec,
    Timeout,
)


def model(*values):
    return {"w": np.array(values, np.float32)}


def test_a_weighted_mean_in_the_declared_order(coordinator, site, task, capfd):
    random = np.random.default_rng(1)
    updates = [
        {"z": random.random((700, 1000), np.float32), "a": random.random(3), "n": np.int64(n)}
        for n in (4, 8)
    ]
    round = coordinator.start(task, 1, like=updates[0])
    assert site("a").send(task, 1, updates[0], weight=1).receipt().accepted
    site("b").send(task, 1, updates[1], weight=3)
    assert round.status().included == 2

    result = round.complete()

    assert list(result.arrays) == ["z", "a", "n"]
    for name, by_library in load(bytes(result.data)).items():
        expected = np.average([np.float64(u[name]) for u in updates], axis=0, weights=[1, 3])
        np.testing.assert_allclose(result.arrays[name], expected, rtol=1e-7)
        np.testing.assert_array_equal(result.arrays[name], by_library, strict=True)
    assert set(result.manifest.members) == {Member("a", 1), Member("b", 3)}
    assert round.status().state == "COMPLETED"
    assert capfd.readouterr().err == ""


def test_a_rejection_is_a_receipt_and_the_client_may_send_again(coordinator, site, task):
    round, client = coordinator.start(task, 1, like=model(0, 0)), site("a")
    receipt = client.send(task, 1, model(1, 2, 3)).receipt()
    assert (receipt.accepted, receipt.cause) == (False, "WRONG_SHAPE")
    assert client.send_bytes(task, 1, save(model(1, 2))).receipt().accepted
    manifest = round.complete().manifest
    assert manifest.rejections == (receipt,)
    assert manifest.status.rejections == {"WRONG_SHAPE": 1}


def test_a_chunked_update_sent_twice_counts_once(coordinator, site, task):
    update, client = {"w": np.ones(500_000, np.float32)}, site("a")
    round = coordinator.start(task, 1, like=update, rule="sum")
    assert client.send(task, 1, update).receipt().accepted
    assert client.send(task, 1, update).receipt().cause == "DUPLICATE"
    np.testing.assert_array_equal(round.complete().arrays["w"], update["w"])


def test_a_client_follows_rounds_and_models(coordinator, site, task):
    client, config = site("søren/1"), {"epochs": 3, "rate": 0.5, "layers": [1, 2], "name": "é"}
    assert client.newest_model(task) is None
    with ThreadPoolExecutor() as pool:
        opened = pool.submit(client.next_round, task, timeout=math.inf)
        finished = pool.submit(client.wait_for_model, task, 0)
        round = coordinator.start(task, 0, like=model(0), goal=1, config=config)
        assert opened.result().config == config
        assert type(opened.result().config["epochs"]) is int
        assert opened.result().tensors == (TensorSpec("w", "float32", (1,)),)
        client.send(task, 0, model(5))
        assert finished.result().arrays["w"] == [5]
    assert round.complete().manifest.trigger == "GOAL"
    coordinator.start(task, 1, like=opened.result().tensors)
    assert client.next_round(task, after=0).number == 1
    assert client.newest_model(task).round == 0


def test_a_new_coordinator_picks_up_the_open_round_and_old_results(connection, site, task):
    client = site("a")
    with Coordinator(connection) as first:
        for number in range(2, 12):
            first.start(task, number, like=model(0), goal=1)
            client.send(task, number, model(number))
            first.round(task, number).manifest()
        first.start(task, 12, like=model(0), config={"a": 1, "b": 2})
    with Coordinator(connection) as second:
        assert second.open_round(task).number == 12
        assert second.start(task, 12, like=model(0), config={"b": 2, "a": 1}).number == 12
        assert second.newest_model(task).arrays["w"] == [11]
        forgotten_by_the_job = second.round(task, 2)
        assert forgotten_by_the_job.complete().arrays["w"] == [2]
        assert forgotten_by_the_job.status().included == 1
        with pytest.raises(FedstreamError, match="never started"):
            second.round(task, 1).result()
    with pytest.raises(FedstreamError, match="never started"):
        client.wait_for_model(task, 1)


def test_an_abort_raises_with_its_reason(coordinator, site, task):
    round = coordinator.start(task, 1, like=model(0))
    assert round.abort("bad data").message == "bad data"
    for wait in (round.complete, round.result, lambda: site("a").wait_for_model(task, 1)):
        with pytest.raises(RoundAborted, match="bad data"):
            wait()
    state = coordinator.state(task)
    assert (state.open, state.last_ended.code, state.newest_result) == (None, "ABORTED", None)


def test_too_few_clients_at_the_deadline_abort(coordinator, task):
    round = coordinator.start(task, 1, like=model(0), min_clients=2, deadline=0.2)
    with pytest.raises(RoundAborted, match="2"):
        round.result()
    assert round.manifest().trigger == "DEADLINE"


def test_refusals_give_the_cause(coordinator, task):
    with pytest.raises(Refused) as refusal:
        coordinator.round(task, 1).complete()
    assert refusal.value.code == "FAILED_PRECONDITION"
    with pytest.raises(Refused, match="no_such_rule"):
        coordinator.start(task, 1, like=model(0), rule={"no_such_rule": {}})
    with pytest.raises(Refused, match="gaol"):
        coordinator.start(task, 1, like=model(0), gaol=3)
    coordinator.start(task, 1, like=model(0))
    with pytest.raises(Refused):
        coordinator.start(task, 1, like=model(0, 0))
    with pytest.raises(Refused):
        coordinator.round(task, 2).complete()


def test_numbered_clients_and_further_start_fields(coordinator, site, task):
    round = coordinator.start(task, 1, like=model(0), clients=1, output_dtype="float64")
    assert round.add_clients(2) == range(1, 3)
    round.close_client("1", "UNAVAILABLE", "went away")
    site("2").send(task, 1, model(1))
    status = round.status()
    assert (status.included, status.failed, status.pending) == (1, 1, 1)
    assert round.complete().arrays["w"].dtype == np.float64


def test_timeouts_say_what_was_awaited(coordinator, site, task):
    client = site("a")
    early = client.send(task, 1, model(1))
    with pytest.raises(Timeout, match="no receipt"):
        early.receipt(timeout=0.1)
    with pytest.raises(TimeoutError, match="no open round"):
        client.next_round(task, timeout=0)
    round = coordinator.start(task, 1, like=model(0))
    with pytest.raises(Timeout, match=f"round 1 of task '{task}' has not ended"):
        round.result(timeout=0.1)
    assert early.receipt().accepted


def test_a_wrong_prefix_is_named(cluster):
    with (
        Coordinator(Connection(cluster.bootstrap, prefix="typo", timeout=5)) as coordinator,
        pytest.raises(FedstreamError, match=r"no topic typo\.tasks"),
    ):
        coordinator.state("any")
