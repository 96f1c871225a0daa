"""Functions between complex numbers and their parts."""

from __future__ import annotations

import math
from collections.abc import Callable

from oarlock._core.operations import operation
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.promotion import analytic, promoted, require_float
from oarlock._ops.shapes import conformed

__all__ = [
    "complex", "real", "imag", "conj", "angle", "polar", "as_complex", "as_real", "view_as_complex",
    "view_as_real", "isreal", "sgn",
]  # fmt: skip


def _part(x: Tensor) -> Tensor:
    return require_float(x).cast(x.dtype.computed_as)


def _require_complex(x: Tensor) -> Tensor:
    if not x.dtype.is_complex:
        raise TypeError(f"expected a complex type, but got {x.dtype.label}")
    return x


def mirrored(function: Callable[[Tensor], Tensor], z: Tensor) -> Tensor:
    """`function(i*z) / i`, for an odd function: the hyperbolic twin of a circular one, and back."""
    w = function(prim.complex(z.imag(), z.real()))
    return prim.complex(w.imag(), w.real())


@operation()
def complex(real: Tensor, imag: Tensor) -> Tensor:
    """`real + 1j * imag`."""
    return prim.complex(*promoted(_part(real), _part(imag)))


@operation()
def polar(abs: Tensor, angle: Tensor) -> Tensor:
    """The complex numbers of these sizes and angles."""
    size, turn = promoted(_part(abs), _part(angle))
    return prim.complex(size * prim.cos(turn), size * prim.sin(turn))


@operation(view=True)
def real(x: Tensor) -> Tensor:
    """The real part."""
    return _require_complex(x).real()


@operation(view=True)
def imag(x: Tensor) -> Tensor:
    """The imaginary part."""
    return _require_complex(x).imag()


@operation()
def conj(x: Tensor) -> Tensor:
    """With the sign of the imaginary part flipped."""
    return x.conj()


@operation()
@analytic
def angle(x: Tensor) -> Tensor:
    """From -pi to pi, and 0 or pi for a real number. The gradient at zero is zero."""
    if not x.dtype.is_complex:
        flat = prim.where(x < 0, math.pi, prim.where(x.ne(x), x, 0))
        return prim.with_gradient(flat, x, lambda g, y: g.like(0))

    def vjp(g: Tensor, y: Tensor) -> Tensor:
        turning = prim.complex(g.like(0), g) / prim.where(x.eq(0), 1, x).conj()
        return prim.where(x.eq(0), 0, turning)

    return prim.with_gradient(prim.polar.angle(x.imag(), x.real()), x, vjp)


@operation(view=True)
def as_complex(x: Tensor) -> Tensor:
    """Takes the last axis, of size 2, for the real and the imaginary parts."""
    pairs = conformed(require_float(x), (*x.shape[:-1], 2), "the last axis must have size 2")
    return prim.complex(*prim.unpaired(pairs))


@operation(view=True)
def as_real(x: Tensor) -> Tensor:
    """The real and the imaginary parts, along a new last axis."""
    return prim.interleaved(real(x), imag(x))


view_as_complex, view_as_real = as_complex, as_real


@operation()
def isreal(x: Tensor) -> Tensor:
    """Whether each imaginary part is zero."""
    return x.imag().eq(0)


@operation()
def sgn(x: Tensor) -> Tensor:
    """`x / |x|`, and 0 for 0."""
    return prim.sign(x)
