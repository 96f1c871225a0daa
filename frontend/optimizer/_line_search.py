"""Finds a step that meets the strong Wolfe conditions (Nocedal and Wright, section 3.5)."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

_DECREASE, _FLATNESS, _MOST_TRIALS = 1e-4, 0.9, 25


class Trial(NamedTuple):
    step: float
    loss: float
    slope: float  # along the line
    gradient: Any


def _cubic_minimum(a: Trial, b: Trial, least: float, most: float) -> float:
    """Of the cubic with both trials' losses and slopes. Without one, the middle of the bounds."""
    a, b = sorted((a, b), key=lambda trial: trial.step)
    width = b.step - a.step
    bend = a.slope + b.slope - 3 * (b.loss - a.loss) / width if width else math.nan
    square = bend * bend - a.slope * b.slope
    if 0 <= square < math.inf and (below := b.slope - a.slope + 2 * math.sqrt(square)):
        return min(max(b.step - width * (b.slope + math.sqrt(square) - bend) / below, least), most)
    return (least + most) / 2


def strong_wolfe(
    attempt: Callable[[float], Trial], start: Trial, step: float, resolution: float
) -> Trial:
    """Lengthens the step until two trials enclose a good one, and then narrows the gap."""

    def is_too_high(trial: Trial) -> bool:
        return not trial.loss <= start.loss + _DECREASE * trial.step * start.slope

    def is_flat(trial: Trial) -> bool:
        return abs(trial.slope) <= -_FLATNESS * start.slope

    def by_loss(a: Trial, b: Trial) -> tuple[Trial, Trial]:
        return (b, a) if b.loss < a.loss else (a, b)

    before, trial = start, attempt(step)
    for used in range(_MOST_TRIALS):
        if is_too_high(trial) or (used > 1 and trial.loss >= before.loss):
            break
        if is_flat(trial):
            return trial
        if trial.slope >= 0:
            break
        least = trial.step + (trial.step - before.step) / 100
        before, trial = trial, attempt(_cubic_minimum(before, trial, least, 10 * trial.step))
    else:
        return by_loss(start, trial)[0]

    (best, other), was_near_an_end = by_loss(before, trial), False
    for _ in range(used, _MOST_TRIALS):
        least, most = sorted((best.step, other.step))
        if most - least < resolution:
            break
        step, margin = _cubic_minimum(best, other, least, most), (most - least) / 10
        is_near_an_end = min(step - least, most - step) < margin
        # Trials that keep to one end would hardly narrow the gap.
        if is_near_an_end and (was_near_an_end or step in (least, most)):
            step, is_near_an_end = min(max(step, least + margin), most - margin), False
        trial, was_near_an_end = attempt(step), is_near_an_end
        if is_too_high(trial) or trial.loss >= best.loss:
            best, other = by_loss(best, trial)
        elif is_flat(trial):
            return trial
        else:
            best, other = trial, best if trial.slope * (other.step - best.step) >= 0 else other
    return best
