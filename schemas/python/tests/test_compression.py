"""Compressed rounds. The library safetensors reads what Kafka has, and Java's `send` is a peer."""

import hashlib
import io
import zlib
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.numpy import load, save
from served import LAUNCHER, run

from fedstream import Client, FedstreamError, Participant, SigningKey, TensorSpec
from fedstream._broker import Broker
from fedstream._kafka_transport import KafkaTransport

HALF = {"top_k": {"share": 0.5}}


def model(*values):
    return {"w": np.array(values, np.float32)}


def random_model(seed):
    """More than one page with a short last block, equal changes, and what stays exact."""
    rng = np.random.default_rng(seed)
    return {
        "w": np.asfortranarray(rng.normal(size=(301, 250)).astype(np.float32)),
        "coarse": rng.integers(-2, 3, 5000).astype(np.float16),
        "still": np.ones(300, np.float32),
        "scalar": np.array(rng.normal()),
        "bn.running_mean": rng.normal(size=3).astype(np.float32),
        "steps": np.array([seed]),
    }


def file_of(arrays):
    return save({name: np.array(values, order="C") for name, values in arrays.items()})


@pytest.fixture
def in_kafka(connection, task):
    """Gives a client's records so far."""
    broker, records = Broker(connection), defaultdict(list)
    cursor = broker.end_of("updates")

    def note(record):
        if record.headers.get("task") == task:
            records[record.key.decode()].append(record)

    def read(client):
        broker.scan("updates", cursor, note)
        return records[client]

    yield read
    broker.close()


@pytest.fixture
def downloads(monkeypatch):
    calls, download = [], KafkaTransport._download
    monkeypatch.setattr(KafkaTransport, "_download", lambda *a: calls.append(1) or download(*a))
    return calls


@pytest.mark.parametrize("compression", ["int8", {"top_k": {"share": 0.07}}], ids=["int8", "topK"])
def test_python_and_java_send_the_same_numbers(
    compression, connection, coordinator, site, task, in_kafka, tmp_path
):
    client, base = site("python"), random_model(0)
    for number in (1,) if compression == "int8" else (1, 2):
        round = coordinator.start(task, number, base=base, compression=compression)
        update = random_model(number)
        (tmp_path / "update.safetensors").write_bytes(file_of(update))
        assert client.send(task, number, update).receipt().accepted
        run(
            *(LAUNCHER, "send", "--bootstrap", connection.bootstrap, "--task", task),
            *("--round", number, "--client", "java", "--state-dir", tmp_path / "state"),
            tmp_path / "update.safetensors",
        )
        result = round.complete()
        assert [member.compressed for member in result.manifest.members] == [True, True]

        ours, theirs = in_kafka("python")[-1], in_kafka("java")[-1]
        np.testing.assert_equal(load(ours.value), load(theirs.value))
        assert ours.headers["base"] == theirs.headers["base"] == result.manifest.base_sha256
        assert len(ours.value) < 0.27 * len(file_of(update))
        for exact in ("bn.running_mean", "steps", "still"):
            np.testing.assert_array_equal(result.arrays[exact], update[exact])
        if compression == "int8":
            half_step = np.abs(update["w"] - base["w"]).max() / 254
            np.testing.assert_allclose(result.arrays["w"], update["w"], atol=1.01 * half_step)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_module_with_ties_buffers_and_a_signature(dtype, connection, coordinator, task, tmp_path):
    torch.manual_seed(0)
    net = torch.nn.Sequential(torch.nn.Embedding(9, 40), torch.nn.Linear(40, 9)).to(dtype)
    net[1].weight = net[0].weight
    net.register_buffer("table", torch.rand(5, dtype=dtype))
    key = SigningKey.create(tmp_path / "key")
    roster = [Participant("a", None, key.public_key)]
    round = coordinator.start(task, 1, base=net, compression="int8", roster=roster)
    with torch.no_grad():
        for tensor in (*net.parameters(), net.table):
            tensor += torch.rand_like(tensor)
    with Client(connection, "a", key=key) as client:
        assert client.send(task, 1, net).receipt().accepted

    result = round.complete()
    assert result.manifest.members[0].compressed
    torch.testing.assert_close(result.state_dict(), dict(net.state_dict()), atol=0.01, rtol=0.01)
    assert torch.equal(result.state_dict()["table"], net.table)


