"""Writes a user's model as a file, in a format that holds its dtypes."""

import io
import zipfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fedstream import _safetensors
from fedstream._checkpoint import read_tensors
from fedstream._chunks import Content
from fedstream._errors import invalid
from fedstream._reports import TensorSpec
from fedstream._tensors import ITEM_BYTES, Model, Tensor, tensors_of


@dataclass(frozen=True)
class UpdateFile:
    """`tensors` raises if they cannot be read. Without a `format`, the round's holds."""

    format: str | None
    content: Content
    tensors: Callable[[], Sequence[Tensor]]


def format_for(specs: Iterable[TensorSpec]) -> str:
    return "npz" if any(spec.dtype == "complex128" for spec in specs) else "safetensors"


def encode(model: Model) -> tuple[str, Content]:
    """The format, and the file. Only safetensors is written without a copy of the model."""
    return _written(tensors_of(model))


def of_tensors(tensors: Sequence[Tensor]) -> UpdateFile:
    return UpdateFile(*_written(tensors), lambda: tensors)


def of_bytes(data: memoryview, format: str | None) -> UpdateFile:
    return UpdateFile(format, lambda: [data], lambda: _read(data, format))


def _written(tensors: Sequence[Tensor]) -> tuple[str, Content]:
    if format_for(tensor.spec for tensor in tensors) == "safetensors":
        return "safetensors", lambda: _safetensors.write(tensors)
    archive = _npz(tensors)
    return "npz", lambda: [archive]


def _read(data: memoryview, format: str | None) -> list[Tensor]:
    guess = "npz" if bytes(data[:4]) == b"PK\3\4" else "safetensors"
    try:
        tensors = read_tensors((format or guess).strip().lower(), data)
    except Exception as error:  # The file is the user's, and NumPy and zipfile raise many kinds.
        raise invalid("it is no safetensors or npz file that this package can read") from error
    if any(tensor.spec.dtype not in ITEM_BYTES for tensor in tensors):
        raise invalid("safetensors does not hold its dtypes")
    return tensors


def _npz(tensors: Sequence[Tensor]) -> memoryview:
    """`numpy.savez` would take a tensor that is called `file` for its own argument."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for tensor in tensors:
            spec = tensor.spec
            if spec.dtype.startswith("float8"):
                raise invalid(f"no format holds both complex128 and {spec.dtype}, of {spec.name!r}")
            dtype = (
                "|V2" if spec.dtype == "bfloat16" else np.dtype(spec.dtype).newbyteorder("<").str
            )
            header = {"descr": dtype, "fortran_order": False, "shape": spec.shape}
            with archive.open(f"{spec.name}.npy", "w", force_zip64=True) as entry:
                np.lib.format.write_array_header_1_0(entry, header)
                for block in tensor.blocks():
                    entry.write(block)
    return buffer.getbuffer()
