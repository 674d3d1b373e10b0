"""Starts the study, and saves its best adapter. The study runs on if this script is stopped."""

import argparse
import sys

from peft import set_peft_model_state_dict

import fedstream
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
    print(coordinator.wait_until_finished(task).message)
    for entry in coordinator.history(task):
        if entry.scores:
            print(f"held-out loss after round {entry.round}: {entry.scores['held_out_loss']:.4f}")
    best = coordinator.best_model(task)
    set_peft_model_state_dict(model, best.state_dict())
    model.save_pretrained(options.output, save_embedding_layers=False)
    print(f"the adapter of round {best.round} is in {options.output}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", help="the folder for the adapter")
    parser.add_argument("--bootstrap", default="127.0.0.1:9092")
    parser.add_argument("--task", default="lora")
    parser.add_argument("--sites", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=8, help="of each site, in each round")
    options = parser.parse_args()
    try:
        with fedstream.Coordinator(fedstream.Connection(options.bootstrap)) as coordinator:
            coordinate(coordinator, options)
    except fedstream.FedstreamError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
