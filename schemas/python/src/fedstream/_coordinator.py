"""Opens rounds, and finds them again."""

import logging
import math
from collections.abc import Iterable, Mapping
from typing import Any

from fedstream import _files, _start
from fedstream._checkpoint import Checkpoint, CurrentModel
from fedstream._commands import Commands
from fedstream._connection import Connection
from fedstream._declarations import Like
from fedstream._durations import Duration, seconds
from fedstream._from_proto import state_of
from fedstream._ids import RoundId, checked_digest, checked_task
from fedstream._keys import FilePath
from fedstream._outcomes import Outcomes, raise_if_aborted
from fedstream._protos import Proto
from fedstream._pruning import Pruning
from fedstream._reports import Finish, HistoryEntry, TaskState, TaskStates
from fedstream._result import Result
from fedstream._round import Round
from fedstream._secure.policy import Policy
from fedstream._studies import Studies
from fedstream._tasks import last_started, round_in
from fedstream._tensors import Model
from fedstream._transports import transport_for

_LOG = logging.getLogger("fedstream")
_MAX_LOGGED = 10


class Coordinator:
    """Safe for many threads. Keep one for many rounds: it connects on first use and stays warm."""

    def __init__(self, connection: Connection) -> None:
        self._transport = transport_for(connection)
        self._commands = Commands(self._transport)
        self._outcomes = Outcomes(self._transport, self._commands)
        self._studies = Studies(self._transport, self._commands, self._outcomes)

    def start(
        self,
        task: str,
        round: int,
        like: Like | None = None,
        *,
        rule: _start.Rule | None = None,
        goal: int | None = None,
        min_clients: int | None = None,
        deadline: Duration | None = None,
        config: Mapping[str, Any] | None = None,
        input_format: str | None = None,
        output_format: str | None = None,
        weight_key: str | None = None,
        tensor_rules: Mapping[str, _start.Rule] | None = None,
        base: Model | Checkpoint | str | None = None,
        state: Model | Checkpoint | str | None = None,
        deltas: bool | None = None,
        reproducible: bool | None = None,
        privacy: Mapping[str, float] | None = None,
        asynchronous: bool | Mapping[str, Any] = False,
        allow_no_noise: bool | None = None,
        max_groups: int | None = None,
        export: Mapping[str, Any] | None = None,
        roster: _start.Roster | None = None,
        exclude: Iterable[str] | None = None,
        grace: Duration | None = None,
        wait_for_minimum: bool | None = None,
        reset: Iterable[str] | None = None,
        metadata: Mapping[str, str] | None = None,
        repeat: Mapping[str, Any] | None = None,
        sample: int | None = None,
        publish_metrics: bool | None = None,
        compression: _start.Compression | None = None,
        policy: FilePath | None = None,
        **fields: object,
    ) -> Round:
        """Opens a round, and returns once it takes updates. The same call again is harmless.

        `like` gives the names, dtypes and shapes, and defaults to `base` if that is a model. Either
        also declares its masks, its tied PyTorch tensors and, as a module, its buffers.
        `rule` is a name, `mean` by default, or the rule's JSON. `tensor_rules` has other rules by
        name pattern. `base` and `state` are a model to upload, a SHA-256, or `"none"` for zeros.
        `asynchronous` is the Start's `async`: its fields, or True for their defaults. `roster`
        lists the only clients that may join, by id or as a `Participant`. A task keeps its
        `roster`, `exclude` and `privacy` until a Start replaces them, or names them in `reset`.
        `export` has the fields of the Start's; with one, a round that has aborted, as when the
        template does not fit, raises `RoundAborted`. `repeat` makes the task a study, whose next
        rounds the job opens: it has `last_round`, `metric`, `mode`, `patience` and `sample`.
        `compression` is `"int8"`, `"top_k"` or `{"top_k": {"share": 0.01}}`, and needs a base.
        `policy` is the file that makes the task secure. It has the roster, and the task keeps it.
        Any further keyword is a field of the Start.
        """
        id = RoundId.checked(task, round)
        named = {
            "rule": rule,
            "goal": goal,
            "min_clients": min_clients,
            "deadline": deadline,
            "config": config,
            "input_format": input_format,
            "output_format": output_format,
            "weight_key": weight_key,
            "tensor_rules": None if tensor_rules is None else _start.tensor_rules(tensor_rules),
            "deltas": deltas,
            "reproducible": reproducible,
            "privacy": privacy,
            "async": _start.asynchronous(asynchronous),
            "allow_no_noise": allow_no_noise,
            "max_groups": max_groups,
            "export": export,
            "roster": None if roster is None else _start.roster(roster),
            "exclude": exclude,
            "grace": grace if grace and seconds("the grace", grace) else None,
            "wait_for_minimum": wait_for_minimum,
            "reset": [reset] if isinstance(reset, str) else reset,
            "metadata": metadata,
            "repeat": repeat,
            "sample": sample,
            "publish_metrics": publish_metrics,
            "compression": compression,
        }
        start = _start.build(like, None if isinstance(base, str) else base, named, fields)
        if policy is not None:
            start.policy.CopyFrom(Policy.read(policy).content)
        start.base, start.state = self._named(task, base), self._named(task, state)
        return self._open(id, start)

    def wait_until_finished(self, task: str, *, timeout: Duration = math.inf) -> Finish:
        """Waits for the end of a study, through outages too, and says why it has ended."""
        return self._studies.finish(checked_task(task), self._transport.deadline(timeout))

    def stop_study(self, task: str, *, timeout: Duration | None = None) -> Finish:
        """Closes the open round, which keeps its result, and waits until the study has ended."""
        return self._studies.stop(checked_task(task), self._transport.deadline(timeout))

    def continue_study(self, task: str, *, last_round: int | None = None) -> Round:
        """Opens the next round of a study that has ended, with its settings and newest result."""
        return self._open(*self._studies.continuation(checked_task(task), last_round))

    def round(self, task: str, round: int) -> Round:
        """A handle on a round that anyone has started, or will start. Sends nothing."""
        return Round(RoundId.checked(task, round), self._transport, self._commands, self._outcomes)

    def open_round(self, task: str) -> Round | None:
        """Between two rounds of a study, it waits for the next."""
        number = round_in(self._outcomes.settled_state(checked_task(task)), "open")
        return None if number < 0 else self.round(task, number)

    def state(self, task: str) -> TaskState:
        """The task's open round, the last that ended, newest result, privacy and study."""
        return state_of(self._transport.state(checked_task(task)))

    def tasks(self) -> TaskStates:
        """The tasks that have started and are not deleted. A name serves as an index too.

        A gateway shows only the token's task.
        """
        return TaskStates(
            state_of(state) for state in self._transport.states() if not state.deleted
        )

    def history(self, task: str, *, sites: bool = False) -> list[HistoryEntry]:
        """Each round that has ended, oldest first. `sites` adds each site's metrics and scores."""
        return self._transport.history(checked_task(task), sites)

    def delete_task(self, task: str) -> None:
        """Frees what the job holds for a task that has no open round. Harmless to repeat.

        Its round numbers and its privacy account go on if it starts again, and its manifests stay.
        """
        self._commands.ask(checked_task(task), "delete_task", {})

    def plan_pruning(self) -> Pruning:
        """What neither an open round nor the job's newest checkpoint needs. Deletes nothing yet."""
        return Pruning(self._transport.broker())

    def newest_model(self, task: str) -> Result | None:
        """None if no round of the task has completed."""
        return self._outcomes.newest_result(checked_task(task))

    def best_model(self, task: str) -> Result:
        """The result of the task's study that the sites have scored best so far."""
        return self._outcomes.best_result(checked_task(task))

    def current_model(self, task: str) -> CurrentModel | None:
        """What to train from: the base that the open round names, or else the newest result."""
        return self._outcomes.current_model(checked_task(task))

    def put_model(self, task: str, model: Model | Checkpoint) -> str:
        """Uploads a model for a Start to name as its base or state. Returns its SHA-256."""
        if isinstance(model, Checkpoint):
            data = memoryview(model.data)
            return self._transport.put_model(checked_task(task), lambda: [data], model.format)
        format, content = _files.encode(model)
        return self._transport.put_model(checked_task(task), content, format)

    def model(self, sha256: str) -> Checkpoint:
        """Any uploaded model, result or optimiser state that Kafka still holds."""
        return self._transport.model(checked_digest("a model's name", sha256))

    def close(self) -> None:
        """Drops the connections. A later call opens new ones."""
        self._transport.close()

    def __enter__(self) -> "Coordinator":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self, id: RoundId, start: Proto) -> Round:
        answer = self._commands.start(id, start)
        if kept := tuple(answer.kept_tensors):
            _LOG.warning(
                "fedstream: in %s, tensors that noise does not cover keep the base's values: %s",
                id,
                ", ".join(map(repr, kept[:_MAX_LOGGED])) + (", ..." if kept[_MAX_LOGGED:] else ""),
            )
        # So that whoever asks for the open round next is told of this one.
        announced = self._outcomes.wait_for_state(
            id.task,
            lambda seen: last_started(seen) >= id.number,
            self._transport.deadline(),
            f"{id} has started, but the job has not announced it",
        )
        # A round whose template does not fit is aborted without ever being announced as open.
        if start.HasField("export") and round_in(announced, "last_ended") == id.number:
            raise_if_aborted(id, announced.last_ended)
        return Round(id, self._transport, self._commands, self._outcomes, kept)

    def _named(self, task: str, model: Model | Checkpoint | str | None) -> str:
        if model is None or isinstance(model, str):
            return model or ""
        return self.put_model(task, model)
