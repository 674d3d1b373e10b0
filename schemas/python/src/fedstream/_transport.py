"""How a client or a coordinator reaches the job: through Kafka, or through a gateway.

The job ends a task's rounds in order, and writes chunks before the task state that points to them.
So once a state names a round, that round and all before it can be read without waiting.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

from fedstream._broker import Broker
from fedstream._checkpoint import Checkpoint
from fedstream._chunks import Content
from fedstream._connection import Connection
from fedstream._deadline import Deadline
from fedstream._durations import Duration
from fedstream._ids import RoundId
from fedstream._protos import Proto
from fedstream._reports import HistoryEntry
from fedstream._upload import Upload

_IMPATIENT_SECONDS = 5.0  # The job names the lanes that are behind after two.


@dataclass(frozen=True)
class Invitation:
    """What a token stands for."""

    task: str
    client: str


class Delivery(Protocol):
    """The attempts that have brought one update to Kafka. For one thread at a time."""

    skipped_chunks: int

    def receipt(self, deadline: Deadline) -> Proto | None:
        """Of any attempt. None once the deadline has passed."""

    def may_stem_from_skipping(self, receipt: Proto) -> bool:
        """Whether sending the skipped chunks too could change this verdict."""

    def forget_earlier_attempts(self) -> None: ...

    def add_attempt(self, upload: Upload) -> None:
        """Sends every chunk."""


class Transport(ABC):
    """Safe for many threads. It connects on first use, and again after `close`."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    @cached_property
    def impatient(self) -> "Transport":
        """For questions that only add to a message."""
        return type(self)(replace(self.connection, timeout=_IMPATIENT_SECONDS))

    def deadline(self, timeout: Duration | None = None) -> Deadline:
        return Deadline.of(self.connection, timeout)

    def close(self) -> None:
        if "impatient" in vars(self):
            self.impatient.close()

    @abstractmethod
    def broker(self) -> Broker:
        """For work on the topics themselves. A gateway refuses."""

    @abstractmethod
    def cluster_id(self) -> str:
        """Tells this cluster from others."""

    @abstractmethod
    def invitation(self) -> Invitation | None:
        """None where there is no token."""

    @abstractmethod
    def ask(self, command: Proto, encoded: bytes) -> Proto | None:
        """The answering Event, or None if none comes in time. Raises `Refused`."""

    @abstractmethod
    def holdups(self) -> list[str]:
        """What is seen to keep the job from reading updates."""

    @abstractmethod
    def state(self, task: str) -> Proto:
        """Covers all that the job had published before the call."""

    def state_if_readable(self, task: str) -> Proto | None:
        """For a sender, which can do without it. It does not wait for a topic that is missing."""
        return self.state(task)

    @abstractmethod
    def states(self) -> list[Proto]:
        """By name."""

    @abstractmethod
    def wait_for_state(
        self, task: str, condition: Callable[[Proto], bool], deadline: Deadline
    ) -> Proto | None:
        """None if the condition still fails at the deadline."""

    @abstractmethod
    def find_manifest(self, round: RoundId, ended: Proto | None) -> Proto | None:
        """Does not wait. `ended` is the round's EndedRound, if the task's state still has it."""

    @abstractmethod
    def result(self, round: RoundId, sha256: str, ended: Proto | None) -> bytearray | None:
        """Checked against its digest. None if Kafka no longer holds it."""

    @abstractmethod
    def history(self, task: str, with_sites: bool) -> list[HistoryEntry]: ...

    @abstractmethod
    def put_model(self, task: str, content: Content, format: str) -> str:
        """Returns its SHA-256."""

    @abstractmethod
    def model(self, sha256: str) -> Checkpoint: ...

    @abstractmethod
    def deliver(self, upload: Upload) -> Delivery:
        """Returns once Kafka has all of it."""

    @abstractmethod
    def score(self, score: Upload, deadline: Deadline) -> Proto | None:
        """Sends it, and gives its receipt. None if the job has not judged it in time."""

    @abstractmethod
    def counts_in(self, round: RoundId, started_at_ms: int, client: str) -> bool:
        """Whether a receipt says that the open round has accepted an update of the client."""
