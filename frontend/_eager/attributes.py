"""What scripts ask a tensor about its kind. Every one is dense, and in one process."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock._core.dtypes import own_array
from oarlock._core.lines import error
from oarlock._core.places import Place, as_gpu, device_name
from oarlock._core.tensor_base import TensorBase
from oarlock._eager.storage import Storage
from oarlock._eager.tape import Node, Taped
from oarlock._eager.tensor import Tensor, fresh
from oarlock.runtime.gpu.arrays import moved


class GradNode:
    """A call on the tape, for looking at."""

    def __init__(self, node: Node) -> None:
        self._node = node

    def name(self) -> str:
        node = self._node
        call = node.recipe.computation.name if isinstance(node, Taped) else type(node).__name__
        return f"{call.title().replace('_', '')}GradNode"

    @property
    def next_functions(self) -> list[GradNode]:
        """Those that made its arguments."""
        return [GradNode(x[0]) for x in self._node.sources.values() if type(x) is tuple]


class Elements:
    """What `get_tensor()` gives: the way in which older scripts read and replace a value."""

    def __init__(self, owner: Tensor) -> None:
        self._owner = owner

    def set(self, array: Any, place: Any = None) -> None:
        owner = self._owner
        gpu = owner._gpu if place is None else as_gpu(place, "set")
        storage = Storage(moved(own_array(array, None, "set"), gpu))
        if storage.form is owner._storage.form:
            owner._store(fresh(storage.array))
        else:
            owner.data = Tensor._over(storage)

    def shape(self) -> list[int]:
        return list(self._owner.shape)

    def _place(self) -> Place:
        return self._owner.place

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self._owner.__array__(dtype, copy)


def _apply(self: Tensor, func: Callable[[Tensor], Tensor]) -> Tensor:
    """`func(self)`, for a tensor that needs no gradient."""
    if not self.stop_gradient:
        raise error(RuntimeError, "apply", "cannot be used on a tensor that needs a gradient")
    return func(self)


def _apply_in_place(self: Tensor, func: Callable[[Tensor], Tensor]) -> Tensor:
    self._become(_apply(self, func))
    return self


_NEVER = ["is_dist", "is_selected_rows", "is_sparse", "is_sparse_coo", "is_sparse_csr"]
_OF_BOTH_MODES: dict[str, Any] = {
    **dict.fromkeys(_NEVER, lambda self: False),
    **dict.fromkeys(["is_dense", "is_tensor", "_is_initialized"], lambda self: True),
    **dict.fromkeys(["placements", "process_mesh"], None),
    "is_same_shape": lambda self, y: self.shape == y.shape,
    "itemsize": property(lambda self: self.dtype.itemsize),
    "layout": "NCHW",
}
_OF_DYGRAPH: dict[str, Any] = {
    # Private in Paddle, but its model libraries call them.
    "_copy_to": lambda self, place, blocking: self.detach().to(place).clone(),
    "_grad_ivar": lambda self: self.grad,
    "_numel": lambda self: self.size,
    "_to": lambda self, *args, **keywords: self.to(*args, **keywords),
    "apply": _apply,
    "apply_": _apply_in_place,
    "device": property(lambda self: device_name(self._gpu)),
    "get_device": lambda self: -1 if self._gpu is None else self._gpu.number,
    "get_strides": lambda self: self.strides,
    "get_tensor": lambda self: Elements(self),
    "grad_": Tensor.grad,
    "grad_fn": property(lambda self: (origin := self._source()) and GradNode(origin[0])),
    "is_cuda": property(lambda self: self._gpu is not None),
    "pin_memory": lambda self, blocking=True: self.cpu(),
    "value": lambda self: self,
}
for _class, _table in ((TensorBase, _OF_BOTH_MODES), (Tensor, _OF_DYGRAPH)):
    for _name, _value in _table.items():
        setattr(_class, _name, _value)
