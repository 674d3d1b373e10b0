"""A Flower round under SecAgg+: its `SecAggPlusWorkflow`, and a `ClientApp` with `secaggplus_mod`.

Each client is a node with keys and state of its own. Over bare TCP, a few sender processes host
them all. In the deployment runtime, each is a SuperNode.
"""

import multiprocessing
import socket
from contextlib import suppress
from typing import Any, cast

from flwr.app import ArrayRecord, ConfigRecord, Context, RecordDict
from flwr.client.mod import secaggplus_mod
from flwr.clientapp import ClientApp
from flwr.common import FitIns, Parameters, Scalar, parameters_to_ndarrays
from flwr.common.constant import SUPERLINK_NODE_ID
from flwr.server import ClientManager, LegacyContext
from flwr.server.client_proxy import ClientProxy
from flwr.server.compat.grid_client_proxy import GridClientProxy
from flwr.server.strategy import FedAvg
from flwr.server.workflow import SecAggPlusWorkflow
from flwr.server.workflow.constant import MAIN_CONFIGS_RECORD, MAIN_PARAMS_RECORD, Key
from flwr.serverapp import Grid
from flwr.supercore.task_identity import TaskIdentity

from peers_harness import flower_deployment, loopback, secagg
from peers_harness.flower_link import Link, LinkGrid
from peers_harness.flower_round import NO_MODEL, Results, Sender
from peers_harness.trial import Runs, Trial

Shapes = dict[str, tuple[int, ...]]

RUN = 1
FIRST_NODE = SUPERLINK_NODE_ID + 1


def context_of(node: int) -> Context:
    return Context(RUN, node, {}, RecordDict(), {})


def send(address: tuple[str, int]) -> None:
    sender = Sender([secagg.without_scalars(file) for file in Trial.current().files()])
    app = ClientApp(lambda context: sender, mods=[secaggplus_mod])
    contexts: dict[int, Context] = {}
    link = Link(socket.create_connection(address))
    with suppress(ConnectionError):  # The server has finished.
        while True:
            message = link.receive()
            node = message.metadata.dst_node_id
            link.send(app(message, contexts.setdefault(node, context_of(node))))


class TimedStrategy(FedAvg):
    """Asks every client, and stops the clock when it is handed the unmasked mean."""

    def __init__(self, runs: Runs, grid: Grid, nodes: list[int], shapes: Shapes) -> None:
        super().__init__()
        self._runs, self._shapes = runs, shapes
        self._nodes = [GridClientProxy(node, grid, RUN) for node in nodes[: runs.clients]]
        self.finished = False

    def configure_fit(
        self, server_round: int, parameters: Parameters, client_manager: ClientManager
    ) -> list[tuple[ClientProxy, FitIns]]:
        return [(node, FitIns(NO_MODEL, {"client": i})) for i, node in enumerate(self._nodes)]

    def aggregate_fit(
        self, server_round: int, results: Results, failures: list[Any]
    ) -> tuple[None, dict[str, Scalar]]:
        """Every result holds the same mean, which FedAvg would only average again."""
        clocks = self._runs.stop()
        arrays = zip(self._shapes, parameters_to_ndarrays(results[0][1].parameters), strict=True)
        mean = {name: array.reshape(self._shapes[name]) for name, array in arrays}
        self._runs.end(clocks, len(results), mean)
        self.finished = True
        return None, {}


def play_round(runs: Runs, grid: Grid, nodes: list[int], shapes: Shapes) -> None:
    workflow = SecAggPlusWorkflow(
        secagg.NUM_SHARES,
        secagg.RECONSTRUCTION_THRESHOLD,
        max_weight=secagg.MAX_WEIGHT,
        clipping_range=secagg.CLIPPING_RANGE,
        quantization_range=1 << secagg.quantization_bits(runs.clients),
        modulus_range=1 << secagg.MODULUS_BITS,
    )
    strategy = TimedStrategy(runs, grid, nodes, shapes)
    context = LegacyContext(context_of(SUPERLINK_NODE_ID), strategy=strategy)
    context.state[MAIN_CONFIGS_RECORD] = ConfigRecord({Key.CURRENT_ROUND: 1})
    context.state[MAIN_PARAMS_RECORD] = ArrayRecord()
    runs.begin()
    workflow(grid, context)
    if not strategy.finished:
        raise RuntimeError("SecAgg+ halted without an aggregate")


def play_rounds(trial: Trial, grid: Grid, nodes: list[int]) -> None:
    shapes = {name: tensor.shape for name, tensor in trial.files()[0].items()}
    runs = Runs(trial)
    while not runs.done:
        play_round(runs, grid, nodes, shapes)


def run_over_tcp(trial: Trial) -> None:
    # Flower stamps these on every message.
    TaskIdentity.run_id, TaskIdentity.node_id, TaskIdentity.task_id = RUN, SUPERLINK_NODE_ID, 1
    spawning = multiprocessing.get_context("spawn")
    with socket.create_server((loopback.HOST, 0)) as server:
        for _ in range(trial.senders):
            spawning.Process(target=send, args=[server.getsockname()], daemon=True).start()
        grid = cast(Grid, LinkGrid([Link(server.accept()[0]) for _ in range(trial.senders)]))
    play_rounds(trial, grid, [FIRST_NODE + client for client in range(trial.clients)])


def main() -> None:
    trial = Trial.current()
    {secagg.BARE_TCP: run_over_tcp, secagg.DEPLOYMENT: flower_deployment.run}[trial.variant](trial)


if __name__ == "__main__":
    main()
