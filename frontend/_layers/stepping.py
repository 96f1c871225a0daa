"""Runs any cell along a sequence, by calling it for each step."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from oarlock._core.lines import error
from oarlock._core.trees import leaves, mapped
from oarlock._ops.creation import zeros_like
from oarlock._ops.joining import concat, stack
from oarlock._ops.logic import where
from oarlock._ops.reshaping import size_of
from oarlock._static.control_flow import while_loop


def where_each(flags: Any, chosen: Any, others: Any) -> Any:
    """`where` of nested states, with a flag for each sequence."""

    def pick(x: Any, y: Any) -> Any:
        return where(flags.reshape([*[0] * flags.ndim, *[1] * (x.ndim - flags.ndim)]), x, y)

    return mapped(pick, chosen, others)


def appended(outputs: Any, output: Any, axis: int, order: int = 1) -> Any:
    """The nested `outputs`, which are None at first, with one more step along `axis`."""
    output = mapped(lambda x: x.unsqueeze(axis), output)
    if outputs is None:
        return output
    return mapped(lambda *pair: concat(pair[::order], axis), outputs, output)


def step_through(
    cell: Callable[[Any, Any], Any],
    inputs: Any,
    states: Any,
    lengths: Any,
    reverse: bool,
    axis: int,
) -> tuple[Any, Any]:
    """The outputs and the last states. The steps lie along `axis`, and all three may be nested."""
    steps, order = size_of(leaves(inputs)[0], axis), -1 if reverse else 1

    def advance(turn: Any, states: Any) -> tuple[Any, Any]:
        time = steps - 1 - turn if reverse else turn
        output, new = cell(mapped(lambda x: x[:, time] if axis else x[time], inputs), states)
        return output, new if lengths is None else where_each(lengths > time, new, states)

    if isinstance(steps, int):
        if not steps:
            raise error(ValueError, "RNN", "a cell of your own needs at least one step")
        each = []
        for turn in range(steps):
            output, states = advance(turn, states)
            each.append(output)
        return mapped(lambda *x: stack(x[::order], axis), *each), states

    def body(turn: Any, outputs: Any, states: Any) -> list[Any]:
        output, states = advance(turn, states)
        return [turn + 1, appended(outputs, output, axis, order), states]

    first = body(zeros_like(steps), None, states)  # which shows what an output looks like
    _, outputs, states = while_loop(lambda turn, *_: turn < steps, body, first)
    return outputs, states
