"""Fits a Start with many tensors into one record, through its `packed_tensors`."""

import gzip
import io
import zlib

from google.protobuf.message import DecodeError

from fedstream import _protos
from fedstream._errors import FedstreamError, invalid
from fedstream._protos import Proto

MAX_COMMAND_BYTES = 900_000
_MAX_UNPACKED_BYTES = 16 << 20
_MAX_PLAIN_BYTES = MAX_COMMAND_BYTES - 5_000  # Leaves room for the command's other fields.
_JOBS_BYTES_PER_TENSOR = len(',"shape":[],"sameAs":"","infinities":[]')  # It prints empty fields.
_ESCAPED_BY_THE_JOB = b"<>&='"


def pack(start: Proto) -> None:
    """A Start that fits a record stays as it is."""
    if not start.tensors or _fits(start):
        return
    tensors = _protos.empty("Start")
    tensors.tensors.extend(start.tensors)
    if (size := tensors.ByteSize()) > _MAX_UNPACKED_BYTES:
        raise invalid(
            f"the tensors' names, shapes and places of infinities take {size} bytes, "
            f"and the limit is {_MAX_UNPACKED_BYTES}"
        )
    start.packed_tensors = gzip.compress(tensors.SerializeToString(), mtime=0)
    start.ClearField("tensors")


def unpacked(start: Proto) -> Proto:
    """The Start with its tensors in `tensors`."""
    if not start.packed_tensors:
        return start
    whole, packed = _protos.empty("Start"), _protos.empty("Start")
    whole.CopyFrom(start)
    whole.ClearField("packed_tensors")
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(start.packed_tensors)) as file:
            packed.ParseFromString(file.read(_MAX_UNPACKED_BYTES))
            # No other field, or else a Start could have one config and the digest of another.
            whole.tensors.extend(packed.tensors)
            if not file.read(1):
                return whole
    except (OSError, EOFError, zlib.error, DecodeError):
        pass
    raise FedstreamError("DATA_LOSS", "the packed tensors of the round's Start are unreadable")


def _fits(start: Proto) -> bool:
    """The job measures a command as the JSON that it would print itself."""
    if start.ByteSize() > _MAX_PLAIN_BYTES:
        return False
    text = _protos.to_json(start)
    escapes = sum(map(text.count, _ESCAPED_BY_THE_JOB))
    return len(text) + 5 * escapes + _JOBS_BYTES_PER_TENSOR * len(start.tensors) <= _MAX_PLAIN_BYTES
