"""The Client and the Coordinator through a gateway. Where they read, Kafka is the judge."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from models import assert_mean, model
from served import LAUNCHER, TASK, run

from fedstream import (
    Client,
    Coordinator,
    FedstreamError,
    Participant,
    Refused,
    RoundAborted,
    SigningKey,
    Timeout,
)
from fedstream._history import entry_of

SMALL = {"w": np.zeros(2, np.float32)}


def test_a_round_reads_the_same_as_over_kafka(start, remote, coordinator, invited):
    a, b = invited("a"), invited("b")
    before = remote.state(TASK).last_ended
    with ThreadPoolExecutor() as pool:
        awaited = pool.submit(a.next_round, TASK, before and before.number)
        round = start(base=model(0), config={"epochs": 2})
    assert (awaited.result().number, awaited.result().config) == (round.number, {"epochs": 2})
    base = a.current_model(TASK)
    assert_mean(base.arrays, (1, model(0)))

    first = a.send(TASK, round.number, model(1), weight=10, metrics={"loss": 1}, base=base)
    again = a.send(TASK, round.number, model(1), weight=10, metrics={"loss": 1}, base=base)
    assert (first.receipt().accepted, first.receipt().client, again.skipped_chunks) == (
        True,
        "a",
        0,
    )
    assert again.receipt().cause == "DUPLICATE"
    assert b.send(TASK, round.number, model(2), weight=30, metrics={"loss": 5}).receipt().accepted
    assert round.status().included == round.report().status.included == 2
    assert remote.tasks() == [coordinator.state(TASK)]

    result = round.complete()
    assert_mean(result.arrays, (10, model(1)), (30, model(2)))
    assert result.metrics == {"loss": 4}
    assert result.manifest == coordinator.round(TASK, round.number).manifest()
    assert remote.model(result.sha256).data == remote.newest_model(TASK).data == result.data
    seen = b.wait_for_model(TASK, round.number)
    assert seen.data == b.current_model(TASK).data == result.data
    assert ([member.client for member in seen.manifest.members], seen.metrics) == (["b"], {})


def test_older_rounds_and_history(start, remote, coordinator, invited, served, cluster):
    rounds = []
    for value in (1, 2):
        rounds.append(start(SMALL, goal=1))
        update = {"w": np.full(2, value, np.float32)}
        invited("a").send(TASK, rounds[-1].number, update, metrics={"n": [value, 0.5]})
        rounds[-1].result()
    aborted = start(SMALL)
    assert aborted.abort("enough").message == "enough"

    assert rounds[0].result().arrays["w"].tolist() == [1, 1]
    with pytest.raises(RoundAborted, match="enough"):
        aborted.complete()
    history = remote.history(TASK)
    assert [(e.round, e.code == "OK", e.members, e.metrics) for e in history[-2:]] == [
        (rounds[1].number, True, 1, {"n": [2, 0.5]}),
        (aborted.number, False, 0, {}),
    ]
    assert history == coordinator.history(TASK)
    printed = run(LAUNCHER, "history", "--bootstrap", cluster.bootstrap, "--task", TASK, "--json")
    assert history == list(map(entry_of, json.loads(printed)))


def test_commands_and_their_refusals(start, remote):
    round = start(SMALL, deadline=600, clients=1)
    assert (round.extend(60) - round.status().deadline).total_seconds() == 0
    assert round.add_clients(2) == range(1, 3)
    round.close_client("2")
    assert round.status().discarded == 1
    with pytest.raises(Refused) as refusal:
        remote.delete_task(TASK)
    assert refusal.value.code == "FAILED_PRECONDITION"
    with pytest.raises(Refused, match="64 hex digits"):
        remote.start(TASK, round.number + 1, SMALL, base="abc")
    with pytest.raises(Timeout, match="has not ended; 0 included"):
        round.result(timeout=0)
    with pytest.raises(FedstreamError, match="needs Kafka's address"):
        remote.plan_pruning()
    with pytest.raises(FedstreamError, match="NOT_FOUND"):
        remote.model("0" * 64)
    with pytest.raises(FedstreamError, match="PERMISSION_DENIED"):
        remote.state("another")


def test_a_command_outlasts_its_polls_and_takes_effect_once(start, monkeypatch):
    round = start(SMALL, clients=1)
    waits = iter(["0", "0", "0"])
    monkeypatch.setattr(
        "fedstream._gateway.transport.waiting", lambda _: {"wait": next(waits, "25")}
    )
    assert round.add_clients(2) == range(1, 3)
    assert round.add_clients(1) == range(3, 4)


def test_a_rejection_is_a_receipt_and_silence_a_timeout(start, invited):
    round, a = start(SMALL), invited("a")
    assert (
        a.send(TASK, round.number, {"w": np.zeros(3, np.float32)}).receipt().cause == "WRONG_SHAPE"
    )
    assert not invited("b").send_bytes(TASK, round.number, b"").receipt().accepted
    with pytest.raises(Timeout, match="no receipt has come"):
        a.send(TASK, 10**6, SMALL).receipt(timeout=0)
    with pytest.raises(Timeout, match="no open round after"):
        a.next_round(TASK, round.number, timeout=0.1)


def test_signatures_cover_the_tokens_id(start, served, invited, tmp_path, caplog):
    keys = {name: SigningKey.create(tmp_path / name) for name in "ab"}
    round = start(model(0), roster=[Participant(n, None, k.public_key) for n, k in keys.items()])
    assert invited("b").send(TASK, round.number, model(9)).receipt().cause == "BAD_SIGNATURE"
    assert invited("b", keys["b"]).send(TASK, round.number, model(2), weight=3).receipt().accepted
    with Client(served.connection("a"), "someone", key=keys["a"]) as a:
        assert a.send(TASK, round.number, model(1), metrics={"é": 1e30}).receipt().accepted
    assert "sending as client 'a', which the token names" in caplog.text
    assert_mean(round.complete().arrays, (1, model(1)), (3, model(2)))


def test_a_signed_and_compressed_update_leaves_a_rest_in_the_journal(start, invited, tmp_path):
    key = SigningKey.create(tmp_path / "key")
    options = {"roster": [Participant("a", None, key.public_key)], "compression": "top_k"}
    base = {"w": np.float32([10, 10])}
    for expected in ([13, 10], [10, 14]):
        round, client = start(base=base, **options), invited("a", key, journal=tmp_path)
        assert client.send(TASK, round.number, {"w": np.float32([13, 12])}).receipt().accepted
        assert round.complete().arrays["w"].tolist() == expected


def test_an_asynchronous_run(start, remote, invited):
    first, a = start(base=SMALL, goal=1, asynchronous=True), invited("a")
    for step in range(2):
        current = a.current_model(TASK)
        assert current.version == first.number - 1 + step
        receipt = a.send(TASK, "current", {"w": current.arrays["w"] + 1}, base=current).receipt()
        assert (receipt.accepted, receipt.round) == (True, first.number + step)
        a.wait_for_model(TASK, receipt.round)  # The next round may open before this has its result.
        a.next_round(TASK, receipt.round)
    first.end_run().manifest()
    assert remote.newest_model(TASK).arrays["w"].tolist() == [2, 2]


@pytest.mark.parametrize("task", ["..", "a/../%2e%41 ;?#+\nü"])
def test_odd_names_stay_text(task, served):
    name = "../ü %2F\n"
    with (
        Coordinator(served.connection("coordinator", task)) as remote,
        Client(served.connection(name, task)) as client,
    ):
        assert remote.tasks() == []
        round = remote.start(task, 1, base=SMALL)
        update = {"w": client.current_model(task).arrays["w"] + 1}
        assert client.send(task, 1, update).receipt().client == name
        result = round.complete()
        assert (result.manifest.task, result.arrays["w"].tolist()) == (task, [1, 1])
        remote.delete_task(task)
