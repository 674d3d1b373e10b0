"""Fetches one model, and goes on from where a broken connection left it."""

import hashlib

import requests

from fedstream import _progress
from fedstream._checkpoint import Checkpoint
from fedstream._chunks import MAX_BYTES
from fedstream._errors import FedstreamError
from fedstream._gateway.http import Http


def download(http: Http, path: str, sha256: str) -> Checkpoint:
    """The file at `path` must never change."""
    data = bytearray()

    def read(response: requests.Response) -> str:
        if response.status_code != 206:  # A proxy may drop the range.
            data.clear()
        length = response.headers.get("Content-Length", "")
        total = len(data) + int(length) if length.isdecimal() else None
        for piece in response.iter_content(1 << 18):
            data.extend(piece)
            if len(data) > MAX_BYTES:
                raise FedstreamError(
                    "RESOURCE_EXHAUSTED", f"the model is over the limit of {MAX_BYTES} bytes"
                )
            progress(len(data), total)
        return response.headers.get("Fedstream-Format", "")

    def attempt() -> str:
        rest = {"Range": f"bytes={len(data)}-"} if data else {}
        return http.once("GET", path, read, headers={"Accept-Encoding": "identity", **rest})

    with _progress.shown("fetching") as progress:
        format = http.retrying(attempt, lambda: len(data))
    if hashlib.sha256(data).hexdigest() != sha256:
        raise FedstreamError(
            "DATA_LOSS", f"the model that the gateway sent does not have the sha256 {sha256}"
        )
    return Checkpoint(format, data, sha256)
