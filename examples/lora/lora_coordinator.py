"""Starts the study, and saves its best adapter. The study runs on if this script is stopped."""

import argparse

from peft import set_peft_model_state_dict

import fedstream
from lora_commands import await_best, coordinator_parser, run_coordinator
from lora_model import adapter, load_model


def coordinate(coordinator: fedstream.Coordinator, options: argparse.Namespace) -> None:
    task, model = options.task, load_model()
    if task not in coordinator.tasks():
        coordinator.start(
            task,
            1,
            base=adapter(model),
            goal=options.sites,
            config={"sites": options.sites, "steps": options.steps, "learning_rate": 0.01},
            repeat={"last_round": options.rounds, "metric": "held_out_loss", "patience": 2},
        )
    best = await_best(coordinator, task)
    set_peft_model_state_dict(model, best.state_dict())
    model.save_pretrained(options.output, save_embedding_layers=False)
    print(f"the adapter of round {best.round} is in {options.output}")


if __name__ == "__main__":
    run_coordinator(coordinator_parser(__doc__, "lora", rounds=3, steps=8), coordinate)
