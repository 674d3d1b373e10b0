"""Reads what the job published about rounds.

The job ends a task's rounds in order, and writes chunks before the task state that points to them.
So once a state names a round, that round and all before it can be read without waiting.
"""

from collections.abc import Callable

from fedstream import _bases, _protos, _stalls
from fedstream._broker import Broker, Cursor
from fedstream._checkpoint import Checkpoint, CurrentModel
from fedstream._chunks import ChunkJoiner, Whole
from fedstream._commands import Commands
from fedstream._deadline import Deadline
from fedstream._errors import FedstreamError, RoundAborted, Timeout
from fedstream._from_proto import manifest_of, specs_of
from fedstream._ids import RoundId
from fedstream._pool import Pool
from fedstream._protos import Proto
from fedstream._record import Record
from fedstream._result import Result
from fedstream._tasks import TaskTable, round_in


class Outcomes:
    def __init__(self, broker: Broker, commands: Commands | None) -> None:
        """`commands` asks the job, which only a coordinator may do."""
        self._broker = broker
        self._commands = commands
        self._tables = Pool(lambda: TaskTable(broker), lambda _: None)

    def state(self, task: str) -> Proto:
        with self._tables.borrow() as table:
            return table.current(task)

    def states(self) -> list[Proto]:
        with self._tables.borrow() as table:
            return table.all()

    def wait_for_state(
        self, task: str, condition: Callable[[Proto], bool], deadline: Deadline, otherwise: str
    ) -> Proto:
        with self._tables.borrow() as table:
            state = table.wait(task, condition, deadline)
        if state is None:
            raise deadline.missed(otherwise)
        return state

    def has_ended(self, round: RoundId) -> bool:
        state = self.state(round.task)
        return round_in(state, "last_ended") >= round.number and (
            _pointer(state, round) is not None or self._scan_for_manifest(round) is not None
        )

    def manifest(self, round: RoundId, deadline: Deadline) -> Proto:
        ended = _pointer(self._wait_for_end(round, deadline), round)
        if ended is None:
            return self._older_manifest(round)
        cursor = _cursor_at(ended.manifest_position)
        whole = self._broker.scan("manifests", cursor, ChunkJoiner(round, {}).add)
        if whole is None:
            raise _lost("manifest", round)
        return _parse_manifest(whole, round)

    def result(self, round: RoundId, deadline: Deadline) -> Result:
        ended = _pointer(self._wait_for_end(round, deadline), round)
        if ended is not None:
            return self._download(round, ended, _cursor_at(ended.result_position))
        manifest = self._older_manifest(round)
        return self._download(round, manifest, self._broker.start_of("results"))

    def newest_result(self, task: str) -> Result | None:
        return self._newest_result(self.state(task))

    def current_model(self, task: str) -> CurrentModel | None:
        state = self.state(task)
        named = state.open.start.base.strip().lower()
        run = getattr(state.open.start, "async")
        first = run.first_round if run.HasField("first_round") else state.open.round
        # What an asynchronous run names holds only until the run has a result of its own.
        holds = named and round_in(state, "newest_result") < first
        if holds and named == "none":
            return None
        specs = specs_of(state.open.start)
        if holds and named != state.newest_result.result.sha256:
            return CurrentModel(_bases.get(self._broker, named), first - 1, specs)
        result = self._newest_result(state)
        return None if result is None else CurrentModel(result, max(result.round, first - 1), specs)

    def _newest_result(self, state: Proto) -> Result | None:
        if not state.HasField("newest_result"):
            return None
        ended = state.newest_result
        round = RoundId(state.task, ended.round)
        return self._download(round, ended, _cursor_at(ended.result_position))

    def _wait_for_end(self, round: RoundId, deadline: Deadline) -> Proto:
        try:
            return self.wait_for_state(
                round.task,
                lambda state: round_in(state, "last_ended") >= round.number,
                deadline,
                f"{round} has not ended",
            )
        except Timeout as timeout:
            if timeout.code != "DEADLINE_EXCEEDED":
                raise
            report = self._commands.quick_report(round) if self._commands else None
            raise _stalls.explained(timeout, self._broker, report) from None

    def _scan_for_manifest(self, round: RoundId) -> Whole | None:
        cursor = self._broker.start_of("manifests")
        return self._broker.scan("manifests", cursor, ChunkJoiner(round, {}).add)

    def _older_manifest(self, round: RoundId) -> Proto:
        """A later round has ended. This one is old, was skipped, or was left behind."""
        if (whole := self._scan_for_manifest(round)) is None:
            why = "was never started, or Kafka has no manifest of it"
            raise FedstreamError("NOT_FOUND", f"{round} {why}")
        return _parse_manifest(whole, round)

    def _download(self, round: RoundId, outcome: Proto, cursor: Cursor) -> Result:
        """`outcome` is an EndedRound or a Manifest."""
        raise_if_aborted(round, outcome)
        joiner = ChunkJoiner(round, {"type": "model", "sha256": outcome.result.sha256})
        whole = self._broker.scan("results", cursor, joiner.add)
        if whole is None:
            raise _lost("result", round)
        return Result(
            round,
            Checkpoint(outcome.result.format, whole.data, outcome.result.sha256),
            lambda: manifest_of(self.manifest(round, self._broker.deadline())),
        )


def raise_if_aborted(round: RoundId, outcome: Proto) -> None:
    """`outcome` is an EndedRound or a Manifest."""
    if (code := _protos.enum_name(outcome, "code")) != "OK":
        cause = f": {outcome.message}" if outcome.message else ""
        raise RoundAborted(code, f"{round} was aborted{cause}")


def _pointer(state: Proto, round: RoundId) -> Proto | None:
    for part in ("last_ended", "newest_result"):
        if round_in(state, part) == round.number:
            return getattr(state, part)
    return None


def _cursor_at(position: Proto) -> Cursor:
    return {position.partition: position.offset}


def _parse_manifest(whole: Whole, round: RoundId) -> Proto:
    manifest = _protos.parse("Manifest", Record(b"", bytes(whole.data), whole.headers))
    if manifest is None:
        raise FedstreamError("DATA_LOSS", f"the manifest of {round} is unreadable")
    return manifest


def _lost(what: str, round: RoundId) -> FedstreamError:
    return FedstreamError(
        "DATA_LOSS", f"Kafka no longer holds the whole {what} of {round}: check retention"
    )
