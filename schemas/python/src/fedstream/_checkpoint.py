"""A model's file from the results topic."""

import importlib
import io
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedstream import _safetensors
from fedstream._errors import FedstreamError
from fedstream._reports import TensorSpec
from fedstream._tensors import CARRIERS, Tensor


class Checkpoint:
    """Whole, and checked against its SHA-256. `data` is the file, in the format `format`.

    For safetensors, `arrays` and `state_dict()` are views of `data`, and so of each other.
    """

    def __init__(self, format: str, data: bytearray, sha256: str) -> None:
        self.format = format
        self.data = data
        self.sha256 = sha256

    @cached_property
    def arrays(self) -> dict[str, NDArray[Any]]:
        """In the file's order, which for a result is that of the round's Start."""
        return {tensor.spec.name: _array(tensor) for tensor in self._tensors()}

    @cached_property
    def metadata(self) -> dict[str, str]:
        """That of a safetensors file. Other formats have none."""
        return _safetensors.metadata(self.data) if self.format == "safetensors" else {}

    def state_dict(self) -> dict[str, Any]:
        """PyTorch tensors on the CPU, for `load_state_dict`."""
        torch = _require("torch", "state_dict() needs PyTorch")
        return {
            t.spec.name: torch.from_numpy(t.values).view(getattr(torch, t.spec.dtype))
            for t in self._tensors()
        }

    def _tensors(self) -> list[Tensor]:
        return read_tensors(self.format, self.data)

    def _declared(self) -> tuple[TensorSpec, ...]:
        """The tensors of the Start that this model belongs to, if that is known."""
        return ()

    def __repr__(self) -> str:
        return f"{type(self).__name__}(sha256={self.sha256!r}, format={self.format!r})"


class CurrentModel(Checkpoint):
    """What to train from: a round's result, or an uploaded base. Give it to `send` as `base`."""

    def __init__(
        self, checkpoint: Checkpoint, version: int, declared: tuple[TensorSpec, ...] = ()
    ) -> None:
        super().__init__(checkpoint.format, checkpoint.data, checkpoint.sha256)
        self.version = version
        self._specs = declared

    def _declared(self) -> tuple[TensorSpec, ...]:
        return self._specs


def read_tensors(format: str, data: bytearray | memoryview) -> list[Tensor]:
    """Dtypes that NumPy lacks come as their carriers."""
    if format == "safetensors":
        return list(_safetensors.read(data))
    if format == "npz":
        with np.load(io.BytesIO(data), allow_pickle=False) as archive:
            return [_from_npz(name, values) for name, values in archive.items()]
    raise FedstreamError(
        "UNIMPLEMENTED",
        f"a model in the format {format} is not decoded here: use its data, "
        "or start the round with output_format='safetensors'",
    )


def _from_npz(name: str, values: NDArray[Any]) -> Tensor:
    if values.dtype == "V2":
        return Tensor(TensorSpec(name, "bfloat16", values.shape), values.view(CARRIERS["bfloat16"]))
    return Tensor(TensorSpec(name, values.dtype.name, values.shape), values)


def _array(tensor: Tensor) -> NDArray[Any]:
    values: NDArray[Any] = tensor.values
    if (dtype := tensor.spec.dtype) not in CARRIERS:
        return values
    why = f"NumPy needs ml_dtypes for {dtype}, though state_dict() does not"
    scalar: type[np.generic] = getattr(_require("ml_dtypes", why), dtype)
    return values.view(scalar)


def _require(module: str, why: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise FedstreamError("FAILED_PRECONDITION", f"{why}: pip install {module}") from error
