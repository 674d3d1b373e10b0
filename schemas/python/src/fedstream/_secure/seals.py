"""HPKE's base mode, by RFC 9180, with X25519, HKDF-SHA256 and AES-256-GCM."""

import cryptography
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PublicKey

from fedstream._errors import FedstreamError


class Seals:
    def __init__(self) -> None:
        try:
            # Only here, since the rest of the package runs on far older releases.
            from cryptography.hazmat.primitives.hpke import AEAD, KDF, KEM, Suite
        except ImportError:
            raise FedstreamError(
                "FAILED_PRECONDITION",
                f"a policy needs cryptography 47 or newer, and this is {cryptography.__version__}: "
                "install fedstream with its extra 'secure'",
            ) from None
        self._suite = Suite(KEM.X25519, KDF.HKDF_SHA256, AEAD.AES_256_GCM)

    def seal(self, public_key: bytes, info: bytes, seed: bytes) -> bytes | None:
        """The encapsulated key, and then the ciphertext. None for a key that hides nothing."""
        try:
            return self._suite.encrypt(seed, X25519PublicKey.from_public_bytes(public_key), info)
        except ValueError:
            return None
