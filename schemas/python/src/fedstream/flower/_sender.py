"""What the mod notes in a reply whose update went through a gateway.

There the token names the client, so the node's id does not lead to the update.
"""

from collections.abc import Mapping

from flwr.app import ConfigRecord, Message, RecordDict

from fedstream._errors import FedstreamError
from fedstream.flower._ticket import without_ticket
from fedstream.flower._upload import FIT_METRICS_RECORD, model_in

_RECORD = "fedstream"
_CLIENT, _WEIGHT = "fedstream.client", "fedstream.weight"


def note_sender(reply: Message, client: str, weight: float | None) -> None:
    """Of a FitRes, only the metrics reach the strategy."""
    records = reply.content.config_records
    name = FIT_METRICS_RECORD if FIT_METRICS_RECORD in records else _RECORD
    note: dict[str, str | float] = {_CLIENT: client}
    if weight is not None:
        note[_WEIGHT] = weight
    reply.content[name] = ConfigRecord({**records.get(name, {}), **note})


def client_of(reply: Message, node: str) -> str:
    return str(_note_in(reply).get(_CLIENT, node))


def sent_weight(reply: Message) -> object:
    """None if the reply has no note of it."""
    return _note_in(reply).get(_WEIGHT)


def without_note(content: RecordDict) -> RecordDict:
    return RecordDict(
        {
            name: ConfigRecord(without_ticket(r)) if isinstance(r, ConfigRecord) else r
            for name, r in content.items()
            if name != _RECORD
        }
    )


def by_client(by_node: Mapping[str, Message]) -> dict[str, Message]:
    """In the same order."""
    nodes: dict[str, str] = {}
    for node, reply in by_node.items():
        client = client_of(reply, node)
        if client != node and model_in(reply):  # To forward it would let a node speak for anyone.
            raise FedstreamError(
                "FAILED_PRECONDITION",
                f"node {node} has sent its update as client {client!r}, "
                "so its reply must hold no arrays",
            )
        if nodes.setdefault(client, node) != node:
            raise FedstreamError(
                "FAILED_PRECONDITION",
                f"nodes {nodes[client]} and {node} both send as client {client!r}, "
                "which counts once: give each node a token of its own",
            )
    return {client: by_node[node] for client, node in nodes.items()}


def _note_in(reply: Message) -> Mapping[str, object]:
    records = reply.content.config_records.values() if reply.has_content() else []
    return next((record for record in records if _CLIENT in record), {})
