"""`paddle.nn.functional`."""

from oarlock._ops.activations import (
    celu,
    elu,
    gelu,
    glu,
    hardshrink,
    hardsigmoid,
    hardswish,
    hardtanh,
    leaky_relu,
    log_sigmoid,
    log_softmax,
    mish,
    relu,
    relu6,
    selu,
    sigmoid,
    silu,
    softmax,
    softplus,
    softshrink,
    softsign,
    swish,
    tanhshrink,
    thresholded_relu,
)
from oarlock._ops.norms import cosine_similarity, layer_norm, normalize, pairwise_distance
from oarlock._ops.products import linear
from oarlock._ops.unary import tanh

__all__ = [
    "layer_norm", "linear", "normalize", "pairwise_distance", "celu", "elu", "gelu", "hardsigmoid",
    "hardswish", "hardtanh", "leaky_relu", "log_sigmoid", "log_softmax", "mish", "relu", "relu6",
    "selu", "sigmoid", "silu", "softmax", "softplus", "softsign", "swish", "tanh", "glu",
    "hardshrink", "softshrink", "tanhshrink", "thresholded_relu", "cosine_similarity",
]  # fmt: skip
