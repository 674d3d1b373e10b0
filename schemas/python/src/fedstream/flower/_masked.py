"""A node that has a policy. Nothing that its app returns or raises goes back through Flower."""

from collections.abc import Callable
from logging import ERROR

from flwr.app import ArrayRecord, ConfigRecord, Message, MessageType, MetricRecord, RecordDict
from flwr.common import log

from fedstream._checkpoint import Checkpoint
from fedstream._client import Client
from fedstream._connection import Connection
from fedstream._errors import FedstreamError, invalid
from fedstream._from_proto import config_of
from fedstream._ids import RoundId
from fedstream._keys import FilePath, SigningKey
from fedstream._secure.policy import Policy
from fedstream.flower import _instruction
from fedstream.flower._sender import note_sender
from fedstream.flower._ticket import Ticket
from fedstream.flower._upload import (
    FIT_COUNT_KEY,
    FIT_COUNT_RECORD,
    FIT_METRICS_RECORD,
    arrays_of,
    weight_and_metrics,
)

_DEFAULT_WEIGHT_KEY = "num-examples"
_FIT_STATUS_RECORD = "fitres.status"


def train_masked(
    connection: Connection,
    key: SigningKey | FilePath | None,
    policy: FilePath,
    ticket: Ticket,
    message: Message,
    call_app: Callable[[], Message],
) -> Message:
    """The reply names the site, and has nothing else. An error that it raises is safe to show."""
    if key is None:
        raise invalid("a node with a policy needs its key too: set fedstream-key-file")
    key = key if isinstance(key, SigningKey) else SigningKey.read(key)
    site = Policy.read(policy).site_of(key).client
    with Client(connection, site, key=key, policy=policy) as client:
        round = RoundId.checked(ticket.task, ticket.round)
        base, weight_key = _agree(client, round, message)
        try:
            content = _content_of(call_app())
            weight, metrics = _numbers_in(content, weight_key)
            model = arrays_of(content)
            client.send(round.task, round.number, model, weight=weight, metrics=metrics, base=base)
        except Exception:
            # Its words may quote a weight, a metric or a value.
            log(ERROR, "fedstream: this node sends no update for %s", round, exc_info=True)
            raise FedstreamError(
                "ABORTED", "training or masking has failed, and only the node's own log says why"
            ) from None
    reply = Message(_empty_fit() if FIT_COUNT_RECORD in content else RecordDict(), reply_to=message)
    note_sender(reply, site, None)
    return reply


def _agree(client: Client, round: RoundId, message: Message) -> tuple[Checkpoint, str]:
    """Holds the instruction to the round's Start. Gives the base, and the weight's key."""
    masking, content = client._masking, message.content
    assert masking is not None
    masking.check(round.task, client.client_id)
    is_plain = len(content) == 2 and len(content.array_records) == len(content.config_records) == 1
    if message.metadata.message_type != MessageType.TRAIN or not is_plain:
        raise invalid("a node with a policy takes only 'train', with one model and one config")
    [model], [config] = content.array_records.values(), content.config_records.values()
    base, state = _instruction.base_file(model), masking.ready_state(round)
    masking.join(state, base.sha256)
    start = state.open.start
    if config_of(start).get(_instruction.CONFIG_KEY) != _instruction.config_digest(config):
        raise invalid(f"the instruction has another config than {round} has for all its nodes")
    return base, start.weight_key or _DEFAULT_WEIGHT_KEY


def _content_of(reply: Message) -> RecordDict:
    if reply.has_error():
        raise invalid(f"the app has replied with an error: {reply.error.reason}")
    status = reply.content.config_records.get(_FIT_STATUS_RECORD)
    if status is not None and status["code"] != 0:
        raise invalid(f"the app has replied with an error: {status['message']!r}")
    return reply.content


def _numbers_in(content: RecordDict, weight_key: str) -> tuple[float, dict[str, object]]:
    """A FitRes may have text and flags among its metrics. Those stay at the node."""
    weight, metrics = weight_and_metrics(content, weight_key)
    for name, value in content.config_records.get(FIT_METRICS_RECORD, ConfigRecord()).items():
        if not isinstance(value, str | bytes | bool):
            metrics[name] = value
    return weight, metrics


def _empty_fit() -> RecordDict:
    """The least that Flower reads as a FitRes."""
    return RecordDict(
        {
            "fitres.parameters": ArrayRecord(),
            FIT_COUNT_RECORD: MetricRecord({FIT_COUNT_KEY: 0}),
            FIT_METRICS_RECORD: ConfigRecord(),
            _FIT_STATUS_RECORD: ConfigRecord({"code": 0, "message": ""}),
        }
    )