def test_files_are_compressed_and_a_declared_tensor_stays_exact(coordinator, site, task, in_kafka):
    like = [TensorSpec("w", "float32", (2,)), TensorSpec("x", "float32", (2,), compressed=False)]
    update = {**model(1, 4), "x": np.array([1, 2], np.float32)}
    round = coordinator.start(task, 1, like, base="none", compression="top_k")
    np.savez(archive := io.BytesIO(), **update)
    site("a").send_bytes(task, 1, save(update))
    site("b").send_bytes(task, 1, archive.getvalue())

    np.testing.assert_equal(round.complete().arrays, {"w": [0, 4], "x": [1, 2]})
    for client in "ab":
        sent = load(in_kafka(client)[0].value)
        np.testing.assert_equal(sent, {"values/w": [4], "indices/w": [1], "x": [1, 2]})


def test_a_study_fetches_each_base_once_though_it_is_trained_in_place(
    coordinator, site, task, downloads
):
    repeat = {"last_round": 2}
    coordinator.start(task, 1, base=model(10, 10), goal=1, compression=HALF, repeat=repeat)
    for turn in site("a").rounds(task):
        if turn.trains:
            turn.model.arrays["w"] += np.float32([3, 2])
            turn.send(turn.model.arrays)

    assert len(downloads) == 2
    assert coordinator.newest_model(task).arrays["w"].tolist() == [13, 14]


def test_a_base_that_is_given_is_used_only_while_it_is_intact(coordinator, site, task, downloads):
    round = coordinator.start(task, 1, base=model(10, 10), compression=HALF)
    base = coordinator.current_model(task)
    site("a").send(task, 1, model(13, 12), base=base)
    assert len(downloads) == 1
    base.arrays["w"] += np.float32([3, 2])
    site("b").send(task, 1, base.arrays, base=base)
    assert round.complete().arrays["w"].tolist() == [13, 10]


@pytest.mark.parametrize("waits", [True, False], ids=["with receipts", "without"])
def test_only_an_update_that_counts_leaves_a_rest(
    waits, connection, coordinator, task, in_kafka, tmp_path
):
    options = {"like": model(0, 0), "base": "none", "deltas": True, "compression": HALF}
    with Client(replace(connection, journal=tmp_path), "a") as client:

        def send(number, update, cause=None):
            sent = client.send(task, number, update)
            assert not waits or sent.receipt().cause == cause

        round = coordinator.start(task, 1, **options)
        send(1, model(3, 2))
        round.complete()

        round = coordinator.start(task, 2, **options)
        send(2, model(np.nan, 1), "NOT_FINITE")
        send(2, {**model(90, 80), "extra": np.zeros(1)}, "UNEXPECTED_TENSOR")
        send(2, model(1, 1))
        send(2, model(1, 1), "DUPLICATE")
        assert in_kafka("a")[-1].value == in_kafka("a")[-2].value
        send(2, model(70, 60), "DUPLICATE")
        assert round.complete().arrays["w"].tolist() == [0, 3]

        round = coordinator.start(task, 3, **options)
        send(3, model(0.5, 0.25))
        assert round.complete().arrays["w"].tolist() == [1.5, 0]

    round = coordinator.start(task, 4, **options)
    for name in "ab":  # As after a restart. The other site has no part in this one's rest.
        with Client(replace(connection, journal=tmp_path), name) as client:
            client.send(task, 4, model(0, 0))
    assert round.complete().arrays["w"].tolist() == [0, 0.125]
    assert [file.stat().st_mode & 0o77 for file in tmp_path.iterdir()] == [0, 0, 0]


