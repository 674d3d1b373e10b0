import os
from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import save

from fedstream import Client, Participant, SigningKey, Timeout
from fedstream._broker import Broker
from fedstream._journal import Journal

MODEL = {"w": np.arange(700_000, dtype=np.float32)}  # Four chunks.


@pytest.fixture
def round(coordinator, task):
    round = coordinator.start(task, 1, MODEL)
    yield round
    assert np.array_equal(round.complete().arrays["w"], MODEL["w"])


@pytest.fixture
def client(connection, tmp_path):
    with Client(replace(connection, journal=tmp_path / "journals"), "a") as client:
        yield client


@pytest.fixture
def chunks_in_kafka(connection, task):
    broker, chunks = Broker(connection), []
    cursor = broker.end_of("updates")

    def note(record):
        if record.key == b"a" and record.headers.get("task") == task:
            chunks.append(record.headers["chunk"])

    def read():
        broker.scan("updates", cursor, note)
        return chunks

    yield read
    broker.close()


def send_instead(change, client, task):
    """Sends with `change` applied to the list of records."""
    write = Broker.write
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            Broker, "write", lambda b, topic, all, *more: write(b, topic, change(list(all)), *more)
        )
        return client.send(task, 1, MODEL)


def test_an_interrupted_send_sends_each_chunk_once(round, client, task, chunks_in_kafka, tmp_path):
    send_instead(lambda records: records[:2], client, task)
    [upload] = round.report().uploads
    assert (upload.client, upload.received_chunks, upload.chunks) == ("a", 2, 4)

    sent = client.send(task, 1, MODEL)

    assert (sent.skipped_chunks, sent.receipt().accepted) == (2, True)
    assert chunks_in_kafka() == ["0/4", "1/4", "2/4", "3/4"]
    assert not list((tmp_path / "journals").iterdir())


def test_if_the_job_lacks_a_skipped_chunk_all_are_sent_again(round, client, task, chunks_in_kafka):
    send_instead(lambda records: records[1:2], client, task)  # Noted as chunk 0.
    sent = client.send(task, 1, MODEL)

    try:
        receipt = sent.receipt(timeout=0)
    except Timeout:
        receipt = sent.receipt()

    assert receipt.accepted
    assert chunks_in_kafka() == ["1/4", "1/4", "2/4", "3/4", "0/4", "1/4", "2/4", "3/4"]


def test_a_spoilt_upload_id_is_replaced(round, client, site, task):
    send_instead(lambda records: [replace(records[1], value=b"other")], site("a"), task)

    assert client.send(task, 1, MODEL).receipt().accepted
    assert round.status().rejections == {"CHUNK_CONFLICT": 1}


def test_bytes_that_have_changed_are_not_sent_again(round, client, task):
    data = bytearray(save(MODEL))
    write = Broker.write
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Broker, "write", lambda b, topic, all, *more: write(b, topic, spoilt(all)))
        sent = client.send_bytes(task, 1, data)
    data[-1] ^= 1

    assert sent.receipt().cause == "CHUNK_CONFLICT"
    client.send(task, 1, MODEL)


def spoilt(records):
    first, *others = records
    return [first, replace(first, value=b"other"), *others]


def test_anothers_bad_signature_is_not_our_receipt(coordinator, connection, site, task, tmp_path):
    key = SigningKey.create(tmp_path / "key")
    round = coordinator.start(task, 1, MODEL, roster=[Participant("a", None, key.public_key)])

    def after_an_unsigned_copy(records):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Broker, "write", write)
            assert site("a").send(task, 1, MODEL).receipt().cause == "BAD_SIGNATURE"
        return records

    write = Broker.write
    with Client(connection, "a", key=key) as signer:
        assert send_instead(after_an_unsigned_copy, signer, task).receipt().accepted
    round.complete()


def test_a_signed_upload_is_signed_anew_under_its_new_id(coordinator, connection, task, tmp_path):
    key = SigningKey.create(tmp_path / "key")
    round = coordinator.start(task, 1, MODEL, roster=[Participant("a", None, key.public_key)])
    with Client(connection, "a", key=key) as signer:
        assert send_instead(spoilt, signer, task).receipt().accepted
    assert round.complete().manifest.status.rejections == {"CHUNK_CONFLICT": 1}


def test_a_folder_that_cannot_be_made_stops_nothing(round, client, task, tmp_path):
    (tmp_path / "journals").write_text("a file")

    assert client.send(task, 1, MODEL).receipt().accepted


def test_a_torn_line_is_no_index_even_once_more_follows(tmp_path):
    Journal(tmp_path, ["a"], 20).add(0)
    [file] = tmp_path.iterdir()
    file.write_bytes(file.read_bytes() + b"[99]\n[1")
    Journal(tmp_path, ["a"], 20).add(2)

    assert Journal(tmp_path, ["a"], 20).acknowledged == {0, 2}


def test_old_journals_are_swept_and_other_files_are_not(tmp_path):
    Journal(tmp_path, ["a"], 20).add(0)
    (tmp_path / "lab.journal").touch()
    for file in tmp_path.iterdir():
        os.utime(file, (0, 0))

    Journal(tmp_path, ["b"], 20)

    assert [file.name for file in tmp_path.iterdir()] == ["lab.journal"]
