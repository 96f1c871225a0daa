"""Gradients in a Program."""

from __future__ import annotations

from typing import Any

from oarlock._core.calls import Call, slot
from oarlock._core.lines import error, user_line
from oarlock._static.graph import Node, Step, steps_behind
from oarlock._static.program import Program, Variable, default_main_program, record_call


def _listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple | set) else [value]


def _variables(program: Program, value: Any) -> list[Any]:
    return [program.var(x) if isinstance(x, str) else x for x in _listed(value)]


def _is_training(step: Step) -> bool:
    """No gradient passes back through an optimizer's step."""
    return any(result.trained for result in step.results)


def _ones_like(node: Node) -> Variable:
    arguments = (("x", slot(0)), ("fill_value", 1), ("dtype", None))
    return record_call(Call("full_like", arguments), [Variable(node)])[0]


def _gradient_of(node: Node, step: Step) -> Node:
    """It is named after what the variable was first."""
    *_, first = node.versions()
    name = f"{first.name}@GRAD"
    return Node("result", name, node.dtype, node.shape, stop_gradient=False, step=step)


def gradients(
    targets: Any, inputs: Any, target_gradients: Any = None, no_grad_set: Any = None
) -> list[Variable | None]:
    """The gradient of `targets` with respect to each input, or None where none arrives.

    It goes by the `stop_gradient` flags as they are now.
    """
    program = default_main_program()

    def nodes(value: Any) -> list[Node]:
        return [program._read(x, "gradients") for x in _variables(program, value)]

    ends, starts, frozen = nodes(targets), nodes(inputs), set(nodes(no_grad_set))
    given = _listed(target_gradients) or [None] * len(ends)
    if len(given) != len(ends):
        raise error(ValueError, "gradients", f"got {len(given)} gradients for {len(ends)} targets")

    def passes(node: Node) -> bool:
        return node.wants_gradient and node not in frozen

    # A variable that was written counts as the latest of its values that the targets read.
    steps = steps_behind(ends)
    read = {*ends, *(x for step in steps if not _is_training(step) for x in step.operands)}
    starts = [next((x for x in start.versions() if x in read), start) for start in starts]
    reached = set(filter(passes, ends))
    for step in reversed(steps):
        if not reached.isdisjoint(step.results) and not _is_training(step):
            reached.update(filter(passes, step.operands))
    wanted = [node for node in dict.fromkeys(starts) if node in reached]
    if not wanted:
        return [None] * len(starts)
    pairs = [(end, seed) for end, seed in zip(ends, given, strict=True) if passes(end)]
    seeds = nodes([_ones_like(end) if seed is None else seed for end, seed in pairs])
    made = (x for step in steps for x in step.results if x.dtype.is_inexact and x in program._nodes)
    stops = [x for x in made if x.trained or not passes(x)]
    groups = [[end for end, _ in pairs], seeds, wanted, stops, []]
    step = Step(None, [x for group in groups for x in group], user_line(), tuple(map(len, groups)))
    step.results = [_gradient_of(x, step) for x in wanted]
    found = dict(zip(wanted, map(program._add, step.results), strict=True))
    return [found.get(node) for node in starts]


def append_backward(
    loss: Variable,
    parameter_list: Any = None,
    no_grad_set: Any = None,
    callbacks: Any = None,
    checkpoints: Any = None,
    distop_context: Any = None,
) -> list[tuple[Variable, Variable]]:
    """Pairs each trainable parameter that the loss depends on with its gradient.

    The gradient of a parameter or a feed `x` can also be fetched by the name `x@GRAD`.
    `checkpoints` is only a hint.
    """
    if callbacks or distop_context is not None:
        text = "callbacks and distop_context are not supported"
        raise error(NotImplementedError, "append_backward", text)
    program = default_main_program()
    program._read(loss, "append_backward")
    # The parameters may be another Program's, if a Layer is used in both.
    states = (x for x in program._nodes if x.kind == "state" and not x.stop_gradient)
    everything = [program._parameters.get(x.name, Variable(x)) for x in states]
    listed = everything if parameter_list is None else parameter_list
    parameters = _variables(program, listed)
    feeds = [Variable(node) for node in program._nodes if node.kind == "feed"]
    found = gradients(loss, [*parameters, *feeds], no_grad_set=no_grad_set)
    return [(x, g) for x, g in zip(parameters, found, strict=False) if g is not None]
