"""Trains the adapters on one site's share of the text, round after round."""

import math
from functools import cache, partial

import torch
from peft import set_peft_model_state_dict

import fedstream
from lora_commands import run_site
from lora_model import adapter, load_model, tokenize
from lora_text import share_of
from lora_training import loss_of, train

BATCH = 4


def take_part(client: fedstream.Client, task: str, site: int) -> None:
    model = load_model()
    share = cache(partial(share_of, site, tokenize=tokenize))
    for turn in client.rounds(task, wait=math.inf):
        assert turn.model is not None  # The Start names a base.
        training, held_out = share(turn.config["sites"])
        set_peft_model_state_dict(model, turn.model.state_dict())
        with torch.no_grad():
            turn.score({"held_out_loss": loss_of(model, held_out)}, weight=len(held_out))
        if turn.trains:
            torch.manual_seed(turn.number)
            trained = (p for p in model.parameters() if p.requires_grad)
            optimizer = torch.optim.Adam(trained, lr=turn.config["learning_rate"])
            loss = train(model, optimizer, training, turn.config["steps"], BATCH)
            turn.send(adapter(model), weight=len(training), metrics={"loss": loss})
            print(f"site {site}, round {turn.number}: training loss {loss:.4f}", flush=True)


if __name__ == "__main__":
    run_site(__doc__, "lora", take_part)
