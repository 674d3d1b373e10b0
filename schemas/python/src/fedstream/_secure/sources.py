"""Matches a model and its base to the Start's tensors, and reads their numbers."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedstream._errors import invalid
from fedstream._protos import Proto
from fedstream._tensors import Tensor

BaseTensors = Callable[[], Sequence[Tensor] | None]
"""Gives None if the round has no base."""


@dataclass(frozen=True)
class Numbers:
    """A tensor's, in a row. A complex number is two, and what NumPy lacks is in its carrier."""

    dtype: str
    flat: NDArray[Any]

    def __getitem__(self, page: slice) -> NDArray[Any]:
        """In a dtype that NumPy can compute with."""
        values = self.flat[page]
        if self.dtype == "bfloat16":
            return (values.astype(np.int32) << 16).view(np.float32)
        if self.dtype.startswith("float8"):
            return _float8(self.dtype)[values.view(np.uint8)]
        return values.view(np.uint8) != 0 if self.dtype == "bool" else values


@dataclass(frozen=True)
class Source:
    """`base` is None where nothing is subtracted."""

    declared: Proto
    model: Numbers
    base: Numbers | None

    @property
    def is_float(self) -> bool:
        return _is_float(self.model.dtype)

    def __len__(self) -> int:
        return len(self.model.flat)


def sources_of(start: Proto, model: Sequence[Tensor], base: BaseTensors) -> list[Source]:
    """In the order of the masked values. `base` is asked only if a tensor needs it."""
    names = defaultdict(list)
    for tensor in start.tensors:
        names[tensor.same_as or tensor.name].append(tensor.name)
    originals = [tensor for tensor in start.tensors if not tensor.same_as]
    sent = {tensor.spec.name: tensor for tensor in model}
    if unknown := sent.keys() - {name for tensor in originals for name in names[tensor.name]}:
        raise invalid(f"the round has no tensor {min(unknown)!r}")
    changing = {t.name for t in originals if _is_float(t.dtype) and not (t.summed or start.deltas)}
    subtracted = base() if changing else None
    bases = {tensor.spec.name: tensor for tensor in subtracted or ()}
    return [
        Source(
            tensor,
            _only(sent, names[tensor.name], tensor, "update"),
            _only(bases, names[tensor.name], tensor, "base")
            if subtracted is not None and tensor.name in changing
            else None,
        )
        for tensor in originals
    ]


def _only(file: Mapping[str, Tensor], tied: list[str], declared: Proto, whose: str) -> Numbers:
    """The numbers that those names share."""
    subject = f"the {whose}'s tensor {declared.name!r}"
    if not (found := [file[name] for name in tied if name in file]):
        raise invalid(f"{subject} is missing")
    first, *copies = found
    dtype, shape = first.spec.dtype, first.spec.shape
    if _kind(dtype) != _kind(declared.dtype) or shape != tuple(declared.shape):
        raise invalid(
            f"{subject} is {dtype} {list(shape)}, "
            f"but the round takes {declared.dtype} {list(declared.shape)}"
        )
    flat = _flat(first)
    for copy in copies:
        is_alike = (copy.spec.dtype, copy.spec.shape) == (dtype, shape)
        if not (is_alike and np.array_equal(flat.view(np.uint8), _flat(copy).view(np.uint8))):
            raise invalid(f"{subject} differs from one that the round ties to it")
    return Numbers(dtype, flat)


def _flat(tensor: Tensor) -> NDArray[Any]:
    values = tensor.on_host()
    flat = np.ascontiguousarray(values, values.dtype.newbyteorder("=")).reshape(-1)
    return flat.view(flat.real.dtype)


def _kind(dtype: str) -> str:
    """Dtypes of one kind stand in for each other."""
    dtype = dtype.strip().lower()  # A Start keeps its coordinator's spelling.
    return "float" if "float" in dtype else "complex" if "complex" in dtype else dtype


def _is_float(dtype: str) -> bool:
    return _kind(dtype) in ("float", "complex")


@cache
def _float8(dtype: str) -> NDArray[Any]:
    """The value of each byte."""
    if dtype == "float8_e5m2":  # The upper half of a float16.
        return (np.arange(256, dtype=np.uint16) << 8).view(np.float16)
    sizes = [b / 512 if b < 8 else math.ldexp(8 + b % 8, b // 8 - 10) for b in range(127)]
    return np.array([*sizes, math.nan, *(-size for size in sizes), math.nan])