def test_an_asynchronous_run_with_deltas(coordinator, site, task):
    options = {"goal": 1, "asynchronous": True, "deltas": True, "compression": HALF}
    run, client = coordinator.start(task, 1, base=model(10, 10), **options), site("a")
    for number, expected in [(1, [13, 10]), (2, [13, 14])]:
        client.next_round(task, number - 1)
        client.send(task, "current", model(3, 2), base=number - 1)
        assert client.wait_for_model(task, number).arrays["w"].tolist() == expected
    run.end_run()


def test_what_stands_in_the_way_sends_a_plain_update(coordinator, site, task, caplog, monkeypatch):
    def half(*values):
        return {"w": np.array(values, np.float16)}

    def fail(code):
        def call(*_):
            raise FedstreamError(code, "out of reach")

        return call

    site("early").send(task, 1, half(1, 1))
    round, client = coordinator.start(task, 1, base=half(-6e4, 0), compression="int8"), site("a")
    with monkeypatch.context() as patch:
        patch.setattr(Broker, "has", fail("PERMISSION_DENIED"))
        site("writer").send(task, 1, half(1, 1))
    assert not caplog.text
    with monkeypatch.context() as patch:
        patch.setattr(KafkaTransport, "model", fail("NOT_FOUND"))
        site("baseless").send(task, 1, half(1, 1))

    assert client.send(task, 1, half(1, 1), base="0" * 64).receipt().cause == "STALE"
    assert client.send(task, 1, half(1, 1, 1)).receipt().cause == "WRONG_SHAPE"
    assert client.send(task, 1, half(1, np.inf)).receipt().cause == "NOT_FINITE"
    assert not client.send_bytes(task, 1, save(half(1, 1))[:-1]).receipt().accepted
    assert client.send(task, 1, half(6e4, 1)).receipt().accepted  # Its change is no float16.
    assert caplog.text.count("goes uncompressed") == 6
    assert [member.compressed for member in round.complete().manifest.members] == [False] * 4


def test_a_plain_round_is_not_looked_up_for_each_update(coordinator, site, task, monkeypatch):
    coordinator.start(task, 1, model(0))
    looks, state, client = [], KafkaTransport.state, site("a")
    monkeypatch.setattr(KafkaTransport, "state", lambda *a: looks.append(1) or state(*a))
    monkeypatch.setattr("fedstream._sender._PLAIN_SECONDS", 600)
    for _ in range(3):
        client.send(task, 1, model(1))
    assert len(looks) == 1


def test_bad_parts_are_rejected_by_name(coordinator, site, task):
    bad = {
        "BAD_SCALE": ("int8", {"int8/w": np.int8([1, 1]), "scales/w": np.float32([-1])}),
        "BAD_INDEX": (HALF, {"values/w": np.float32([1]), "indices/w": np.uint16([2])}),
    }
    for number, (cause, (compression, parts)) in enumerate(bad.items(), 1):
        round = coordinator.start(task, number, base=model(0, 0), compression=compression)
        assert site("a").send(task, number, parts).receipt().cause == cause
        round.abort()


def test_only_a_signed_update_has_a_sha256(connection, site, task, in_kafka, tmp_path):
    site("a").send(task, 1, model(*range(300_000)))
    with Client(connection, "b", key=SigningKey.create(tmp_path / "key")) as signer:
        signer.send(task, 1, model(1))

    chunks, [signed] = in_kafka("a"), in_kafka("b")
    crc = f"{zlib.crc32(b''.join(chunk.value for chunk in chunks)):08x}"
    assert [(c.headers["crc32"], "sha256" in c.headers) for c in chunks] == [(crc, False)] * 2
    assert signed.headers["sha256"] == hashlib.sha256(signed.value).hexdigest()
    assert "crc32" not in signed.headers
