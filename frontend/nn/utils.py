"""`paddle.nn.utils`."""

from oarlock._layers.reparametrizing import (
    parameters_to_vector,
    remove_weight_norm,
    spectral_norm,
    vector_to_parameters,
    weight_norm,
)
from oarlock._lazy import on_demand as _on_demand
from oarlock.optimizer._clipping import clip_grad_norm_, clip_grad_value_

__all__ = [
    "clip_grad_norm_", "clip_grad_value_", "parameters_to_vector", "remove_weight_norm",
    "spectral_norm", "vector_to_parameters", "weight_norm",
]  # fmt: skip

__getattr__, __dir__ = _on_demand(__name__)
