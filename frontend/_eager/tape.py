"""Runs calls at once, and notes those that a gradient may have to pass through."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np

from oarlock._core.calls import Call, Runtime
from oarlock._core.lines import error
from oarlock._core.operations import MODES
from oarlock._core.state import thread
from oarlock._eager import recipes
from oarlock._eager.recipes import Backward, Recipe
from oarlock._eager.tensor import Storage, Tensor

# Where a gradient goes: to one result of a node, or to a leaf. A leaf is known by its id, as
# `==` on tensors is an operator.
Edge = tuple["Node", int] | int

_times = count()


def edge_of(tensor: Tensor) -> Edge:
    return tensor._origin or id(tensor)


class Node:
    """One taped call. `sources` has the origin or leaf of each argument that wants a gradient."""

    def __init__(
        self,
        recipe: Recipe,
        arguments: Sequence[np.ndarray],
        results: Sequence[np.ndarray],
        sources: dict[int, Any],
    ) -> None:
        self.time, self.recipe, self.sources = next(_times), recipe, sources
        self.saved: tuple[Sequence[np.ndarray], Sequence[np.ndarray]] | None = arguments, results

    def edges(self) -> dict[int, Edge]:
        return {k: id(x) if isinstance(x, Tensor) else x for k, x in self.sources.items()}

    def backward(self, seeds: dict[int, Tensor], wanted: Sequence[int]) -> list[Tensor]:
        """The gradients of the `wanted` arguments. This is a call like any other, and is taped."""
        if self.saved is None:
            text = "the graph was freed by an earlier backward pass; pass retain_graph=True to that"
            raise error(RuntimeError, "backward", text)
        arguments, results = self.saved
        seeded = tuple(sorted(seeds))
        arrays = [*arguments, *(results[k] for k in seeded)]
        sources = self.sources | {len(arguments) + n: (self, k) for n, k in enumerate(seeded)}
        sources |= _sources([seeds[k] for k in seeded], len(arrays))
        arrays += [seeds[k]._storage.array for k in seeded]
        backwards = (*self.recipe.backwards, Backward(seeded, tuple(wanted)))
        return _run(self.recipe._replace(backwards=backwards), arrays, sources)


def _sources(operands: Sequence[Any], start: int = 0) -> dict[int, Any]:
    return {
        position: operand._origin or operand
        for position, operand in enumerate(operands, start)
        if isinstance(operand, Tensor) and not operand.stop_gradient and operand.dtype.is_float
    }


def _run(recipe: Recipe, arrays: list[np.ndarray], sources: dict[int, Any]) -> list[Tensor]:
    results = recipes.run(recipe, arrays)
    tensors: list[Tensor] = [Tensor._over(Storage(result)) for result in results]
    if sources and thread.grad_enabled:
        node = Node(recipe, arrays, results, sources)
        for position, tensor in enumerate(tensors):
            if tensor.dtype.is_float:
                tensor._origin, tensor.stop_gradient = (node, position), False
    return tensors


def run_call(call: Call, operands: list[Any]) -> list[Tensor]:
    arrays, roles = [], []
    for operand in operands:
        if isinstance(operand, Tensor):
            arrays.append(operand._storage.array)
        elif isinstance(operand, Runtime):
            arrays.append(recipes.as_array(operand))
        else:
            raise error(ValueError, call.name, "got a static Variable in dygraph mode")
        roles.append(operand.role if isinstance(operand, Runtime) else None)
    return _run(Recipe(call, tuple(roles)), arrays, _sources(operands))


MODES[True] = run_call
