"""`paddle.nn.functional`."""

from oarlock._lazy import on_demand as _on_demand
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
    maxout,
    mish,
    prelu,
    relu,
    relu6,
    selu,
    sigmoid,
    silu,
    softmax,
    softplus,
    softshrink,
    softsign,
    swiglu,
    swish,
    tanhshrink,
    thresholded_relu,
)
from oarlock._ops.adaptive_pooling import (
    adaptive_avg_pool1d,
    adaptive_avg_pool2d,
    adaptive_avg_pool3d,
    adaptive_max_pool1d,
    adaptive_max_pool2d,
    adaptive_max_pool3d,
    fractional_max_pool2d,
    fractional_max_pool3d,
)
from oarlock._ops.alignment import ctc_loss, gather_tree, rnnt_loss
from oarlock._ops.attention import scaled_dot_product_attention
from oarlock._ops.convolutions import (
    conv1d,
    conv1d_transpose,
    conv2d,
    conv2d_transpose,
    conv3d,
    conv3d_transpose,
)
from oarlock._ops.diagonals import diag_embed
from oarlock._ops.dropout import (
    alpha_dropout,
    dropout,
    dropout1d,
    dropout2d,
    dropout3d,
    feature_alpha_dropout,
    gumbel_softmax,
    rrelu,
)
from oarlock._ops.embedding import embedding, embedding_renorm_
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
from oarlock._ops.experts import moe_permute, moe_unpermute
from oarlock._ops.flash_attention import (
    flash_attention_v3_varlen,
    flash_attn_qkvpacked,
    flash_attn_varlen_qkvpacked,
    flashmask_attention,
)
from oarlock._ops.hierarchy import hsigmoid_loss
from oarlock._ops.inplace import in_place as _in_place
from oarlock._ops.labels import label_smooth, one_hot, sequence_mask
from oarlock._ops.lengths import pdist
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
from oarlock._ops.many_classes import (
    adaptive_log_softmax_with_loss,
    class_center_sample,
    margin_cross_entropy,
)
from oarlock._ops.norms import cosine_similarity, layer_norm, normalize, pairwise_distance
from oarlock._ops.padding import pad, zeropad2d
from oarlock._ops.patches import (
    channel_shuffle,
    fold,
    pixel_shuffle,
    pixel_unshuffle,
    temporal_shift,
    unfold,
)
from oarlock._ops.pooling import (
    avg_pool1d,
    avg_pool2d,
    avg_pool3d,
    lp_pool1d,
    lp_pool2d,
    max_pool1d,
    max_pool2d,
    max_pool3d,
)
from oarlock._ops.products import bilinear, linear
from oarlock._ops.resizing import interpolate, upsample
from oarlock._ops.sparse_attention import sparse_attention
from oarlock._ops.standardizing import (
    batch_norm,
    group_norm,
    instance_norm,
    local_response_norm,
    rms_norm,
)
from oarlock._ops.unary import tanh
from oarlock._ops.unpooling import max_unpool1d, max_unpool2d, max_unpool3d
from oarlock._ops.warping import affine_grid, grid_sample
from oarlock.nn.attention import sdp_kernel

elu_, hardtanh_, leaky_relu_, relu_, softmax_, tanh_, thresholded_relu_ = (
    _in_place(function, f"{function.__name__}_")
    for function in (elu, hardtanh, leaky_relu, relu, softmax, tanh, thresholded_relu)
)
logsigmoid = log_sigmoid

__all__ = [
    "ctc_loss", "hsigmoid_loss", "gather_tree", "logsigmoid",
    "scaled_dot_product_attention",
    "elu_", "hardtanh_", "leaky_relu_", "relu_", "softmax_", "tanh_", "thresholded_relu_",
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
    "maxout", "prelu", "swiglu", "adaptive_avg_pool1d", "adaptive_avg_pool2d",
    "adaptive_avg_pool3d", "adaptive_max_pool1d", "adaptive_max_pool2d", "adaptive_max_pool3d",
    "fractional_max_pool2d", "fractional_max_pool3d", "conv1d", "conv2d", "conv3d",
    "conv1d_transpose", "conv2d_transpose", "conv3d_transpose", "dropout", "alpha_dropout",
    "feature_alpha_dropout", "rrelu", "gumbel_softmax", "dropout1d", "dropout2d", "dropout3d",
    "pad", "zeropad2d", "unfold", "fold", "pixel_shuffle", "pixel_unshuffle", "channel_shuffle",
    "temporal_shift", "max_pool1d", "max_pool2d", "max_pool3d", "avg_pool1d", "avg_pool2d",
    "avg_pool3d", "max_unpool1d", "max_unpool2d", "max_unpool3d", "lp_pool1d", "lp_pool2d",
    "interpolate", "upsample", "batch_norm", "instance_norm", "group_norm", "local_response_norm",
    "rms_norm", "affine_grid", "grid_sample", "rnnt_loss", "adaptive_log_softmax_with_loss",
    "class_center_sample", "margin_cross_entropy", "flash_attention_v3_varlen", "diag_embed",
    "flash_attn_qkvpacked", "flash_attn_varlen_qkvpacked", "flashmask_attention",
    "sparse_attention", "moe_permute", "moe_unpermute", "sdp_kernel", "embedding_renorm_",
    "pdist",
]  # fmt: skip

__getattr__, __dir__ = _on_demand(__name__)
