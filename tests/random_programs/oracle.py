"""What a program has to give, and how closely.

Elementwise arithmetic is exact, but a sum's order and a math routine's last bits are free. So the
interpreter runs again with noise in those, and the results' spread is each element's tolerance.
That also finds where a comparison or a rounding could go either way. So few runs may miss such a
place, so an element outside its tolerance is still right if a further run jumps to the same value.
"""

from functools import cached_property
from unittest import mock

import numpy as np

from oarlock.compiler import interpreter
from oarlock.dialects.dtypes import decode, encode
from oarlock.dialects.prim.functions import Function
from oarlock.dialects.syntax import spec_of

NOISE, MARGIN, PAIRS = 16, 8, 3  # in units in the last place; times the spread; opposite runs
FURTHER_RUNS = 30
_SUMS = {"reduce_sum", "matmul", "conv", "conv_transpose", "conv_weights", "cumsum", "scatter_add"}
_CHAINS = {"reduce_prod", "cumprod", "logcumsumexp", "recur", "complex_recur"}
_COMPLEX = {"mul", "div", "abs", "sqrt"}
# The order of a sum, or a tie, decides which zero these give.
_EITHER_ZERO = _SUMS | {"max", "min", "reduce_max", "reduce_min", "recur", "logcumsumexp"}
_EITHER_ZERO |= {"host_call"}


def _wide(x):
    return decode(x).astype(np.float32) if x.dtype.char in "eH" else x


def _is_coarse(x):
    """Sums of such numbers, and of their products, are exact in any order."""
    return x.dtype.kind not in "fc" or np.all((np.round(x * 8) == x * 8) & (abs(x) <= 8))


class _Noisy:
    def __init__(self, seed, sign, opposite=None):
        self.rng, self.sign, self.is_open = np.random.default_rng(seed), sign, False
        self.orders, self.opposite_orders = [], iter(opposite.orders if opposite else ())

    def could_be_equal(self, a, b):
        """Noise never makes two numbers equal, but they meet between runs that swap their order."""
        self.orders.append(order := np.sign(a - b))
        opposite = next(self.opposite_orders, order)
        return (a == b) | (opposite.shape == order.shape and opposite * order < 0)

    def shaken(self, x):
        x = np.asarray(x)
        if x.dtype.kind not in "fc":
            return x
        steps = self.rng.uniform(0.5, 1, x.shape) * self.rng.choice([-1, 1], x.shape)
        if x.dtype.kind == "c":
            steps = steps * np.exp(2j * np.pi * self.rng.random(x.shape))
        return (x * (1 + self.sign * NOISE * np.finfo(x.dtype).eps * steps)).astype(x.dtype)

    def __call__(self, op, operands, settings, dtype):
        name, operands = op.name.removeprefix("prim."), list(map(_wide, operands))
        if name in ("eq", "ne") and operands[0].dtype.kind == "f":
            return np.asarray(self.could_be_equal(*operands) == (name == "eq"))
        if name == "copysign":  # the sign of a NaN is left open
            operands[1] = np.where(np.isnan(operands[1]), self.sign, operands[1])
        is_free = issubclass(op, Function) or name in _CHAINS
        is_free |= name in _SUMS and not all(map(_is_coarse, operands))
        is_free |= name in _COMPLEX and operands[0].dtype.kind == "c"
        meets_zeros = name == "conv_transpose" or name.startswith("conv") and not operands[0].size
        self.is_open |= meets_zeros and not np.isfinite(operands[1]).all()
        if not is_free or operands[0].dtype.kind not in "fc":
            return encode(op.reference(*operands, **settings), dtype)
        if not issubclass(op, Function):
            operands = list(map(self.shaken, operands))
        wide = np.array(op.reference(*operands, **settings), dtype.computed_as.storage)
        if not issubclass(op, Function) and not np.isfinite(wide).all():
            finite = (np.where(np.isfinite(x), x, x.dtype.type(1)) for x in operands)
            total = np.array(op.reference(*finite, **settings), wide.dtype)
            self.is_open |= not np.isfinite(total).all()
        if name in ("reduce_prod", "cumprod"):  # one that underflows ends at zero or just beside it
            has_no_zero = op.reference((operands[0] != 0).astype(wide.dtype), **settings)
            wide += has_no_zero * (self.sign * NOISE * np.finfo(wide.dtype).smallest_subnormal)
        return encode(self.shaken(wide), dtype)


