"""Optimizers that divide each step by the size of past gradients."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from oarlock._ops.kinds import Scalar, Tensor, prim
from oarlock.optimizer._base import Optimizer, Settings
from oarlock.optimizer._clipping import ClipGradBase
from oarlock.optimizer._moments import Moment
from oarlock.optimizer._update import Arguments, Update, update
from oarlock.optimizer.lr import LRScheduler


@update("total")
def _adagrad(
    parameter: Tensor, master: Tensor | None, total: Tensor, gradient: Tensor, rate: Scalar,
    l1: Scalar | None, l2: Scalar | None, epsilon: Scalar,
) -> tuple[Tensor, ...]:  # fmt: skip
    u = Update(parameter, master, gradient, l1, l2)
    squares = u.moment(total) + u.gradient * u.gradient
    step = u.gradient * u.number(rate) / (prim.sqrt(squares) + u.number(epsilon))
    return u.results(u.weights - step, (total, squares))


class Adagrad(Optimizer):
    def __init__(
        self,
        learning_rate: float | LRScheduler,
        epsilon: float = 1e-6,
        parameters: Iterable[Any] | None = None,
        weight_decay: Any = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
        initial_accumulator_value: float = 0.0,
    ) -> None:
        super().__init__(
            learning_rate, parameters, weight_decay, grad_clip, epsilon=epsilon,
            initial_accumulator_value=initial_accumulator_value,
        )  # fmt: skip

    def _moments(self, parameter: Any) -> dict[str, Moment]:
        return {"total": Moment("moment", self._settings(parameter)["initial_accumulator_value"])}

    def _spares_idle_rows(self, parameter: Any, settings: Settings) -> bool:
        return self._penalty(parameter, settings) is None

    def _update(self, arguments: Arguments) -> None:
        _adagrad(arguments)


@update("gradients", "steps")
def _adadelta(
    parameter: Tensor, master: Tensor | None, gradients: Tensor, steps: Tensor, gradient: Tensor,
    rate: Scalar, l1: Scalar | None, l2: Scalar | None, rho: Scalar, epsilon: Scalar,
) -> tuple[Tensor, ...]:  # fmt: skip
    u = Update(parameter, master, gradient, l1, l2)
    squares, tiny = u.average(gradients, u.gradient * u.gradient, rho), u.number(epsilon)
    step = prim.sqrt((u.moment(steps) + tiny) / (squares + tiny)) * u.gradient
    weights = u.weights - step * u.number(rate)
    return u.results(weights, (gradients, squares), (steps, u.average(steps, step * step, rho)))


class Adadelta(Optimizer):
    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        epsilon: float = 1e-6,
        rho: float = 0.95,
        parameters: Iterable[Any] | None = None,
        weight_decay: Any = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(
            learning_rate, parameters, weight_decay, grad_clip, epsilon=epsilon, rho=rho,
        )  # fmt: skip

    def _moments(self, parameter: Any) -> dict[str, Moment]:
        return {"gradients": Moment("_avg_squared_grad"), "steps": Moment("_avg_squared_update")}

    def _update(self, arguments: Arguments) -> None:
        _adadelta(arguments)


@update("velocity", "mean_square", "mean")
def _rmsprop(
    parameter: Tensor, master: Tensor | None, velocity: Tensor, mean_square: Tensor, mean: Tensor,
    gradient: Tensor, rate: Scalar, l1: Scalar | None, l2: Scalar | None, rho: Scalar,
    epsilon: Scalar, momentum: Scalar, centered: bool,
) -> tuple[Tensor, ...]:  # fmt: skip
    u = Update(parameter, master, gradient, l1, l2)
    squares = u.average(mean_square, u.gradient * u.gradient, rho)
    centre = u.average(mean, u.gradient, rho) if centered else u.moment(mean)
    spread = prim.sqrt((squares - centre * centre if centered else squares) + u.number(epsilon))
    step = u.moment(velocity) * u.number(momentum) + u.gradient * u.number(rate) / spread
    return u.results(u.weights - step, (velocity, step), (mean_square, squares), (mean, centre))


class RMSProp(Optimizer):
    def __init__(
        self,
        learning_rate: float | LRScheduler,
        rho: float = 0.95,
        epsilon: float = 1e-6,
        momentum: float = 0.0,
        centered: bool = False,
        parameters: Iterable[Any] | None = None,
        weight_decay: Any = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(
            learning_rate, parameters, weight_decay, grad_clip, rho=rho, epsilon=epsilon,
            momentum=momentum, centered=centered,
        )  # fmt: skip

    def _moments(self, parameter: Any) -> dict[str, Moment]:
        keys = {"velocity": "momentum", "mean_square": "mean_square", "mean": "mean_grad"}
        return {argument: Moment(key) for argument, key in keys.items()}

    def _update(self, arguments: Arguments) -> None:
        _rmsprop(arguments)
