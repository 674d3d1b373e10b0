"""A site's Ed25519 key, and what it signs."""

import os
from collections.abc import Iterable
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from fedstream._errors import FedstreamError, invalid

_MAX_FILE_BYTES = 16_384
_PURPOSE = "fedstream-update-2"

FilePath = str | os.PathLike[str]


class SigningKey:
    """A private key for a `Client`, from `create` or `read`. Its file is PKCS #8 in PEM."""

    def __init__(self, key: Ed25519PrivateKey) -> None:
        self._key = key

    @classmethod
    def create(cls, path: FilePath) -> "SigningKey":
        """Writes a new key, which only its owner may read, and replaces no file."""
        key = Ed25519PrivateKey.generate()
        pem = key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        try:
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as out:
                out.write(pem)
        except FileExistsError:
            raise FedstreamError(
                "ALREADY_EXISTS", f"{_subject(path)} exists already, and a key is never replaced"
            ) from None
        except OSError as error:
            raise FedstreamError(
                "FAILED_PRECONDITION", f"{_subject(path)} cannot be written: {error.strerror}"
            ) from None
        return cls(key)

    @classmethod
    def read(cls, path: FilePath) -> "SigningKey":
        try:
            with Path(path).open("rb") as file:
                text = file.read(_MAX_FILE_BYTES).decode("utf-8-sig", errors="replace")
        except OSError as error:
            raise invalid(f"{_subject(path)} cannot be read: {error.strerror}") from None
        pem = "\n".join(line.strip() for line in text.strip().splitlines())
        try:
            key = serialization.load_pem_private_key(pem.encode(), password=None)
        except (ValueError, TypeError, UnsupportedAlgorithm):
            key = None
        if not isinstance(key, Ed25519PrivateKey):
            raise invalid(
                f"{_subject(path)} holds no unencrypted Ed25519 private key in PEM: "
                "fedstream keygen makes one"
            )
        return cls(key)

    @property
    def public_key(self) -> str:
        """In hex, for the roster."""
        return self._key.public_key().public_bytes_raw().hex()

    def __repr__(self) -> str:
        return f"SigningKey(public_key={self.public_key!r})"


def sign(key: SigningKey, fields: Iterable[str]) -> str:
    """The `signature` header."""
    return key._key.sign(netstrings([_PURPOSE, *fields])).hex()


def netstrings(fields: Iterable[str]) -> bytes:
    """No two lists of fields give the same bytes."""
    return b"".join(b"%d:%b," % (len(data), data) for data in map(str.encode, fields))


def _subject(path: FilePath) -> str:
    return f"the key file {os.fspath(path)!r}"
