"""However long a program is, no LLVM function for it is, and it computes the same."""

import re

import numpy as np
import pytest
from helpers import Built, assert_close

import oarlock as paddle
from oarlock.compiler.cpu import emit_program, frames


def functions(built):
    code = "".join(text for name, text in built.stages().items() if name.endswith(".ll"))
    return re.findall(r"^define .*?^}", code, re.MULTILINE | re.DOTALL)


@pytest.fixture
def in_small_functions(monkeypatch):
    monkeypatch.setattr(emit_program, "_MOST_LINES", 1)
    monkeypatch.setattr(frames, "_MOST_SYMBOLS", 1)


def test_many_feeds_with_sizes_of_their_own(rng):
    arrays = [rng.random(2 + k, np.float32) for k in range(400)]
    built = Built(lambda *parts: paddle.concat(parts).sum(), arrays, symbolic=True)
    assert_close(built.run()[0], np.concatenate(arrays).sum())
    lengths = [text.count("\n") for text in functions(built)]
    assert max(lengths) < 1.2 * emit_program._MOST_LINES < sum(lengths) / 2
    assert max(text.count("load i64") for text in functions(built) if "%task" in text) < 100


def test_a_loop_whose_sizes_change_and_that_calls_the_host(in_small_functions):
    def function(x, m):
        def turn(y, m):
            return paddle.concat([y, y[y > 1] + 1, x]), 2 * paddle.linalg.inv(m)

        return paddle.static.nn.while_loop(lambda y, m: y.sum() < 60, turn, [x * 1, m * 1])

    y = x = np.arange(3, dtype="float32")
    m = np.diag([1, 4]).astype("float32")
    built = Built(function, [x, m], symbolic=True)
    while y.sum() < 60:
        y, m = np.concatenate([y, y[y > 1] + 1, x]), 2 * np.linalg.inv(m)
    for actual, wanted in zip(built.run(), [y, m], strict=True):
        assert_close(actual, wanted)
    assert {"part", "size"} <= set(re.findall(r"@entry\.([a-z]+)", "".join(functions(built))))


def test_a_failed_check_in_a_part_ends_an_endless_loop(in_small_functions):
    def function(x):
        def turn(k, y):
            return k + 1, y + x.index_select(k)

        start = [paddle.zeros([1], "int64"), paddle.zeros([1])]
        return paddle.static.nn.while_loop(lambda k, y: k >= 0, turn, start)

    with pytest.raises((IndexError, ValueError), match="index_select.*5"):
        Built(function, [np.ones(5, "float32")]).run()
