"""Trains the adapters on one site's share of the text, round after round."""

import argparse
import math
import sys

import torch
from torch import Tensor, nn

import fedstream
from lora_model import adapters, load_model, loss_of
from lora_text import share_of

BATCH = 4


def train(model: nn.Module, passages: Tensor, steps: int, learning_rate: float) -> float:
    optimizer = torch.optim.Adam(adapters(model).values(), lr=learning_rate)
    total = 0.0
    for _ in range(steps):
        loss = loss_of(model, passages[torch.randint(len(passages), (BATCH,))])
        optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        total += loss.item()
    return total / steps


def take_part(client: fedstream.Client, task: str, site: int) -> None:
    model = load_model()
    round = client.next_round(task, timeout=math.inf)
    passages = share_of(site, round.config["sites"])
    while True:
        if current := client.current_model(task):
            model.load_state_dict(current.state_dict(), strict=False)
        torch.manual_seed(round.number)
        loss = train(model, passages, round.config["steps"], round.config["learning_rate"])
        sent = client.send(
            task,
            round.number,
            adapters(model),
            weight=len(passages),
            metrics={"loss": loss},
            base=current,
        )
        verdict = sent.receipt().cause or "accepted"
        print(f"site {site}, round {round.number}: training loss {loss:.4f}, {verdict}", flush=True)
        if round.config["last"]:
            return
        round = client.next_round(task, after=round.number, timeout=math.inf)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("site", type=int, help="from 0")
    parser.add_argument("--bootstrap", default="127.0.0.1:9092")
    parser.add_argument("--task", default="lora")
    parser.add_argument("--threads", type=int, default=1, help="1, since sites share this machine")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    try:
        connection = fedstream.Connection(options.bootstrap)
        with fedstream.Client(connection, f"site-{options.site}") as client:
            take_part(client, options.task, options.site)
    except fedstream.FedstreamError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
