"""Where the results of each view function lie in its argument.

NumPy does the arithmetic of strides, on an array that has none of its elements. The function
itself has checked the arguments by then, and given the results' shapes.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from oarlock._core.views import RESHAPES
from oarlock._eager.storage import Form, Layout
from oarlock.dialects.dtypes import DType
from oarlock.runtime.buffers import address

_ANCHOR = np.zeros(1, np.uint8)  # so that a byte stands for an element


def _listed(value: Any) -> Any:
    """Flat, since a tensor of one element in a list comes as a tuple of its own."""
    return sum(map(_listed, value), ()) if isinstance(value, tuple) else (value,)


def _strided_slice(x: np.ndarray, axes: Any, starts: Any, ends: Any, strides: Any) -> Any:
    for axis, *bounds in zip(*map(_listed, (axes, starts, ends, strides)), strict=True):
        x = x[(slice(None),) * (axis % x.ndim) + (slice(*bounds),)]
    return x


def _narrow(input: np.ndarray, dim: int, start: Any, length: Any) -> Any:
    first = _listed(start)[0] + input.shape[dim] * (_listed(start)[0] < 0)
    return _strided_slice(input, dim, first, first + _listed(length)[0], 1)


def _getitem(x: np.ndarray, index: Any, steps: Any) -> Any:
    strides = iter(steps)
    if any(isinstance(item, bool) for item in index):
        return None
    items = [
        slice(item[0], item[1], next(strides))
        if isinstance(item, tuple)
        else ...
        if item == "..."
        else item
        for item in index
    ]
    return x[tuple(items if ... in items else [*items, ...])]  # which keeps a 0-d result an array


def _as_strided(x: np.ndarray, shape: Any, stride: Any, start: int) -> Any:
    """`x` is dense."""
    return as_strided(x.reshape(-1)[start:], _listed(shape), _listed(stride))


def _sliding_windows(x: np.ndarray, axis: int, size: int, step: int) -> Any:
    shape, strides = [*x.shape, size], [*x.strides, x.strides[axis]]
    axis %= x.ndim
    shape[axis], strides[axis] = (shape[axis] - size) // step + 1, strides[axis] * step
    return as_strided(x, shape, strides)


def _as_real(x: np.ndarray) -> Any:
    return as_strided(x, [*x.shape, 2], [*(2 * step for step in x.strides), 1])


def _as_complex(x: np.ndarray) -> Any:
    *shape, _ = x.shape
    *steps, last = x.strides
    if last != 1 or any(step % 2 for size, step in zip(shape, steps, strict=True) if size > 1):
        return None
    return as_strided(x, shape, [step // 2 for step in steps])


def _reinterpreted(x: np.ndarray, old: DType, new: DType) -> Any:
    if old.itemsize == new.itemsize:
        return x
    *shape, length = x.shape
    steps = [divmod(step * old.itemsize, new.itemsize) for step in x.strides[:-1]]
    if (length > 1 and x.strides[-1] != 1) or any(rest for _, rest in steps):
        return None
    length = length * old.itemsize // new.itemsize
    return as_strided(x, [*shape, length], [*(step for step, _ in steps), 1])


_RULES: dict[str, Callable[..., Any]] = {
    "transpose": lambda x, perm: x.transpose(_listed(perm)) if x.ndim else x,
    "swapaxes": lambda x, first, second: x.swapaxes(first, second) if x.ndim else x,
    "matrix_transpose": lambda x: x.swapaxes(-1, -2),
    "t": lambda input: input.T,
    "moveaxis": lambda x, source, destination: (
        np.moveaxis(x, _listed(source), _listed(destination)) if x.ndim else x
    ),
    "diagonal": lambda x, offset, axis1, axis2: x.diagonal(offset, axis1, axis2),
    "unbind": lambda input, axis: [
        np.moveaxis(input, axis, 0)[k, ...] for k in range(input.shape[axis])
    ],
    "strided_slice": _strided_slice,
    "slice": lambda input, axes, starts, ends: _strided_slice(
        input, axes, starts, ends, (1,) * len(axes)
    ),
    "narrow": _narrow,
    "as_strided": _as_strided,
    "sliding_windows": _sliding_windows,
    "getitem": _getitem,
    "reinterpreted": _reinterpreted,
    "as_real": _as_real,
    "as_complex": _as_complex,
    "real": lambda x: _as_real(x)[..., 0],
    "imag": lambda x: _as_real(x)[..., 1],
}


def _reshaped(x: np.ndarray, shape: tuple[int, ...]) -> np.ndarray | None:
    try:
        return x.reshape(shape, copy=False)
    except ValueError:
        return None


def layouts_of(
    name: str, arguments: dict[str, Any], strides: Sequence[int], results: Sequence[Form]
) -> list[Layout] | None:
    """None if the call copies, as a reshape must when no strides give its order.

    The first argument is a `Form`, and has these `strides`.
    """
    first, form = next(iter(arguments.items()))
    x = as_strided(_ANCHOR, form.shape, strides)
    if name in RESHAPES:
        found = _reshaped(x, results[0].shape)
    else:
        found = _RULES[name](**arguments | {first: x})
    if found is None:
        return None
    views = found if isinstance(found, list) else [found]
    if [view.shape for view in views] != [result.shape for result in results]:
        raise AssertionError(f"the layout of {name} disagrees with its shape")
    return [
        Layout(result, address(view) - address(x), view.strides)
        for view, result in zip(views, results, strict=True)
    ]
