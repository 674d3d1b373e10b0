"""The safetensors format. Its own library can neither stream a file nor read one in place."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fedstream._errors import invalid
from fedstream._json import to_json
from fedstream._reports import TensorSpec
from fedstream._tensors import CARRIERS, ITEM_BYTES, Tensor

_CODES = {
    "bool": "BOOL",
    "int8": "I8",
    "uint8": "U8",
    "float8_e4m3fn": "F8_E4M3",
    "float8_e5m2": "F8_E5M2",
    "int16": "I16",
    "uint16": "U16",
    "float16": "F16",
    "bfloat16": "BF16",
    "int32": "I32",
    "uint32": "U32",
    "float32": "F32",
    "int64": "I64",
    "uint64": "U64",
    "float64": "F64",
    "complex64": "C64",
}
_DTYPES = {code: dtype for dtype, code in _CODES.items()}
_METADATA = "__metadata__"
_LENGTH_BYTES = 8


def write(tensors: Sequence[Tensor]) -> Iterator[memoryview]:
    """Yields a file piece by piece. A piece is valid only until the next is asked for."""
    # Wider dtypes first, so that every tensor is aligned.
    ordered = sorted(tensors, key=lambda tensor: -ITEM_BYTES[tensor.spec.dtype])
    entries, offset = {}, 0
    for tensor in ordered:
        if tensor.spec.name == _METADATA:
            raise invalid(f"safetensors reserves the name {_METADATA}")
        entries[tensor.spec.name] = {
            "dtype": _CODES[tensor.spec.dtype],
            "shape": tensor.spec.shape,
            "data_offsets": [offset, offset + tensor.size],
        }
        offset += tensor.size
    header = to_json("the tensors' names", entries)
    header += b" " * (-len(header) % _LENGTH_BYTES)
    yield memoryview(len(header).to_bytes(_LENGTH_BYTES, "little") + header)
    for tensor in ordered:
        yield from tensor.blocks()


def read(data: bytearray | memoryview) -> Iterator[Tensor]:
    """Views of the file, in the header's order, for a file that fedstream wrote or accepted."""
    header, start = _header(data)
    content = np.frombuffer(data, np.uint8)[start:]
    for name, entry in header.items():
        if name != _METADATA:
            begin, end = entry["data_offsets"]
            spec = TensorSpec(name, _DTYPES[entry["dtype"]], tuple(entry["shape"]))
            dtype = np.dtype(CARRIERS.get(spec.dtype, spec.dtype)).newbyteorder("<")
            yield Tensor(spec, content[begin:end].view(dtype).reshape(spec.shape))


def metadata(data: bytearray) -> dict[str, str]:
    return _header(data)[0].get(_METADATA) or {}


def _header(data: bytearray | memoryview) -> tuple[dict[str, Any], int]:
    end = _LENGTH_BYTES + int.from_bytes(data[:_LENGTH_BYTES], "little")
    return json.loads(bytes(data[_LENGTH_BYTES:end])), end
