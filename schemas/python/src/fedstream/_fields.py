"""Fills a command from Python's values, and refuses in plain words what would change on the way.

The descriptors say which fields there are, so a new field or rule needs no code here.
"""

import base64
import difflib
import math
import operator
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Any

from google.protobuf.descriptor import FieldDescriptor

from fedstream import _durations
from fedstream._errors import FedstreamError, Refused
from fedstream._json import plain
from fedstream._protos import Proto

_MAX_CONFIG_DEPTH = 32  # The job's own limit, which counts messages, is met first.
_MAX_SECONDS = 315_576_000_000  # Of a protobuf Duration.
# Elsewhere None asks for the default. Here it would switch a protection off.
_NEVER_NONE = (
    "public_key",
    "max_weight",
    "clip_norm",
    "noise_multiplier",
    "max_epsilon",
    "malicious",
)
_INTEGER_BITS = {FieldDescriptor.CPPTYPE_INT32: 32, FieldDescriptor.CPPTYPE_INT64: 64}


def refused(message: str) -> Refused:
    return Refused("INVALID_ARGUMENT", message)


def fill(message: Proto, given: Iterable[tuple[object, object]], path: str = "") -> None:
    """A key may be in snake or camel case. `path` names the message in a refusal."""
    spellings: dict[str, object] = {}
    for key, value in given:
        field = _field(message, key, path)
        where = f"{path}.{field.name}" if path else field.name
        if field.name in spellings:
            raise refused(f"{where} is given twice, as {spellings[field.name]!r} and as {key!r}")
        spellings[field.name] = key
        if field.name in _NEVER_NONE and (value is None or _is_blank(value)):
            raise refused(f"{where} is {value!r}: give it a value, or leave it out")
        if value is not None:
            _set(message, field, value, where)


def _set(message: Proto, field: Any, value: Any, where: str) -> None:  # noqa: ANN401
    target = getattr(message, field.name)
    if field.message_type is not None and field.message_type.GetOptions().map_entry:
        for key, item in _mapping(value, where).items():
            target[_text(key, f"a key of {where}")] = _text(item, f"{where}[{key!r}]")
    elif hasattr(target, "extend"):
        # A str or a dict would pass for its letters or its keys.
        if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
            raise refused(f"{where} must be a list, but is a {type(value).__name__}")
        for index, item in enumerate(value):
            if field.message_type is None:
                target.append(_scalar(field, item, f"{where}[{index}]"))
            else:
                _set_message(target.add(), item, f"{where}[{index}]")
    elif field.message_type is None:
        setattr(message, field.name, _scalar(field, value, where))
    else:
        target.SetInParent()
        _set_message(target, value, where)


def _set_message(message: Proto, value: object, where: str) -> None:
    match message.DESCRIPTOR.name:
        case "Duration":
            _set_duration(message, value, where)
        case "Struct":
            message.update(_exact(_mapping(value, where), where, 0))
        case "Rule":
            _set_choice(message, value, where, "rule, as in 'median' or {'krum': {'malicious': 1}}")
        case "Compression":
            _set_choice(message, value, where, "form, as in 'int8' or {'top_k': {'share': 0.01}}")
        case "Participant" if isinstance(value, str):
            fill(message, [("client", value)], where)
        case "TensorRule" if _mapping(value, where).get("rule") is None:
            raise refused(f"{where} names no rule")
        case _:
            fill(message, _mapping(value, where).items(), where)


def _set_duration(message: Proto, value: object, where: str) -> None:
    seconds = _durations.seconds(f"the {where}", value)
    if not 0 < seconds < _MAX_SECONDS:
        raise refused(f"the {where} must be above 0 and finite, but is {value!r}")
    message.FromTimedelta(timedelta(seconds=seconds))


def _set_choice(message: Proto, value: object, where: str, what: str) -> None:
    named = {value: None} if isinstance(value, str) else value
    if not isinstance(named, Mapping) or len(named) > 1:
        raise refused(f"{where} must be one {what}, but is {value!r:.200}")
    for name, parameters in named.items():
        fill(message, [(name, {} if parameters is None else parameters)], where)


