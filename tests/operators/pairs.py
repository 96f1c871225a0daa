"""Arithmetic, comparisons and logic on two operands."""

import operator

import numpy as np

import oarlock as paddle
from operators.spec import (
    INF,
    NAN,
    SPECIALS,
    Call,
    Entry,
    f32,
    flags,
    i64,
    ints,
    others,
    positives,
    reals,
    typed,
)

MISMATCH = (ValueError, r"cannot broadcast \[2, 3\] with \[4\]", Call(reals(2, 3), reals(4)))
EVERY_PAIR = Call(SPECIALS[:, None], SPECIALS)
WHOLE = Call(ints(2, 5, dtype="int32"), np.array([1, -2, 3, -4, 7], np.int32))
BY_ZERO = (ValueError, "division by zero", Call(i64([1]), i64([0])))


def binary(function, reference, edges=(), bad=()):
    samples = [Call(reals(3, 1, 5), positives(2, 5))]
    return Entry(function, reference, samples, [EVERY_PAIR, *edges], [MISMATCH, *bad])


def bitwise(function, reference):
    samples = [Call(ints(2, 5), i64([0, 1, 3, 7, 63]))]
    return Entry(
        function, reference, samples, bad=[(ValueError, "float64", Call(reals(2), reals(2)))]
    )


def divide(x, y, rounding_mode=None):
    quotient = {None: np.positive, "floor": np.floor, "trunc": np.trunc}[rounding_mode](x / y)
    return quotient.astype(x.dtype) if rounding_mode else quotient


def right_shift(x, y, is_arithmetic=True):
    return x >> y if is_arithmetic else (x.view(np.uint8) >> y.view(np.uint8)).view(np.int8)


def scale(x, scale=1.0, bias=0.0, bias_after_scale=True):
    return x * scale + bias if bias_after_scale else (x + bias) * scale


def operators(name, apply, *edges):
    """A Python operator, with a number on either side."""
    samples = [Call(positives(5), 1.5), Call(2, positives(5))]
    return Entry(apply, apply, samples, edges, name=name)


