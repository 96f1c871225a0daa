"""The schedules of `optimizer.lr`."""

import math

import pytest

from oarlock.optimizer import lr

# Each with its first five rates.
SCHEDULES = [
    (lambda: lr.ExponentialDecay(8, 0.5), [8, 4, 2, 1, 0.5]),
    (lambda: lr.NaturalExpDecay(8, math.log(2)), [8, 4, 2, 1, 0.5]),
    (lambda: lr.InverseTimeDecay(12, 1), [12, 6, 4, 3, 2.4]),
    (lambda: lr.StepDecay(8, 2, 0.5), [8, 8, 4, 4, 2]),
    (lambda: lr.MultiStepDecay(8, [1, 4], 0.5), [8, 4, 4, 4, 2]),
    (lambda: lr.PiecewiseDecay([1, 3], [5, 2, 1]), [5, 2, 2, 1, 1]),
    (lambda: lr.NoamDecay(4, 1, 2), [0, 1, 2**-0.5, 3**-0.5, 0.5]),
    (lambda: lr.PolynomialDecay(5, 2, 1, power=2), [5, 2, 1, 1, 1]),
    (lambda: lr.PolynomialDecay(5, 2, 1, cycle=True), [5, 3, 1, 2, 1]),
    (lambda: lr.LinearLR(4, 3, 0.25), [1, 2, 3, 4, 4]),
    (lambda: lr.LinearWarmup(lr.ExponentialDecay(8, 0.5), 2, 0, 6), [0, 3, 8, 4, 2]),
    (lambda: lr.LambdaDecay(2, lambda epoch: epoch**2), [0, 2, 8, 18, 32]),
    (lambda: lr.MultiplicativeDecay(1, lambda epoch: epoch), [1, 1, 2, 6, 24]),
    (lambda: lr.CosineAnnealingDecay(5, 3, 1), [5, 4, 2, 1, 2]),
    (lambda: lr.CosineAnnealingWarmRestarts(4, 1, 3), [4, 4, 3, 1, 4]),
    (lambda: lr.OneCycleLR(4, 5, 4, 0, 0.4, "linear"), [1, 4, 8 / 3, 4 / 3, 0]),
    (lambda: lr.CyclicLR(1, 5, 1, 2, "triangular2"), [1, 5, 3, 1, 3]),
]


@pytest.mark.parametrize(("make", "expected"), SCHEDULES)
def test_rates_go_on_from_a_state_dict(make, expected):
    schedule, rates = make(), []
    for _ in expected:
        rates.append(schedule())
        state, schedule = schedule.state_dict(), make()
        schedule.set_state_dict(state)
        schedule.step()
    assert rates == pytest.approx(expected)


def test_a_plateau_lowers_the_rate_down_to_a_floor():
    schedule, rates = lr.ReduceOnPlateau(8, factor=0.5, patience=1, cooldown=1, min_lr=3), []
    for loss in [3, 2, 2, 2, 2, 2, 2]:
        schedule.step(loss)
        rates.append(schedule())
    assert rates == [8, 8, 8, 4, 4, 4, 3]


def test_a_bad_setting_names_the_line():
    with pytest.raises(ValueError, match=r"test_learning_rates\.py:\d+: StepDecay: step_size"):
        lr.StepDecay(0.1, 0)
