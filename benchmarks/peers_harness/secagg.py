"""The settings of Flower's SecAgg+, and the label and note that go with each variant's figure."""

import numpy as np

from peers_harness.updates import Tensors

BARE_TCP, DEPLOYMENT = "bare-tcp", "deployment"
LABELS = {BARE_TCP: "over our bare TCP", DEPLOYMENT: "in its deployment runtime"}

# As in Flower's example `flower-secure-aggregation`. It allows no fewer shares, so no fewer masks.
NUM_SHARES = 3
RECONSTRUCTION_THRESHOLD = 2
# Above every weight, and a power of two, so that the weights are quantised exactly.
MAX_WEIGHT = 128.0
# The default of 8 would clip BatchNorm's counters, which reach 1,000.
CLIPPING_RANGE = 1024.0
MODULUS_BITS = 32  # Flower's default.
# The deployment runtime's only adjustable poll, 1 s by default. Every SuperNode pays CPU for it.
TASK_POLL_SECONDS = 0.5
# The SuperNodes hold gigabytes more after each round, so further runs may not fit in memory.
DEPLOYMENT_RUNS = 1

COUNTED = {
    BARE_TCP: (
        "Flower's protobuf messages over plain loopback TCP, a transport that Flower does not ship;"
        " does not count start-up, a SuperLink's polling and storage"
    ),
    DEPLOYMENT: (
        "an unmodified SuperLink and a SuperNode for each client, on loopback with state in memory"
        f" and no TLS, with their fixed 3 s polls, a task poll of {TASK_POLL_SECONDS:g} s, a new"
        " ClientApp process for each message, and each client's reading of its update; does not"
        " count starting the SuperLink, the SuperNodes or the ServerApp"
    ),
}


def quantization_bits(clients: int) -> int:
    """As many as the sum has room for, to make up for the wide range. They cost no time."""
    return MODULUS_BITS - clients.bit_length()


def without_scalars(file: Tensors) -> Tensors:
    """The workflow rescales the sum in place, which misses a scalar but not a vector of one."""
    return {name: np.atleast_1d(tensor) for name, tensor in file.items()}


def note(variant: str, clients: int) -> str:
    return (
        f"SecAgg+ with num_shares={NUM_SHARES},"
        f" reconstruction_threshold={RECONSTRUCTION_THRESHOLD}, max_weight={MAX_WEIGHT:g},"
        f" clipping_range={CLIPPING_RANGE:g} and quantization_range=2^{quantization_bits(clients)};"
        " the range holds BatchNorm's counters, and accounts for most of the floats' error;"
        " counts all four stages, with the clients' quantising and masking, and"
        f" {COUNTED[variant]}, training, sending a model, dropouts, or FedAvg's pass over the"
        " unmasked mean"
    )
