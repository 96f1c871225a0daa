"""Runs cells along sequences, in either direction and in layers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from oarlock._core.lines import error
from oarlock._core.trees import mapped
from oarlock._layers.cells import BuiltInCell, GRUCell, LSTMCell, SimpleRNNCell, flattened
from oarlock._layers.containers import LayerList
from oarlock._layers.layer import Layer
from oarlock._layers.stepping import step_through
from oarlock._ops.dropout import dropout as drop
from oarlock._ops.joining import concat
from oarlock._ops.recurrent import rnn

_KINDS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")


def _is_plain(cell: Any) -> bool:
    """Whether a call of the cell is known to do no more than `rnn` does."""
    hooked = cell._forward_pre_hooks or cell._forward_post_hooks
    return getattr(cell.forward, "__func__", None) is BuiltInCell.forward and not hooked


def _run(
    cell: Any,
    inputs: Any,
    states: Any,
    lengths: Any,
    reverse: bool,
    time_major: bool,
    keywords: Any,
) -> tuple[Any, Any]:
    if keywords or not _is_plain(cell):
        if states is None:
            states = cell.get_initial_states(inputs, batch_dim_idx=int(time_major))
        call = partial(cell, **keywords)
        return step_through(call, inputs, states, lengths, reverse, int(not time_major))
    first = [x.unsqueeze(0) for x in flattened(states)]
    outputs, *last = rnn(
        inputs, first, cell._weights(), lengths, cell._mode, [reverse], time_major, False
    )
    return outputs, cell._nested([x.squeeze(0) for x in last])


class RNN(Layer):
    """Runs any cell, and gives its outputs and its last states.

    Past a sequence's length its states stay as they are, and its outputs mean nothing.
    """

    def __init__(self, cell: Layer, is_reverse: bool = False, time_major: bool = False) -> None:
        super().__init__()
        self.cell, self.is_reverse, self.time_major = cell, is_reverse, time_major

    def forward(
        self, inputs: Any, initial_states: Any = None, sequence_length: Any = None, **kwargs: Any
    ) -> tuple[Any, Any]:
        settings = bool(self.is_reverse), self.time_major, kwargs
        return _run(self.cell, inputs, initial_states, sequence_length, *settings)


class BiRNN(Layer):
    """An `RNN` in each direction. The outputs are side by side, and the states are a pair."""

    def __init__(self, cell_fw: Layer, cell_bw: Layer, time_major: bool = False) -> None:
        super().__init__()
        sizes = [getattr(cell, "input_size", None) for cell in (cell_fw, cell_bw)]
        if sizes[0] != sizes[1]:
            raise error(ValueError, "BiRNN", f"the cells have different input sizes, {sizes}")
        self.cell_fw, self.cell_bw, self.time_major = cell_fw, cell_bw, time_major

    def forward(
        self, inputs: Any, initial_states: Any = None, sequence_length: Any = None, **kwargs: Any
    ) -> tuple[Any, Any]:
        pair = (None, None) if initial_states is None else initial_states
        if not isinstance(pair, list | tuple) or len(pair) != 2:
            raise error(AssertionError, "BiRNN", "the initial states must be a pair")
        settings = self.time_major, kwargs
        ahead, last = _run(self.cell_fw, inputs, pair[0], sequence_length, False, *settings)
        behind, first = _run(self.cell_bw, inputs, pair[1], sequence_length, True, *settings)
        return mapped(lambda *both: concat(both, -1), ahead, behind), (last, first)


class _Stacked(LayerList):
    """Layers of built-in cells. A state is [layer * direction, batch, feature]."""

    def __init__(
        self,
        make_cell: Callable[..., BuiltInCell],
        input_size: int,
        hidden_size: int,
        num_layers: int,
        direction: str,
        time_major: bool,
        dropout: float,
        attrs: Sequence[Any],
        proj_size: int = 0,
    ) -> None:
        super().__init__()
        if direction not in ("forward", "bidirect", "bidirectional"):
            text = f"the direction must be 'forward' or 'bidirect', but is {direction!r}"
            raise error(ValueError, type(self).__name__, text)
        if num_layers < 1:
            raise error(ValueError, type(self).__name__, f"cannot have {num_layers} layers")
        self.input_size, self.hidden_size, self.proj_size = input_size, hidden_size, proj_size
        self.num_layers, self.num_directions = num_layers, 1 if direction == "forward" else 2
        self.time_major, self.dropout = time_major, dropout
        named = dict(zip((f"{kind}_attr" for kind in _KINDS), attrs, strict=True))
        for k in range(num_layers):
            width = self.num_directions * (proj_size or hidden_size) if k else input_size
            cells = [make_cell(width, hidden_size, **named) for _ in range(self.num_directions)]
            wrapper: Any = RNN if direction == "forward" else BiRNN
            self.append(wrapper(*cells, time_major=time_major))
        self.mode = cells[0]._mode
        # Paddle's checkpoints have these second names. It deals them out in order, even where a
        # projection or an `attr` of False puts them out of step with the parameters.
        names = [
            f"{kind}_l{k}{suffix}"
            for k in range(num_layers)
            for suffix in ("", "_reverse")[: self.num_directions]
            for kind, attr in zip(_KINDS, attrs, strict=True)
            if attr is not False
        ]
        for name, parameter in zip(names, self.parameters(), strict=False):
            setattr(self, name, parameter)

    def flatten_parameters(self) -> None:
        """A hint for cuDNN. It changes nothing."""

    def forward(
        self, inputs: Any, initial_states: Any = None, sequence_length: Any = None
    ) -> tuple[Any, Any]:
        count, states, lasts = self.num_directions, flattened(initial_states), []
        if any(x.ndim != 3 or x.shape[0] not in (-1, len(self) * count) for x in states):
            text = (
                f"a state must be [{len(self) * count}, batch, feature], but got {states[0].shape}"
            )
            raise error(ValueError, type(self).__name__, text)
        settings = self.mode, [False, True][:count], self.time_major, not self.proj_size
        for k, layer in enumerate(self):
            if k and self.dropout and self.training:
                inputs = drop(inputs, self.dropout)
            cells = [layer.cell] if count == 1 else [layer.cell_fw, layer.cell_bw]
            weights = [x for cell in cells for x in cell._weights()]
            first = [x[k * count : (k + 1) * count] for x in states] if len(self) > 1 else states
            inputs, *last = rnn(inputs, first, weights, sequence_length, *settings)
            lasts.append(last)
        joined = [concat(x) for x in zip(*lasts, strict=True)] if len(self) > 1 else lasts[0]
        return inputs, cells[0]._nested(joined)

    def extra_repr(self) -> str:
        defaults = {"num_layers": 1, "time_major": False, "dropout": 0}
        changed = (
            f", {k}={getattr(self, k)}" for k, x in defaults.items() if getattr(self, k) != x
        )
        return f"{self.input_size}, {self.hidden_size}{''.join(changed)}"


class SimpleRNN(_Stacked):
    """Layers of `SimpleRNNCell`. `dropout` acts between them."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        activation: str = "tanh",
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        name: str | None = None,
    ) -> None:
        layout = input_size, hidden_size, num_layers, direction, time_major
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__(partial(SimpleRNNCell, activation=activation), *layout, dropout, attrs)
        self.activation = activation


class LSTM(_Stacked):
    """Layers of `LSTMCell`. `dropout` acts between them."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        proj_size: int = 0,
        name: str | None = None,
    ) -> None:
        layout = input_size, hidden_size, num_layers, direction, time_major
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__(partial(LSTMCell, proj_size=proj_size), *layout, dropout, attrs, proj_size)


class GRU(_Stacked):
    """Layers of `GRUCell`. `dropout` acts between them."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        name: str | None = None,
    ) -> None:
        layout = input_size, hidden_size, num_layers, direction, time_major
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__(GRUCell, *layout, dropout, attrs)
