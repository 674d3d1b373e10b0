"""The strategy for apps on `flwr.server.strategy`, whose clients are `NumPyClient` or `Client`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from flwr.app import (
    Array,
    ArrayRecord,
    ConfigRecord,
    Error,
    Message,
    MessageType,
    Metadata,
    MetricRecord,
    RecordDict,
)
from flwr.common import EvaluateIns, FitIns, FitRes, Parameters, Scalar
from flwr.common.constant import ErrorCode
from flwr.server import ClientManager, strategy
from flwr.server.client_proxy import ClientProxy

from fedstream import _start
from fedstream._connection import Connection
from fedstream._errors import invalid
from fedstream._keys import FilePath
from fedstream.flower._rounds import Rounds, is_overridden
from fedstream.flower._sender import client_of
from fedstream.flower._settings import Settings
from fedstream.flower._ticket import without_ticket
from fedstream.flower._upload import FIT_COUNT_KEY, FIT_COUNT_RECORD, FIT_METRICS_RECORD

__all__ = ["FedAvg"]

_NUMPY = "numpy.ndarray"

_Failure = tuple[ClientProxy, FitRes] | BaseException


class FedAvg(strategy.FedAvg):
    """Flower's older FedAvg, with the mean taken in fedstream. `inplace` has no effect.

    `connection`, `task`, `resume`, `tensor_rules`, `reset` and `policy` are as in
    `fedstream.flower.FedAvg`. A tensor's name is its position: `"0"`, `"1"` and so on.
    """

    def __init__(
        self,
        *,
        connection: Connection | None = None,
        task: str | None = None,
        resume: bool | None = None,
        tensor_rules: Mapping[str, _start.Rule] | None = None,
        reset: Iterable[str] | None = None,
        policy: FilePath | None = None,
        **kwargs: Any,  # noqa: ANN401
    ) -> None:
        super().__init__(**kwargs)
        self._rounds = Rounds(connection, task, resume, reset, policy=policy)
        self._given = {} if tensor_rules is None else {"tensor_rules": tensor_rules}
        self._asked: list[str] = []
        self._expected = 0

    def _start_fields(self, server_round: int) -> dict[str, Any]:
        """Keywords for `Coordinator.start`. A strategy with another rule changes these alone."""
        needed = 1 if self.accept_failures else max(self._expected, 1)
        fields = {"rule": {"mean": {}}, "weight_key": "num-examples", "min_clients": needed}
        return {**fields, **self._given}

    def initialize_parameters(self, client_manager: ClientManager) -> Parameters | None:
        """After a restart, this is the task's newest result."""
        initial = super().initialize_parameters(client_manager)
        self._join(client_manager)
        if initial is not None:
            self._rounds.check_resumed_model(_record_of(initial))
        resumed = self._rounds.take_resumed()
        if self._rounds.is_secure and resumed is None and not (initial and initial.tensors):
            raise invalid("no node with a policy gives its model, so give initial_parameters")
        return initial if resumed is None else _parameters_of(resumed.arrays)

    def configure_fit(
        self, server_round: int, parameters: Parameters, client_manager: ClientManager
    ) -> list[tuple[ClientProxy, FitIns]]:
        """Samples clients as Flower does, opens the round, and names it in the instructions."""
        self._join(client_manager)
        if server_round <= self._rounds.resumed_after:
            return []
        instructions = super().configure_fit(server_round, parameters, client_manager)
        self._asked = [client.cid for client, _ in instructions]
        self._expected = len(self._asked)
        if not instructions or not parameters.tensors:
            return instructions
        start = self._start_fields(server_round)
        model, config = _record_of(parameters), instructions[0][1].config
        ticket = self._rounds.open(server_round, model, self._asked, start, config=config)
        return [
            (client, replace(ins, config={**ins.config, **ticket.to_config()}))
            for client, ins in instructions
        ]

    def aggregate_fit(
        self, server_round: int, results: list[tuple[ClientProxy, FitRes]], failures: list[_Failure]
    ) -> tuple[Parameters | None, dict[str, Scalar]]:
        """Completes the round. A result that a subclass or a wrapper holds back does not count."""
        self._join(None)
        if server_round <= self._rounds.resumed_after:
            return None, {}
        # Flower gives a result or a failure for every client that it has asked.
        self._expected = len(results) + len(failures)
        moved = any(isinstance(f, tuple) and not _has_failed(f[1]) for f in failures)
        self._rounds.screened = self._is_overridden() or moved or self._expected != len(self._asked)
        replies = self._replies(results, failures)
        outcome = self._rounds.finish(server_round, replies, self._start_fields(server_round))
        if outcome is None:
            return None, {}
        if self._rounds.is_secure:
            return _parameters_of(outcome.arrays), outcome.manifest.metrics
        members = outcome.members
        reported = [
            (res.num_examples, without_ticket(res.metrics))
            for c, res in results
            if client_of(replies[c.cid], c.cid) in members
        ]
        aggregate = self.fit_metrics_aggregation_fn
        return _parameters_of(outcome.arrays), aggregate(reported) if aggregate and reported else {}

    def configure_evaluate(
        self, server_round: int, parameters: Parameters, client_manager: ClientManager
    ) -> list[tuple[ClientProxy, EvaluateIns]]:
        """As in Flower, except that rounds before the resumed one have no model to evaluate."""
        if server_round < self._rounds.resumed_after or self._rounds.is_secure:
            return []
        return super().configure_evaluate(server_round, parameters, client_manager)

    def evaluate(
        self, server_round: int, parameters: Parameters
    ) -> tuple[float, dict[str, Scalar]] | None:
        """As in Flower, except that rounds before the resumed one have no model to evaluate."""
        if server_round < self._rounds.resumed_after:
            return None
        return super().evaluate(server_round, parameters)

    def _is_overridden(self) -> bool:
        return is_overridden(self.aggregate_fit, FedAvg.aggregate_fit)

    def _join(self, client_manager: ClientManager | None) -> None:
        if self._rounds.joined:
            return
        self._rounds.screened = self._is_overridden()
        grid = None
        # Only a client's proxy leads to the run, and so to its config.
        if client_manager is not None:
            # Counting makes Flower look for nodes at once, where waiting takes five seconds.
            if client_manager.num_available() == 0:
                client_manager.wait_for(1, timeout=86400)
            grid = getattr(next(iter(client_manager.all().values()), None), "grid", None)
        self._rounds.join(Settings.of_run(grid))

    def _replies(
        self, results: list[tuple[ClientProxy, FitRes]], failures: list[_Failure]
    ) -> dict[str, Message]:
        # A good result that was moved among the failures has been held back.
        failed = [f for f in failures if isinstance(f, tuple) and _has_failed(f[1])]
        replies = {client.cid: _reply(_content_of(res)) for client, res in results + failed}
        if self._rounds.screened:
            return replies
        # Flower's exceptions do not say which client they are from.
        reasons = {str(failure) for failure in failures if isinstance(failure, BaseException)}
        reason = reasons.pop() if len(reasons) == 1 else "Flower got no result from this client"
        failure = _reply(Error(ErrorCode.UNKNOWN, reason))
        return dict.fromkeys(self._asked, failure) | replies


