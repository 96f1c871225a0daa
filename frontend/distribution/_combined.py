"""Transforms that are made of others."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock._core.lines import error
from oarlock._ops.joining import stack
from oarlock.distribution import variable
from oarlock.distribution._formulas import require_instance
from oarlock.distribution._transform import Shape, Transform


def require_transforms(transforms: Any, callee: str) -> None:
    if not isinstance(transforms, Sequence):
        text = f"transforms must be a list, but is {type(transforms).__name__}"
        raise error(TypeError, callee, text)
    for transform in transforms:
        require_instance(transform, Transform, "each transform", callee)


def added_rank(transform: Transform) -> int:
    return transform._codomain.event_rank - transform._domain.event_rank


def _with_rank(domain: variable.Variable, rank: int) -> variable.Variable:
    return variable.Independent(domain, rank - domain.event_rank)


class ChainTransform(Transform):
    """Applies `transforms` from the first to the last."""

    def __init__(self, transforms: Sequence[Transform]) -> None:
        require_transforms(transforms, "ChainTransform")
        self.transforms = transforms
        # An event needs enough axes for every step, after what the steps before have added.
        rank = added = 0
        for step in transforms:
            rank, added = max(rank, step._domain.event_rank - added), added + added_rank(step)
        if transforms:
            self._domain = _with_rank(transforms[0]._domain, rank)
            self._codomain = _with_rank(transforms[-1]._codomain, rank + added)

    def _is_injective(self) -> bool:
        return all(step._is_injective() for step in self.transforms)

    def _forward(self, x: Any) -> Any:
        for step in self.transforms:
            x = step.forward(x)
        return x

    def _inverse(self, y: Any) -> Any:
        for step in reversed(self.transforms):
            y = step.inverse(y)
        return y

    def _forward_log_det_jacobian(self, x: Any) -> Any:
        total, rank = 0.0, self._domain.event_rank
        for step in self.transforms:
            total = total + step._stretch_of_events(x, rank)
            x, rank = step.forward(x), rank + added_rank(step)
        return total

    def _forward_shape(self, shape: Shape) -> Shape:
        for step in self.transforms:
            shape = step.forward_shape(shape)
        return shape

    def _inverse_shape(self, shape: Shape) -> Shape:
        for step in reversed(self.transforms):
            shape = step.inverse_shape(shape)
        return shape


class IndependentTransform(Transform):
    """`base`, with its log-determinant summed over further axes at the end."""

    def __init__(self, base: Transform, reinterpreted_batch_rank: int) -> None:
        require_instance(base, Transform, "base", "IndependentTransform")
        if reinterpreted_batch_rank <= 0:
            text = f"reinterpreted_batch_rank must be positive, but is {reinterpreted_batch_rank}"
            raise self._error(ValueError, text)
        self._base = base
        self._domain = variable.Independent(base._domain, reinterpreted_batch_rank)
        self._codomain = variable.Independent(base._codomain, reinterpreted_batch_rank)

    def _is_injective(self) -> bool:
        return self._base._is_injective()

    def _forward(self, x: Any) -> Any:
        return self._base.forward(x)

    def _inverse(self, y: Any) -> Any:
        return self._base.inverse(y)

    def _forward_log_det_jacobian(self, x: Any) -> Any:
        return self._base._stretch_of_events(x, self._domain.event_rank)

    def _forward_shape(self, shape: Shape) -> Shape:
        return self._base.forward_shape(shape)

    def _inverse_shape(self, shape: Shape) -> Shape:
        return self._base.inverse_shape(shape)


class StackTransform(Transform):
    """Applies one of `transforms` to each slice along `axis`."""

    def __init__(self, transforms: Sequence[Transform], axis: int = 0) -> None:
        require_transforms(transforms, "StackTransform")
        if not transforms or not isinstance(axis, int):
            raise self._error(TypeError, "it needs at least one transform, and an integer axis")
        self.transforms, self.axis = transforms, axis
        self._domain = variable.Stack([x._domain for x in transforms], axis)
        self._codomain = variable.Stack([x._codomain for x in transforms], axis)

    def _is_injective(self) -> bool:
        return all(x._is_injective() for x in self.transforms)

    def _slices(self, x: Any) -> list[tuple[Transform, Any]]:
        count = len(self.transforms)
        if not -x.ndim <= self.axis < x.ndim or x.shape[self.axis] not in (count, -1):
            raise self._error(ValueError, f"axis {self.axis} of {x.shape} must have size {count}")
        return list(zip(self.transforms, x.unstack(self.axis, count), strict=True))

    def _forward(self, x: Any) -> Any:
        return stack([step.forward(part) for step, part in self._slices(x)], self.axis)

    def _inverse(self, y: Any) -> Any:
        return stack([step.inverse(part) for step, part in self._slices(y)], self.axis)

    def _forward_log_det_jacobian(self, x: Any) -> Any:
        parts = [step._stretch_of_each(part) for step, part in self._slices(x)]
        return stack(parts, self.axis)
