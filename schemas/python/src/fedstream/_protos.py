"""Parses the job's reports, and prints commands.

The message classes come from a descriptor set, since generated code would tie the package to one
range of protobuf runtimes. The pool is private, so nothing clashes with a user's own copy.
"""

from collections.abc import Iterable
from importlib.resources import files
from typing import Any

from google.protobuf import duration_pb2, json_format, struct_pb2
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from fedstream import _json
from fedstream._record import Record

Proto = Any
"""A message of a class that exists only at run time."""


def _load_pool() -> DescriptorPool:
    pool = DescriptorPool()
    for module in (duration_pb2, struct_pb2):
        pool.AddSerializedFile(module.DESCRIPTOR.serialized_pb)
    descriptors = files("fedstream").joinpath("_descriptors.binpb").read_bytes()
    for file in FileDescriptorSet.FromString(descriptors).file:
        pool.AddSerializedFile(file.SerializeToString())
    return pool


def _classes_of(messages: Iterable[Any], classes: dict[str, Any]) -> dict[str, Any]:
    """Also of the messages within them: before 4.25, protobuf crashes on one without a class."""
    for message in messages:
        if message.full_name not in classes:
            classes[message.full_name] = GetMessageClass(message)
            _classes_of(filter(None, (field.message_type for field in message.fields)), classes)
    return classes


_POOL = _load_pool()
_ROOTS = ("Command", "Event", "Manifest", "Receipt", "SecureMessage", "TaskState")
_CLASSES = _classes_of((_POOL.FindMessageTypeByName(f"fedstream.v1.{n}") for n in _ROOTS), {})


def empty(name: str) -> Proto:
    return _CLASSES[f"fedstream.v1.{name}"]()


def parse(name: str, record: Record) -> Proto | None:
    """None for a record that is no such message."""
    message = empty(name)
    try:
        if record.headers.get("content-type", "").startswith("application/json"):
            json_format.Parse(record.value, message, ignore_unknown_fields=True)
        else:
            message.ParseFromString(record.value)
    except (DecodeError, json_format.ParseError, UnicodeDecodeError):
        return None
    return message


def enum_name(message: Proto, field: str) -> str:
    """A value that only a newer job knows is named by its number."""
    number = getattr(message, field)
    value = message.DESCRIPTOR.fields_by_name[field].enum_type.values_by_number.get(number)
    return str(number if value is None else value.name)


def to_json(message: Proto) -> bytes:
    return _json.to_json("the command", json_format.MessageToDict(message))


def to_dict(message: Proto) -> dict[str, Any]:
    return json_format.MessageToDict(message, preserving_proto_field_name=True)
