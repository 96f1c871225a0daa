"""A random program is a Paddle script, which prints as one that a user could run."""

import re
from random import Random
from typing import NamedTuple

import numpy as np
from helpers import Built

import oarlock as paddle
import oarlock.nn.functional as F

NAMES = {"np": np, "paddle": paddle, "F": F}
PREAMBLE = """import numpy as np
import paddle
import paddle.nn.functional as F

def draw(seed, shape, dtype, style):
    rng = np.random.default_rng(seed)
    if dtype.startswith("complex"):
        return np.array(draw(seed, (*shape, 2), "float64", "plain") @ [1, 1j], dtype)
    if "float" not in dtype:
        most = 2 if dtype == "bool" else 2**62 if style == "wild" else 9
        return np.array(rng.integers(-most * (dtype != "bool"), most, shape)).astype(dtype)
    x = np.array(rng.normal(size=shape) if style == "plain" else rng.integers(-16, 17, shape) / 8)
    if style == "wild":
        odd = rng.choice([np.nan, np.inf, -np.inf, -0.0], shape)
        x = np.where(rng.random(shape) * x.size < 2, odd, x)
    if dtype == "bfloat16":
        return np.array(x.astype("float32").view("uint32") >> 16, "uint16")
    return x.astype(dtype)
"""
exec(PREAMBLE[PREAMBLE.index("def draw") :], NAMES)


def uses(expression):
    return list(dict.fromkeys(re.findall(r"\bv\d+\b", expression)))


class Feed(NamedTuple):
    seed: int
    shape: tuple
    dtype: str
    style: str  # "plain"; "coarse", which has ties and exact sums; or "wild"
    open_axes: tuple = ()
    is_weight: bool = False  # it is a constant of the Program, so a prologue may work on it

    @property
    def declared(self):
        return [-1 if axis in self.open_axes else size for axis, size in enumerate(self.shape)]

    def variable(self, name, is_fixed=False):
        if self.is_weight:
            x = paddle.to_tensor(NAMES["draw"](*self[:4]))
        else:
            shape = list(self.shape) if is_fixed else self.declared
            x = paddle.static.data(name, shape, self.dtype)
        x.stop_gradient = False
        return x


class Script(NamedTuple):
    seed: int
    values: dict  # by name, a `Feed` or an expression over earlier ones
    fetched: tuple

    @property
    def feeds(self):
        return {name: x for name, x in self.values.items() if isinstance(x, Feed)}

    def pruned(self):
        needed = set(self.fetched)
        for name, value in reversed(self.values.items()):
            needed.update(uses(value) if name in needed and isinstance(value, str) else ())
        return self._replace(values={k: x for k, x in self.values.items() if k in needed})

    def resized(self):
        """The same program, fed with other sizes where it has -1. Equal ones stay equal."""
        feeds = self.feeds
        sizes = {size for x in feeds.values() for size in x.shape}
        free = sorted(sizes - {size for x in feeds.values() for size in x.declared})
        random = Random(self.seed)
        new = {
            n: random.choice([0, 1, 2, n // 2, abs(n - 1), n + 1, n + 1, 2 * n + 1, 2 * n + 1])
            for n in random.sample(free, min(len(free), random.randint(1, 2)))
        }
        for name, x in feeds.items():
            feeds[name] = x._replace(shape=tuple(new.get(n, n) for n in x.shape))
        return self._replace(values=self.values | feeds)

    def built(self):
        def function():
            for name, x in self.values.items():
                scope[name] = x.variable(name) if isinstance(x, Feed) else eval(x, scope)
            return [scope[name] for name in self.fetched]

        scope = dict(NAMES)
        built = Built(function, [])
        built.variables = scope
        fed = {name: x for name, x in self.feeds.items() if not x.is_weight}
        built.feed = {name: NAMES["draw"](*x[:4]) for name, x in fed.items()}
        return built

    def __str__(self):
        lines = [PREAMBLE, "paddle.enable_static()", "feed = {}"]
        for name, x in self.values.items():
            if not isinstance(x, Feed):
                lines.append(f"{name} = {x}")
                continue
            if x.is_weight:
                lines.append(f"{name} = paddle.to_tensor(draw{x[:4]})")
            else:
                lines.append(f"feed[{name!r}] = draw{x[:4]}")
                lines.append(f"{name} = paddle.static.data({name!r}, {x.declared}, {x.dtype!r})")
            lines.append(f"{name}.stop_gradient = False")
        run = f"paddle.static.Executor().run(feed=feed, fetch_list=[{', '.join(self.fetched)}])"
        return "\n".join([*lines, f"print({run})\n"])
