"""A trainable table of vectors."""

from __future__ import annotations

from typing import Any

from oarlock._core.aliases import aliased
from oarlock._core.lines import error
from oarlock._eager.tensor import Tensor
from oarlock._layers.initializers import Assign
from oarlock._layers.layer import Layer
from oarlock._layers.parameters import ParamAttr
from oarlock._layers.tree import PARAMETERS
from oarlock._ops.embedding import embedding


class Embedding(Layer):
    """Gives a row of its weight for each index. The row at `padding_idx` is zero, and stays so."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        *,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Any = None,
        _freeze: bool = False,
        device: Any = None,
        dtype: Any = None,
        weight_attr: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=dtype)
        shape = [num_embeddings, embedding_dim]
        if min(shape) <= 0:
            raise error(ValueError, "Embedding", f"the sizes must be positive, but are {shape}")
        if padding_idx is not None and not -num_embeddings <= padding_idx < num_embeddings:
            text = f"padding_idx {padding_idx} is out of range for {num_embeddings} rows"
            raise error(ValueError, "Embedding", text)
        self._num_embeddings, self._embedding_dim = shape
        self._padding_idx, self._max_norm, self._norm_type = padding_idx, max_norm, norm_type
        self._sparse, self._scale_grad_by_freq = sparse, scale_grad_by_freq
        if isinstance(_weight, PARAMETERS) and _weight.shape == shape:
            self.weight: Any = _weight
        else:
            attr = weight_attr if _weight is None else ParamAttr(initializer=Assign(_weight))
            self.weight = self.create_parameter(
                shape, attr, getattr(_weight, "dtype", None), device=device
            )
        self.weight.stop_gradient |= _freeze
        if padding_idx is not None and isinstance(self.weight, Tensor):
            values = self.weight.numpy()
            values[padding_idx] = 0
            self.weight.set_value(values)

    @property
    def padding_idx(self) -> int | None:
        return self._padding_idx

    @aliased(input="x")
    def forward(self, x: Any) -> Any:
        limit = self._max_norm, self._norm_type
        return embedding(
            x, self.weight, self._padding_idx, *limit, self._sparse, self._scale_grad_by_freq
        )

    def extra_repr(self) -> str:
        padding = "" if self._padding_idx is None else f", padding_idx={self._padding_idx}"
        return (
            f"{self._num_embeddings}, {self._embedding_dim}{padding}, sparse={self._sparse}, "
            f"scale_grad_by_freq={self._scale_grad_by_freq}"
        )
