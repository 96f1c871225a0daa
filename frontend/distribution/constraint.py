"""`paddle.distribution.constraint`: tests of whether values lie in a set."""

from typing import Any as _Any

__all__ = ["Constraint", "Positive", "Range", "Real", "Simplex", "positive", "real", "simplex"]


class Constraint:
    def __call__(self, value: _Any) -> _Any:
        raise NotImplementedError(f"{type(self).__name__} must define __call__")

    def check(self, value: _Any) -> _Any:
        return self(value)


class Real(Constraint):
    """All but NaN."""

    def __call__(self, value: _Any) -> _Any:
        return value == value


class Range(Constraint):
    """Both ends are included."""

    def __init__(self, lower: _Any, upper: _Any) -> None:
        self._lower, self._upper = lower, upper

    def __call__(self, value: _Any) -> _Any:
        return (value >= self._lower) & (value <= self._upper)


class Positive(Constraint):
    """As in Paddle, 0 is included."""

    def __call__(self, value: _Any) -> _Any:
        return value >= 0


class Simplex(Constraint):
    """Shares along the last axis that add up to 1."""

    def __call__(self, value: _Any) -> _Any:
        return (value >= 0).all(-1) & ((value.sum(-1) - 1).abs() < 1e-6)


real, positive, simplex = Real(), Positive(), Simplex()
