"""`paddle.linalg`."""

from oarlock._ops.norms import norm, vector_norm
from oarlock._ops.products import matmul
from oarlock._ops.reshaping import matrix_transpose

__all__ = ["matmul", "matrix_transpose", "norm", "vector_norm"]
