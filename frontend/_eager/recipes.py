"""Compiles and runs one Paddle call, or a gradient of one."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from oarlock._core.calls import Call, Runtime
from oarlock._core.lines import error, user_line
from oarlock._core.operations import TABLE
from oarlock.compiler.cache import Variants
from oarlock.dialects.dtypes import BY_STORAGE
from oarlock.dialects.errors import InternalError
from oarlock.runtime.artifact import MOST_GUARDED_VALUES
from oarlock.runtime.executable import Bound, FailedCheck
from oarlock.runtime.gpu.arrays import Array
from oarlock.runtime.gpu.devices import Device

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

_NARROW, _LARGE = 8, 4096  # a narrow last axis of a large tensor is worth code of its own


class Backward(NamedTuple):
    """One differentiation: of these results, with respect to these arguments, by position.

    It takes the arguments of what it differentiates, then those results, then their gradients.
    """

    results: tuple[int, ...]
    arguments: tuple[int, ...]


class Recipe(NamedTuple):
    """A call whose operands have these `roles`, differentiated any number of times."""

    call: Call
    roles: tuple[str | None, ...]
    gpu: Device | None
    backwards: tuple[Backward, ...] = ()


def as_array(operand: Runtime) -> np.ndarray:
    if operand.role == "size":
        return np.empty((operand.value, 0), np.int64)
    return np.array(operand.value)


def _declared_shape(array: Array) -> tuple[int, ...]:
    """-1 for each size, except where a known size gives much better code."""
    shape = [1 if size == 1 and axis else -1 for axis, size in enumerate(array.shape)]
    if array.ndim > 1 and array.shape[-1] < _NARROW and array.size >= _LARGE:
        shape[-1] = array.shape[-1]
    return tuple(shape)


def _record(recipe: Recipe, arrays: Sequence[Array]) -> ModuleOp:
    from oarlock._core.recording import Declared, Recorder, declare_results

    def concrete(array: Array, role: str | None) -> Any:
        if role:
            return Runtime(role, array.shape[0] if role == "size" else np.asarray(array).item())
        small = array.dtype.kind == "i" and array.size <= MOST_GUARDED_VALUES
        values = tuple(np.ravel(array).tolist()) if small else None
        return Declared(BY_STORAGE[array.dtype], array.shape, values)

    recorder, line, count = Recorder(), user_line(), len(recipe.roles)
    roles = [{"role": role} if role else {} for role in recipe.roles] + [{}] * (len(arrays) - count)
    values = [
        recorder.argument(BY_STORAGE[array.dtype], _declared_shape(array), array, **role)
        for array, role in zip(arrays, roles, strict=True)
    ]
    declared = declare_results(recipe.call, list(map(concrete, arrays, recipe.roles)), line)
    unsized = [Declared(result.dtype, (-1,) * len(result.shape)) for result in declared]
    results = recorder.call(recipe.call, values[:count], unsized, line)
    for backward in recipe.backwards:
        width = len(backward.results)
        saved, seeds = values[count : count + width], values[count + width : count + 2 * width]
        targets = [results[position] for position in backward.results]
        inputs = [values[position] for position in backward.arguments]
        results = recorder.gradient([targets, seeds, inputs, [], saved], line)
        count += 2 * width
    return recorder.module(results)


class _Keyed(NamedTuple):
    """A recipe that is compared by its text, since to Python 1, 1.0 and True are all the same."""

    text: str
    recipe: Recipe

    def __hash__(self) -> int:
        return hash(self.text)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Keyed) and self.text == other.text


@lru_cache(maxsize=4096)
def _variants(keyed: _Keyed, types: tuple[Any, ...], gpu: Device | None) -> Variants:
    recipe = keyed.recipe
    name = recipe.call.name + "_grad" * len(recipe.backwards)
    return Variants(name, f"{keyed.text} {types}", partial(_record, recipe), TABLE, gpu)


def bind(recipe: Recipe, arrays: Sequence[Array]) -> Bound:
    types = tuple([(array.dtype, _declared_shape(array)) for array in arrays])
    text = repr((recipe.call, recipe.roles, recipe.backwards))
    return _variants(_Keyed(text, recipe), types, recipe.gpu).bind(arrays)


def hollow(array: Array) -> np.ndarray:
    """Stands in for an argument whose shape is needed, but not its elements."""
    return np.broadcast_to(np.zeros((), array.dtype), array.shape)


def _is_hollow(array: Array) -> bool:
    return isinstance(array, np.ndarray) and not array.flags.c_contiguous


def run(recipe: Recipe, arrays: Sequence[Array]) -> list[Array]:
    """Arrays that are not on the recipe's device are copied there."""
    binding = bind(recipe, arrays)
    if recipe.backwards and any(_is_hollow(arrays[k]) for k in binding.signature.read):
        raise InternalError(f"the tape dropped what the gradient of {recipe.call.name} reads")
    try:
        return binding.run(arrays if recipe.gpu else list(map(np.asarray, arrays)))
    except FailedCheck as failure:
        raise error(failure.kind, recipe.call.name, str(failure)) from None
    except MemoryError as failure:
        raise error(MemoryError, recipe.call.name, str(failure)) from None
