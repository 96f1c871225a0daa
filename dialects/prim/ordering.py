"""Primitives that order the last axis, or rely on its order.

NaN counts as greater than any number, and the two zeros are equal.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.dialects import scalar
from oarlock.dialects.dtypes import DType
from oarlock.dialects.prim.base import Primitive, primitive, rule
from oarlock.dialects.scalar import Scalar
from oarlock.dialects.sizes import Dim
from oarlock.dialects.syntax import Spec


def key_type(dtype: DType) -> DType:
    return DType.INT64 if dtype.itemsize == 8 else DType.INT32


@primitive
class ArgsortOp(Primitive):
    """Where the `count` least, or greatest, elements of each row are. Ties keep their order."""

    name = "prim.argsort"

    @staticmethod
    def infer(x: Spec, count: Dim, descending: bool) -> Spec:
        rule(not x.dtype.is_complex, "complex numbers have no order")
        rule(x.shape, "takes at least one axis")
        spare = x.shape[-1] - count  # if it is symbolic, a guard keeps it from being negative
        rule(not isinstance(spare, int) or spare >= 0, f"a row has no {count} elements")
        return Spec(DType.INT64, (*x.shape[:-1], count))

    @staticmethod
    def reference(x: np.ndarray, count: int, descending: bool) -> Any:
        if not descending:
            return x.argsort(kind="stable")[..., :count]
        return (x.shape[-1] - 1 - x[..., ::-1].argsort(kind="stable"))[..., ::-1][..., :count]

    @staticmethod
    def scalar(x: Scalar, descending: bool) -> Scalar:
        """The signed integer by which an element is sorted."""
        key = key_type(x.dtype)
        if x.dtype.is_float:
            bits, greatest = (x + 0.0).bitcast(key), key.limits[1]  # adding makes both zeros +0
            x = scalar.where(x.ne(x), greatest, scalar.where(bits < 0, bits ^ greatest, bits))
        return ~x.convert(key) if descending else x.convert(key)


@primitive
class SearchOp(Primitive):
    """For each value, how many elements of its sorted row are less, or with `right` not greater."""

    name = "prim.search"

    @staticmethod
    def infer(rows: Spec, values: Spec, right: bool) -> Spec:
        rule(rows.dtype is values.dtype, "the dtypes differ")
        rule(not rows.dtype.is_complex, "complex numbers have no order")
        rule(rows.dtype.itemsize >= 4, f"{rows.dtype.label} is not supported")
        alike = rows.shape and values.shape and rows.shape[:-1] == values.shape[:-1]
        rule(alike, f"{list(rows.shape)} and {list(values.shape)} differ before the last axis")
        return Spec(DType.INT64, values.shape)

    @staticmethod
    def reference(rows: np.ndarray, values: np.ndarray, right: bool) -> Any:
        result = np.zeros(values.shape, np.int64)
        for row in np.ndindex(rows.shape[:-1]):
            result[row] = rows[row].searchsorted(values[row], "right" if right else "left")
        return result
