"""Conversions between float32 and the half types, as integer code that every target has."""

from __future__ import annotations

from collections.abc import Callable

from oarlock.dialects.dtypes import DType
from oarlock.dialects.scalar import Scalar, where

_REBIAS = 127 - 15 << 23
_INFINITY = 0x7F800000


def _widened_bits(x: Scalar) -> Scalar:
    return x.bitcast(DType.INT16).convert(DType.INT32) & 0xFFFF


def _from_bfloat16(x: Scalar) -> Scalar:
    return (_widened_bits(x) << 16).bitcast(DType.FLOAT32)


def _to_bfloat16(x: Scalar) -> Scalar:
    raw = x.bitcast(DType.INT32)
    nearest_even = raw + 0x7FFF + (raw >> 16 & 1) >> 16
    return where(x.ne(x), 0x7FC0, nearest_even).convert(DType.INT16).bitcast(DType.BFLOAT16)


def _from_float16(x: Scalar) -> Scalar:
    raw = _widened_bits(x)
    size = raw & 0x7FFF
    subnormal = (size.convert(DType.FLOAT32) * 2.0**-24).bitcast(DType.INT32)
    normal = where(size < 0x7C00, (size << 13) + _REBIAS, size << 13 | _INFINITY)
    return (where(size < 0x400, subnormal, normal) | (raw & 0x8000) << 16).bitcast(DType.FLOAT32)


def _to_float16(x: Scalar) -> Scalar:
    size = abs(x)
    raw = size.bitcast(DType.INT32)
    normal = raw + (0xFFF - _REBIAS) + (raw >> 13 & 1) >> 13
    # Beside 0.5, a float32's last place is a subnormal float16's, so the addition rounds.
    subnormal = (size + 0.5).bitcast(DType.INT32) & 0x7FF
    finite = where(size < 2.0**-14, subnormal, normal.min(0x7C00))
    result = where(x.ne(x), 0x7E00, finite) | x.bitcast(DType.INT32) >> 16 & 0x8000
    return result.convert(DType.INT16).bitcast(DType.FLOAT16)


CONVERSIONS: dict[tuple[DType, DType], Callable[[Scalar], Scalar]] = {
    (DType.BFLOAT16, DType.FLOAT32): _from_bfloat16,
    (DType.FLOAT32, DType.BFLOAT16): _to_bfloat16,
    (DType.FLOAT16, DType.FLOAT32): _from_float16,
    (DType.FLOAT32, DType.FLOAT16): _to_float16,
}
