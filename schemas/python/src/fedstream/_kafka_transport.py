"""Reaches the job through its topics."""

from collections.abc import Callable, Iterator

from fedstream import _progress, _protos
from fedstream._broker import Broker, Cursor
from fedstream._checkpoint import Checkpoint
from fedstream._chunks import CHUNK_BYTES, ChunkJoiner, Content, Whole, chunks_in, measure, split
from fedstream._connection import Connection
from fedstream._deadline import Deadline
from fedstream._errors import FedstreamError, Refused
from fedstream._history import History
from fedstream._ids import RoundId
from fedstream._kafka_delivery import KafkaDelivery
from fedstream._pool import Pool
from fedstream._protos import Proto
from fedstream._record import Record
from fedstream._reports import HistoryEntry
from fedstream._tasks import TaskTable
from fedstream._transport import Delivery, Transport
from fedstream._upload import Upload

_CLOCK_SKEW_MS = 60_000  # Between the broker, which times a Start, and the job.


class KafkaTransport(Transport):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._broker = broker = Broker(connection)
        self._tables = Pool(lambda: TaskTable(broker), lambda _: None)
        self._may_read_receipts = self._may_read_tasks = True

    def close(self) -> None:
        self._broker.close()
        super().close()

    def broker(self) -> Broker:
        return self._broker

    def cluster_id(self) -> str:
        return self._broker.id_of("updates")

    def invitation(self) -> None:
        return None

    def ask(self, command: Proto, encoded: bytes) -> Proto | None:
        record = Record(command.task.encode(), encoded, {"content-type": "application/json"})
        cursor = self._broker.end_of("events")
        [(_, offset)] = self._broker.write("commands", [record])
        id = command.command_id

        def answer(candidate: Record) -> Proto | None:
            event = _protos.parse("Event", candidate)
            if event is None:
                return None
            # The refusal of a command that the job could not parse has only the offset.
            at_offset = event.HasField("command_offset") and event.command_offset == offset
            stands_in = command.status.report and event.report.waiting_command_id == id
            is_refusal = at_offset and event.type == "refused"
            return event if is_refusal or stands_in or event.command_id == id else None

        event = self._broker.wait("events", cursor, answer, self.deadline())
        if event is not None and event.type == "refused":
            raise Refused(_protos.enum_name(event, "code"), event.message)
        return event

    def holdups(self) -> list[str]:
        return [
            f"an open transaction holds up partition {partition} of "
            f"{self._broker.named('updates')} at offset {offset}"
            for partition, offset in self._broker.open_transactions("updates").items()
        ]

    def state(self, task: str) -> Proto:
        with self._tables.borrow() as table:
            return table.current(task)

    def state_if_readable(self, task: str) -> Proto | None:
        try:
            return self.state(task) if self._may_read_tasks and self._broker.has("tasks") else None
        except FedstreamError as error:
            if error.code != "PERMISSION_DENIED":
                raise
            self._may_read_tasks = False
            return None

    def states(self) -> list[Proto]:
        with self._tables.borrow() as table:
            return table.all()

    def wait_for_state(
        self, task: str, condition: Callable[[Proto], bool], deadline: Deadline
    ) -> Proto | None:
        with self._tables.borrow() as table:
            return table.wait(task, condition, deadline)

    def find_manifest(self, round: RoundId, ended: Proto | None) -> Proto | None:
        cursor = self._cursor("manifests", None if ended is None else ended.manifest_position)
        whole = self._broker.scan("manifests", cursor, ChunkJoiner(round, {}).add)
        return None if whole is None else _parse_manifest(whole, round)

    def result(self, round: RoundId, sha256: str, ended: Proto | None) -> bytearray | None:
        joiner = ChunkJoiner(round, {"type": "model", "sha256": sha256})
        whole = self._download(joiner, None if ended is None else ended.result_position)
        return None if whole is None else whole.data

    def history(self, task: str, with_sites: bool) -> list[HistoryEntry]:
        state = self.state(task)
        joiner, history = ChunkJoiner(None, {}), History(with_sites)

        def note(record: Record) -> None:
            if record.key == task.encode() and (whole := joiner.add(record)) is not None:
                history.add(_parse_manifest(whole, f"a round of task {task!r}"))

        self._broker.scan("manifests", self._broker.start_of("manifests"), note)
        return history.entries(state)

    def put_model(self, task: str, content: Content, format: str) -> str:
        sha256, size = measure("the model", content)
        headers = {"task": task, "type": "base", "format": format, "sha256": sha256}

        def records(progress: _progress.Progress) -> Iterator[Record]:
            for index, value in enumerate(split(content)):
                part = {
                    "chunk": f"{index}/{chunks_in(size)}",
                    "id": f"base/{index}/{sha256}/{task}",
                }
                yield Record(task.encode(), value, {**headers, **part})
                progress(index * CHUNK_BYTES + len(value), size)

        with _progress.shown("sending") as progress:
            self._broker.write("results", records(progress))
        return sha256

    def model(self, sha256: str) -> Checkpoint:
        """Scans the topic. The digest alone decides, so any task's model or state may answer."""
        if (whole := self._download(ChunkJoiner(None, {"sha256": sha256}), None)) is None:
            raise FedstreamError(
                "NOT_FOUND", f"the results topic holds no model with sha256 {sha256}"
            )
        return Checkpoint(whole.headers.get("format", ""), whole.data, sha256)

    def deliver(self, upload: Upload) -> Delivery:
        return KafkaDelivery(self._broker, upload, self.connection.journal, self._end_of_receipts())

    def score(self, score: Upload, deadline: Deadline) -> Proto | None:
        return self.deliver(score).receipt(deadline)

    def counts_in(self, round: RoundId, started_at_ms: int, client: str) -> bool:
        def accepts(record: Record) -> bool | None:
            receipt = _protos.parse("Receipt", record) if record.key == client.encode() else None
            if receipt is None or receipt.score or not receipt.accepted:
                return None
            return RoundId(receipt.task, receipt.round) == round or None

        cursor = self._broker.since("receipts", started_at_ms - _CLOCK_SKEW_MS)
        return bool(self._broker.scan("receipts", cursor, accepts))

    def _download(self, joiner: ChunkJoiner, position: Proto | None) -> Whole | None:
        with _progress.shown("fetching") as progress:

            def add(record: Record) -> Whole | None:
                progress(joiner.joined_bytes, None)
                return joiner.add(record)

            return self._broker.scan("results", self._cursor("results", position), add)

    def _cursor(self, topic: str, position: Proto | None) -> Cursor:
        if position is None:
            return self._broker.start_of(topic)
        return {position.partition: position.offset}

    def _end_of_receipts(self) -> Cursor | None:
        """None for a site that may only write updates."""
        if self._may_read_receipts:
            try:
                return self._broker.end_of("receipts")
            except FedstreamError as error:
                if error.code != "PERMISSION_DENIED":
                    raise
                self._may_read_receipts = False
        return None


def _parse_manifest(whole: Whole, round: RoundId | str) -> Proto:
    manifest = _protos.parse("Manifest", Record(b"", bytes(whole.data), whole.headers))
    if manifest is None:
        raise FedstreamError("DATA_LOSS", f"the manifest of {round} is unreadable")
    return manifest
