"""Three sites trace their own C, and learn clang's inlining decisions together."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from safetensors.numpy import load_file

import fedstream
from inlining_launcher import cluster
from inlining_model import Model, initial_model, train
from inlining_report import agreement, table
from inlining_site import HOLD_OUT_EVERY, Site, prepare_site
from inlining_sources import STYLES

TASK = "inlining"
EPOCHS_PER_ROUND = 20


def newest_export(coordinator: fedstream.Coordinator) -> Path:
    ended = coordinator.state(TASK).newest_result
    assert ended and ended.export  # The job exports before it announces a result.
    if ended.export.path is None:
        sys.exit(f"round {ended.number} was not exported: {ended.export.message}")
    return Path(ended.export.path)


def take_turn(site: Site, turn: fedstream.Turn) -> None:
    assert turn.model is not None  # The Start names a base.
    model = turn.model.arrays
    turn.score({"agreement": agreement(model, site.held_out)}, weight=len(site.held_out))
    if turn.trains:
        update = train(model, site.training, EPOCHS_PER_ROUND, seed=turn.number)
        turn.send(update, weight=len(site.training))


def federate(sites: Sequence[Site], model: Model, rounds: int, export_root: Path) -> Model:
    """Runs a study, whose sites take their turns one after another. Gives its last export."""
    export = {"format": "safetensors", "max_to_keep": rounds}
    with ExitStack() as stack:
        connection = fedstream.Connection(stack.enter_context(cluster(export_root)))
        coordinator = stack.enter_context(fedstream.Coordinator(connection))
        clients = [stack.enter_context(fedstream.Client(connection, site.name)) for site in sites]
        repeat = {"last_round": rounds}
        coordinator.start(TASK, 1, base=model, goal=len(sites), export=export, repeat=repeat)
        for turns in zip(*(client.rounds(TASK) for client in clients), strict=True):
            for site, turn in zip(sites, turns, strict=True):
                take_turn(site, turn)
        for entry in coordinator.history(TASK):
            if entry.scores:
                print(f"round {entry.round}: {entry.scores['agreement']:.1%}")
        exported = newest_export(coordinator)
    print(f"the last round's model is in {exported}")
    return load_file(exported)


def train_alone(site: Site, model: Model, rounds: int) -> Model:
    """The same steps as in the federation, without the averaging."""
    for number in range(1, rounds + 1):
        model = train(model, site.training, EPOCHS_PER_ROUND, seed=number)
    return model


def run(folder: Path, modules: int, rounds: int, seed: int, clang: str) -> None:
    sites = []
    for style in STYLES:
        print(f"{style}: compiling and tracing {modules} modules in {folder / style}", flush=True)
        sites.append(prepare_site(style, folder / style, modules, seed, clang))
    start = initial_model(sites[0].training.features.shape[1], seed)
    models = {"federated": federate(sites, start, rounds, folder / "exports")}
    models |= {f"{site.name} alone": train_alone(site, start, rounds) for site in sites}
    print(f"\n{table(models, sites)}")


def at_least(least: int) -> Callable[[str], int]:
    def integer(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be at least {least}, but is {text}")
        return int(text)

    return integer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, help="a new folder; by default a temporary one")
    parser.add_argument("--modules", type=at_least(HOLD_OUT_EVERY), default=80, help="of each site")
    parser.add_argument("--rounds", type=at_least(1), default=5)
    parser.add_argument("--seed", type=at_least(0), default=0)
    parser.add_argument("--clang", default="clang-22")
    options = parser.parse_args()
    try:
        if options.output:
            options.output.mkdir(parents=True)
        folder = options.output or Path(tempfile.mkdtemp(prefix="inlining-"))
        run(folder.resolve(), options.modules, options.rounds, options.seed, options.clang)
    except (fedstream.FedstreamError, subprocess.CalledProcessError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
