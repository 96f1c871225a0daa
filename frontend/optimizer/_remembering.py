"""ASGD and Rprop, which remember whole gradients."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from typing import Any

from oarlock._ops.gathering import select
from oarlock._ops.kinds import Scalar, Tensor, prim
from oarlock._ops.scattering import put
from oarlock.optimizer._base import Optimizer
from oarlock.optimizer._clipping import ClipGradBase
from oarlock.optimizer._moments import Moment
from oarlock.optimizer._update import Arguments, Update, update
from oarlock.optimizer.lr import LRScheduler


@update("total", "past", "steps")
def _asgd(
    parameter: Tensor, master: Tensor | None, total: Tensor, past: Tensor, steps: Tensor,
    gradient: Tensor, rate: Scalar, l1: Scalar | None, l2: Scalar | None,
) -> tuple[Tensor, ...]:  # fmt: skip
    u, kept = Update(parameter, master, gradient, l1, l2), past.shape[0]
    turn = steps % kept
    summed = u.moment(total) - u.moment(select(past, turn, 0).reshape(past.shape[1:])) + u.gradient
    weights = u.weights - summed * (u.number(rate) / u.number((steps + 1).minimum(kept)))
    renewed = put(past, turn, u.gradient.reshape([1, *past.shape[1:]]), 0)
    return u.results(weights, (total, summed), (past, renewed), (steps, steps + 1))


class ASGD(Optimizer):
    """Steps along the mean of the last `batch_num` gradients (Schmidt and others, 2013)."""

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        batch_num: int = 1,
        parameters: Iterable[Any] | None = None,
        weight_decay: Any = None,
        grad_clip: ClipGradBase | None = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        if not isinstance(batch_num, int) or batch_num < 1:
            text = f"batch_num must be a positive integer, but is {batch_num!r}"
            raise self._error(ValueError, text)
        self._batch_num = batch_num
        super().__init__(
            learning_rate, parameters, weight_decay, grad_clip, multi_precision=multi_precision,
        )  # fmt: skip

    def _moments(self, parameter: Any) -> dict[str, Moment]:
        past, steps = Moment("y", copies=self._batch_num), Moment("m", single=True, counts=True)
        return {"total": Moment("d"), "past": past, "steps": steps}

    def _update(self, arguments: Arguments) -> None:
        _asgd(arguments)


@update("last", "strides")
def _rprop(
    parameter: Tensor, master: Tensor | None, last: Tensor, strides: Tensor, gradient: Tensor,
    l1: Scalar | None, l2: Scalar | None, least: Scalar, most: Scalar, shrink: Scalar, grow: Scalar,
) -> tuple[Tensor, ...]:  # fmt: skip
    u = Update(parameter, master, gradient, l1, l2)
    trend = prim.sign(u.gradient) * prim.sign(u.moment(last))
    factor = prim.where(trend < 0, u.number(shrink), prim.where(trend > 0, u.number(grow), 1))
    stride = (u.moment(strides) * factor).maximum(u.number(least)).minimum(u.number(most))
    followed = prim.where(trend < 0, 0, u.gradient)
    return u.results(u.weights - prim.sign(followed) * stride, (last, followed), (strides, stride))


class Rprop(Optimizer):
    """Each weight has a stride that grows while its gradient keeps its sign. For full batches.

    The learning rate is only the first stride.
    """

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        learning_rate_range: tuple[float, float] = (1e-5, 50),
        parameters: Iterable[Any] | None = None,
        etas: tuple[float, float] = (0.5, 1.2),
        grad_clip: ClipGradBase | None = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(
            learning_rate, parameters, None, grad_clip, multi_precision=multi_precision
        )
        (least, most), (shrink, grow) = map(float, learning_rate_range), map(float, etas)
        if not 0 < least <= self.get_lr() <= most:
            text = f"the learning rate must lie in a positive range, but that is {(least, most)}"
            raise self._error(ValueError, text)
        if not 0 < shrink < 1 < grow:
            raise self._error(ValueError, f"etas must be in (0, 1) and above 1, but are {etas}")
        self._bounds = {"least": least, "most": most, "shrink": shrink, "grow": grow}

    def _moments(self, parameter: Any) -> dict[str, Moment]:
        if getattr(parameter, "optimize_attr", {}).get("learning_rate", 1) != 1:
            warnings.warn("Rprop has no use for a parameter's own learning rate", stacklevel=2)
        return {"last": Moment("prevs"), "strides": Moment("learning_rates", self.get_lr())}

    def _update(self, arguments: Arguments) -> None:
        _rprop(arguments | self._bounds)
