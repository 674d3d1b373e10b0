"""A site's side of a round: sending an update, and waiting for what follows."""

import logging
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Literal, SupportsFloat, TypeVar

from fedstream import _files
from fedstream._checkpoint import Checkpoint, CurrentModel
from fedstream._connection import Connection
from fedstream._durations import Duration
from fedstream._errors import invalid
from fedstream._from_proto import open_round_of
from fedstream._ids import RoundId, checked_id, checked_task
from fedstream._keys import FilePath, SigningKey
from fedstream._login import is_url
from fedstream._outages import outlast
from fedstream._outcomes import Outcomes
from fedstream._reports import OpenRound
from fedstream._result import Result
from fedstream._secure.masker import NO_BASE
from fedstream._secure.masking import Masking
from fedstream._secure.policy import Policy
from fedstream._sender import Sender
from fedstream._sent import Sent
from fedstream._tasks import round_in
from fedstream._tensors import Model, tensors_of
from fedstream._transports import transport_for
from fedstream._turn import Site, Turn
from fedstream._turns import turns
from fedstream._upload import Base, Envelope

_M = TypeVar("_M", bound=Checkpoint | None)

_LOG = logging.getLogger("fedstream")


class Client:
    """Safe for many threads. Keep one for many rounds: it connects on first use and stays warm.

    A `timeout` replaces the connection's for one wait. `math.inf` waits for good.
    `key`, or the file that holds it, signs each update. Through a gateway the token names the
    client, so `client_id` may be left out. With a `policy` file, it masks all that it sends, and
    sends only to that policy's task.
    """

    def __init__(
        self,
        connection: Connection,
        client_id: str | None = None,
        *,
        key: SigningKey | FilePath | None = None,
        policy: FilePath | None = None,
    ) -> None:
        if client_id is None and not is_url(connection.bootstrap):
            raise invalid("a client needs an id, unless it has a gateway's token")
        self._given_id = "" if client_id is None else checked_id("the client id", client_id)
        self._key = key if key is None or isinstance(key, SigningKey) else SigningKey.read(key)
        self._transport = transport_for(connection)
        self._outcomes = Outcomes(self._transport, commands=None)
        self._masking = (
            None
            if policy is None
            else Masking(Policy.read(policy), self._key, self._transport, self._outcomes)
        )
        self._sender = Sender(self._transport, self._outcomes, self._key, self._masking)

    @cached_property
    def client_id(self) -> str:
        """The id that its updates carry. A gateway is asked for it once."""
        if (invited := self._transport.invitation()) is None:
            return self._given_id
        if self._given_id not in ("", invited.client):
            _LOG.warning(
                "fedstream: sending as client %r, which the token names, and not as %r",
                invited.client,
                self._given_id,
            )
        return invited.client

    def rounds(self, task: str, *, wait: Duration | None = None) -> Iterator[Turn]:
        """Gives a turn for each round that is open when the site is ready, until the task finishes.

        It waits out outages of any length. A task that has not started gets the connection's
        timeout to do so, or `wait`. Notes go to the logger `fedstream`, and so to stderr.
        """
        task, deadline = checked_task(task), self._transport.deadline(wait)
        id = outlast(lambda: self.client_id)
        if self._masking is not None:
            self._masking.check(task, id)
        site = Site(id, self._key, self._transport, self._outcomes, self._sender, self._masking)
        return turns(site, task, deadline)

    def send(
        self,
        task: str,
        round: int | Literal["current"],
        model: Model,
        *,
        weight: SupportsFloat | None = None,
        metrics: Mapping[str, object] | None = None,
        base: Base | None = None,
    ) -> Sent:
        """Sends NumPy arrays or a state dict, and returns once Kafka has all of it.

        The weight is 1 by default. Sending again is harmless: a client counts once.
        `base` is what the client trained from. The round `"current"`, of an asynchronous run, needs
        it as a version. Any other round compares digests. A metric that is NaN, infinite or None is
        left out, with a warning. Give the whole model even if the round has `compression`.

        With a policy it first waits for the round and its holders. `base` must then be the round's,
        or `"none"` if that has none, and defaults to the model that this client gave out last.
        """
        return self._send(task, round, _files.of_tensors(tensors_of(model)), weight, metrics, base)

    def send_bytes(
        self,
        task: str,
        round: int | Literal["current"],
        data: bytes | bytearray | memoryview,
        *,
        format: str | None = None,
        weight: SupportsFloat | None = None,
        metrics: Mapping[str, object] | None = None,
        base: Base | None = None,
    ) -> Sent:
        """Sends an update that is already encoded. `format` overrides the round's."""
        try:
            view = memoryview(data).cast("B")
        except TypeError:
            raise invalid(f"data must be contiguous bytes, not a {type(data).__name__}") from None
        return self._send(task, round, _files.of_bytes(view, format), weight, metrics, base)

    def next_round(
        self, task: str, after: int | None = None, *, timeout: Duration | None = None
    ) -> OpenRound:
        """Waits until the task has an open round, with a number above `after` if that is given."""
        floor = -1 if after is None else max(after, -1)
        state = self._outcomes.wait_for_state(
            checked_task(task),
            lambda state: round_in(state, "open") > floor,
            self._transport.deadline(timeout),
            f"task {task!r} has no open round" + ("" if after is None else f" after {after}"),
        )
        return open_round_of(state)

    def newest_model(self, task: str) -> Result | None:
        """None if no round of the task has completed. Does not wait."""
        newest = self._outcomes.newest_result(checked_task(task))
        return None if newest is None else self._handed_out(task, newest)

    def best_model(self, task: str) -> Result:
        """The result of the task's study that the sites have scored best so far."""
        return self._handed_out(task, self._outcomes.best_result(checked_task(task)))

    def current_model(self, task: str) -> CurrentModel | None:
        """What to train from: the base that the open round names, or else the newest result."""
        return self._handed_out(task, self._outcomes.current_model(checked_task(task)))

    def wait_for_model(self, task: str, round: int, *, timeout: Duration | None = None) -> Result:
        """Waits until that round has ended. Raises `RoundAborted` if it aborted."""
        id, deadline = RoundId.checked(task, round), self._transport.deadline(timeout)
        return self._handed_out(task, self._outcomes.result(id, deadline))

    def close(self) -> None:
        """Drops the connections. A later call opens new ones."""
        self._transport.close()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _send(
        self,
        task: str,
        round: int | Literal["current"],
        file: _files.UpdateFile,
        weight: SupportsFloat | None,
        metrics: Mapping[str, object] | None,
        base: Base | None,
    ) -> Sent:
        is_none = self._masking is not None and isinstance(base, str) and base == NO_BASE
        envelope = Envelope(task, round, self.client_id, weight, metrics, None if is_none else base)
        if is_none:
            envelope = envelope.with_base(NO_BASE)
        return self._sender.send(envelope, file, base if isinstance(base, Checkpoint) else None)

    def _handed_out(self, task: str, model: _M) -> _M:
        if self._masking is not None:
            self._masking.hand_out(task, model)
        return model
