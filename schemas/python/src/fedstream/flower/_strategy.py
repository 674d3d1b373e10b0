"""The strategy for apps on Flower's Message API."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from logging import WARNING
from typing import Any

from flwr.app import ArrayRecord, ConfigRecord, Message, Metadata, MetricRecord, RecordDict
from flwr.common import log
from flwr.serverapp import Grid, strategy
from flwr.serverapp.strategy.strategy_utils import aggregate_metricrecords

from fedstream import _start
from fedstream._connection import Connection
from fedstream._declarations import Like
from fedstream._errors import invalid
from fedstream._keys import FilePath
from fedstream.flower._rounds import Outcome, Rounds, is_overridden
from fedstream.flower._sender import by_client, without_note
from fedstream.flower._settings import Settings
from fedstream.flower._upload import without_arrays

Evaluate = Callable[[int, ArrayRecord], MetricRecord | None]


class FedAvg(strategy.FedAvg):
    """Flower's FedAvg, with the mean taken in fedstream. It has some more arguments.

    Each of these defaults to the run config's `fedstream-…` keys, then to the environment:
    `connection` says where the cluster is, and `task` names the run there. If that task already has
    rounds, `resume` must say whether to continue its run or to begin a new one.

    `roster` and `tensor_rules` are as for `Coordinator.start`, and so is `reset`, which goes with
    the first round. A node's client id is that of its token, or else its node id, as text.

    `like` is the PyTorch module, from which rounds learn its buffers and tied weights.

    `policy` is the file that makes the run secure. Nodes are then not asked to evaluate, and the
    training metrics are the job's weighted means.
    """

    def __init__(
        self,
        *args: Any,  # noqa: ANN401
        connection: Connection | None = None,
        task: str | None = None,
        resume: bool | None = None,
        roster: _start.Roster | None = None,
        tensor_rules: Mapping[str, _start.Rule] | None = None,
        reset: Iterable[str] | None = None,
        like: Like | None = None,
        policy: FilePath | None = None,
        **kwargs: Any,  # noqa: ANN401
    ) -> None:
        super().__init__(*args, **kwargs)
        self._rounds = Rounds(connection, task, resume, reset, like, policy)
        self._given: dict[str, Any] = {} if roster is None else {"roster": _start.roster(roster)}
        if tensor_rules is not None:
            self._given["tensor_rules"] = tensor_rules
        self._instructions: list[Metadata] = []
        self._privacy: Mapping[str, float] | None = None  # Set by a wrapper, during its calls.

    def _rule(self) -> dict[str, Any]:
        return {"mean": {}}

    def _needs_base(self) -> bool:
        """Whether the rule starts from the model that was sent out."""
        return False

    def _start_fields(self, server_round: int) -> dict[str, Any]:
        """Keywords for `Coordinator.start`. They tell whether an open round can be picked up."""
        fields = {"rule": self._rule(), "weight_key": self.weighted_by_key, **self._given}
        return fields if self._privacy is None else {**fields, "privacy": self._privacy}

    def _amendments(self, server_round: int, arrays: ArrayRecord, number: int) -> dict[str, Any]:
        """Further keywords, which depend on what the task holds. `number` is fedstream's."""
        return self._rounds.starting_point(arrays) if self._starts_from_model() else {}

    def _starts_from_model(self) -> bool:
        return self._needs_base() or self._privacy is not None or self._rounds.is_secure

    def start(
        self,
        grid: Grid,
        initial_arrays: ArrayRecord,
        num_rounds: int = 3,
        timeout: float = 3600,
        train_config: ConfigRecord | None = None,
        evaluate_config: ConfigRecord | None = None,
        evaluate_fn: Evaluate | None = None,
    ) -> strategy.Result:
        """Flower's own loop. After a restart, the rounds that are done pass without any work."""
        configs = train_config, evaluate_config
        return self._run(
            partial(super().start, grid, initial_arrays, num_rounds, timeout, *configs),
            grid,
            num_rounds,
            evaluate_fn,
        )

    def _run(
        self,
        loop: Callable[[Evaluate | None], strategy.Result],
        grid: Grid,
        num_rounds: int,
        evaluate_fn: Evaluate | None,
        screened: bool = False,
    ) -> strategy.Result:
        """`screened` says that a wrapper may drop replies."""
        overridden = is_overridden(self.aggregate_train, FedAvg.aggregate_train)
        self._rounds.screened = screened or overridden
        self._join(grid)
        done = self._rounds.resumed_after

        def evaluate(server_round: int, arrays: ArrayRecord) -> MetricRecord | None:
            if evaluate_fn is None or 0 < server_round < done:
                return None
            return evaluate_fn(server_round, arrays)

        try:
            if done > num_rounds:
                raise invalid(f"the task has run {done} rounds, and num_rounds is {num_rounds}")
            return loop(evaluate if evaluate_fn else None)
        finally:
            self._rounds.screened = True
            self._rounds.leave()

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        """Samples nodes as Flower does, opens the round, and names it in the instructions."""
        self._join(grid)
        if server_round == self._rounds.resumed_after:
            self._rounds.check_resumed_model(arrays)
        if server_round <= self._rounds.resumed_after:
            return []
        if len(arrays) == 0 and self._starts_from_model():
            raise invalid("this strategy starts from the model that it sends, and that is empty")
        messages = list(super().configure_train(server_round, arrays, config, grid))
        self._instructions = [message.metadata for message in messages]
        if messages and len(arrays) > 0:
            nodes = [str(message.metadata.dst_node_id) for message in messages]
            amend = partial(self._amendments, server_round, arrays)
            start = self._start_fields(server_round)
            ticket = self._rounds.open(server_round, arrays, nodes, start, amend, config)
            ticketed = ConfigRecord({**config, **ticket.to_config()})
            for message in messages:
                message.content = RecordDict({**message.content, self.configrecord_key: ticketed})
        return messages

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord | None, MetricRecord | None]:
        """Completes the round. A reply that a subclass or a wrapper holds back does not count."""
        self._join(None)
        if server_round < self._rounds.resumed_after:
            return None, None
        by_node = self._by_node(replies)
        outcome = self._rounds.take_resumed() or self._rounds.finish(
            server_round, by_node, self._start_fields(server_round)
        )
        if outcome is None:
            return None, None
        return outcome.arrays, self._train_metrics(outcome, by_client(by_node))

    def configure_evaluate(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        """As in Flower, except that rounds before the resumed one have no model to evaluate."""
        if server_round < self._rounds.resumed_after or self._rounds.is_secure:
            return []
        return super().configure_evaluate(server_round, arrays, config, grid)

    def _join(self, grid: Grid | None) -> None:
        if not self._rounds.joined:
            self._rounds.join(Settings.of_run(grid))

    def _by_node(self, replies: Iterable[Message]) -> dict[str, Message]:
        # An error that the SuperLink makes up names no node, only the instruction.
        asked = {m.message_id: m.dst_node_id for m in self._instructions if m.message_id}
        return {
            str(asked.get(reply.metadata.reply_to_message_id, reply.metadata.src_node_id)): reply
            for reply in replies
        }

    def _train_metrics(self, outcome: Outcome, replies: dict[str, Message]) -> MetricRecord | None:
        if self.train_metrics_aggr_fn is aggregate_metricrecords or self._rounds.is_secure:
            return MetricRecord(outcome.manifest.metrics)
        members = outcome.contributors
        if not outcome.manifest.selected:
            arrival = {node: index for index, node in enumerate(replies)}
            members.sort(key=lambda node: arrival.get(node, 0))
        contents = [
            without_note(without_arrays(replies[node].content))
            for node in members
            if node in replies and replies[node].has_content()
        ]
        if len(contents) < len(members):
            missing = len(members) - len(contents)
            log(WARNING, "fedstream: train_metrics_aggr_fn lacks the replies of %d nodes", missing)
        return self.train_metrics_aggr_fn(contents, self.weighted_by_key) if contents else None
