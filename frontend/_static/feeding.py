"""From what the user feeds to the arrays that a Program declares."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from oarlock._core.lines import error
from oarlock._eager.tensor import Tensor
from oarlock._static.graph import OFFSETS, Node
from oarlock._static.scope import DenseTensor
from oarlock.dialects.dtypes import BY_STORAGE, encode
from oarlock.runtime.buffers import dense
from oarlock.runtime.gpu.arrays import Array, DeviceArray


def misfit(what: str, node: Node, array: Array) -> Exception:
    got = BY_STORAGE[array.dtype].label if array.dtype in BY_STORAGE else array.dtype.name
    text = f"the {what} {node.name!r} must be {node.type_text}, but is {got}{list(array.shape)}"
    return error(ValueError, "run", text)


def fed_array(node: Node, feed: Mapping[str, Any]) -> Array:
    array = feed.get(node.name)
    if type(array) is not np.ndarray:
        array = _converted(node, array, feed)
    array = array if isinstance(array, DeviceArray) else dense(array)
    if array.dtype != node.dtype.storage:
        raise misfit("feed", node, array)
    if array.shape != node.shape:
        sizes = zip(node.shape, array.shape, strict=False)
        if array.ndim != len(node.shape) or any(a not in (b, -1) for a, b in sizes):
            raise misfit("feed", node, array)
    return array


def _converted(node: Node, value: Any, feed: Mapping[str, Any]) -> Array:
    """A feed that is not a plain array. Python numbers take the declared dtype if they fit it."""
    if value is None and (owner := node.name.removesuffix(OFFSETS)) != node.name:
        if not isinstance(held := feed.get(owner), DenseTensor) or len(held.lod()) != 1:
            text = f"the feed {owner!r} needs one level of sequences; use base.create_lod_tensor"
            raise error(ValueError, "run", text)
        return np.array(held.lod()[0], np.int64)
    if value is None:
        given = "None" if node.name in feed else f"only {list(feed)}"
        text = f"the feed {node.name!r} is missing: expected {node.type_text}, but got {given}"
        raise error(ValueError, "run", text)
    if isinstance(value, DenseTensor):
        if value._array is None:
            raise error(
                ValueError, "run", f"the feed {node.name!r} holds nothing; call set() first"
            )
        return value._array.copy()  # it may be state, which the run updates in place
    if isinstance(value, DeviceArray):  # from a predictor's handle
        return value
    if isinstance(value, Tensor):
        return value._storage.array
    try:
        array = np.asarray(value)
    except ValueError as problem:
        raise error(ValueError, "run", f"the feed {node.name!r} is no array: {problem}") from None
    if hasattr(value, "__array__") or array.dtype.kind not in "biufc":
        return array
    if array.dtype.kind == "c" and not node.dtype.is_complex:
        return array
    converted = encode(array, node.dtype)
    return converted if node.dtype.is_inexact or np.array_equal(converted, array) else array
