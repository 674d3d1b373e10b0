"""Reads a user's model: its names, dtypes and shapes, and its values as little-endian bytes."""

import math
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from fedstream._errors import invalid
from fedstream._reports import TensorSpec

ITEM_BYTES = {
    "bool": 1,
    "int8": 1,
    "uint8": 1,
    "float8_e4m3fn": 1,
    "float8_e5m2": 1,
    "int16": 2,
    "uint16": 2,
    "float16": 2,
    "bfloat16": 2,
    "int32": 4,
    "uint32": 4,
    "float32": 4,
    "int64": 8,
    "uint64": 8,
    "float64": 8,
    "complex64": 8,
    "complex128": 16,
}

CARRIERS = {"bfloat16": "int16", "float8_e4m3fn": "int8", "float8_e5m2": "int8"}
"""NumPy has none of these dtypes of its own, so their bits go as integers."""

_BLOCK_ELEMENTS = 1 << 18


class Module(Protocol):
    def state_dict(self) -> Mapping[str, Any]: ...


Model = Mapping[str, Any] | Module
"""NumPy arrays or PyTorch tensors by name, or a module that has a state dict."""


@dataclass(frozen=True)
class Tensor:
    spec: TensorSpec
    values: Any

    @property
    def size(self) -> int:
        return math.prod(self.spec.shape) * ITEM_BYTES[self.spec.dtype]

    def blocks(self) -> Iterator[memoryview]:
        """In row-major order. A block is valid only until the next is asked for."""
        if self.size == 0:
            return
        array = self.on_host()
        for block in np.nditer(
            array,
            flags=["external_loop", "buffered"],
            op_dtypes=[array.dtype.newbyteorder("<")],
            order="C",
            buffersize=_BLOCK_ELEMENTS,
        ):
            yield np.ascontiguousarray(block).view(np.uint8).data

    def on_host(self) -> NDArray[Any]:
        """Dtypes that NumPy lacks come as their carriers."""
        carrier = CARRIERS.get(self.spec.dtype)
        if isinstance(self.values, np.ndarray):
            return self.values.view(carrier) if carrier else self.values
        if self.values.is_meta:
            raise invalid(f"the tensor {self.spec.name!r} is on the meta device, and has no values")
        tensor = self.values.detach()
        if carrier:
            tensor = tensor.resolve_neg().view(getattr(sys.modules["torch"], carrier))
        return np.asarray(tensor.numpy(force=True))


def is_torch(values: object) -> bool:
    torch = sys.modules.get("torch")  # Whoever holds a PyTorch tensor has imported it.
    return torch is not None and isinstance(values, torch.Tensor)


def tensors_of(model: object) -> list[Tensor]:
    if hasattr(model, "state_dict"):
        model = model.state_dict()
    if not isinstance(model, Mapping):
        raise invalid(
            "a model must be a dict of arrays by name, or a state dict, "
            f"but is a {type(model).__name__}"
        )
    return [_tensor(name, values) for name, values in model.items()]


def _tensor(name: object, values: Any) -> Tensor:  # noqa: ANN401
    if not isinstance(name, str):
        raise invalid(f"a tensor's name must be a str, but is {name!r}")
    if is_torch(values):
        if values.layout != sys.modules["torch"].strided:
            raise invalid(f"the tensor {name!r} is sparse: call to_dense() on it")
        dtype = str(values.dtype).removeprefix("torch.")
    else:
        try:
            values = np.asarray(values)
        except (TypeError, ValueError) as error:
            raise invalid(f"the tensor {name!r} is no array: {error}") from None
        dtype = values.dtype.name
    if dtype not in ITEM_BYTES:
        raise invalid(
            f"the tensor {name!r} has the dtype {dtype}, which is none of {', '.join(ITEM_BYTES)}"
        )
    return Tensor(TensorSpec(name, dtype, tuple(values.shape)), values)
