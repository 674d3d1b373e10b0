"""Sends a training reply to fedstream as a node's update."""

import math
from collections.abc import Mapping
from logging import WARNING
from typing import Any

from flwr.app import ArrayRecord, Message, RecordDict
from flwr.common import log
from flwr.common.serde import message_to_proto
from numpy.typing import NDArray

from fedstream import _metrics
from fedstream._client import Client
from fedstream._connection import Connection
from fedstream._errors import FedstreamError, invalid
from fedstream._keys import FilePath, SigningKey
from fedstream._login import is_url
from fedstream.flower._ticket import Ticket

# Protobuf stops at 2 GiB. The rest is room for names and metrics.
MAX_MESSAGE_BYTES = 2**31 - 2**26

FIT_COUNT_RECORD, FIT_COUNT_KEY = "fitres.num_examples", "num_examples"
FIT_METRICS_RECORD = "fitres.metrics"


def upload(
    connection: Connection,
    ticket: Ticket,
    node: str,
    reply: Message,
    key: SigningKey | FilePath | None = None,
) -> str:
    """Returns the client id that it went under, once Kafka has acknowledged the whole update."""
    if dropped := _not_finite(reply):
        log(WARNING, "fedstream: for node %s, %s", node, _metrics.note_on(dropped))
    with Client(connection, None if is_url(connection.bootstrap) else node, key=key) as client:
        if _array_bytes(reply) <= MAX_MESSAGE_BYTES:
            data = message_to_proto(reply).SerializeToString()
            client.send_bytes(ticket.task, ticket.round, data, format="flower")
        else:
            arrays = arrays_of(reply.content)
            weight, metrics = weight_and_metrics(reply.content, ticket.weight_key)
            finite = {name: value for name, value in metrics.items() if name not in dropped}
            client.send(ticket.task, ticket.round, arrays, weight=weight, metrics=finite)
        return client.client_id


def model_in(reply: Message) -> ArrayRecord | None:
    """The reply's arrays, unless it is an error or the mod has taken them."""
    records = reply.content.array_records.values() if reply.has_content() else []
    return next((record for record in records if len(record) > 0), None)


def weight_of(reply: Message, weight_key: str) -> float | None:
    try:
        return float(weight_and_metrics(reply.content, weight_key)[0])
    except FedstreamError:
        return None


def without_arrays(content: RecordDict) -> RecordDict:
    """Array records stay, empty.

    Flower cannot read a FitRes without one. And its server-side clipping fails on an empty record,
    but would pass over a missing one and leave the update unclipped.
    """
    return RecordDict(
        {name: ArrayRecord() if isinstance(r, ArrayRecord) else r for name, r in content.items()}
    )


def _array_bytes(reply: Message) -> int:
    records = reply.content.array_records.values() if reply.has_content() else []
    return sum(len(array.data) for record in records for array in record.values())


def arrays_of(content: RecordDict) -> dict[str, NDArray[Any]]:
    first, *others = content.array_records.values()
    if others:
        raise invalid(f"a reply must have one ArrayRecord, but has {1 + len(others)}")
    return {name: array.numpy() for name, array in first.items()}


def weight_and_metrics(content: RecordDict, weight_key: str) -> tuple[float, dict[str, object]]:
    if FIT_COUNT_RECORD in content.metric_records:
        weight_key = FIT_COUNT_KEY
    metrics = {k: v for record in content.metric_records.values() for k, v in record.items()}
    weight = metrics.pop(weight_key, None)
    if weight is None or isinstance(weight, list):
        raise invalid(f"the reply's metric {weight_key!r} must be a number, but is {weight}")
    return weight, dict(metrics)


def _not_finite(reply: Message) -> tuple[str, ...]:
    """The names of the metrics that the job will leave out."""
    if not reply.has_content():
        return ()
    fit_metrics: Mapping[str, object] = reply.content.config_records.get(FIT_METRICS_RECORD, {})
    return tuple(
        name
        for record in (*reply.content.metric_records.values(), fit_metrics)
        for name, value in record.items()
        for items in [value if isinstance(value, list) else [value]]
        if any(isinstance(item, float) and not math.isfinite(item) for item in items)
    )
