"""Judges a program at every vector width and on the GPU, and with each optional pass off."""

from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from random import Random
from unittest import mock

from helpers import TARGETS
from xdsl.context import Context

from oarlock._core.operations import TABLE
from oarlock._core.places import as_gpu
from oarlock.compiler import cache, pipeline
from oarlock.compiler.cpu import emit_program, frames, thread
from oarlock.dialects.errors import RuleError
from oarlock.dialects.prim.program import programs
from oarlock.runtime.artifact import FailedCheck
from random_programs.guarding import movable_temporaries
from random_programs.oracle import Oracle
from random_programs.running import Wrong, run

# Each applies to one seed in so many, and gives a small program the code of a large one.
_LOWERED_LIMITS = [
    (2, mock.patch.object(thread, "_GRAIN", 16)),
    (7, mock.patch.object(emit_program, "_MOST_LINES", 1)),
    (5, mock.patch.object(frames, "_MOST_SYMBOLS", 0)),
]


class Unjudged(Exception):
    """The program has no one right result, as when its data fails a check."""


class Misfit(Exception):
    """A call does not take its operands."""


def trials(seed):
    """By target, the passes to turn off there. Each optional pass is off on one that has it."""
    random = Random(seed)
    narrowest = random.choice(["baseline", "128-bit"])
    off = {name: [] for name in (narrowest, "256-bit", "512-bit", "gpu")}
    passes = {name: [x.name for x in pipeline.passes_for(_target(name), TABLE)] for name in off}
    for optional in sorted(pipeline.OPTIONAL):
        off[random.choice([name for name in off if optional in passes[name]])].append(optional)
    return off


def check(script, trials):
    """Returns the names of the program's ops, and those of the passes that it has run without."""
    try:
        case = _Case(script)
        module = case.module.clone()
    except Misfit as misfit:
        # It was written for fixed sizes. With -1, `squeeze` may leave another rank, say.
        if any(x.open_axes for x in script.feeds.values()):
            raise Unjudged(misfit) from misfit
        raise
    other = _Case(resized) if (resized := script.resized()) != script else None
    *first, simplify = pipeline.tensor_passes(TABLE)
    simplify.apply(Context(), module)
    met = {op.name for op in module.walk()}
    for name, turned_off in trials.items():
        gpu, target = as_gpu("gpu", "check") if name == "gpu" else None, _target(name)
        passes = pipeline.passes_for(target, TABLE)[len(first) + 1 :]
        with _noted(f"on {name}"), _limits(script.seed):
            for left_out, lowered in _lowerings(module.clone(), passes, turned_off):
                with _noted(f"without {left_out}" if left_out else "with all passes"):
                    with movable_temporaries():
                        artifact = pipeline.compile_module(lowered, TABLE, target, passes=[])
                    case.judge(artifact, gpu)
                    if left_out:
                        met.add(left_out)
                    elif other:
                        other.judge_if_taken(artifact, gpu)
    if case.oracle is None or not case.oracle.is_decided:
        raise Unjudged("a result is open" if case.oracle else "its data fails a check")
    return met


@contextmanager
def _limits(seed):
    with ExitStack() as stack:
        for period, patch in _LOWERED_LIMITS:
            if seed % period == 1:
                stack.enter_context(patch)
        yield


def _target(name):
    return cache.target_of(as_gpu("gpu", "check")) if name == "gpu" else TARGETS[name]


class _Case:
    """A script and its feeds. It is traced when that is first needed."""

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
        """None if the data fails a check."""
        with suppress(RuleError):
            return Oracle(programs(self.module)[0], self.arguments)

    def judge(self, artifact, gpu):
        if self.oracle is None:  # the check may be dead code, but bad data must never crash a run
            with suppress(FailedCheck):
                run(artifact, self.arguments, gpu)
        elif complaint := self.oracle.complaint(run(artifact, self.arguments, gpu)):
            raise Wrong(complaint)

    def judge_if_taken(self, artifact, gpu):
        """For code that was compiled for other sizes, and whose guards may let these pass."""
        if artifact.signature.bind(self.arguments) is None:
            return
        with _noted(f"when next fed {[x.shape for x in self.arguments]}"):
            try:
                self.judge(artifact, gpu)
            except Misfit as misfit:
                with suppress(FailedCheck):
                    run(artifact, self.arguments, gpu)
                    raise Wrong("it takes sizes that a new trace refuses") from misfit


@contextmanager
def _as_misfit():
    try:
        yield
    except (ValueError, IndexError, TypeError, NotImplementedError) as error:
        raise Misfit(error) from error


@contextmanager
def _noted(setting):
    try:
        yield
    except Exception as error:
        error.add_note(setting)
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
        with _noted(f"without {name}"):
            for step in rest:
                step.apply(Context(), before)
        yield name, before
