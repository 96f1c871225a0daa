"""Seeded random programs and their gradients agree with the interpreter at every vector width."""

import random

import numpy as np
import pytest
from helpers import EVERYWHERE, Built, assert_close, targeting, wavy
from hypothesis import given, settings
from hypothesis import strategies as st

import oarlock as paddle
import oarlock.nn.functional as F

SIZES = [1, 2, 3, 4, 6, 8, 17, 33, 70, 150]
MOST_ELEMENTS = 60_000


def some_axes(pick, x):
    return pick.sample(range(x.ndim), pick.randint(1, x.ndim))


def regrouped(pick, x, shape):
    factors = [f for size in shape for f in ([2, size // 2] if size % 2 == 0 else [size])]
    cuts = sorted(pick.sample(range(len(factors) + 1), min(2, len(factors))))
    return x.reshape([int(np.prod(part)) for part in np.split(factors, cuts)])


def sliced(pick, x, shape):
    choices = [slice(None), slice(None, None, 2), slice(None, None, -1), slice(-2, None), 0]
    return x[(None, *(pick.choice(choices) for _ in shape))]


def against_own_mean(pick, x, shape):
    return x - x.mean(some_axes(pick, x), keepdim=True)


STEPS = [
    lambda pick, x, shape: pick.choice([paddle.tanh, paddle.sin, F.gelu, paddle.neg])(x),
    lambda pick, x, shape: x * 0.5 + 0.25,
    lambda pick, x, shape: x.transpose(pick.sample(range(x.ndim), x.ndim)),
    lambda pick, x, shape: x.mean(some_axes(pick, x), keepdim=True),
    lambda pick, x, shape: paddle.logsumexp(x, some_axes(pick, x)).unsqueeze(0),
    lambda pick, x, shape: F.softmax(x, pick.randrange(x.ndim)),
    lambda pick, x, shape: F.normalize(x * x + 1, axis=pick.randrange(x.ndim)),
    lambda pick, x, shape: F.layer_norm(x, shape[-1:], epsilon=0.5),
    lambda pick, x, shape: paddle.concat([x, x.cos()], pick.randrange(x.ndim)),
    lambda pick, x, shape: paddle.matmul(x, x, transpose_y=True).unsqueeze(-1) / shape[-1],
    lambda pick, x, shape: x.unsqueeze(0).expand([3, *[-1] * x.ndim]),
    lambda pick, x, shape: x[..., np.array([0, -1, 0])],
    against_own_mean,
    regrouped,
    sliced,
]


def random_function(seed, arrays):
    """Shapes are followed in a program of fixed sizes, so both forms take the same steps."""
    shapes = {}

    def function(*inputs):
        pick, values = random.Random(seed), list(inputs)

        def shape_of(position):
            return shapes.setdefault(position, values[position].shape)

        for _ in range(pick.randint(2, 9)):
            first = max(pick.randrange(len(values)), pick.randrange(len(values)))
            x, shape = values[first], shape_of(first)
            second = pick.randrange(len(values))
            pairs = zip(shape[::-1], shape_of(second)[::-1], strict=False)
            if np.prod(shape) > MOST_ELEMENTS or len(shape) > 5:
                values.append(x.mean(some_axes(pick, x)).unsqueeze(0))
            elif pick.random() < 0.4 and all(b in (a, 1) for a, b in pairs):
                values.append(pick.choice([paddle.add, paddle.multiply])(x, values[second]))
            else:
                values.append(pick.choice(STEPS)(pick, x, shape))
        outputs = [values[-1], pick.choice(values)]
        gradients = paddle.static.gradients([wavy(y).sum() for y in outputs], inputs)
        return outputs + [g for g in gradients if g is not None]

    Built(function, arrays)
    return function


def check(seed, target, symbolic):
    pick, rng = random.Random(seed), np.random.default_rng(seed)
    shape = [pick.choice(SIZES[: 10 if k < 2 else 5]) for k in range(pick.randint(1, 4))]
    pick.shuffle(shape)
    other = [pick.choice([size, size, 1]) for size in shape[pick.randrange(len(shape)) :]]
    arrays = [rng.normal(size=shape), rng.normal(size=other)]
    built = Built(random_function(seed, arrays), arrays, symbolic)
    with targeting(target):
        results = built.run()
    for actual, expected in zip(results, built.interpret(), strict=True):
        # Gradients that cancel to nothing leave rounding noise, which the 1 stands clear of.
        assert_close(actual + 1, expected + 1, 1e-9)


@pytest.mark.parametrize("target", EVERYWHERE)
@settings(max_examples=25)
@given(seed=st.integers(0, 2**32), symbolic=st.booleans())
def test_random_programs(target, seed, symbolic):
    check(seed, target, symbolic)
