"""The `metrics` header of an update or a score."""

import json
import logging
import sys
from collections.abc import Mapping

from fedstream._errors import invalid
from fedstream._json import plain, to_json

_MAX_METRICS = 1_000
_MAX_NAME_BYTES = 256
_MAX_HEADER_BYTES = 16_384
_NOT_FINITE = ("NaN", "Infinity", "-Infinity")

_LOG = logging.getLogger("fedstream")


def header_of(
    metrics: Mapping[str, object], *, is_score: bool = False
) -> tuple[str | None, tuple[str, ...]]:
    """The header, if any metric has a value, and the names of those that have none.

    A score spells out NaN and infinities, since a result that has diverged counts as no better.
    """
    if not isinstance(metrics, Mapping):
        raise invalid(f"the metrics must be a dict, but are a {type(metrics).__name__}")
    if len(metrics) > _MAX_METRICS:
        raise invalid(f"there are {len(metrics)} metrics, and the limit is {_MAX_METRICS}")
    for name in metrics:
        if (size := len(str(name).encode(errors="replace"))) > _MAX_NAME_BYTES:
            raise invalid(f"a metric's name has {size} bytes, and the limit is {_MAX_NAME_BYTES}")
    kept = {name: value for name, value in metrics.items() if _is_finite(name, value)}
    dropped = tuple(str(name) for name in metrics if name not in kept)
    if is_score:
        kept |= {n: word for n, value in metrics.items() if (word := _text(value)) in _NOT_FINITE}
    header = to_json("the metrics", kept)
    if len(header) > _MAX_HEADER_BYTES:
        raise invalid(
            f"the metrics have {len(header)} bytes as JSON, and the limit is {_MAX_HEADER_BYTES}"
        )
    if dropped:
        _LOG.warning("fedstream: %s", note_on(dropped))
    return header.decode() if kept else None, dropped


def note_on(dropped: tuple[str, ...]) -> str:
    return "metrics that are not finite are left out: " + ", ".join(map(repr, dropped))


def _text(value: object) -> str:
    return json.dumps(value, default=plain)


def _is_finite(name: str, value: object) -> bool:
    try:
        decoded = json.loads(_text(value))
    except (TypeError, ValueError, RecursionError):
        decoded = ""
    items = decoded if isinstance(decoded, list) else [decoded]
    if not all(item is None or type(item) in (int, float) for item in items):
        raise invalid(f"the metric {name!r} must be a number or a list of numbers")
    return all(item is not None and abs(item) <= sys.float_info.max for item in items)
