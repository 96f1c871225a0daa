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
from oarlock._ops.embedding import embedding
from oarlock._ops.entropies import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    cross_entropy,
    dice_loss,
    kl_div,
    log_loss,
    multi_label_soft_margin_loss,
    nll_loss,
    npair_loss,
    sigmoid_focal_loss,
    softmax_with_cross_entropy,
)
from oarlock._ops.labels import label_smooth, one_hot, sequence_mask
from oarlock._ops.losses import (
    cosine_embedding_loss,
    gaussian_nll_loss,
    hinge_embedding_loss,
    l1_loss,
    margin_ranking_loss,
    mse_loss,
    multi_label_margin_loss,
    multi_margin_loss,
    poisson_nll_loss,
    smooth_l1_loss,
    soft_margin_loss,
    square_error_cost,
    triplet_margin_loss,
    triplet_margin_with_distance_loss,
)
from oarlock._ops.norms import cosine_similarity, layer_norm, normalize, pairwise_distance
from oarlock._ops.products import bilinear, linear
from oarlock._ops.unary import tanh

__all__ = [
    "cross_entropy", "softmax_with_cross_entropy", "nll_loss", "binary_cross_entropy",
    "binary_cross_entropy_with_logits", "sigmoid_focal_loss", "multi_label_soft_margin_loss",
    "log_loss", "kl_div", "npair_loss", "dice_loss", "mse_loss", "square_error_cost", "l1_loss",
    "smooth_l1_loss", "poisson_nll_loss", "gaussian_nll_loss", "margin_ranking_loss",
    "hinge_embedding_loss", "cosine_embedding_loss", "soft_margin_loss",
    "triplet_margin_with_distance_loss", "triplet_margin_loss", "multi_margin_loss",
    "multi_label_margin_loss", "label_smooth", "one_hot", "sequence_mask", "embedding", "bilinear",
    "layer_norm", "linear", "normalize", "pairwise_distance", "celu", "elu", "gelu", "hardsigmoid",
    "hardswish", "hardtanh", "leaky_relu", "log_sigmoid", "log_softmax", "mish", "relu", "relu6",
    "selu", "sigmoid", "silu", "softmax", "softplus", "softsign", "swish", "tanh", "glu",
    "hardshrink", "softshrink", "tanhshrink", "thresholded_relu", "cosine_similarity",
]  # fmt: skip
