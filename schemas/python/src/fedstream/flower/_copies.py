"""Carries nodes' updates over to another round.

The job cannot take an update out of a round. So where server code drops a reply, or changes its
weight, after the mod has sent the update, the round runs again with copies of those that count.
"""

from collections.abc import Mapping
from contextlib import closing

from fedstream._connection import Connection
from fedstream._ids import RoundId
from fedstream._outcomes import Outcomes
from fedstream._record import Record
from fedstream._transports import transport_for

_BATCH_BYTES = 16 << 20


def copy_updates(
    connection: Connection, ended: RoundId, target: int, weights: Mapping[str, float | None]
) -> None:
    """Copies the updates of the nodes in `weights`. None keeps an update's own weight."""
    by_key = {node.encode(): weight for node, weight in weights.items()}
    wanted = {"task": ended.task, "round": str(ended.number)}
    batch: list[Record] = []
    size = 0

    def copy(record: Record) -> None:
        nonlocal size
        if record.key in by_key and wanted.items() <= record.headers.items():
            headers = {**record.headers, "round": str(target)}
            headers.pop("signature", None)  # It names the other round.
            if (weight := by_key[record.key]) is not None:
                headers["weight"] = repr(weight)
            batch.append(Record(record.key, record.value, headers))
            size += len(record.value)
        if size >= _BATCH_BYTES:
            broker.write("updates", batch)
            batch.clear()
            size = 0

    with closing(transport_for(connection)) as transport:
        broker = transport.broker()
        lanes = Outcomes(transport, None).manifest(ended, transport.deadline()).lanes
        broker.scan("updates", {lane.partition: lane.first_offset for lane in lanes}, copy)
        broker.write("updates", batch)
