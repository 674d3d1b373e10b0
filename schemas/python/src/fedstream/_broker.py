"""Reads and writes the job's topics, rides out outages, and puts Kafka's failures into words."""

import math
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from confluent_kafka import (
    Consumer,
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    ThrottleEvent,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from fedstream import _outages
from fedstream._connection import Connection
from fedstream._deadline import Deadline
from fedstream._errors import FedstreamError, invalid
from fedstream._pool import Pool
from fedstream._record import Position, Record
from fedstream._settings import admin_settings, consumer_settings, producer_settings

T = TypeVar("T")
C = TypeVar("C", AdminClient, Consumer, Producer)

Cursor = dict[int, int]
"""The next offset to read in each partition. Reading advances it."""

Search = Callable[[Record], T | None]
"""Looks at one record. Any answer but None ends the search."""

_AWAITED_TOPICS = ("events", "manifests", "receipts", "tasks")
_WRITTEN_TOPICS = ("commands", "results", "updates")
_POLL_SECONDS = 0.1  # Ctrl-C is noticed between polls.
_FIRST_ATTEMPT_SECONDS = 1.0
_LONGEST_ATTEMPT_SECONDS = 8.0
_MISSING_TOPIC_SECONDS = 10.0  # A broker that is starting denies its topics for a moment.

# Failures that waiting does not cure. Any other may be a broker that restarts.
_LASTING = {
    KafkaError._AUTHENTICATION: "UNAUTHENTICATED",
    KafkaError.SASL_AUTHENTICATION_FAILED: "UNAUTHENTICATED",
    KafkaError.TOPIC_AUTHORIZATION_FAILED: "PERMISSION_DENIED",
    KafkaError.CLUSTER_AUTHORIZATION_FAILED: "PERMISSION_DENIED",
    KafkaError.TOPIC_EXCEPTION: "INVALID_ARGUMENT",
    KafkaError.MSG_SIZE_TOO_LARGE: "RESOURCE_EXHAUSTED",
}

# What a request to an admin client may meet while a broker restarts.
_PASSING = (
    KafkaError._TIMED_OUT,
    KafkaError._TRANSPORT,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.NOT_COORDINATOR,
    KafkaError.NOT_LEADER_FOR_PARTITION,
)


class Broker:
    """Safe for many threads. Topics are named without their prefix."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._partitions: dict[str, list[int]] = {}
        self._trouble: KafkaError | None = None
        self._throttled_until = -math.inf
        self._producers = {topic: self._producers_for(topic) for topic in _WRITTEN_TOPICS}
        # A consumer fetches ahead, and whatever it does next queues behind that fetch. So askers
        # never fetch, scanners hardly wait, and each waiter keeps to one topic.
        self._askers = self._consumers(fetch_wait_ms=5)
        self._scanners = self._consumers(fetch_wait_ms=5)
        self._waiters = {topic: self._consumers(fetch_wait_ms=500) for topic in _AWAITED_TOPICS}
        self._admins = Pool(
            lambda: self._new(AdminClient, admin_settings(connection)), lambda _: None
        )

    def deadline(self) -> Deadline:
        return Deadline(self._connection.timeout)

    def has(self, topic: str) -> bool:
        """Unlike the other calls, it does not wait for a topic to appear."""
        name = self.named(topic)

        def question(asker: Consumer, seconds: float) -> bool:
            error = asker.list_topics(name, timeout=seconds).topics[name].error
            if error is not None and error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise KafkaException(error)
            return error is None

        return topic in self._partitions or self._ask(topic, question)

    def start_of(self, topic: str) -> Cursor:
        # A new consumer would take 0.5 s to look up OFFSET_BEGINNING. If offset 0 has been deleted,
        # the reader resets to the earliest.
        return dict.fromkeys(self._partitions_of(topic), 0)

    def end_of(self, topic: str) -> Cursor:
        """Whatever is written after this returns lies at the cursor or beyond."""
        return {p: self._end_offset(topic, p) for p in self._partitions_of(topic)}

    def since(self, topic: str, time_ms: int) -> Cursor:
        """Leaves out the partitions that have no record of that time or later."""
        wanted = [TopicPartition(self.named(topic), p, time_ms) for p in self._partitions_of(topic)]

        def question(asker: Consumer, seconds: float) -> Cursor | None:
            found = asker.offsets_for_times(wanted, timeout=seconds)
            for answer in found:
                if answer.error is not None:
                    raise KafkaException(answer.error)
            return {answer.partition: answer.offset for answer in found if answer.offset >= 0}

        return self._ask(topic, question)

    def bounds_of(self, topic: str) -> dict[int, tuple[int, int]]:
        """Each partition's first offset, and its end."""
        return {p: self._bounds(topic, p) for p in self._partitions_of(topic)}

    def id_of(self, topic: str) -> str:
        """Tells a topic from an earlier one of its name. Whoever may write to it may ask."""
        self._partitions_of(topic)
        topics = TopicCollection([self.named(topic)])
        [description] = self._administer(topic, lambda admin: admin.describe_topics(topics))
        return str(description.topic_id)

    def holds_on(self, topic: str) -> dict[int, tuple[int, str]]:
        """By partition, the first offset that the job still needs, and why."""
        partitions = [TopicPartition(self.named(topic), p) for p in self._partitions_of(topic)]
        wanted = [ConsumerGroupTopicPartitions(self.named("needed"), partitions)]
        [group] = self._administer(topic, lambda admin: admin.list_consumer_group_offsets(wanted))
        for hold in group.topic_partitions:
            if hold.error is not None:
                raise self._explain(hold.error, topic)
        return {
            hold.partition: (hold.offset, hold.metadata or "")
            for hold in group.topic_partitions
            if hold.offset >= 0
        }

    def open_transactions(self, topic: str) -> dict[int, int]:
        """By partition, the offset at which an open transaction stops readers."""
        partitions = self._partitions_of(topic)
        latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]

        def ends(level: IsolationLevel) -> list[int]:
            wanted = {TopicPartition(self.named(topic), p): latest for p in partitions}
            answers = self._administer(
                topic, lambda a: a.list_offsets(wanted, isolation_level=level)
            )
            return [answer.offset for answer in answers]

        # In this order, so that a record that comes in between is not taken for one.
        written, stable = ends(IsolationLevel.READ_UNCOMMITTED), ends(IsolationLevel.READ_COMMITTED)
        return {p: at for p, at, end in zip(partitions, stable, written, strict=True) if at < end}

    def delete_before(self, topic: str, kept: Cursor) -> None:
        if ends := [TopicPartition(self.named(topic), p, at) for p, at in kept.items()]:
            self._administer(topic, lambda admin: admin.delete_records(ends))

    def scan(self, topic: str, cursor: Cursor, search: Search[T]) -> T | None:
        """Searches what the topic holds now, however long that takes while records keep coming."""
        ends = {p: self._end_offset(topic, p) for p in cursor}
        unread = {p for p, end in ends.items() if cursor[p] < end}
        if not unread:
            return None
        stall = self.deadline()
        found = None
        with self._scanners.borrow() as reader:
            self._assign(reader, topic, {p: cursor[p] for p in unread})
            while unread and found is None:
                record = self._next(reader, topic, cursor)
                if record is not None:
                    found = search(record)
                    stall.renew()
                elif stall.passed(self._throttled_until):
                    raise stall.missed(f"Kafka sent nothing of {self.named(topic)}", "UNAVAILABLE")
                unread = {p for p in unread if cursor[p] < ends[p]}
            reader.unassign()
        return found

    def wait(self, topic: str, cursor: Cursor, search: Search[T], deadline: Deadline) -> T | None:
        """Searches on as records come. None once the deadline has passed."""
        found = self.scan(topic, cursor, search)
        if found is not None or deadline.passed():
            return found
        with self._waiters[topic].borrow() as reader:
            self._assign(reader, topic, cursor)
            while found is None and not deadline.passed():
                if (record := self._next(reader, topic, cursor)) is not None:
                    found = search(record)
            reader.unassign()
        return found

    def write(
        self,
        topic: str,
        records: Iterable[Record],
        acknowledged: Callable[[int], None] = lambda _: None,
    ) -> list[Position]:
        """Returns once Kafka has every record, however long that takes while it acknowledges some.

        `acknowledged` hears of each, by its place.
        """
        self._partitions_of(topic)  # A producer would wait long for a missing topic.
        positions: list[Position] = []
        stall = self.deadline()

        def delivered(place: int, error: KafkaError | None, message: Message) -> None:
            if error is not None:
                raise KafkaException(error)
            positions.append((message.partition() or 0, message.offset() or 0))
            acknowledged(place)
            stall.renew()

        def check_progress() -> None:
            if stall.passed(self._throttled_until):
                raise self._unreachable(stall)

        try:
            with self._producers[topic].borrow() as producer:
                for place, record in enumerate(records):
                    if place == len(positions):  # Kafka was waiting for us.
                        stall.renew()
                    while not _enqueue(
                        producer, self.named(topic), record, partial(delivered, place)
                    ):
                        check_progress()
                while producer.flush(_POLL_SECONDS):
                    check_progress()
        except KafkaException as failure:
            raise self._explain(failure.args[0], topic) from None
        return positions

    def close(self) -> None:
        for producers in self._producers.values():
            producers.close()
        for consumers in (self._askers, self._scanners, *self._waiters.values()):
            consumers.close()
        self._admins.close()

    def named(self, topic: str) -> str:
        return f"{self._connection.prefix}.{topic}"

    def _partitions_of(self, topic: str) -> list[int]:
        if topic not in self._partitions:
            self._partitions[topic] = self._describe(topic)
        return self._partitions[topic]

    def _describe(self, topic: str) -> list[int]:
        name = self.named(topic)
        missing: Deadline | None = None

        def question(asker: Consumer, seconds: float) -> list[int] | None:
            nonlocal missing
            metadata = asker.list_topics(name, timeout=seconds).topics[name]
            if metadata.error is None:
                return sorted(metadata.partitions) or None
            if metadata.error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise KafkaException(metadata.error)
            missing = missing or Deadline(min(self._connection.timeout / 2, _MISSING_TOPIC_SECONDS))
            if missing.passed():
                raise FedstreamError(
                    "NOT_FOUND",
                    f"the broker at {self._connection.bootstrap} has no topic {name}: "
                    "check the prefix, and start the job, which creates it",
                )
            return None

        return self._ask(topic, question)

    def _end_offset(self, topic: str, partition: int) -> int:
        return self._bounds(topic, partition)[1]

    def _bounds(self, topic: str, partition: int) -> tuple[int, int]:
        def question(asker: Consumer, seconds: float) -> tuple[int, int] | None:
            wanted = TopicPartition(self.named(topic), partition)
            marks = asker.get_watermark_offsets(wanted, timeout=seconds)
            return marks if marks and marks[1] >= 0 else None

        return self._ask(topic, question)

    def _ask(self, topic: str, question: Callable[[Consumer, float], T | None]) -> T:
        deadline = self.deadline()
        seconds = _FIRST_ATTEMPT_SECONDS
        with self._askers.borrow() as asker:
            while True:
                try:
                    if (answer := question(asker, seconds)) is not None:
                        self._trouble = None
                        return answer
                except KafkaException as failure:
                    self._raise_if_lasting(failure.args[0], topic)
                while asker.poll(0) is not None:  # Lets the error callback run.
                    pass
                self._raise_if_lasting(self._trouble, topic)
                if deadline.passed():
                    raise self._unreachable(deadline)
                if self._trouble is not None:
                    _outages.report(self._no_answer())
                time.sleep(_POLL_SECONDS)
                seconds = min(seconds + 0.5, _LONGEST_ATTEMPT_SECONDS)

    def _administer(
        self, topic: str, request: Callable[[AdminClient], Mapping[Any, Future[Any]]]
    ) -> list[Any]:
        deadline = self.deadline()
        with self._admins.borrow() as admin:
            while True:
                try:
                    answers = list(request(admin).values())
                    while wait(answers, _POLL_SECONDS).not_done:
                        admin.poll(0)  # Renews an OAuth token, and lets the error callback run.
                        self._raise_if_lasting(self._trouble, topic)
                        if deadline.passed():
                            raise self._unreachable(deadline)
                    return [answer.result() for answer in answers]
                except KafkaException as failure:
                    if failure.args[0].code() not in _PASSING or deadline.passed():
                        raise self._explain(failure.args[0], topic) from None
                time.sleep(_POLL_SECONDS)

    def _assign(self, reader: Consumer, topic: str, cursor: Cursor) -> None:
        name = self.named(topic)
        reader.assign([TopicPartition(name, p, at) for p, at in cursor.items()])
        # Left alone, librdkafka looks for a new topic's leaders only once a second.
        with suppress(KafkaException):
            reader.list_topics(name, timeout=_POLL_SECONDS)

    def _next(self, reader: Consumer, topic: str, cursor: Cursor) -> Record | None:
        message = reader.poll(_POLL_SECONDS)
        if message is None:
            return None
        partition, offset = message.partition() or 0, message.offset() or 0
        if (error := message.error()) is not None:
            # Only this event tells of a position that has passed gaps or transaction markers.
            if error.code() == KafkaError._PARTITION_EOF:
                cursor[partition] = offset
            elif error.code() == KafkaError._BAD_COMPRESSION:
                # It expands too far, or is damaged. librdkafka would fetch it again for good.
                cursor[partition] = max(cursor[partition], offset) + 1
                reader.seek(TopicPartition(self.named(topic), partition, cursor[partition]))
            self._raise_if_lasting(error, topic)
            return None
        cursor[partition] = offset + 1
        raw: Any = message.headers() or []
        headers = {name: (value or b"").decode(errors="replace") for name, value in raw}
        return Record(message.key() or b"", message.value() or b"", headers)

    def _producers_for(self, topic: str) -> Pool[Producer]:
        return Pool(lambda: self._new_producer(topic), lambda producer: producer.purge())

    def _new_producer(self, topic: str) -> Producer:
        producer = self._new(Producer, producer_settings(self._connection))
        # librdkafka asks for a producer id after a fixed 0.5 s, or when metadata comes while a
        # broker is up. The first answer may come from the bootstrap address, which does not count.
        with suppress(KafkaException):
            for _ in range(2):
                producer.list_topics(self.named(topic), timeout=_FIRST_ATTEMPT_SECONDS)
        return producer

    def _consumers(self, fetch_wait_ms: int) -> Pool[Consumer]:
        settings = consumer_settings(self._connection, fetch_wait_ms)
        return Pool(lambda: self._new(Consumer, settings), lambda consumer: consumer.close())

    def _new(self, kind: Callable[[dict[str, Any]], C], settings: dict[str, Any]) -> C:
        try:
            client = kind({**settings, "error_cb": self._note, "throttle_cb": self._note_throttle})
        except KafkaException as failure:
            raise invalid(f"the Kafka settings are wrong: {failure.args[0].str()}") from None
        client.poll(0)  # Before 2.13, only this makes a client fetch its first OAuth token.
        return client

    def _note_throttle(self, event: ThrottleEvent) -> None:
        """A broker that holds us to a quota says for how long, and that is no stall."""
        self._throttled_until = max(self._throttled_until, time.monotonic() + event.throttle_time)
        if (theirs := self._connection.kafka.get("throttle_cb")) is not None:
            theirs(event)

    def _note(self, error: KafkaError) -> None:
        uninformative = (KafkaError._ALL_BROKERS_DOWN, KafkaError.GROUP_AUTHORIZATION_FAILED)
        if error.code() not in uninformative:
            self._trouble = error

    def _raise_if_lasting(self, error: KafkaError | None, topic: str) -> None:
        if error is not None and error.code() in _LASTING:
            self._trouble = None
            raise self._explain(error, topic) from None

    def _explain(self, error: KafkaError, topic: str) -> FedstreamError:
        if error.code() == KafkaError._MSG_TIMED_OUT:
            return self._unreachable(self.deadline())
        is_denied = error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED
        return FedstreamError(
            "PERMISSION_DENIED" if is_denied else _LASTING.get(error.code(), "UNKNOWN"),
            f"Kafka at {self._connection.bootstrap} reports for {self.named(topic)}: "
            + error.str(),
        )

    def _unreachable(self, deadline: Deadline) -> FedstreamError:
        return deadline.missed(self._no_answer(), "UNAVAILABLE")

    def _no_answer(self) -> str:
        cause = "" if self._trouble is None else f": {self._trouble.str()}"
        return f"no Kafka broker answers at {self._connection.bootstrap}{cause}"


def _enqueue(
    producer: Producer,
    topic: str,
    record: Record,
    delivered: Callable[[KafkaError | None, Message], None],
) -> bool:
    """False, after a short wait, if the producer's queue is full."""
    try:
        producer.produce(
            topic, record.value, record.key, headers=dict(record.headers), on_delivery=delivered
        )
    except BufferError:
        producer.poll(_POLL_SECONDS)
        return False
    producer.poll(0)
    return True
