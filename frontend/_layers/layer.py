"""`Layer`, which holds parameters and other layers."""

from __future__ import annotations

import re
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from reprlib import recursive_repr
from textwrap import indent
from typing import Any, Self

import numpy as np

from oarlock._core.dtypes import as_dtype, own_array
from oarlock._core.lines import error
from oarlock._core.state import process, unique_name
from oarlock._eager.tensor import Parameter
from oarlock._layers.initializers import Initializer
from oarlock._layers.parameters import StaticParameter, create_parameter
from oarlock._static.scope import global_scope


def _joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix and name else prefix or name


class Layer:
    """Parameters and sublayers are its plain attributes, and count in the order they were set."""

    def __init__(self, name_scope: str | None = None, dtype: Any = None) -> None:
        snake_case = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", type(self).__name__).lower()
        self.training = True
        self._full_name = unique_name(name_scope or snake_case)
        self._dtype = as_dtype(dtype or process.default_dtype, type(self).__name__).label

    def __setattr__(self, name: str, value: Any) -> None:
        kinds = Parameter | StaticParameter
        if isinstance(vars(self).get(name), kinds) and not isinstance(value, kinds | None):
            text = (
                f"{name!r} is a parameter, and cannot become {type(value).__name__}; use set_value"
            )
            raise error(TypeError, type(self).__name__, text)
        super().__setattr__(name, value)

    def __call__(self, *inputs: Any, **keywords: Any) -> Any:
        return self.forward(*inputs, **keywords)

    def forward(self, *inputs: Any, **keywords: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define forward")

    def extra_repr(self) -> str:
        """The settings that `repr` shows."""
        return ""

    @recursive_repr()
    def __repr__(self) -> str:
        lines = [f"({name}): {layer!r}" for name, layer in self.named_children()]
        inside = self.extra_repr()
        if lines:
            inside = "\n" + indent("\n".join(filter(None, [inside, *lines])), "  ") + "\n"
        return f"{type(self).__name__}({inside})"

    def full_name(self) -> str:
        return self._full_name

    def create_parameter(
        self,
        shape: Sequence[int],
        attr: Any = None,
        dtype: Any = None,
        is_bias: bool = False,
        default_initializer: Initializer | None = None,
    ) -> Any:
        name = unique_name(f"{self._full_name}.{'b' if is_bias else 'w'}")
        return create_parameter(
            shape, dtype or self._dtype, name, attr, is_bias, default_initializer
        )

    def add_parameter(self, name: str, parameter: Any) -> Any:
        setattr(self, name, parameter)
        return parameter

    def add_sublayer(self, name: str, sublayer: Layer) -> Layer:
        setattr(self, name, sublayer)
        return sublayer

    def named_children(self) -> Iterator[tuple[str, Layer]]:
        return iter([(name, x) for name, x in vars(self).items() if isinstance(x, Layer)])

    def children(self) -> Iterator[Layer]:
        return (layer for _, layer in self.named_children())

    def _walk(self, prefix: str, ancestors: tuple[Layer, ...] = ()) -> Iterator[tuple[str, Layer]]:
        """Every path to a layer. A shared one comes once for each."""
        yield prefix, self
        for name, child in self.named_children():
            if child is not self and child not in ancestors:
                yield from child._walk(_joined(prefix, name), (*ancestors, self))

    def _parameter_paths(self, prefix: str, include_sublayers: bool) -> Iterator[tuple[str, Any]]:
        for path, layer in self._walk(prefix) if include_sublayers else [(prefix, self)]:
            for name, value in vars(layer).items():
                if isinstance(value, Parameter | StaticParameter):
                    yield _joined(path, name), value

    def named_sublayers(
        self, prefix: str = "", include_self: bool = False
    ) -> Iterator[tuple[str, Layer]]:
        return _first_of_each(list(self._walk(prefix))[not include_self :])

    def sublayers(self, include_self: bool = False) -> list[Layer]:
        return [layer for _, layer in self.named_sublayers(include_self=include_self)]

    def named_parameters(
        self, prefix: str = "", include_sublayers: bool = True
    ) -> Iterator[tuple[str, Any]]:
        return _first_of_each(list(self._parameter_paths(prefix, include_sublayers)))

    def parameters(self, include_sublayers: bool = True) -> list[Any]:
        return [x for _, x in self.named_parameters(include_sublayers=include_sublayers)]

    def apply(self, fn: Callable[[Layer], Any]) -> Self:
        """Calls `fn` on every sublayer, and then on this one."""
        for layer in self.children():
            layer.apply(fn)
        fn(self)
        return self

    def train(self) -> Self:
        for layer in self.sublayers(include_self=True):
            layer.training = True
        return self

    def eval(self) -> Self:
        for layer in self.sublayers(include_self=True):
            layer.training = False
        return self

    def clear_gradients(self, set_to_zero: bool = True) -> None:
        for parameter in self.parameters():
            parameter.clear_gradient(set_to_zero)

    def state_dict(self) -> OrderedDict[str, Any]:
        return OrderedDict(self._parameter_paths("", True))

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> tuple[list[str], list[str]]:
        """Returns the keys that were missing, and those that nothing took.

        If a value does not fit, no parameter changes.
        """
        own = self.state_dict()
        arrays: dict[str, np.ndarray] = {}
        for key in (key for key in own if key in state_dict):
            arrays[key] = own_array(state_dict[key], own[key].dtype, "set_state_dict")
            if list(arrays[key].shape) != own[key].shape:
                text = f"{key!r} has shape {own[key].shape}, but got {list(arrays[key].shape)}"
                raise error(ValueError, "set_state_dict", text)
        for key, array in arrays.items():
            if isinstance(own[key], Parameter):
                own[key].set_value(array)
            else:
                global_scope().var(own[key].name).set(array)
        missing = [key for key in own if key not in arrays]
        return missing, [key for key in state_dict if key not in own]


def _first_of_each(pairs: Sequence[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    firsts: dict[int, tuple[str, Any]] = {}
    for pair in pairs:
        firsts.setdefault(id(pair[1]), pair)
    return iter(firsts.values())


class Sequential(Layer):
    """Calls its layers one after another. They may come as pairs of a name and a layer."""

    def __init__(self, *layers: Any) -> None:
        super().__init__()
        if len(layers) == 1 and isinstance(layers[0], Mapping):
            layers = tuple(layers[0].items())
        for position, item in enumerate(layers):
            name, layer = item if isinstance(item, list | tuple) else (str(position), item)
            if not isinstance(layer, Layer):
                raise error(
                    TypeError, "Sequential", f"expected a Layer, but got {type(layer).__name__}"
                )
            self.add_sublayer(name, layer)

    def __len__(self) -> int:
        return len(list(self.children()))

    def __getitem__(self, key: int | str | slice) -> Layer:
        if isinstance(key, str):
            return dict(self.named_children())[key]
        layers = list(self.children())
        return Sequential(*layers[key]) if isinstance(key, slice) else layers[key]

    def forward(self, input: Any) -> Any:
        for layer in self.children():
            input = layer(input)
        return input
