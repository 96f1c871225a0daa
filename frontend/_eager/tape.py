"""Runs calls at once, and notes those that a gradient may have to pass through."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import count
from typing import Any

from oarlock._core.calls import Call, Runtime
from oarlock._core.lines import error
from oarlock._core.operations import MODES, VIEWS
from oarlock._core.places import Place
from oarlock._core.state import process, thread
from oarlock._eager import recipes
from oarlock._eager.recipes import Backward, Recipe
from oarlock._eager.storage import Storage
from oarlock._eager.tensor import Tensor
from oarlock.runtime.gpu.arrays import Array, gpu_of

# Where a gradient goes: to one result of a node, or to a leaf. A leaf is known by its id, as
# `==` on tensors is an operator.
Edge = tuple["Node", int] | int

_ALWAYS_SAVED = 1 << 16  # bytes; asking whether a gradient needs such an array costs more
_times = count()


def edge_of(tensor: Tensor) -> Edge:
    return tensor._origin or id(tensor)


class Node:
    """One taped call. `sources` has the origin or leaf of each argument that wants a gradient."""

    def __init__(
        self,
        recipe: Recipe,
        arguments: Sequence[Array],
        results: Sequence[Array],
        sources: dict[int, Any],
    ) -> None:
        self.time, self.recipe, self.sources = next(_times), recipe, sources
        self.saved: tuple[Sequence[Array], Sequence[Array]] | None = arguments, results
        if len(results) == 1 and any(x.nbytes > _ALWAYS_SAVED for x in (*arguments, *results)):
            self._drop_unread([*arguments, *results])

    def _drop_unread(self, arrays: list[Array]) -> None:
        """Compiles the gradient now, to learn which of the large arrays can go."""
        recipe = self._differentiated(Backward((0,), tuple(self.sources)))
        read = recipes.bind(recipe, [*arrays, arrays[-1]]).signature.read
        kept = [
            x if position in read or x.nbytes <= _ALWAYS_SAVED else recipes.hollow(x)
            for position, x in enumerate(arrays)
        ]
        self.saved = kept[:-1], kept[-1:]

    def _differentiated(self, backward: Backward) -> Recipe:
        return self.recipe._replace(backwards=(*self.recipe.backwards, backward))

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
        return _run(self._differentiated(Backward(seeded, tuple(wanted))), arrays, sources)


def _sources(operands: Sequence[Any], start: int = 0) -> dict[int, Any]:
    return {
        position: operand._origin or operand
        for position, operand in enumerate(operands, start)
        if isinstance(operand, Tensor) and not operand.stop_gradient and operand.dtype.is_float
    }


def _run(recipe: Recipe, arrays: list[Array], sources: dict[int, Any]) -> list[Tensor]:
    results = recipes.run(recipe, arrays)
    tensors: list[Tensor] = [Tensor._over(Storage(result)) for result in results]
    if sources and thread.grad_enabled and any(tensor.dtype.is_float for tensor in tensors):
        node = Node(recipe, arrays, results, sources)
        for position, tensor in enumerate(tensors):
            if tensor.dtype.is_float:
                tensor._origin, tensor.stop_gradient = (node, position), False
    return tensors


def run_call(call: Call, operands: list[Any], place: Place | None) -> list[Tensor]:
    """As in Paddle, it runs on a GPU if any operand is there."""
    arrays: list[Array] = []
    roles, gpu = [], None
    for operand in operands:
        if isinstance(operand, Tensor):
            arrays.append(operand._storage.array)
            gpu = gpu or gpu_of(arrays[-1])
        elif isinstance(operand, Runtime):
            arrays.append(recipes.as_array(operand))
        else:
            raise error(ValueError, call.name, "got a static Variable in dygraph mode")
        roles.append(operand.role if isinstance(operand, Runtime) else None)
    if place is not None or None not in roles:
        gpu = process.gpu if place is None else place._gpu
    recipe = Recipe(call, tuple(roles), gpu)
    results = _run(recipe, arrays, _sources(operands))
    # Indexing by a tensor copies in Paddle too.
    if call.name in VIEWS and not (call.name == "getitem" and None in roles[1:]):
        for position, result in enumerate(results):
            remake = partial(_view_again, recipe, arrays[1:], position)
            result._storage.follow(operands[0]._storage, remake)
    return results


def _view_again(recipe: Recipe, rest: list[Array], position: int, base: Array) -> Array:
    return recipes.run(recipe, [base, *rest])[position]


MODES[True] = run_call
