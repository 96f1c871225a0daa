"""Schedules that warm up or decay."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

from oarlock._core.lines import error
from oarlock.optimizer._schedule import LRScheduler


class _ByGamma(LRScheduler):
    def __init__(
        self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self._require(gamma >= 0, f"gamma is negative: {gamma}")
        self.gamma = gamma
        super().__init__(learning_rate, last_epoch, verbose)


class ExponentialDecay(_ByGamma):
    def get_lr(self) -> float:
        return self.base_lr * self.gamma**self.last_epoch


class NaturalExpDecay(_ByGamma):
    def get_lr(self) -> float:
        return self.base_lr * math.exp(-self.gamma * self.last_epoch)


class InverseTimeDecay(_ByGamma):
    def get_lr(self) -> float:
        return self.base_lr / (1 + self.gamma * self.last_epoch)


class StepDecay(_ByGamma):
    def __init__(
        self,
        learning_rate: float,
        step_size: int,
        gamma: float = 0.1,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._require(gamma < 1, f"gamma must be below 1, but is {gamma}")
        self.step_size = self._count("step_size", step_size)
        super().__init__(learning_rate, gamma, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.gamma ** (self.last_epoch // self.step_size)


class MultiStepDecay(_ByGamma):
    def __init__(
        self,
        learning_rate: float,
        milestones: Sequence[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._require(gamma < 1, f"gamma must be below 1, but is {gamma}")
        self._require(all(a < b for a, b in pairwise(milestones)), "milestones must increase")
        self.milestones = milestones
        super().__init__(learning_rate, gamma, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.gamma ** bisect_right(self.milestones, self.last_epoch)


class PiecewiseDecay(LRScheduler):
    """`values[k]` before `boundaries[k]`, and the last value after them all."""

    def __init__(
        self,
        boundaries: Sequence[int],
        values: Sequence[float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        text = f"{len(boundaries)} boundaries need more values than {len(values)}"
        self._require(len(values) > len(boundaries), text)
        self.boundaries, self.values = boundaries, values
        super().__init__(last_epoch=last_epoch, verbose=verbose)

    def get_lr(self) -> float:
        ahead = (k for k, boundary in enumerate(self.boundaries) if self.last_epoch < boundary)
        return self.values[next(ahead, -1)]


class NoamDecay(LRScheduler):
    """Rises in a line for `warmup_steps`, then falls as the inverse square root."""

    def __init__(
        self,
        d_model: int,
        warmup_steps: int,
        learning_rate: float = 1.0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._require(d_model > 0 and warmup_steps > 0, "d_model and warmup_steps must be positive")
        self.d_model, self.warmup_steps = d_model, warmup_steps
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        shape = min(max(self.last_epoch, 1) ** -0.5, self.last_epoch * self.warmup_steps**-1.5)
        return self.base_lr * self.d_model**-0.5 * shape


class PolynomialDecay(LRScheduler):
    """With `cycle`, the goal moves on by `decay_steps` each time that it is passed."""

    def __init__(
        self,
        learning_rate: float,
        decay_steps: int,
        end_lr: float = 0.0001,
        power: float = 1.0,
        cycle: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._require(power > 0, f"power must be positive, but is {power}")
        self.decay_steps = self._count("decay_steps", decay_steps)
        self.end_lr, self.power, self.cycle = end_lr, power, cycle
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        rounds = max(math.ceil(self.last_epoch / self.decay_steps), 1) if self.cycle else 1
        left = max(1 - self.last_epoch / (rounds * self.decay_steps), 0)
        return self.end_lr + (self.base_lr - self.end_lr) * left**self.power


class LinearLR(LRScheduler):
    def __init__(
        self,
        learning_rate: float,
        total_steps: int,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._require(0 < start_factor <= 1, f"start_factor {start_factor} is not in (0, 1]")
        self._require(0 <= end_factor <= 1, f"end_factor {end_factor} is not in [0, 1]")
        self._require(total_steps > 0, f"total_steps must be positive, but is {total_steps}")
        self.total_steps, self.start_factor, self.end_factor = total_steps, start_factor, end_factor
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        done = min(self.last_epoch / self.total_steps, 1)
        return self.base_lr * (self.start_factor + (self.end_factor - self.start_factor) * done)


class LinearWarmup(LRScheduler):
    """A line from `start_lr` to `end_lr`, and then `learning_rate`, which may be a schedule."""

    def __init__(
        self,
        learning_rate: float | LRScheduler,
        warmup_steps: int,
        start_lr: float,
        end_lr: float,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        if not isinstance(learning_rate, LRScheduler):
            self._require_number("the learning rate", learning_rate)
        self._require(end_lr > start_lr, f"end_lr {end_lr} must be above start_lr {start_lr}")
        self.warmup_steps = self._count("warmup_steps", warmup_steps)
        self.learning_rate, self.start_lr, self.end_lr = learning_rate, start_lr, end_lr
        super().__init__(start_lr, last_epoch, verbose)

    def get_lr(self) -> float:
        if self.last_epoch < self.warmup_steps:
            done = self.last_epoch / self.warmup_steps
            return self.start_lr + (self.end_lr - self.start_lr) * done
        if not isinstance(self.learning_rate, LRScheduler):
            return self.learning_rate
        self.learning_rate.step(self.last_epoch - self.warmup_steps)
        return self.learning_rate()

    def state_dict(self) -> dict[str, Any]:
        state = super().state_dict()
        if isinstance(self.learning_rate, LRScheduler):
            state["LinearWarmup_LR"] = self.learning_rate.state_dict()
        return state

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        if isinstance(self.learning_rate, LRScheduler):
            if "LinearWarmup_LR" not in state_dict:
                raise error(RuntimeError, "set_state_dict", "'LinearWarmup_LR' is missing")
            self.learning_rate.set_state_dict(state_dict["LinearWarmup_LR"])
        super().set_state_dict(state_dict)


class _ByFunction(LRScheduler):
    def __init__(
        self,
        learning_rate: float,
        lr_lambda: Callable[[int], float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        text = f"lr_lambda must be callable, but is {type(lr_lambda).__name__}"
        self._require(callable(lr_lambda), text, TypeError)
        self.lr_lambda = lr_lambda
        super().__init__(learning_rate, last_epoch, verbose)


class LambdaDecay(_ByFunction):
    """The first rate times `lr_lambda(epoch)`."""

    def get_lr(self) -> float:
        return self.base_lr * self.lr_lambda(self.last_epoch)


class MultiplicativeDecay(_ByFunction):
    """The previous rate times `lr_lambda(epoch)`."""

    _known = 0, 1.0  # an epoch and the product up to it, so that a step costs one call

    def get_lr(self) -> float:
        start, product = self._known if self._known[0] <= self.last_epoch else (0, 1.0)
        factors = map(self.lr_lambda, range(start + 1, self.last_epoch + 1))
        self._known = self.last_epoch, math.prod(factors, start=product)
        return self.base_lr * self._known[1]
