"""Sends an update to a gateway.

An upload's id follows from its content, so the gateway knows how far an earlier process came, and
no journal is needed.
"""

from fedstream._chunks import CHUNK_BYTES
from fedstream._deadline import Deadline
from fedstream._errors import invalid
from fedstream._gateway.failures import Failure
from fedstream._gateway.http import Http, as_errors
from fedstream._gateway.tus import TusUpload
from fedstream._protos import Proto
from fedstream._upload import Upload


class GatewayDelivery:
    def __init__(self, http: Http, upload: Upload) -> None:
        self._http = http
        attempt = TusUpload(http, upload)
        if attempt.skipped_bytes and (attempt.is_whole() or attempt.receipt(Deadline(0))):
            # The job has judged that attempt, and this is another.
            if not attempt.is_whole():  # Of a whole one, a `Sent` may still want the receipt.
                attempt.forget()
            attempt = self._anew(upload)
        try:
            attempt.finish(upload.content)
        except Failure as failure:
            if failure.status not in (404, 410):  # The gateway no longer knows the upload.
                raise
            attempt = self._anew(upload)
            attempt.finish(upload.content)
        self._attempts = [attempt]
        self.skipped_chunks = attempt.skipped_bytes // CHUNK_BYTES

    @as_errors()
    def receipt(self, deadline: Deadline) -> Proto | None:
        *earlier, newest = self._attempts
        receipt = newest.receipt(deadline)
        late = (attempt.receipt(Deadline(0)) for attempt in earlier)
        return next((r for r in late if r is not None and r.accepted), receipt)

    def may_stem_from_skipping(self, receipt: Proto) -> bool:
        return not (receipt.accepted or receipt.closes_client)

    def forget_earlier_attempts(self) -> None:
        del self._attempts[:-1]

    @as_errors()
    def add_attempt(self, upload: Upload) -> None:
        attempt = TusUpload(self._http, upload)
        attempt.finish(upload.content)
        self._attempts.append(attempt)

    def _anew(self, upload: Upload) -> TusUpload:
        if (salted := upload.salted()) is None:
            raise invalid("the model has changed while it was being sent")
        return TusUpload(self._http, salted)
