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
from oarlock._layers.older_initializers import (  # noqa: F401
    ConstantInitializer,
    MSRAInitializer,
    NormalInitializer,
    NumpyArrayInitializer,
    TruncatedNormalInitializer,
    UniformInitializer,
    XavierInitializer,
)
from oarlock._layers.parameters import set_global_initializer
from oarlock._lazy import on_demand as _on_demand

__all__ = [
    "Assign", "Constant", "Initializer", "Normal", "Uniform", "XavierNormal", "XavierUniform",
    "Bilinear", "Dirac", "KaimingNormal", "KaimingUniform", "Orthogonal", "TruncatedNormal",
    "calculate_gain", "set_global_initializer",
]  # fmt: skip

__getattr__, __dir__ = _on_demand(__name__)
