"""Enters the functions that the rows call by name, as a process may never import `nn`."""

from oarlock._formats.reading import functions  # noqa: F401
from oarlock._ops import (  # noqa: F401
    alignment,
    class_suppression,
    dropout,
    embedding,
    entropies,
    patches,
    proposals,
    recurrent,
    region_pooling,
    unpooling,
    warping,
)
