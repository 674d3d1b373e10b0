"""Writes users' values as the JSON that the job reads."""

import base64
import json
from collections.abc import Mapping
from datetime import timedelta

from fedstream._errors import invalid


def to_json(what: str, value: object) -> bytes:
    try:
        return json.dumps(
            value, default=plain, allow_nan=False, ensure_ascii=False, separators=(",", ":")
        ).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise invalid(f"{what} cannot be written as JSON: {error}") from None


def plain(value: object) -> object:
    """What stands in for a value that JSON lacks."""
    if isinstance(value, timedelta):
        return f"{value.total_seconds():.6f}s"
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):  # NumPy's and PyTorch's arrays and scalars.
        return value.tolist()
    raise TypeError(f"it holds a {type(value).__name__}")
