"""Reads what the job published about rounds."""

import hashlib
import math
from collections.abc import Callable

from fedstream import _protos, _stalls
from fedstream._checkpoint import Checkpoint, CurrentModel
from fedstream._commands import Commands
from fedstream._deadline import Deadline
from fedstream._errors import FedstreamError, RoundAborted, Timeout
from fedstream._from_proto import manifest_of, specs_of
from fedstream._ids import RoundId
from fedstream._outages import outlast
from fedstream._protos import Proto
from fedstream._result import Result
from fedstream._tasks import (
    base_of,
    first_round,
    is_between_rounds,
    is_uploaded,
    require_started,
    round_in,
)
from fedstream._transport import Transport

_WATCH_SECONDS = 10.0  # A reader that only waits does not notice that Kafka is away.


class Outcomes:
    def __init__(self, transport: Transport, commands: Commands | None) -> None:
        """`commands` asks the job, which only a coordinator may do."""
        self._transport = transport
        self._commands = commands
        self._base: Checkpoint | None = None

    def wait_for_state(
        self, task: str, condition: Callable[[Proto], bool], deadline: Deadline, otherwise: str
    ) -> Proto:
        state = self._transport.wait_for_state(task, condition, deadline)
        if state is None:
            raise deadline.missed(otherwise)
        return state

    def watch(
        self,
        task: str,
        condition: Callable[[Proto], bool],
        deadline: Deadline | None,
        meanwhile: Callable[[], None] = lambda: None,
    ) -> Proto | None:
        """Waits through outages too, and calls `meanwhile` now and then. None at the deadline."""
        end = deadline or Deadline(math.inf)

        def wait() -> Proto | None:
            stretch = Deadline(min(end.remaining(), _WATCH_SECONDS))
            return self._transport.wait_for_state(task, condition, stretch)

        while (state := outlast(wait, end)) is None and not end.passed():
            meanwhile()
        return state

    def settled_state(self, task: str) -> Proto:
        """Waits out the moment between two rounds of a study."""
        return self.wait_for_state(
            task,
            lambda state: not is_between_rounds(state),
            self._transport.deadline(),
            f"the job has not opened the next round of task {task!r}",
        )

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
        state = self._transport.state(task)
        if not state.HasField("newest_result"):
            return None
        return self._download(RoundId(task, state.newest_result.round), state.newest_result)

    def best_result(self, task: str) -> Result:
        state = self._transport.state(task)
        if state.HasField("best_result"):
            return self._download(RoundId(task, state.best_result.round), state.best_result)
        require_started(state)
        is_open = state.open.start.HasField("repeat")
        if metric := (state.open.start if is_open else state.study).repeat.metric:
            raise FedstreamError(
                "NOT_FOUND", f"no result of task {task!r} has a score for {metric!r} yet"
            )
        raise FedstreamError(
            "FAILED_PRECONDITION",
            f"task {task!r} has no best model, since its Start names no metric in repeat",
        )

    def current_model(self, task: str) -> CurrentModel | None:
        state = self._transport.state(task)
        while True:
            try:
                return self.model_in(state)
            except FedstreamError as error:
                # A gateway serves a site a base only while its round is open.
                if error.code != "PERMISSION_DENIED":
                    raise
                earlier, state = state, self._transport.state(task)
                if state.open.round == earlier.open.round:
                    raise

    def model_in(self, state: Proto) -> CurrentModel | None:
        """What to train from, in that state of the task."""
        model, start = self._fetch_model(state), state.open.start
        sends_change = start.HasField("compression") or state.open.HasField("secure")
        is_needed = self._commands is None and sends_change and not start.deltas
        # A site will subtract it. This is a copy, since the site may train its own in place.
        self._base = _copy_of(model) if model is not None and is_needed else None
        return model

    def base_in(self, state: Proto, held: Checkpoint | None) -> Checkpoint:
        """The same, for a state that has one, and only to be read. `held` may spare a download."""
        sha256, kept = base_of(state), self._base
        if kept is not None and kept.sha256 == sha256:
            return kept
        if held is not None and held.sha256 == sha256 == hashlib.sha256(held.data).hexdigest():
            return held
        self._base = fetched = self._fetch_model(state)
        assert fetched is not None
        return fetched

    def _fetch_model(self, state: Proto) -> CurrentModel | None:
        if (sha256 := base_of(state)) is None:
            return None
        specs, before = specs_of(state.open.start), first_round(state) - 1
        if is_uploaded(state):
            return CurrentModel(self._transport.model(sha256), before, specs)
        result = self._download(RoundId(state.task, state.newest_result.round), state.newest_result)
        return CurrentModel(result, max(result.round, before), specs)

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
        if not outcome.result.sha256:
            raise FedstreamError("NOT_FOUND", f"{round} took only scores, so it has no result")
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


def _copy_of(model: Checkpoint) -> Checkpoint:
    return Checkpoint(model.format, bytearray(model.data), model.sha256)


def _pointer(state: Proto, round: RoundId) -> Proto | None:
    for part in ("last_ended", "newest_result", "best_result"):
        if round_in(state, part) == round.number:
            return getattr(state, part)
    return None


def _lost(what: str, round: RoundId) -> FedstreamError:
    return FedstreamError(
        "DATA_LOSS", f"Kafka no longer holds the whole {what} of {round}: check retention"
    )
