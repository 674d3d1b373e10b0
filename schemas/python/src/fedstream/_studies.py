"""A coordinator's dealings with a study: stopping it, continuing it, and awaiting its end."""

from fedstream import _fields
from fedstream._commands import Commands
from fedstream._deadline import Deadline
from fedstream._errors import Refused
from fedstream._from_proto import finish_of
from fedstream._ids import RoundId
from fedstream._outages import outlast
from fedstream._outcomes import Outcomes
from fedstream._protos import Proto, enum_name
from fedstream._reports import Finish
from fedstream._tasks import is_between_rounds, is_finished, last_started, require_started
from fedstream._transport import Transport


class Studies:
    def __init__(self, transport: Transport, commands: Commands, outcomes: Outcomes) -> None:
        self._transport = transport
        self._commands = commands
        self._outcomes = outcomes

    def stop(self, task: str, deadline: Deadline) -> Finish:
        state = self._require_study(self._outcomes.settled_state(task))
        if not is_finished(state):
            try:
                self._commands.ask(RoundId(task, last_started(state)), "complete", {"last": True})
            except Refused:
                # It may have ended by itself meanwhile.
                if not is_finished(self._outcomes.settled_state(task)):
                    raise
        return self._await_finish(task, deadline)

    def finish(self, task: str, deadline: Deadline) -> Finish:
        self._require_study(outlast(lambda: self._transport.state(task), deadline))
        return self._await_finish(task, deadline)

    def continuation(self, task: str, last_round: int | None) -> tuple[RoundId, Proto]:
        """The round and the Start with which a study that has ended goes on."""
        state = self._require_study(self._outcomes.settled_state(task))
        if not is_finished(state):
            raise Refused("FAILED_PRECONDITION", f"task {task!r} is still running")
        ended = RoundId(task, last_started(state))
        if state.study.round != ended.number and enum_name(state.last_ended, "code") == "DATA_LOSS":
            raise Refused(
                "FAILED_PRECONDITION",
                f"task {task!r} lost its Start with the job's state: "
                f"send it again, for round {ended.number + 1}",
            )
        manifest = self._outcomes.manifest(ended, self._transport.deadline())
        start = manifest.start
        if not start.HasField("repeat"):
            raise Refused("FAILED_PRECONDITION", f"task {task!r} is not a study")
        start.ClearField("resolved")
        # A study without a result still needs the model that it began with.
        if manifest.result.sha256 or start.base == state.newest_result.result.sha256:
            start.base = start.state = ""
        _fields.fill(start.repeat, [("last_round", last_round)], "repeat")
        if start.repeat.last_round <= ended.number:
            raise _fields.refused(
                f"task {task!r} would go on with round {ended.number + 1}, which is past its last "
                f"round, {start.repeat.last_round}: give a later last_round"
            )
        return RoundId(task, ended.number + 1), start

    def _await_finish(self, task: str, deadline: Deadline) -> Finish:
        state = self._outcomes.watch(task, is_finished, deadline)
        if state is None:
            raise deadline.missed(f"task {task!r} has not finished")
        finish = finish_of(self._require_study(state))
        assert finish is not None
        return finish

    def _require_study(self, state: Proto) -> Proto:
        """An asynchronous run will do too."""
        require_started(state)
        if is_between_rounds(state) or is_finished(state):
            return state
        start = state.open.start
        if not state.HasField("open"):
            # Just after a round of an asynchronous run, only its manifest tells of the run.
            ended = RoundId(state.task, last_started(state))
            start = self._outcomes.manifest(ended, self._transport.deadline()).start
        if not (start.HasField("repeat") or start.HasField("async")):
            raise Refused(
                "FAILED_PRECONDITION",
                f"task {state.task!r} is not a study: its Start has no repeat",
            )
        return state
