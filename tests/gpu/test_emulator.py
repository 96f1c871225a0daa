"""The emulator has to catch what would be a fault or a race on hardware."""

import dataclasses
import re
import threading

import numpy as np
import pytest
from helpers import Built, assert_close

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock._core.operations import TABLE
from oarlock.compiler.gpu.target import SM_80
from oarlock.compiler.pipeline import compile_module
from oarlock.runtime.gpu.arrays import DeviceArray
from oarlock.runtime.gpu.devices import Device
from oarlock.runtime.gpu.driver import GpuError
from oarlock.runtime.gpu.emulator.driver import Emulator
from oarlock.runtime.gpu.executable import GpuExecutable
from oarlock.runtime.linking import LLVM_LOCK

X = np.random.default_rng(0).normal(size=(40, 1000)).astype("float32")


def run_edited(function, pattern, replacement, occurrence=0):
    """Runs the function on `X`, with one match in its PTX replaced."""
    plan, arguments = Built(function, [X]).plan()
    artifact = compile_module(plan.record(arguments), TABLE, SM_80)
    code = artifact.code.decode()
    match = list(re.finditer(pattern, code))[occurrence]
    code = code[: match.start()] + match.expand(replacement) + code[match.end() :]
    artifact = dataclasses.replace(artifact, code=code.encode())
    executable = GpuExecutable(artifact, Device(0, Emulator()))
    return np.asarray(executable.bind({}).run(arguments)[0])


def double(x):
    return x * 2


def test_an_edit_that_changes_nothing_passes():
    assert_close(run_edited(paddle.t, r"bar\.sync\s+0;", r"\g<0> \g<0>"), X.T)


@pytest.mark.parametrize(
    ("function", "occurrence"),
    [(paddle.t, 0), (F.softmax, 0), (F.softmax, 1), (lambda x: x @ x.T, 0), (lambda x: x @ x.T, 1)],
)
def test_a_removed_barrier_is_caught(function, occurrence):
    with pytest.raises(GpuError, match="a race"):
        run_edited(function, r"bar\.sync\s+0;", "", occurrence)


STORE = r"(st\.global\S+\s+\[%\w+)\]"


@pytest.mark.parametrize(
    ("pattern", "replacement", "complaint"),
    [
        (STORE, r"\1+16]", r"out of bounds.*st\.global.*at byte 160000 of the 160000"),
        (STORE, r"\1+-16]", r"out of bounds: block 0, thread 0.*at byte -16 "),
        (STORE, r"\1+4]", "not aligned"),
        (r"kernel0_param_1\]", "kernel0_param_0]", "does not allow"),
        (r"st\.global", r"bar.sync 0; \g<0>", "should meet"),
        (r"(add|mul)\.rn\.f32", r"\1.rz.f32", r"does not know the instruction \w+\.rz"),
    ],
)
def test_faults_are_named(pattern, replacement, complaint):
    with pytest.raises(GpuError, match=complaint):
        run_edited(double, pattern, replacement)


def test_what_is_never_stored_is_poison():
    assert np.isnan(run_edited(double, r"st\.global[^;]*;", "")).all()
    with pytest.raises(GpuError, match="never written"):
        run_edited(paddle.t, r"st\.shared[^;]*;", "")


def test_memory_that_is_used_again_is_poisoned_again():
    device = Device(0, Emulator())
    first = DeviceArray(device, (9,), X.dtype)
    with device as driver:
        driver.clear(address := first.address, first.nbytes)
    del first
    second = DeviceArray(device, (9,), X.dtype)
    assert second.address == address and np.isnan(np.asarray(second)).all()


def test_a_launch_that_compiles_does_not_deadlock_with_a_compile_that_loads():
    device, entered = Device(0, Emulator()), threading.Event()

    def launch():
        with device:
            entered.set()
            with LLVM_LOCK:
                pass

    launching = threading.Thread(target=launch)
    with LLVM_LOCK:
        launching.start()
        assert not entered.wait(0.05)  # it would keep the device while it waits for LLVM
        device.synchronize()
    launching.join()
    assert entered.is_set()


def test_arithmetic_gives_the_nan_of_a_gpu():
    """Code that reads a NaN's bits would pass with the host's, which has other ones."""
    result = run_edited(lambda x: paddle.sqrt(-abs(x) - 1), "ret;", "ret;")
    assert (result.view("uint32") == 0x7FFFFFFF).all()
