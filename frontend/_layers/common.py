"""Layers over the functions of the same names."""

from __future__ import annotations

import math
from typing import Any

from oarlock._core.aliases import aliased
from oarlock._core.lines import error
from oarlock._core.places import on_device
from oarlock._layers.initializers import Constant
from oarlock._layers.layer import Layer
from oarlock._layers.wrapping import alias, layer_of, listed
from oarlock._ops import activations, norms, products, reshaping, unary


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
        self._weight_attr, self._bias_attr, self.name = weight_attr, bias_attr, name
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


class PairwiseDistance(Layer):
    """The p-norm of `x - y + epsilon` along the last axis."""

    eps, norm = alias("epsilon"), alias("p")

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
        return listed({k: x for k in defaults if (x := getattr(self, k)) != defaults[k]})


class Bilinear(Layer):
    """`x1 @ weight[k] @ x2 + bias[k]`, for each output k."""

    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        weight_attr: Any = None,
        bias_attr: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.weight = self.create_parameter([out_features, in1_features, in2_features], weight_attr)
        self.bias = self.create_parameter([1, out_features], bias_attr, is_bias=True)

    def forward(self, x1: Any, x2: Any) -> Any:
        return products.bilinear(x1, x2, self.weight, self.bias)

    def extra_repr(self) -> str:
        outputs, first, second = self.weight.shape
        sizes = f"in1_features={first}, in2_features={second}, out_features={outputs}"
        return f"{sizes}, dtype={self._dtype}"


class Identity(Layer):
    """Gives its input back. It takes any settings, so that it can stand in for another layer."""

    def __init__(self, *args: Any, **keywords: Any) -> None:
        super().__init__()

    def forward(self, input: Any) -> Any:
        return input


class Flatten(Layer):
    """Joins a range of axes: by default, all but the first."""

    def __init__(self, start_axis: int = 1, stop_axis: int = -1) -> None:
        super().__init__()
        self.start_axis, self.stop_axis = start_axis, stop_axis

    def forward(self, input: Any) -> Any:
        return reshaping.flatten(input, self.start_axis, self.stop_axis)


class PReLU(Layer):
    """`leaky_relu` with slopes that are learned: one for all, or one for each channel."""

    def __init__(
        self,
        num_parameters: int = 1,
        init: float = 0.25,
        weight_attr: Any = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._num_parameters, self._init, self._data_format = num_parameters, init, data_format
        self._weight = self.create_parameter(
            [num_parameters], weight_attr, default_initializer=Constant(init)
        )

    def forward(self, x: Any) -> Any:
        return activations.prelu(x, self._weight, self._data_format)

    def extra_repr(self) -> str:
        keys = "num_parameters", "data_format", "init", "dtype"
        return listed({key: getattr(self, f"_{key}") for key in keys})


def _softmax2d(x: Any, name: str | None = None) -> Any:
    """`softmax` along the channels of an image, or of a batch of them."""
    if x.ndim not in (3, 4):
        raise error(ValueError, "Softmax2D", f"expected 3 or 4 axes, but got {list(x.shape)}")
    return activations.softmax(x, -3, name=name)


Softmax2D = layer_of("Softmax2D", _softmax2d)
Maxout = layer_of("Maxout", activations.maxout)
Unflatten = layer_of("Unflatten", reshaping.unflatten)
CosineSimilarity = layer_of("CosineSimilarity", norms.cosine_similarity, 2)

CELU = layer_of("CELU", activations.celu)
ELU = layer_of("ELU", activations.elu)
GELU = layer_of("GELU", activations.gelu)
GLU = layer_of("GLU", activations.glu)
Hardshrink = layer_of("Hardshrink", activations.hardshrink)
Hardswish = layer_of("Hardswish", activations.hardswish)
Hardtanh = layer_of("Hardtanh", activations.hardtanh)
Hardsigmoid = layer_of("Hardsigmoid", activations.hardsigmoid, without=["slope", "offset"])
LeakyReLU = layer_of("LeakyReLU", activations.leaky_relu)
LogSigmoid = layer_of("LogSigmoid", activations.log_sigmoid)
LogSoftmax = layer_of("LogSoftmax", activations.log_softmax, without=["dtype"])
Mish = layer_of("Mish", activations.mish)
ReLU = layer_of("ReLU", activations.relu)
ReLU6 = layer_of("ReLU6", activations.relu6)
SELU = layer_of("SELU", activations.selu)
Sigmoid = layer_of("Sigmoid", activations.sigmoid)
Silu = layer_of("Silu", activations.silu)
Softmax = layer_of("Softmax", activations.softmax, without=["dtype"])
Softplus = layer_of("Softplus", activations.softplus)
Softshrink = layer_of("Softshrink", activations.softshrink)
Softsign = layer_of("Softsign", activations.softsign)
Swish = layer_of("Swish", activations.swish)
Tanh = layer_of("Tanh", unary.tanh)
Tanhshrink = layer_of("Tanhshrink", activations.tanhshrink)
ThresholdedReLU = layer_of("ThresholdedReLU", activations.thresholded_relu)
