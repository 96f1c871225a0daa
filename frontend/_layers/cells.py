"""One step of a recurrent network."""

from __future__ import annotations

import math
from typing import Any

from oarlock._core.lines import error
from oarlock._core.trees import leaves
from oarlock._layers.initializers import Constant, Uniform
from oarlock._layers.layer import Layer
from oarlock._layers.parameters import ParamAttr
from oarlock._ops.creation import full
from oarlock._ops.recurrent import GATES, rnn_cell
from oarlock._ops.reshaping import size_of


class RNNCellBase(Layer):
    """A subclass has `forward(inputs, states)`, which gives the output and the new states."""

    @property
    def state_shape(self) -> Any:
        """The shape of each state without the batch, nested as the states are."""
        raise NotImplementedError(f"{type(self).__name__} must define state_shape")

    @property
    def state_dtype(self) -> Any:
        """One dtype for all states, or one for each."""
        return self._dtype

    def get_initial_states(
        self,
        batch_ref: Any,
        shape: Any = None,
        dtype: Any = None,
        init_value: float = 0.0,
        batch_dim_idx: int = 0,
    ) -> Any:
        """Constant states for the batch that the first tensor in `batch_ref` has."""
        batch = size_of(leaves(batch_ref)[0], batch_dim_idx)
        dtypes = leaves(self.state_dtype if dtype is None else dtype)

        def state(sizes: Any) -> Any:
            if isinstance(sizes, dict):
                return {key: state(inner) for key, inner in sizes.items()}
            if not all(hasattr(size, "__index__") for size in sizes):
                return getattr(sizes, "_make", type(sizes))(map(state, sizes))
            own = dtypes.pop(0) if len(dtypes) > 1 else dtypes[0]
            return full([batch, *(sizes[1:] if sizes[0] == -1 else sizes)], init_value, own)

        return state(self.state_shape if shape is None else shape)


def flattened(states: Any) -> list[Any]:
    return [] if states is None else leaves(states)


class BuiltInCell(RNNCellBase):
    """A cell that `_ops.recurrent` knows by its `_mode`."""

    _mode: str
    proj_size = 0

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        if hidden_size <= 0 or not 0 <= self.proj_size < hidden_size:
            text = f"hidden_size must be above 0 and above proj_size, but is {hidden_size}"
            raise error(ValueError, type(self).__name__, text)
        self.input_size, self.hidden_size = input_size, hidden_size
        rows, width = GATES[self._mode] * hidden_size, self.proj_size or hidden_size
        self.weight_ih = self._parameter([rows, input_size], weight_ih_attr)
        self.weight_hh = self._parameter([rows, width], weight_hh_attr)
        self.bias_ih = self._parameter([rows], bias_ih_attr)
        self.bias_hh = self._parameter([rows], bias_hh_attr)
        if self.proj_size:
            self.weight_ho = self._parameter([hidden_size, width], weight_hh_attr)

    def _parameter(self, shape: list[int], attr: Any) -> Any:
        """As in Paddle, an `attr` of False gives frozen zeros for a bias, and ones for a weight."""
        is_bias, bound = len(shape) == 1, 1 / math.sqrt(self.hidden_size)
        if attr is False:
            attr = ParamAttr(initializer=Constant(0.0 if is_bias else 1.0), trainable=False)
        return self.create_parameter(shape, attr, None, is_bias, Uniform(-bound, bound))

    def _weights(self) -> list[Any]:
        projection = [self.weight_ho] if self.proj_size else []
        return [self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh, *projection]

    def _nested(self, states: Any) -> Any:
        return tuple(states) if self._mode == "LSTM" else states[0]

    @property
    def state_shape(self) -> Any:
        return self._nested([(self.proj_size or self.hidden_size,), (self.hidden_size,)])

    def forward(self, inputs: Any, states: Any = None) -> tuple[Any, Any]:
        new = rnn_cell(inputs, flattened(states), self._weights(), self._mode)
        return new[0], self._nested(new)

    def extra_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}"


class SimpleRNNCell(BuiltInCell):
    """Elman's cell: the activation of a linear function of the input and the state."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        activation: str = "tanh",
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        name: str | None = None,
    ) -> None:
        if activation not in ("tanh", "relu"):
            text = f"the activation must be 'tanh' or 'relu', but is {activation!r}"
            raise error(ValueError, "SimpleRNNCell", text)
        self.activation, self._mode = activation, f"RNN_{activation.upper()}"
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__(input_size, hidden_size, *attrs)

    def extra_repr(self) -> str:
        return super().extra_repr() + (", activation=relu" if self.activation == "relu" else "")


class LSTMCell(BuiltInCell):
    """Its states are the output and the memory. The gates are input, forget, cell and output."""

    _mode = "LSTM"

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        proj_size: int = 0,
        name: str | None = None,
    ) -> None:
        self.proj_size = proj_size
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__(input_size, hidden_size, *attrs)


class GRUCell(BuiltInCell):
    """The gates are reset, update and candidate. The reset acts after the state's product."""

    _mode = "GRU"
