"""A site's part in one round."""

import hashlib
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, SupportsFloat

from fedstream import _files
from fedstream._checkpoint import CurrentModel
from fedstream._durations import Duration
from fedstream._errors import FedstreamError, Rejected, invalid, printable
from fedstream._from_proto import config_of, receipt_of
from fedstream._ids import RoundId
from fedstream._keys import SigningKey
from fedstream._outages import is_silence, outlast
from fedstream._outcomes import Outcomes
from fedstream._protos import Proto
from fedstream._reports import Receipt
from fedstream._secure.masking import Masking
from fedstream._sender import Sender
from fedstream._sent import Sent
from fedstream._tasks import base_of, is_uploaded, round_in
from fedstream._tensors import Model, tensors_of
from fedstream._transport import Transport
from fedstream._upload import Envelope, Upload

_LOG = logging.getLogger("fedstream")
# INCOMPLETE is an update that was on its way when the round closed.
_HARMLESS = ("LATE", "INCOMPLETE", "DUPLICATE")


@dataclass(frozen=True)
class Site:
    """Who takes the turns, and how it reaches the job."""

    id: str
    key: SigningKey | None
    transport: Transport
    outcomes: Outcomes
    sender: Sender
    masking: Masking | None


class Turn:
    """Comes from `Client.rounds`, and is for one thread. Each call waits out outages.

    `trains` is False if the round takes only scores, or has drawn other sites.
    """

    def __init__(self, site: Site, state: Proto) -> None:
        start = state.open.start
        self.task: str = state.task
        self.number: int = state.open.round
        self.config: dict[str, Any] = config_of(start)
        self.trains: bool = not start.resolved.scores_only and _is_drawn(start, site.id)
        self._site = site
        self._state = state
        self._id = RoundId(self.task, self.number)
        self._hides_metrics = start.privacy.noise_multiplier > 0 and not start.publish_metrics
        self._owes_score = start.resolved.scores_only
        # A round that sends only rejections is silent about what it accepts.
        self._patience = 0 if start.receipts.strip().lower() == "rejections" else None
        self._unjudged: Sent | None = None

    @cached_property
    def model(self) -> CurrentModel | None:
        """This round's base, even if the task has moved on. None if it has no model yet."""
        model = outlast(lambda: self._site.outcomes.model_in(self._state))
        if self._site.masking is not None:
            self._site.masking.hand_out(self.task, model)
        return model

    def score(
        self, metrics: Mapping[str, object], weight: SupportsFloat | None = None
    ) -> Receipt | None:
        """Reports how good `model` is. Call it before `send`, which may close the round.

        Gives None if the job has not judged the score in time, or if noise keeps it at the site.
        """
        if not isinstance(metrics, Mapping):
            raise invalid(f"a score is a dict, as in {{'accuracy': 0.9}}, but is {metrics!r:.200}")
        site = self._site
        if self._hides_metrics:
            if not self._owes_score:
                return None
            metrics, weight = {}, None
        base = base_of(self._state)
        envelope = Envelope(self.task, self.number, site.id, weight, metrics, base, is_score=True)
        if site.masking is None:
            score = Upload(envelope, tuple, None, site.key)
        else:
            score = site.masking.score(envelope, self._state)
        receipt = outlast(
            lambda: site.transport.score(score, site.transport.deadline(self._patience))
        )
        self._owes_score = False
        return self._judged("score", None if receipt is None else receipt_of(receipt))

    def send(
        self,
        model: Model,
        weight: SupportsFloat | None = None,
        metrics: Mapping[str, object] | None = None,
    ) -> Receipt | None:
        """Sends the trained model, or its change if the Start has `deltas`.

        Gives None if the job has not judged it in time. An update that is late or repeated gets a
        note. Any other rejection raises `Rejected`.
        """
        site, base = self._site, base_of(self._state)
        file = _files.of_tensors(tensors_of(model))
        shown = None if self._hides_metrics else metrics
        envelope = Envelope(self.task, self.number, site.id, weight, shown, base)
        held = vars(self).get("model")  # Only if it has been fetched.
        self._unjudged = site.sender.send(envelope, file, held, self._state, outlast)
        return self._judged("update", self._receipt(self._patience))

    def __repr__(self) -> str:
        return f"Turn(task={self.task!r}, number={self.number}, trains={self.trains})"

    def _begin(self) -> bool:
        """False if the round has closed, and its model is out of reach.

        A gateway soon stops serving an uploaded base once its round has closed, so that one cannot
        wait until it is asked for.
        """
        transport = self._site.transport
        if is_uploaded(self._state) and transport.invitation() is not None:
            try:
                _ = self.model
            except FedstreamError:
                return round_in(outlast(partial(transport.state, self.task)), "open") == self.number
        return True

    def _end(self) -> None:
        """A round that takes only scores waits for this site's."""
        if self._owes_score:
            self.score({})

    def _leave(self) -> None:
        """Sends nothing, since a site that has crashed should get to score once it is back."""
        if self._owes_score:
            _LOG.warning(
                "fedstream: %s waits for this site's score, and the loop has ended without one: "
                "run it again, and to its end",
                self._id,
            )

    def _check_late_verdict(self) -> None:
        """Raises for an update that was rejected after `send` had returned."""
        if (receipt := self._receipt(0)) is not None:
            self._judged("update", receipt)

    def _receipt(self, timeout: Duration | None) -> Receipt | None:
        if self._unjudged is None:
            return None
        try:
            receipt = outlast(partial(self._unjudged.receipt, timeout=timeout))
        except FedstreamError as error:
            if is_silence(error):
                return None
            if error.code != "NOT_FOUND":  # A gateway forgets an upload after a day.
                raise
            receipt = None
        self._unjudged = None
        return receipt

    def _judged(self, what: str, receipt: Receipt | None) -> Receipt | None:
        subject = f"the {what} for {self._id}"
        if receipt is None:
            if self._patience is None:
                _LOG.warning("fedstream: Kafka has %s, and the job has yet to judge it", subject)
        elif not receipt.accepted:
            verdict = f"{subject} does not count ({receipt.cause}): {receipt.message}"
            if receipt.cause not in _HARMLESS:
                raise Rejected(receipt.code, verdict, receipt)
            _LOG.warning("fedstream: %s", printable(verdict))
        elif receipt.message and what == "score":
            _LOG.warning("fedstream: %s counts, but: %s", subject, printable(receipt.message))
        return receipt


def _is_drawn(start: Proto, client: str) -> bool:
    draw = start.resolved.draw
    rank = hashlib.sha256(f"{draw.seed}/{client}".encode()).hexdigest()
    return not draw.bound or bool(rank <= draw.bound)
