"""The random functions, which are pure once they are handed their key."""

import numpy as np

from oarlock._ops import random, sampling
from operators.spec import Call, Entry, f32, i64

WORD = 2**32 - 1
KEY = i64([2**40 + 17, 3])


def philox(counter, key):
    """Philox-4x32-10 on Python's integers."""
    (a, b, c, d), (low, high) = counter, key
    for _ in range(10):
        (carry_a, rest_a), (carry_c, rest_c) = (
            divmod(x, 2**32) for x in (a * 0xD2511F53, c * 0xCD9E8D57)
        )
        a, b, c, d = carry_c ^ b ^ low, rest_c, carry_a ^ d ^ high, rest_a
        low, high = (low + 0x9E3779B9) & WORD, (high + 0xBB67AE85) & WORD
    return a, b, c, d


def words(key, shape):
    (seed_high, seed_low), (call_high, call_low) = (divmod(int(x) % 2**64, 2**32) for x in key)
    blocks = [
        philox((k, 0, call_low, call_high), (seed_low, seed_high))
        for k in range(np.prod(shape, dtype=int))
    ]
    return np.array(blocks, np.uint64).T.reshape(4, *shape)


def unit(high, low, dtype):
    bits = np.finfo(dtype).nmant + 1
    return ((high << 32 | low) >> 64 - bits) / 2**bits


def uniform(key, shape, dtype, low, high):
    return low + (high - low) * unit(*words(key, shape)[:2], dtype)


def normal(key, shape, dtype, mean, std):
    a, b, c, d = words(key, shape)
    radius = np.sqrt(-2 * np.log1p(-unit(a, b, dtype)))
    return mean + std * radius * np.cos(2 * np.pi * unit(c, d, dtype))


def randint(key, low, high, shape, dtype):
    a, b, *_ = words(key, shape).astype(np.int64)
    return (low + (a << 31 ^ b) % (high - low)).astype(dtype)


def units(key, *shape):
    return unit(*words(key, shape)[:2], "float64")


def multinomial(key, weights, count, replacement):
    if replacement:
        return weights.cumsum().searchsorted(units(key, count) * weights.sum())
    return np.argsort(weights / np.log1p(-units(key, len(weights))))[:count]


WEIGHTS = f32([0.2, 0, 1, 0.7, 0.5])

ENTRIES = [
    Entry(
        sampling._randperm,
        lambda key, n, _: units(key, n).argsort(),
        [Call(KEY, 9, "int64")],
        brief=True,
    ),
    Entry(
        sampling._bernoulli,
        lambda key, p: (units(key, len(p)) < p) * 1.0,
        [],
        [Call(KEY, WEIGHTS)],
        [(IndexError, "between 0 and 1", Call(KEY, WEIGHTS * 2))],
        brief=True,
    ),
    Entry(
        sampling._multinomial,
        multinomial,
        [],
        [Call(KEY, WEIGHTS, 9, True), Call(KEY, WEIGHTS, 3, False)],
        [(ValueError, "at least 5 positive", Call(KEY, WEIGHTS, 5, False))],
        brief=True,
    ),
    Entry(random._next_key, lambda key: key + [0, 1], [Call(KEY, fixed=True)]),
    Entry(
        random._uniform,
        uniform,
        [Call(KEY, [3, 7], dtype, -1, 3, gives=dtype) for dtype in ("float32", "float64")],
        bad=[(TypeError, "float type", Call(KEY, [2], "int32", 0, 1))],
    ),
    Entry(
        random._normal,
        normal,
        [Call(KEY, [3, 7], dtype, 1, 2, gives=dtype) for dtype in ("float32", "float64")],
    ),
    Entry(
        random._randint,
        randint,
        [Call(KEY, -3, 40, [3, 7], "int32")],
        bad=[(TypeError, "integer type", Call(KEY, 0, 2, [2], "float32"))],
    ),
]
