"""The checks that every entry of the table gets."""

import numpy as np
import pytest
from helpers import Built, assert_close, run_eager

import oarlock as paddle
from oarlock._core.operations import TABLE
from oarlock._lazy import load_all
from operators import (
    arrangements,
    complexes,
    detection,
    draws,
    elementwise,
    fourier,
    geometry,
    images,
    indexed,
    layout,
    linear_algebra,
    losses,
    many_classes,
    mathematics,
    metrics,
    networks,
    orders,
    pairs,
    partial_attention,
    reductions,
    selections,
    sequences,
)
from operators.spec import is_float, uniform

ENTRIES = [x for family in (elementwise, pairs, reductions, layout, draws) for x in family.ENTRIES]
ENTRIES += images.ENTRIES + selections.ENTRIES + sequences.ENTRIES + geometry.ENTRIES
ENTRIES += [x for family in (losses, metrics, networks, indexed, orders) for x in family.ENTRIES]
ENTRIES += detection.ENTRIES + many_classes.ENTRIES + partial_attention.ENTRIES
ENTRIES += linear_algebra.ENTRIES
ENTRIES += mathematics.ENTRIES + arrangements.ENTRIES
ENTRIES += complexes.ENTRIES + fourier.ENTRIES
BRIEF, ENTRIES = ([x for x in ENTRIES if x.brief is brief] for brief in (True, False))
STEP, GRADIENT_TOLERANCE = 1e-6, 1e-7  # central differences lose about a third of the digits


def each(entries):
    return pytest.mark.parametrize("entry", entries, ids=lambda entry: entry.name)


def differentiable(entry):
    return [
        call
        for call in entry.samples
        if any(map(is_float, call.arrays)) and is_float(entry.expected(call)[0])
    ]


def together(calls, apply, symbolic=False):
    """All the calls in one Program, which takes one compile."""

    def function(*tensors):
        supply = iter(tensors)
        return [x for call in calls for x in apply(call, [next(supply) for _ in call.arrays])]

    return Built(function, [x for call in calls for x in call.arrays], symbolic)


def assert_all_close(actual, expected, tolerance=None):
    for got, wanted in zip(actual, expected, strict=True):
        assert_close(got, wanted, tolerance)


def test_every_function_has_an_entry():
    load_all()
    homes = "oarlock._ops."  # the optimizers' updates write in place, and have tests of their own
    ours = {name for name, x in TABLE.items() if x.__self__.body.__module__.startswith(homes)}
    ours -= {"reshape_as", "flat_positions", "put_back", "revalued", "accumulate", "copied"}
    ours -= {"array_write", "array_read", "array_length", "array_join"}  # in test_control_flow.py
    ours -= {"fill_diagonal"}  # test_aliasing.py has these, which only writes reach
    ours -= {"positions_of_parts", "put_parts_back"}  # and test_complex.py these
    ours -= {"limit_rows", "rows_and_values", "spread_rows"}  # test_embeddings.py has these
    ours -= {"poisson", "standard_gamma", "binomial"}  # test_random.py checks their distributions
    assert ours == {entry.name for entry in ENTRIES + BRIEF}


@each(ENTRIES)
def test_dygraph(entry, device):
    for call in [*entry.samples, *entry.edges]:
        results = run_eager(lambda *x, call=call: call.apply(entry.function, x), call.arrays)
        assert_all_close(results, entry.expected(call))


@each(ENTRIES)
@pytest.mark.parametrize(  # on the GPU, `test_dygraph` stands in for symbolic sizes
    ("symbolic", "device"), [(False, "cpu"), (True, "cpu"), (False, "gpu")], indirect=["device"]
)
def test_static(entry, symbolic, device):
    calls = [call for call in [*entry.samples, *entry.edges] if not (symbolic and call.fixed)]
    built = together(calls, lambda call, x: call.apply(entry.function, x), symbolic)
    expected = [x for call in calls for x in entry.expected(call)]
    for declared, array in zip(built.fetches, expected, strict=True):
        assert declared.dtype.storage == array.dtype
        assert all(
            size in (-1, real) for size, real in zip(declared.shape, array.shape, strict=True)
        )
    assert_all_close(built.run(), expected)
    if not symbolic:
        assert_all_close(built.interpret(), expected)


@each([x for x in ENTRIES if x.samples and any(map(is_float, x.samples[0].arrays))])
@pytest.mark.thorough(device="gpu")
def test_narrower_floats(entry, device):
    calls = [entry.samples[0].in_dtype(label) for label in ("float32", "float16", "bfloat16")]
    built = together(calls, lambda call, x: call.apply(entry.function, x))
    assert_all_close(built.run(), [x for call in calls for x in entry.expected(call)])


def cotangents(entry, call):
    return [uniform(0.5, 1.5 + k, *x.shape) for k, x in enumerate(entry.expected(call))]


