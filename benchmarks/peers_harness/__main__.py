"""Times Flower and NVIDIA FLARE beside `fedstream bench` on the same bytes, and prints a table.

A round lasts from the first update sent until the aggregate exists. A fold is Flower's FedAvg on
replies in memory. A secure round is Flower's SecAgg+ on large updates, from the first key until the
aggregate exists, both over bare TCP and in Flower's deployment runtime. FEDSTREAM_LAUNCHER names
another build of fedstream to compare.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from peers_harness import secagg, supervisor, table
from peers_harness.supervisor import Figure, TrialError
from peers_harness.trial import Trial

ROOT = Path(__file__).parents[2]
LOGS = ROOT / "benchmarks/target"
CLIENTS = {"large": 40, "small": 50_000}
SECURE_CLIENTS = 10
PACKAGES = {"flower": ("Flower", "flwr"), "flare": ("NVIDIA FLARE", "nvflare")}
VARIANTS = {
    ("flower", "round"): ["grpc-bidi"],
    ("flare", "round"): ["tcp"],
    ("flower", "fold"): ["aggregate_fit", "aggregate_train"],
    ("flower", "secure"): [secagg.BARE_TCP, secagg.DEPLOYMENT],
}


def up_to(most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and 1 <= int(text) <= most):
            raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1 to {most}")
        return int(text)

    return parse


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benchmarks/peers", description=__doc__)
    add = parser.add_argument
    add("--peer", nargs="+", choices=PACKAGES, default=list(PACKAGES))
    add("--measure", nargs="+", choices=table.JUDGED_BY, default=list(table.JUDGED_BY))
    add("--workload", nargs="+", choices=CLIENTS, default=list(CLIENTS))
    add(
        "--clients",
        type=up_to(10**6),
        metavar="N",
        help="updates (40 large, 50,000 small, 10 secure)",
    )
    add("--runs", type=up_to(100), default=3, metavar="N", help="runs after the warm-up (3)")
    add(
        "--limit",
        type=up_to(86_400),
        default=600,
        metavar="SECONDS",
        help="a peer that needs longer for one run is compared at a size that fits (600)",
    )
    add("--senders", type=up_to(16), default=4, metavar="N", help="a peer's client processes (4)")
    add("--out", type=Path, metavar="FILE", help="also write every figure here, as JSON")
    arguments = parser.parse_args()
    if not cases(arguments):
        parser.error("only Flower has a fold or a secure round, and a secure round is only large")
    return arguments


def cases(arguments: argparse.Namespace) -> list[tuple[str, str, str]]:
    """Each measure, workload and peer that was asked for and exists."""
    asked = product(arguments.measure, arguments.workload, arguments.peer)
    return [
        (measure, workload, peer)
        for measure, workload, peer in asked
        if (peer, measure) in VARIANTS and (measure, workload) != ("secure", "small")
    ]


def say(message: str) -> None:
    print(f"peers: {message}", file=sys.stderr)


def bench(*arguments: str) -> str:
    launcher = os.environ.get("FEDSTREAM_LAUNCHER", ROOT / "local-cluster/fedstream")
    done = subprocess.run([launcher, "bench", *arguments], stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(f"peers: `fedstream bench {' '.join(arguments)}` failed")
    return done.stdout


@cache
def measure_fedstream(measure: str, workload: str, clients: int, runs: int) -> list[Figure]:
    say(f"fedstream, {measure}, {workload}, {clients:,} updates")
    options = ["--workload", workload, "--clients", str(clients), "--runs", str(runs)]
    if measure != "secure":
        options += ["--format", "safetensors"]
    lines = bench(measure, "--json", *options).splitlines()
    return [json.loads(line) for line in lines]


def measure_peer(
    peer: str, measure: str, workload: str, arguments: argparse.Namespace, folder: str
) -> list[Figure]:
    """One figure for each of the peer's variants. One that failed has only its `failure`."""
    name, package = PACKAGES[peer]
    clients = arguments.clients or (SECURE_CLIENTS if measure == "secure" else CLIENTS[workload])
    senders = arguments.senders
    figures = []
    for variant in VARIANTS[peer, measure]:
        runs = secagg.DEPLOYMENT_RUNS if variant == secagg.DEPLOYMENT else arguments.runs
        figure: Figure = {
            "measure": measure,
            "workload": workload,
            "subject": f"{name} {version(package)}",
            "variant": variant,
            "clientsAsked": clients,
            "limitSeconds": arguments.limit,
            "runs": runs,
        }
        if measure == "secure":
            figure["label"] = secagg.LABELS[variant]
        if measure != "fold" and variant != secagg.DEPLOYMENT:
            figure["senders"] = senders
        title = f"{figure['subject']} ({variant}), {measure}, {workload}"
        say(title)
        with TemporaryDirectory(dir=folder) as scratch:
            trial = Trial(
                module=f"{peer}_{measure}",
                variant=variant,
                workload=workload,
                clients=clients,
                runs=runs,
                limit=arguments.limit,
                senders=senders,
                updates_folder=folder,
                scratch=scratch,
            )
            try:
                figure |= supervisor.measure(trial, LOGS / f"{peer}-{variant}-{workload}.log")
                if measure == "secure":
                    figure["note"] = secagg.note(variant, figure["clients"])
            except TrialError as error:
                figure["failure"] = f"{title}, has no figure: {error}"
                say(figure["failure"])
        figures.append(figure)
    return figures


def seconds_per_update(figure: Figure) -> float:
    return float(figure[table.JUDGED_BY[figure["measure"]]]["median"] / figure["clients"])


def shown(figures: list[Figure]) -> list[Figure]:
    """Every labelled variant that finished, or else the fastest."""
    finished = [figure for figure in figures if "failure" not in figure]
    labelled = [figure for figure in finished if "label" in figure]
    return labelled or sorted(finished, key=seconds_per_update)[:1]


def compare(arguments: argparse.Namespace, folder: str) -> int:
    figures: list[Figure] = []
    pairs = []

    def keep(new: list[Figure]) -> None:
        figures.extend([figure for figure in new if figure not in figures])
        if arguments.out:
            arguments.out.write_text(json.dumps(figures, indent=2) + "\n")

    keep([])  # Finds out early that the file cannot be written.
    bench("--save-updates", folder)
    for measure, workload, peer in cases(arguments):
        theirs = measure_peer(peer, measure, workload, arguments, folder)
        keep(theirs)
        for figure in shown(theirs):
            ours = measure_fedstream(measure, workload, figure["clients"], arguments.runs)
            keep(ours)
            pairs.append((figure, next(each for each in ours if each["subject"] == "fedstream")))
            if (measure, workload) == ("round", "large"):
                both = measure_fedstream("compression", workload, figure["clients"], arguments.runs)
                keep(both)
                pairs.append((figure, next(each for each in both if each["subject"] == "int8")))

    failures = [f"- {figure['failure']}." for figure in figures if "failure" in figure]
    print(table.markdown(pairs), *failures, sep="\n")
    return 1 if failures else 0


def main() -> int:
    arguments = parse_arguments()
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # Unwinds, which ends the peers.
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    try:
        with TemporaryDirectory(prefix="peers-") as folder:
            return compare(arguments, folder)
    except OSError as error:
        say(str(error))
        return 1


if __name__ == "__main__":
    sys.exit(main())
