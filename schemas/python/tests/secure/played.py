"""Plays the holders and a job that may lie, by docs/secure-protocol.md."""

import base64
from types import SimpleNamespace

import numpy as np
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from fedstream import _protos
from fedstream._kafka_transport import KafkaTransport
from fedstream._keys import netstrings
from fedstream._secure.digests import digest_of_start
from fedstream._secure.policy import Policy

SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)


class Holder:
    def __init__(self, consortium, name):
        self.name, self.key = name, consortium.keys[name]
        self.policy = Policy.read(consortium.policy).digest
        self.secrets = {kind: X25519PrivateKey.generate() for kind in ("update", "score")}

    def offer(self, open, key=None, updates_key=None, **changes):
        fields = {"policy": self.policy, "round": open.round, "client": self.name}
        fields |= {"start": digest_of_start(open.start), **changes}
        updates, scores = (k.public_key().public_bytes_raw() for k in self.secrets.values())
        offer = {"updates_key": updates_key or updates, "scores_key": scores}
        signed = _protos.empty("SignedMessage")
        signed.message = type(_protos.empty("SecureMessage"))(
            **fields, offer=offer
        ).SerializeToString()
        signed.signature = (key or self.key)._key.sign(b"fedstream-secure-1" + signed.message)
        return signed

    def seed(self, message, seal):
        kind = "score" if message.ticket.score else "update"
        info = ["fedstream-seal-1", self.policy, str(message.round), kind, message.client]
        return SUITE.decrypt(seal, self.secrets[kind], netstrings([*info, self.name]))


def unmasked(holders, header, values):
    """One site's message, with its seeds, its tally and its words."""
    signed, message = _protos.empty("SignedMessage"), _protos.empty("SecureMessage")
    signed.ParseFromString(base64.urlsafe_b64decode(header + "=="))
    message.ParseFromString(signed.message)
    ticket = message.ticket
    words = np.concatenate([np.array(ticket.tally, np.uint64), np.frombuffer(values, "<u8")])
    seeds = [h.seed(message, seal) for h, seal in zip(holders, ticket.seals, strict=True)]
    for seed in seeds:
        stream = Cipher(algorithms.AES(seed), modes.CTR(bytes(16))).encryptor()
        words += np.frombuffer(stream.update(bytes(words.nbytes)), "<u8")
    tally, words = np.split(words.view(np.int64), [len(ticket.tally)])
    return SimpleNamespace(ticket=ticket, seeds=seeds, tally=tally.tolist(), words=words)


class Job(KafkaTransport):
    """Shows one state, whatever task is asked for, and keeps what it is sent."""

    def __init__(self, connection, state, models, sent):
        super().__init__(connection)
        self._state, self._models, self._sent = state, models, sent

    def state(self, task):
        return type(self._state).FromString(self._state.SerializeToString())

    state_if_readable = state

    def wait_for_state(self, task, condition, deadline):
        return state if condition(state := self.state(task)) else None

    def model(self, sha256):
        model = self._models[sha256]
        return type(model)(model.format, bytearray(model.data), sha256)

    def counts_in(self, round, started_at_ms, client):
        return False

    def deliver(self, upload):
        self._sent.append(upload)
        return SimpleNamespace(skipped_chunks=0, receipt=lambda deadline: None)
