"""`paddle.distribution.variable`: the domains of transforms."""

from collections.abc import Sequence as _Sequence
from typing import Any as _Any

from oarlock._core.lines import error as _error
from oarlock._ops.joining import stack as _stack
from oarlock.distribution import constraint as _constraint

__all__ = ["Independent", "Positive", "Real", "Stack", "Variable", "positive", "real"]


class Variable:
    """The last `event_rank` axes of a tensor hold one value."""

    def __init__(self, is_discrete: bool = False, event_rank: int = 0, constraint: _Any = None):
        self.is_discrete, self.event_rank, self._constraint = is_discrete, event_rank, constraint

    def constraint(self, value: _Any) -> _Any:
        """Whether each value lies in the domain."""
        return self._constraint(value)


class Real(Variable):
    def __init__(self, event_rank: int = 0) -> None:
        super().__init__(False, event_rank, _constraint.real)


class Positive(Variable):
    def __init__(self, event_rank: int = 0) -> None:
        super().__init__(False, event_rank, _constraint.positive)


class Independent(Variable):
    """`base`, with further axes counted to each value."""

    def __init__(self, base: Variable, reinterpreted_batch_rank: int) -> None:
        super().__init__(base.is_discrete, base.event_rank + reinterpreted_batch_rank)
        self._base, self._rank = base, reinterpreted_batch_rank

    def constraint(self, value: _Any) -> _Any:
        holds = self._base.constraint(value)
        if holds.ndim < self._rank:
            raise _error(ValueError, "constraint", f"it needs at least {self.event_rank} axes")
        return holds.all(list(range(-self._rank, 0))) if self._rank else holds


class Stack(Variable):
    """A domain for each slice along `axis`."""

    def __init__(self, vars: _Sequence[Variable], axis: int = 0) -> None:
        rank = max(x.event_rank for x in vars)
        super().__init__(any(x.is_discrete for x in vars), rank + (-rank <= axis < 0))
        self._vars, self._axis = vars, axis

    def constraint(self, value: _Any) -> _Any:
        pairs = zip(self._vars, value.unbind(self._axis), strict=True)
        return _stack([domain.constraint(part) for domain, part in pairs], self._axis)


real, positive = Real(), Positive()
