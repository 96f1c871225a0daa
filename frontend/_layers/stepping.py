"""Runs any cell along a sequence, by calling it for each step."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from oarlock._core.lines import error
from oarlock._core.trees import leaves, mapped
from oarlock._ops.creation import zeros_like
from oarlock._ops.joining import concat, stack
from oarlock._ops.logic import where
from oarlock._ops.reshaping import shape
from oarlock._static.control_flow import while_loop


def step_through(
    cell: Callable[[Any, Any], Any],
    inputs: Any,
    states: Any,
    lengths: Any,
    reverse: bool,
    axis: int,
) -> tuple[Any, Any]:
    """The outputs and the last states. The steps lie along `axis`, and all three may be nested."""
    model = leaves(inputs)[0]
    if not (known := model.shape[axis]):
        raise error(ValueError, "RNN", "a cell of your own needs at least one step")
    steps = shape(model)[axis] if known == -1 else known
    order = -1 if reverse else 1

    def advance(turn: Any, states: Any) -> tuple[Any, Any]:
        time = steps - 1 - turn if reverse else turn
        output, new = cell(mapped(lambda x: x[:, time] if axis else x[time], inputs), states)

        def kept(new: Any, old: Any) -> Any:
            return where((lengths > time).reshape([-1, *[1] * (new.ndim - 1)]), new, old)

        return output, new if lengths is None else mapped(kept, new, states)

    if known != -1:
        each = []
        for turn in range(steps):
            output, states = advance(turn, states)
            each.append(output)
        return mapped(lambda *x: stack(x[::order], axis), *each), states

    def body(turn: Any, outputs: Any, states: Any) -> list[Any]:
        output, states = advance(turn, states)
        grown = mapped(lambda x, y: concat([x, y.unsqueeze(axis)][::order], axis), outputs, output)
        return [turn + 1, grown, states]

    start = zeros_like(steps)
    output, states = advance(start, states)
    first = [start + 1, mapped(lambda x: x.unsqueeze(axis), output), states]
    _, outputs, states = while_loop(lambda turn, *_: turn < steps, body, first)
    return outputs, states