def _field(message: Proto, key: object, path: str) -> Any:  # noqa: ANN401
    fields = message.DESCRIPTOR.fields_by_name
    if key in fields:
        return fields[key]
    by_letters = {_letters(name): name for name in fields}
    if (letters := _letters(str(key))) in by_letters:
        return fields[by_letters[letters]]
    if message.DESCRIPTOR.name == "Rule":
        hint = ". FedAvg and FedProx are 'mean'" if letters in ("fedavg", "fedprox") else ""
        names = ", ".join(field.json_name for field in fields.values())
        raise refused(f"unknown rule {key!r}: the rules are {names}{hint}")
    if message.DESCRIPTOR.name == "Compression":
        raise refused(f"unknown compression {key!r}: the forms are {', '.join(fields)}")
    if near := difflib.get_close_matches(letters, by_letters, 1):
        advice = f"did you mean {by_letters[near[0]]!r}?"
    else:
        advice = f"it takes {', '.join(fields) or 'none'}"
    raise refused(f"{path or 'a ' + message.DESCRIPTOR.name} has no field {key!r}: {advice}")


def _letters(name: str) -> str:
    return name.strip().lower().replace("_", "").replace("-", "")


def _scalar(field: Any, given: object, where: str) -> object:  # noqa: ANN401
    if field.type == FieldDescriptor.TYPE_BYTES:
        return _bytes(given, where)
    if field.type == FieldDescriptor.TYPE_STRING:
        is_raw_key = field.name == "public_key" and isinstance(given, bytes)
        return _text(plain(given) if is_raw_key else given, where)
    value = given.tolist() if hasattr(given, "tolist") else given
    if field.type == FieldDescriptor.TYPE_BOOL:
        if not isinstance(value, bool) and value not in ("true", "false"):
            raise refused(f"{where} must be True or False, but is {given!r:.200}")
        return value in (True, "true")
    if field.type == FieldDescriptor.TYPE_ENUM:
        for constant in field.enum_type.values:
            if str(value).strip().upper() in (constant.name, str(constant.number)):
                return constant.number
        names = ", ".join(field.enum_type.values_by_name)
        raise refused(f"{where} must be one of {names}, but is {given!r:.200}")
    return _number(value, _INTEGER_BITS.get(field.cpp_type), where)


def _number(value: object, bits: int | None, where: str) -> float:
    """Text counts too, since the JSON of a Start has its integers in quotes."""
    if isinstance(value, int | float | str) and not isinstance(value, bool):
        with suppress(ValueError, OverflowError):
            if bits is None:
                if math.isfinite(number := float(value)):
                    return number
            elif (whole := int(value)).bit_length() < bits and float(whole) == float(value):
                return whole
    kind = "a finite number" if bits is None else f"a whole number of up to {bits} bits"
    raise refused(f"{where} must be {kind}, but is {value!r:.200}")


def _text(value: Any, where: str) -> str:  # noqa: ANN401
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    elif hasattr(value, "__index__") and not isinstance(value, bool):
        value = str(operator.index(value))
    if not isinstance(value, str):
        raise refused(f"{where} must be text, but is {value!r:.200}")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise refused(f"{where} is not UTF-8 text") from None
    return value


def _bytes(value: object, where: str) -> bytes:
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    if isinstance(value, str):
        with suppress(ValueError):
            return base64.b64decode(value + "=" * (-len(value) % 4), "-_", validate=True)
    raise refused(f"{where} must be bytes, or their base64")


def _mapping(value: object, where: str) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping):
        raise refused(f"{where} must be a dict, but is {value!r:.200}")
    return value


def _is_blank(value: object) -> bool:
    return isinstance(value, str | bytes) and not value.strip()


def _exact(value: object, where: str, depth: int) -> Any:  # noqa: ANN401
    """The value for a Struct, whose keys are text and whose numbers are float64."""
    if depth > _MAX_CONFIG_DEPTH:
        raise refused(f"the config is nested more than {_MAX_CONFIG_DEPTH} deep")
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return _text(value, where)
    if isinstance(value, int | float):
        with suppress(OverflowError):
            if math.isfinite(value) and float(value) == value:
                return float(value)
        raise refused(
            f"{where} is {value!r:.200}, which would not reach the sites as it is, since a "
            "config's numbers are finite float64: give it as text"
        )
    if isinstance(value, list | tuple):
        return [_exact(item, f"{where}[{at}]", depth + 1) for at, item in enumerate(value)]
    if isinstance(value, Mapping):
        entries = {}
        for key, item in value.items():
            name = _text(repr(key) if type(key) is float else key, f"a key of {where}")
            if name in entries:
                raise refused(f"{where}[{name!r}] is given twice, as a number and as text")
            entries[name] = _exact(item, f"{where}[{key!r}]", depth + 1)
        return entries
    try:
        return _exact(plain(value), where, depth + 1)
    except TypeError as error:
        raise FedstreamError("INVALID_ARGUMENT", f"{where} is no JSON: {error}") from None
