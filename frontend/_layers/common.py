"""Layers over the functions of the same names."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from typing import Any

from oarlock._core.lines import error
from oarlock._core.operations import resolve_aliases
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


class LayerNorm(Layer):
    """Normalizes the last axes, then scales and shifts them by flat parameters."""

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
        dtype: Any = None,
    ) -> None:
        super().__init__(dtype=dtype)
        single = not isinstance(normalized_shape, list | tuple)
        self._normalized_shape = [normalized_shape] if single else list(normalized_shape)
        self._epsilon = epsilon
        shape = [math.prod(self._normalized_shape)]
        weight_attr = weight_attr if elementwise_affine else False
        bias_attr = bias_attr if elementwise_affine and bias else False
        self.weight = self.create_parameter(shape, weight_attr, default_initializer=Constant(1.0))
        self.bias = self.create_parameter(shape, bias_attr, is_bias=True)

    def forward(self, input: Any) -> Any:
        return norms.layer_norm(
            input, self._normalized_shape, self.weight, self.bias, self._epsilon
        )


def _alias(name: str) -> Any:
    return property(lambda self: getattr(self, name), lambda self, x: setattr(self, name, x))


class PairwiseDistance(Layer):
    """`PairwiseDistance(p=2.0, epsilon=1e-6, keepdim=False)`: the p-norm of `x - y + epsilon`."""

    eps, norm = _alias("epsilon"), _alias("p")

    def __init__(self, *args: Any, **keywords: Any) -> None:
        super().__init__()
        given = dict(
            **dict(zip(("p", "epsilon", "keepdim", "name"), args, strict=False)), **keywords
        )
        resolve_aliases("PairwiseDistance", given, {"eps": "epsilon"})
        self.p, self.epsilon = given.pop("p", 2.0), given.pop("epsilon", 1e-6)
        self.keepdim, self.name = given.pop("keepdim", False), given.pop("name", None)
        if given or len(args) > 4:
            raise error(
                TypeError, "PairwiseDistance", f"got unexpected arguments {[*given, *args[4:]]}"
            )

    def forward(self, *inputs: Any, **keywords: Any) -> Any:
        settings = {"p": self.p, "epsilon": self.epsilon, "keepdim": self.keepdim}
        return norms.pairwise_distance(*inputs, **keywords, **settings)


def _activation(name: str, function: Callable[..., Any]) -> type[Layer]:
    """A layer that is made with the function's settings, and called with its tensor."""
    signature = inspect.signature(function)

    def __init__(self: Any, *args: Any, **keywords: Any) -> None:
        Layer.__init__(self)
        signature.bind(None, *args, **keywords)
        self._args, self._keywords = args, keywords

    def forward(self: Any, x: Any) -> Any:
        return function(x, *self._args, **self._keywords)

    members = {"__init__": __init__, "forward": forward, "__doc__": function.__doc__}
    return type(name, (Layer,), members | {"__module__": __name__})


CELU = _activation("CELU", activations.celu)
ELU = _activation("ELU", activations.elu)
GELU = _activation("GELU", activations.gelu)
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
Softsign = _activation("Softsign", activations.softsign)
Swish = _activation("Swish", activations.swish)
Tanh = _activation("Tanh", unary.tanh)
