"""Whole matrices of derivatives, from one backward pass for each row."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

from oarlock._core.lines import error
from oarlock._eager.autograd import enable_grad, grad
from oarlock._eager.tensor import Tensor
from oarlock._ops import creation, joining

_OPERATORS = "getitem neg add sub mul truediv floordiv mod pow matmul eq ne lt le gt ge"


def _gradient(y: Tensor, x: Tensor) -> Tensor:
    (found,) = grad(y, x, create_graph=True, allow_unused=True)
    return creation.zeros_like(x) if found is None else found


class Jacobian:
    """Of shape `[batch, y's size, x's size]`, less the axes that those lack.

    It is computed at its first use, and then acts as a tensor.
    """

    def __init__(self, ys: Any, xs: Tensor, is_batched: bool = False) -> None:
        self._ys, self._xs, self._batch = ys, xs, int(is_batched)
        for name, x in (("ys", ys), ("xs", xs)):
            if x.ndim - self._batch not in (0, 1):
                text = f"{name} must have {self._batch} or {self._batch + 1} axes"
                raise error(ValueError, "jacobian", f"{text}, but has the shape {x.shape}")
        if ys.shape[: self._batch] != xs.shape[: self._batch]:
            raise error(ValueError, "jacobian", f"the batches of {ys.shape} and {xs.shape} differ")
        self.shape = [*ys.shape, *xs.shape[self._batch :]]

    @cached_property
    def _matrix(self) -> Tensor:
        with enable_grad():
            if self._ys.ndim == self._batch:
                return _gradient(self._ys, self._xs)
            rows = [_gradient(self._ys[..., k], self._xs) for k in range(self._ys.shape[-1])]
            if not rows:
                return creation.zeros(self.shape, self._xs.dtype)
            return joining.stack(rows, self._batch)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._matrix, name)


class Hessian(Jacobian):
    pass


def _on_matrices(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *xs: function(*(x._matrix if isinstance(x, Jacobian) else x for x in xs))


for _name in _OPERATORS.split():
    setattr(Jacobian, f"__{_name}__", _on_matrices(getattr(operator, _name)))


def _each(callee: str, function: Callable[[Tensor], Any], tensors: Any) -> Any:
    if isinstance(tensors, list | tuple):
        return tuple(_each(callee, function, x) for x in tensors)
    if not isinstance(tensors, Tensor):
        raise error(TypeError, callee, f"expected an eager Tensor, not {type(tensors).__name__}")
    return function(tensors)


def _is_batched(callee: str, batch_axis: int | None) -> bool:
    if batch_axis not in (None, 0):
        raise error(ValueError, callee, f"batch_axis must be None or 0, but is {batch_axis}")
    return batch_axis is not None


def jacobian(ys: Any, xs: Any, batch_axis: int | None = None) -> Any:
    """Where `ys` or `xs` is a sequence, there is a tuple with a matrix for each."""
    make = partial(Jacobian, is_batched=_is_batched("jacobian", batch_axis))
    return _each("jacobian", lambda y: _each("jacobian", partial(make, y), xs), ys)


def hessian(ys: Tensor, xs: Any, batch_axis: int | None = None) -> Any:
    """`ys` has one element, or one for each row of the batch."""
    is_batched = _is_batched("hessian", batch_axis)
    if not isinstance(ys, Tensor) or any(size != 1 for size in ys.shape[is_batched:]):
        what = f"has the shape {ys.shape}" if isinstance(ys, Tensor) else "is no eager Tensor"
        raise error(ValueError, "hessian", f"ys must hold one number for each case, but {what}")

    def row(first: Tensor) -> Any:
        return _each("hessian", partial(Hessian, _gradient(ys, first), is_batched=is_batched), xs)

    return _each("hessian", row, xs)
