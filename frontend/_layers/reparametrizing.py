"""Parameters in another form: as one vector, or as what a weight is computed from on each call."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace
from typing import Any

from oarlock._core.lines import error
from oarlock._core.state import process
from oarlock._eager.autograd import no_grad
from oarlock._layers.common import Linear
from oarlock._layers.convolutions import Conv1DTranspose, Conv2DTranspose, Conv3DTranspose
from oarlock._layers.initializers import Assign, Initializer
from oarlock._layers.layer import Layer
from oarlock._layers.parameters import ParamAttr, make_parameter
from oarlock._ops.joining import concat
from oarlock._ops.norms import normalize, vector_norm
from oarlock._ops.random import randn


def parameters_to_vector(parameters: Iterable[Any], name: str | None = None) -> Any:
    """A copy of all their elements, as a new leaf."""
    with no_grad():
        vector = concat([x.reshape([-1]) for x in parameters]).detach()
    vector.stop_gradient = False
    return vector


def vector_to_parameters(vec: Any, parameters: Iterable[Any], name: str | None = None) -> None:
    """Sets the parameters from what `parameters_to_vector` gave."""
    listed, start = list(parameters), 0
    count = sum(math.prod(x.shape) for x in listed)
    if vec.shape != [count] or any(x.dtype is not vec.dtype for x in listed):
        text = (
            f"needs {count} elements of the parameters' dtype, but got {vec.dtype.label}{vec.shape}"
        )
        raise error(ValueError, "vector_to_parameters", text)
    for parameter in listed:
        end = start + math.prod(parameter.shape)
        parameter.set_value(vec.detach()[start:end].reshape(parameter.shape))
        start = end


@dataclass
class _Derived(Initializer):
    """Computes from other parameters; in static mode, once the startup program has set those."""

    compute: Callable[[], Any]

    def _value(self, shape: list[int], dtype: Any) -> Any:
        return self.compute().reshape(shape)


def _plain_weight(
    layer: Layer, name: str, hook: type[_WeightNorm | _SpectralNorm], callee: str
) -> Any:
    hooks = (x.function for x in layer._forward_pre_hooks.values())
    if any(x.name == name for x in hooks if isinstance(x, hook)):
        raise error(RuntimeError, callee, f"it was applied to {name!r} before")
    return layer.get_parameter(name)


def _axis(weight: Any, dim: int, callee: str) -> int:
    if not -weight.ndim <= dim < weight.ndim:
        raise error(AssertionError, callee, f"dim {dim} is out of range for {weight.shape}")
    return int(dim % weight.ndim)


@dataclass
class _WeightNorm:
    name: str
    axis: int | None

    def lengths(self, v: Any) -> Any:
        others = [k for k in range(v.ndim) if k != self.axis]
        return vector_norm(v, 2, others, keepdim=True) if others else abs(v)

    def weight(self, layer: Layer) -> Any:
        v, g = (getattr(layer, f"{self.name}_{part}") for part in "vg")
        lengths = self.lengths(v)
        return v * (g.reshape(lengths.shape) / (lengths + 1e-12))

    def __call__(self, layer: Layer, inputs: Any) -> None:
        setattr(layer, self.name, self.weight(layer))


def weight_norm(layer: Layer, name: str = "weight", dim: int | None = 0) -> Layer:
    """Trains a direction `weight_v`, and a length `weight_g` for each slice along `dim`.

    With a `dim` of None or, as in Paddle, of -1, there is one length for the whole weight.
    """
    weight = _plain_weight(layer, name, _WeightNorm, "weight_norm")
    hook = _WeightNorm(name, None if dim in (None, -1) else _axis(weight, dim, "weight_norm"))
    count = [] if hook.axis is None else [weight.shape[hook.axis]]
    delattr(layer, name)
    parts = ("v", weight.shape, weight.clone), ("g", count, lambda: hook.lengths(weight))
    for part, shape, compute in parts:
        made = layer.create_parameter(shape, _Derived(compute), weight.dtype)
        layer.add_parameter(f"{name}_{part}", made)
    hook(layer, ())
    layer.register_forward_pre_hook(hook)
    return layer


def remove_weight_norm(layer: Layer, name: str = "weight") -> Layer:
    """Makes the weight a plain parameter again."""
    for hook in layer._forward_pre_hooks.values():
        if isinstance(hook.function, _WeightNorm) and hook.function.name == name:
            weight = hook.function.weight(layer)
            for attribute in (name, f"{name}_v", f"{name}_g"):
                delattr(layer, attribute)
            made = layer.create_parameter(weight.shape, Assign(weight), weight.dtype)
            layer.add_parameter(name, made)
            hook.remove()
            return layer
    raise error(ValueError, "remove_weight_norm", f"{name!r} has no weight norm")


@dataclass
class _SpectralNorm:
    name: str
    axis: int
    iterations: int
    epsilon: float

    def __call__(self, layer: Layer, inputs: Any) -> None:
        weight, u, v = (getattr(layer, f"{self.name}_{part}") for part in ("orig", "u", "v"))
        matrix = weight.moveaxis(self.axis, 0).reshape([*u.shape, *v.shape])
        with no_grad():
            for _ in range(self.iterations if layer.training else 0):
                v.set_value(normalize(u @ matrix, axis=0, epsilon=self.epsilon))
                u.set_value(normalize(matrix @ v, axis=0, epsilon=self.epsilon))
        setattr(layer, self.name, weight / (u @ matrix @ v))


def spectral_norm(
    layer: Layer,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> Layer:
    """Divides the weight by its greatest singular value, which each call in training refines.

    By default `dim` is the axis of the outputs.
    """
    weight = _plain_weight(layer, name, _SpectralNorm, "spectral_norm")
    if n_power_iterations < 1:
        text = f"n_power_iterations must be positive, but is {n_power_iterations}"
        raise error(ValueError, "spectral_norm", text)
    outputs_second = isinstance(layer, Linear | Conv1DTranspose | Conv2DTranspose | Conv3DTranspose)
    axis = _axis(weight, int(outputs_second) if dim is None else dim, "spectral_norm")
    rows = weight.shape[axis]
    delattr(layer, name)
    layer.add_parameter(f"{name}_orig", weight)
    for part, size in (("u", rows), ("v", math.prod(weight.shape) // rows)):
        unit = normalize(randn([size], weight.dtype), axis=0, epsilon=eps)
        layer.register_buffer(f"{name}_{part}", unit)
    setattr(layer, name, weight.clone())
    layer.register_forward_pre_hook(_SpectralNorm(name, axis, n_power_iterations, eps))
    return layer


class WeightNormParamAttr(ParamAttr):
    """In a Program, a weight of the direction `NAME_v` and the lengths `NAME_g` along `dim`."""

    def __init__(
        self,
        dim: int | None = None,
        name: str | None = None,
        initializer: Initializer | None = None,
        learning_rate: float = 1.0,
        regularizer: Any = None,
        trainable: bool = True,
        do_model_average: bool = False,
        need_clip: bool = True,
    ) -> None:
        training = learning_rate, regularizer, trainable, do_model_average, need_clip
        super().__init__(name, initializer, *training)
        self.dim = dim

    def _derived(self, name: str, shape: Any, dtype: Any, is_bias: bool, default: Any) -> Any:
        callee = "WeightNormParamAttr"
        if process.dynamic:
            raise error(NotImplementedError, callee, "it is for Programs; use nn.utils.weight_norm")
        plain = ParamAttr(*(getattr(self, x.name) for x in fields(self)))
        v = make_parameter(name, shape, dtype, replace(plain, name=f"{name}_v"), is_bias, default)
        norm = _WeightNorm(name, None if self.dim is None else _axis(v, self.dim, callee))
        lengths = norm.lengths(v)
        attr = replace(plain, name=f"{name}_g", initializer=_Derived(lambda: norm.lengths(v)))
        return v * (make_parameter(name, lengths.shape, dtype, attr) / lengths)
