"""Trains the digits CNN over five sites, uncompressed and with each compression, through `up`.

A seed fixes the split, the first weights and the batches, so only the compression differs between
its runs. The bytes are those of one site's updates, as Kafka holds them.
"""

import argparse
import os
import socket
import statistics
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import torch
from sklearn.datasets import load_digits  # type: ignore[import-untyped]
from torch import Tensor, nn

import fedstream
from fedstream._broker import Broker
from fedstream._record import Record

FEDSTREAM = Path(__file__).resolve().parent.parent / "local-cluster" / "fedstream"
SITES, HELD_OUT, BATCH = 5, 360, 32
COMPRESSIONS: dict[str, Mapping[str, object] | None] = {
    "none": None,
    "int8": {"int8": {}},
    "topK": {"top_k": {"share": 0.05}},
}


def network() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU()),
        *(nn.Conv2d(16, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(32 * 4 * 4, 10)),
    )


def train(model: nn.Module, images: Tensor, labels: Tensor) -> None:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    for batch in torch.randperm(len(labels)).split(BATCH):  # type: ignore[no-untyped-call]
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(images[batch]), labels[batch])
        loss.backward()  # type: ignore[no-untyped-call]
        optimizer.step()


def accuracy_of(
    coordinator: fedstream.Coordinator,
    clients: list[fedstream.Client],
    name: str,
    seed: int,
    rounds: int,
) -> float:
    """In percent, of the last result on images that no site has."""
    torch.manual_seed(seed)
    digits = load_digits()
    images = torch.tensor(digits.images, dtype=torch.float32).unsqueeze(1) / 16
    labels = torch.tensor(digits.target)
    order = torch.randperm(len(labels))
    held_out, shares = order[:HELD_OUT], order[HELD_OUT:].chunk(SITES)
    task, model, compression = f"{name}-{seed}", network(), COMPRESSIONS[name]
    result: fedstream.Checkpoint | None = None
    for number in range(1, rounds + 1):
        first = model if result is None else None
        round = coordinator.start(
            task, number, model, base=first, goal=SITES, compression=compression
        )
        base = result or coordinator.current_model(task)
        assert base is not None
        for client, share in zip(clients, shares, strict=True):
            model.load_state_dict(base.state_dict())
            train(model, images[share], labels[share])
            client.send(task, number, model, weight=len(share), base=base)
        result = round.result()
        if [m.compressed for m in round.manifest().members] != [bool(compression)] * SITES:
            raise SystemExit(f"round {number} of {task} was not sent as asked")
    assert result is not None
    model.load_state_dict(result.state_dict())
    right = model.eval()(images[held_out]).argmax(1) == labels[held_out]
    return 100 * float(right.float().mean())


def bytes_sent(connection: fedstream.Connection, client: str, task: str) -> int:
    sizes = []

    def note(record: Record) -> None:
        if record.key == client.encode() and record.headers["task"] == task:
            sizes.append(len(record.value))

    with closing(Broker(connection)) as broker:
        broker.scan("updates", broker.start_of("updates"), note)
    return sum(sizes)


@contextmanager
def cluster() -> Iterator[fedstream.Connection]:
    with ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
        kafka, web = (str(server.getsockname()[1]) for server in servers)
    with tempfile.TemporaryDirectory() as folder:
        command = [str(FEDSTREAM), "up", "--data-dir", f"{folder}/data", "--gateway-port", "0"]
        command += ["--kafka-port", kafka, "--web-port", web]
        environment = os.environ | {"FEDSTREAM_LOG": f"{folder}/up.log"}
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as up:
            try:
                if up.stdout is None or not up.stdout.readline().startswith(b"ready"):
                    raise SystemExit("fedstream up did not start")
                yield fedstream.Connection(f"127.0.0.1:{kafka}")
            finally:
                up.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    torch.set_num_threads(1)
    with cluster() as connection, ExitStack() as stack:
        coordinator = stack.enter_context(fedstream.Coordinator(connection))
        clients = [
            stack.enter_context(fedstream.Client(connection, f"site-{n}")) for n in range(SITES)
        ]
        for name in COMPRESSIONS:
            accuracies = [
                accuracy_of(coordinator, clients, name, seed, options.rounds)
                for seed in range(options.seeds)
            ]
            size = bytes_sent(connection, "site-0", f"{name}-0") / options.rounds
            print(
                f"{name}: {' '.join(f'{accuracy:.2f}' for accuracy in accuracies)} %, "
                f"mean {statistics.mean(accuracies):.2f} %, {size:,.0f} bytes a site and round",
                flush=True,
            )


if __name__ == "__main__":
    main()
