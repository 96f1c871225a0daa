"""Describes an input before there is one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from oarlock._core.dtypes import as_dtype
from oarlock._core.lines import error
from oarlock._core.tensor_base import TensorBase


def _sizes(shape: Any) -> tuple[int, ...]:
    if not isinstance(shape, list | tuple):
        text = f"the shape must be a list or tuple, but is {type(shape).__name__}"
        raise error(TypeError, "InputSpec", text)
    if not all(isinstance(size, int | np.integer | None) for size in shape):
        raise error(ValueError, "InputSpec", f"the shape must list integers, but is {shape}")
    return tuple(-1 if size is None or size < 0 else int(size) for size in shape)


class InputSpec:
    """A shape, a dtype and a name. A size of None or -1 may differ from call to call."""

    def __init__(
        self,
        shape: Sequence[int | None],
        dtype: Any = "float32",
        name: str | None = None,
        stop_gradient: bool = False,
    ) -> None:
        self.shape = _sizes(shape)
        self.dtype = None if dtype is None else as_dtype(dtype, "InputSpec")
        self.name, self.stop_gradient = name, stop_gradient

    @classmethod
    def from_tensor(cls, tensor: Any, name: str | None = None) -> Self:
        if not isinstance(tensor, TensorBase):
            text = f"expected a Tensor, but got {type(tensor).__name__}"
            raise error(ValueError, "from_tensor", text)
        return cls(tensor.shape, tensor.dtype, name or tensor.name)

    @classmethod
    def from_numpy(cls, ndarray: np.ndarray, name: str | None = None) -> Self:
        return cls(ndarray.shape, ndarray.dtype, name)

    def batch(self, batch_size: Any) -> Self:
        """Puts a size in front, in place."""
        sizes = _sizes(batch_size if isinstance(batch_size, list | tuple) else [batch_size])
        if len(sizes) != 1:
            raise error(ValueError, "batch", f"expected one size, but got {batch_size}")
        self.shape = (*sizes, *self.shape)
        return self

    def unbatch(self) -> Self:
        """Takes the first size off, in place."""
        if not self.shape:
            raise error(ValueError, "unbatch", "the shape has no sizes")
        self.shape = self.shape[1:]
        return self

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.shape, self.dtype, self.stop_gradient))

    def __repr__(self) -> str:
        return (
            f"InputSpec(shape={self.shape}, dtype={self.dtype}, name={self.name}, "
            f"stop_gradient={self.stop_gradient})"
        )
