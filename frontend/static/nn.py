"""`paddle.static.nn`."""

from oarlock._layers.static_layers import (
    batch_norm,
    bilinear_tensor_product,
    conv2d,
    conv2d_transpose,
    conv3d,
    conv3d_transpose,
    deform_conv2d,
    embedding,
    fc,
    group_norm,
    instance_norm,
    layer_norm,
    prelu,
    row_conv,
    spectral_norm,
)
from oarlock._lazy import on_demand as _on_demand
from oarlock._static.control_flow import case, cond, switch_case, while_loop

__all__ = [
    "case", "cond", "switch_case", "while_loop",
    "batch_norm", "bilinear_tensor_product", "conv2d", "conv2d_transpose", "conv3d",
    "conv3d_transpose", "embedding", "fc", "group_norm", "instance_norm", "layer_norm", "prelu",
    "spectral_norm", "deform_conv2d", "row_conv",
]  # fmt: skip

__getattr__, __dir__ = _on_demand(__name__)
