"""`paddle.nn.initializer`."""

from oarlock._layers.initializers import (
    Assign,
    Constant,
    Initializer,
    Normal,
    Uniform,
    XavierNormal,
    XavierUniform,
)

__all__ = [
    "Assign", "Constant", "Initializer", "Normal", "Uniform", "XavierNormal", "XavierUniform",
]  # fmt: skip
