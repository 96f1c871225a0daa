"""The calls that a gradient may have to pass through."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock._core import flags
from oarlock._core.lines import Line, error, user_line
from oarlock._core.state import thread
from oarlock._eager.recipes import Recipe
from oarlock._eager.storage import form_of, times
from oarlock._eager.tensor import Tensor, fresh
from oarlock.dialects.errors import InternalError
from oarlock.runtime.gpu.arrays import Array

# Where a gradient goes: to one result of a node, or to a leaf. A leaf is known by its id, as
# `==` on tensors is an operator.
Edge = tuple["Node", int] | int
Clock = list[int] | None  # of a storage

ALWAYS_SAVED = 1 << 16  # bytes; asking whether a gradient needs such an array costs more
_SPOILED = [0, 0, sys.maxsize]


def edge_of(tensor: Tensor) -> Edge:
    return tensor._source() or id(tensor)


def exposed_edge_of(tensor: Tensor) -> Edge:
    """One that all of the tensor's gradient passes."""
    if (origin := tensor._source()) is not None:
        origin[0].expose()
    return edge_of(tensor)


def sources_of(operands: Sequence[Any], start: int = 0) -> dict[int, Any]:
    """The origin or the leaf of each operand that wants a gradient."""
    return {
        position: operand._origin or operand
        for position, operand in enumerate(operands, start)
        if isinstance(operand, Tensor) and not operand.stop_gradient and operand.dtype.is_inexact
    }


def freed() -> Exception:
    text = "the graph was freed by an earlier backward pass; pass retain_graph=True to that"
    return error(RuntimeError, "backward", text)


def overwritten(callee: str, what: str) -> Exception:
    text = (
        f"the gradient of {callee} needs {what}, which was modified by an inplace operation"
        " after the call; write to a clone of it instead"
    )
    return error(RuntimeError, "backward", text)


class Node:
    """`sources` has the origin or leaf of each argument that wants a gradient, by position.

    `hooks` has those of its results, by position.
    """

    hooks: dict[int, Any] | None = None
    sources: dict[int, Any]
    time: float

    def backward(self, seeds: dict[int, Tensor], wanted: tuple[int, ...]) -> Sequence[Any]:
        """The gradient of each `wanted` argument, or None, from those of some results."""
        raise NotImplementedError

    def release(self) -> None:
        """Lets go of what only `backward` needs."""

    def expose(self) -> None:
        """Comes before the gradient of one of its results is asked for, or hooked."""


class Passage(Node):
    """A step with one argument, which saves nothing. `back` maps the gradient."""

    def __init__(self, source: Any, back: Callable[[Tensor], Tensor] | None = None) -> None:
        self.time, self.sources, self._back = next(times), {0: source}, back

    def backward(self, seeds: dict[int, Tensor], wanted: tuple[int, ...]) -> Sequence[Any]:
        return [seeds[0] if self._back is None else self._back(seeds[0])]


class Packed:
    """What the innermost `saved_tensors_hooks` made of a tensor."""

    def __init__(self, tensor: Tensor) -> None:
        outer, self._form = thread.saving, tensor._storage.form
        (pack, self._unpack), thread.saving = outer[-1], ()
        try:
            self._packed = pack(tensor)
        finally:
            thread.saving = outer

    def unpacked(self) -> Tensor:
        tensor, form = self._unpack(self._packed), self._form
        if not isinstance(tensor, Tensor) or (tensor.dtype, tensor.shape) != (
            form.dtype,
            form.shape,
        ):
            text = f"the unpack hook must give a {form.dtype.label}{list(form.shape)} Tensor"
            raise error(ValueError, "backward", text)
        return tensor._moved(form.gpu)


class Taped(Node):
    """One run of a recipe. `saved` has its `count` arguments and then its results."""

    _is_packed = _has_gaps = False
    _line: Line | None = None

    def __init__(
        self,
        recipe: Recipe,
        sources: dict[int, Any],
        arguments: list[Array],
        results: list[Array],
        clocks: list[Clock],
    ) -> None:
        self.time, self.recipe, self.sources, self.clocks = next(times), recipe, sources, clocks
        self.saved: list[Any] | None = arguments + results
        self.count = len(arguments)
        if flags.values["FLAGS_check_nan_inf"]:
            self._line = user_line()
        if thread.saving:
            self.saved = [
                Packed(fresh(x.copy())) if clock and _is_whole(x) else x
                for x, clock in zip(self.saved, clocks, strict=True)
            ]
            self.clocks, self._is_packed = [None] * len(clocks), True

    def drop_unread(self) -> None:
        """Compiles the gradient of its one result now, to learn which large arrays can go."""
        if (saved := self.saved) is None or self._is_packed:
            return
        recipe = self.recipe.gradient((0,), tuple(self.sources))
        read = recipe.bind([*saved, saved[-1]]).signature.read
        for position, x in enumerate(saved):
            if x.nbytes > ALWAYS_SAVED and position not in read:
                saved[position], self._has_gaps = form_of(x.dtype, x.shape, None).hollow, True

    def release(self) -> None:
        self.saved = None

    def backward(self, seeds: dict[int, Tensor], wanted: tuple[int, ...]) -> Sequence[Any]:
        """This is a call like any other, and is taped."""
        if (saved := self.saved) is None:
            raise freed()
        if self._is_packed:
            saved = [x.unpacked()._storage.array if type(x) is Packed else x for x in saved]
        count, seeded = self.count, tuple(sorted(seeds))
        recipe = self.recipe.gradient(seeded, wanted)
        arrays, clocks = saved[:count], self.clocks[:count]
        for k in seeded:
            arrays.append(saved[count + k])
            clocks.append(self.clocks[count + k])
        for k in seeded:
            arrays.append(seeds[k]._storage.array)
        binding = recipe.bind(arrays)
        for position, clock in enumerate(clocks):
            if clock and clock[2] > self.time and position in binding.signature.read:
                kind = "its result" if position >= count else "an argument"
                what = f"{kind} of shape {list(arrays[position].shape)}"
                raise overwritten(recipe.computation.name, what)
        if self._has_gaps and not all(_is_whole(arrays[k]) for k in binding.signature.read):
            raise InternalError(f"the tape dropped what {recipe.computation.name} reads")
        results = recipe.run(binding, arrays, line=self._line)
        tensors = list(map(fresh, results))
        if thread.grad_enabled:
            sources = dict(self.sources)
            if recipe.computation.reads_results:
                sources |= {count + n: (self, k) for n, k in enumerate(seeded)}
            sources |= sources_of([seeds[k] for k in seeded], len(clocks))
            # What is overwritten already stays so for the next order.
            clocks = [_SPOILED if x and x[2] > self.time else x for x in clocks]
            clocks += [seeds[k]._storage.clock for k in seeded]
            clocks += [x._storage.clock for x in tensors]
            node = Taped(recipe, sources, arrays, results, clocks)
            node._has_gaps, node._line = self._has_gaps, self._line
            for position, tensor in enumerate(tensors):
                tensor._origin, tensor._stop = (node, position), False
        return tensors


def _is_whole(array: Array) -> bool:
    return not isinstance(array, np.ndarray) or array.flags.c_contiguous
