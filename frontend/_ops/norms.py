"""Vector norms, and the functions that divide by one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock._core.operations import operation
from oarlock._ops.arithmetic import multiply, power_by, subtract
from oarlock._ops.kinds import DTypeLike, Scalar, Sizes, Tensor, prim
from oarlock._ops.promotion import (
    as_tensor,
    float_only,
    promoted,
    require_float,
    result_type,
    widened,
)
from oarlock._ops.reshaping import broadcast_tensors
from oarlock._ops.shapes import axis_of, conformed, count_of, dropped, integers, reduced_axes
from oarlock._ops.standardizing import standardized
from oarlock.dialects import guards

__all__ = ["dist", "cdist"]


def _norm(x: Tensor, p: float, axes: Sequence[int]) -> Tensor:
    """The value alone. The norm of nothing is 0, whatever `p` is."""
    require_float(x)
    if p == 0:
        return x.ne(0).cast(x.dtype).sum(axes)
    if math.isinf(p):
        norm = abs(x).reduce("max" if p > 0 else "min", axes)
    elif abs(p) > 4:  # such powers overflow for everyday numbers, unless those are scaled first
        extreme = abs(x).reduce("max" if p > 0 else "min", axes)
        unit = prim.where((extreme > 0) & (extreme < math.inf), extreme, 1)
        norm = power_by(power_by(abs(x) / unit, p).sum(axes), 1 / p) * unit
    else:
        norm = power_by((x * x if p == 2 else power_by(abs(x), p)).sum(axes), 1 / p)
    return norm if 0 < p < math.inf else prim.where(norm.like(count_of(x, axes)) > 0, norm, 0)


def _norm_gradient(g: Tensor, norm: Tensor, x: Tensor, p: float) -> Tensor:
    """A zero element or norm gets no gradient. Each tie of an infinity norm gets all of it."""
    if p == 0:
        return x.like(0)
    if p == 1:
        return g * prim.sign(x)
    if math.isinf(p):
        return prim.where(abs(x).eq(norm) | x.ne(x), g * prim.sign(x), 0)
    vanishes = norm.eq(0)
    safe_norm = prim.where(vanishes, 1, norm)
    if p == 2:
        return x * prim.where(vanishes, 0, g / safe_norm)
    flat = vanishes | x.eq(0)
    slope = power_by(prim.where(flat, 1, abs(x) / safe_norm), p - 1)
    return prim.where(flat, 0, g * prim.sign(x) * slope)


def p_norm(x: Tensor, p: float, axes: Sequence[int]) -> Tensor:
    x = abs(x) if x.dtype.is_complex else x
    return prim.with_gradient(_norm(x, p, axes), x, lambda g, y: _norm_gradient(g, y, x, p))


@operation(aliases={"ord": "p"})
@widened
def vector_norm(
    x: Tensor,
    p: float = 2.0,
    axis: Any = None,
    keepdim: bool = False,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """The p-norm of the elements along the axes."""
    axes = reduced_axes(axis, x.ndim)
    return dropped(p_norm(x.cast(dtype or x.dtype), p, axes), axes, keepdim)


@operation()
def dist(x: Tensor, y: Tensor, p: float = 2) -> Tensor:
    """The p-norm of `x - y`."""
    return vector_norm(subtract(x, y), p)


@operation(aliases={"x1": "x", "x2": "y"})
@float_only
def cdist(
    x: Tensor, y: Tensor, p: float = 2.0, compute_mode: str = "use_mm_for_euclid_dist_if_necessary"
) -> Tensor:
    """The p-norm of each row of `x` less each row of `y`.

    `compute_mode` is a hint. The differences are always taken, as products would cancel.
    """
    if min(x.ndim, y.ndim) < 2 or p < 0:
        raise ValueError("takes at least two axes, and a p that is not negative")
    width = guards.require_equal(x.shape[-1], y.shape[-1], "the rows differ in length")
    rows = x.reshape([*x.shape[:-1], 1, width])
    columns = y.reshape([*y.shape[:-2], 1, y.shape[-2], width])
    return vector_norm(subtract(rows, columns), p, -1)


@operation(aliases={"eps": "epsilon"}, tail=("out", "name"))
@widened
def normalize(x: Tensor, p: float = 2, axis: int = 1, epsilon: Scalar = 1e-12) -> Tensor:
    """`x / max(its p-norm along the axis, epsilon)`."""
    axes = reduced_axes(axis_of(axis, x.ndim), x.ndim)
    norm, floor = p_norm(x, p, axes), as_tensor(epsilon, x.dtype).reshape(())
    divisor = norm.maximum(floor)

    def vjp(g: Tensor, y: Tensor) -> Tensor:
        # The sum needs no norm, so it runs in the same pass over `x` as the norm's.
        pull = (g * x).sum(axes) / divisor / divisor
        through_norm = prim.where(norm < floor, 0, prim.where(norm > floor, pull, pull * 0.5))
        return g / divisor - _norm_gradient(through_norm, norm, x, p)

    return prim.with_gradient(x / divisor, x, vjp)


@operation(aliases={"x1": "x", "x2": "y", "eps": "epsilon"})
def pairwise_distance(
    x: Tensor, y: Tensor, p: float = 2.0, epsilon: Scalar = 1e-6, keepdim: bool = False
) -> Tensor:
    """The p-norm of `x - y + epsilon` along the last axis."""
    dtype = result_type(x, y)
    x, y = promoted(x, y, dtype.computed_as)
    require_float(x)
    difference = x - y + as_tensor(epsilon, x.dtype).reshape(())
    return vector_norm(difference, p, -1, keepdim).cast(dtype)


@operation()
@float_only
def cosine_similarity(x1: Tensor, x2: Tensor, axis: int = 1, eps: float = 1e-8) -> Tensor:
    """The inner product along the axis, over the product of the norms or `eps` if that is more."""
    a, b = broadcast_tensors(promoted(x1, x2))
    axes = reduced_axes(axis, a.ndim)
    norms = p_norm(a, 2, axes) * p_norm(b, 2, axes)
    return dropped((a * b).sum(axes) / norms.maximum(eps), axes, False)


@operation(aliases={"eps": "epsilon"})
@float_only
def layer_norm(
    x: Tensor,
    normalized_shape: Sizes,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    epsilon: Scalar = 1e-05,
) -> Tensor:
    """Gives the last axes mean 0 and variance 1, then scales and shifts them."""
    tail = integers(normalized_shape, "normalized_shape")
    axes = range(max(x.ndim - len(tail), 0), x.ndim)
    x = conformed(x, (*x.shape[: axes.start], *tail), f"the shape must end in {tail}")
    count = count_of(x, axes)

    def per_element(parameter: Tensor, name: str) -> Tensor:
        flat = parameter.reshape([parameter.numel]).cast(x.dtype)
        return conformed(flat, [count], f"the {name} must have {count} elements").reshape(tail)

    y, *_ = standardized(x, axes, epsilon)
    y = y if weight is None else multiply(y, per_element(weight, "weight"))
    return y if bias is None else y + per_element(bias, "bias")


@operation()
@float_only
def spectral_norm(
    weight: Tensor, u: Tensor, v: Tensor, dim: int = 0, power_iters: int = 1, eps: float = 1e-12
) -> Tensor:
    """The weight over its greatest singular value, by power iteration from `u` and `v`."""
    k = axis_of(dim, weight.ndim)
    others = [axis for axis in range(weight.ndim) if axis != k]
    matrix = weight.transpose([k, *others]).reshape([weight.shape[k], count_of(weight, others)])
    complaint = f"u and v must have the sizes {list(matrix.shape)}"
    u = conformed(u, matrix.shape[:1], complaint).reshape([matrix.shape[0], 1])
    v = conformed(v, matrix.shape[1:], complaint).reshape([1, matrix.shape[1]])
    for _ in range(power_iters):
        v = (matrix * u).sum([0])
        v = v / (_norm(v, 2, [1]) + eps)
        u = (matrix * v).sum([1])
        u = u / (_norm(u, 2, [0]) + eps)
    sigma = (matrix * prim.stop_gradient(u) * prim.stop_gradient(v)).sum([0, 1])
    return weight / sigma.reshape(())
