"""Matrix products."""

from __future__ import annotations

from oarlock._core.operations import operation
from oarlock._ops.arithmetic import add, multiply, subtract
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.promotion import common_type, require_same_dtype, widened
from oarlock._ops.shapes import axis_of, broadcast_shapes, conformed, stretched
from oarlock.dialects import guards, sizes
from oarlock.dialects.dtypes import DType

__all__ = [
    "matmul", "mm", "bmm", "mv", "dot", "outer", "ger", "inner", "addmm", "baddbmm", "cross",
    "kron",
]  # fmt: skip


@operation()
def matmul(x: Tensor, y: Tensor, transpose_x: bool = False, transpose_y: bool = False) -> Tensor:
    """The matrix product over the last two axes. The others broadcast, and vectors work too."""
    if x.dtype.is_complex or y.dtype.is_complex:
        x, y = (side.cast(common_type(x.dtype, y.dtype)) for side in (x, y))
    require_same_dtype(x, y)
    if not x.ndim or not y.ndim:
        raise ValueError("the operands need at least one axis")
    a = x.reshape([1, *x.shape]) if x.ndim == 1 else prim.swap_last(x) if transpose_x else x
    b = y.reshape([*y.shape, 1]) if y.ndim == 1 else prim.swap_last(y) if transpose_y else y
    (*a_batch, m, k), (*b_batch, rows, n) = a.shape, b.shape
    complaint = f"cannot contract {list(a.shape)} with {list(b.shape)}"
    if k == n and not transpose_y:
        complaint += "; is transpose_y missing?"
    k = guards.require_equal(k, rows, complaint)
    a_batch, b_batch, batch = map(list, broadcast_shapes(tuple(a_batch), tuple(b_batch)))
    a, b = a.reshape([*a_batch, m, k]), b.reshape([*b_batch, k, n])
    if b_batch or (transpose_x and a_batch):
        product = prim.matmul(a.broadcast([*batch, m, k]), b.broadcast([*batch, k, n]))
    else:  # one tall product, so that the gradient of `y` is a single product too
        product = prim.matmul(a.reshape([sizes.product(a_batch) * m, k]), b)
    return product.reshape([*batch, *[m] * (x.ndim > 1), *[n] * (y.ndim > 1)])


@operation()
def mm(input: Tensor, mat2: Tensor) -> Tensor:
    """`matmul`, without transposes."""
    return matmul(input, mat2)


@operation(aliases={"mat2": "y"})
def bmm(x: Tensor, y: Tensor) -> Tensor:
    """The products of two stacks of matrices."""
    if x.ndim != 3 or y.ndim != 3:
        raise ValueError("the operands must have three axes")
    guards.require_equal(x.shape[0], y.shape[0], "the batch sizes differ")
    return matmul(x, y)


@operation()
def mv(x: Tensor, vec: Tensor) -> Tensor:
    """The product of a matrix and a vector."""
    if (x.ndim, vec.ndim) != (2, 1):
        raise ValueError("takes a matrix and a vector")
    return matmul(x, vec)


@operation(aliases={"tensor": "y"})
def dot(x: Tensor, y: Tensor) -> Tensor:
    """The inner product of two vectors, or of two matrices row by row."""
    require_same_dtype(x, y)
    if x.ndim not in (1, 2):
        raise ValueError("the operands must have one or two axes")
    wide = x.dtype.computed_as
    products = x.cast(wide) * conformed(y, x.shape, "the shapes differ").cast(wide)
    return products.sum([x.ndim - 1]).reshape(x.shape[:-1]).cast(x.dtype)


@operation(aliases={"vec2": "y"})
def outer(x: Tensor, y: Tensor) -> Tensor:
    """Every product of an element of `x` and one of `y`, as a matrix."""
    return multiply(x.reshape([x.numel, 1]), y.reshape([1, y.numel]))


ger = outer


