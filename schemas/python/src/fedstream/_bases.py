"""Writes models into the results topic, and finds them there by their digests."""

import re

from fedstream import _files
from fedstream._broker import Broker
from fedstream._checkpoint import Checkpoint
from fedstream._chunks import ChunkJoiner, Content, measure, split
from fedstream._errors import FedstreamError, invalid
from fedstream._record import Record
from fedstream._tensors import Model


def checked_digest(what: str, text: str) -> str:
    digest = text.strip().lower() if isinstance(text, str) else ""
    if not re.fullmatch("[0-9a-f]{64}", digest):
        raise invalid(f"{what} must be a SHA-256 of 64 hex digits, but is {text!r}")
    return digest


def put(broker: Broker, task: str, model: Model | Checkpoint) -> str:
    if isinstance(model, Checkpoint):
        data = memoryview(model.data)
        return _write(broker, task, lambda: [data], model.format)
    format, content = _files.encode(model)
    return _write(broker, task, content, format)


def get(broker: Broker, sha256: str) -> Checkpoint:
    """Scans the topic. The digest alone decides, so any task's model or state may answer."""
    joiner = ChunkJoiner(None, {"sha256": sha256})
    whole = broker.scan("results", broker.start_of("results"), joiner.add)
    if whole is None:
        raise FedstreamError("NOT_FOUND", f"the results topic holds no model with sha256 {sha256}")
    return Checkpoint(whole.headers.get("format", ""), whole.data, sha256)


def _write(broker: Broker, task: str, content: Content, format: str) -> str:
    sha256, count = measure("the model", content)
    headers = {"task": task, "type": "base", "format": format, "sha256": sha256}
    records = (
        Record(
            task.encode(),
            value,
            {**headers, "chunk": f"{index}/{count}", "id": f"base/{index}/{sha256}/{task}"},
        )
        for index, value in enumerate(split(content))
    )
    broker.write("results", records)
    return sha256
