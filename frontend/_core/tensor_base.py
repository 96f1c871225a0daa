"""What an eager Tensor and a static Variable have in common."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Self

from oarlock.dialects.dtypes import DType


class TensorBase:
    """`_ops.methods` adds the operators and the methods that are Paddle functions."""

    __slots__ = ("__weakref__", "__dict__")
    __array_priority__ = 1000  # makes `array + tensor` our addition, and not NumPy's
    _has_sparse_gradient = False  # see `_ops.embedding`
    _is_number = False  # see `_jit.numbers`

    if TYPE_CHECKING:
        stop_gradient: bool

        @property
        def dtype(self) -> DType: ...

        @property
        def shape(self) -> list[int]: ...

        def __add__(self, other: Any) -> Any: ...

        def __getattr__(self, name: str) -> Any: ...

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def dim(self) -> int:
        return self.ndim

    ndimension = dim

    @property
    def size(self) -> Any:
        return self.numel() if -1 in self.shape else math.prod(self.shape)

    @property
    def requires_grad(self) -> bool:
        return not self.stop_gradient

    @requires_grad.setter
    def requires_grad(self, value: bool) -> None:
        self.stop_gradient = not value

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        self.requires_grad = requires_grad
        return self

    def _become(self, result: Any) -> None:
        """Stands for `result` from now on, as an `out=` argument does."""
        raise NotImplementedError

    def _overwrite(self, result: Any) -> None:
        """`_become`, which its base and its views follow."""
        self._become(result)

    def _become_view(self, result: Any) -> None:
        """Stands for `result`, which is a view of it, and writes nothing."""
        raise NotImplementedError

    def _is_at_hand(self) -> bool:
        """Whether Python can read its elements."""
        return False
