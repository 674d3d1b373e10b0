"""The node's side: a mod that sends updates to Kafka in place of the SuperLink."""

from collections.abc import Callable
from functools import partial
from logging import WARNING

from flwr import clientapp
from flwr.app import ConfigRecord, Context, Error, Message, RecordDict
from flwr.client import ClientFnExt
from flwr.common import log
from flwr.common.constant import ErrorCode

from fedstream._connection import Connection
from fedstream._errors import FedstreamError, invalid
from fedstream._keys import FilePath, SigningKey
from fedstream._login import is_url
from fedstream._secure.readiness import NeedsPolicy
from fedstream.flower._masked import train_masked
from fedstream.flower._sender import note_sender
from fedstream.flower._settings import NODE_DEFAULTS, Settings
from fedstream.flower._ticket import Ticket, without_ticket
from fedstream.flower._upload import upload, weight_of, without_arrays

# Flower has moved its own name for this between releases.
Mod = Callable[[Message, Context, Callable[[Message, Context], Message]], Message]


class FedstreamMod:
    """Sends each training reply to fedstream, and passes it on without its arrays.

    List it first among the mods, so that it sees the update after any clipping or noise.

    Without a `connection`, the node config and the environment give one, and where they are silent
    the strategy's brokers are used. If sending fails, the arrays stay in the reply for the
    ServerApp to forward. With `fallback=False` the reply becomes an error, and so it does if
    either side uses a gateway. `key`, or else the setting `key-file`, signs the updates.

    With `policy`, or else the setting `policy-file`, updates are masked, and nothing of the app's
    replies goes through Flower. Any message but a secure round's instruction gets an error.
    """

    def __init__(
        self,
        connection: Connection | None = None,
        *,
        fallback: bool = True,
        key: SigningKey | FilePath | None = None,
        policy: FilePath | None = None,
    ) -> None:
        self._key = key
        self._policy = policy
        self._connection = connection
        self._fallback = fallback

    def __call__(
        self, message: Message, context: Context, call_next: Callable[[Message, Context], Message]
    ) -> Message:
        settings = Settings(context.node_config)
        ticket = _take_ticket(message)
        policy = settings.text("policy-file") if self._policy is None else self._policy
        if policy is not None:
            call_app = partial(call_next, message, context)
            return self._masked(settings, policy, ticket, message, call_app)
        if ticket is not None and ticket.secure:
            return _refusal(message, NeedsPolicy.of(ticket.task))
        reply = call_next(message, context)
        if ticket is None or reply.has_error():
            return reply
        own = self._connection.bootstrap if self._connection else settings.text("url") or ""
        try:
            key = self._key or settings.text("key-file")
            connection = self._connection or _connection_for(settings, ticket)
            client = upload(connection, ticket, str(message.metadata.dst_node_id), reply, key)
        except NeedsPolicy as error:
            return _refusal(message, error)
        except FedstreamError as error:
            # A server on a gateway cannot forward. And what a node sent with its token may count
            # after all, and would count again under the node's id.
            if not self._fallback or is_url(ticket.bootstrap) or is_url(own):
                return _refusal(message, error)
            log(WARNING, "The update goes through the ServerApp, since this node %s", _why(error))
            return reply
        reply.content = without_arrays(reply.content)
        if is_url(connection.bootstrap):
            note_sender(reply, client, weight_of(reply, ticket.weight_key))
        return reply

    def _masked(
        self,
        settings: Settings,
        policy: FilePath,
        ticket: Ticket | None,
        message: Message,
        call_app: Callable[[], Message],
    ) -> Message:
        try:
            if ticket is None:
                raise invalid(
                    "this node has a policy, so it answers only the training instructions of a "
                    "fedstream strategy that has it too"
                )
            key = self._key or settings.text("key-file")
            connection = self._connection or _connection_for(settings, ticket)
            return train_masked(connection, key, policy, ticket, message, call_app)
        except FedstreamError as error:
            log(WARNING, "This node %s", _why(error))
            return _refusal(message, error)


fedstream_mod = FedstreamMod()


class ClientApp(clientapp.ClientApp):
    """Flower's ClientApp, with the mod outermost. A `FedstreamMod` in `mods` replaces it."""

    def __init__(self, client_fn: ClientFnExt | None = None, mods: list[Mod] | None = None) -> None:
        own = next((mod for mod in mods or [] if isinstance(mod, FedstreamMod)), fedstream_mod)
        super().__init__(client_fn, [own, *(mod for mod in mods or [] if mod is not own)])


def _why(error: FedstreamError) -> str:
    return f"cannot send the update to fedstream: {error}"


def _refusal(message: Message, error: FedstreamError) -> Message:
    return Message(Error(ErrorCode.MOD_FAILED_PRECONDITION, _why(error)), reply_to=message)


def _connection_for(settings: Settings, ticket: Ticket) -> Connection:
    """A gateway that the server names is never used, since it would be shown the node's token."""
    if not is_url(ticket.bootstrap):
        return settings.connection(Connection(ticket.bootstrap, ticket.prefix))
    if not (settings.text("url") or settings.text("bootstrap")):
        raise invalid("the server uses a gateway, so set fedstream-url and a token on this node")
    return settings.connection(NODE_DEFAULTS)


def _take_ticket(message: Message) -> Ticket | None:
    """The app then sees the config that it would see without fedstream."""
    for name, config in message.content.config_records.items():
        if (ticket := Ticket.from_config(config)) is not None:
            # A copy, since the instructions of a round may share their content.
            records = {**message.content, name: ConfigRecord(without_ticket(config))}
            message.content = RecordDict(records)
            return ticket
    return None
