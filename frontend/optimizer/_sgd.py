"""Gradient descent, with and without momentum."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from oarlock._ops.kinds import Scalar, Tensor
from oarlock._ops.promotion import as_tensor
from oarlock.optimizer._base import Optimizer, Setting, Settings
from oarlock.optimizer._clipping import ClipGradBase
from oarlock.optimizer._moments import Moment
from oarlock.optimizer._update import Arguments, Update, update
from oarlock.optimizer.lr import LRScheduler


@update()
def _sgd(
    parameter: Tensor, master: Tensor | None, gradient: Tensor, rate: Scalar, l1: Scalar | None,
    l2: Scalar | None,
) -> tuple[Tensor, ...]:  # fmt: skip
    u = Update(parameter, master, gradient, l1, l2)
    return u.results(u.weights - u.gradient * u.number(rate))


class SGD(Optimizer):
    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        parameters: Iterable[Any] | None = None,
        weight_decay: Any = None,
        grad_clip: ClipGradBase | None = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(
            learning_rate, parameters, weight_decay, grad_clip, multi_precision=multi_precision,
        )  # fmt: skip

    def _spares_idle_rows(self, parameter: Any, settings: Settings) -> bool:
        return self._penalty(parameter, settings) is None

    def _update(self, arguments: Arguments) -> None:
        _sgd(arguments)


@update("velocity")
def _momentum(
    parameter: Tensor, master: Tensor | None, velocity: Tensor, gradient: Tensor, rate: Scalar,
    l1: Scalar | None, l2: Scalar | None, momentum: Scalar, rescale_grad: Scalar,
    use_nesterov: bool,
) -> tuple[Tensor, ...]:  # fmt: skip
    wide = gradient.dtype.computed_as
    u = Update(parameter, master, gradient.cast(wide) * as_tensor(rescale_grad, wide), l1, l2)
    speed = u.moment(velocity) * u.number(momentum) + u.gradient
    step = u.gradient + speed * u.number(momentum) if use_nesterov else speed
    return u.results(u.weights - step * u.number(rate), (velocity, speed))


class Momentum(Optimizer):
    """`rescale_grad` multiplies the gradient, but not the penalty."""

    _momentum = Setting("momentum")

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        momentum: float = 0.9,
        parameters: Iterable[Any] | None = None,
        use_nesterov: bool = False,
        weight_decay: Any = None,
        grad_clip: ClipGradBase | None = None,
        multi_precision: bool = False,
        rescale_grad: float = 1.0,
        use_multi_tensor: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(
            learning_rate, parameters, weight_decay, grad_clip, multi_precision=multi_precision,
            momentum=momentum, use_nesterov=use_nesterov, rescale_grad=rescale_grad,
        )  # fmt: skip

    def _moments(self, parameter: Any) -> dict[str, Moment]:
        return {"velocity": Moment("velocity")}

    def _update(self, arguments: Arguments) -> None:
        _momentum(arguments)
