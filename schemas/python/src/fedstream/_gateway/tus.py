"""One update on its way through a gateway, by tus 1.0."""

import base64
import re

import requests

from fedstream import _progress
from fedstream._chunks import CHUNK_BYTES, Content
from fedstream._deadline import Deadline
from fedstream._gateway import failures
from fedstream._gateway.body import Body, Source
from fedstream._gateway.failures import Failure
from fedstream._gateway.http import Http, path_of, waiting
from fedstream._protos import Proto
from fedstream._upload import Upload

_REQUEST_BYTES = 64 * CHUNK_BYTES  # Whole chunks, so that the gateway has no part of one to keep.
_TUS = {"Tus-Resumable": "1.0.0"}
_OFFSET = "Upload-Offset"


class TusUpload:
    """For one thread. It holds no model. `skipped_bytes` is what Kafka had when it began."""

    def __init__(self, http: Http, upload: Upload) -> None:
        """If the upload has an id, this finds what the same call began before."""
        self._http = http
        self._size = upload.size
        self._request_bytes = _REQUEST_BYTES
        self._is_offset_sure = True
        metadata = ",".join(
            f"{name} {base64.b64encode(value.encode()).decode()}"
            for name, value in upload.headers().items()
            if value
        )
        headers = {**_TUS, "Upload-Length": str(upload.size), "Upload-Metadata": metadata}

        def read(created: requests.Response) -> tuple[str, int]:
            # Only the id, since the token must not follow an address.
            return created.headers.get("Location", "").rpartition("/")[2], self._offset_in(created)

        id, self._offset = http.retrying(
            lambda: http.once("POST", "uploads", read, headers=headers)
        )
        self._path = path_of("uploads", id)
        self.skipped_bytes = self._offset

    def is_whole(self) -> bool:
        return self._offset >= self._size

    def finish(self, content: Content) -> None:
        """Returns once Kafka has all of it."""
        with _progress.shown("sending", self._offset) as progress:
            source = Source(content, self._size, progress)
            self._http.retrying(lambda: self._send_rest(source), lambda: self._offset)

    def forget(self) -> None:
        try:
            self._http.retrying(lambda: self._http.once("DELETE", self._path, bool, headers=_TUS))
        except Failure as failure:
            if failure.status != 404:
                raise

    def receipt(self, deadline: Deadline) -> Proto | None:
        """None if none comes in time, or if the upload is not whole and has none."""
        http = self._http
        while True:
            try:
                receipt = http.verdict(lambda: http.get(f"{self._path}/receipt", waiting(deadline)))
            except Failure as failure:
                if failure.status != 409:
                    raise
                return None
            if receipt is not None or deadline.passed():
                return receipt

    def _send_rest(self, source: Source) -> None:
        while not self.is_whole():
            was_sure, self._is_offset_sure = self._is_offset_sure, False
            self._offset = self._patch(source) if was_sure else self._head()
            self._is_offset_sure = True

    def _head(self) -> int:
        try:
            return self._http.once("HEAD", self._path, self._offset_in, headers=_TUS)
        except Failure as failure:
            if not failure.may_pass():  # The answer to a HEAD has no words, and this one has.
                self.receipt(Deadline(0))
            raise

    def _patch(self, source: Source) -> int:
        start = self._offset
        body = Body(
            source, start, min(self._size, start - start % CHUNK_BYTES + self._request_bytes)
        )
        headers = {**_TUS, _OFFSET: str(start), "Content-Type": "application/offset+octet-stream"}
        try:
            return self._http.once("PATCH", self._path, self._offset_in, headers=headers, data=body)
        except Failure as failure:
            # A proxy's limit. One chunk fits nginx's default.
            if failure.status == 413 and not failure.problem and self._request_bytes > CHUNK_BYTES:
                self._request_bytes //= 8
                return start
            if failure.status == 409:
                raise Failure(failure.code, failure.message) from None
            raise

    def _offset_in(self, response: requests.Response) -> int:
        failures.read(response, 1 << 20)  # Or the connection would not be used again.
        if not re.fullmatch("[0-9]{1,18}", offset := response.headers.get(_OFFSET, "")):
            raise failures.not_a_gateway(self._http.url)
        return int(offset)
