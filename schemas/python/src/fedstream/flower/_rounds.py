"""Runs Flower's training rounds as rounds of a fedstream task. Every strategy shares this.

A run starts at the task's next free number, and a round that is begun again takes a new one. So
fedstream's numbers may be ahead of Flower's, and each round's `Label` relates the two.
"""

import secrets
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from logging import INFO, WARNING
from typing import Any, NoReturn

from flwr.app import Array, ArrayRecord, Message
from flwr.common import log

from fedstream._connection import Connection
from fedstream._coordinator import Coordinator
from fedstream._declarations import Like, declare, described
from fedstream._errors import FedstreamError, RoundAborted, invalid
from fedstream._ids import RoundId
from fedstream._keys import FilePath
from fedstream._login import is_url
from fedstream._reports import Manifest, PrivacySpent, TaskState, TensorSpec
from fedstream._result import Result
from fedstream._round import Round
from fedstream._secure.policy import Policy
from fedstream._transports import transport_for
from fedstream.flower._copies import copy_updates
from fedstream.flower._instruction import CONFIG_KEY, base_file, config_digest
from fedstream.flower._label import Label, fingerprint
from fedstream.flower._sender import by_client, sent_weight
from fedstream.flower._settings import SERVER_DEFAULTS, Settings
from fedstream.flower._ticket import Ticket
from fedstream.flower._upload import model_in, upload, weight_of

_FIRST_CONTACT_SECONDS = 30  # A wrong address should not take as long as an outage may.
_FORWARDED_AT_ONCE = 8  # Each waits for a producer to connect, and holds a copy of its reply.
_ON_GATEWAY = "a coordinator can neither read nor send updates through a gateway"
_TOO_FEW_UPDATES = "FAILED_PRECONDITION"  # Also the code of weights that total 0.


@dataclass(frozen=True)
class Outcome:
    server_round: int
    arrays: ArrayRecord
    manifest: Manifest

    @classmethod
    def of(cls, server_round: int, result: Result) -> "Outcome":
        arrays = ArrayRecord({name: Array(values) for name, values in result.arrays.items()})
        return cls(server_round, arrays, result.manifest)

    @property
    def contributors(self) -> list[str]:
        """Those whom the rule selected, the best first, or else every member."""
        return list(self.manifest.selected) or [member.client for member in self.manifest.members]

    @property
    def members(self) -> set[str]:
        return {member.client for member in self.manifest.members}


@dataclass(frozen=True)
class _Previous:
    """The run's newest result. The bytes are those that Flower holds anyway, and cannot change."""

    tensors: dict[str, bytes]
    sha256: str
    state_sha256: str | None


@dataclass(frozen=True)
class _Plan:
    """What a round was opened with, so that it can run again."""

    model: ArrayRecord
    nodes: Collection[str]
    start: Mapping[str, Any]
    amend: Callable[[int], Mapping[str, Any]]
    config: Mapping[str, str]


def is_overridden(method: object, own: object) -> bool:
    return getattr(method, "__func__", None) is not own


