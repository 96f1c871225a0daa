"""From a list of samples to a batch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any

import numpy as np

from oarlock._core.lines import error
from oarlock._eager.tensor import Tensor

_CALLEE = "default_collate_fn"


def _stacked(fields: Sequence[Any]) -> np.ndarray:
    arrays = [x._on_host() if isinstance(x, Tensor) else x for x in fields]
    try:
        return np.array(arrays)
    except ValueError:
        shapes = list(map(list, dict.fromkeys(map(np.shape, arrays))))
        text = f"cannot stack the shapes {shapes[:4]}; pad them in a collate_fn"
        raise error(ValueError, _CALLEE, text) from None


def default_collate_fn(batch: Sequence[Any]) -> Any:
    """Stacks the samples field by field. Tensors give a tensor, and text stays a list."""
    first = batch[0]
    if isinstance(first, str | bytes):
        return batch
    if isinstance(first, Tensor):
        return Tensor(_stacked(batch))
    if isinstance(first, np.ndarray | np.generic | Number):
        return _stacked(batch)
    if isinstance(first, Mapping):
        return {key: default_collate_fn([sample[key] for sample in batch]) for key in first}
    if not isinstance(first, Sequence):
        text = f"a sample holds arrays, tensors, numbers and text, but not {type(first).__name__}"
        raise error(TypeError, _CALLEE, text)
    if len(counts := set(map(len, batch))) > 1:
        raise error(RuntimeError, _CALLEE, f"the samples have {sorted(counts)} fields")
    return [default_collate_fn(field) for field in zip(*batch, strict=True)]
