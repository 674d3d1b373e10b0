"""What the job reports, as plain values. Codes, causes and states are named as in the protos."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any


@dataclass(frozen=True)
class TensorSpec:
    """`dtype` is NumPy's name, `bfloat16`, `float8_e4m3fn` or `float8_e5m2`.

    No optimiser steps a `buffer`; by default its name decides. `same_as` names the tensor that this
    one is tied to. `infinities` has the places of a mask's, as the Start's run lengths.
    Noise never takes a `variance` below 0; by default that is a buffer which is named as one.
    A round's compression covers what is `compressed`; by default that is all but buffers.
    """

    name: str
    dtype: str
    shape: tuple[int, ...]
    buffer: bool | None = field(default=None, compare=False)
    same_as: str | None = field(default=None, compare=False)
    infinities: tuple[int, ...] = field(default=(), compare=False, repr=False)
    variance: bool | None = field(default=None, compare=False)
    compressed: bool | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Receipt:
    """What became of one update. `cause` is None if it was accepted."""

    client: str
    accepted: bool
    cause: str | None
    code: str
    message: str
    round: int | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Member:
    """A client whose update counts.

    `base` is the version that it trained from, in an asynchronous round. `norm` is that of its
    change before clipping, in a round that clips or is part of a study, and has no noise.
    `compressed` says whether it came in the round's compressed form.
    Among a manifest's `scorers`, `weight` and `metrics` are those of the score.
    In a secure round, where only totals are known, `weight` is 0 and there are no `metrics`.
    """

    client: str
    weight: float
    base: int | None = None
    norm: float | None = None
    metrics: dict[str, Any] = field(default_factory=dict, compare=False)
    compressed: bool = False


@dataclass(frozen=True)
class Scores:
    """The weighted means of the scores that came in a round.

    `round` is the one whose result they belong to. It is None for an uploaded base, and for a
    result that the study has judged before. `not_finite` counts the scores whose value of the
    study's metric is NaN or infinite.
    """

    round: int | None
    means: dict[str, Any]
    count: int
    not_finite: int


@dataclass(frozen=True)
class Study:
    """Where a study stands after its round `round`. `repeat` is its Start's, as proto3 JSON.

    `since_best` counts the scored results in a row that were no better than the best. That and
    `best_value` are None without a best round, and through a gateway for all but a coordinator.
    """

    round: int
    first_round: int
    repeat: dict[str, Any]
    best_round: int | None
    best_value: float | None
    since_best: int | None


@dataclass(frozen=True)
class Finish:
    """Why the job opens no round after `round`. `reason` is a name, such as `NO_IMPROVEMENT`."""

    round: int
    reason: str
    message: str


@dataclass(frozen=True)
class PrivacySpent:
    """What a task's rounds have spent together. `rounds` counts those with noise."""

    epsilon: float
    delta: float
    rounds: int
    max_epsilon: float | None


@dataclass(frozen=True)
class PrivacyAccount:
    """What a task's rounds with noise have spent, with the newest that has started."""

    rounds: int
    mu_squared: float
    analytics_epsilon: float
    analytics_delta: float
    delta: float | None
    max_epsilon: float | None


@dataclass(frozen=True)
class RoundStatus:
    """Counts of clients, and of rejected updates by cause."""

    state: str
    included: int
    discarded: int
    failed: int
    pending: int
    aborted: int
    rejections: dict[str, int]
    deadline: datetime | None = None


@dataclass(frozen=True)
class MissingClient:
    client: str
    last_rejection: Receipt | None


@dataclass(frozen=True)
class UploadProgress:
    """An upload that lacks chunks. `last_seen` is the broker's time."""

    client: str
    upload: str
    partition: int
    received_chunks: int
    chunks: int
    received_bytes: int
    last_seen: datetime


