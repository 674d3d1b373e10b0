"""Trains the adapters on one site's share of the text, round after round."""

import argparse
import math
import sys
from functools import cache, partial

import torch
from peft import PeftModel, set_peft_model_state_dict
from torch import Tensor

import fedstream
from lora_model import adapter, load_model, loss_of
from lora_text import share_of

BATCH = 4


def train(model: PeftModel, passages: Tensor, steps: int, learning_rate: float) -> float:
    optimizer = torch.optim.Adam(
        (p for p in model.parameters() if p.requires_grad), lr=learning_rate
    )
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
    share = cache(partial(share_of, site))
    for turn in client.rounds(task, wait=math.inf):
        assert turn.model is not None  # The Start names a base.
        training, held_out = share(turn.config["sites"])
        set_peft_model_state_dict(model, turn.model.state_dict())
        with torch.no_grad():
            turn.score({"held_out_loss": loss_of(model, held_out)}, weight=len(held_out))
        if turn.trains:
            torch.manual_seed(turn.number)
            loss = train(model, training, turn.config["steps"], turn.config["learning_rate"])
            turn.send(adapter(model), weight=len(training), metrics={"loss": loss})
            print(f"site {site}, round {turn.number}: training loss {loss:.4f}", flush=True)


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
