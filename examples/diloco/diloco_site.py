"""Takes DiLoCo's inner steps on one site's share of the text, round after round."""

import math
from functools import cache, partial

import torch
from diloco_model import commands, new_model, text, tokenize, training

import fedstream

BATCH, HELD_OUT, LEARNING_RATE = 8, 64, 0.002


def take_part(client: fedstream.Client, task: str, site: int) -> None:
    model = new_model()
    # One for the whole study: its moments stay at the site, while the weights are replaced.
    optimizer = torch.optim.AdamW(model.parameters(), lr=LEARNING_RATE, weight_decay=0.1)
    share = cache(partial(text.share_of, site, tokenize=tokenize, held_out=HELD_OUT))
    for turn in client.rounds(task, wait=math.inf):
        assert turn.model is not None  # The Start names a base.
        passages, held_out = share(turn.config["sites"])
        model.load_state_dict(turn.model.state_dict())
        with torch.no_grad():
            turn.score({"held_out_loss": training.loss_of(model, held_out)}, weight=len(held_out))
        if turn.trains:
            torch.manual_seed(turn.number)
            loss = training.train(model, optimizer, passages, turn.config["steps"], BATCH)
            turn.send(model, weight=len(passages), metrics={"loss": loss})
            print(f"site {site}, round {turn.number}: training loss {loss:.4f}", flush=True)


if __name__ == "__main__":
    commands.run_site(__doc__, "diloco", take_part)