def finite_differences(entry, call):
    weights = cotangents(entry, call)

    def loss(position, index, step):
        arrays = [x.copy() for x in call.arrays]
        arrays[position][index] += step
        return [x * w for x, w in zip(entry.exact(call, arrays), weights, strict=True)]

    def slope(*place):
        changes = zip(loss(*place, STEP), loss(*place, -STEP), strict=True)
        return sum((after - before).sum() for after, before in changes) / (2 * STEP)

    return [
        np.reshape([slope(position, index) for index in np.ndindex(x.shape)], x.shape)
        for position, x in enumerate(call.arrays)
        if is_float(x)
    ]


def gradients(entry, call, tensors):
    """In either mode. What the result does not depend on gets zeros."""
    inputs = [x for x in tensors if x.dtype is paddle.float64]
    results = call.apply(entry.function, tensors)
    seeds = list(map(paddle.to_tensor, cotangents(entry, call)))
    if all(x.stop_gradient for x in results):
        found = [None] * len(inputs)
    elif paddle.in_dynamic_mode():
        found = paddle.grad(results, inputs, seeds, allow_unused=True)
    else:
        found = paddle.static.gradients(results, inputs, seeds)
    return [paddle.zeros_like(x) if g is None else g for x, g in zip(inputs, found, strict=True)]


def assert_gradients_close(actual, expected):
    for got, wanted in zip(actual, expected, strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        np.testing.assert_allclose(got, wanted, GRADIENT_TOLERANCE, GRADIENT_TOLERANCE)


@each([entry for entry in ENTRIES if differentiable(entry)])
@pytest.mark.thorough(device="gpu")
def test_gradients(entry, device):
    calls = differentiable(entry)
    expected = [finite_differences(entry, call) for call in calls]
    taped = run_eager(lambda *x: gradients(entry, calls[0], x), calls[0].arrays)
    assert_gradients_close(taped, expected[0])
    symbolic = not any(call.fixed for call in calls)
    built = together(calls, lambda call, x: gradients(entry, call, x), symbolic)
    assert_gradients_close(built.run(), [x for group in expected for x in group])


@each([entry for entry in ENTRIES if differentiable(entry)])
def test_second_gradients(entry, rng):
    """They predict how the first move along a random direction. Nothing is compiled."""
    call = differentiable(entry)[0]
    moves = {k: rng.normal(size=x.shape) for k, x in enumerate(call.arrays) if is_float(x)}

    def both(*tensors):
        first, inputs = gradients(entry, call, tensors), [tensors[k] for k in moves]
        terms = zip(first, map(paddle.to_tensor, moves.values()), inputs, strict=True)
        along = sum((gradient * move + 0 * x).sum() for gradient, move, x in terms)
        return [*first, *paddle.static.gradients(along, inputs)]

    built, count = Built(both, call.arrays), len(moves)
    run = built.interpreter()

    def at(step):
        built.feed |= {f"x{k}": np.array(call.arrays[k] + step * x) for k, x in moves.items()}
        return run(built.plan()[1])

    pairs = zip(at(STEP)[:count], at(-STEP)[:count], strict=True)
    assert_gradients_close(at(0)[count:], [(a - b) / (2 * STEP) for a, b in pairs])


@each([entry for entry in ENTRIES if entry.bad])
def test_bad_calls_name_the_line(entry, device):
    for kind, pattern, call in entry.bad:

        def function(*tensors, call=call):
            return call.apply(entry.function, tensors)

        message = rf"(spec|layout|indexed|many_classes|partial_attention)\.py:\d+: \w+: .*{pattern}"
        with pytest.raises(kind, match=message):
            run_eager(function, call.arrays)
        with pytest.raises(kind, match=message):
            Built(function, call.arrays).run()


@each(BRIEF)
def test_briefly(entry):
    """Values and gradients in one Program with -1 sizes, and errors, all on the CPU."""
    calls, smooth = [*entry.samples, *entry.edges], differentiable(entry)

    def apply(call, tensors):
        found = gradients(entry, call, tensors) if call in smooth else []
        return call.apply(entry.function, tensors) + found

    results = iter(together(calls, apply, symbolic=True).run())
    for call in calls:
        values = entry.expected(call)
        slopes = finite_differences(entry, call) if call in smooth else []
        assert_all_close([next(results) for _ in values], values)
        assert_gradients_close([next(results) for _ in slopes], slopes)
    test_bad_calls_name_the_line(entry, "cpu")


def wants_a_tensor_first(entry):
    operation = getattr(entry.function, "_operation", None)
    return operation and next(iter(operation.kinds.values())) in ("Tensor", "Tensors", "Operand")


@each(list(filter(wants_a_tensor_first, ENTRIES)))
def test_an_array_is_not_a_tensor(entry):
    call, *_ = *entry.samples, *entry.edges
    with pytest.raises(ValueError, match="must be a Tensor, but is ndarray"):
        call.apply(entry.function, call.arrays)
    paddle.enable_static()
    with pytest.raises(TypeError, match="must be a Tensor, but is ndarray"):
        call.apply(entry.function, call.arrays)
