"""Layers over the functions of the same names."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from typing import Any

from oarlock._core.operations import aliased
from oarlock._core.places import on_device
from oarlock._layers.initializers import Constant
from oarlock._layers.layer import Layer
from oarlock._ops import activations, norms, products, unary


class Linear(Layer):
    """`x @ weight + bias`, with a weight of shape [in_features, out_features]."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: Any = None,
        bias_attr: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.weight = self.create_parameter([in_features, out_features], weight_attr)
        self.bias = self.create_parameter([out_features], bias_attr, is_bias=True)

    def forward(self, input: Any) -> Any:
        return products.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        inputs, outputs = self.weight.shape
        return f"in_features={inputs}, out_features={outputs}, dtype={self._dtype}"


class LayerNorm(Layer):
    """Normalizes the last axes, then scales and shifts them by flat parameters."""

    @aliased(eps="epsilon")
    def __init__(
        self,
        normalized_shape: Any,
        epsilon: float = 1e-05,
        weight_attr: Any = None,
        bias_attr: Any = None,
        name: str | None = None,
        *,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(dtype=dtype)
        single = not isinstance(normalized_shape, list | tuple)
        self._normalized_shape = [normalized_shape] if single else list(normalized_shape)
        self._epsilon = epsilon
        shape = [math.prod(self._normalized_shape)]
        weight_attr = weight_attr if elementwise_affine else False
        bias_attr = bias_attr if elementwise_affine and bias else False
        with on_device(device, "LayerNorm"):
            ones = Constant(1.0)
            self.weight = self.create_parameter(shape, weight_attr, default_initializer=ones)
            self.bias = self.create_parameter(shape, bias_attr, is_bias=True)

    def forward(self, input: Any) -> Any:
        return norms.layer_norm(
            input, self._normalized_shape, self.weight, self.bias, self._epsilon
        )

    def extra_repr(self) -> str:
        return f"normalized_shape={self._normalized_shape}, epsilon={self._epsilon}"


def _alias(name: str) -> Any:
    return property(lambda self: getattr(self, name), lambda self, x: setattr(self, name, x))


class PairwiseDistance(Layer):
    """The p-norm of `x - y + epsilon` along the last axis."""

    eps, norm = _alias("epsilon"), _alias("p")

    @aliased(eps="epsilon")
    def __init__(
        self, p: float = 2.0, epsilon: float = 1e-6, keepdim: bool = False, name: str | None = None
    ) -> None:
        super().__init__()
        self.p, self.epsilon, self.keepdim, self.name = p, epsilon, keepdim, name

    @aliased(x1="x", x2="y")
    def forward(self, x: Any, y: Any) -> Any:
        return norms.pairwise_distance(x, y, self.p, self.epsilon, self.keepdim, self.name)

    def extra_repr(self) -> str:
        defaults = {"p": None, "epsilon": 1e-6, "keepdim": False, "name": None}
        return _listed({k: x for k in defaults if (x := getattr(self, k)) != defaults[k]})


def _listed(settings: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items())


def _activation(name: str, function: Callable[..., Any]) -> type[Layer]:
    """A layer that is made with the function's settings, and called with its tensor."""
    _, *parameters = inspect.signature(function).parameters.values()
    signature = inspect.Signature([x for x in parameters if x.name != "out"])

    def __init__(self: Any, *args: Any, **keywords: Any) -> None:
        Layer.__init__(self)
        settings = signature.bind(*args, **keywords)
        settings.apply_defaults()
        self._settings = {k: x for k, x in settings.arguments.items() if x is not None}

    def forward(self: Any, x: Any) -> Any:
        return function(x, **self._settings)

    def extra_repr(self: Any) -> str:
        return _listed(self._settings)

    methods = {method.__name__: method for method in (__init__, forward, extra_repr)}
    return type(name, (Layer,), {**methods, "__doc__": function.__doc__, "__module__": __name__})


CELU = _activation("CELU", activations.celu)
ELU = _activation("ELU", activations.elu)
GELU = _activation("GELU", activations.gelu)
GLU = _activation("GLU", activations.glu)
Hardshrink = _activation("Hardshrink", activations.hardshrink)
Hardswish = _activation("Hardswish", activations.hardswish)
Hardtanh = _activation("Hardtanh", activations.hardtanh)
Hardsigmoid = _activation("Hardsigmoid", activations.hardsigmoid)
LeakyReLU = _activation("LeakyReLU", activations.leaky_relu)
LogSigmoid = _activation("LogSigmoid", activations.log_sigmoid)
LogSoftmax = _activation("LogSoftmax", activations.log_softmax)
Mish = _activation("Mish", activations.mish)
ReLU = _activation("ReLU", activations.relu)
ReLU6 = _activation("ReLU6", activations.relu6)
SELU = _activation("SELU", activations.selu)
Sigmoid = _activation("Sigmoid", activations.sigmoid)
Silu = _activation("Silu", activations.silu)
Softmax = _activation("Softmax", activations.softmax)
Softplus = _activation("Softplus", activations.softplus)
Softshrink = _activation("Softshrink", activations.softshrink)
Softsign = _activation("Softsign", activations.softsign)
Swish = _activation("Swish", activations.swish)
Tanh = _activation("Tanh", unary.tanh)
Tanhshrink = _activation("Tanhshrink", activations.tanhshrink)
ThresholdedReLU = _activation("ThresholdedReLU", activations.thresholded_relu)
