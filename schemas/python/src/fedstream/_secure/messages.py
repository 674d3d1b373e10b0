"""Checks the holders' offers for one round, and signs a site's tickets."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from google.protobuf.message import DecodeError

from fedstream import _protos
from fedstream._errors import invalid
from fedstream._keys import SigningKey
from fedstream._protos import Proto
from fedstream._secure.digests import content_of
from fedstream._secure.policy import Policy

_PURPOSE = b"fedstream-secure-1"
_OFFERED_KEY_BYTES = 32


@dataclass(frozen=True)
class Messages:
    """`start` is the digest of the round's Start."""

    policy: Policy
    round: int
    start: str

    def offers_in(self, signed: Sequence[Proto]) -> dict[str, Proto]:
        """By holder, in the policy's order. Raises unless each has signed one for this round."""
        holders = self.policy.content.holders
        messages = [_parsed(offer.message) for offer in signed]
        offering = [m.client if m.HasField("offer") else None for m in messages]
        if offering != [holder.client for holder in holders]:
            raise invalid(
                f"round {self.round} does not have one offer from each of the policy's holders, "
                "so nothing is sent"
            )
        for holder, offer, message in zip(holders, signed, messages, strict=True):
            if (fault := self._fault(holder, offer, message)) is not None:
                raise invalid(f"the offer of {holder.client!r} {fault}, so nothing is sent")
        return {message.client: message.offer for message in messages}

    def seal_info(self, kind: str, site: str, holder: str) -> bytes:
        """What a seal is bound to. `kind` is `update` or `score`."""
        return content_of(["fedstream-seal-1", self.policy.digest, self.round, kind, site, holder])

    def header(self, ticket: Proto, site: str, key: SigningKey) -> str:
        """The record's `secure` header."""
        message, signed = _protos.empty("SecureMessage"), _protos.empty("SignedMessage")
        message.policy, message.round, message.start = self.policy.digest, self.round, self.start
        message.client = site
        message.ticket.CopyFrom(ticket)
        signed.message = message.SerializeToString()
        signed.signature = key._key.sign(_PURPOSE + signed.message)
        return base64.urlsafe_b64encode(signed.SerializeToString()).decode().rstrip("=")

    def _fault(self, holder: Proto, signed: Proto, message: Proto) -> str | None:
        try:
            key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(holder.public_key))
            key.verify(signed.signature, _PURPOSE + signed.message)
        except InvalidSignature:
            return "is not signed with the policy's key"
        if message.policy != self.policy.digest:
            return "is for another policy"
        if message.round != self.round:
            return f"is for round {message.round}"
        if message.start != self.start:
            return "is for another Start"
        if {len(message.offer.updates_key), len(message.offer.scores_key)} != {_OFFERED_KEY_BYTES}:
            return "does not have its two keys"
        return None


def _parsed(data: bytes) -> Proto:
    """Empty if it is unreadable."""
    message = _protos.empty("SecureMessage")
    try:
        message.ParseFromString(data)
    except (DecodeError, UnicodeDecodeError):
        message.Clear()
    return message
