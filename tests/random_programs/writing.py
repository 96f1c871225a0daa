"""Writes a valid program for a seed, by trying steps in a Program of fixed sizes."""

import math
from random import Random
from typing import NamedTuple

from helpers import Built

import oarlock as paddle
from random_programs.script import NAMES, Feed, Script, uses
from random_programs.steps import DTYPES, STEPS

SIZES = [1, 1, 2, 2, 3, 3, 4, 5, 6, 8, 9, 16, 17, 32, 33, 70, 150]
LONG = [64, 128, 129, 256, 400, 1000, 1025, 4099, 20_000]  # past the sizes of blocks and chunks
MOST_STEPS, MOST_ELEMENTS, MOST_AXES = 10, 100_000, 6
# What a step raises for an operand of a rank or a dtype that it cannot take.
REFUSALS = (ValueError, TypeError, IndexError, NotImplementedError, AttributeError)


class Operand(NamedTuple):
    name: str
    shape: list
    dtype: str

    @property
    def ndim(self):
        return len(self.shape)

    def __str__(self):
        return self.name


def _bulk(shape):
    """A size of 0 counts as 1, since a step may reduce that axis away."""
    return math.prod(max(size, 1) for size in shape)


def _has_gradient(x):
    return "float" in x.dtype or "complex" in x.dtype


class Writer(Random):
    def __init__(self, seed, most_elements):
        super().__init__(seed)
        self.most_elements = most_elements
        self.values, self.operands, self.scope = {}, {}, dict(NAMES)
        self.openness = self.choice([0, 0, 0.3, 1])
        self.steadiness = self.choice([0, 0.5, 1])
        self.style = self.choice(["plain", "plain", "coarse", "coarse", "wild"])

    def chance(self, share):
        return self.random() < share

    def size(self):
        return 0 if self.chance(0.01) else self.choice(LONG if self.chance(0.12) else SIZES)

    def axis(self, x):
        return self.randrange(x.ndim)

    def axes(self, x):
        return self.sample(range(x.ndim), self.randint(1, x.ndim))

    def feed(self, shape, dtype, style=None):
        if min(shape, default=0) < 0 or _bulk(shape) > self.most_elements:
            raise ValueError("no array has that shape")
        is_weight = self.chance(self.steadiness if self.values else self.steadiness / 8)
        opened = (k for k in range(len(shape)) if not is_weight and self.chance(self.openness))
        data = self.randrange(1000), tuple(shape), dtype, style or self.style
        feed = Feed(*data, tuple(opened), is_weight)
        return self._enter(feed, feed.variable(f"v{len(self.values)}", is_fixed=True))

    def partner(self, x, is_alike=False):
        """A value of the same dtype, and of the same shape or of one that broadcasts with it."""

        def fits(y):
            pairs = zip(x.shape[::-1], y.shape[::-1], strict=False)
            broadcasts = all(a == b or 1 in (a, b) for a, b in pairs)
            return y.dtype == x.dtype and (y.shape == x.shape or broadcasts and not is_alike)

        if -1 in x.shape:
            return x
        if self.chance(0.7):
            return self.choice(list(filter(fits, self.operands.values())))
        shape = [self.choice([size, size, 1]) for size in x.shape[self.randint(0, x.ndim) :]]
        return self.feed(x.shape if is_alike else shape, x.dtype)

    def source_of(self, x):
        """An earlier value that `x` is computed from."""
        while isinstance(self.values.get(x.name), str):
            x = self.operands[self.choice(uses(self.values[x.name]))]
            if self.chance(0.2):
                break
        return x

    def inner(self, x, name):
        """An expression of the type of `x` for a region, in which that has this name."""
        self.scope[str(name)] = self.scope[x.name]
        text, y = self._step(x._replace(name=str(name)))
        if y.dtype != self.scope[x.name].dtype:
            text = f"({text}).cast({x.dtype!r})"
        return text if y.shape == x.shape != [] else f"{name} + ({text}).sum().cast({x.dtype!r})"

    def _step(self, x):
        (step,) = self.choices(list(STEPS), STEPS.values())
        text = step(self, x)
        y = eval(text, self.scope)
        if y.ndim > MOST_AXES or _bulk(y.shape) > self.most_elements:
            raise ValueError("it is too large")
        return text, y

    def _enter(self, value, variable):
        name = f"v{len(self.values)}"
        self.values[name], self.scope[name] = value, variable
        self.operands[name] = Operand(name, list(variable.shape), variable.dtype.label)
        return self.operands[name]

    def write(self, most_steps):
        shape = [self.size() for _ in range(self.choice([0, 1, 2, 2, 2, 3, 3, 4, 4, 4, 5]))]
        while _bulk(shape) > max(self.most_elements // 2, 1):
            shape[shape.index(max(shape))] //= 3
        made, length = [self.feed(shape, self.choice(DTYPES))], self.randint(1, most_steps)
        for _ in range(20 * length):
            x = made[-1] if self.chance(0.7) else self.choice(made)
            try:
                made.append(self._enter(*self._step(x)))
            except REFUSALS:
                continue
            if len(made) > length:
                break
        fetched = [made[-1], *(x for x in made[1:-1] if self.chance(0.2))]
        source = self.choice([made[0], self.source_of(made[-1])])
        if all(map(_has_gradient, (source, made[-1]))) and self.chance(0.5):
            terms = (f"{x}.sum().cast('float64')" for x in (f"({made[-1]} * {made[-1]})", source))
            text = f"paddle.static.gradients({' + '.join(terms)}, {source})[0]"
            if (gradient := eval(text, self.scope)) is not None:
                fetched.append(self._enter(text, gradient))
        return tuple(x.name for x in fetched)


def random_script(seed, most_steps=MOST_STEPS, most_elements=MOST_ELEMENTS):
    def write():
        fetched.extend(writer.write(most_steps))
        return paddle.zeros([])

    writer, fetched = Writer(seed, most_elements), []
    Built(write, [])
    return Script(seed, writer.values, tuple(fetched)).pruned()