class Rounds:
    """Call `join` first. Arguments that are None are taken from its settings."""

    def __init__(
        self,
        connection: Connection | None,
        task: str | None,
        resume: bool | None,
        reset: Iterable[str] | None,
        like: Like | None = None,
        policy: FilePath | None = None,
    ) -> None:
        self._policy = policy
        self._like = [] if like is None else declare(like)
        self._given = connection, task, resume
        self._reset = [reset] if isinstance(reset, str) else list(reset or ())
        self._joined = False
        self._plan: _Plan | None = None
        self._is_private = False  # Whether the task's next round inherits clipping.
        self._open: tuple[Round, Label] | None = None
        self._ticket: Ticket | None = None
        self._resumed: Outcome | None = None
        self._previous: _Previous | None = None
        self.privacy: PrivacySpent | None = None
        self.resumed_after = 0
        """Flower's rounds up to this one ran before the restart."""
        self.screened = True
        """Whether other code may drop replies on their way here. If not, Flower has lost them."""

    @property
    def joined(self) -> bool:
        return self._joined

    @property
    def is_secure(self) -> bool:
        return self._policy is not None

    def join(self, settings: Settings) -> None:
        """Looks at what the task already holds, and resumes it or starts a new run."""
        connection, task, resume = self._given
        self._connection = connection or settings.connection(SERVER_DEFAULTS)
        self._coordinator = Coordinator(self._connection)
        self._is_on_gateway = is_url(self._connection.bootstrap)
        if self._policy is None:
            self._policy = settings.text("policy-file")
        secure_task = None if self._policy is None else Policy.read(self._policy).task
        task = task or settings.text("task") or secure_task or self._invited_task()
        resume = settings.flag("resume") if resume is None else resume
        if resume and not task:
            raise FedstreamError("INVALID_ARGUMENT", "resuming needs a name: set fedstream-task")
        self._task = task or f"flower-{secrets.token_hex(6)}"
        log(INFO, "fedstream: task %r at %s", self._task, self._connection.bootstrap)
        if self.is_secure:
            log(INFO, "fedstream: under a policy, nodes are not asked to evaluate")

        state = self._first_contact()
        self.privacy = state.privacy
        latest = state.open or state.last_ended
        self._first = self._next = 1 if latest is None else latest.number + 1
        if latest is not None and resume is None:
            raise FedstreamError(
                "ALREADY_EXISTS",
                f"the task {self._task!r} already has rounds: set fedstream-resume to true to "
                "continue its run, or to false to begin a new one",
            )
        if latest is not None:
            last = state.open or self._coordinator.round(self._task, latest.number).manifest()
            self._inherit(last.start)
        if latest is not None and resume:
            self._resume(state, self._coordinator.round(self._task, latest.number))
        elif state.open is not None:
            self._coordinator.round(self._task, state.open.number).abort("a new run begins")
        self._joined = True

    def leave(self) -> None:
        """Drops the connections. If the strategy starts again, that is a new run of the task."""
        self._coordinator.close()
        self._first, self.resumed_after, self._resumed = self._next, 0, None
        self._previous = self._plan = None

    def check_resumed_model(self, initial: ArrayRecord) -> None:
        if self._resumed is None or len(initial) == 0:
            return
        if _shapes(initial) != _shapes(self._resumed.arrays):
            raise FedstreamError(
                "FAILED_PRECONDITION",
                f"cannot resume the task {self._task!r}: its model has other tensors than this one",
            )

    def take_resumed(self) -> Outcome | None:
        """The outcome of the round `resumed_after`. It is given once, and then not held."""
        resumed, self._resumed = self._resumed, None
        return resumed

    def open(
        self,
        server_round: int,
        model: ArrayRecord,
        nodes: Collection[str],
        start: Mapping[str, Any],
        amend: Callable[[int], Mapping[str, Any]] = lambda _: {},
        config: Mapping[str, Any] | None = None,
    ) -> Ticket:
        """`start` holds keywords for `Coordinator.start`, among them `weight_key`.

        `amend` gives more of them for fedstream's round number, unless an open round is picked up.
        `config` is the instructions', to which the nodes of a secure round hold the server.
        """
        bound = {CONFIG_KEY: config_digest(config or {})} if self.is_secure else {}
        digest = fingerprint(model, nodes, {**start, **bound})
        label = Label(self._first, server_round, len(nodes), digest)
        if self._open is not None and self._open[1] != label:
            # A node that has a new id would count twice, and another model's updates do not fit.
            log(INFO, "fedstream: the open round was for other nodes or another model, and ends")
            self._open[0].abort("the strategy went on with other nodes or another model")
            self._open = None
        self._plan = _Plan(model, nodes, start, amend, bound)
        if self._open is None:
            return self._start(self._plan, label)
        log(INFO, "fedstream: picking up the open round, with the updates that it has")
        return self._issue(self._open[0], label, start)

    def starting_point(self, model: ArrayRecord) -> dict[str, Any]:
        """Keywords that start a round from this model, and from no other run's optimiser state."""
        previous = self._previous
        if self.is_secure:  # Never the job's own file, which a node could not write again.
            base = self._coordinator.put_model(self._task, base_file(model))
        elif previous is not None and previous.tensors == _bytes_of(model):
            base = previous.sha256
        else:
            arrays = {name: array.numpy() for name, array in model.items()}
            base = self._coordinator.put_model(self._task, arrays)
        return {"base": base, "state": (previous and previous.state_sha256) or "none"}

    def cancel(self, reason: str) -> None:
        """Ends the open round without a result, and so without spending privacy."""
        if self._open is not None:
            self._open[0].abort(reason)
            log(WARNING, "fedstream: the model stays as it is, since %s", reason)
        self._open = self._ticket = None

    def finish(
        self, server_round: int, by_node: Mapping[str, Message], start: Mapping[str, Any]
    ) -> Outcome | None:
        """Completes the round. None if no valid update came.

        If no round was opened, as for an empty model, the first reply with arrays declares it.
        """
        try:
            replies = by_client(by_node)
        except FedstreamError as error:
            self._give_up(error.message)
        if self.is_secure and (node := next((n for n in by_node if model_in(by_node[n])), "")):
            self._give_up(
                f"the reply of node {node} holds arrays that are not masked: give every node "
                "fedstream's ClientApp, its key and the policy"
            )
        if self._is_on_gateway and (node := next((n for n in by_node if model_in(by_node[n])), "")):
            self._give_up(
                f"the reply of node {node} holds arrays, which a coordinator cannot forward "
                "through a gateway: give every node fedstream's ClientApp, and send out a model "
                "that is not empty"
            )
        if not self._is_open(server_round):
            models = (model for reply in replies.values() if (model := model_in(reply)))
            if (model := next(models, None)) is None:
                return None
            if self._is_private:
                raise invalid("the task clips changes to the model that is sent, and that is empty")
            self.open(server_round, model, replies, start)
        assert self._open is not None and self._ticket is not None and self._plan is not None
        (round, label), plan = self._open, self._plan
        if self.screened and not replies:
            self.cancel("no reply was passed on")
            return None
        absent = set(plan.nodes) - by_node.keys() if self.screened else set()
        if self._is_on_gateway and self._has_other_weights(replies, start["weight_key"]):
            self._cannot_copy(_ON_GATEWAY)
        if self.screened and (start != plan.start or self._counts_any(round, absent, replies)):
            round.abort("the strategy has left out a reply, or changed the round's settings")
            round = self._run_again(round, replace(plan, start=start), label, replies)
        else:
            self._forward(self._ticket, replies)
        result = self._complete(round)
        if result is not None and self.screened and (lost := _unmatched(result.manifest, replies)):
            self._start(plan, label)  # Its abort keeps a later run from resuming with this result.
            self._give_up(
                f"the reply of node {lost} cannot be matched to its update: "
                "server code must pass on the keys that start with 'fedstream.'"
            )
        if result is not None and (
            (absent and _others_in(result.manifest, replies))
            or _is_reweighted(result.manifest, replies, start["weight_key"])
        ):
            round = self._run_again(round, replace(plan, start=start), label, replies)
            result = self._complete(round)
        outcome = None if result is None else self._outcome(server_round, result)
        manifest = round.manifest() if outcome is None else outcome.manifest
        self.privacy = manifest.privacy or self.privacy
        self._is_private = _clips(manifest.start)
        _report(manifest, replies)
        return outcome

    def _start(self, plan: _Plan, label: Label) -> Ticket:
        fields = {**plan.start, **plan.amend(self._next)}
        if (self._is_private or self.is_secure) and "base" not in fields:
            # The task's newest result may be another run's.
            fields |= self.starting_point(plan.model)
        round = self._coordinator.start(
            self._task,
            self._next,
            described(_specs(plan.model), self._like),
            input_format="flower",
            output_format="safetensors",
            config={**label.to_config(), **plan.config},
            policy=self._policy,
            reset=self._reset,
            **fields,
        )
        self._next += 1
        self._reset = []
        self._is_private |= _clips(fields)
        return self._issue(round, label, plan.start)

    def _issue(self, round: Round, label: Label, start: Mapping[str, Any]) -> Ticket:
        bootstrap, prefix = self._connection.bootstrap, self._connection.prefix
        self._open = round, label
        self._ticket = Ticket(
            self._task, round.number, start["weight_key"], bootstrap, prefix, self.is_secure
        )
        return self._ticket

    def _inherit(self, start: Mapping[str, Any]) -> None:
        """The strategy cannot tell an operator's settings from an earlier run's, and drops none."""
        if "policy" in start and "policy" not in self._reset and not self.is_secure:
            raise invalid(f"the task {self._task!r} is secure, so the strategy needs its policy")
        kept = [n for n in ("roster", "exclude", "privacy") if n in start and n not in self._reset]
        self._is_private = "privacy" in kept and _clips(start)
        if "policy" in start and "roster" in kept:  # That is the policy's own.
            kept.remove("roster")
        if kept:
            log(
                WARNING,
                "fedstream: the task keeps its %s, until replaced or reset",
                " and ".join(kept),
            )

    def _counts_any(self, round: Round, absent: set[str], replies: Mapping[str, Message]) -> bool:
        """Shuts out the nodes without a reply. True if that came too late for one of them."""
        # A node that sends with a token cannot be shut out, since only its reply tells its id.
        if absent and round.status().included > sum(r.has_content() for r in replies.values()):
            return True
        if absent and (roster := self._roster()):
            absent = absent & roster.keys()
        if not absent:
            return False
        before = round.status().discarded
        for node in absent:
            round.close_client(node, message="the strategy was given no reply of this node")
        return round.status().discarded - before < len(absent)

    def _has_other_weights(self, replies: Mapping[str, Message], weight_key: str) -> bool:
        """Tells from the mod's notes, before there is a result with the wrong weights."""
        if all(
            sent_weight(reply) is None or weight_of(reply, weight_key) in (None, sent_weight(reply))
            for reply in replies.values()
        ):
            return False
        opened = self._coordinator.state(self._task).open
        return opened is not None and not _has_noise(opened.start)

    def _roster(self) -> dict[str, Mapping[str, Any]]:
        """The entries of those whom the open round admits. Empty if it admits anyone."""
        opened = self._coordinator.state(self._task).open
        start = {} if opened is None else opened.start
        entries = {entry["client"]: entry for entry in start.get("roster", ())}
        return {node: e for node, e in entries.items() if node not in start.get("exclude", ())}

    def _run_again(
        self, ended: Round, plan: _Plan, label: Label, replies: Mapping[str, Message]
    ) -> Round:
        """Opens a round that holds the updates of these replies alone, at their weights."""
        log(INFO, "fedstream: the round runs again, with the replies as they were passed on")
        ticket = self._start(plan, label)
        weights = {
            node: weight_of(reply, ticket.weight_key) if reply.has_content() else None
            for node, reply in replies.items()
            if not model_in(reply)
        }
        if any(replies[node].has_content() for node in weights):
            self._copy(ended, ticket, weights)
        self._forward(ticket, replies)
        return self._coordinator.round(self._task, ticket.round)

    def _copy(self, ended: Round, ticket: Ticket, weights: Mapping[str, float | None]) -> None:
        roster = self._roster()
        if self._is_on_gateway:
            obstacle = _ON_GATEWAY
        elif any("public_key" in roster.get(node, ()) for node in weights):
            obstacle = "they are signed for one round"
        else:
            try:
                source = RoundId(self._task, ended.number)
                copy_updates(self._connection, source, ticket.round, weights)
                return
            except FedstreamError as error:
                if error.code != "PERMISSION_DENIED":
                    raise
                obstacle = f"that needs Read and Write on {ticket.prefix}.updates"
        self._cannot_copy(obstacle)

    def _cannot_copy(self, obstacle: str) -> NoReturn:
        self._give_up(
            "a reply was dropped or reweighted after its node had sent the update, and the updates "
            f"that count cannot be copied to a new round, since {obstacle}"
        )

    def _give_up(self, reason: str) -> NoReturn:
        self.cancel(reason)
        raise FedstreamError("FAILED_PRECONDITION", reason) from None

    def _is_open(self, server_round: int) -> bool:
        return (
            self._open is not None
            and self._ticket is not None
            and self._open[1].server_round == server_round
        )

    def _impatient(self) -> Connection:
        return replace(
            self._connection, timeout=min(self._connection.timeout, _FIRST_CONTACT_SECONDS)
        )

    def _invited_task(self) -> str | None:
        with closing(transport_for(self._impatient())) as transport:
            invited = transport.invitation()
        return None if invited is None else invited.task

    def _first_contact(self) -> TaskState:
        with Coordinator(self._impatient()) as impatient:
            return impatient.state(self._task)

    def _resume(self, state: TaskState, latest: Round) -> None:
        label = self._label(state.open.config if state.open else latest.manifest().config)
        self._first = label.first_round
        if state.open is not None:
            status = latest.status()
            if status.state == "STARTED" and (self.screened or status.included < label.nodes):
                self._open = latest, label
            elif status.state == "STARTED":
                self._complete(latest)
        state = self._coordinator.state(self._task)
        newest, self.privacy = state.newest_result, state.privacy
        if newest is None or newest.number < self._first:
            return
        result = self._coordinator.round(self._task, newest.number).result()
        server_round = self._label(result.manifest.config).server_round
        if (
            state.open is None
            and latest.number > newest.number
            and label.server_round == server_round
        ):
            raise FedstreamError(
                "FAILED_PRECONDITION",
                f"cannot resume the task {self._task!r}: its newest result counts other updates or "
                "weights than the strategy passed on, and the round could not run again",
            )
        self._resumed = self._outcome(server_round, result)
        self.resumed_after = self._resumed.server_round
        log(
            WARNING,
            "fedstream: resuming the task %r after round %d, from its result of %s",
            self._task,
            self.resumed_after,
            result.manifest.closed_at.isoformat(" ", "seconds"),
        )

    def _label(self, config: Mapping[str, Any]) -> Label:
        if (label := Label.from_config(config)) is None:
            raise FedstreamError(
                "FAILED_PRECONDITION",
                f"cannot resume the task {self._task!r}: "
                "its last round was not started by a Flower strategy",
            )
        return label

    def _forward(self, ticket: Ticket, replies: Mapping[str, Message]) -> None:
        """Errors go too, so that the manifest has their reasons."""
        carrying = [node for node, reply in replies.items() if model_in(reply)]
        failed = [node for node, reply in replies.items() if reply.has_error()]
        # A coordinator's token sends no updates, and a secure round takes only the sites' own.
        if self._is_on_gateway or self.is_secure:
            for node in failed:
                log(WARNING, "fedstream: node %s failed: %.500s", node, replies[node].error.reason)
            return
        if carrying:
            log(INFO, "fedstream: %d update(s) came through the ServerApp", len(carrying))

        def forward(node: str) -> None:
            try:
                upload(self._connection, ticket, node, replies[node])
            except FedstreamError as error:
                if error.code != "INVALID_ARGUMENT":
                    raise
                log(WARNING, "fedstream: cannot forward the reply of node %s: %s", node, error)

        with ThreadPoolExecutor(_FORWARDED_AT_ONCE) as pool:
            list(pool.map(forward, carrying + failed))

    def _complete(self, round: Round) -> Result | None:
        self._open = self._ticket = self._plan = None
        try:
            return round.complete()
        except RoundAborted as abort:
            if abort.code != _TOO_FEW_UPDATES:
                raise
            log(WARNING, "fedstream: the model stays as it is, since %s", abort)
            return None

    def _outcome(self, server_round: int, result: Result) -> Outcome:
        outcome = Outcome.of(server_round, result)
        state = outcome.manifest.state_sha256
        self._previous = _Previous(_bytes_of(outcome.arrays), result.sha256, state)
        return outcome


