"""Digests over a message's content. Protobuf's own encoding may differ between languages."""

import hashlib
import struct
from collections.abc import Mapping
from typing import Any

from google.protobuf.message import Message

from fedstream import _protos
from fedstream._packing import unpacked
from fedstream._protos import Proto

_HIDDEN_BY_A_GATEWAY = ("roster", "exclude", "export", "policy")


def digest_of(value: object) -> str:
    return hashlib.sha256(content_of(value)).hexdigest()


def digest_of_start(start: Proto) -> str:
    """The policy's digest stays, in `resolved`."""
    shown = _protos.empty("Start")
    shown.CopyFrom(unpacked(start))
    for name in _HIDDEN_BY_A_GATEWAY:
        shown.ClearField(name)
    return digest_of(shown)


def content_of(value: Any) -> bytes:  # noqa: ANN401
    if isinstance(value, bytes):
        return value
    if isinstance(value, bool):
        return b"true" if value else b"false"
    if isinstance(value, str | int):
        return str(value).encode()
    if isinstance(value, float):
        return struct.pack(">d", value + 0.0).hex().encode()
    if isinstance(value, Message):  # Before Mapping, which a Struct is too.
        value = [part for field, item in value.ListFields() for part in (field.number, item)]
    elif isinstance(value, Mapping):
        value = [(key, value[key]) for key in sorted(value, key=content_of)]
    return b"".join(b"%d:%b," % (len(item), item) for item in map(content_of, value))
