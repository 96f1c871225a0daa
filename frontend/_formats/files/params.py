"""The `.pdiparams` file of a saved model: nameless records, in the order of the sorted names."""

from __future__ import annotations

import math
import os
import struct
from collections.abc import Iterator, Mapping
from typing import BinaryIO

import numpy as np

from oarlock._formats.files.pir import Type
from oarlock.dialects.dtypes import BY_STORAGE, DType

# A version, the number of LoD levels and another version, all zero; then the description's length.
_HEADER = struct.Struct("<IQIi")
_CODES = {
    DType.BOOL: 0, DType.INT16: 1, DType.INT32: 2, DType.INT64: 3, DType.FLOAT16: 4,
    DType.FLOAT32: 5, DType.FLOAT64: 6, DType.UINT8: 20, DType.INT8: 21, DType.BFLOAT16: 22,
    DType.COMPLEX64: 23, DType.COMPLEX128: 24,
}  # fmt: skip
DTYPES = {code: dtype for dtype, code in _CODES.items()}
# The description is protobuf, with these two fields of varints.
_ELEMENT_TAG, _SIZE_TAG = 0x08, 0x10
_LONGEST_DESCRIPTION = 1024


def _varint(number: int) -> bytes:
    if number < 0x80:
        return bytes([number])
    return bytes([number & 0x7F | 0x80]) + _varint(number >> 7)


def _varints(data: bytes) -> Iterator[int]:
    number = shift = 0
    for byte in data:
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            yield number
            number = shift = 0


def chunks(arrays: Mapping[str, np.ndarray]) -> Iterator[bytes | memoryview]:
    """The file's contents. The arrays are dense."""
    for _, array in sorted(arrays.items()):
        fields = [_ELEMENT_TAG, _CODES[BY_STORAGE[array.dtype]]]
        fields += [number for size in array.shape for number in (_SIZE_TAG, size)]
        description = b"".join(map(_varint, fields))
        yield _HEADER.pack(0, 0, 0, len(description)) + description
        yield array.reshape(-1).view(np.uint8).data


def read(file: BinaryIO, types: Mapping[str, Type]) -> dict[str, np.ndarray]:
    """Nothing is allocated until the file is known to hold it."""
    length = file.seek(0, os.SEEK_END)
    file.seek(0)

    def available(count: int, name: str) -> int:
        if count > length - file.tell():
            lacking = count - (length - file.tell())
            raise ValueError(f"it is cut short: {name!r} needs at least {lacking} more bytes")
        return count

    arrays = {}
    for name, wanted in sorted(types.items()):
        *zeros, count = _HEADER.unpack(file.read(available(_HEADER.size, name)))
        if any(zeros) or not 2 <= count <= _LONGEST_DESCRIPTION:
            raise ValueError(f"it is damaged, or not a .pdiparams file: no record for {name!r}")
        found = _described(file.read(available(count, name)))
        if found != wanted:
            text = f"{name!r} must be {wanted}, but is {found or 'of an unknown type'}"
            raise ValueError(f"it does not match the program: {text}")
        data = np.empty(available(math.prod(wanted.shape) * wanted.dtype.itemsize, name), np.uint8)
        file.readinto(data)  # type: ignore[attr-defined]
        stored = data != 0 if wanted.dtype is DType.BOOL else data.view(wanted.dtype.storage)
        arrays[name] = stored.reshape(wanted.shape)
    if rest := length - file.tell():
        text = f"{rest} bytes are left after the program's {len(types)} parameters"
        raise ValueError(f"it does not match the program: {text}")
    return arrays


def _described(description: bytes) -> Type | None:
    match list(_varints(description)):
        case [tag, code, *rest] if tag == _ELEMENT_TAG and set(rest[::2]) <= {_SIZE_TAG}:
            return Type(DTYPES[code], tuple(rest[1::2])) if code in DTYPES else None
    return None
