"""Runs a program at every vector width and on the GPU, with each optional pass off."""

import math
from contextlib import contextmanager, suppress
from functools import cached_property
from random import Random
from types import SimpleNamespace
from unittest import mock

import numpy as np
from helpers import TARGETS, against_guard_page
from xdsl.context import Context

from oarlock._core.operations import TABLE
from oarlock._core.places import as_gpu
from oarlock.compiler import cache, pipeline
from oarlock.dialects.errors import RuleError
from oarlock.dialects.prim.program import programs
from oarlock.runtime import buffers, executable
from oarlock.runtime.artifact import FailedCheck
from oarlock.runtime.gpu.arrays import moved
from oarlock.runtime.gpu.executable import GpuExecutable
from random_programs.oracle import Oracle


class Invalid(Exception):
    """The program itself is at fault, as when its data fails a check."""


class Misfit(Invalid):
    """A call does not take its operands."""


class Wrong(AssertionError):
    pass


def trials(seed):
    """By target, the passes to turn off there. Each optional pass is off on one that has it."""
    random = Random(seed)
    off = {
        name: [] for name in (random.choice(["baseline", "128-bit"]), "256-bit", "512-bit", "gpu")
    }
    passes = {name: [x.name for x in pipeline.passes_for(_target(name), TABLE)] for name in off}
    for optional in sorted(pipeline.OPTIONAL):
        off[random.choice([name for name in off if optional in passes[name]])].append(optional)
    return off


def _target(name):
    return cache.target_of(as_gpu("gpu", "check")) if name == "gpu" else TARGETS[name]


class _Case:
    """A script and its feeds. Tracing raises `Invalid`, and waits until it is needed."""

    def __init__(self, script):
        with _as_misfit():
            self.plan, self.arguments = script.built().plan()

    @cached_property
    def module(self):
        """As it is before `simplify`."""
        expand, *others, _ = pipeline.tensor_passes(TABLE)
        with _as_misfit():
            module = self.plan.record(self.arguments)
            expand.apply(Context(), module)
        for step in others:
            step.apply(Context(), module)
        return module

    @cached_property
    def oracle(self):
        (program,) = programs(self.module)
        try:
            return Oracle(program, self.arguments)
        except RuleError as error:
            raise Invalid(error) from error

    def judge(self, artifact, gpu, at_end):
        oracle = self.oracle
        if complaint := oracle.complaint(_run(artifact, self.arguments, gpu, at_end)):
            raise Wrong(complaint)

    def judge_if_taken(self, artifact, gpu, at_end):
        """For code that was compiled for other sizes, and whose guards may let these pass."""
        if artifact.signature.bind(self.arguments) is None:
            return
        try:
            self.judge(artifact, gpu, at_end)
        except Misfit as misfit:
            with suppress(FailedCheck):
                _run(artifact, self.arguments, gpu, at_end)
                raise Wrong("it takes sizes that a new trace refuses") from misfit
        except Invalid:
            pass


@contextmanager
def _as_misfit():
    try:
        yield
    except (ValueError, IndexError, TypeError, NotImplementedError) as error:
        raise Misfit(error) from error


def check(script, trials):
    """Returns the names of the ops that it has met."""
    case, resized = _Case(script), script.resized()
    other = _Case(resized) if resized != script else None
    _ = case.oracle  # it takes its copy of the program before `simplify`
    *first, simplify = pipeline.tensor_passes(TABLE)
    simplify.apply(Context(), module := case.module)
    for name, turned_off in trials.items():
        gpu, target = as_gpu("gpu", "check") if name == "gpu" else None, _target(name)
        passes = pipeline.passes_for(target, TABLE)[len(first) + 1 :]
        for left_out, lowered in _lowerings(module.clone(), passes, turned_off):
            with _blamed(name + (f" without {left_out}" if left_out else "")):
                artifact = pipeline.compile_module(lowered, TABLE, target, passes=[])
                case.judge(artifact, gpu, at_end=not left_out)
            if other and not left_out:
                with _blamed(f"{name}, when next fed {[x.shape for x in other.arguments]}"):
                    other.judge_if_taken(artifact, gpu, at_end=True)
    return {op.name for op in module.walk()}


@contextmanager
def _blamed(setting):
    try:
        yield
    except Exception as error:
        error.add_note(f"on {setting}")
        raise


def _contents(module):
    return [(op, *op.operands, *op.result_types, *op.attributes.items()) for op in module.walk()]


def _lowerings(module, passes, turned_off):
    """The module after all the passes, and without each of `turned_off` that has changed it."""
    shortened = []
    for position, step in enumerate(passes):
        is_tried = step.name in turned_off
        before, contents = (module.clone(), _contents(module)) if is_tried else (None, None)
        step.apply(Context(), module)
        if is_tried and contents != _contents(module):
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