@dataclass(frozen=True)
class RoundReport:
    """What a round is waiting for. The lists may be cut short, and the totals are whole.

    `lanes_behind` are partitions that the job has not read up to the question, so `status` and
    `uploads` lack their updates. `lanes_before_cut` hold up a round that is closing.
    `missing_offers` and `missing_answers` name the holders that a secure round waits for.
    """

    status: RoundStatus
    missing: tuple[MissingClient, ...] = ()
    total_missing: int = 0
    uploads: tuple[UploadProgress, ...] = ()
    total_uploads: int = 0
    lanes_behind: tuple[int, ...] = ()
    lanes_before_cut: tuple[int, ...] = ()
    missing_offers: tuple[str, ...] = ()
    missing_answers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Manifest:
    """The final account of a round. `code` is `OK` if it has a result, or took only scores.

    `holders` are those whose answers unmasked a secure round.
    """

    task: str
    round: int
    code: str
    message: str
    trigger: str
    started_at: datetime
    closed_at: datetime
    status: RoundStatus
    members: tuple[Member, ...] = field(repr=False)
    total_weight: float
    rejections: tuple[Receipt, ...] = field(repr=False)
    metrics: dict[str, Any]
    wrapped_tensors: tuple[str, ...]
    config: dict[str, Any]
    start: dict[str, Any] = field(repr=False)
    selected: tuple[str, ...] = field(default=(), repr=False)
    dropped: tuple[Member, ...] = field(default=(), repr=False)
    privacy: PrivacySpent | None = None
    result_sha256: str | None = None
    base_sha256: str | None = None
    previous_state_sha256: str | None = None
    state_sha256: str | None = None
    software_version: str = ""
    follows_deletion: bool = False
    kept_tensors: tuple[str, ...] = ()
    tensors: tuple[TensorSpec, ...] = field(default=(), repr=False)
    scores: Scores | None = None
    scorers: tuple[Member, ...] = field(default=(), repr=False)
    rejected_scores: tuple[Receipt, ...] = field(default=(), repr=False)
    study: Study | None = None
    holders: tuple[str, ...] = ()


@dataclass(frozen=True)
class SiteEntry:
    """A site's update in a round, and its score of that round's result. Either may be missing."""

    weight: float | None
    norm: float | None
    metrics: dict[str, Any]
    score_weight: float | None
    scores: dict[str, Any]


@dataclass(frozen=True)
class HistoryEntry:
    """A round that has ended. `code` is `OK` unless it aborted. `members` and `scorers` are counts.

    `metrics` are the weighted means of its updates' metrics, and `scores` of its result's scores.
    `trains` is False for the round that takes only scores. `message` and `sites` are None unless
    the sites were asked for.
    """

    round: int
    code: str
    members: int
    metrics: dict[str, Any]
    scores: dict[str, Any]
    best: bool
    trains: bool
    scorers: int
    closed_at: datetime
    epsilon: float | None
    message: str | None = None
    sites: dict[str, SiteEntry] | None = None


@dataclass(frozen=True)
class OpenRound:
    """A round that takes updates. `start` is its whole Start, as proto3 JSON."""

    task: str
    number: int
    started_at: datetime
    config: dict[str, Any]
    tensors: tuple[TensorSpec, ...] = field(repr=False)
    start: dict[str, Any] = field(repr=False)
    deadline: datetime | None = None


@dataclass(frozen=True)
class ExportOutcome:
    """`path` is None if the export failed, and then `code` and `message` say why."""

    path: str | None
    code: str
    message: str


@dataclass(frozen=True)
class EndedRound:
    """`code` is `OK` unless the round aborted. In `newest_state`, `sha256` is the state's."""

    number: int
    code: str
    message: str
    sha256: str | None = field(default=None, compare=False)
    export: ExportOutcome | None = field(default=None, compare=False)


@dataclass(frozen=True)
class TaskState:
    """`finish` is None while the task may have further rounds."""

    task: str
    open: OpenRound | None
    last_ended: EndedRound | None
    newest_result: EndedRound | None
    newest_state: EndedRound | None = None
    privacy: PrivacySpent | None = None
    account: PrivacyAccount | None = None
    deleted: bool = False
    study: Study | None = None
    best_result: EndedRound | None = None
    finish: Finish | None = None


class TaskStates(list[TaskState]):
    """In the order of their names. `states["mnist"]` and `"mnist" in states` work too."""

    def __getitem__(self, key: Any) -> Any:  # noqa: ANN401
        if isinstance(key, str):
            return {state.task: state for state in self}[key]
        return super().__getitem__(key)

    def __contains__(self, item: object) -> bool:
        return any(item in (state.task, state) for state in self)
