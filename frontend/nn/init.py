"""`paddle.nn.init`: the initializers as functions that fill a tensor, and return it."""

from typing import Any as _Any

import numpy as _np

from oarlock._layers import initializers as _made
from oarlock._layers.initializers import calculate_gain

__all__ = [
    "calculate_gain", "constant_", "dirac_", "eye_", "kaiming_normal_", "kaiming_uniform_",
    "normal_", "ones_", "orthogonal_", "trunc_normal_", "uniform_", "xavier_normal_",
    "xavier_uniform_", "zeros_",
]  # fmt: skip


def _filled(tensor: _Any, initializer: _made.Initializer) -> _Any:
    initializer(tensor)
    return tensor


def constant_(tensor: _Any, val: float) -> _Any:
    return _filled(tensor, _made.Constant(val))


def ones_(tensor: _Any) -> _Any:
    return constant_(tensor, 1.0)


def zeros_(tensor: _Any) -> _Any:
    return constant_(tensor, 0.0)


def eye_(tensor: _Any) -> _Any:
    return _filled(tensor, _made.Assign(_np.eye(tensor.shape[0], tensor.shape[-1])))


def dirac_(tensor: _Any, groups: int = 1) -> _Any:
    return _filled(tensor, _made.Dirac(groups))


def uniform_(tensor: _Any, a: float = 0.0, b: float = 1.0) -> _Any:
    return _filled(tensor, _made.Uniform(a, b))


def normal_(tensor: _Any, mean: float = 0.0, std: float = 1.0) -> _Any:
    return _filled(tensor, _made.Normal(mean, std))


def trunc_normal_(
    tensor: _Any, mean: float = 0.0, std: float = 1.0, a: float = -2.0, b: float = 2.0
) -> _Any:
    return _filled(tensor, _made.TruncatedNormal(mean, std, a, b))


def orthogonal_(tensor: _Any, gain: float = 1) -> _Any:
    return _filled(tensor, _made.Orthogonal(gain))


def xavier_uniform_(
    tensor: _Any, gain: float = 1.0, fan_in: float | None = None, fan_out: float | None = None
) -> _Any:
    return _filled(tensor, _made.XavierUniform(fan_in, fan_out, gain))


def xavier_normal_(
    tensor: _Any, gain: float = 1.0, fan_in: float | None = None, fan_out: float | None = None
) -> _Any:
    return _filled(tensor, _made.XavierNormal(fan_in, fan_out, gain))


def kaiming_uniform_(
    tensor: _Any, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
) -> _Any:
    return _filled(tensor, _made.KaimingUniform(None, a, nonlinearity, mode))


def kaiming_normal_(
    tensor: _Any, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
) -> _Any:
    return _filled(tensor, _made.KaimingNormal(None, a, nonlinearity, mode))
