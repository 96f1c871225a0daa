"""Python that runs in the middle of a Program: `py_func`.

It is a host call that writes the state `EFFECTS`. That keeps it from being pruned or merged, puts
it in order with the others, and carries it through branches and loops.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock._core.lines import error
from oarlock._core.operations import operation
from oarlock._core.tensor_base import TensorBase
from oarlock._core.trees import as_list
from oarlock._ops.kinds import Tensor, Tensors, prim
from oarlock._static.plan import EFFECTS
from oarlock._static.program import Variable, require_static
from oarlock.dialects.dtypes import BY_STORAGE, DType
from oarlock.runtime.host import CALLBACKS


def registered(callback: Callable[..., None]) -> int:
    """A callback takes the operands and then the results, which it fills."""
    CALLBACKS.append(callback)
    return len(CALLBACKS) - 1


def call_back(key: int, operands: Sequence[Tensor], results: Sequence[Any]) -> list[Tensor]:
    """Each of `results` pairs a dtype with a shape."""
    dtypes, shapes = tuple(x.label for x, _ in results), tuple(tuple(x) for _, x in results)
    return prim.host.Callback.all_of(*operands, key=key, dtypes=dtypes, shape=shapes)


def tensors_in(value: Any, callee: str) -> list[Any]:
    if strangers := [x for x in as_list(value) if not isinstance(x, TensorBase)]:
        raise error(TypeError, callee, f"expected a Tensor, but got {type(strangers[0]).__name__}")
    return as_list(value)


@operation(returns=tuple, writes=("effects",))
def _py_func(
    effects: Tensor, inputs: Tensors, declared: Any, keys: Any, skipped: Any
) -> tuple[Tensor, ...]:
    """One call runs the function and tells the unknown sizes, and another fetches the results."""
    (run, fetch, backward), unknown = keys, sum(shape.count(-1) for _, shape in declared)
    (report,) = call_back(run, [effects, *inputs], [(DType.INT64, [1 + unknown])])
    sizes = iter(prim.sizes_from(prim.narrow(report, 0, 1, unknown)) if unknown else ())
    types = [(dtype, [next(sizes) if n == -1 else n for n in shape]) for dtype, shape in declared]
    results = call_back(fetch, [report], types) if declared else []

    def vjp(*both: Tensor) -> list[Tensor]:
        seen = [x for k, x in enumerate([*inputs, *both[len(results) :]]) if k not in skipped]
        wanted = [(x.dtype, x.shape) for x in inputs]
        found = call_back(backward, [*seen, *both[: len(results)]], wanted)
        return [g for g in found if g.dtype.is_float]

    if backward is not None and results:
        results = prim.with_gradients(results, [x for x in inputs if x.dtype.is_float], vjp)
    return prim.narrow(report, 0, 0, 1), *results


def _checked(value: Any, dtype: DType, shape: Sequence[int], what: str) -> np.ndarray:
    array = np.asarray(value)
    sizes = zip(shape, array.shape, strict=False)
    if array.dtype != dtype.storage or len(shape) != array.ndim or any(
        a not in (b, -1) for a, b in sizes
    ):  # fmt: skip
        got = f"{array.dtype}{list(array.shape)}"
        raise ValueError(f"{what} must return {dtype.label}{list(shape)}, but gave {got}")
    return array


def _as_many(returned: Any, wanted: int, what: str) -> list[Any]:
    values = list(returned) if isinstance(returned, list | tuple) else [returned]
    if wanted and len(values) != wanted:
        raise ValueError(f"{what} must return {wanted} arrays, but gave {len(values)}")
    return values[:wanted]


class _Function:
    """The callbacks of one `py_func`. The user's functions get copies, which they may keep."""

    def __init__(self, func: Any, backward_func: Any, declared: Sequence[Any], inputs: int):
        self._func, self._backward_func = func, backward_func
        self._declared, self._inputs, self._kept = declared, inputs, threading.local()

    def run(self, effects: np.ndarray, *arrays: np.ndarray) -> None:
        *operands, report = arrays
        returned = _as_many(self._func(*map(np.array, operands)), len(self._declared), "func")
        self._kept.results, sizes = [], [0]
        for value, (dtype, shape) in zip(returned, self._declared, strict=True):
            self._kept.results.append(array := _checked(value, dtype, shape, "func"))
            sizes += [real for size, real in zip(shape, array.shape, strict=True) if size == -1]
        report[:] = sizes

    def fetch(self, report: np.ndarray, *results: np.ndarray) -> None:
        for result, array in zip(results, vars(self._kept).pop("results"), strict=True):
            result[...] = array

    def backward(self, *arrays: np.ndarray) -> None:
        operands, results = arrays[: -self._inputs], arrays[-self._inputs :]
        returned = self._backward_func(*map(np.array, operands))
        found = _as_many(returned, self._inputs, "backward_func")
        for result, value in zip(results, found, strict=True):
            wanted = BY_STORAGE[result.dtype], result.shape
            result[...] = 0 if value is None else _checked(value, *wanted, "backward_func")


def py_func(
    func: Callable[..., Any],
    x: Any,
    out: Any,
    backward_func: Callable[..., Any] | None = None,
    skip_vars_in_backward_input: Any = None,
) -> Any:
    """On each run, sets the Variables `out` to `func` of the arrays of `x`.

    `backward_func` takes `x` and `out`, less the skipped ones, and then the gradients of `out`.
    It gives a gradient or None for each of `x`.
    """
    require_static("py_func")
    if not callable(func) or not (backward_func is None or callable(backward_func)):
        raise error(TypeError, "py_func", "func and backward_func must be callable")
    inputs, outputs, left = (
        tensors_in(y, "py_func") for y in (x, out, skip_vars_in_backward_input)
    )
    everything = list(map(id, inputs + outputs))
    if strangers := [y.name for y in left if id(y) not in everything]:
        raise error(ValueError, "py_func", f"cannot skip {strangers}, which are not in x or out")
    declared = [(y.dtype, y.shape) for y in outputs]
    own = _Function(func, backward_func, declared, len(inputs))
    keys = [
        registered(own.run),
        registered(own.fetch),
        backward_func and registered(own.backward),
    ]
    skipped = [k for k, y in enumerate(everything) if y in map(id, left)]
    results = _py_func(Variable(EFFECTS), inputs, declared, keys, skipped)
    for target, result in zip(outputs, results, strict=True):
        result.stop_gradient |= backward_func is None
        if not target.persistable:
            result._node.name = target.name
        target._overwrite(result)
    return out
