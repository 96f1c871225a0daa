"""What the fused updates of all optimizers have in common.

Each is an operation that writes the parameter, its float32 `master` copy if it has one, and its
moments. Numbers are `Scalar`s, so a new value compiles nothing.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from operator import itemgetter
from typing import Any

from oarlock._core.operations import operation
from oarlock._ops.embedding import is_untouched
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.promotion import as_tensor, require_float
from oarlock._ops.shapes import conformed

Arguments = dict[str, Any]
Rule = Callable[[Arguments], None]


def update(*moments: str) -> Callable[[Callable[..., Any]], Rule]:
    """The rule takes the arguments that it wants from a dictionary, by their names."""

    def decorate(body: Callable[..., Any]) -> Rule:
        call = operation(returns=tuple, writes=("parameter", "master", *moments))(body)
        own = inspect.signature(body).parameters
        defaults = {name: x.default for name, x in own.items() if x.default is not x.empty}
        # By position, since that is the quickest way into a call that has run before.
        in_order = itemgetter(*own)
        return lambda arguments: call(*in_order(defaults | arguments))

    return decorate


class Update:
    """The operands of one update, in the type that it computes in.

    `gradient` includes the penalty: `l1` times the weights' signs, or `l2` times the weights.
    If it is `lazy`, the rows that a sparse gradient does not touch stay as they are.
    """

    def __init__(
        self,
        parameter: Tensor,
        master: Tensor | None,
        gradient: Tensor,
        l1: Any,
        l2: Any,
        lazy: bool = False,
    ) -> None:
        self._written = [parameter] if master is None else [parameter, master]
        self._dtype, self._shape = require_float(parameter).dtype.computed_as, parameter.shape
        self.weights = parameter.cast(self._dtype)
        if master is not None:
            # A master that no longer rounds to the parameter is new, or the parameter was set.
            master = self.moment(master)
            self.weights = prim.where(
                master.cast(parameter.dtype).eq(parameter), master, self.weights
            )
        complaint = "the gradient must have the parameter's shape"
        self.gradient = conformed(gradient, self._shape, complaint).cast(self._dtype)
        self._idle = is_untouched(self.gradient) if lazy else None
        if l1 is not None:
            self.gradient += prim.sign(self.weights) * self.number(l1)
        if l2 is not None:
            self.gradient += self.weights * self.number(l2)

    def number(self, value: Any) -> Tensor:
        """From a Python number, or a tensor of one element."""
        return as_tensor(value, self._dtype).reshape(())

    def moment(self, value: Tensor) -> Tensor:
        complaint = "the optimizer's state must have the parameter's shape"
        return conformed(value, self._shape, complaint).cast(self._dtype)

    def average(self, old: Tensor, new: Tensor, keep: Any) -> Tensor:
        """One step of an exponential moving average."""
        keep = self.number(keep)
        return self.moment(old) * keep + new * (1 - keep)

    def results(self, weights: Tensor, *moments: tuple[Any, Any]) -> tuple[Tensor, ...]:
        """Each of `moments` pairs an argument, which may be None, with its new value."""
        pairs = [*((old, weights) for old in self._written), *moments]
        return tuple(self._replacing(old, new) for old, new in pairs if old is not None)

    def _replacing(self, old: Tensor, new: Tensor) -> Tensor:
        if self._idle is not None and new.ndim:
            new = prim.where(self._idle, self.moment(old), new)
        return new.reshape(old.shape).cast(old.dtype)
