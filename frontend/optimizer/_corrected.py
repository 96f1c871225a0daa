"""NAdam and RAdam. As in Paddle's files, their counters have the parameter's shape."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from oarlock._ops.kinds import Scalar, Tensor, prim
from oarlock.optimizer._adam import WithBetas
from oarlock.optimizer._clipping import ClipGradBase
from oarlock.optimizer._moments import Moment
from oarlock.optimizer._update import Arguments, Update, update
from oarlock.optimizer.lr import LRScheduler

_SHARED = {
    "mean": Moment("moment1"),
    "mean_square": Moment("moment2"),
    "power2": Moment("beta2_pow", 1.0),
}
_WARMING = 0.96  # the base of NAdam's schedule for its momentum


@update("mean", "mean_square", "power2", "coldness", "product")
def _nadam(
    parameter: Tensor, master: Tensor | None, mean: Tensor, mean_square: Tensor, power2: Tensor,
    coldness: Tensor, product: Tensor, gradient: Tensor, rate: Scalar, l1: Scalar | None,
    l2: Scalar | None, beta1: Scalar, beta2: Scalar, epsilon: Scalar, momentum_decay: Scalar,
) -> tuple[Tensor, ...]:  # fmt: skip
    u = Update(parameter, master, gradient, l1, l2)
    first = u.average(mean, u.gradient, beta1)
    second = u.average(mean_square, u.gradient * u.gradient, beta2)
    power, cold = u.moment(power2) * u.number(beta2), u.moment(coldness) * _WARMING
    lack = cold ** u.number(momentum_decay) * 0.5
    now = u.number(beta1) * (1 - lack)
    following = u.number(beta1) * (1 - lack * u.number(_WARMING) ** u.number(momentum_decay))
    so_far = u.moment(product) * now
    ahead = first * following / (1 - so_far * following) + u.gradient * (1 - now) / (1 - so_far)
    step = ahead * u.number(rate) / (prim.sqrt(second / (1 - power)) + u.number(epsilon))
    moments = (mean, first), (mean_square, second), (power2, power)
    return u.results(u.weights - step, *moments, (coldness, cold), (product, so_far))


class NAdam(WithBetas):
    """Adam with Nesterov's momentum (Dozat, 2016)."""

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.002,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        momentum_decay: float = 0.004,
        parameters: Iterable[Any] | None = None,
        weight_decay: Any = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(
            learning_rate, parameters, weight_decay, grad_clip, beta1=beta1, beta2=beta2,
            epsilon=epsilon, momentum_decay=momentum_decay,
        )  # fmt: skip

    def _moments(self, parameter: Any) -> dict[str, Moment]:
        own = {"coldness": Moment("momentum_decay_pow", 1.0), "product": Moment("mu_product", 1.0)}
        return _SHARED | own

    def _update(self, arguments: Arguments) -> None:
        _nadam(arguments)


@update("mean", "mean_square", "power2", "power1", "shortfall")
def _radam(
    parameter: Tensor, master: Tensor | None, mean: Tensor, mean_square: Tensor, power2: Tensor,
    power1: Tensor, shortfall: Tensor, gradient: Tensor, rate: Scalar, l1: Scalar | None,
    l2: Scalar | None, beta1: Scalar, beta2: Scalar, epsilon: Scalar,
) -> tuple[Tensor, ...]:  # fmt: skip
    u = Update(parameter, master, gradient, l1, l2)
    first = u.average(mean, u.gradient, beta1)
    second = u.average(mean_square, u.gradient * u.gradient, beta2)
    keep = u.number(beta2)
    powers = u.moment(power1) * u.number(beta1), u.moment(power2) * keep
    # `t * beta2**t / (1 - beta2**t)` at step t, from its last value.
    short = (u.moment(shortfall) * (keep - powers[1]) + powers[1]) / (1 - powers[1])
    limit = 2 / (1 - keep) - 1
    window = limit - 2 * short
    trust = (window - 4) * (window - 2) * limit / ((limit - 4) * (limit - 2) * window)
    adapted = prim.sqrt(trust * (1 - powers[1])) / (prim.sqrt(second) + u.number(epsilon))
    step = first / (1 - powers[0]) * u.number(rate) * prim.where(window > 5, adapted, 1)
    moments = (mean, first), (mean_square, second), (power2, powers[1])
    return u.results(u.weights - step, *moments, (power1, powers[0]), (shortfall, short))


class RAdam(WithBetas):
    """Adam that adapts only once its variances are reliable (Liu et al., 2019)."""

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Iterable[Any] | None = None,
        weight_decay: Any = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(
            learning_rate, parameters, weight_decay, grad_clip, beta1=beta1, beta2=beta2,
            epsilon=epsilon,
        )  # fmt: skip

    def _moments(self, parameter: Any) -> dict[str, Moment]:
        return _SHARED | {"power1": Moment("beta1_pow", 1.0), "shortfall": Moment("rho", 1.0)}

    def _update(self, arguments: Arguments) -> None:
        _radam(arguments)
