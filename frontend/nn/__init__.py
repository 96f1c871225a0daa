"""`paddle.nn`."""

from oarlock._layers.common import (
    CELU,
    ELU,
    GELU,
    GLU,
    SELU,
    Hardshrink,
    Hardsigmoid,
    Hardswish,
    Hardtanh,
    LayerNorm,
    LeakyReLU,
    Linear,
    LogSigmoid,
    LogSoftmax,
    Mish,
    PairwiseDistance,
    ReLU,
    ReLU6,
    Sigmoid,
    Silu,
    Softmax,
    Softplus,
    Softshrink,
    Softsign,
    Swish,
    Tanh,
    Tanhshrink,
    ThresholdedReLU,
)
from oarlock._layers.containers import (
    LayerDict,
    LayerList,
    ParameterDict,
    ParameterList,
    Sequential,
)
from oarlock._layers.layer import Layer
from oarlock.nn import functional, initializer

__all__ = [
    "Layer", "LayerNorm", "Linear", "PairwiseDistance", "Sequential", "functional", "initializer",
    "CELU", "ELU", "GELU", "SELU", "Hardsigmoid", "Hardswish", "Hardtanh", "LeakyReLU",
    "LogSigmoid", "LogSoftmax", "Mish", "ReLU", "ReLU6", "Sigmoid", "Silu", "Softmax", "Softplus",
    "Softsign", "Swish", "Tanh", "GLU", "Hardshrink", "Softshrink", "Tanhshrink", "ThresholdedReLU",
    "LayerDict", "LayerList", "ParameterDict", "ParameterList",
]  # fmt: skip
