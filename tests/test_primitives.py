"""Every primitive's code against the interpreter, and its gradients against finite differences."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pytest
from helpers import Built, assert_close, assert_matches_interpreter, wavy

import oarlock as paddle
from oarlock._core.operations import operation
from oarlock._ops.kinds import Tensors
from oarlock.dialects import guards, prim
from oarlock.dialects.dtypes import DType, encode
from oarlock.dialects.prim import PRIMITIVES
from oarlock.dialects.prim.elementwise import Elementwise

pytestmark = pytest.mark.usefixtures("device")

SHAPE = (3, 37)  # leaves a masked tail at every vector width
REAL = [dtype for dtype in DType if not dtype.is_complex]  # test_complex.py has the others


@dataclass
class Case:
    build: object
    shapes: tuple = (SHAPE,)
    kinds: str = "biuf"
    positive: bool = False


def elementwise(name):
    op = PRIMITIVES[name]

    def build(first, *others):
        return op.of(first, *(alike(x, first.shape) for x in others))

    return Case(build, (SHAPE,) * op.arity, op.kinds, name.startswith(("sqrt", "log", "pow")))


def alike(x, shape):
    for size, wanted in zip(x.shape, shape, strict=True):
        guards.require_equal(size, wanted, "the sizes differ")
    return x.reshape(shape)


def reduction(combine, kinds):
    return Case(lambda x: x.reduce(combine, [0, 2]), ((2, 5, 3),), kinds)


def picks(x, count):
    shape = (x.shape[0], count)
    return (prim.iota(shape, 1) * 5 + prim.iota(shape, 0)) % 7


def convolution(name, first, second, length):
    """Of x [2, 1, 3, 5], w [1, 2, 3, 2] and y [2, 1, 2, 3], two give the third."""
    geometry = {"before": (1,), "after": (0,), "strides": (2,), "dilations": (1,)}

    def build(a, b):
        return PRIMITIVES[name].of(alike(a, first), alike(b, second), shape=(length,), **geometry)

    return Case(build, (first, second), "f")


def scatters(x):
    def put(combine):
        base, values = prim.narrow(x, 1, 20, 9), prim.narrow(x, 1, 0, 12)
        return prim.scatter(base, picks(x, 12), values, axis=1, combine=combine)

    combines = ["set", "sum", "prod", "max", "min"] if x.dtype.itemsize == 8 else ["set"]
    return prim.concat(*map(put, combines), axis=0)


def search(x):
    x = x.cast(DType.INT32 if x.dtype.itemsize < 4 else x.dtype)
    rows = prim.gather(x, prim.argsort(x, count=20, descending=False), axis=1)
    return prim.search(rows, x, right=x.dtype.itemsize == 8)


def spiral(x):
    wide = x.cast(x.dtype.computed_as)
    return prim.complex(wide, wide * wide)


REPORT = {"error": "ValueError", "message": "never", "limit": 0, "call": 0}
WINDOW = {"starts": (2, 1), "steps": (-1, 3)}

CASES = {name: elementwise(name) for name, op in PRIMITIVES.items() if issubclass(op, Elementwise)}
CASES |= {
    "select": Case(
        lambda a, b: prim.where(prim.iota(a.shape, 1) < 20, a, alike(b, a.shape)), (SHAPE,) * 2
    ),
    "cast": Case(
        lambda x: x.cast(DType.FLOAT64) if x.dtype.itemsize < 8 else x.cast(DType.FLOAT64) * 2
    ),
    "bitcast": Case(lambda x: prim.bitcast(prim.bitcast(x.cast(DType.FLOAT32)) >> 8 << 8)),
    "check": Case(lambda x: PRIMITIVES["check"].of(x, x.eq(x), **REPORT), kinds="iu"),
    "polygamma": Case(lambda x: prim.polygamma(x, order=1), positive=True, kinds="f"),
    "erfinv": Case(lambda x: prim.erfinv(x * 0.375), kinds="f"),
    "full": Case(lambda x: x.like(x.shape[1])),
    "iota": Case(lambda x: prim.iota(x.shape, 1)),
    "broadcast": Case(
        lambda x: x.reshape([x.shape[0], 1, x.shape[1]]).broadcast([2, x.shape[0], 4, x.shape[1]])
    ),
    "reshape": Case(lambda x: x.transpose([1, 0]).reshape(x.shape)),
    "transpose": Case(lambda x: x.transpose([2, 0, 1]), ((2, 9, 19),)),
    "slice": Case(lambda x: prim.slice(x, shape=(2, 11), **WINDOW)),
    "pad": Case(lambda x: prim.pad(x, shape=(4, 3 * x.shape[1]), **WINDOW)),
    "concat": Case(
        lambda a, b: prim.concat(a, alike(b, (a.shape[0], 2)), a, axis=1), (SHAPE, (3, 2))
    ),
    "gather": Case(lambda x: prim.gather(x, picks(x, 21), axis=1)),
    "scatter_add": Case(
        lambda x: prim.scatter_add(
            x.cast(x.dtype.computed_as), picks(x, x.shape[1]), axis=1, size=7
        ),
        kinds="iuf",
    ),
    "windows": Case(
        lambda x: prim.windows_of(x, counts=(17,), taps=(2,), strides=(2,), dilations=(3,))
    ),
    "conv": convolution("conv", (2, 1, 3, 5), (1, 2, 3, 2), 3),
    "conv_transpose": convolution("conv_transpose", (2, 1, 2, 3), (1, 2, 3, 2), 5),
    "conv_weights": convolution("conv_weights", (2, 1, 3, 5), (2, 1, 2, 3), 2),
    "overwrite": Case(
        lambda x: prim.overwrite(x, prim.narrow(x * x, 1, 5, 11), **WINDOW), kinds="iuf"
    ),
    "scatter": Case(scatters),
    "argsort": Case(
        lambda x: prim.argsort(x, count=x.shape[1] - 2, descending=x.dtype.kind == "f")
    ),
    "search": Case(search, kinds="iuf"),
    "cumsum": Case(lambda x: prim.cumsum(x, axis=1), kinds="iuf"),
    "cumprod": Case(lambda x: prim.cumprod(x, axis=0), kinds="iuf"),
    "cummax": Case(lambda x: prim.cummax(x, axis=1), kinds="iuf"),
    "logcumsumexp": Case(lambda x: prim.logcumsumexp(x, axis=0), ((3, 4),), "f"),
    "recur": Case(lambda x: PRIMITIVES["recur"].of(prim.sin(x), x, axis=1), kinds="f"),
    "complex": Case(lambda x: abs(spiral(x)), kinds="f"),
    "real": Case(lambda x: spiral(x).real(), kinds="f"),
    "imag": Case(lambda x: spiral(x).imag(), kinds="f"),
    "conj": Case(lambda x: spiral(x).conj().imag(), kinds="f"),
    "complex_recur": Case(
        lambda x: PRIMITIVES["complex_recur"].of(x, x * x, -x, x, axis=0), kinds="f"
    ),
    "reduce_sum": reduction("sum", "iuf"),
    "reduce_prod": reduction("prod", "iuf"),
    "reduce_max": reduction("max", "biuf"),
    "reduce_min": reduction("min", "biuf"),
    "matmul": Case(
        lambda a, b: prim.matmul(a, alike(b, (a.shape[0], a.shape[2], b.shape[2]))),
        ((2, 7, 5), (2, 5, 9)),
        "iuf",
    ),
}


@operation()
def primitive_case(case: str, operands: Tensors):
    return CASES[case].build(*operands)


def sample(rng, case, shape, dtype):
    if not dtype.is_float:
        least, greatest = map(int, dtype.limits)
        small = rng.integers(max(least, -9), min(greatest, 9), shape, endpoint=True)
        return np.where(
            rng.random(shape) < 0.1, rng.choice([least, greatest], shape), small
        ).astype(dtype.storage)
    values = rng.uniform(0.3, 2.5, shape)
    return encode(values if case.positive else values * rng.choice([-1, 1], shape), dtype)


def test_every_primitive_has_a_case():
    assert set(CASES) == set(PRIMITIVES)


@pytest.mark.parametrize("symbolic", [False, True], ids=["fixed", "symbolic"])
@pytest.mark.parametrize("name", CASES)
def test_values_in_every_dtype(name, symbolic, rng):
    case = CASES[name]
    dtypes = [dtype for dtype in REAL if dtype.kind in case.kinds]
    dtypes = dtypes[-2:-1] if symbolic else dtypes
    arrays = [sample(rng, case, shape, dtype) for dtype in dtypes for shape in case.shapes]
    arity = len(case.shapes)

    def function(*inputs):
        return [primitive_case(name, inputs[k : k + arity]) for k in range(0, len(inputs), arity)]

    assert_matches_interpreter(function, arrays, symbolic)


@pytest.mark.parametrize(
    "name",
    [n for n, op in PRIMITIVES.items() if issubclass(op, Elementwise) and "f" in CASES[n].kinds],
)
def test_special_values(name):
    edges = np.float32([0.0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 2.5])
    grid = np.meshgrid(edges, edges)[: len(CASES[name].shapes)]
    assert_matches_interpreter(lambda *inputs: primitive_case(name, inputs), grid)


def test_casts_between_all_dtypes():
    numbers = np.array(
        [0, -0.0, 1, -1.7, 2.5, 127, 128, 300, -300, 7e4, 3e9, -1e30, np.inf, np.nan]
    )
    arrays = [encode(numbers if d.is_float else numbers[:11].astype("int64"), d) for d in REAL]
    assert_matches_interpreter(lambda *xs: [x.cast(to) for x in xs for to in REAL], arrays)


@pytest.mark.parametrize("name", [name for name, op in PRIMITIVES.items() if op.vjp])
def test_first_and_second_gradients(name, rng):
    """Each order's gradient must predict how the order below moves along a random direction."""
    case = CASES[name]
    arrays = [sample(rng, case, shape, DType.FLOAT64) for shape in case.shapes]

    def orders(*inputs):
        results, y = [], primitive_case(name, inputs)
        for _ in range(2):
            # `wavy` gives each element a weight of its own, and the next order work to do.
            loss = paddle.add_n([wavy(part + 0.5).sum() for part in (y if results else [y])])
            y = paddle.static.gradients(loss, inputs)
            results += [loss, *y]
        return results

    built = Built(orders, arrays)
    results = built.run()
    for actual, expected in zip(results, built.interpret(), strict=True):
        assert_close(actual, expected, 1e-9)
    directions, step, width = [rng.normal(size=x.shape) for x in arrays], 1e-7, 1 + len(arrays)
    ahead, behind = (
        built.run(*(x + s * d for x, d in zip(arrays, directions, strict=True)))
        for s in (step, -step)
    )
    for start in (0, width):
        predicted = sum(map(np.vdot, results[start + 1 : start + width], directions))
        assert predicted == pytest.approx(
            (ahead[start] - behind[start]) / (2 * step), rel=1e-5, abs=1e-6
        )
