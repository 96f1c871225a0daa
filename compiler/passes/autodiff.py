"""Reverse-mode differentiation."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass

from oarlock.compiler.passes.legalize_broadcast import require_legal
from oarlock.dialects import guards
from oarlock.dialects.builder import building, erase, in_gradient, insert
from oarlock.dialects.prim import Value, control_gradients
from oarlock.dialects.prim.base import Primitive
from oarlock.dialects.prim.control import Control
from oarlock.dialects.prim.elementwise import CopyOp
from oarlock.dialects.prim.gradients import GradOp, WithGradientOp
from oarlock.dialects.prim.host import HostCallOp
from oarlock.dialects.prim.program import programs, unused_symbols
from oarlock.dialects.prim.views import ReshapeOp
from oarlock.dialects.syntax import spec_of


class Autodiff(ModulePass):
    """Replace each `prim.grad` by the primitives that compute it.

    They are replaced from first to last, so a later one sees an earlier one's gradient as
    ordinary ops, and higher orders need nothing more. Needs explicit broadcasts. Leaves the
    gradients that nobody asked for, and the `with_gradient` ops, to `simplify`.

    As in Paddle, the gradient of `x + iy` is that of `x` plus `i` times that of `y`. It is carried
    by the conjugate of a derivative, which is the real rule at the conjugates of its operands.
    """

    name = "autodiff"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for program in programs(op):
            with guards.recording(guards.Guards(late=unused_symbols(program))):
                _replace_gradients(program.body.block)


def _replace_gradients(block: Block) -> None:
    op = block.first_op
    while op is not None:
        if isinstance(op, GradOp):
            before = op.prev_op
            for result, gradient in zip(op.results, _differentiate(op), strict=True):
                result.replace_all_uses_with(gradient)
            erase(op)
            op = before.next_op if before else block.first_op  # control flow leaves more of them
        else:
            for region in op.regions if isinstance(op, Control) else ():
                _replace_gradients(region.block)
            op = op.next_op


def _sources(op: Operation) -> Sequence[SSAValue]:
    """The operands that the op has a gradient for."""
    if isinstance(op, WithGradientOp):
        return op.inputs
    if isinstance(op, HostCallOp):
        return op.operands if op.rules.vjp else ()
    has_rule = isinstance(op, Control) or (isinstance(op, Primitive) and type(op).vjp)
    return op.operands if has_rule else ()


def _differentiate(grad: GradOp) -> list[SSAValue]:
    targets, seeds, inputs, stopped, saved = grad.groups()
    stops, active = set(stopped), set(inputs)
    path = []  # the ops through which the inputs act
    assert grad.parent is not None
    for op in grad.parent.ops:
        if op is grad:
            break
        if not active.isdisjoint(_sources(op)):
            results = [x for x in op.results if spec_of(x).dtype.is_inexact and x not in stops]
            active.update(results)
            path.append(op)

    gradients: dict[SSAValue, Value] = {}

    def accumulate(value: SSAValue, gradient: Value | None) -> None:
        if gradient is not None and value in active:
            gradients[value] = gradients[value] + gradient if value in gradients else gradient

    with building(grad):
        known = _saved_values(targets, saved)
        for target, seed in zip(targets, seeds, strict=True):
            accumulate(target, Value(seed))
    for op in reversed(path):
        incoming = [None if x in stops else gradients.get(x) for x in op.results]
        if any(gradient is not None for gradient in incoming):
            with building(grad, in_gradient(op.location)):
                before = grad.prev_op
                found = _vjp(op, incoming, known, active)
                if isinstance(op, HostCallOp):
                    _sign_host_calls(grad, before, op.setting("call"))
                for source, gradient in zip(_sources(op), found, strict=True):
                    accumulate(source, gradient)
    with building(grad):
        # Each is copied, since a later `grad` may tell two equal gradients apart.
        results = [gradients[x] if x in gradients else Value(x).like(0) for x in inputs]
        return [CopyOp.of(result).ssa for result in results]


def _sign_host_calls(end: Operation, before: Operation | None, call: int) -> None:
    """Those between the two ops report a failure at that Paddle call."""
    op = end.prev_op
    while op is not None and op is not before:
        if isinstance(op, HostCallOp):
            op.set(call=call)
        op = op.prev_op


def _saved_values(targets: list[SSAValue], saved: list[SSAValue]) -> dict[SSAValue, SSAValue]:
    known = {}
    for target, value in zip(targets, saved, strict=False):
        while True:
            known[target] = Value(value).reshape(spec_of(target).shape).ssa
            if not isinstance(target.owner, ReshapeOp):
                break
            target = target.owner.operands[0]
    return known


def _vjp(
    op: Operation,
    incoming: Sequence[Value | None],
    known: dict[SSAValue, SSAValue],
    active: set[SSAValue],
) -> Sequence[Value | None]:
    operands = [Value(known.get(x, x)) for x in op.operands]
    if isinstance(op, Control):
        wanted = [k for k, x in enumerate(op.operands) if x in active]
        found = control_gradients.RULES[type(op)](op, incoming, operands, wanted)
        return list(map(found.get, range(len(operands))))
    results = [Value(known.get(x, x)) for x in op.results]
    if isinstance(op, HostCallOp) and op.rules.vjp:
        return op.rules.vjp(incoming, results, *operands, **op.own_settings)
    gradients = [y.like(0) if g is None else g for g, y in zip(incoming, results, strict=True)]
    if isinstance(op, WithGradientOp):
        body = op.body.block
        mapping = known | dict(zip(body.args, (x.ssa for x in gradients + results), strict=True))
        *steps, end = body.ops
        for step in steps:
            insert(step.clone(mapping))
        return [Value(mapping.get(x, x)) for x in end.operands]
    assert isinstance(op, Primitive)
    rule = type(op).vjp
    assert rule is not None
    require_legal(op)
    if results[0].dtype.is_complex:
        results, operands = ([x.conj() for x in group] for group in (results, operands))
    return rule(*gradients, *results, *operands, **op.settings)
