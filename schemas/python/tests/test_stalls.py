"""A timeout measures a stall, and says what it can about the cause."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from confluent_kafka import Producer
from test_logins import login

from fedstream import Connection, Coordinator, Timeout
from fedstream._broker import Broker

MODEL = {"w": np.zeros(1, np.float32)}


def test_transfers_under_a_quota_outlast_the_timeout(secured, task):
    """10 MB at 1 MB/s take about 10 s each way."""
    model = {"w": np.random.default_rng(1).random(2_500_000, np.float32)}
    slow = login(secured, sasl_username="site-a", sasl_password="secret", client_id="slow")
    with Coordinator(replace(slow, timeout=6)) as coordinator:
        fetched = coordinator.model(coordinator.put_model(task, model))
    np.testing.assert_array_equal(fetched.arrays["w"], model["w"])


def test_an_upload_to_a_broker_that_has_gone_times_out(task):
    """librdkafka's own mock broker lives as long as the client that holds it."""
    holder = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    [address] = holder.list_topics("fedstream.results", timeout=60).brokers.values()
    with Coordinator(Connection(f"{address.host}:{address.port}", timeout=4)) as coordinator:
        coordinator.put_model(task, MODEL)
        del holder
        with pytest.raises(Timeout, match="after 4 s, no Kafka broker answers"):
            coordinator.put_model(task, {"w": np.zeros(40 << 20, np.uint8)})  # Overfills the queue.


def test_a_record_that_expands_too_far_is_passed_over(secured, task):
    connection = login(secured, sasl_username="site-a", sasl_password="secret")
    loose = {"compression.type": "zstd", "message.max.bytes": 10**9, "log_level": 0}
    producer = Producer({"bootstrap.servers": connection.bootstrap, **connection.kafka, **loose})
    sizes = []
    with closing(Broker(replace(connection, timeout=20))) as broker:
        cursor = broker.end_of("receipts")
        for size in (64 << 20, 900_000):
            producer.produce("fedstream.receipts", bytes(size))
            assert producer.flush(60) == 0
        assert broker.end_of("receipts")[0] == cursor[0] + 2
        broker.scan("receipts", cursor, lambda record: sizes.append(len(record.value)))
    assert sizes == [900_000]


def test_an_open_transaction_is_named(coordinator, connection, site, task):
    round = coordinator.start(task, 1, MODEL, goal=1)
    producer = Producer({"bootstrap.servers": connection.bootstrap, "transactional.id": task})
    producer.init_transactions(60)
    producer.begin_transaction()
    try:
        producer.produce("fedstream.updates", b"never committed", partition=1)
        producer.flush(60)
        site("a").send(task, 1, MODEL)
        named = r"an open transaction holds up partition 1 of fedstream.updates at offset \d+"
        with pytest.raises(Timeout, match=named + ".*fedstream round status"):
            round.result(timeout=0)
    finally:
        producer.abort_transaction(60)
    assert round.result().manifest.status.included == 1
