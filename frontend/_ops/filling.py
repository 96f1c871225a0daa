"""Functions that fill a tensor in place, with one value or with random numbers."""

from __future__ import annotations

import math
from typing import Any

from oarlock._core.aliases import aliased
from oarlock._core.limits import finfo, iinfo
from oarlock._core.lines import error
from oarlock._core.state import thread
from oarlock._core.tensor_base import TensorBase
from oarlock._ops import creation, random
from oarlock._ops.inplace import writable
from oarlock._ops.reshaping import sizes_of

__all__ = [
    "fill_", "zero_", "uniform_", "normal_", "log_normal_", "bernoulli_", "exponential_", "cauchy_",
    "geometric_", "random_",
]  # fmt: skip


def _cut_off(x: Any, callee: str, value: Any) -> Any:
    """Writes what does not depend on `x`, whose gradient is then zero."""
    writable(x, callee)
    if thread.grad_enabled and not x.stop_gradient:
        value = creation.full_like(x, 0, "bool").where(x, value)
    x._overwrite(value)
    return x


def fill_(x: Any, value: Any) -> Any:
    """Sets every element."""
    return _cut_off(x, "fill_", creation.full_like(x, value))


def zero_(x: Any) -> Any:
    """Sets every element to zero."""
    return _cut_off(x, "zero_", creation.full_like(x, 0))


@aliased(**{"from": "min", "to": "max"})
def uniform_(x: Any, min: Any = 0, max: Any = 1.0, seed: int = 0, name: Any = None) -> Any:
    """Fills it with uniform numbers from [min, max)."""
    return _cut_off(x, "uniform_", random.uniform(sizes_of(x), x.dtype, min, max, seed))


def normal_(x: Any, mean: Any = 0.0, std: Any = 1.0, name: Any = None) -> Any:
    """Fills it with normal numbers."""
    return _cut_off(x, "normal_", random.gaussian(sizes_of(x), x.dtype, mean, std))


def log_normal_(x: Any, mean: Any = 1.0, std: Any = 2.0, name: Any = None) -> Any:
    """Fills it with numbers whose logarithms are normal."""
    return _cut_off(x, "log_normal_", random.gaussian(sizes_of(x), x.dtype, mean, std).exp())


def bernoulli_(x: Any, p: Any = 0.5, name: Any = None) -> Any:
    """Fills it with ones, each with probability `p`, and zeros."""
    if isinstance(p, int | float) and not 0 <= p <= 1:
        raise error(ValueError, "bernoulli_", f"p must be between 0 and 1, but is {p}")
    return _cut_off(x, "bernoulli_", (random.rand(sizes_of(x), "float32") < p).cast(x.dtype))


@aliased(lambd="lam")
def exponential_(x: Any, lam: float = 1.0, name: Any = None) -> Any:
    """Fills it with exponential numbers of mean `1 / lam`."""
    if not lam > 0:
        raise error(ValueError, "exponential_", f"lam must be positive, but is {lam}")
    draws = (-random.rand(sizes_of(x), x.dtype.computed_as)).log1p() / -lam
    return _cut_off(x, "exponential_", draws.cast(x.dtype))


def cauchy_(x: Any, loc: Any = 0, scale: Any = 1, name: Any = None) -> Any:
    """Fills it with Cauchy numbers of median `loc`, half of which lie within `scale` of that."""
    angles = (random.rand(sizes_of(x), x.dtype.computed_as) - 0.5) * math.pi
    return _cut_off(x, "cauchy_", (angles.tan() * scale + loc).cast(x.dtype))


def geometric_(x: Any, probs: Any, name: Any = None) -> Any:
    """Fills it with waiting times whose ceilings are geometric. Paddle does not round either."""
    if isinstance(probs, int | float) and not 0 < probs <= 1:
        raise error(ValueError, "geometric_", f"probs must be in (0, 1], but is {probs}")
    wide = x.dtype.computed_as
    probs = probs.cast(wide) if isinstance(probs, TensorBase) else creation.full([], probs, wide)
    draws = (-random.rand(sizes_of(x), wide)).log1p() / (-probs).log1p()
    return _cut_off(x, "geometric_", draws.cast(x.dtype))


def random_(x: Any, from_: int = 0, to: int | None = None, *, generator: Any = None) -> Any:
    """Fills it with integers from [from_, to), [0, from_), or from 0 as far as all are exact."""
    if generator is not None:
        raise error(NotImplementedError, "random_", "generator is not supported; use paddle.seed")
    if not from_ and to is None:
        to = round(2 / finfo(x.dtype).eps) if x.dtype.is_float else iinfo(x.dtype).max
    return _cut_off(x, "random_", random.randint(from_, to, sizes_of(x)).cast(x.dtype))
