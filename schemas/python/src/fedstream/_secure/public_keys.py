"""Reads the Ed25519 public keys of a policy."""

import base64
import re

from fedstream._errors import invalid
from fedstream._secure.policy_json import SPACE

_KEY_BYTES = 32
_X509_PREFIX = bytes.fromhex("302a300506032b6570032100")  # By RFC 8410.
_ARMOUR = re.compile(r"-----[A-Z ]+-----|[\s\ufeff]", re.ASCII)
_BASE64 = re.compile(r"([\w+/-]{4})*([\w+/-]{2}(==)?|[\w+/-]{3}=?)?", re.ASCII)
_P = 2**255 - 19
_D = -121665 * pow(121666, -1, _P) % _P


def hex_of(text: str) -> str:
    """Takes the 32 bytes in hex or base64, or PEM. No message shows the text: it may be secret."""
    if not (text := text.strip(SPACE)):
        raise invalid("it needs its publicKey")
    if "PRIVATE KEY" in text:
        raise invalid("the public key is a private one, which its site must keep to itself")
    key = _decoded(text)
    if len(key) != _KEY_BYTES:
        key = key[len(_X509_PREFIX) :] if key.startswith(_X509_PREFIX) else b""
    if len(key) != _KEY_BYTES or not _is_on_curve(key):
        raise invalid("the public key is no Ed25519 key of 32 bytes in hex or base64, or in PEM")
    return key.hex()


def _decoded(text: str) -> bytes:
    if re.fullmatch("[0-9a-fA-F]{64}", text):
        return bytes.fromhex(text)
    bare = _ARMOUR.sub("", text)
    return base64.b64decode(bare + "==", "-_") if _BASE64.fullmatch(bare) else b""


def _is_on_curve(key: bytes) -> bool:
    """By RFC 8032, 5.1.3. `cryptography` would load a mistyped key that the job refuses."""
    is_odd, y = divmod(int.from_bytes(key, "little"), 2**255)
    square = (y * y - 1) * (_D * y * y + 1) % _P  # Has a root exactly if x squared has one.
    return y < _P and (pow(square, (_P - 1) // 2, _P) == 1 if square else not is_odd)
