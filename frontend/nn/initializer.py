"""`paddle.nn.initializer`."""

from oarlock._layers.initializers import (
    Assign,
    Bilinear,
    Constant,
    Dirac,
    Initializer,
    KaimingNormal,
    KaimingUniform,
    Normal,
    Orthogonal,
    TruncatedNormal,
    Uniform,
    XavierNormal,
    XavierUniform,
    calculate_gain,
)
from oarlock._layers.parameters import set_global_initializer

__all__ = [
    "Assign", "Constant", "Initializer", "Normal", "Uniform", "XavierNormal", "XavierUniform",
    "Bilinear", "Dirac", "KaimingNormal", "KaimingUniform", "Orthogonal", "TruncatedNormal",
    "calculate_gain", "set_global_initializer",
]  # fmt: skip
