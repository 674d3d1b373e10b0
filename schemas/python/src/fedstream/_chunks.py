"""Splits a file into chunks, and joins them again."""

import hashlib
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from fedstream._errors import invalid
from fedstream._ids import RoundId
from fedstream._record import Record

CHUNK_BYTES = 900_000
MAX_BYTES = 100_000 * CHUNK_BYTES
_CHUNK = re.compile(r"([0-9]{1,9})/([0-9]{1,9})")

Content = Callable[[], Iterable[memoryview]]
"""Yields the same bytes at each call: for the digests, and to send them."""


def measure(what: str, content: Content) -> tuple[str, int]:
    """The SHA-256, and the size."""
    digest, size = hashlib.sha256(), 0
    for piece in content():
        digest.update(piece)
        size += len(piece)
    if size > MAX_BYTES:
        raise invalid(f"{what} has {size} bytes, and the limit is {MAX_BYTES}")
    return digest.hexdigest(), size


def checksum(content: Content) -> tuple[str, int]:
    """The CRC-32, and the size."""
    crc = size = 0
    for piece in content():
        crc = zlib.crc32(piece, crc)
        size += len(piece)
    return f"{crc:08x}", size


def chunks_in(size: int) -> int:
    return max(1, -(-size // CHUNK_BYTES))


def split(content: Content) -> Iterator[bytes]:
    chunk = bytearray()
    for piece in content():
        while len(piece) > (room := CHUNK_BYTES - len(chunk)):
            yield b"".join((chunk, piece[:room]))
            chunk, piece = bytearray(), piece[room:]
        chunk += piece
    yield bytes(chunk)


@dataclass(frozen=True)
class Whole:
    data: bytearray
    headers: Mapping[str, str]


class _Copy:
    """Grows one buffer as chunks come, so that the whole is never held twice."""

    def __init__(self) -> None:
        self.data = bytearray()
        self.joined = 0
        self._early: dict[int, bytes] = {}

    def add(self, index: int, value: bytes) -> None:
        if index >= self.joined:
            self._early[index] = value
        while self.joined in self._early:
            self.data += self._early.pop(self.joined)
            self.joined += 1


class ChunkJoiner:
    """Chunks may repeat, mix with other rounds', or begin a copy that a crash cut short."""

    def __init__(self, round: RoundId | None, headers: Mapping[str, str]) -> None:
        """Only records with these headers belong, and of that round if one is given."""
        self._key = None if round is None else round.task.encode()
        self._headers = dict(headers) if round is None else {**headers, "round": str(round.number)}
        self._copies: dict[tuple[str, int], _Copy] = defaultdict(_Copy)

    @property
    def joined_bytes(self) -> int:
        return max((len(copy.data) for copy in self._copies.values()), default=0)

    def add(self, record: Record) -> Whole | None:
        """Answers once a copy is whole and matches its digest."""
        if (
            self._key not in (None, record.key)
            or not self._headers.items() <= record.headers.items()
        ):
            return None
        chunk = _CHUNK.fullmatch(record.headers.get("chunk", ""))
        if chunk is None or int(chunk[1]) >= int(chunk[2]):
            return None
        sha256, count = record.headers.get("sha256", ""), int(chunk[2])
        copy = self._copies[sha256, count]
        copy.add(int(chunk[1]), record.value)
        if copy.joined < count:
            return None
        del self._copies[sha256, count]
        intact = hashlib.sha256(copy.data).hexdigest() == sha256
        return Whole(copy.data, record.headers) if intact else None
