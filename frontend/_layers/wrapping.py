"""Makes a layer of a function that has no parameters."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

from oarlock._core.aliases import resolve_aliases
from oarlock._core.lines import error
from oarlock._core.tensor_base import TensorBase
from oarlock._layers.layer import Layer
from oarlock._ops import activations, unary

# Other names for a layer's settings, as keywords and as attributes.
_ALIASES = {
    "dim": "axis", "lambd": "threshold", "return_indices": "return_mask", "stride": "strides",
    "padding": "paddings", "dilation": "dilations", "kernel_size": "kernel_sizes",
    "output_size": "output_sizes", "ksize": "kernel_size", "divisor": "divisor_override",
}  # fmt: skip
_OLDER_DEFAULTS = {"hard_sigmoid": {"slope": 0.2}, "leaky_relu": {"negative_slope": 0.02}}


def alias(name: str) -> Any:
    return property(lambda self: getattr(self, name), lambda self, x: setattr(self, name, x))


def listed(settings: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items())


def repeated(value: Any, count: int, callee: str, name: str) -> list[int]:
    """A positive or zero integer for each of `count` axes, from one or from that many."""
    items = list(value) if isinstance(value, list | tuple) else [value] * count
    if len(items) != count or not all(isinstance(x, Integral) and int(x) >= 0 for x in items):
        raise error(ValueError, callee, f"{name} needs one integer or {count}, but is {value!r}")
    return list(map(int, items))


def activated(x: Any, name: str | None, callee: str) -> Any:
    """`x` after the activation of that name, as the older layers take it."""
    if name is None:
        return x
    newer_name = name.replace("hard_", "hard")
    function: Any = getattr(activations, newer_name, None) or getattr(unary, name, None)
    if not (hasattr(function, "_operation") or function is activations.swish):
        raise error(ValueError, callee, f"there is no activation called {name!r}")
    return function(x, **_OLDER_DEFAULTS.get(name, {}))


def layer_of(
    name: str, function: Callable[..., Any], inputs: int = 1, without: Sequence[str] = ()
) -> type[Layer]:
    """It is called with the function's first arguments, and holds the others as attributes.

    `training` is the layer's own. Those that Paddle's layer goes `without` are only keywords.
    """
    parameters = [x for x in inspect.signature(function).parameters.values() if x.name != "out"]
    follows_mode = any(x.name == "training" for x in parameters)
    parameters = [x for x in parameters if x.name != "training"]
    parameters = [x.replace(kind=x.KEYWORD_ONLY) if x.name in without else x for x in parameters]
    parameters.sort(key=lambda x: x.kind)
    settings = inspect.Signature(parameters[inputs:])
    aliases = {old: new for old, new in _ALIASES.items() if new in settings.parameters}

    def __init__(self: Any, *args: Any, **keywords: Any) -> None:
        Layer.__init__(self)
        resolve_aliases(name, keywords, aliases)
        try:
            given = settings.bind(*args, **keywords)
        except TypeError as problem:
            raise error(TypeError, name, str(problem)) from None
        given.apply_defaults()
        for key, value in given.arguments.items():
            setattr(self, key, value)

    def current(self: Any) -> dict[str, Any]:
        """Without the name, which can be anything: scripts have `nn.ReLU(True)`."""
        return {key: getattr(self, key) for key in settings.parameters if key != "name"}

    def forward(self: Any, *tensors: Any, **named: Any) -> Any:
        mode = {"training": self.training} if follows_mode else {}
        if parameters[0].name == "x":
            resolve_aliases(name, named, {"input": "x"})
        return function(*tensors, **current(self) | named, **mode)

    def extra_repr(self: Any) -> str:
        return listed(
            {k: x for k, x in current(self).items() if not isinstance(x, TensorBase | None)}
        )

    own = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
    for method, taken in ((__init__, parameters[inputs:]), (forward, parameters[:inputs])):
        vars(method)["__signature__"] = inspect.Signature([own, *taken])
    methods = {method.__name__: method for method in (__init__, forward, extra_repr)}
    methods |= {old: alias(new) for old, new in aliases.items()}
    # Paddle keeps many settings as `_axis` and the like, and scripts read those.
    methods |= {f"_{key}": alias(key) for key in settings.parameters if key != "dtype"}
    return type(
        name, (Layer,), {**methods, "__doc__": function.__doc__, "__module__": "oarlock.nn"}
    )
