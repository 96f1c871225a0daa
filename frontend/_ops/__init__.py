"""Paddle's functions, by family. Importing it also readies both modes and the Tensor methods."""

from oarlock._eager import autograd, dispatch, hooks  # noqa: F401
from oarlock._ops import methods  # noqa: F401
