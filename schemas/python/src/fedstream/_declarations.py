"""What a Start says about a model's tensors: specs, and buffers, ties and masks among them."""

import sys
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from fedstream._checkpoint import Checkpoint
from fedstream._reports import TensorSpec
from fedstream._tensors import ITEM_BYTES, Model, Tensor, is_torch, tensors_of

Like = Model | Checkpoint | Sequence[TensorSpec]

# The bits of plus infinity. float8_e4m3fn has none.
_INFINITY = {
    "float8_e5m2": 0x7C,
    "float16": 0x7C00,
    "bfloat16": 0x7F80,
    "float32": 0x7F80_0000,
    "float64": 0x7FF0_0000_0000_0000,
}


def declare(like: Like, base: Model | Checkpoint | None = None) -> list[TensorSpec]:
    """`like` gives names, dtypes and shapes. The rest comes from either model."""
    specs = _specs(like)
    return specs if base is None or base is like else _completed(specs, _specs(base))


def described(specs: list[TensorSpec], by: Like) -> list[TensorSpec]:
    """Adds the buffers, ties and masks that another model has under the same names."""
    return _completed(specs, _specs(by))


def _specs(like: Like) -> list[TensorSpec]:
    if isinstance(like, Sequence) and all(isinstance(spec, TensorSpec) for spec in like):
        return list(like)
    if isinstance(like, Checkpoint):
        # A file knows nothing of buffers and ties, but the round that made it does.
        return _completed([_with_mask(tensor) for tensor in like._tensors()], like._declared())
    tensors = tensors_of(like)
    buffers, ties = _buffers(like, tensors), _ties(tensors)
    return [
        replace(spec, buffer=spec.name in buffers or None, same_as=ties.get(spec.name))
        for spec in map(_with_mask, tensors)
    ]


def _completed(specs: list[TensorSpec], others: Sequence[TensorSpec]) -> list[TensorSpec]:
    shapes = {spec.name: tuple(spec.shape) for spec in specs}
    known = {other.name: other for other in others if shapes.get(other.name) == other.shape}
    has_ties = any(spec.same_as for spec in specs)  # Two sets of ties could form a chain.
    return [
        spec
        if (other := known.get(spec.name)) is None
        else replace(
            spec,
            buffer=other.buffer if spec.buffer is None else spec.buffer,
            same_as=spec.same_as if has_ties or other.same_as not in known else other.same_as,
            variance=other.variance if spec.variance is None else spec.variance,
            infinities=spec.infinities or other.infinities,
        )
        for spec in specs
    ]


def _buffers(model: Any, tensors: list[Tensor]) -> set[str]:  # noqa: ANN401
    if isinstance(model, Mapping) or not hasattr(model, "named_buffers"):
        return set()
    named = dict(model.named_buffers(remove_duplicate=False))
    # Wrappers and hooks may give a buffer another name in the state dict.
    places = {_place(buffer) for buffer in named.values()} - {None}
    return {t.spec.name for t in tensors if t.spec.name in named or _place(t.values) in places}


def _ties(tensors: list[Tensor]) -> dict[str, str]:
    """From the name of each later copy to that of the first."""
    first: dict[Hashable, Tensor] = {}
    ties = {}
    for tensor in tensors:
        if (place := _place(tensor.values)) is None:
            continue
        original = first.setdefault(place, tensor)
        # A state dict has an object for each name. One plain tensor, twice, is just a filler.
        is_filler = original.values is tensor.values and not isinstance(
            tensor.values, sys.modules["torch"].nn.Parameter
        )
        if original is not tensor and not is_filler:
            ties[tensor.spec.name] = original.spec.name
    return ties


def _place(values: Any) -> Hashable | None:  # noqa: ANN401
    """Equal for PyTorch tensors that are the same elements of one storage."""
    if not is_torch(values) or values.is_sparse or values.numel() == 0:
        return None
    # Not the data's address, which is 0 for every tensor on the meta device.
    storage = values.untyped_storage()._cdata
    view = values.storage_offset(), tuple(values.shape), values.stride()
    return storage, view, values.dtype, values.is_conj(), values.is_neg()


def _with_mask(tensor: Tensor) -> TensorSpec:
    if tensor.spec.dtype not in _INFINITY or getattr(tensor.values, "is_meta", False):
        return tensor.spec
    runs = _infinities(tensor)
    return replace(tensor.spec, infinities=runs) if runs else tensor.spec


def _infinities(tensor: Tensor) -> tuple[int, ...]:
    """Pairs of a count of finite elements and one of infinite ones, negative for minus infinity."""
    width = ITEM_BYTES[tensor.spec.dtype]
    unsigned = np.dtype(f"<u{width}").type
    plus = unsigned(_INFINITY[tensor.spec.dtype])
    minus = plus | unsigned(1 << (8 * width - 1))
    runs: list[int] = []
    offset = end = 0
    for block in tensor.blocks():
        bits = np.frombuffer(block, f"<u{width}")
        signs = (bits == plus).view(np.int8) - (bits == minus).view(np.int8)
        if signs.any():
            edges = np.flatnonzero(np.diff(signs, prepend=0, append=0)).tolist()
            for begin, stop in pairwise(edges):
                if sign := int(signs[begin]):
                    if runs and end == offset + begin and runs[-1] * sign > 0:
                        runs[-1] += sign * (stop - begin)
                    else:
                        runs += offset + begin - end, sign * (stop - begin)
                    end = offset + stop
        offset += len(bits)
    return tuple(runs)
