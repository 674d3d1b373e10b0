"""An update that Kafka has, and the wait for its receipt."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from fedstream import _metrics, _protos
from fedstream._durations import Duration
from fedstream._errors import FedstreamError, Timeout
from fedstream._from_proto import receipt_of
from fedstream._protos import Proto
from fedstream._reports import Receipt
from fedstream._transport import Delivery, Transport
from fedstream._upload import Upload


class Sent:
    """An update that Kafka has. A Complete that is sent from now on takes it into account.

    `skipped_chunks` counts those that an interrupted send had already delivered.
    `dropped_metrics` names those that were left out, since they are not finite.
    """

    def __init__(self, transport: Transport, upload: Upload) -> None:
        self._delivery: Delivery = transport.deliver(upload)
        self.skipped_chunks = self._delivery.skipped_chunks
        self.dropped_metrics = upload.envelope.dropped_metrics
        self._transport = transport
        self._envelope = upload.envelope
        self._upload = upload if upload.chunks > 1 else None  # Held while it may be sent again.
        self._relies_on_earlier_send = self.skipped_chunks > 0
        self._has_met_conflict = False
        self._on_verdict: Callable[[Proto], None] = lambda _: None
        self._lock = threading.Lock()

    def receipt(self, *, timeout: Duration | None = None) -> Receipt:
        """Waits for the job's verdict. A rejection is a receipt too, and the manifest is final.

        Sends all chunks again, and waits anew, after CHUNK_CONFLICT, and if some were skipped and
        the job has dropped them or stays silent.
        """
        with self._lock:
            receipt = self._wait(timeout)
            if self._relies_on_earlier_send and (
                receipt is None or self._delivery.may_stem_from_skipping(receipt)
            ):
                receipt = self._send_again(receipt, timeout)
            if receipt is not None and _spends_upload_id(receipt) and not self._has_met_conflict:
                self._has_met_conflict = True
                receipt = self._send_again(receipt, timeout)
            if receipt is None:
                raise self._silence(timeout)
            self._upload = None
            self._on_verdict(receipt)
            verdict = receipt_of(receipt)
        if not (verdict.accepted and self.dropped_metrics):
            return verdict
        notes = filter(None, [verdict.message, _metrics.note_on(self.dropped_metrics)])
        return replace(verdict, message="; ".join(notes))

    def _look_for_verdict(self) -> None:
        """Waits for nothing, and sends nothing again."""
        if self._lock.acquire(blocking=False):
            try:
                with suppress(FedstreamError):
                    if (receipt := self._wait(0)) is not None:
                        self._on_verdict(receipt)
            finally:
                self._lock.release()

    def _send_again(self, rejection: Proto | None, timeout: Duration | None) -> Proto | None:
        salted = None if self._upload is None else self._upload.salted()
        if salted is None:
            return rejection
        self._delivery.add_attempt(salted)
        if rejection is not None:  # After silence, a late receipt for the first attempt will do.
            self._delivery.forget_earlier_attempts()
        self._relies_on_earlier_send = False
        return self._wait(timeout)

    def _wait(self, timeout: Duration | None) -> Proto | None:
        return self._delivery.receipt(self._transport.deadline(timeout))

    def _silence(self, timeout: Duration | None) -> Timeout:
        return self._transport.deadline(timeout).missed(
            f"Kafka has the update of client {self._envelope.client!r}, but no receipt has come: "
            f"{self._envelope} has not started, it sends only rejections, or the job is behind, "
            "which `fedstream round status` would show"
        )


def _spends_upload_id(receipt: Proto) -> bool:
    return _protos.enum_name(receipt, "cause") == "CHUNK_CONFLICT" and not receipt.closes_client
