"""Builds a Start from the arguments of `Coordinator.start`."""

import enum
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from fedstream import _declarations, _fields, _files, _protos
from fedstream._checkpoint import Checkpoint
from fedstream._errors import invalid
from fedstream._ids import checked_id
from fedstream._protos import Proto
from fedstream._reports import TensorSpec
from fedstream._tensors import Model

Rule = str | Mapping[str, Any]
"""A name, as in `"median"`, or JSON, as in `{"krum": {"malicious": 1}}`."""

Compression = str | Mapping[str, Any]
"""A name, as in `"int8"`, or JSON, as in `{"top_k": {"share": 0.01}}`."""

_DEFAULT_METADATA = {"format": "pt"}  # What the job writes if it is told nothing.


class _Absent(enum.Enum):
    NO_KEY = enum.auto()

    def __bool__(self) -> bool:
        return False


@dataclass(frozen=True)
class Participant:
    """A roster's entry. With a `public_key`, in hex, base64 or PEM, its updates must be signed.

    A key that is None or empty is refused, since a failed look-up would admit unsigned updates.
    """

    client: str
    max_weight: float | None = None
    public_key: str | _Absent = _Absent.NO_KEY


Roster = Iterable[str | Participant | Mapping[str, Any]]
"""Client ids, participants, or their JSON as `fedstream keygen --client` prints it."""


def build(
    like: _declarations.Like | None,
    base: Model | Checkpoint | None,
    named: Mapping[str, object],
    further: Mapping[str, object],
) -> Proto:
    """`named` and `further` hold fields, and None for those that were not given."""
    start = _protos.empty("Start")
    given = [(key, value) for key, value in named.items() if value is not None]
    _fields.fill(start, [*given, *further.items()])
    # On the wire an empty list is the same as none, which would keep the task's exclusions.
    if named["exclude"] is not None and not start.exclude and "exclude" not in start.reset:
        start.reset.append("exclude")
    if start.tensors or start.packed_tensors:
        if like is not None:
            raise _fields.refused("the tensors are given twice, as 'like' and as 'tensors'")
    elif (model := base if like is None else like) is not None:
        _describe(start, _declarations.declare(model, base), model)
    return start


def _describe(start: Proto, specs: list[TensorSpec], model: object) -> None:
    for spec in specs:
        try:
            _declare(start.tensors.add(), spec)
        except (TypeError, ValueError):
            raise invalid(f"{spec!r:.200} must have text as name and dtype, and a shape") from None
    format = start.output_format or start.input_format
    if not format and (format := _files.format_for(specs)) != "safetensors":
        start.output_format = format
    metadata = model.metadata if isinstance(model, Checkpoint) else {}
    if format == "safetensors" and not start.metadata and metadata != _DEFAULT_METADATA:
        start.metadata.update(metadata)


def _declare(declaration: Proto, spec: TensorSpec) -> None:
    declaration.name, declaration.dtype = spec.name, spec.dtype
    declaration.shape.extend(spec.shape)
    declaration.same_as = spec.same_as or ""
    declaration.infinities.extend(spec.infinities)
    if spec.buffer is not None:
        declaration.buffer = spec.buffer
    if spec.variance is not None:
        declaration.variance = spec.variance
    if spec.compressed is not None:
        declaration.compressed = spec.compressed


def roster(given: Roster) -> list[dict[str, Any]]:
    # A str or a dict would pass for its letters or its keys.
    if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
        raise invalid(f"the roster must be a list, but is a {type(given).__name__}")
    entries = [_participant(entry) for entry in given]
    if not entries:
        raise invalid("the roster is empty: to admit anyone, give reset=['roster'] in its place")
    return entries


def _participant(entry: str | Participant | Mapping[str, Any]) -> dict[str, Any]:
    if isinstance(entry, Participant):
        entry = dict(vars(entry))
        if entry["max_weight"] is None:
            del entry["max_weight"]
    if not isinstance(entry, Mapping):
        return {"client": checked_id("a client id on the roster", entry)}
    return {name: value for name, value in entry.items() if value is not _Absent.NO_KEY}


def tensor_rules(given: Mapping[str, Rule]) -> list[dict[str, object]]:
    if not isinstance(given, Mapping):
        raise invalid(
            "tensor_rules must be a dict of rules by pattern, as in {'*.steps': 'max'}, "
            f"but is a {type(given).__name__}"
        )
    return [{"pattern": pattern, "rule": chosen} for pattern, chosen in given.items()]


def asynchronous(given: bool | Mapping[str, Any]) -> Mapping[str, Any] | None:
    if isinstance(given, bool):
        return {} if given else None
    return given