class Oracle:
    def __init__(self, program, arguments):
        self.program, self.arguments = program.clone(), arguments
        self.expected, self.others = interpreter.interpret(program, arguments), []
        # Where a sum overflows, its order decides between NaN and infinity. A transposed
        # convolution's weights also meet the zeros around the image, and around an empty image
        # any convolution may skip them.
        self.is_decided = True
        for seed in range(PAIRS):
            for noisy in (first := _Noisy(seed, 1), _Noisy(seed, -1, first)):
                self.others.append(self._run(noisy))
                self.is_decided &= not noisy.is_open
        shapes = [x.shape for x in self.expected]
        self.is_decided &= all([x.shape for x in run] == shapes for run in self.others)
        names = {op.name.removeprefix("prim.") for op in program.walk()}
        is_complex = any(spec_of(x).dtype.is_complex for op in program.walk() for x in op.results)
        self.zeros_have_signs = not is_complex and names.isdisjoint(_EITHER_ZERO)

    def _run(self, noisy):
        with mock.patch.object(interpreter, "evaluate", noisy), np.errstate(all="ignore"):
            return interpreter.interpret(self.program, self.arguments)

    @cached_property
    def _further(self):
        runs, noisy = [], None
        for seed in range(PAIRS, PAIRS + FURTHER_RUNS):
            runs.append(self._run(noisy := _Noisy(seed, 1, noisy)))
        return runs

    def complaint(self, results):
        if not self.is_decided:
            return None
        for k, (actual, *runs) in enumerate(zip(results, self.expected, *self.others, strict=True)):
            if (actual.dtype, actual.shape) != (runs[0].dtype, runs[0].shape):
                return f"result {k} is {actual.dtype}{actual.shape}, not {runs[0].shape}"
            wrong = self._wrong(k, _wide(actual), *map(_wide, runs))
            if wrong.any():
                at = tuple(map(int, np.argwhere(wrong)[0]))
                got, wanted = _wide(actual)[at], _wide(runs[0])[at]
                return f"result {k} has {got} for {wanted} at {at}; wrong: {wrong.sum()}"
        return None

    @np.errstate(all="ignore")
    def _wrong(self, k, actual, expected, *others):
        tolerance = _tolerance(expected, others)
        wrong = ~_is_close(actual, expected, tolerance)
        if self.zeros_have_signs and actual.dtype.kind == "f":
            is_zero = np.all([x == 0 for x in (actual, expected, *others)], 0)
            differs = [np.signbit(x) != np.signbit(actual) for x in (expected, *others)]
            wrong |= is_zero & np.all(differs, 0)
        for run in self._further if wrong.any() else ():
            if (other := _wide(run[k])).shape == actual.shape:
                has_jumped = ~_is_close(other, expected, tolerance)
                wrong &= ~(has_jumped & _is_close(actual, other, tolerance))
        return wrong


def _same(a, b):
    return (a == b) | ((a != a) & (b != b))


def _real(x):
    return x.astype(np.float64)


def _tolerance(expected, others):
    if expected.dtype.kind not in "fc":
        moves = (np.maximum(abs(_real(x) - _real(expected)), x != expected) for x in others)
        return MARGIN * np.max(list(moves), 0)
    spread = np.max([np.where(_same(x, expected), 0, abs(x - expected)) for x in others], 0)
    spread = np.nan_to_num(spread, nan=np.inf, posinf=np.inf)
    # By chance, an element's own spread may be small.
    moved = spread[np.isfinite(spread) & (spread > 0)]
    typical = np.median(moved) + np.finfo(expected.dtype).tiny if moved.size else 0
    return MARGIN * (spread.astype(np.float64) + typical)


def _is_close(a, b, tolerance):
    is_close = _same(a, b) | np.isinf(tolerance)
    if a.dtype.kind in "fc":
        is_close |= abs(a - b) <= tolerance
    else:
        is_close |= abs(_real(a) - _real(b)) < tolerance
    if a.dtype.kind == "c":  # which part of an infinite number is NaN is left open
        is_close |= ~np.isfinite(a) & ~np.isfinite(b)
    return is_close
