"""An update that Kafka has, and the wait for its receipt."""

import threading
from dataclasses import dataclass, replace

from fedstream import _metrics, _protos
from fedstream._broker import Broker, Cursor
from fedstream._durations import Duration
from fedstream._errors import Timeout
from fedstream._from_proto import receipt_of
from fedstream._ids import RoundId
from fedstream._protos import Proto
from fedstream._record import Position, Record
from fedstream._reports import Receipt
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
        return receipt.upload == self.upload_id and _cause(receipt) not in _OF_ONE_RECORD


class Sent:
    """An update that Kafka has. A Complete that is sent from now on takes it into account.

    `skipped_chunks` counts those that an interrupted send had already delivered.
    `dropped_metrics` names those that were left out, since they are not finite.
    """

    def __init__(
        self,
        broker: Broker,
        upload: Upload,
        positions: list[Position],
        receipts_from: Cursor | None,
    ) -> None:
        self.skipped_chunks = upload.chunks - len(positions)
        self.dropped_metrics = upload.dropped_metrics
        self._broker = broker
        self._task = upload.task
        self._round = upload.round  # None for the current one.
        self._client = upload.client
        self._receipts_from = receipts_from
        self._attempts = [_Attempt(upload.id, frozenset(positions))]
        self._upload = upload if upload.chunks > 1 else None  # Held while it may be sent again.
        self._relies_on_journal = self.skipped_chunks > 0
        self._has_met_conflict = False
        self._lock = threading.Lock()

    def receipt(self, *, timeout: Duration | None = None) -> Receipt:
        """Waits for the job's verdict. A rejection is a receipt too, and the manifest is final.

        Sends all chunks again, and waits anew, after CHUNK_CONFLICT, and if some were skipped and
        the job has dropped them or stays silent.
        """
        with self._lock:
            receipt = self._wait(timeout)
            if self._relies_on_journal and (receipt is None or _cause(receipt) in _CHUNKS_LOST):
                receipt = self._send_again(receipt, timeout)
            if receipt is not None and _spends_upload_id(receipt) and not self._has_met_conflict:
                self._has_met_conflict = True
                receipt = self._send_again(receipt, timeout)
            if receipt is None:
                raise self._silence(timeout)
            self._upload = None
            verdict = receipt_of(receipt)
        if not (verdict.accepted and self.dropped_metrics):
            return verdict
        notes = filter(None, [verdict.message, _metrics.note_on(self.dropped_metrics)])
        return replace(verdict, message="; ".join(notes))

    def _send_again(self, rejection: Proto | None, timeout: Duration | None) -> Proto | None:
        salted = None if self._upload is None else self._upload.salted()
        if salted is None:
            return rejection
        positions = self._broker.write("updates", salted.records(range(salted.chunks)))
        self._relies_on_journal = False
        if rejection is not None:  # After silence, a late receipt for the first attempt will do.
            self._attempts.clear()
        self._attempts.append(_Attempt(salted.id, frozenset(positions)))
        return self._wait(timeout)

    def _wait(self, timeout: Duration | None) -> Proto | None:
        deadline = self._broker.deadline(timeout)
        cursor = dict(self._receipts_from or self._broker.start_of("receipts"))
        return self._broker.wait("receipts", cursor, self._match, deadline)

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

    def _silence(self, timeout: Duration | None) -> Timeout:
        round = (
            f"the asynchronous run of task {self._task!r}"
            if self._round is None
            else RoundId(self._task, self._round)
        )
        return self._broker.deadline(timeout).missed(
            f"Kafka has the update of client {self._client!r}, but no receipt has come: "
            f"{round} has not started, it sends only rejections, or the job is behind, "
            "which `fedstream round status` would show"
        )


def _cause(receipt: Proto) -> str:
    return _protos.enum_name(receipt, "cause")


def _spends_upload_id(receipt: Proto) -> bool:
    return _cause(receipt) == "CHUNK_CONFLICT" and not receipt.closes_client
