"""The entry function of a long program, and its long formulas, are cut into several functions."""

import re
import signal
import threading

import numpy as np
import pytest
from helpers import Built, assert_close

import oarlock as paddle
from oarlock.compiler import dumps
from oarlock.compiler.cpu import emit_program, frames


def functions(built):
    code = "".join(text for name, text in built.stages().items() if name.endswith(".ll"))
    return re.findall(r"^define .*?^}", code, re.MULTILINE | re.DOTALL)


def kinds_of_helper(built):
    return set(re.findall(r"@([a-z]+)\d+\.oarlock_entry", "".join(functions(built))))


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
    assert kinds_of_helper(built) == {"part", "size"}


def test_a_failed_check_in_a_part_ends_the_loop(in_small_functions):
    def function(x):
        def turn(k, y):  # had the run gone on, the host call would have cleared the failure
            return k + 1, paddle.linalg.inv(y + x.index_select(k))

        start = [paddle.zeros([1], "int64"), paddle.ones([1, 1])]
        return paddle.static.nn.while_loop(lambda k, y: k < 6, turn, start)

    built = Built(function, [np.ones(5, "float32")])
    assert "part" in kinds_of_helper(built)
    with pytest.raises((IndexError, ValueError), match="index_select.*5"):
        built.run()


def test_ctrl_c_ends_a_loop_in_a_part(in_small_functions):
    def function(step):
        return paddle.static.nn.while_loop(lambda k: k < 7, lambda k: k + step, [step * 0])

    built = Built(function, [np.array(2)])
    assert "part" in kinds_of_helper(built) and built.run() == [8]
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
        built.run(np.array(0))


def test_the_explorer_gives_a_helper_to_the_function_that_it_serves(
    in_small_functions, monkeypatch
):
    monkeypatch.setattr(dumps, "explored", [])
    arrays = [np.ones(count, "float32") for count in (2, 3)]
    Built(lambda *parts: paddle.concat(parts).cumsum(), arrays, symbolic=True).run()
    for stage in dumps.explored[0].stages[-2:]:
        starts = (re.match(r"(?:define .*@)?(?:size|part)\d+\.(\w+)", x.text) for x in stage.rows)
        owners = {
            start[1]: row.kernel for start, row in zip(starts, stage.rows, strict=True) if start
        }
        assert owners.pop("oarlock_entry") == ""
        assert owners and list(owners) == list(owners.values())
