"""Paddle's functions, by family. Importing it also readies both modes and the Tensor methods."""

from oarlock._eager import autograd, dispatch, hooks  # noqa: F401
from oarlock._ops import methods  # noqa: F401

# isort: split
# A saved model calls these by name, in a process that may never import `nn`.
from oarlock._ops import (  # noqa: F401
    alignment,
    dropout,
    embedding,
    entropies,
    patches,
    recurrent,
    warping,
)
