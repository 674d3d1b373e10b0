"""Sends a site's updates, masked under a policy, or compressed where their round asks for that.

Whatever stands in the way of compression, an update goes as it is: it counts all the same, or else
the job names its fault.
"""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from fedstream import _change_encoder, _files
from fedstream._carried import CarriedChanges
from fedstream._checkpoint import Checkpoint
from fedstream._errors import FedstreamError, invalid, printable
from fedstream._files import UpdateFile
from fedstream._journal import name_of
from fedstream._keys import SigningKey
from fedstream._outages import Patience
from fedstream._outcomes import Outcomes
from fedstream._packing import unpacked
from fedstream._protos import Proto
from fedstream._secure.masking import Masking
from fedstream._secure.readiness import refuse_if_secure
from fedstream._sent import Sent
from fedstream._tasks import base_of, is_settled, round_in
from fedstream._transport import Transport
from fedstream._upload import Envelope, Upload

_LOG = logging.getLogger("fedstream")
_PLAIN_SECONDS = 1.0  # Spares a sender of many updates a look at the task for each.


@dataclass(frozen=True)
class _Prepared:
    upload: Upload
    delivered: Callable[[Sent], None] = lambda _: None


class Sender:
    """Safe for many threads."""

    def __init__(
        self,
        transport: Transport,
        outcomes: Outcomes,
        key: SigningKey | None,
        masking: Masking | None,
    ) -> None:
        self._transport = transport
        self._outcomes = outcomes
        self._key = key
        self._masking = masking
        self._plain_until: dict[tuple[str, int | None], float] = {}
        self._carried: dict[str, tuple[str, CarriedChanges]] = {}

    def send(
        self,
        envelope: Envelope,
        file: UpdateFile,
        held: Checkpoint | None,
        state: Proto | None = None,
        patience: Patience = lambda call: call(),
    ) -> Sent:
        """`held` is a model that may be the base. `state` spares a look at the task."""
        if self._masking is not None:
            masked = self._masking.update(envelope, file, held, state, patience)
            return patience(partial(Sent, self._transport, masked))
        if state is None:
            state = self._look_up(envelope)
        prepared = None
        is_reply = file.format == "flower"  # It holds more than tensors.
        if state is not None and not is_reply and _asks_for_compression(state, envelope):
            try:
                prepared = self._compress(envelope, file, held, state, patience)
            except FedstreamError as error:
                why = printable(error.message)
                _LOG.warning("fedstream: the update for %s goes uncompressed: %s", envelope, why)
        prepared = prepared or _Prepared(Upload(envelope, file.content, file.format, self._key))
        sent = patience(partial(Sent, self._transport, prepared.upload))
        prepared.delivered(sent)
        return sent

    def _look_up(self, envelope: Envelope) -> Proto | None:
        round = envelope.task, envelope.round
        if time.monotonic() < self._plain_until.get(round, 0):
            return None
        try:
            state = self._transport.state_if_readable(envelope.task)
        except FedstreamError as error:
            if error.code in ("UNAVAILABLE", "UNAUTHENTICATED"):  # Sending would fail alike.
                raise
            state = None
        if state is not None:
            refuse_if_secure(state)
        if state is None or not _asks_for_compression(state, envelope):
            now = time.monotonic()
            fresh = {key: end for key, end in self._plain_until.items() if end > now}
            self._plain_until = fresh | {round: now + _PLAIN_SECONDS}
        return state

    def _compress(
        self,
        envelope: Envelope,
        file: UpdateFile,
        held: Checkpoint | None,
        state: Proto,
        patience: Patience,
    ) -> _Prepared:
        start, model = unpacked(state.open.start), file.tensors()
        if _files.format_for(tensor.spec for tensor in model) != "safetensors":
            raise invalid("safetensors does not hold its dtypes")
        if not (start.deltas or start.base.strip() or (is_settled(state) and base_of(state))):
            raise invalid("the round starts from a result that is not there yet")
        base = None
        if not start.deltas and (sha256 := base_of(state)) is not None:
            if envelope.headers.get("base", sha256) != sha256:
                raise invalid("it was not trained from the round's base")
            base = patience(partial(self._outcomes.base_in, state, held))._tensors()
            envelope = envelope.with_base(sha256)
        # An asynchronous site counts once for each version that it trains from.
        round = int(envelope.headers["base"]) + 1 if envelope.round is None else envelope.round
        # After an abort the site trains the same change again, so that round's rest is void.
        is_in_step = is_settled(state) and not start.HasField("async")
        since = round_in(state, "newest_result") + 1 if is_in_step else round
        carried = rest = None
        if start.compression.HasField("top_k"):
            carried = patience(partial(self._carried_by, envelope.client, state, start))
            rest = carried.before(since)
        content = _files.of_tensors(_change_encoder.encode(start, model, base, rest)).content
        upload = Upload(envelope, content, "safetensors", self._key)
        if carried is None or rest is None:
            return _Prepared(upload)
        return _Prepared(upload, partial(carried.keep, round, since, rest))

    def _carried_by(self, client: str, state: Proto, start: Proto) -> CarriedChanges:
        """The name covers the cluster, so that no change goes to another consortium."""
        deletion = state.deleted_through_round if state.HasField("deleted_through_round") else -1
        site = [self._transport.cluster_id(), state.task, str(deletion), client]
        name = name_of(
            [*site, *(f"{t.name}{list(t.shape)}" for t in start.tensors if t.compressed)]
        )
        known = self._carried.get(state.task)
        if known is None or known[0] != name:
            journal = self._transport.connection.journal
            folder = None if journal is None else Path(journal)
            known = name, CarriedChanges(folder, name, _change_encoder.compressed_elements(start))
            self._carried[state.task] = known
        return known[1]


def _asks_for_compression(state: Proto, envelope: Envelope) -> bool:
    return state.open.start.HasField("compression") and envelope.round in (None, state.open.round)
