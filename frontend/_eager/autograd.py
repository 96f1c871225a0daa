"""Walks the tape backwards."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import wraps
from inspect import isgeneratorfunction
from typing import Any, Self

import numpy as np

from oarlock._core.lines import error
from oarlock._core.state import thread
from oarlock._eager.storage import Storage
from oarlock._eager.tape import Edge, Node, edge_of
from oarlock._eager.tensor import Tensor
from oarlock.dialects.dtypes import encode
from oarlock.runtime.gpu.arrays import gpu_of, moved


class _GradMode:
    def __init__(self, mode: bool) -> None:
        self._mode = mode
        self._outer: list[bool] = []

    def __call__(self, func: Callable[..., Any]) -> Callable[..., Any]:
        """A generator has the mode while it runs, and not while it waits."""

        def run(step: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
            with _GradMode(self._mode):
                return step(*args, **keywords)

        def generator(*args: Any, **keywords: Any) -> Any:
            with closing(func(*args, **keywords)) as steps:
                received = None
                while True:
                    try:
                        item = run(steps.send, received)
                    except StopIteration as stop:
                        return stop.value
                    received = yield item

        def function(*args: Any, **keywords: Any) -> Any:
            return run(func, *args, **keywords)

        return wraps(func)(generator if isgeneratorfunction(func) else function)

    def __enter__(self) -> Self:
        self._outer.append(thread.grad_enabled)
        thread.grad_enabled = self._mode
        return self

    def __exit__(self, *exception: object) -> None:
        thread.grad_enabled = self._outer.pop()


def no_grad(func: Callable[..., Any] | None = None) -> Any:
    """A context or a decorator in which nothing is taped."""
    return _GradMode(False) if func is None else _GradMode(False)(func)


def enable_grad(func: Callable[..., Any] | None = None) -> Any:
    """A context or a decorator in which calls are taped again."""
    return _GradMode(True) if func is None else _GradMode(True)(func)


class set_grad_enabled(_GradMode):
    """Sets whether calls are taped. As a context, it restores the setting at the end."""

    def __init__(self, mode: bool) -> None:
        super().__init__(bool(mode))
        super().__enter__()

    def __enter__(self) -> Self:
        return self if self._outer else super().__enter__()

    def __call__(self, func: Any) -> Any:
        self.__exit__()
        return super().__call__(func)


def is_grad_enabled() -> bool:
    return thread.grad_enabled


def _as_tensors(callee: str, name: str, value: Any, allow_none: bool = False) -> list[Any]:
    items = list(value) if isinstance(value, list | tuple | set) else [value]
    for item in items:
        if not isinstance(item, Tensor) and not (allow_none and item is None):
            raise error(
                ValueError, callee, f"{name!r} must hold Tensors, not {type(item).__name__}"
            )
    return items


def _seed(callee: str, output: Tensor, seed: Tensor | None) -> Tensor:
    if seed is None:
        ones = np.full(output.shape, encode(1, output.dtype))
        return Tensor._over(Storage(moved(ones, gpu_of(output._storage.array))))
    if (seed.dtype, seed.shape) != (output.dtype, output.shape):
        expected, got = (f"{x.dtype.label}{x.shape}" for x in (output, seed))
        raise error(ValueError, callee, f"expected a gradient of type {expected}, but got {got}")
    return seed


def _nodes_behind(outputs: Sequence[Tensor]) -> list[Node]:
    """The oldest first."""
    found = {output._origin[0] for output in outputs if output._origin}
    stack = list(found)
    while stack:
        for source in stack.pop().sources.values():
            if isinstance(source, tuple) and source[0] not in found:
                found.add(source[0])
                stack.append(source[0])
    return sorted(found, key=lambda node: node.time)


def _propagate(
    seeds: Sequence[tuple[Tensor, Tensor]], goals: set[Edge], stops: set[Edge], retain: bool
) -> dict[Edge, Tensor]:
    """The gradients that arrive at `goals`."""
    useful: dict[Node, dict[int, Edge]] = {}
    for node in _nodes_behind([output for output, _ in seeds]):
        edges = {
            position: edge
            for position, edge in node.edges().items()
            if edge in goals
            or (isinstance(edge, tuple) and edge[0] in useful and edge not in stops)
        }
        if edges:
            useful[node] = edges
    arrived: dict[Edge, Tensor] = {}
    pending: dict[Node, dict[int, Tensor]] = {node: {} for node in useful}

    def send(edge: Edge, gradient: Tensor) -> None:
        passes_on = isinstance(edge, tuple) and edge[0] in pending and edge not in stops
        earlier = pending[edge[0]].get(edge[1]) if passes_on else arrived.get(edge)  # type: ignore[index]
        total = gradient if earlier is None else earlier + gradient
        if passes_on:
            pending[edge[0]][edge[1]] = total  # type: ignore[index]
        if edge in goals:
            arrived[edge] = total

    for output, seed in seeds:
        send(edge_of(output), seed)
    for node, edges in reversed(useful.items()):
        if incoming := pending.pop(node):
            for edge, gradient in zip(
                edges.values(), node.backward(incoming, list(edges)), strict=True
            ):
                send(edge, gradient)
            if not retain:
                node.saved = None
    return arrived


def backward(tensors: Any, grad_tensors: Any = None, retain_graph: bool = False) -> None:
    """Adds the gradient of `tensors` to the `grad` of every leaf that they depend on."""
    outputs = _as_tensors("backward", "tensors", tensors)
    seeds = _seeds("backward", outputs, grad_tensors)
    sources = (x for node in _nodes_behind(outputs) for x in node.sources.values())
    leaves = {
        id(x): x
        for x in (*outputs, *sources)
        if isinstance(x, Tensor) and x.is_leaf and not x.stop_gradient
    }
    with no_grad():
        for edge, gradient in _propagate(seeds, set(leaves), set(), retain_graph).items():
            assert isinstance(edge, int)
            leaf = leaves[edge]
            if leaf.grad is None:
                leaf.grad = gradient
            else:
                leaf.grad._become(leaf.grad + gradient)


def _seeds(callee: str, outputs: list[Tensor], given: Any) -> list[tuple[Tensor, Tensor]]:
    listed = [] if given is None else _as_tensors(callee, "gradients", given, True)
    seeds = listed or [None] * len(outputs)
    if len(seeds) != len(outputs):
        raise error(ValueError, callee, f"got {len(seeds)} gradients for {len(outputs)} outputs")
    pairs = zip(outputs, seeds, strict=True)
    return [(y, _seed(callee, y, seed)) for y, seed in pairs if not y.stop_gradient]


def grad(
    outputs: Any,
    inputs: Any,
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
    no_grad_vars: Any = None,
) -> list[Tensor | None]:
    """The gradient of `outputs` with respect to each of `inputs`. No leaf's `grad` changes."""
    if not only_inputs:
        raise error(NotImplementedError, "grad", "only_inputs=False is not supported")
    seeds = _seeds("grad", _as_tensors("grad", "outputs", outputs), grad_outputs)
    goals = list(map(edge_of, _as_tensors("grad", "inputs", inputs)))
    frozen = [] if no_grad_vars is None else _as_tensors("grad", "no_grad_vars", no_grad_vars)
    retain = retain_graph is not False  # by default, as in Paddle, the graph lasts
    with _GradMode(create_graph):
        arrived = _propagate(seeds, set(goals), set(map(edge_of, frozen)), retain)
    for position, goal in enumerate(goals):
        if goal not in arrived and not allow_unused:
            text = f"the outputs do not depend on input {position}; allow_unused=True gives None"
            raise error(ValueError, "grad", text)
    return [arrived.get(goal) for goal in goals]


def _backward(self: Tensor, grad_tensor: Tensor | None = None, retain_graph: bool = False) -> None:
    """Adds this tensor's gradient to the `grad` of every leaf that it depends on."""
    backward([self], [grad_tensor], retain_graph)


setattr(Tensor, "backward", _backward)  # noqa: B010
