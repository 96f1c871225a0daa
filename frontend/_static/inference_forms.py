"""What the calls that train become in a Program that is cloned for testing."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from oarlock._core.calls import Call, slot
from oarlock._static.graph import Node, Step, steps_behind

# By a function's name: from its arguments, with nodes for tensors, to the name and the arguments
# of the call that takes its place, or to None. That call gives the last results. Those before them
# were new values of some state, which now stays as it is.
INFERENCE_FORMS: dict[str, Callable[..., tuple[str, dict[str, Any]] | None]] = {}


def inference_twins(nodes: Iterable[Node]) -> dict[Node, Node]:
    """For each node that depends on a call that trains, the node that stands for it in a test."""
    twins: dict[Node, Node] = {}
    for step in steps_behind(nodes):
        operands, call = [twins.get(x, x) for x in step.operands], step.call
        results = step.results
        rule = INFERENCE_FORMS.get(call.name) if call else None
        if call and rule and (form := rule(**call.bound(operands))):
            call, operands = _call_of(*form)
            *writes, last = results
            twins |= {x: twins.get(x.earlier, x.earlier) for x in writes if x.earlier}
            results = [last]
        if call is not step.call or operands != list(step.operands):
            twin = replace(step, call=call, operands=operands)
            twin.results = [_twin_of(x, twin, twins) for x in results]
            twins.update(zip(results, twin.results, strict=True))
    return twins


def _twin_of(node: Node, step: Step, twins: dict[Node, Node]) -> Node:
    earlier = node.earlier and twins.get(node.earlier, node.earlier)
    return replace(node, step=step, earlier=earlier)


def _call_of(name: str, arguments: dict[str, Any]) -> tuple[Call, list[Node]]:
    operands = list(dict.fromkeys(x for x in arguments.values() if isinstance(x, Node)))
    slots = {k: slot(operands.index(x)) for k, x in arguments.items() if isinstance(x, Node)}
    return Call(name, tuple((arguments | slots).items())), operands
