"""Schedules that swing between two rates."""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import pairwise

from oarlock.optimizer._schedule import LRScheduler


def _along_cosine(start: float, end: float, done: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * done)) / 2


class CosineAnnealingDecay(LRScheduler):
    def __init__(
        self,
        learning_rate: float,
        T_max: int,
        eta_min: float = 0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._require_number("eta_min", eta_min)
        self.T_max, self.eta_min = self._count("T_max", T_max), float(eta_min)
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return _along_cosine(self.base_lr, self.eta_min, self.last_epoch / self.T_max)


class CosineAnnealingWarmRestarts(LRScheduler):
    """Falls for `T_0` epochs, then again for `T_mult` times as long. An epoch may be 2.5."""

    def __init__(
        self,
        learning_rate: float,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.T_0, self.T_mult = self._count("T_0", T_0), self._count("T_mult", T_mult)
        self.eta_min = eta_min
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self._rate_at(self.last_epoch)

    def step(self, epoch: float | None = None) -> None:
        epoch = self.last_epoch + 1 if epoch is None else epoch
        self._require(epoch >= 0, f"the epoch is negative: {epoch}")
        self.last_epoch = math.floor(epoch)
        self._set(self._rate_at(epoch))

    def _rate_at(self, epoch: float) -> float:
        period = self.T_0
        while self.T_mult > 1 and epoch >= period:
            epoch, period = epoch - period, period * self.T_mult
        return _along_cosine(self.base_lr, self.eta_min, epoch % period / period)


class OneCycleLR(LRScheduler):
    """Up to the greatest rate and down to the last; with `three_phase`, by way of the first."""

    def __init__(
        self,
        max_learning_rate: float,
        total_steps: int,
        divide_factor: float = 25.0,
        end_learning_rate: float = 0.0001,
        phase_pct: float = 0.3,
        anneal_strategy: str = "cos",
        three_phase: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._require_number("max_learning_rate", max_learning_rate)
        self._require(end_learning_rate >= 0, f"end_learning_rate is negative: {end_learning_rate}")
        fits = 0 <= phase_pct < 0.5 if three_phase else 0 <= phase_pct <= 1
        self._require(fits, f"phase_pct {phase_pct} leaves no room for the other phases")
        self.total_steps = self._count("total_steps", total_steps)
        self._linear = self._choice("anneal_strategy", anneal_strategy, "cos", "linear") == "linear"
        first, rise = max_learning_rate / divide_factor, phase_pct * total_steps
        self._corners = [
            (0.0, first),
            (rise - 1, max_learning_rate),
            *([(2 * rise - 2, first)] if three_phase else []),
            (total_steps - 1, end_learning_rate),
        ]
        super().__init__(first, last_epoch, verbose)

    def get_lr(self) -> float:
        now = self.last_epoch
        self._require(now <= self.total_steps, f"step {now} is past all {self.total_steps} steps")
        phases = list(pairwise(self._corners))
        (since, start), (until, end) = next((x for x in phases if now <= x[1][0]), phases[-1])
        done = (now - since) / (until - since) if until != since else 1
        return start + (end - start) * done if self._linear else _along_cosine(start, end, done)


class CyclicLR(LRScheduler):
    """Triangles above the base rate. Their height is scaled by `scale_fn`, or as `mode` says."""

    def __init__(
        self,
        base_learning_rate: float,
        max_learning_rate: float,
        step_size_up: int,
        step_size_down: int | None = None,
        mode: str = "triangular",
        exp_gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._require_number("max_learning_rate", max_learning_rate)
        self._require(max_learning_rate >= 0, f"max_learning_rate is negative: {max_learning_rate}")
        self._up = self._count("step_size_up", step_size_up)
        self._down = self._count(
            "step_size_down", step_size_up if step_size_down is None else step_size_down
        )
        if scale_fn is None:
            self._choice("mode", mode, "triangular", "triangular2", "exp_range")
        self.scale_mode = self._choice("scale_mode", scale_mode, "cycle", "iterations")
        self.max_lr, self.mode, self.gamma = max_learning_rate, mode, exp_gamma
        self.scale_fn = scale_fn
        super().__init__(base_learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        cycles, into = divmod(self.last_epoch, self._up + self._down)
        height = min(into / self._up, 1 - (into - self._up) / self._down)
        if self.scale_fn is not None:
            height *= self.scale_fn(cycles + 1 if self.scale_mode == "cycle" else self.last_epoch)
        elif self.mode == "triangular2":
            height *= 0.5**cycles
        elif self.mode == "exp_range":
            height *= self.gamma**self.last_epoch
        return self.base_lr + (self.max_lr - self.base_lr) * height
