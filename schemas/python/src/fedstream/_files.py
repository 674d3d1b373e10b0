"""Writes a user's model as a file, in a format that holds its dtypes."""

import io
import zipfile
from collections.abc import Iterable, Sequence

import numpy as np

from fedstream import _safetensors
from fedstream._chunks import Content
from fedstream._errors import invalid
from fedstream._reports import TensorSpec
from fedstream._tensors import Model, Tensor, tensors_of


def format_for(specs: Iterable[TensorSpec]) -> str:
    return "npz" if any(spec.dtype == "complex128" for spec in specs) else "safetensors"


def encode(model: Model) -> tuple[str, Content]:
    """The format, and the file. Only safetensors is written without a copy of the model."""
    tensors = tensors_of(model)
    if format_for(tensor.spec for tensor in tensors) == "safetensors":
        return "safetensors", lambda: _safetensors.write(tensors)
    archive = _npz(tensors)
    return "npz", lambda: [archive]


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
