"""A coordinator's handle on one round."""

from datetime import datetime

from fedstream._commands import Commands
from fedstream._durations import Duration
from fedstream._errors import Refused
from fedstream._from_proto import manifest_of, report_of, status_of, time_of
from fedstream._ids import RoundId, checked_id
from fedstream._outcomes import Outcomes
from fedstream._reports import Manifest, RoundReport, RoundStatus
from fedstream._result import Result
from fedstream._transport import Transport


class Round:
    """Comes from a `Coordinator`. It holds no state, so any thread or process may have one.

    A `timeout` replaces the connection's for the wait until the round has ended.

    `kept_tensors`, of the handle that `start` gives, names the first 100 tensors that the round's
    noise does not cover. They keep the base's values, and the manifest names them all.
    """

    def __init__(
        self,
        id: RoundId,
        transport: Transport,
        commands: Commands,
        outcomes: Outcomes,
        kept_tensors: tuple[str, ...] = (),
    ) -> None:
        self.kept_tensors = kept_tensors
        self._id = id
        self._transport = transport
        self._commands = commands
        self._outcomes = outcomes

    @property
    def task(self) -> str:
        return self._id.task

    @property
    def number(self) -> int:
        return self._id.number

    def complete(self, *, timeout: Duration | None = None) -> Result:
        """Closes the round, unless it has ended, and waits for its result."""
        try:
            self._commands.ask(self._id, "complete", {})
        except Refused:
            # A round that was aborted, or that the job has forgotten, still has its outcome.
            if not (self._commands.was_started(self._id) or self._outcomes.has_ended(self._id)):
                raise
        return self.result(timeout=timeout)

    def end_run(self) -> "Round":
        """Ends this round's study or asynchronous run. Closes its open round, and returns that."""
        answer = self._commands.ask(self._id, "complete", {"last": True})
        last = RoundId(self.task, answer.round)
        return Round(last, self._transport, self._commands, self._outcomes)

    def result(self, *, timeout: Duration | None = None) -> Result:
        """Waits until the round has ended. Raises `RoundAborted` if it aborted."""
        return self._outcomes.result(self._id, self._transport.deadline(timeout))

    def manifest(self, *, timeout: Duration | None = None) -> Manifest:
        """Waits until the round has ended. A round that aborted has a manifest too."""
        return manifest_of(self._outcomes.manifest(self._id, self._transport.deadline(timeout)))

    def status(self) -> RoundStatus:
        """Covers every update that Kafka had before the call. Final once the round is closed."""
        try:
            status = status_of(self._commands.ask(self._id, "status", {}).status)
            if status.state == "STARTED":
                return status
        except Refused:
            if not self._outcomes.has_ended(self._id):
                raise
        return self.manifest().status

    def report(self) -> RoundReport:
        """The counters, with what an open or closing round is waiting for."""
        if not self._outcomes.has_ended(self._id):
            try:
                return report_of(self._commands.ask(self._id, "status", {"report": True}))
            except Refused:
                if not self._outcomes.has_ended(self._id):
                    raise
        return RoundReport(self.manifest().status)

    def extend(self, by: Duration) -> datetime:
        """Moves the deadline by that much, from now if it has passed. Gives the new one."""
        return time_of(self._commands.ask(self._id, "extend", {"by": by}).status.deadline_ms)

    def abort(self, reason: str = "") -> Manifest:
        """Ends the round without a result."""
        self._commands.ask(self._id, "abort", {"message": reason})
        return self.manifest()

    def add_clients(self, count: int) -> range:
        """Admits and returns the next ids, in a round that was started with `clients`."""
        added = self._commands.ask(self._id, "add_clients", {"count": count}).clients
        return range(added.first, added.first + added.count)

    def close_client(self, client: str, code: str = "OK", message: str = "") -> None:
        """Shuts out a client not yet judged: as discarded if `code` is `OK`, else as failed."""
        fields = {"client": checked_id("the client id", client), "code": code, "message": message}
        self._commands.ask(self._id, "close_client", fields)

    def __repr__(self) -> str:
        return f"Round(task={self.task!r}, number={self.number})"
