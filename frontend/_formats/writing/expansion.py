"""Expands steps into primitives that hold for any sizes, for the writer."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Region

from oarlock._core.operations import TABLE
from oarlock._formats.writing.unfolding import unfold_convolutions
from oarlock._static.graph import Node, Step
from oarlock.compiler.known_values import Knowledge, is_small, knowing
from oarlock.compiler.passes.autodiff import Autodiff
from oarlock.compiler.passes.expand_calls import blaming, expand_call, flat
from oarlock.compiler.passes.legalize_broadcast import LegalizeBroadcast
from oarlock.compiler.passes.simplify import Simplify
from oarlock.dialects import guards, sizes
from oarlock.dialects.builder import building, insert
from oarlock.dialects.errors import user_error
from oarlock.dialects.prim import Value
from oarlock.dialects.prim.gradients import GradOp
from oarlock.dialects.sizes import Dim
from oarlock.dialects.syntax import Spec, TensorType


class Source(NamedTuple):
    """Where a symbol's value is at run time: in an input's "shape" or among its "elements"."""

    input: int
    part: str
    position: int


class Expansion(NamedTuple):
    """`block` returns the last step's results. It is right only while the `relations` hold."""

    inputs: list[Node]
    block: Block
    sources: dict[str, Source]
    relations: list[tuple[str, Dim]]


def expand(steps: Sequence[Step], given: Sequence[Node]) -> Expansion:
    """The inputs are the `given` nodes that the steps read, and those that no step makes."""
    made = {node for step in steps for node in step.results} - set(given)
    inputs = list(dict.fromkeys(x for step in steps for x in step.operands if x not in made))
    block, knowledge, assumed = Block(), Knowledge(), guards.Guards()
    assumed.defer = lambda relation, error: assumed.relations.update({relation: ""})
    sources: dict[str, Source] = {}

    def symbol(*source: Any) -> Dim:
        name = f"n{len(sources)}"
        sources[name] = Source(*source)
        return sizes.symbol(name)

    values: dict[Node, Value] = {}
    for k, node in enumerate(inputs):
        shape = [symbol(k, "shape", axis) if n == -1 else n for axis, n in enumerate(node.shape)]
        spec = Spec(node.dtype, tuple(shape))
        values[node] = Value(block.insert_arg(TensorType(spec), k))
        if is_small(spec):
            known = enumerate(node.values or [None] * math.prod(node.shape))
            elements = (symbol(k, "elements", at) if x is None else x for at, x in known)
            knowledge.given[values[node].ssa] = tuple(elements)

    with building(block), guards.recording(assumed), knowing(knowledge):
        for step in steps:
            results = _expand_step(step, [values[x] for x in step.operands], assumed)
            for node, result in zip(step.results, results, strict=True):
                values.setdefault(node, result)
    block.add_op(func.ReturnOp(*(result.ssa for result in results)))
    types = (block.arg_types, [result.ssa.type for result in results])
    module = ModuleOp([func.FuncOp("main", types, Region(block))])
    for rewrite in (LegalizeBroadcast(), Autodiff(), Simplify()):
        rewrite.apply(Context(), module)
    unfold_convolutions(block)

    # Size arithmetic takes every symbol to be at least zero, which an element need not be.
    relied_on = [x for elements in knowledge.used.values() for x in elements]
    signs = [("nonnegative", x) for x in relied_on if not isinstance(x, int)]
    return Expansion(inputs, block, sources, [*assumed.relations, *signs])


def _expand_step(step: Step, operands: list[Value], assumed: guards.Guards) -> list[Value]:
    if step.regions:
        text = "a gradient that comes after a branch or a loop cannot be saved"
        raise user_error(NotImplementedError, str(step.line), step.name, text)
    if step.call is None:
        rest = iter(operands)
        targets, seeds, *others = ([next(rest) for _ in range(length)] for length in step.groups)
        seeds = [seed.reshape(target.shape) for seed, target in zip(seeds, targets, strict=True)]
        grad = GradOp.of(*([x.ssa for x in group] for group in (targets, seeds, *others)))
        return list(map(Value, insert(grad).results))
    arguments = step.call.bound(operands)
    with blaming(str(step.line), step.call.name, arguments, assumed, {}):
        try:
            return flat(expand_call(TABLE, step.call.name, arguments, operands))
        except NotImplementedError as problem:
            text = "Paddle's format cannot hold this call with an axis or a step that is fed"
            raise NotImplementedError(text) from problem