ENTRIES = [
    binary(
        paddle.add,
        lambda x, y, alpha=1: x + alpha * y,
        [
            WHOLE,
            Call(reals(3), others(3), alpha=2),
            Call(reals(0, 1), reals(3)),
            Call(reals(), others()),
        ],
        [(TypeError, "cannot promote int64 with float64", Call(ints(2), reals(2)))],
    ),
    binary(
        paddle.subtract, lambda x, y, alpha=1: x - alpha * y, [Call(reals(3), others(3), alpha=2)]
    ),
    binary(paddle.multiply, np.multiply, [WHOLE, Call(flags(5), flags(2, 5))]),
    binary(
        paddle.divide,
        divide,
        [WHOLE]
        + [Call(*WHOLE.args, rounding_mode=mode) for mode in ("floor", "trunc")]
        + [Call(reals(5), others(5), rounding_mode="trunc")],
        [(ValueError, "rounding_mode", Call(reals(2), reals(2), rounding_mode="up"))],
    ),
    binary(
        paddle.floor_divide, np.floor_divide, [WHOLE, Call(f32([1, -1]), f32([0.1]))], [BY_ZERO]
    ),
    binary(paddle.remainder, np.remainder, [WHOLE], [BY_ZERO]),
    Entry(
        paddle.pow,
        np.power,
        [Call(positives(2, 5), reals(5))] + [Call(positives(5), p) for p in (0, 0.5, -2, 3, 1.7)],
        [EVERY_PAIR, Call(ints(5), 3), Call(ints(5), 11), Call(ints(5), i64([0, 1, 2, 5, 19]))]
        + [
            Call(
                i64([2, 1, -1, -1, 0, -1]),
                i64([-1, -5, -3, -2, 64, 65]),
                expect=[0, 1, -1, 1, 0, -1],
            )
        ]
        + [Call(i64([2]), i64([62])), Call(i64([4, 9]), 0.5)],
    ),
    binary(paddle.maximum, np.maximum, [WHOLE]),
    binary(paddle.minimum, np.minimum, [WHOLE]),
    binary(paddle.fmax, np.fmax, [WHOLE]),
    binary(paddle.fmin, np.fmin),
    binary(paddle.heaviside, lambda x, y: np.heaviside(np.where(np.isnan(x), -1, x), y)),
    binary(paddle.logaddexp, np.logaddexp),
    Entry(
        paddle.scale,
        scale,
        [Call(reals(5), 2.5, 1), Call(reals(5), 2, 1, False)],
        [Call(ints(5), 2, 1), Call(reals(5), reals(1))],
        [
            (ValueError, "one element", Call(reals(2), reals(2))),
            (ValueError, "no activation", Call(reals(2), act="rule")),
        ],
    ),
    Entry(
        paddle.clip,
        lambda x, min=None, max=None: np.clip(x, min, max),
        [Call(reals(9), -1, 0.5), Call(reals(9), max=positives(1))],
        [Call(SPECIALS, -1, 1), Call(ints(5), 0), Call(ints(5), 0.5, 3)],
        [(ValueError, "above max", Call(reals(2), 2, 1))],
    ),
    Entry(
        paddle.add_n,
        sum,
        [Call([reals(2, 3), others(2, 3), positives(2, 3)])],
        bad=[
            (ValueError, "shapes differ", Call([reals(2), reals(1)])),
            (ValueError, "nothing", Call([])),
        ],
    ),
    Entry(
        paddle.lerp,
        lambda x, y, weight: (1 - weight) * x + weight * y,
        [Call(reals(2, 3), others(3), 0.3), Call(reals(3), others(3), positives(2, 1))],
        bad=[(ValueError, "dtypes differ", Call(reals(2), f32([1, 2]), 0.5))],
    ),
    binary(
        paddle.equal, np.equal, [Call(np.array([44], np.uint8), 300), Call(flags(5), flags(2, 5))]
    ),
    binary(paddle.not_equal, np.not_equal),
    binary(
        paddle.less_than, np.less, [WHOLE, Call(ints(5), 0.5), Call(np.array([200], np.uint8), -1)]
    ),
    binary(paddle.less_equal, np.less_equal),
    binary(paddle.greater_than, np.greater),
    binary(paddle.greater_equal, np.greater_equal),
    binary(paddle.logical_and, np.logical_and),
    binary(paddle.logical_or, np.logical_or),
    binary(paddle.logical_xor, np.logical_xor),
    Entry(paddle.logical_not, np.logical_not, [Call(flags(5))], [Call(SPECIALS)]),
    bitwise(paddle.bitwise_and, np.bitwise_and),
    bitwise(paddle.bitwise_or, np.bitwise_or),
    bitwise(paddle.bitwise_xor, np.bitwise_xor),
    bitwise(paddle.bitwise_left_shift, np.left_shift),
    Entry(
        paddle.bitwise_right_shift,
        right_shift,
        [Call(ints(2, 5), i64([0, 1, 3, 63, 64]))],
        [Call(ints(3, 1, dtype="int8"), np.array([0, 1, 7, 9], np.int8), False)],
    ),
    Entry(
        paddle.bitwise_not,
        np.invert,
        [Call(ints(5))],
        [Call(flags(5)), Call(ints(5, dtype="uint8"))],
    ),
    Entry(
        paddle.where,
        np.where,
        [Call(flags(3, 1), reals(3, 4), others(4)), Call(flags(5), reals(5), 0.5)],
        [Call(flags(5), 1, 0), Call(flags(11), SPECIALS, -INF)],
        [
            (ValueError, "not bool", Call(reals(2), reals(2), reals(2))),
            (ValueError, "both", Call(flags(2), reals(2))),
        ],
    ),
    Entry(
        paddle.masked_fill,
        lambda x, mask, value: np.where(mask, value, x),
        [Call(reals(2, 5), flags(5), -1.75), Call(reals(5), flags(5), others())],
    ),
    binary(
        paddle.isclose, np.isclose, [Call(f32([1, 1, NAN]), f32([1.05, 1.2, NAN]), 0.1, 0.0, True)]
    ),
    Entry(
        paddle.allclose,
        np.allclose,
        [Call(reals(5), reals(5)), Call(reals(5), others(5))],
        [Call(reals(0), reals(0))],
    ),
    Entry(
        paddle.equal_all,
        np.array_equal,
        [Call(ints(5), ints(5)), Call(ints(5), ints(5) + 1), Call(ints(5), ints(4))],
    ),
    operators("add", operator.add, Call(ints(3, dtype="int32"), 1.5), Call(flags(3), 1)),
    operators("subtract", operator.sub, Call(typed([6e4], "float16"), 1e5)),
    operators("multiply", operator.mul),
    operators("divide", operator.truediv, Call(ints(3), 2)),
    operators("floor_divide", operator.floordiv, Call(ints(5), -2)),
    operators("remainder", operator.mod, Call(ints(5), -2)),
    operators("pow", operator.pow, Call(3, i64([0, 4, 39]))),
]
