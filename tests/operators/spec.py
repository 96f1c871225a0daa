"""What an entry of the table is, and the arrays that entries are made of."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from oarlock.dialects.dtypes import BY_LABEL, decode, encode

INF, NAN = float("inf"), float("nan")


def _replaced(value, replace):
    if isinstance(value, np.ndarray):
        return replace(value)
    if isinstance(value, list | tuple):
        return type(value)(_replaced(item, replace) for item in value)
    return value


class Call:
    """Arguments, in which each array stands for a tensor.

    `expect` overrides the entry's reference. `gives` is the result's dtype; by default that is the
    first float argument's for floats, and the reference's otherwise. `fixed` rules out -1 sizes.
    """

    def __init__(self, *args, expect=None, gives=None, fixed=False, **keywords):
        self.args, self.keywords = args, keywords
        self.expect, self.gives, self.fixed = expect, gives, fixed
        self.arrays = []
        _replaced([*args, *keywords.values()], self.arrays.append)

    def apply(self, function, tensors):
        supply = iter(tensors)
        args, values = _replaced([self.args, [*self.keywords.values()]], lambda _: next(supply))
        results = function(*args, **dict(zip(self.keywords, values, strict=True)))
        return list(results) if isinstance(results, list | tuple) else [results]

    def in_dtype(self, label):
        other = Call(*self.args, **self.keywords)
        other.fixed, other.gives = self.fixed, self.gives
        other.arrays = [typed(x, label) if x.dtype == np.float64 else x for x in self.arrays]
        return other


@dataclass
class Entry:
    """`samples` are smooth and in float64, so their gradients are checked too. `edges` are not.

    `bad` lists an exception, a pattern for its message, and a call. A `brief` entry is for a
    composition of what other entries test in full, and gets only some of the checks.
    """

    function: Callable
    reference: Callable
    samples: Sequence[Call]
    edges: Sequence[Call] = ()
    bad: Sequence[tuple[type, str, Call]] = ()
    name: str = ""  # in `TABLE`, if that is not the function's
    brief: bool = False

    def __post_init__(self):
        self.name = self.name or self.function.__name__.lstrip("_")

    def exact(self, call, arrays):
        """The reference's results, computed in float64."""
        wide = [decode(x).astype(np.float64) if is_float(x) else x for x in arrays]
        with np.errstate(all="ignore"):
            return [np.asarray(result) for result in call.apply(self.reference, wide)]

    def expected(self, call):
        results = self.exact(call, call.arrays) if call.expect is None else [np.array(call.expect)]
        floats = [x.dtype.name for x in call.arrays if is_float(x)] + ["float32"]
        return [
            typed(x, call.gives or (floats[0] if x.dtype.kind == "f" else x.dtype.name))
            for x in results
        ]


def is_float(array):
    return decode(array).dtype.kind == "f"


def typed(values, label):
    return encode(values, BY_LABEL["bfloat16" if label == "uint16" else label])


def uniform(low, high, *shape):
    seed = zlib.crc32(repr((low, high, shape)).encode())
    return np.asarray(np.random.default_rng(seed).uniform(low, high, shape))


def reals(*shape):
    return uniform(-2, 2, *shape)


def others(*shape):
    """Different from `reals` of the same shape."""
    return uniform(-1.5, 2.5, *shape)


def positives(*shape):
    return uniform(0.5, 3, *shape)


def flags(*shape):
    return np.asarray(reals(*shape) > 0)


def ints(*shape, dtype="int64"):
    return uniform(0 if dtype == "uint8" else -9, 9, *shape).astype(dtype)


def f32(values):
    return np.array(values, np.float32)


def i64(values):
    return np.array(values, np.int64)


SPECIALS = f32([0.0, -0.0, 1, -1, 0.5, -2.5, 30, -30, INF, -INF, NAN])