def _bytes_of(model: ArrayRecord) -> dict[str, bytes]:
    return {name: array.data for name, array in model.items()}


def _specs(model: ArrayRecord) -> list[TensorSpec]:
    """The .npy headers decide, as in Flower. The tensors are decoded one at a time."""
    return [spec for name, array in model.items() for spec in declare({name: array.numpy()})]


def _shapes(model: ArrayRecord) -> dict[str, tuple[int, ...]]:
    return {spec.name: spec.shape for spec in _specs(model)}


def _clips(start: Mapping[str, Any]) -> bool:
    return "clip_norm" in start.get("privacy", ())


def _has_noise(start: Mapping[str, Any]) -> bool:
    """Then every weight is 1."""
    return bool(start.get("privacy", {}).get("noise_multiplier"))


def _others_in(manifest: Manifest, replies: Mapping[str, Message]) -> set[str]:
    """The members that no reply stands for, such as a dropped node under its token's id."""
    return {member.client for member in manifest.members} - replies.keys()


def _unmatched(manifest: Manifest, replies: Mapping[str, Message]) -> str | None:
    """A node whose update seems to count under an id that its reply no longer names."""
    if not _others_in(manifest, replies):
        return None
    judged = {m.client for m in manifest.members} | {r.client for r in manifest.rejections}
    return next(
        (n for n, reply in replies.items() if n not in judged and reply.has_content()), None
    )


def _is_reweighted(manifest: Manifest, replies: Mapping[str, Message], weight_key: str) -> bool:
    """Whether a reply's weight was changed after the mod had sent its update."""
    if _has_noise(manifest.start):
        return False
    sent = ((member, replies.get(member.client)) for member in manifest.members)
    return any(
        weight_of(reply, weight_key) not in (None, member.weight)
        for member, reply in sent
        if reply is not None and reply.has_content() and not model_in(reply)
    )


def _report(manifest: Manifest, replies: Mapping[str, Message]) -> None:
    members = {member.client for member in manifest.members}
    rejections = {r.client: r for r in reversed(manifest.rejections) if r.client not in members}
    failures = len((replies.keys() | rejections.keys()) - members)
    log(INFO, "fedstream: %d results and %d failures", len(members), failures)
    for node, rejection in rejections.items():
        cause, message = rejection.cause, rejection.message
        log(WARNING, "fedstream: node %s does not count (%s): %s", node, cause, message)
    if manifest.code == "OK":
        for node in replies.keys() - members - rejections.keys():
            log(WARNING, "fedstream: node %s replied, but no update of it counts", node)
