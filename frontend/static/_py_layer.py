"""A stretch of a Program whose gradient the user writes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

from oarlock._core.calls import Call
from oarlock._core.lines import error
from oarlock._core.names import unique_name
from oarlock._core.operations import TABLE, operation
from oarlock._core.trees import leaves, rebuilt
from oarlock._eager.autograd import no_grad
from oarlock._ops.kinds import Tensor, Tensors, prim
from oarlock._ops.shapes import conformed
from oarlock._static.graph import Node, steps_behind
from oarlock._static.program import Variable, default_main_program, require_static
from oarlock._static.regions import inside

_CALLEE = "static_pylayer"


class _Recipe(NamedTuple):
    """Values are numbered: the gradients that arrive, what comes from outside, and the results."""

    calls: list[tuple[Call, list[int]]]
    ends: list[int | None]


_RECIPES: dict[str, _Recipe] = {}  # by a hash, which stands for one in the key of cached code


@operation(returns=tuple)
def _static_pylayer(
    outputs: Tensors, inputs: Tensors, outer: Tensors, key: str
) -> tuple[Tensor, ...]:
    from oarlock.compiler.passes.expand_calls import expand_call, flat

    def vjp(*both: Tensor) -> list[Tensor]:
        (calls, ends), values = _RECIPES[key], [*both[: len(outputs)], *outer]
        for call, numbers in calls:
            operands = [values[k] for k in numbers]
            values += flat(expand_call(TABLE, call.name, call.bound(operands), operands))
        complaint = "backward_fn must return gradients of the inputs' shapes"
        return [
            x.like(0) if k is None else conformed(values[k], x.shape, complaint).cast(x.dtype)
            for x, k in zip(inputs, ends, strict=True)
            if x.dtype.is_float
        ]

    return tuple(prim.with_gradients(outputs, [x for x in inputs if x.dtype.is_float], vjp))


def _recorded(
    backward_fn: Callable[..., Any], outputs: Sequence[Variable], count: int
) -> tuple[_Recipe, list[Node]]:
    """With the nodes that it reads from outside."""
    program = default_main_program()
    with inside(program) as (region, writes), no_grad():
        seeds = [Node("carry", unique_name("seed"), x.dtype, tuple(x.shape)) for x in outputs]
        returned = leaves(backward_fn(*map(program._add, seeds)))
        ends = [None if x is None else program._read(x, _CALLEE) for x in returned]
    if len(ends) != count:
        text = f"backward_fn must return {count} gradients, but gave {len(ends)}"
        raise error(ValueError, _CALLEE, text)
    given = [x for x in ends if x is not None]
    steps = [step for step in steps_behind(given) if step.time > region.time]
    if writes or any(step.call is None or step.regions for step in steps):
        text = "backward_fn cannot branch, loop, differentiate, draw, print or write to its outside"
        raise error(NotImplementedError, _CALLEE, text)
    made = [x for step in steps for x in step.results]
    read = dict.fromkeys([*(x for step in steps for x in step.operands), *given])
    own = {*seeds, *made}
    outer = [x for x in read if x not in own]
    number = {x: k for k, x in enumerate([*seeds, *outer, *made])}
    calls = [(step.call, [number[x] for x in step.operands]) for step in steps if step.call]
    return _Recipe(calls, [None if x is None else number[x] for x in ends]), outer


def static_pylayer(
    forward_fn: Callable[..., Any],
    inputs: Sequence[Any],
    backward_fn: Callable[..., Any] | None = None,
    name: str | None = None,
) -> Any:
    """`forward_fn(*inputs)`. `backward_fn` takes the results' gradients, and gives the inputs'."""
    require_static(_CALLEE)
    if not isinstance(inputs, list | tuple):
        raise error(TypeError, _CALLEE, f"inputs must be a list, but is {type(inputs).__name__}")
    taken = [x for x in leaves(inputs) if isinstance(x, Variable)]
    if backward_fn is None and not all(x.stop_gradient for x in taken):
        raise error(ValueError, _CALLEE, "without a backward_fn, the inputs must stop gradients")
    with no_grad():
        parts = leaves(returned := forward_fn(*inputs))
    outputs = [x for x in parts if isinstance(x, Variable)]
    if backward_fn is None or not outputs:
        return returned
    recipe, outer = _recorded(backward_fn, outputs, len(taken))
    _RECIPES[key := sha256(repr(recipe).encode()).hexdigest()] = recipe
    results = iter(_static_pylayer(outputs, taken, list(map(Variable, outer)), key))
    return rebuilt(returned, (next(results) if isinstance(x, Variable) else x for x in parts))
