"""`paddle.linalg`."""

from oarlock._ops.norms import norm, vector_norm
from oarlock._ops.products import matmul
from oarlock._ops.reshaping import matrix_transpose
from oarlock._ops.solving import inverse as inv

__all__ = ["inv", "matmul", "matrix_transpose", "norm", "vector_norm"]
