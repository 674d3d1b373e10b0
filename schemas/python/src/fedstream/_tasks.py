"""What the tasks topic says about each task."""

from collections.abc import Callable

from fedstream import _protos
from fedstream._broker import Broker, Cursor
from fedstream._deadline import Deadline
from fedstream._errors import FedstreamError
from fedstream._protos import Proto
from fedstream._record import Record


def round_in(state: Proto, part: str) -> int:
    """The number of the round in that part of the state, such as `open`, or -1."""
    return int(getattr(state, part).round) if state.HasField(part) else -1


def last_started(state: Proto) -> int:
    return max(round_in(state, "open"), round_in(state, "last_ended"))


def has_finish(state: Proto) -> bool:
    """A finish holds only until a later round starts."""
    return round_in(state, "finish") >= max(last_started(state), 0)


def require_started(state: Proto) -> None:
    if state.deleted or last_started(state) < 0:
        why = "was deleted" if state.deleted else "has not started"
        raise FedstreamError("NOT_FOUND", f"task {state.task!r} {why}")


def is_finished(state: Proto) -> bool:
    """Whether sites have nothing more to wait for."""
    return state.deleted or has_finish(state)


def is_between_rounds(state: Proto) -> bool:
    """Whether a study's round has ended, and the job is about to open the next or to finish."""
    return round_in(state, "study") == last_started(state) >= 0 and not is_finished(state)


def is_settled(state: Proto) -> bool:
    """Whether the round before the open one has ended, so that the newest result is its base."""
    is_first = not state.open.HasField("previous_round")
    return is_first or bool(round_in(state, "last_ended") >= state.open.previous_round)


def first_round(state: Proto) -> int:
    """Of the open round's asynchronous run, or else that round itself."""
    run = getattr(state.open.start, "async")
    return int(run.first_round if run.HasField("first_round") else state.open.round)


def base_of(state: Proto) -> str | None:
    """The SHA-256 of what to train from: the open round's base, or else the newest result."""
    named: str = state.open.start.base.strip().lower()
    # What an asynchronous run names holds only until the run has a result of its own.
    if named and round_in(state, "newest_result") < first_round(state):
        return None if named == "none" else named
    return state.newest_result.result.sha256 or None


def is_uploaded(state: Proto) -> bool:
    """Whether the model to train from is another than the newest result."""
    return base_of(state) not in (None, state.newest_result.result.sha256)


def merge(known: Proto, newer: Proto) -> Proto:
    """After a crash the job repeats older records, so each part keeps the highest round seen."""
    if newer.deleted and round_in(newer, "last_ended") >= last_started(known):
        return newer
    if known.deleted and last_started(newer) <= round_in(known, "last_ended"):
        return known
    merged = _protos.empty("TaskState")
    merged.task = newer.task
    for part in ("open", "last_ended", "newest_result", "newest_state", "finish"):
        _copy(part, newer if round_in(newer, part) >= round_in(known, part) else known, merged)
    for part in ("study", "best_result"):
        is_ahead = round_in(newer, "study") >= round_in(known, "study")
        _copy(part, newer if is_ahead else known, merged)
    for part, is_ahead in (
        ("privacy", round_in(newer, "last_ended") >= round_in(known, "last_ended")),
        ("account", last_started(newer) >= last_started(known)),
    ):
        _copy(part, newer if is_ahead and newer.HasField(part) else known, merged)
    if round_in(merged, "open") <= round_in(merged, "last_ended"):
        merged.ClearField("open")
    deletions = [s for s in (known, newer) if s.HasField("deleted_through_round")]
    if deletions:
        merged.deleted_through_round = max(s.deleted_through_round for s in deletions)
        for part in ("newest_result", "newest_state", "study"):
            if round_in(merged, part) <= merged.deleted_through_round:
                merged.ClearField(part)
        if not merged.HasField("study"):
            merged.ClearField("best_result")
    return merged


def _copy(part: str, source: Proto, target: Proto) -> None:
    if source.HasField(part):
        getattr(target, part).CopyFrom(getattr(source, part))


class TaskTable:
    """For one thread at a time. Each call reads only the records that are new."""

    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._cursor: Cursor = broker.start_of("tasks")
        self._states: dict[str, Proto] = {}

    def current(self, task: str) -> Proto:
        self._broker.scan("tasks", self._cursor, self._apply)
        return self._known(task)

    def all(self) -> list[Proto]:
        """By name."""
        self._broker.scan("tasks", self._cursor, self._apply)
        return [self._states[task] for task in sorted(self._states)]

    def wait(
        self, task: str, condition: Callable[[Proto], bool], deadline: Deadline
    ) -> Proto | None:
        def search(record: Record) -> bool | None:
            self._apply(record)
            return condition(self._known(task)) or None

        # What met the condition may be outdated by the records behind it, so look again.
        while not condition(state := self.current(task)):
            if not self._broker.wait("tasks", self._cursor, search, deadline):
                return None
        return state

    def _known(self, task: str) -> Proto:
        if task in self._states:
            return self._states[task]
        state = _protos.empty("TaskState")
        state.task = task
        return state

    def _apply(self, record: Record) -> None:
        if (state := _protos.parse("TaskState", record)) is not None:
            self._states[state.task] = merge(self._known(state.task), state)
