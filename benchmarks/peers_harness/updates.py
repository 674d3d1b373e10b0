"""The updates that `fedstream bench --save-updates` writes, and their mean according to NumPy."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

Tensors = Mapping[str, NDArray[Any]]

FILES = 4
# Of a tensor's largest input. The peers add in float32, whose error grows with the clients.
TOLERANCE = 1e-3


def file_of(client: int) -> int:
    return client % FILES


def weight_of(client: int) -> int:
    return 100 + client % FILES


@dataclass(frozen=True)
class Check:
    """How far an aggregate is from the float64 mean."""

    float_error: float
    integers_right: bool


def load_one(folder: Path, workload: str, file: int) -> Tensors:
    """The file's tensors, in order of name."""
    return dict(sorted(load_file(folder / f"{workload}-{file}.safetensors").items()))


def load(folder: Path, workload: str) -> list[Tensors]:
    return [load_one(folder, workload, file) for file in range(FILES)]


def check(aggregate: Tensors, files: list[Tensors], clients: int) -> Check:
    if {name: tensor.shape for name, tensor in aggregate.items()} != {
        name: tensor.shape for name, tensor in files[0].items()
    }:
        return Check(float_error=np.inf, integers_right=False)
    weights = [0] * FILES
    for client in range(clients):
        weights[file_of(client)] += weight_of(client)

    errors, integers_right = [0.0], True
    for name, tensor in aggregate.items():
        inputs = np.stack([file[name] for file in files]).astype(np.float64)
        distance = np.abs(tensor - np.average(inputs, axis=0, weights=weights)).max()
        if files[0][name].dtype.kind == "f":
            errors.append(distance / (np.abs(inputs).max() or 1))
        elif not distance < 1:  # Any rounding will do.
            integers_right = False
    return Check(float(np.max(errors)), integers_right)
