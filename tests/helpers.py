"""Ways to run a function of tensors, and the one table of tolerances."""

from __future__ import annotations

import ctypes
import dataclasses
import mmap
import os
import subprocess
import sys
from contextlib import contextmanager
from unittest import mock

import numpy as np
from xdsl.context import Context

import oarlock as paddle
from oarlock._core.operations import TABLE, operation
from oarlock._core.places import on_device
from oarlock._core.state import process
from oarlock._ops.kinds import Tensor
from oarlock._static.executor import plan_for
from oarlock.compiler import cache, pipeline
from oarlock.compiler.cpu import target
from oarlock.compiler.cpu.machine import Machine
from oarlock.compiler.interpreter import interpret
from oarlock.dialects.dtypes import decode
from oarlock.dialects.prim.program import programs
from oarlock.runtime import buffers

# Relative to an element's size plus the median size. bfloat16 travels as uint16.
TOLERANCES = {"float64": 1e-12, "float32": 2e-5, "float16": 2e-3, "uint16": 2e-2}


def assert_close(actual, expected, tolerance=None):
    """The same dtype and shape, the same integers, NaNs and infinities, and close floats."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if actual.dtype.kind == "c":
        return assert_close(*(np.stack([x.real, x.imag]) for x in (actual, expected)), tolerance)
    if actual.dtype.name not in TOLERANCES:
        return np.testing.assert_array_equal(actual, expected)
    tolerance = tolerance or TOLERANCES[actual.dtype.name]
    actual, expected = (decode(x).astype(np.float64) for x in (actual, expected))
    finite = abs(expected[np.isfinite(expected)])
    typical = np.median(finite) if finite.size else 0
    return np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * typical)


@operation()
def wavy(x: Tensor):
    """Smooth, bounded and not linear, as a sine is, at a fraction of its time to compile."""
    return x / (x * x + 1)


def listed(results):
    return list(results) if isinstance(results, list | tuple) else [results]


class Built:
    """`function` recorded in a Program of its own. With `symbolic`, every size is declared -1."""

    def __init__(self, function, arrays, symbolic=False):
        self.program = paddle.static.Program()
        self.feed = {f"x{k}": array for k, array in enumerate(arrays)}
        was_dynamic = paddle.in_dynamic_mode()
        paddle.enable_static()
        try:
            with paddle.static.program_guard(self.program, paddle.static.Program()):
                inputs = [
                    paddle.static.data(name, [-1] * x.ndim if symbolic else x.shape, x.dtype)
                    for name, x in self.feed.items()
                ]
                for x in inputs:
                    x.stop_gradient = False
                self.fetches = listed(function(*inputs))
        finally:
            if was_dynamic:
                paddle.disable_static()

    def run(self, *arrays):
        feed = dict(zip(self.feed, arrays, strict=True)) if arrays else self.feed
        return paddle.static.Executor().run(self.program, feed, self.fetches)

    def plan(self):
        plan = plan_for(self.program, self.fetches)
        return plan, [np.array(x) for x in plan.gather(self.feed, paddle.static.global_scope())]

    def interpreter(self):
        """A function of the plan's arguments, for those of the same shapes."""
        plan, arguments = self.plan()
        module = plan.record(arguments)
        for step in pipeline.tensor_passes(TABLE):
            step.apply(Context(), module)
        return lambda given: interpret(programs(module)[0], given)

    def interpret(self):
        return self.interpreter()(self.plan()[1])

    def binding(self):
        plan, arguments = self.plan()
        return plan.on(process.gpu).variants.bind(arguments)

    def kernels(self):
        return self.binding().signature.launches

    def stages(self):
        return paddle.ir_stages(self.program, self.feed, self.fetches)


def run_eager(function, arrays):
    tensors = [paddle.to_tensor(array, stop_gradient=False) for array in arrays]
    return [result.numpy() for result in listed(function(*tensors))]


def assert_matches_interpreter(function, arrays, symbolic=False, tolerance=None):
    built = Built(function, arrays, symbolic)
    results = built.run()
    for actual, expected in zip(results, built.interpret(), strict=True):
        assert_close(actual, expected, tolerance)
    return results


def python(code, **environment):
    command, environment = [sys.executable, "-c", code], os.environ | environment
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


_mprotect = ctypes.CDLL(None).mprotect


def against_guard_page(array, at_end):
    """A copy with unreadable memory right after it, or right before it."""
    page = mmap.PAGESIZE
    pages = -(-array.nbytes // page)
    memory = np.frombuffer(mmap.mmap(-1, (pages + 2) * page), "uint8")
    for guard in (0, (pages + 1) * page):
        assert _mprotect(ctypes.c_void_p(buffers.address(memory) + guard), page, 0) == 0
    start = (pages + 1) * page - array.nbytes if at_end else page
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


@contextmanager
def compiles():
    """Yields a function that counts the compiles so far."""
    before = cache.statistics["compiled"]
    yield lambda: cache.statistics["compiled"] - before


def _variants_of_host():
    host = target.host()
    widths = {
        f"{8 * size}-bit": dataclasses.replace(host, machine=Machine(size, registers))
        for size, registers in ((16, 16), (32, 16), (64, 32))
    }
    if host.has_masked_moves:  # else a newer host would never run what AVX2 alone compiles to
        widths["256-bit"] = target.Target.of(host.triple, "x86-64-v3", "+avx2,+f16c")
    baseline = "x86-64" if host.is_x86 else "generic"
    return widths | {"baseline": target.Target.of(host.triple, baseline, "")}


# Every vector width runs on any host, as LLVM splits wide vectors. The baseline has no FMA on x86.
TARGETS = _variants_of_host()
EVERYWHERE = [*TARGETS, "gpu"]


def targeting(name):
    """Programs that are first run inside are compiled for that target."""
    if name == "gpu":
        return on_device("gpu", "targeting")
    return mock.patch.object(target, "host", lambda: TARGETS[name])
