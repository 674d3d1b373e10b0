"""Reads a policy's JSON. It takes and refuses what the Java side does, since all share one file."""

import difflib
import json
import math
import re
from decimal import Decimal
from typing import Any, NoReturn

from google.protobuf.descriptor import FieldDescriptor

from fedstream import _protos
from fedstream._errors import FedstreamError, invalid
from fedstream._protos import Proto

# Java's white space, which has no space that does not break.
SPACE = "".join(c for c in map(chr, range(0x3001)) if c.isspace()).translate(
    dict.fromkeys((0x85, 0xA0, 0x2007, 0x202F))
)
_DECIMAL = re.compile(r"[+-]?(\d{1,100}(\.\d{0,100})?|\.\d{1,100})([eE][+-]?\d{1,4})?", re.ASCII)
_NOT_FINITE = ("NaN", "Infinity", "-Infinity")
_STRING_OR_WORD = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"?|[A-Za-z]+', re.DOTALL)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_CONTEXT = 16
_NEVER_NULL = ("public_key", "max_weight")


class _Object(tuple[tuple[str, Any], ...]):
    """Its pairs as they were written, so that a repeated key shows."""


def parse(data: bytes) -> Proto:
    """A Policy whose values are yet to be checked."""
    try:
        text = _STRING_OR_WORD.sub(_standard, data.decode("utf-8-sig"))
        # Numbers stay as they were written, since one may be a client's id.
        value = json.loads(
            text,
            object_pairs_hook=_Object,
            parse_int=str,
            parse_float=str,
            parse_constant=_no_constant,
            strict=False,
        )
    except UnicodeDecodeError:
        raise invalid("the JSON is not UTF-8 text") from None
    except json.JSONDecodeError as error:
        raise invalid(f"it is not valid JSON{_fault(error)}") from None
    except RecursionError:
        raise invalid("its JSON is nested too deep") from None
    policy = _protos.empty("Policy")
    _fill(policy, value, "")
    return policy


def _standard(token: re.Match[str]) -> str:
    """Beyond the standard, Java takes True and NULL, and escapes an apostrophe or a line break."""
    text = token[0]
    if text.startswith('"'):
        return _ESCAPE.sub(lambda escape: escape[1] if escape[1] in "'\n" else escape[0], text)
    return text.lower() if text.lower() in ("true", "false", "null") else text


def _fault(error: json.JSONDecodeError) -> str:
    if not error.doc[error.pos :].strip():
        return ": it ends too early"
    near = " ".join(error.doc[max(0, error.pos - _CONTEXT) : error.pos + _CONTEXT].split())
    return f" at line {error.lineno} column {error.colno}, near {near!r}"


def _no_constant(name: str) -> NoReturn:
    raise invalid(f"it is not valid JSON, which has no {name}")


def _fill(message: Proto, given: object, path: str) -> None:
    if not isinstance(given, _Object):
        raise _mismatch(path or "it", "an object in { }", given)
    seen = set()
    for key, value in given:
        field = _field(message.DESCRIPTOR, key, path)
        where = f"{path}.{field.json_name}" if path else field.json_name
        if field.name in seen:
            raise invalid(f"{where} is given twice")
        seen.add(field.name)
        if value is not None:
            _set(message, field, value, where)
        elif field.name in _NEVER_NULL:
            raise invalid(f"{where} is null: give it a value")


def _set(message: Proto, field: Any, value: object, where: str) -> None:  # noqa: ANN401
    target = getattr(message, field.name)
    if not hasattr(target, "extend"):
        setattr(message, field.name, _scalar(field, value, where))
        return
    if not isinstance(value, list):
        raise _mismatch(where, "a list in [ ]", value)
    for index, item in enumerate(value):
        if field.message_type is None:
            target.append(_scalar(field, item, f"{where}[{index}]"))
        else:
            entry = _Object([("client", item)]) if isinstance(item, str) else item
            _fill(target.add(), entry, f"{where}[{index}]")


def _field(type: Any, key: str, path: str) -> Any:  # noqa: ANN401
    fields = {_folded(field.name): field for field in type.fields}
    if (field := fields.get(_folded(key))) is not None:
        return field
    if near := difflib.get_close_matches(_folded(key)[:100], fields, 1):
        advice = f"did you mean {fields[near[0]].json_name}?"
    else:
        advice = "it takes " + ", ".join(field.json_name for field in type.fields)
    raise invalid(f"{path or 'a policy'} has no field {key!r:.200}: {advice}")


def _folded(name: str) -> str:
    return name.strip(SPACE).replace("_", "").replace("-", "").lower()


def _scalar(field: Any, value: object, where: str) -> object:  # noqa: ANN401
    text = json.dumps(value) if isinstance(value, bool) else value
    if field.type == FieldDescriptor.TYPE_STRING:
        if not isinstance(text, str) or re.search("[\ud800-\udfff]", text):
            raise _mismatch(where, "Unicode text", value)
        return text
    text = text.strip(SPACE) if isinstance(text, str) else ""
    exact = Decimal(text) if _DECIMAL.fullmatch(text) else None
    if field.type == FieldDescriptor.TYPE_INT64:
        if exact is None or not -(2**63) <= exact < 2**63 or exact != int(exact):
            raise _mismatch(where, "a whole number of at most 64 bits", value)
        return int(exact)
    fits = exact is not None and (exact == 0 or 0 < abs(float(exact)) < math.inf)
    if not fits and text not in _NOT_FINITE:
        raise _mismatch(where, "a number in the range of a 64-bit float", value)
    return float(text)


def _mismatch(where: str, expected: str, value: object) -> FedstreamError:
    kinds: dict[type, str] = {_Object: "an object", list: "a list", type(None): "null"}
    return invalid(
        f"{where} must be {expected}, but is {kinds.get(type(value), repr(value)[:200])}"
    )
