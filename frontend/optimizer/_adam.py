"""Adam and its kin. As in Paddle's files, the powers of the betas run one step ahead."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from oarlock._ops.kinds import Scalar, Tensor, prim
from oarlock._static.program import Variable
from oarlock.optimizer._base import Optimizer, Setting, Settings
from oarlock.optimizer._clipping import ClipGradBase, sum_of_squares
from oarlock.optimizer._moments import Moment
from oarlock.optimizer._update import Arguments, Update, update
from oarlock.optimizer.lr import LRScheduler


def _power(settings: Settings, beta: str) -> Moment:
    """A Variable has no value yet. Its power starts as 1, which no later one can be."""
    first = 1.0 if isinstance(settings[beta], Variable) else float(settings[beta])
    return Moment(f"{beta}_pow_acc", first, single=True)


def _current(u: Update, power: Tensor, beta: Any) -> Tensor:
    return prim.where(u.number(power).eq(1), u.number(beta), u.number(power))


def _adam_moments(settings: Settings, narrow: bool = False) -> dict[str, Moment]:
    keys = {"mean": "moment1", "mean_square": "moment2"}
    keys |= {"peak": "moment2_max"} if settings.get("amsgrad") else {}
    moments = {argument: Moment(key, narrow=narrow) for argument, key in keys.items()}
    return moments | {"power1": _power(settings, "beta1"), "power2": _power(settings, "beta2")}


@update("mean", "mean_square", "power1", "power2", "peak")
def _adam(
    parameter: Tensor, master: Tensor | None, mean: Tensor, mean_square: Tensor, power1: Tensor,
    power2: Tensor, gradient: Tensor, rate: Scalar, l1: Scalar | None, l2: Scalar | None,
    beta1: Scalar, beta2: Scalar, epsilon: Scalar, peak: Tensor | None = None,
    decay: Scalar | None = None, sparse: bool = False, lazy: bool = False,
) -> tuple[Tensor, ...]:  # fmt: skip
    u = Update(parameter, master, gradient, l1, l2, lazy)
    first = u.average(mean, u.gradient, beta1)
    second = u.average(mean_square, u.gradient * u.gradient, beta2)
    highest = second if peak is None else second.maximum(u.moment(peak))
    # Both corrections of the bias are moved to the scalars.
    powers = [_current(u, power1, beta1), _current(u, power2, beta2)]
    advanced = [powers[0] * u.number(beta1), powers[1] * u.number(beta2)]
    # Paddle advances the powers before a sparse step, and after a dense one.
    powers = advanced if sparse else powers
    root = prim.sqrt(1 - powers[1])
    size = u.number(rate) * root / (1 - powers[0])
    step = first / (prim.sqrt(highest) + u.number(epsilon) * root) * size
    kept = (
        u.weights if decay is None else u.weights - u.weights * (u.number(rate) * u.number(decay))
    )
    return u.results(
        kept - step,
        (mean, first),
        (mean_square, second),
        (power1, advanced[0]),
        (power2, advanced[1]),
        (peak, highest),
    )


class WithBetas(Optimizer):
    _beta1, _beta2, _epsilon = Setting("beta1"), Setting("beta2"), Setting("epsilon")


class Adam(WithBetas):
    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Iterable[Any] | None = None,
        weight_decay: Any = None,
        grad_clip: ClipGradBase | None = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        use_multi_tensor: bool = False,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(
            learning_rate, parameters, weight_decay, grad_clip, multi_precision=multi_precision,
            beta1=beta1, beta2=beta2, epsilon=epsilon, lazy_mode=lazy_mode, amsgrad=amsgrad,
        )  # fmt: skip

    def _moments(self, parameter: Any) -> dict[str, Moment]:
        return _adam_moments(self._settings(parameter))

    def _spares_idle_rows(self, parameter: Any, settings: Settings) -> bool:
        return bool(settings["lazy_mode"])

    def _update(self, arguments: Arguments) -> None:
        if arguments["parameter"]._has_sparse_gradient:
            arguments |= {"sparse": True, "lazy": arguments["lazy_mode"]}
        _adam(arguments)


class AdamW(Adam):
    """Adam, with a decay that shrinks the weights themselves and stays out of the moments."""

    _penalizes, regularization = False, None
    _weight_decay = Setting("weight_decay")

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Iterable[Any] | None = None,
        weight_decay: Any = 0.01,
        use_lowprecision_moment: bool = False,
        lr_ratio: Callable[[Any], float] | None = None,
        apply_decay_param_fun: Callable[[str], bool] | None = None,
        grad_clip: ClipGradBase | None = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(
            learning_rate, beta1, beta2, epsilon, parameters, weight_decay, grad_clip, lazy_mode,
            multi_precision, amsgrad=amsgrad,
        )  # fmt: skip
        self._narrow, self._lr_ratio = use_lowprecision_moment, lr_ratio
        self._apply_decay_param_fun = apply_decay_param_fun

    def _moments(self, parameter: Any) -> dict[str, Moment]:
        return _adam_moments(self._settings(parameter), self._narrow)

    def _update(self, arguments: Arguments) -> None:
        parameter, decays = arguments["parameter"], self._apply_decay_param_fun
        if self._lr_ratio is not None:
            arguments["rate"] = arguments["rate"] * float(self._lr_ratio(parameter))
        applies = decays is None or decays(parameter.name)
        arguments["decay"] = arguments["weight_decay"] if applies else 0.0
        super()._update(arguments)


@update("mean", "peak", "power1")
def _adamax(
    parameter: Tensor, master: Tensor | None, mean: Tensor, peak: Tensor, power1: Tensor,
    gradient: Tensor, rate: Scalar, l1: Scalar | None, l2: Scalar | None, beta1: Scalar,
    beta2: Scalar, epsilon: Scalar,
) -> tuple[Tensor, ...]:  # fmt: skip
    u = Update(parameter, master, gradient, l1, l2)
    first = u.average(mean, u.gradient, beta1)
    highest = abs(u.gradient).maximum(u.moment(peak) * u.number(beta2) + u.number(epsilon))
    power = _current(u, power1, beta1)
    weights = u.weights - first / highest * (u.number(rate) / (1 - power))
    return u.results(weights, (mean, first), (peak, highest), (power1, power * u.number(beta1)))


class Adamax(WithBetas):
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
        power = _power(self._settings(parameter), "beta1")
        return {"mean": Moment("moment"), "peak": Moment("inf_norm"), "power1": power}

    def _update(self, arguments: Arguments) -> None:
        _adamax(arguments)


@update("mean", "mean_square", "power1", "power2")
def _lamb(
    parameter: Tensor, master: Tensor | None, mean: Tensor, mean_square: Tensor, power1: Tensor,
    power2: Tensor, gradient: Tensor, rate: Scalar, l1: Scalar | None, l2: Scalar | None,
    beta1: Scalar, beta2: Scalar, epsilon: Scalar, decay: Scalar, always_adapt: bool,
) -> tuple[Tensor, ...]:  # fmt: skip
    u = Update(parameter, master, gradient, l1, l2)
    first = u.average(mean, u.gradient, beta1)
    second = u.average(mean_square, u.gradient * u.gradient, beta2)
    powers = _current(u, power1, beta1), _current(u, power2, beta2)
    spread = prim.sqrt(second / (1 - powers[1])) + u.number(epsilon)
    step = first / (1 - powers[0]) / spread + u.weights * u.number(decay)
    size, length = (prim.sqrt(sum_of_squares(x)) for x in (u.weights, step))
    adapts = (size > 0) & (length > 0) & ((u.number(decay) > 0) | always_adapt)
    return u.results(
        u.weights - step * (u.number(rate) * prim.where(adapts, size / length, 1)),
        (mean, first),
        (mean_square, second),
        (power1, powers[0] * u.number(beta1)),
        (power2, powers[1] * u.number(beta2)),
    )


class Lamb(WithBetas):
    """Where it decays, or with `always_adapt`, a step is as long as `rate` times the weights."""

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        lamb_weight_decay: float = 0.01,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-6,
        parameters: Iterable[Any] | None = None,
        grad_clip: ClipGradBase | None = None,
        exclude_from_weight_decay_fn: Callable[[Any], bool] | None = None,
        multi_precision: bool = False,
        always_adapt: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(
            learning_rate, parameters, None, grad_clip, multi_precision=multi_precision,
            beta1=beta1, beta2=beta2, epsilon=epsilon, lamb_weight_decay=lamb_weight_decay,
            exclude_from_weight_decay_fn=exclude_from_weight_decay_fn, always_adapt=always_adapt,
        )  # fmt: skip

    def _moments(self, parameter: Any) -> dict[str, Moment]:
        return _adam_moments(self._settings(parameter))

    def _update(self, arguments: Arguments) -> None:
        excludes = arguments["exclude_from_weight_decay_fn"]
        excluded = excludes is not None and excludes(arguments["parameter"])
        arguments["decay"] = 0.0 if excluded else float(arguments["lamb_weight_decay"])
        _lamb(arguments)
