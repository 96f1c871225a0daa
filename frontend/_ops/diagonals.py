"""Diagonals and triangles."""

from __future__ import annotations

from typing import Any

from oarlock._core.operations import operation
from oarlock._ops.kinds import Scalar, Tensor, prim
from oarlock._ops.promotion import as_tensor
from oarlock._ops.shapes import axes_of, conformed, greater, lesser

__all__ = [
    "diagflat", "diag_embed", "diag", "diagonal", "diagonal_scatter", "trace", "tril", "triu",
]  # fmt: skip


def _corner(offset: int) -> tuple[int, int]:
    """The row and the column at which a diagonal starts."""
    return max(-offset, 0), max(offset, 0)


@operation()
def diagflat(x: Tensor, offset: int = 0) -> Tensor:
    """A square matrix with all the elements of `x` on a diagonal, and zeros elsewhere."""
    return diag_embed(x.reshape([x.numel]), offset)


@operation()
def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """The last axis as a diagonal of square matrices, in the plane of two axes of the result."""
    if not input.ndim:
        raise ValueError("takes at least one axis")
    (*others, length), (row, column) = input.shape, _corner(offset)
    side, count = length + abs(offset), len(others)
    # In the flattened matrix, a diagonal is every (side + 1)-th element.
    starts, steps = (*[0] * count, row * side + column), (*[1] * count, side + 1)
    flat = prim.pad(input, starts=starts, steps=steps, shape=(*others, side * side))
    plane = axes_of([dim1, dim2], count + 2)
    places = [*(k for k in range(count + 2) if k not in plane), *plane]
    return flat.reshape([*others, side, side]).transpose(
        [places.index(k) for k in range(count + 2)]
    )


@operation()
def diag(x: Tensor, offset: int = 0, padding_value: Scalar = 0) -> Tensor:
    """A vector as a diagonal of a matrix, or a matrix's diagonal as a vector."""
    if x.ndim < 2:
        matrix = diagflat(x, offset)
        on_diagonal = (prim.iota(matrix.shape, 1) - prim.iota(matrix.shape, 0)).eq(offset)
        return prim.where(on_diagonal, matrix, as_tensor(padding_value, x.dtype))
    if x.ndim > 2:
        raise ValueError("takes a vector or a matrix")
    return diagonal(x, offset)


@operation(aliases={"dim1": "axis1", "dim2": "axis2"}, view=True)
def diagonal(x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """A diagonal of the plane of two axes, as a new last axis."""
    if x.ndim < 2:
        raise ValueError("takes at least two axes")
    plane, (row, column) = axes_of([axis1, axis2], x.ndim), _corner(offset)
    x = x.transpose([*(k for k in range(x.ndim) if k not in plane), *plane])
    *others, height, width = x.shape
    length = greater(lesser(height - row, width - column), 0)
    flat = x.reshape([*others, height * width])
    return prim.narrow(flat, len(others), row * width + column, length, width + 1)


@operation(aliases={"src": "y", "dim1": "axis1", "dim2": "axis2"})
def diagonal_scatter(
    x: Tensor, y: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1
) -> Tensor:
    """`x`, with `y` where `diagonal` would read."""
    shape, (row, column) = diagonal(x, offset, axis1, axis2).shape, _corner(offset)
    y = conformed(y, shape, f"y must have the shape {list(shape)}").cast(x.dtype)
    plane, count = axes_of([axis1, axis2], x.ndim), x.ndim - 2
    order = [*(k for k in range(x.ndim) if k not in plane), *plane]
    x = x.transpose(order)
    *others, height, width = x.shape
    starts, steps = (*[0] * count, row * width + column), (*[1] * count, width + 1)
    flat = prim.overwrite(x.reshape([*others, height * width]), y, starts=starts, steps=steps)
    return flat.reshape(x.shape).transpose([order.index(k) for k in range(x.ndim)])


def fill_diagonal_tensor(
    x: Any, y: Any, offset: int = 0, dim1: int = 0, dim2: int = 1, name: str | None = None
) -> Any:
    """`diagonal_scatter`, with other names for the axes."""
    return diagonal_scatter(x, y, offset, dim1, dim2, name)


@operation()
def trace(x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """The sum of a diagonal."""
    elements = diagonal(x, offset, axis1, axis2)
    return elements.sum([elements.ndim - 1]).reshape(elements.shape[:-1])


def _above_diagonal(x: Tensor) -> Tensor:
    """How far each element lies to the right of the main diagonal."""
    if x.ndim < 2:
        raise ValueError("takes at least two axes")
    return prim.iota(x.shape, x.ndim - 1) - prim.iota(x.shape, x.ndim - 2)


@operation()
def tril(x: Tensor, diagonal: int = 0) -> Tensor:
    """Zeros what lies above a diagonal of each matrix."""
    return prim.where(_above_diagonal(x) <= diagonal, x, 0)


@operation()
def triu(x: Tensor, diagonal: int = 0) -> Tensor:
    """Zeros what lies below a diagonal of each matrix."""
    return prim.where(_above_diagonal(x) >= diagonal, x, 0)