def _record_of(parameters: Parameters) -> ArrayRecord:
    arrays = (Array("", (), parameters.tensor_type, data) for data in parameters.tensors)
    return ArrayRecord({str(index): array for index, array in enumerate(arrays)})


def _parameters_of(record: ArrayRecord) -> Parameters:
    return Parameters([array.data for array in record.values()], _NUMPY)


def _has_failed(res: FitRes) -> bool:
    return bool(res.status.code.value != 0)


def _content_of(res: FitRes) -> RecordDict | Error:
    if _has_failed(res):
        return Error(ErrorCode.UNKNOWN, f"{res.status.code.name}: {res.status.message}")
    return RecordDict(
        {
            "fitres.parameters": _record_of(res.parameters),
            FIT_COUNT_RECORD: MetricRecord({FIT_COUNT_KEY: res.num_examples}),
            FIT_METRICS_RECORD: ConfigRecord(dict(res.metrics)),
            "fitres.status": ConfigRecord({"code": 0, "message": res.status.message}),
        }
    )


def _reply(content: RecordDict | Error) -> Message:
    """Flower keeps no metadata with a FitRes, and fedstream needs none."""
    metadata = Metadata(0, "", 0, 0, "", "", 0.0, 0.0, MessageType.TRAIN)
    reply: Message = Message(content, metadata=metadata)  # type: ignore[call-overload]
    return reply
