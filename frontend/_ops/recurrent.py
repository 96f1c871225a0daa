"""Recurrent cells, and their runs along a sequence.

A `mode` is "RNN_TANH", "RNN_RELU", "LSTM" or "GRU". A cell's weights are those of its input and of
its state, then their biases, and last an LSTM's projection if it has one.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock._core.operations import operation
from oarlock._ops.activations import relu, sigmoid
from oarlock._ops.arithmetic import checked
from oarlock._ops.kinds import Tensor, Tensors, prim
from oarlock._ops.promotion import require_float, require_same_dtype
from oarlock._ops.reshaping import broadcast_to
from oarlock._ops.shapes import conformed
from oarlock.dialects.dtypes import DType
from oarlock.dialects.sizes import Dim, product

GATES = {"RNN_TANH": 1, "RNN_RELU": 1, "LSTM": 4, "GRU": 3}


class _Cell:
    """It computes in float32 what comes in a half type."""

    def __init__(self, mode: str, x: Tensor, weights: Sequence[Tensor]) -> None:
        require_same_dtype(require_float(x), *weights)
        self._mode, count = mode, GATES[mode]
        w_in, w_state, b_in, b_state, *others = (w.cast(x.dtype.computed_as) for w in weights)
        width = w_state.shape[-1]
        self._hidden = hidden = others[0].shape[0] if others else width
        self.widths = [width, hidden] if mode == "LSTM" else [width]
        complaint = "the input's last size must be the cell's input_size"
        self._w_in = prim.swap_last(conformed(w_in, [count * hidden, x.shape[-1]], complaint))
        complaint = f"the weights do not make a cell of the kind {mode}"
        self._w_state = prim.swap_last(conformed(w_state, [count * hidden, width], complaint))
        b_in, b_state = (conformed(b, [count * hidden], complaint) for b in (b_in, b_state))
        # Only a GRU treats the two shares of a gate differently.
        self._biases = (b_in, b_state) if mode == "GRU" else (b_in + b_state, None)
        self._projection = conformed(others[0], [hidden, width], complaint) if others else None

    def states(self, given: Sequence[Tensor], leading: Sequence[Dim]) -> list[Tensor]:
        """Zeros if none are given."""
        dtype, shapes = self._w_in.dtype, [[*leading, width] for width in self.widths]
        if not given:
            return [prim.full(shape, 0, dtype) for shape in shapes]
        if len(given) != len(shapes):
            raise ValueError(f"{self._mode} takes {len(shapes)} states, but got {len(given)}")
        complaint = "a state does not fit the batch and the cell"
        pairs = zip(given, shapes, strict=True)
        return [conformed(x, shape, complaint).cast(dtype) for x, shape in pairs]

    def drive(self, x: Tensor) -> Tensor:
        """The input's share of the gates, for each row of a matrix."""
        return prim.matmul(x.cast(self._w_in.dtype), self._w_in) + self._biases[0]

    def _gates(self, x: Tensor) -> list[Tensor]:
        return [prim.narrow(x, 1, k * self._hidden, self._hidden) for k in range(GATES[self._mode])]

    def advance(self, drive: Tensor, states: Sequence[Tensor]) -> list[Tensor]:
        """The next states. The first is also the output."""
        feedback = prim.matmul(states[0], self._w_state)
        if self._mode == "GRU":
            given, fed = self._gates(drive), self._gates(feedback + self._biases[1])
            reset, keep = (sigmoid(given[k] + fed[k]) for k in (0, 1))
            candidate = prim.tanh(given[2] + reset * fed[2])
            return [(states[0] - candidate) * keep + candidate]
        if self._mode != "LSTM":
            return [(prim.tanh if self._mode == "RNN_TANH" else relu)(drive + feedback)]
        admit, keep, candidate, show = self._gates(drive + feedback)
        memory = sigmoid(keep) * states[1] + sigmoid(admit) * prim.tanh(candidate)
        y = sigmoid(show) * prim.tanh(memory)
        return [y if self._projection is None else prim.matmul(y, self._projection), memory]


