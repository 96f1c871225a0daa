"""The bytes of a tensor as elements of another dtype. The lowest byte comes first."""

from __future__ import annotations

from oarlock._core.operations import operation
from oarlock._ops.kinds import DTypeLike, Tensor, prim
from oarlock.dialects import guards
from oarlock.dialects.dtypes import DType

_REBIAS = 2.0 ** (127 - 15)  # between the exponents of float32 and float16


def _bits_of(x: Tensor) -> Tensor:
    """In an int64, whose higher bits may be anything. A kernel sees half types as float32."""
    if not x.dtype.is_float:
        return x.cast(DType.INT64)
    wide = x.cast(x.dtype.computed_as)
    raw = prim.bitcast(wide).cast(DType.INT64)
    if x.dtype is DType.FLOAT16:
        finite = prim.bitcast(wide * (1 / _REBIAS)).cast(DType.INT64)  # infinities keep their ones
        return raw >> 16 & 0x8000 | finite >> 13 & 0x7FFF
    return raw >> 16 if x.dtype is DType.BFLOAT16 else raw


def _from_bits(bits: Tensor, dtype: DType) -> Tensor:
    if dtype is DType.FLOAT16:
        is_special = (bits & 0x7C00).eq(0x7C00)
        raw = (bits & 0x8000) << 16 | (bits & 0x7FFF) << 13
        raw = prim.where(is_special, raw | 0x7F800000, raw)
        return (_from_bits(raw, DType.FLOAT32) * _REBIAS).cast(dtype)
    if dtype is DType.BFLOAT16:
        return _from_bits(bits << 16, DType.FLOAT32).cast(dtype)
    if dtype.is_float:
        return prim.bitcast(bits if dtype is DType.FLOAT64 else bits.cast(DType.INT32))
    return (bits & 0xFF if dtype is DType.BOOL else bits).cast(dtype)


@operation(view=True)
def _reinterpreted(x: Tensor, old: DTypeLike, new: DTypeLike) -> Tensor:
    """The last axis makes up for the change in width. `old` lets a write find its way back."""
    bits = _bits_of(prim.stop_gradient(x))
    if old.itemsize == new.itemsize:
        return _from_bits(bits, new)
    if not x.ndim:
        raise ValueError(f"a 0-d tensor has no axis to hold elements of {new.label}")
    *others, length = x.shape
    narrow, wide = sorted((old.itemsize, new.itemsize))
    ratio, width = wide // narrow, 8 * narrow
    if old.itemsize == wide:
        grouped = [*others, length, ratio]
        bits = bits.reshape([*x.shape, 1]).broadcast(grouped) >> prim.iota(grouped, x.ndim) * width
        return _from_bits(bits, new).reshape([*others, length * ratio])
    grouped = [*others, length // ratio, ratio]
    guards.require_equal(grouped[-2] * ratio, length, f"the last size must divide by {ratio}")
    parts = (bits.reshape(grouped) & (1 << width) - 1) << prim.iota(grouped, x.ndim) * width
    return _from_bits(parts.sum([x.ndim]).reshape(grouped[:-1]), new)
