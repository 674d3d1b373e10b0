"""Masks all that a client with a policy sends. Whatever stands in the way, nothing goes plain."""

import json
from collections.abc import Callable, Sequence
from functools import partial

from fedstream._checkpoint import Checkpoint
from fedstream._errors import FedstreamError, invalid
from fedstream._files import UpdateFile
from fedstream._ids import RoundId
from fedstream._keys import SigningKey
from fedstream._outages import Patience
from fedstream._outcomes import Outcomes
from fedstream._protos import Proto
from fedstream._secure import notes, readiness
from fedstream._secure.masker import NO_BASE, Masked, Masker
from fedstream._secure.policy import Policy
from fedstream._secure.seals import Seals
from fedstream._tasks import base_of, round_in
from fedstream._tensors import Tensor
from fedstream._transport import Transport
from fedstream._upload import Envelope, Upload


class Masking:
    """Safe for many threads."""

    def __init__(
        self, policy: Policy, key: SigningKey | None, transport: Transport, outcomes: Outcomes
    ) -> None:
        if key is None:
            raise invalid("a site with a policy needs its key too")
        Seals()  # A library that is too old shows before the site trains.
        self.policy = policy
        self._owner: str = policy.site_of(key).client
        self._key = key
        self._transport = transport
        self._outcomes = outcomes
        self._folder = notes.state_folder(transport.connection.journal)
        self._handed_out: str | None = None

    def check(self, task: str, client: str) -> None:
        """All that needs no round."""
        if task != self.policy.task:
            raise invalid(
                f"the policy is for task {self.policy.task!r}, so nothing is sent to {task!r}"
            )
        if client != self._owner:
            raise invalid(
                f"in the policy this key is that of site {self._owner!r}, and not of {client!r}"
            )

    def hand_out(self, task: str, model: Checkpoint | None) -> None:
        """Remembers what the site may be training from."""
        if task == self.policy.task:
            self._handed_out = NO_BASE if model is None else model.sha256

    def ready_state(self, round: RoundId) -> Proto:
        """Waits for the round, its offers and its base."""
        seen: list[Proto] = []

        def is_due(state: Proto) -> bool:
            seen[:] = [state]
            is_open = round_in(state, "open") == round.number
            is_decided = is_open and readiness.is_decided(state, self.policy)
            return is_decided or readiness.is_over(state, round.number)

        deadline = self._transport.deadline()
        if (state := self._transport.wait_for_state(round.task, is_due, deadline)) is None:
            raise deadline.missed(f"nothing is sent, since {readiness.holdup(seen[0], round)}")
        if readiness.is_over(state, round.number):
            raise FedstreamError("ABORTED", f"{round} is closed, so nothing is sent")
        return state

    def join(self, state: Proto, trained_from: str | None = None) -> Masker:
        """Checks the open round's offers, and notes it on disk."""
        base = base_of(state) or NO_BASE
        masker = Masker(self.policy, self._key, state.open, base, self._folder)
        if trained_from not in (None, base):
            raise FedstreamError(
                "FAILED_PRECONDITION",
                f"nothing is sent, since the site starts from {trained_from!r}, "
                f"and the base of round {state.open.round} is {base!r}",
            )
        return masker

    def update(
        self,
        envelope: Envelope,
        file: UpdateFile,
        held: Checkpoint | None,
        state: Proto | None,
        patience: Patience,
    ) -> Upload:
        """A turn gives its `state`. Without one, this waits for the round to be ready."""
        self.check(envelope.task, envelope.client)
        if envelope.round is None:
            raise invalid("a secure task is never asynchronous, so name the round")
        model = _tensors_in(file)
        named, handed_out = envelope.headers.get("base"), self._handed_out
        is_unnamed = state is None and named is None
        state = self.ready_state(RoundId(envelope.task, envelope.round)) if state is None else state
        masker = self.join(state, named)
        if is_unnamed and handed_out not in (None, masker.base):
            raise FedstreamError(
                "FAILED_PRECONDITION",
                f"nothing is sent, since the model that this client gave out last is not the base "
                f"of {envelope}: pass base= to say what the site has trained from",
            )

        def base() -> Sequence[Tensor] | None:
            if masker.base == NO_BASE:
                return None
            # It has been hashed, and a copy that was trained in place is passed over.
            return patience(partial(self._outcomes.base_in, state, held))._tensors()

        return self._upload(envelope, masker, partial(masker.update, model, base))

    def score(self, envelope: Envelope, state: Proto) -> Upload:
        self.check(envelope.task, envelope.client)
        masker = self.join(state)
        return self._upload(envelope, masker, masker.score)

    def _upload(
        self, envelope: Envelope, masker: Masker, mask: Callable[[float, dict[str, object]], Masked]
    ) -> Upload:
        given = json.loads(envelope.headers.get("metrics", "{}"))
        # A score spells out NaN, which has no place in a tally.
        metrics = {name: value for name, value in given.items() if not isinstance(value, str)}
        masked = mask(float(envelope.headers.get("weight", 1)), metrics)
        return Upload(
            envelope.masked(masker.base, masked.header),
            lambda: [masked.values],
            None,
            self._key,
            measured=(masked.sha256, len(masked.values)),
        )


def _tensors_in(file: UpdateFile) -> Sequence[Tensor]:
    try:
        return file.tensors()
    except FedstreamError as error:
        raise invalid(f"the update cannot be masked, since {error.message}") from error
