"""Reads what the job published about rounds."""

from collections.abc import Callable

from fedstream import _protos, _stalls
from fedstream._checkpoint import Checkpoint, CurrentModel
from fedstream._commands import Commands
from fedstream._deadline import Deadline
from fedstream._errors import FedstreamError, RoundAborted, Timeout
from fedstream._from_proto import manifest_of, specs_of
from fedstream._ids import RoundId
from fedstream._protos import Proto
from fedstream._result import Result
from fedstream._tasks import round_in
from fedstream._transport import Transport


class Outcomes:
    def __init__(self, transport: Transport, commands: Commands | None) -> None:
        """`commands` asks the job, which only a coordinator may do."""
        self._transport = transport
        self._commands = commands

    def wait_for_state(
        self, task: str, condition: Callable[[Proto], bool], deadline: Deadline, otherwise: str
    ) -> Proto:
        state = self._transport.wait_for_state(task, condition, deadline)
        if state is None:
            raise deadline.missed(otherwise)
        return state

    def has_ended(self, round: RoundId) -> bool:
        state = self._transport.state(round.task)
        return round_in(state, "last_ended") >= round.number and (
            _pointer(state, round) is not None
            or self._transport.find_manifest(round, None) is not None
        )

    def manifest(self, round: RoundId, deadline: Deadline) -> Proto:
        ended = _pointer(self._wait_for_end(round, deadline), round)
        return self._manifest(round, ended)

    def result(self, round: RoundId, deadline: Deadline) -> Result:
        return self._download(round, _pointer(self._wait_for_end(round, deadline), round))

    def newest_result(self, task: str) -> Result | None:
        return self._newest_result(self._transport.state(task))

    def current_model(self, task: str) -> CurrentModel | None:
        state = self._transport.state(task)
        while True:
            try:
                return self._current_model(state)
            except FedstreamError as error:
                # A gateway serves a site a base only while its round is open.
                if error.code != "PERMISSION_DENIED":
                    raise
                earlier, state = state, self._transport.state(task)
                if state.open.round == earlier.open.round:
                    raise

    def _current_model(self, state: Proto) -> CurrentModel | None:
        named = state.open.start.base.strip().lower()
        run = getattr(state.open.start, "async")
        first = run.first_round if run.HasField("first_round") else state.open.round
        # What an asynchronous run names holds only until the run has a result of its own.
        holds = named and round_in(state, "newest_result") < first
        if holds and named == "none":
            return None
        specs = specs_of(state.open.start)
        if holds and named != state.newest_result.result.sha256:
            return CurrentModel(self._transport.model(named), first - 1, specs)
        result = self._newest_result(state)
        return None if result is None else CurrentModel(result, max(result.round, first - 1), specs)

    def _newest_result(self, state: Proto) -> Result | None:
        if not state.HasField("newest_result"):
            return None
        ended = state.newest_result
        round = RoundId(state.task, ended.round)
        return self._download(round, ended)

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
            raise _stalls.explained(timeout, self._transport, report) from None

    def _manifest(self, round: RoundId, ended: Proto | None) -> Proto:
        """Without `ended`, a later round has ended: this one is old, skipped or left behind."""
        if (manifest := self._transport.find_manifest(round, ended)) is not None:
            return manifest
        if ended is not None:
            raise _lost("manifest", round)
        why = "was never started, or Kafka has no manifest of it"
        raise FedstreamError("NOT_FOUND", f"{round} {why}")

    def _download(self, round: RoundId, ended: Proto | None) -> Result:
        outcome = self._manifest(round, None) if ended is None else ended
        raise_if_aborted(round, outcome)
        if (data := self._transport.result(round, outcome.result.sha256, ended)) is None:
            raise _lost("result", round)
        return Result(
            round,
            Checkpoint(outcome.result.format, data, outcome.result.sha256),
            lambda: manifest_of(self.manifest(round, self._transport.deadline())),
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


def _lost(what: str, round: RoundId) -> FedstreamError:
    return FedstreamError(
        "DATA_LOSS", f"Kafka no longer holds the whole {what} of {round}: check retention"
    )