@operation(returns=tuple)
def rnn_cell(x: Tensor, states: Tensors, weights: Tensors, mode: str) -> tuple[Tensor, ...]:
    """The states after one step. A state that lacks the batch is shared by all of it."""
    if not x.ndim:
        raise ValueError("the input needs an axis of features")
    cell, batch, rows = _Cell(mode, x, weights), x.shape[:-1], product(x.shape[:-1])
    spread = [broadcast_to(y, [*batch, -1]).reshape([rows, y.shape[-1]]) for y in states]
    new = cell.advance(cell.drive(x.reshape([rows, x.shape[-1]])), cell.states(spread, [rows]))
    return tuple(y.reshape([*batch, y.shape[1]]).cast(x.dtype) for y in new)


def within(lengths: Tensor, steps: Dim, batch: Dim) -> Tensor:
    """Which steps of which sequences are no padding, as [step, batch, 1]."""
    if lengths.dtype.kind not in "iu":
        raise TypeError(f"the lengths must be integers, but are {lengths.dtype.label}")
    lengths = conformed(lengths, [batch], "needs a length for each sequence").cast(DType.INT64)
    message = "the length {value} is out of range for {limit} steps"
    lengths = checked(lengths, (lengths >= 0) & (lengths <= steps), ValueError, message, steps)
    return prim.iota([steps, batch, 1], 0) < lengths.reshape([1, batch, 1])


def _run(cell: _Cell, x: Tensor, first: list[Tensor], real: Tensor | None, reverse: bool) -> Any:
    """The last states, and the outputs. The inputs' share of every step is one product."""
    steps, batch, features = x.shape
    drives = cell.drive(x.reshape([steps * batch, features]))
    drives = drives.reshape([steps, batch, drives.shape[1]])

    def step(states: Sequence[Tensor], now: Sequence[Tensor]) -> Any:
        new = kept = cell.advance(now[0], states)
        if real is not None:
            kept = [prim.where(now[1], *pair) for pair in zip(states, new, strict=True)]
        return kept, new[:1]

    # The old state is the first choice, as Paddle's predictor may overwrite that in a saved model.
    sliced = [drives] if real is None else [drives, real.eq(False)]
    last, (outputs,) = prim.scan(step, first, sliced, steps, reverse)
    return last, outputs


@operation(returns=tuple)
def rnn(
    x: Tensor,
    states: Tensors,
    weights: Tensors,
    lengths: Tensor | None,
    mode: str,
    backwards: Any,
    time_major: bool,
    blank: bool,
) -> tuple[Tensor, ...]:
    """One layer, with a cell for each item of `backwards`, which says how that one runs.

    Gives the cells' outputs side by side, and then the last states, as [cell, batch, feature].
    Past a sequence's length its states stay, and with `blank` its outputs are zero.
    """
    if x.ndim != 3:
        raise ValueError("the input needs axes for the batch, the step and the feature")
    order = [0, 1, 2] if time_major else [1, 0, 2]
    (steps, batch, _), count = (x := x.transpose(order)).shape, len(backwards)
    real = None if lengths is None else within(lengths, steps, batch)
    share, runs = len(weights) // count, []
    for k, reverse in enumerate(backwards):
        pairs = zip(weights[k * share :], weights[:share], strict=False)
        cell = _Cell(mode, x, [conformed(w, like.shape, "the cells differ") for w, like in pairs])
        every = cell.states(states, [count, batch])
        first = [prim.narrow(state, 0, k, 1).reshape(state.shape[1:]) for state in every]
        last, outputs = _run(cell, x, first, real, reverse)
        outputs = prim.where(real, outputs, 0) if blank and real is not None else outputs
        runs.append([outputs.transpose(order), *(y.reshape([1, *y.shape]) for y in last)])
    results = enumerate(zip(*runs, strict=True))
    return tuple(prim.concat(*parts, axis=0 if k else 2).cast(x.dtype) for k, parts in results)