@operation()
def inner(x: Tensor, y: Tensor) -> Tensor:
    """The inner product of each row of `x` with each row of `y`. A 0-d tensor multiplies."""
    if not x.ndim or not y.ndim:
        return multiply(x, y)
    rows = y.reshape([sizes.product(y.shape[:-1]), y.shape[-1]])
    return matmul(x, rows, transpose_y=True).reshape([*x.shape[:-1], *y.shape[:-1]])


@operation()
@widened
def cross(x: Tensor, y: Tensor, axis: int | None = 9) -> Tensor:
    """The vector product along an axis of size 3. As in Paddle, 9 stands for the first such."""
    y = conformed(y, x.shape, "the shapes differ")
    if axis is None or axis == 9:
        axis = next((k for k, size in enumerate(x.shape) if guards.equal(size, 3)), 0)
    k, complaint = axis_of(axis, x.ndim), "needs an axis of size 3"
    guards.require_equal(x.shape[k] if x.ndim else 1, 3, complaint)
    a, b = ([prim.narrow(vector, k, i, 1) for i in range(3)] for vector in (x, y))
    pairs = (1, 2), (2, 0), (0, 1)
    parts = [subtract(multiply(a[i], b[j]), multiply(a[j], b[i])) for i, j in pairs]
    return prim.concat(*parts, axis=k)


@operation()
def kron(x: Tensor, y: Tensor) -> Tensor:
    """Blocks of `y`, each times an element of `x`."""
    rank = max(x.ndim, y.ndim)
    outer, inner = ((1,) * (rank - part.ndim) + tuple(part.shape) for part in (x, y))
    blocks = multiply(
        x.reshape([size for n in outer for size in (n, 1)]),
        y.reshape([size for n in inner for size in (1, n)]),
    )
    return blocks.reshape([m * n for m, n in zip(outer, inner, strict=True)])


@operation(aliases={"mat1": "x", "mat2": "y"})
@widened
def addmm(input: Tensor, x: Tensor, y: Tensor, beta: float = 1.0, alpha: float = 1.0) -> Tensor:
    """`beta * input + alpha * (x @ y)`. With a `beta` of 0, not even a NaN of `input` is kept."""
    if (x.ndim, y.ndim) != (2, 2):
        raise ValueError("x and y must be matrices")
    return _blended(input, matmul(x, y), beta, alpha)


@operation(aliases={"batch1": "x", "batch2": "y"})
@widened
def baddbmm(input: Tensor, x: Tensor, y: Tensor, beta: float = 1.0, alpha: float = 1.0) -> Tensor:
    """`addmm` for stacks of matrices."""
    if input.ndim not in (2, 3):
        raise ValueError("the input must have two or three axes")
    return _blended(input, bmm(x, y), beta, alpha)


def _blended(input: Tensor, product: Tensor, beta: float, alpha: float) -> Tensor:
    require_same_dtype(input, product)
    addend = stretched(input, product.shape)
    kept = prim.where(prim.full((), beta != 0, DType.BOOL), addend, 0)
    return add(multiply(product, alpha), kept, alpha=beta).cast(input.dtype)


@operation()
def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ weight + bias`."""
    product = matmul(x, weight)
    return product if bias is None else add(product, bias)


@operation()
@widened
def bilinear(x1: Tensor, x2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x1[n] @ weight[k] @ x2[n] + bias[k]`, for each row n and output k."""
    if (x1.ndim, x2.ndim, weight.ndim) != (2, 2, 3):
        raise ValueError("takes two matrices, and a weight of three axes")
    require_same_dtype(x1, x2, weight)
    rows, (outputs, first, second) = x1.shape[0], weight.shape
    halves = matmul(x1, weight.transpose([1, 0, 2]).reshape([first, outputs * second]))
    x2 = conformed(x2, [rows, second], "x2 does not fit x1 and the weight")
    products = halves.reshape([rows, outputs, second]) * x2.reshape([rows, 1, second])
    result = products.sum([2]).reshape([rows, outputs])
    return result if bias is None else add(result, bias)
