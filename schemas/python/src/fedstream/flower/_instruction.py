"""Ties a secure round's training instruction to its Start, which the holders have signed.

Flower brings each node its own copy of the model and the config. A server that gave all nodes but
one a model that cannot learn, or a learning rate of 0, would read that one's update in the sum.
"""

import hashlib
from collections.abc import Mapping
from typing import Any

from flwr.app import ArrayRecord

from fedstream import _files
from fedstream._checkpoint import Checkpoint
from fedstream._secure.digests import digest_of
from fedstream.flower._ticket import without_ticket

CONFIG_KEY = "flower_config_sha256"
"""In the Start's config."""


def base_file(model: ArrayRecord) -> Checkpoint:
    """The server uploads it, and each node writes it again in place of a download."""
    format, content = _files.encode({name: model[name].numpy() for name in sorted(model)})
    data = bytearray()
    for piece in content():
        data += piece
    return Checkpoint(format, data, hashlib.sha256(data).hexdigest())


def config_digest(config: Mapping[str, Any]) -> str:
    return digest_of({key: _typed(value) for key, value in without_ticket(config).items()})


def _typed(value: object) -> list[object]:
    """So that 0 and "0" differ. NumPy's float64 arrives as a float."""
    if isinstance(value, list):
        return ["list", [_typed(item) for item in value]]
    kind = next(kind for kind in (bool, int, float, str, bytes, object) if isinstance(value, kind))
    return [kind.__name__, value]
