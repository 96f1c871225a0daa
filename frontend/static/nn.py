"""`paddle.static.nn`."""

from oarlock._layers.parameters import create_parameter
from oarlock._layers.sampled_loss import nce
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
from oarlock._out_of_scope import stand_in as _stand_in
from oarlock._static.control_flow import case, cond, switch_case, while_loop
from oarlock.static._callbacks import py_func
from oarlock.static._printing import Assert
from oarlock.static._py_layer import static_pylayer
from oarlock.static._sequences import (
    sequence_conv,
    sequence_expand,
    sequence_first_step,
    sequence_last_step,
    sequence_pool,
    sequence_softmax,
)

sparse_embedding = _stand_in(f"{__name__}.sparse_embedding")  # its table is on a parameter server

__all__ = [
    "case", "cond", "switch_case", "while_loop",
    "batch_norm", "bilinear_tensor_product", "conv2d", "conv2d_transpose", "conv3d",
    "conv3d_transpose", "embedding", "fc", "group_norm", "instance_norm", "layer_norm", "prelu",
    "spectral_norm", "deform_conv2d", "row_conv", "nce", "py_func", "static_pylayer", "Assert",
    "create_parameter", "sparse_embedding", "sequence_conv", "sequence_expand",
    "sequence_first_step", "sequence_last_step", "sequence_pool", "sequence_softmax",
]  # fmt: skip

__getattr__, __dir__ = _on_demand(__name__)
