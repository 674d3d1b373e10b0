"""Writes an update to the updates topic, and finds its receipt."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from fedstream import _progress, _protos
from fedstream._broker import Broker, Cursor
from fedstream._chunks import CHUNK_BYTES
from fedstream._deadline import Deadline
from fedstream._journal import Journal
from fedstream._keys import FilePath
from fedstream._protos import Proto
from fedstream._record import Position, Record
from fedstream._upload import Upload

_CHUNKS_LOST = ("EVICTED", "INCOMPLETE")
# Another writer, or an earlier attempt, can earn these in our name and with our upload id.
_OF_ONE_RECORD = ("BAD_HEADER", "BAD_SIGNATURE", "EXPIRED")


@dataclass(frozen=True)
class _Attempt:
    upload_id: str | None
    positions: frozenset[Position]

    def earned(self, receipt: Proto) -> bool:
        position = (receipt.position.partition, receipt.position.offset)
        if receipt.HasField("position") and position in self.positions:
            return True
        # A resumed upload may be decided at a record of an earlier process.
        cause = _protos.enum_name(receipt, "cause")
        is_ours = receipt.upload == self.upload_id and not receipt.score
        return is_ours and cause not in _OF_ONE_RECORD


class KafkaDelivery:
    def __init__(
        self,
        broker: Broker,
        upload: Upload,
        journal_folder: FilePath | None,
        receipts_from: Cursor | None,
    ) -> None:
        self._broker = broker
        self._task, self._round, self._client = upload.task, upload.round, upload.client
        self._receipts_from = receipts_from
        self._attempts: list[_Attempt] = []
        self.skipped_chunks = 0
        if journal_folder is None or upload.chunks == 1:
            self.add_attempt(upload)
        else:
            identity = [broker.id_of("updates"), *upload.identity()]
            journal = Journal(Path(journal_folder), identity, upload.chunks)
            missing = [i for i in range(upload.chunks) if i not in journal.acknowledged]
            self.skipped_chunks = upload.chunks - len(missing)
            self._write(upload, missing, journal)

    def receipt(self, deadline: Deadline) -> Proto | None:
        cursor = dict(self._receipts_from or self._broker.start_of("receipts"))
        return self._broker.wait("receipts", cursor, self._match, deadline)

    def may_stem_from_skipping(self, receipt: Proto) -> bool:
        return _protos.enum_name(receipt, "cause") in _CHUNKS_LOST

    def forget_earlier_attempts(self) -> None:
        del self._attempts[:-1]

    def add_attempt(self, upload: Upload) -> None:
        self._write(upload, range(upload.chunks), None)

    def _write(self, upload: Upload, indexes: Sequence[int], journal: Journal | None) -> None:
        def records(progress: _progress.Progress) -> Iterator[Record]:
            for index, record in zip(indexes, upload.records(indexes), strict=True):
                yield record
                progress(index * CHUNK_BYTES + len(record.value), upload.size)

        with _progress.shown("sending", indexes[0] * CHUNK_BYTES) as progress:
            if journal is None:
                positions = self._broker.write("updates", records(progress))
            else:
                positions = self._broker.write(
                    "updates", records(progress), lambda place: journal.add(indexes[place])
                )
        self._attempts.append(_Attempt(upload.id, frozenset(positions)))

    def _match(self, record: Record) -> Proto | None:
        if record.key != self._client.encode():
            return None
        receipt = _protos.parse("Receipt", record)
        is_ours = (
            receipt is not None
            and receipt.task == self._task
            and self._round in (None, receipt.round)
            and any(attempt.earned(receipt) for attempt in self._attempts)
        )
        return receipt if is_ours else None
