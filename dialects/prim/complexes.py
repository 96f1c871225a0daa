"""Primitives between complex numbers and their parts. `split-complex` removes them all."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.dialects.prim.base import Value, primitive, rule
from oarlock.dialects.prim.elementwise import Elementwise, Gradients
from oarlock.dialects.prim.placement import ConcatOp
from oarlock.dialects.prim.views import narrow
from oarlock.dialects.syntax import Spec


@primitive
class ComplexOp(Elementwise):
    """From the real and the imaginary part."""

    name = "prim.complex"
    kinds = "f"

    @classmethod
    def infer(cls, *specs: Spec) -> Spec:
        part = super().infer(*specs)
        rule(not part.dtype.is_half, f"{part.dtype.label} is not supported")
        return Spec(part.dtype.complex_type, part.shape)

    @staticmethod
    def reference(real: np.ndarray, imag: np.ndarray) -> Any:
        pairs = np.stack(np.broadcast_arrays(real, imag), -1)  # `1j * inf` would make a NaN
        return np.ascontiguousarray(pairs).view(np.result_type(real, np.complex64))[..., 0]

    @staticmethod
    def vjp(g: Value, y: Value, real: Value, imag: Value) -> Gradients:
        return g.real(), g.imag()


class Part(Elementwise):
    arity, kinds = 1, "c"

    @classmethod
    def infer(cls, *specs: Spec) -> Spec:
        whole = super().infer(*specs)
        return Spec(whole.dtype.real_type, whole.shape)


@primitive
class RealOp(Part):
    """The real part."""

    name = "prim.real"
    reference = staticmethod(np.real)

    @staticmethod
    def vjp(g: Value, y: Value, x: Value) -> Gradients:
        return (g.cast(x.dtype),)


@primitive
class ImagOp(Part):
    """The imaginary part."""

    name = "prim.imag"
    reference = staticmethod(np.imag)

    @staticmethod
    def vjp(g: Value, y: Value, x: Value) -> Gradients:
        return (ComplexOp.of(g.like(0), g),)


@primitive
class ConjOp(Elementwise):
    name = "prim.conj"
    arity, kinds = 1, "c"
    reference = np.conjugate

    @staticmethod
    def vjp(g: Value, y: Value, x: Value) -> Gradients:
        return (g.conj(),)


def interleaved(real: Value, imag: Value) -> Value:
    """Side by side along a new last axis, as complex numbers lie in memory."""
    return ConcatOp.of(*(x.reshape((*x.shape, 1)) for x in (real, imag)), axis=real.ndim)


def unpaired(pairs: Value) -> list[Value]:
    """The inverse of `interleaved`."""
    return [narrow(pairs, pairs.ndim - 1, k, 1).reshape(pairs.shape[:-1]) for k in (0, 1)]
