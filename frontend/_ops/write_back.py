"""The functions that carry a write through a view back to its base.

Their callers lie in parts that cannot import this one, and find them by name: see `_core.views`.
"""

from __future__ import annotations

from oarlock._core.operations import operation
from oarlock._ops.complexes import as_complex, as_real
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.scattering import put
from oarlock._ops.shapes import conformed
from oarlock.dialects import guards
from oarlock.dialects.dtypes import DType


@operation()
def _reshape_as(x: Tensor, model: Tensor) -> Tensor:
    guards.require_equal(x.numel, model.numel, "the numbers of elements differ")
    return x.reshape(model.shape)


@operation()
def _flat_positions(x: Tensor) -> Tensor:
    return prim.iota([x.numel], 0).reshape(x.shape)


@operation()
def _put_back(x: Tensor, positions: Tensor, values: Tensor) -> Tensor:
    """`x` with `values` at these distinct flat positions."""
    values = conformed(values, positions.shape, "the shapes differ")
    return put(x.reshape([x.numel]), positions, values, 0).reshape(x.shape)


def _parts(x: Tensor) -> Tensor:
    return as_real(x) if x.dtype.is_complex else x


@operation()
def _positions_of_parts(x: Tensor) -> Tensor:
    """In float64, so that they can pass through the views between real and complex numbers."""
    positions = _flat_positions(_parts(x)).cast(DType.FLOAT64)
    return as_complex(positions) if x.dtype.is_complex else positions


@operation()
def _put_parts_back(x: Tensor, positions: Tensor, values: Tensor) -> Tensor:
    parts = _put_back(_parts(x), _parts(positions).cast(DType.INT64), _parts(values))
    return as_complex(parts) if x.dtype.is_complex else parts


@operation()
def _revalued(x: Tensor, value: Tensor) -> Tensor:
    """The elements of `value`, with a gradient that goes to `x`."""
    value = prim.stop_gradient(conformed(value, x.shape, "the shapes differ"))
    return prim.with_gradient(value, x, lambda g, y: g) if x.dtype.is_inexact else value
