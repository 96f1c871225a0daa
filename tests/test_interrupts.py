"""Ctrl-C in native code."""

import signal
import threading
from unittest import mock

import numpy as np
import pytest
from helpers import Built, python

import oarlock as paddle
from oarlock.runtime import machines


def press_ctrl_c():
    signal.raise_signal(signal.SIGINT)  # on this thread, as the system may choose any


def counting(step):
    start = paddle.zeros_like(step)
    return paddle.static.nn.while_loop(lambda k: k < 9, lambda k: k + step, [start])


def test_it_ends_an_endless_loop(device):
    built = Built(counting, [np.array(2)])
    assert built.run() == [10]
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, press_ctrl_c).start()
        built.run(np.array(0))
    assert built.run() == [10]


def test_a_handler_that_returns_lets_the_loop_go_on():
    built, seen = Built(counting, [np.array(2)]), []
    built.run()

    def handler(*_):
        seen.append(built.run(np.array(4)))
        if len(seen) == 2:
            raise TimeoutError
        threading.Timer(0.01, press_ctrl_c).start()

    old = signal.signal(signal.SIGINT, handler)
    try:
        with pytest.raises(TimeoutError):
            threading.Timer(0.05, press_ctrl_c).start()
            built.run(np.array(0))
    finally:
        signal.signal(signal.SIGINT, old)
    assert seen == [[12], [12]]


def test_it_does_not_wait_for_llvm():
    released, finished = threading.Event(), threading.Event()

    def slow(*_):
        press_ctrl_c()
        released.wait(60)
        finished.set()

    with mock.patch.object(machines, "_emitted", slow), pytest.raises(KeyboardInterrupt):
        machines.object_code(" " * 10**6, machines.host_machine())
    assert not finished.is_set()
    released.set()


def test_an_import_that_is_cut_short_can_be_repeated():
    code = """
import itertools, sys, oarlock as paddle
made = itertools.count()
def interrupt(frame, *_):
    if frame.f_code.co_qualname == "Operation.__init__" and next(made) == 100:
        raise KeyboardInterrupt
sys.settrace(interrupt)
try:
    paddle.ones
except KeyboardInterrupt:
    print(paddle.ones([2]).sum().item())
"""
    assert python(code) == ["2.0"]
