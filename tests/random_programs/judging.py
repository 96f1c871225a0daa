"""Runs a program on every target, with each optional pass off, and between guard pages."""

import math
from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

import numpy as np
from helpers import EVERYWHERE, TARGETS, against_guard_page
from xdsl.context import Context

from oarlock._core.operations import TABLE
from oarlock._core.places import as_gpu
from oarlock.compiler import cache, pipeline
from oarlock.dialects.errors import RuleError
from oarlock.dialects.prim.program import programs
from oarlock.runtime import buffers, executable
from oarlock.runtime.gpu.arrays import moved
from oarlock.runtime.gpu.executable import GpuExecutable
from random_programs.oracle import Oracle


class Invalid(Exception):
    """The program itself is at fault, as when its data fails a check."""


class Wrong(AssertionError):
    pass


def check(script, targets=EVERYWHERE, with_passes_off=True):
    """Returns the names of the ops that it has met. Of the CPUs, one has its passes turned off."""
    try:
        plan, arguments = script.built().plan()
        module = plan.record(arguments)
        *first, simplify = pipeline.tensor_passes(TABLE)
        first[0].apply(Context(), module)
    except (ValueError, IndexError, TypeError, NotImplementedError) as error:
        raise Invalid(error) from error
    for step in first[1:]:
        step.apply(Context(), module)
    try:
        oracle = Oracle(programs(module)[0], arguments)
    except RuleError as error:
        raise Invalid(error) from error
    simplify.apply(Context(), module)
    thorough = ["gpu", list(TARGETS)[script.seed % len(TARGETS)]] if with_passes_off else []
    for name in targets:
        gpu = as_gpu("gpu", "check") if name == "gpu" else None
        target = cache.target_of(gpu) if gpu else TARGETS[name]
        passes = pipeline.passes_for(target, TABLE)[len(first) + 1 :]
        for left_out, lowered in _lowerings(module.clone(), passes, name in thorough):
            with _blamed(name + (f" without {left_out}" if left_out else "")):
                artifact = pipeline.compile_module(lowered, TABLE, target, passes=[])
                results = _run(artifact, arguments, gpu, at_end=not left_out)
                if complaint := oracle.complaint(results):
                    raise Wrong(complaint)
    return {op.name for op in module.walk()}


@contextmanager
def _blamed(setting):
    try:
        yield
    except Exception as error:
        error.add_note(f"on {setting}")
        raise


def _lowerings(module, passes, with_passes_off):
    """The module after all the passes, and without each optional one that has changed it."""
    shortened = []
    for position, step in enumerate(passes):
        is_tried = with_passes_off and step.name in pipeline.OPTIONAL
        before, ops = (module.clone(), list(module.walk())) if is_tried else (None, None)
        step.apply(Context(), module)
        if is_tried and ops != list(module.walk()):
            shortened.append((step.name, before, passes[position + 1 :]))
    yield None, module
    for name, before, rest in shortened:
        for step in rest:
            step.apply(Context(), before)
        yield name, before


def _run(artifact, arguments, gpu, at_end):
    symbols = artifact.signature.bind(arguments)
    if gpu:  # the emulator checks every access
        results = GpuExecutable(artifact, gpu).bind(symbols).run([moved(x, gpu) for x in arguments])
        return list(map(np.asarray, results))

    def poisoned(shape, dtype):
        memory = np.full(math.prod(shape) * dtype.itemsize, 0xFF, np.uint8)
        return against_guard_page(memory.view(dtype).reshape(shape), at_end)

    def aligned(shape, dtype):
        return poisoned((-(-shape[0] // buffers.ALIGNMENT) * buffers.ALIGNMENT,), dtype)

    guarded = SimpleNamespace(empty=aligned, workspaces=SimpleNamespace(empty=aligned))
    patch = {"buffers": guarded, "LEAST_POOLED": 0, "_allocator": lambda *_: poisoned}
    with mock.patch.multiple(executable, **patch):
        binding = executable.Executable(artifact).bind(symbols)
        results = binding.run([against_guard_page(x, at_end) for x in arguments])
        binding.pool = binding.pool.narrowed(1)
        alone = binding.run([against_guard_page(x, not at_end) for x in arguments])
    if [x.tobytes() for x in results] != [x.tobytes() for x in alone]:
        raise Wrong("one thread gives other bits than several")
    return results
