"""Compiles and runs one Paddle call, or a gradient of one."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from oarlock._core import flags
from oarlock._core.calls import Call, Runtime, Slot
from oarlock._core.lines import Line, error, user_line
from oarlock._core.operations import TABLE
from oarlock.compiler import cache
from oarlock.compiler.cache import Variants
from oarlock.dialects.dtypes import BY_STORAGE
from oarlock.runtime.artifact import MOST_GUARDED_VALUES, FailedCheck
from oarlock.runtime.executable import Bound, Kept
from oarlock.runtime.gpu.arrays import Array
from oarlock.runtime.gpu.devices import Device

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp
    from xdsl.ir import SSAValue

    from oarlock._core.recording import Recorder

_NARROW, _LARGE = 8, 4096  # a narrow last axis of a large tensor is worth code of its own


class Backward(NamedTuple):
    """One differentiation: of these results, with respect to these arguments, by position.

    It takes the arguments of what it differentiates, then those results, then their gradients.
    """

    results: tuple[int, ...]
    arguments: tuple[int, ...]


def as_array(operand: Runtime) -> np.ndarray:
    if operand.role == "size":
        return np.empty((operand.value, 0), np.int64)
    return np.array(operand.value)


class Computation:
    """What a recipe starts from. `text` describes it in full, and its arguments have `roles`."""

    name: str
    text: str
    roles: tuple[str | None, ...]
    steady: tuple[int, ...] = ()  # the arguments that are weights, where it is not differentiated
    reads_results = True  # whether its gradients use the saved ones

    def declared_shapes(self, arrays: Sequence[Array]) -> list[tuple[int, ...]]:
        """-1 for each size that is left open, in its arguments and in those of its gradients."""
        raise NotImplementedError

    def record(
        self, recorder: Recorder, values: list[SSAValue], arrays: Sequence[Array], forward: bool
    ) -> Sequence[SSAValue]:
        """Its results. Without `forward` they are only there to be differentiated."""
        raise NotImplementedError

    def blame(self, failure: FailedCheck) -> Exception:
        return error(failure.kind, self.name, str(failure))


class OneCall(Computation):
    """Its first results replace the operands at `writes`."""

    def __init__(self, call: Call, roles: tuple[str | None, ...], writes: tuple[int, ...]) -> None:
        self.name, self.call, self.roles, self.writes = call.name, call, roles, writes
        weight = dict(call.arguments).get("weight")
        if isinstance(weight, Slot) and not roles[weight.position] and not writes:
            self.steady = (weight.position,)
        self.text = repr((call, roles, writes))  # to Python, 1, 1.0 and True are all the same

    def declared_shapes(self, arrays: Sequence[Array]) -> list[tuple[int, ...]]:
        def declared(array: Array) -> tuple[int, ...]:
            shape = [1 if size == 1 and axis else -1 for axis, size in enumerate(array.shape)]
            if array.ndim > 1 and array.shape[-1] < _NARROW and array.size >= _LARGE:
                shape[-1] = array.shape[-1]
            return tuple(shape)

        return list(map(declared, arrays))

    def record(
        self, recorder: Recorder, values: list[SSAValue], arrays: Sequence[Array], forward: bool
    ) -> Sequence[SSAValue]:
        from oarlock._core.recording import Declared, declare_results

        def concrete(array: Array, role: str | None) -> Any:
            if role:
                return Runtime(role, array.shape[0] if role == "size" else np.asarray(array).item())
            small = array.dtype.kind == "i" and array.size <= MOST_GUARDED_VALUES
            values = tuple(np.ravel(array).tolist()) if small else None
            return Declared(BY_STORAGE[array.dtype], array.shape, values)

        line = user_line()
        declared = declare_results(self.call, list(map(concrete, arrays, self.roles)), line)
        unsized = [Declared(result.dtype, (-1,) * len(result.shape)) for result in declared]
        results = recorder.call(self.call, values, unsized, line)
        for position, result in zip(self.writes if forward else (), results, strict=False):
            recorder.update(values[position], result)
        return results[len(self.writes) :]


class Recipe:
    """A computation, differentiated any number of times, for arguments of fixed dtypes."""

    def __init__(
        self, computation: Computation, gpu: Device | None, backwards: tuple[Backward, ...] = ()
    ) -> None:
        self.computation, self.gpu, self.backwards = computation, gpu, backwards
        self._gradients: dict[tuple[Any, ...], Recipe] = {}
        self._latest: tuple[Any, Any] = None, None  # shapes, and their binding

    def gradient(self, results: tuple[int, ...], arguments: tuple[int, ...]) -> Recipe:
        if (found := self._gradients.get((results, arguments))) is None:
            backwards = (*self.backwards, Backward(results, arguments))
            found = Recipe(self.computation, self.gpu, backwards)
            self._gradients[results, arguments] = found
        return found

    def bind(self, arrays: Sequence[Array]) -> Bound:
        shapes = [cache.checks_finite, *[array.shape for array in arrays]]
        latest, binding = self._latest
        if shapes != latest or not binding.accepts(arrays):
            types = [x.dtype.str for x in arrays], self.computation.declared_shapes(arrays)
            key = f"{self.computation.text} {self.backwards} {types}"
            if cache.checks_finite and not isinstance(self.computation, OneCall):
                key += f" {id(self.computation)}"  # the code names lines, which the text lacks
            binding = _variants(_Keyed(key, self), self.gpu).bind(arrays)
            self._latest = shapes, binding
        return binding

    def run(
        self,
        binding: Bound,
        arrays: Sequence[Array],
        kept: Kept | None = None,
        line: Line | None = None,
    ) -> list[Array]:
        """`line` is that of the call, where this is its gradient."""
        try:
            results = binding.run(arrays, kept)
        except FailedCheck as failure:
            raise self.computation.blame(failure) from None
        except MemoryError as failure:
            raise error(MemoryError, self.computation.name, str(failure)) from None
        if flags.values["FLAGS_check_nan_inf"]:
            made = [*(arrays[k] for k in binding.signature.written), *results]
            flags.check_finite(self.computation.name + "_grad" * len(self.backwards), made, line)
        return results

    def record(self, arrays: Sequence[Array]) -> ModuleOp:
        from oarlock._core.recording import Recorder

        computation, recorder = self.computation, Recorder()
        count = len(computation.roles)
        roles = [{"role": role} if role else {} for role in computation.roles]
        roles += [{}] * (len(arrays) - count)
        shapes = computation.declared_shapes(arrays)
        values = [
            recorder.argument(BY_STORAGE[array.dtype], shape, array, **role)
            for array, shape, role in zip(arrays, shapes, roles, strict=True)
        ]
        results = computation.record(recorder, values[:count], arrays, not self.backwards)
        for backward in self.backwards:
            width = len(backward.results)
            saved, seeds = values[count : count + width], values[count + width : count + 2 * width]
            targets = [results[position] for position in backward.results]
            inputs = [values[position] for position in backward.arguments]
            saved = saved if computation.reads_results else []
            results = recorder.gradient([targets, seeds, inputs, [], saved], user_line())
            count += 2 * width
        return recorder.module(results, () if self.backwards else computation.steady)


class _Keyed(NamedTuple):
    """A recipe that is compared by its text."""

    text: str
    recipe: Recipe

    def __hash__(self) -> int:
        return hash(self.text)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Keyed) and self.text == other.text


@lru_cache(maxsize=4096)
def _variants(keyed: _Keyed, gpu: Device | None) -> Variants:
    recipe = keyed.recipe
    name = recipe.computation.name + "_grad" * len(recipe.backwards)
    return Variants(
        name, keyed.text, recipe.record, TABLE, gpu, isinstance(recipe.computation, OneCall)
    )
