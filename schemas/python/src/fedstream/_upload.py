"""The records that carry one update, or one score."""

import copy
import hashlib
import json
import math
import operator
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Final, Literal, SupportsFloat

from fedstream import _metrics
from fedstream._checkpoint import Checkpoint, CurrentModel
from fedstream._chunks import Content, checksum, chunks_in, measure, split
from fedstream._errors import invalid
from fedstream._ids import RoundId, checked_digest, checked_task
from fedstream._keys import SigningKey, sign
from fedstream._record import Record

CURRENT: Final = "current"
_SIGNED = ("weight", "chunks", "sha256", "upload", "format", "base", "metrics")
_SHOWN = ("task", "round", "type")

Base = Checkpoint | int | str
"""What a client trained from: the model, its version, or its SHA-256."""


class Envelope:
    """What an update or a score says besides its content. Raises for a bad argument."""

    def __init__(
        self,
        task: str,
        round: int | Literal["current"],
        client: str,
        weight: SupportsFloat | None,
        metrics: Mapping[str, object] | None,
        base: Base | None,
        *,
        is_score: bool = False,
    ) -> None:
        self.task = checked_task(task)
        self.round = None if round == CURRENT else RoundId.checked(task, round).number
        self.client = client
        self.headers = {"task": task, "round": CURRENT if self.round is None else str(self.round)}
        if self.round is None:
            self.headers["base"] = _version_header(base)
        elif base is not None:
            self.headers["base"] = _base_header(base)
        if is_score:
            self.headers["type"] = "score"
        if weight is not None:
            self.headers["weight"] = _weight_header(weight)
        header, self.dropped_metrics = _metrics.header_of(metrics or {}, is_score=is_score)
        if header is not None:
            self.headers["metrics"] = header

    def with_base(self, sha256: str) -> "Envelope":
        based = copy.copy(self)
        based.headers = {**self.headers, "base": sha256}
        return based

    def masked(self, base: str, secure: str) -> "Envelope":
        """Keeps only what may be seen: its address, and whether it is a score."""
        masked = copy.copy(self)
        shown = {name: self.headers[name] for name in _SHOWN if name in self.headers}
        masked.headers = {**shown, "base": base, "secure": secure}
        return masked

    def __str__(self) -> str:
        if self.round is None:
            return f"the asynchronous run of task {self.task!r}"
        return str(RoundId(self.task, self.round))


class Upload:
    def __init__(
        self,
        envelope: Envelope,
        content: Content,
        format: str | None,
        key: SigningKey | None,
        *,
        measured: tuple[str, int] | None = None,
    ) -> None:
        """A score is written and signed as an update without content.

        `measured` has the content's SHA-256 and size, and spares a signed update a second reading.
        """
        self.envelope = envelope
        self.task, self.round, self.client = envelope.task, envelope.round, envelope.client
        self.content = content
        self._headers = dict(envelope.headers)
        if format is not None:
            self._headers["format"] = format.strip()

        # Only a signature needs the job to check SHA-256, which costs it more than the fold does.
        self._sha256: str | None = None
        if key is None:
            self._headers["crc32"], self.size = checksum(content)
            if chunks_in(self.size) > 1:
                self._sha256, _ = measure("the update", content)
        else:
            self._sha256, self.size = measured or measure("the update", content)
            self._headers["sha256"] = self._sha256
        self.chunks = chunks_in(self.size)

        # Covers all that chunks must agree on, so a retry resumes this upload and no other.
        identity = json.dumps([self._sha256, self._headers, self.chunks], sort_keys=True).encode()
        self.id = hashlib.sha256(identity).hexdigest()[:32] if self.chunks > 1 else None
        self._key = key
        self._sign()

    def headers(self) -> dict[str, str]:
        """What each record carries besides its place in the upload."""
        return {**self._headers, "upload": self.id} if self.id else self._headers

    def records(self, indexes: Iterable[int]) -> Iterator[Record]:
        """Those chunks, in rising order."""
        wanted = set(indexes)
        for index, value in enumerate(split(self.content)):
            if index in wanted:
                part = {"chunk": f"{index}/{self.chunks}"} if self.id else {}
                yield Record(self.client.encode(), value, {**self.headers(), **part})

    def identity(self) -> list[str]:
        """In one topic, records with the same identity can stand in for each other."""
        round, signature = self._headers["round"], self._headers.get("signature", "")
        return [self.task, round, self.client, self.id or "", signature]

    def salted(self) -> "Upload | None":
        """The same under a new id, or None if the content has changed meanwhile.

        The job ignores an id once it has seen a conflict, which anyone who reads the topic can
        cause. The new one is random, so that it cannot be spoilt in advance.
        """
        if self._has_changed():
            return None
        salted = copy.copy(self)
        salted.id = uuid.uuid4().hex
        salted._sign()
        return salted

    def _has_changed(self) -> bool:
        if self._sha256 is None:
            return checksum(self.content)[0] != self._headers["crc32"]
        return measure("the update", self.content)[0] != self._sha256

    def _sign(self) -> None:
        """Covers every header that has an effect, and the upload's id."""
        if self._key is None:
            return
        text = defaultdict(str, self._headers, upload=self.id or "", chunks=str(self.chunks))
        # An update for the current round names none, so it is the base that prevents a replay.
        round = f"{CURRENT}/{text['base']}" if self.round is None else text["round"]
        signature = sign(self._key, [self.task, round, self.client, *(text[n] for n in _SIGNED)])
        self._headers = {**self._headers, "signature": signature}


def _base_header(base: Base) -> str:
    if isinstance(base, Checkpoint):
        return base.sha256
    return checked_digest("the base", base) if isinstance(base, str) else _version_header(base)


def _version_header(base: Base | None) -> str:
    version = base.version if isinstance(base, CurrentModel) else base
    if (
        version is None
        or isinstance(version, str | Checkpoint)
        or not hasattr(version, "__index__")
    ):
        raise invalid(
            "the base must be the version that the client trained from, as an int or as what "
            f"current_model() gave, but is {base!r}"
        )
    return str(operator.index(version))


def _weight_header(weight: SupportsFloat) -> str:
    try:
        number = float(weight)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not 0 <= number < math.inf:
        raise invalid(f"the weight must be a finite number, 0 or more, but is {weight!r}")
    return repr(number)
