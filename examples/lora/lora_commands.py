"""The command lines of a study's sites and of its coordinator."""

import argparse
import sys
from collections.abc import Callable

import torch

import fedstream


def run_site(
    description: str, task: str, take_part: Callable[[fedstream.Client, str, int], None]
) -> None:
    parser = _parser(description, task)
    parser.add_argument("site", type=int, help="from 0")
    parser.add_argument("--threads", type=int, default=1, help="1, since sites share this machine")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    try:
        connection = fedstream.Connection(options.bootstrap)
        with fedstream.Client(connection, f"site-{options.site}") as client:
            take_part(client, options.task, options.site)
    except fedstream.FedstreamError as error:
        sys.exit(str(error))


def coordinator_parser(
    description: str, task: str, rounds: int, steps: int
) -> argparse.ArgumentParser:
    parser = _parser(description, task)
    parser.add_argument("output", help="the folder for the best result")
    parser.add_argument("--sites", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=rounds)
    parser.add_argument("--steps", type=int, default=steps, help="of each site, in each round")
    return parser


def run_coordinator(
    parser: argparse.ArgumentParser,
    coordinate: Callable[[fedstream.Coordinator, argparse.Namespace], None],
) -> None:
    options = parser.parse_args()
    try:
        with fedstream.Coordinator(fedstream.Connection(options.bootstrap)) as coordinator:
            coordinate(coordinator, options)
    except fedstream.FedstreamError as error:
        sys.exit(str(error))


def await_best(coordinator: fedstream.Coordinator, task: str) -> fedstream.Result:
    """Prints each round's score once the study has ended."""
    print(coordinator.wait_until_finished(task).message)
    for entry in coordinator.history(task):
        if entry.scores:
            print(f"held-out loss after round {entry.round}: {entry.scores['held_out_loss']:.4f}")
    return coordinator.best_model(task)


def _parser(description: str, task: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--bootstrap", default="127.0.0.1:9092")
    parser.add_argument("--task", default=task)
    return parser
