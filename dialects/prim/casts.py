"""Primitives that change the dtype."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from oarlock.dialects import scalar
from oarlock.dialects.dtypes import DType
from oarlock.dialects.prim.base import Value, primitive, rule
from oarlock.dialects.prim.elementwise import (
    Elementwise,
    Gradients,
)
from oarlock.dialects.scalar import Scalar
from oarlock.dialects.syntax import Spec


def _truncation_type(dtype: DType) -> DType:
    return DType.INT64 if dtype is DType.INT64 else DType.INT32


@primitive
class CastOp(Elementwise):
    """A float is cut to int32 or int64, whose least value stands for all that does not fit.

    That is what Paddle gives on x86. Narrower integers keep the low bits. No cast drops an
    imaginary part, so a function that is written for real numbers refuses complex ones.
    """

    name = "prim.cast"

    @classmethod
    def infer(cls, *specs: Spec, dtype: DType | None = None) -> Spec:
        assert dtype is not None
        rule(len(specs) == 1, "takes 1 operand")
        given = specs[0].dtype
        rule(not given.is_complex or dtype.kind in "bc", f"{given.label} is not supported")
        return Spec(dtype, specs[0].shape)

    @staticmethod
    def reference(x: np.ndarray, dtype: DType) -> Any:
        if x.dtype.kind == "f" and dtype.kind in "iu":
            least = _truncation_type(dtype).limits[0]
            x = np.where(abs(x) < -float(least), x, least).astype(_truncation_type(dtype).storage)
        return x.astype(dtype.computed_as.storage)

    @staticmethod
    def scalar(x: Scalar, dtype: DType) -> Scalar:
        if dtype is DType.BOOL:
            return x.ne(0)
        if x.dtype.is_float and not dtype.is_float:
            least = _truncation_type(dtype).limits[0]
            x = scalar.where(abs(x) < -least, x, least).convert(_truncation_type(dtype))
        return x.convert(dtype.computed_as)

    @staticmethod
    def vjp(g: Value, y: Value, x: Value, dtype: DType) -> Gradients:
        return ((g if x.dtype.is_complex else g.real()).cast(x.dtype),)


@primitive
class BitcastOp(Elementwise):
    """The bits of a float32 or a float64 as an integer of its width, or the other way round."""

    name = "prim.bitcast"
    TWINS: ClassVar = {DType.FLOAT32: DType.INT32, DType.FLOAT64: DType.INT64}
    TWINS |= {whole: real for real, whole in TWINS.items()}

    @classmethod
    def infer(cls, *specs: Spec) -> Spec:
        rule(len(specs) == 1, "takes 1 operand")
        rule(specs[0].dtype in cls.TWINS, f"{specs[0].dtype.label} is not supported")
        return Spec(cls.TWINS[specs[0].dtype], specs[0].shape)

    @staticmethod
    def reference(x: np.ndarray) -> Any:
        return x.view(f"{'i' if x.dtype.kind == 'f' else 'f'}{x.itemsize}")

    @staticmethod
    def scalar(x: Scalar) -> Scalar:
        return x.bitcast(BitcastOp.TWINS[x.dtype])
