"""A policy that has been checked, in the one form that its digest is taken over."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Sized
from pathlib import Path

from fedstream._errors import FedstreamError, invalid
from fedstream._ids import checked_id
from fedstream._keys import FilePath, SigningKey
from fedstream._protos import Proto
from fedstream._secure import policy_json, public_keys
from fedstream._secure.digests import digest_of
from fedstream._secure.fixed_point import FixedPoint

_MAX_FILE_BYTES = 1 << 20
_MIN_MEMBERS, _MAX_SITES = 3, 1_000
_MIN_HOLDERS, _MAX_HOLDERS = 2, 8
_MAX_METRICS = 32
_DEFAULT_BOUND = 1024


class Policy:
    def __init__(self, content: Proto) -> None:
        """Takes the message over, and settles its form."""
        _check_counts(content)
        if not content.HasField("bound"):
            content.bound = _DEFAULT_BOUND
        for name in content.metrics:
            checked_id("the name of a metric", name)
        _check_distinct("the metric", content.metrics)
        content.metrics.sort(key=str.encode)
        _settle("holder", content.holders)
        _settle("site", content.roster)
        self.content = content
        self.task: str = checked_id("its task", content.task)
        self.fixed_point = FixedPoint.of(content)
        self.digest = digest_of(content)

    @classmethod
    def read(cls, path: FilePath) -> "Policy":
        if not isinstance(path, str | os.PathLike):
            raise invalid(f"the policy must be a file's path, but is a {type(path).__name__}")
        subject = f"the policy file {os.fspath(path)!r:.500}"
        try:
            with Path(path).open("rb") as file:
                data = file.read(_MAX_FILE_BYTES + 1)
        except OSError as error:
            raise invalid(f"{subject} cannot be read: {error.strerror}") from None
        try:
            if len(data) > _MAX_FILE_BYTES:
                raise invalid(f"it has more than {_MAX_FILE_BYTES} bytes")
            return cls(policy_json.parse(data))
        except FedstreamError as error:
            raise invalid(f"{subject}: {error.message}") from None

    def site_of(self, key: SigningKey) -> Proto:
        """The roster's entry."""
        public = key.public_key
        for site in self.content.roster:
            if site.public_key == public:
                return site
        raise invalid(f"no site of the policy has this key, whose public half is {public}")

    def governs(self, start: Proto) -> bool:
        return bool(start.resolved.policy_sha256 == self.digest)


def _check_counts(content: Proto) -> None:
    _check_count("holders", content.holders, _MIN_HOLDERS, _MAX_HOLDERS)
    _check_count("sites on its roster", content.roster, _MIN_MEMBERS, _MAX_SITES)
    _check_count("metrics", content.metrics, 0, _MAX_METRICS)
    if not _MIN_MEMBERS <= content.min_members <= len(content.roster):
        raise invalid(
            f"minMembers must be from {_MIN_MEMBERS} to the {len(content.roster)} sites of the "
            f"roster, but is {content.min_members}"
        )


def _check_count(what: str, things: Sized, least: int, most: int) -> None:
    if not least <= len(things) <= most:
        raise invalid(f"a policy has {least} to {most} {what}, and this has {len(things)}")


def _settle(role: str, parties: Proto) -> None:
    for number, party in enumerate(parties, 1):
        checked_id(f"the client of {role} {number}", party.client)
        try:
            party.public_key = public_keys.hex_of(party.public_key)
            if role == "holder":
                party.ClearField("max_weight")
            elif not 0 < party.max_weight < math.inf:
                raise invalid("it needs a maxWeight, finite and above 0")
        except FedstreamError as error:
            raise invalid(f"{role} {party.client!r}: {error.message}") from None
    _check_distinct(f"the {role}", (party.client for party in parties))
    # Or else one party would count as two.
    _check_distinct(f"a {role}'s publicKey", (party.public_key for party in parties))
    parties.sort(key=lambda party: party.client.encode())


def _check_distinct(what: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise invalid(f"{what} {name!r} is given twice")
