"""A site's side of one secure round. It trusts nothing that the job has published."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Final

import numpy as np

from fedstream import _protos
from fedstream._errors import FedstreamError, invalid
from fedstream._ids import RoundId
from fedstream._keys import SigningKey
from fedstream._packing import unpacked
from fedstream._protos import Proto
from fedstream._secure import notes
from fedstream._secure.digests import digest_of, digest_of_start
from fedstream._secure.encoder import Encoder
from fedstream._secure.fixed_point import WORD
from fedstream._secure.masks import Masks
from fedstream._secure.messages import Messages
from fedstream._secure.policy import Policy
from fedstream._secure.seals import Seals
from fedstream._secure.sources import BaseTensors, sources_of
from fedstream._secure.tallies import checked_metrics, tally_of
from fedstream._tensors import Tensor

NO_BASE: Final = "none"


@dataclass(frozen=True)
class Masked:
    """A record's content, the digest of that, and its `secure` header."""

    values: memoryview
    sha256: str
    header: str


class Masker:
    """Safe for many threads. Each call draws new seeds."""

    def __init__(
        self, policy: Policy, key: SigningKey, open: Proto, base: str, state_folder: Path
    ) -> None:
        """Checks the offers of that OpenRound, and notes it. Raises if the site may not join."""
        round = RoundId(policy.task, open.round)
        if not policy.governs(open.start):
            has_one = open.start.resolved.policy_sha256
            how = "under another policy than this one" if has_one else "without a policy"
            raise FedstreamError(
                "FAILED_PRECONDITION", f"{round} was started {how}, so nothing is sent"
            )
        self.base = base
        self._policy = policy
        self._key = key
        self._site = policy.site_of(key)
        self._start = start = unpacked(open.start)
        self._is_noisy = start.privacy.noise_multiplier > 0
        self._messages = Messages(policy, round.number, digest_of_start(start))
        self._offers = self._messages.offers_in(open.secure.offers)
        self._offers_digest = digest_of([offer.message for offer in open.secure.offers])
        self._seals = Seals()
        digests = self._messages.start, self._offers_digest, base
        notes.note(state_folder, key.public_key, round, *digests)

    def update(
        self,
        model: Sequence[Tensor],
        base: BaseTensors,
        weight: float,
        metrics: Mapping[str, object],
    ) -> Masked:
        """`base` gives the tensors of the model with the base's digest."""
        start, point = self._start, self._policy.fixed_point
        is_unweighted = self._is_noisy or all(t.summed for t in start.tensors if not t.same_as)
        self._check_weight(weight, is_unused=is_unweighted)
        numbers = checked_metrics(self._policy.content.metrics, metrics)
        units = point.units(1 if is_unweighted else weight)
        encoder = Encoder(start, point, sources_of(start, model, base))
        masks, digest = Masks(len(self._offers)), hashlib.sha256()
        ticket = self._ticket(masks, units, units, {} if self._is_noisy else numbers)
        values = np.empty(encoder.words, WORD)
        for words in encoder.encode(units, values):
            masks.subtract_from(words)
            digest.update(words.data)
        ticket.values = digest.hexdigest()
        return Masked(values.view(np.uint8).data, ticket.values, self._sealed(ticket, masks))

    def score(self, weight: float, metrics: Mapping[str, object]) -> Masked:
        self._check_weight(weight, is_unused=not metrics)
        numbers = checked_metrics(self._policy.content.metrics, metrics)
        shown = {} if self._is_noisy and not self._start.publish_metrics else numbers
        masks = Masks(len(self._offers))
        # No weight of its own, which would give away a lone scorer's among empty scores.
        ticket = self._ticket(masks, 0, self._policy.fixed_point.units(weight), shown)
        ticket.score, ticket.values = True, digest_of(b"")
        return Masked(memoryview(b""), ticket.values, self._sealed(ticket, masks))

    def _check_weight(self, weight: float, *, is_unused: bool) -> None:
        if not (0 < weight <= self._site.max_weight or (is_unused and weight == 1)):
            raise invalid(
                f"the weight is {weight}, but must be above 0, and the policy's maxWeight for "
                f"this site is {self._site.max_weight}"
            )

    def _ticket(
        self, masks: Masks, units: int, metric_units: int, metrics: Mapping[str, float]
    ) -> Proto:
        listed = self._policy.content.metrics
        tally = tally_of(listed, units, metric_units, metrics)
        masks.subtract_from(tally)
        ticket = _protos.empty("Ticket")
        ticket.offers, ticket.base = self._offers_digest, self.base
        ticket.tally.extend(tally.view("<u8").tolist())
        ticket.reports.extend(name in metrics for name in listed)
        return ticket

    def _sealed(self, ticket: Proto, masks: Masks) -> str:
        site, kind = self._site.client, "score" if ticket.score else "update"
        for (holder, offer), seed in zip(self._offers.items(), masks.seeds, strict=True):
            key = offer.scores_key if ticket.score else offer.updates_key
            seal = self._seals.seal(key, self._messages.seal_info(kind, site, holder), seed)
            if seal is None:
                raise invalid(f"holder {holder!r} has offered a key that hides nothing")
            ticket.seals.append(seal)
        return self._messages.header(ticket, site, self._key)
