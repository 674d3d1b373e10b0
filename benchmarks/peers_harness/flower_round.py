"""A Flower round over loopback gRPC: its server, its client loop and its FedAvg.

This is the streaming transport of `start_server`, which neither polls nor starts a process for a
message, as a SuperNode does. It needs a connection and threads for each client, so a few sender
processes stand for all the clients. Their updates are serialised before the clock starts.
"""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from itertools import count

from flwr.client import Client
from flwr.common import (
    Code,
    FitIns,
    FitRes,
    Parameters,
    Status,
    ndarrays_to_parameters,
    parameters_to_ndarrays,
)
from flwr.compat.client.app import start_client
from flwr.server import SimpleClientManager
from flwr.server.client_proxy import ClientProxy
from flwr.server.strategy import FedAvg
from flwr.server.superlink.fleet.grpc_bidi.grpc_server import start_grpc_server

from peers_harness import loopback
from peers_harness.trial import Runs, Trial
from peers_harness.updates import Tensors, file_of, weight_of

NO_MODEL = Parameters(tensors=[], tensor_type="numpy.ndarray")
Results = list[tuple[ClientProxy, FitRes]]


class Sender(Client):
    def __init__(self, files: list[Tensors]) -> None:
        self._parameters = [ndarrays_to_parameters(list(file.values())) for file in files]

    def fit(self, ins: FitIns) -> FitRes:
        client = int(ins.config["client"])
        kept = self._parameters[file_of(client)]
        update = Parameters(list(kept.tensors), kept.tensor_type)  # Flower empties the list.
        return FitRes(Status(Code.OK, ""), update, weight_of(client), {})


def send(address: str) -> None:
    start_client(server_address=address, client=Sender(Trial.current().files()), insecure=True)


def play_round(runs: Runs, senders: list[ClientProxy], names: list[str]) -> None:
    """As Flower's `Server.fit_round`, but that asks a connection for only one update."""
    clients = count()

    def collect(sender: ClientProxy) -> Results:
        results = []
        while not runs.overdue and (client := next(clients)) < runs.clients:
            results.append((sender, sender.fit(FitIns(NO_MODEL, {"client": client}), None, 1)))
        return results

    runs.begin()
    with ThreadPoolExecutor(len(senders)) as pool:
        results = [result for share in pool.map(collect, senders) for result in share]
    mean, _ = FedAvg().aggregate_fit(1, results, [])
    clocks = runs.stop()
    assert mean is not None
    runs.end(clocks, len(results), dict(zip(names, parameters_to_ndarrays(mean), strict=True)))


def main() -> None:
    trial = Trial.current()
    names = list(trial.files()[0])
    address = f"{loopback.HOST}:{loopback.free_ports(1)[0]}"
    manager = SimpleClientManager()
    server = start_grpc_server(manager, address)
    spawning = multiprocessing.get_context("spawn")
    for _ in range(trial.senders):
        spawning.Process(target=send, args=[address], daemon=True).start()
    manager.wait_for(trial.senders)

    runs = Runs(trial)
    while not runs.done:
        play_round(runs, list(manager.all().values()), names)
    server.wait_for_termination()


if __name__ == "__main__":
    main()
