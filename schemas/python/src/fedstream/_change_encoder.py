"""Writes a model's change in a compressed form. docs/compression.md has the layout.

It rounds as the Java client does, so both send the same numbers.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedstream._errors import invalid
from fedstream._protos import Proto
from fedstream._reports import TensorSpec
from fedstream._tensors import Tensor

Floats = NDArray[np.float32]
_Parts = dict[str, NDArray[Any]]

_INT8_BLOCK = 256
_TOP_K_BLOCK = 4096
_PAGE = 16 * _TOP_K_BLOCK  # Whole blocks of either form, and within a core's cache.
_MAX_LEVEL = np.float32(127)
_FLOATS = ("float16", "bfloat16", "float32", "float64")
# The job wants 128 times a scale to fit the tensor's dtype.
_MAX_CHANGE, _MAX_FLOAT16_CHANGE = 3.3e38, 64_000.0


def compressed_elements(start: Proto) -> int:
    return sum(math.prod(tensor.shape) for tensor in start.tensors if tensor.compressed)


def encode(
    start: Proto, model: Sequence[Tensor], base: Sequence[Tensor] | None, rest: Floats | None
) -> list[Tensor]:
    """The tensors to send. Raises for a model that does not suit the round.

    Without a base, the model is the change. `rest` is for topK, and has the compressed tensors end
    to end: it is added to the change, and then holds what is left unsent.
    """
    pack, block = _form(start.compression)
    sent, bases = _by_name(model), None if base is None else _by_name(base)
    names = defaultdict(list)
    for tensor in start.tensors:
        names[tensor.same_as or tensor.name].append(tensor.name)
    position = 0
    for tensor in (tensor for tensor in start.tensors if tensor.compressed):
        tied = names[tensor.name]
        new = _only(sent, tied, tensor, "model")
        old = None if bases is None else _only(bases, tied, tensor, "base")
        pieces = defaultdict(list)
        for first in range(0, len(new), _PAGE):
            page = slice(first, min(first + _PAGE, len(new)))
            carried = None if rest is None else rest[position:][page]
            changes = _changes(tensor, new[page], None if old is None else old[page], carried)
            whole = len(changes) - len(changes) % block
            for blocks in (changes[:whole].reshape(-1, block), changes[whole:].reshape(1, -1)):
                for prefix, values in pack(blocks).items() if blocks.size else ():
                    pieces[f"{prefix}/{tensor.name}"].append(values.ravel())
            if carried is not None:
                carried[:] = changes
        position += len(new)
        for name in tied:
            sent.pop(name, None)
        for name, flat in ((name, np.concatenate(piece)) for name, piece in pieces.items()):
            if name in sent:
                raise invalid(f"the round has no tensor {name!r}")
            sent[name] = Tensor(TensorSpec(name, flat.dtype.name, flat.shape), flat)
    return list(sent.values())


def _form(compression: Proto) -> tuple[Callable[[Floats], _Parts], int]:
    match compression.WhichOneof("kind"):
        case "int8":
            return _quantise, _INT8_BLOCK
        case "top_k":
            return partial(_take_largest, compression.top_k.share), _TOP_K_BLOCK
    raise invalid("the round's compression is newer than this package")


def _by_name(tensors: Sequence[Tensor]) -> dict[str, Tensor]:
    return {tensor.spec.name: tensor for tensor in tensors}


def _only(file: Mapping[str, Tensor], tied: list[str], declared: Proto, whose: str) -> NDArray[Any]:
    """The flat values that those names share. bfloat16 comes as its carrier."""
    found = [file[name] for name in tied if name in file]
    kinds = {(tensor.spec.dtype, tensor.spec.shape) for tensor in found}
    if len(kinds) == 1 and kinds <= {(dtype, tuple(declared.shape)) for dtype in _FLOATS}:
        first, *copies = (tensor.on_host() for tensor in found)
        if all(np.array_equal(first, copy) for copy in copies):
            return np.asarray(first).reshape(-1)
    raise invalid(f"the {whose}'s tensor {declared.name!r} is not as the round has it")


def _changes(
    declared: Proto, new: NDArray[Any], old: NDArray[Any] | None, carried: Floats | None
) -> Floats:
    """Rounded once. For one subtraction, float32 gives the same as a detour through float64."""
    with np.errstate(all="ignore"):
        sums = _widened(new) if carried is None else _widened(new).astype(np.float64)
        if old is not None:
            sums = sums - _widened(old)
        changes = (sums if carried is None else sums + carried).astype(np.float32)
        largest = float(np.abs(changes).max())
    if not largest <= (_MAX_FLOAT16_CHANGE if declared.dtype == "float16" else _MAX_CHANGE):
        raise invalid(f"the change of tensor {declared.name!r} is not finite, or is too large")
    return changes


def _widened(values: NDArray[Any]) -> NDArray[Any]:
    if values.dtype.kind == "i":
        return (values.astype(np.int32) << 16).view(np.float32)
    return values.astype(np.promote_types(values.dtype, np.float32), copy=False)


def _quantise(blocks: Floats) -> _Parts:
    with np.errstate(under="ignore"):
        scales = np.abs(blocks).max(axis=1, keepdims=True) / _MAX_LEVEL
        levels = np.rint(blocks / np.where(scales > 0, scales, np.float32(1)))
    # A subnormal scale is coarse, so a level may pass the bound.
    return {"int8": levels.clip(-_MAX_LEVEL, _MAX_LEVEL).astype(np.int8), "scales": scales}


def _take_largest(share: float, blocks: Floats) -> _Parts:
    """Leaves 0 in the place of each change that it takes. Of equal ones it takes the first."""
    length = blocks.shape[1]
    left = length - math.ceil(share * length)
    # The bits of floats that are not negative sort as the floats do.
    ranks = np.abs(blocks).view(np.int32).astype(np.int64) * length - np.arange(length)
    taken = np.flatnonzero(ranks >= np.partition(ranks, left, axis=1)[:, left, None])
    values = blocks.take(taken)
    blocks.put(taken, 0)
    return {"values": values, "indices": (taken % length).astype(np.uint16)}
