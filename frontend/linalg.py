"""`paddle.linalg`."""

from oarlock._ops.norms import norm, vector_norm
from oarlock._ops.products import matmul

__all__ = ["matmul", "norm", "vector_norm"]
