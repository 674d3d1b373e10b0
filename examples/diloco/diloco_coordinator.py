"""Starts a study whose rule is DiLoCo's outer step, and saves its best model."""

import argparse

from diloco_model import commands, new_model

import fedstream


def coordinate(coordinator: fedstream.Coordinator, options: argparse.Namespace) -> None:
    task, model = options.task, new_model()
    compressions = {"none": None, "int8": "int8", "top_k": {"top_k": {"share": options.share}}}
    if task not in coordinator.tasks():
        coordinator.start(
            task,
            1,
            base=model,
            rule="nesterov",
            compression=compressions[options.compression],
            goal=options.sites,
            config={"sites": options.sites, "steps": options.steps},
            repeat={"last_round": options.rounds, "metric": "held_out_loss"},
        )
    best = commands.await_best(coordinator, task)
    model.load_state_dict(best.state_dict())
    model.save_pretrained(options.output)
    print(f"the model of round {best.round} is in {options.output}")


def main() -> None:
    parser = commands.coordinator_parser(__doc__, "diloco", rounds=10, steps=50)
    parser.add_argument("--compression", choices=["none", "int8", "top_k"], default="int8")
    parser.add_argument("--share", type=float, default=0.05, help="of the changes, for top_k")
    commands.run_coordinator(parser, coordinate)


if __name__ == "__main__":
    main()
