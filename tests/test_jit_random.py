"""Random views, writes and control flow agree in eager mode, compiled, and in the interpreter.

`OARLOCK_TEST_SEEDS=300` runs more of them.
"""

import os
import random
import runpy
import warnings
from contextlib import suppress

import numpy as np
import pytest
from helpers import Built, assert_close

import oarlock as paddle

# M and V stand for any matrix or vector, K for an index, and C for a condition.
MAKES = [
    "M = M * 0.5", "M = M.clone() * M.clone() * 0.25", "M = M + V", "V = V * 0.5 + M.sum(0)",
    "V = V.clone() * V.clone() * 0.25",
]  # fmt: skip
VIEWS = [
    "M = M", "V = V", "M = M.T", "M = M.reshape([4]).reshape([2, 2])", "V = M[K]", "V = M[:, K]",
    "V = M.diagonal()", "V = V.detach()", "V = M.reshape([4])[1:3]",
]  # fmt: skip
WRITES = [
    "M[K] = V", "V[K] = 0.5", "M[K][K] = V.sum()", "M[:, K] += V", "V.scale_(0.5)", "M.add_(M)",
    "M.T[K] = V * 2",
]  # fmt: skip
CONDITIONS = [
    "M.sum() > 0",
    "V[K] < 0.1",
    "V.sum() > 0 and M[K, K] < 1",
    "not V[0] > 0 or V[1] > 1",
]
VARIABLES = "m0, m1, v0, v1"
COUNT, ONCE_FAILED = int(os.environ.get("OARLOCK_TEST_SEEDS", 5)), [29]


def source(seed):
    pick = random.Random(seed).choice

    def filled(text, indices):
        options = {"M": ["m0", "m1"], "V": ["v0", "v1"], "K": indices}
        text = text.replace("C", pick(CONDITIONS))
        return "".join(pick(options[x]) if x in options else x for x in text)

    def block(count, depth, indices, in_loop):
        for _ in range(count):
            kind = pick([MAKES, MAKES, VIEWS, WRITES, WRITES, *["if", "loop"] * (depth < 2)])
            if kind == "if":
                yield filled("if C:", indices)
                yield from inner(depth, indices, in_loop)
                if (end := pick(["", "else", "else", "return", "break", "continue"])) == "else":
                    yield "else:"
                    yield from inner(depth, indices, in_loop)
                elif end == "return" or (end and in_loop):
                    yield f"    return {VARIABLES}" if end == "return" else f"    {end}"
            elif kind == "loop" and pick([True, False]):
                yield filled(f"for k{depth} in range((V > 0).sum()):", indices)
                yield from inner(depth, [*indices, f"k{depth}"], True)
            elif kind == "loop":
                yield f"n{depth} = 0"
                yield filled(f"while (C) and n{depth} < 3:", indices)
                yield f"    n{depth} += 1"
                yield from inner(depth, indices, True)
            else:
                yield filled(pick(kind), indices)

    def inner(depth, indices, in_loop):
        return (f"    {line}" for line in block(pick([1, 2, 3]), depth + 1, indices, in_loop))

    lines = [f"def f({VARIABLES}):", *block(5, 0, ["0", "1"], False), f"return {VARIABLES}"]
    return "\n    ".join(lines) + "\n"


def weighted(tensors):
    return sum((x * x.detach() * (k + 1)).sum() for k, x in enumerate(tensors))


def run(function, arrays):
    """The results and arguments afterwards, the gradients, and what later writes do to them."""
    leaves = [paddle.to_tensor(x, stop_gradient=False) for x in arrays]
    arguments = [x.clone() for x in leaves]
    tensors = [*function(*arguments), *arguments]
    gradients = paddle.grad(weighted(tensors), leaves, allow_unused=True)
    found = [x.numpy() for x in tensors]
    found += [0 * x if g is None else g.numpy() for x, g in zip(arrays, gradients, strict=True)]
    for k, x in enumerate(tensors):
        x[k % 2] = k
    return found, [x.numpy() for x in tensors]


def interpreted(function, arrays):
    def whole(*leaves):
        arguments = [x.clone() for x in leaves]
        tensors = [*paddle.jit.to_static(function)(*arguments), *arguments]
        total = weighted(tensors) + 0 * sum(x.sum() for x in leaves)
        return [*tensors, *paddle.static.gradients(total, leaves)]

    return Built(whole, arrays).interpret()


@pytest.mark.parametrize("seed", sorted({*range(COUNT), *ONCE_FAILED}))
def test_random_functions_agree(seed, tmp_path):
    (tmp_path / "f.py").write_text(text := source(seed))
    print(text)
    function, rng = runpy.run_path(tmp_path / "f.py")["f"], np.random.default_rng(seed)
    compiled = paddle.jit.to_static(function)
    for turn in range(3):
        arrays = [rng.normal(size=shape) for shape in ([2, 2], [2, 2], [2], [2])]
        wanted, later = run(function, arrays)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*to_static: .* (writes to|passes on) a")
            found = [sum(run(compiled, arrays), [])]
        # A Program refuses what depends on whether two variables share their memory.
        with suppress(NotImplementedError):
            found += [] if turn else [interpreted(function, arrays)]
        for results in found:
            for got, expected in zip(results, wanted + later, strict=False):
                assert_close(got, expected, 1e-9)
