"""Walks the tape backwards."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from functools import wraps
from heapq import heappop, heappush
from inspect import isgeneratorfunction
from operator import attrgetter
from typing import Any, Self

import numpy as np

from oarlock._core.lines import error
from oarlock._core.operations import HOOKS
from oarlock._core.state import casting, rewritten, thread
from oarlock._eager.hooks import Hooks
from oarlock._eager.rows import in_parts
from oarlock._eager.tape import Edge, Node, edge_of, exposed_edge_of
from oarlock._eager.tensor import Tensor, fresh
from oarlock.dialects.dtypes import DType, encode
from oarlock.runtime.gpu.arrays import moved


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
            return run(rewritten(func), *args, **keywords)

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
        return fresh(moved(ones, output._gpu))
    if (seed.dtype, seed.shape) != (output.dtype, output.shape):
        expected, got = (f"{x.dtype.label}{x.shape}" for x in (output, seed))
        raise error(ValueError, callee, f"expected a gradient of type {expected}, but got {got}")
    return seed._moved(output._gpu)


def nodes_behind(nodes: Iterable[Node], since: float = 0) -> list[Node]:
    """These and all that lead to them, the oldest first."""
    found = set(nodes)
    stack = list(found)
    while stack:
        for source in stack.pop().sources.values():
            if type(source) is tuple and source[0] not in found and source[0].time > since:
                found.add(source[0])
                stack.append(source[0])
    return sorted(found, key=attrgetter("time"))


def _propagate(
    seeds: Sequence[tuple[Tensor, Tensor]],
    goals: set[Edge] | None,
    stops: set[Edge],
    retain: bool,
) -> tuple[dict[Edge, Tensor], dict[int, Tensor]]:
    """The gradients that arrive at `goals`, or else at every leaf; and the leaves, by id."""
    leaves = {id(output): output for output, _ in seeds if output._source() is None}
    useful: dict[Node, dict[int, Edge]] = {}
    for node in nodes_behind(origin[0] for output, _ in seeds if (origin := output._source())):
        edges: dict[int, Edge] = {}
        for position, source in node.sources.items():
            if type(source) is not tuple:
                if not source._stop if goals is None else id(source) in goals:
                    edges[position], leaves[id(source)] = id(source), source
            elif goals is None or source in goals or (source[0] in useful and source not in stops):
                edges[position] = source
        if edges or goals is None:
            useful[node] = edges
    arrived: dict[Edge, Tensor] = {}
    pending: dict[Node, dict[int, Tensor]] = {}
    queue: list[tuple[float, Node]] = []  # the youngest first

    def send(edge: Edge, gradient: Tensor) -> None:
        totals: Any = arrived
        key: Any = edge
        if type(edge) is tuple:
            node, key = edge
            if (totals := pending.get(node)) is None:
                totals = pending[node] = {}
                heappush(queue, (-node.time, node))
        totals[key] = totals[key] + gradient if key in totals else gradient

    for output, seed in seeds:
        send(edge_of(output), seed)
    while queue:
        node = heappop(queue)[1]
        incoming = pending.pop(node)
        if node.hooks:
            for position in node.hooks.keys() & incoming.keys():
                hooks: Hooks = node.hooks[position]
                incoming[position] = hooks.applied(incoming[position])
                if goals is None and (keeper := hooks.keeper()) is not None:
                    _accumulate(keeper, incoming[position])
        if goals is not None:
            arrived |= {(node, k): x for k, x in incoming.items() if (node, k) in goals}
            incoming = {k: x for k, x in incoming.items() if (node, k) not in stops}
        if incoming and (edges := useful.get(node, {})):
            for edge, gradient in zip(edges.values(), node.backward(incoming, tuple(edges))):  # noqa: B905
                if gradient is not None:
                    send(edge, gradient)
            if not retain:
                node.release()
    for key, leaf in leaves.items():
        if leaf._hooks and key in arrived:
            arrived[key] = leaf._hooks.applied(arrived[key])
    return arrived, leaves


def _accumulate(tensor: Tensor, gradient: Tensor) -> None:
    if tensor._has_master_gradient:
        gradient = gradient.cast(DType.FLOAT32)
    if in_parts(gradient) and (tensor._grad is None or in_parts(tensor._grad)):
        tensor._grad = gradient if tensor._grad is None else tensor._grad + gradient
    elif tensor._grad is None or tensor._grad._storage.form.shape != gradient._storage.form.shape:
        tensor.grad = gradient
    else:
        HOOKS["accumulate"](tensor._grad, gradient)


@contextmanager
def _walking(callee: str, create_graph: bool) -> Iterator[None]:
    """The tape is walked eagerly, even inside `to_static`."""
    with (
        thread.capture.paused(f"it calls {callee}") if thread.capture else nullcontext(),
        _GradMode(create_graph),
        casting(None),
    ):
        yield


def refuse_dump(path: str | None, callee: str) -> None:
    if path:
        text = "dump_backward_graph_path is not supported; see `oarlock run --dump-ir`"
        raise error(NotImplementedError, callee, text)


def backward(
    tensors: Any,
    grad_tensors: Any = None,
    retain_graph: bool = False,
    *,
    dump_backward_graph_path: str | None = None,
) -> None:
    """Adds the gradient of `tensors` to the `grad` of every leaf that they depend on."""
    refuse_dump(dump_backward_graph_path, "backward")
    outputs = _as_tensors("backward", "tensors", tensors)
    with _walking("backward", create_graph=False):
        seeds = _seeds("backward", outputs, grad_tensors)
        arrived, leaves = _propagate(seeds, None, set(), retain_graph)
        for key, gradient in arrived.items():
            _accumulate(leaves[key], gradient)  # type: ignore[index]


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
    retain = retain_graph is not False  # by default, as in Paddle, the graph lasts
    with _walking("grad", create_graph):
        seeds = _seeds("grad", _as_tensors("grad", "outputs", outputs), grad_outputs)
        goals = list(map(exposed_edge_of, _as_tensors("grad", "inputs", inputs)))
        frozen = [] if no_grad_vars is None else _as_tensors("grad", "no_grad_vars", no_grad_vars)
        arrived, _ = _propagate(seeds, set(goals), set(map(exposed_edge_of, frozen)), retain)
        # A seed may arrive as it is, and the caller may write to what it gets.
        given = {id(seed) for _, seed in seeds}
        arrived = {edge: x.clone() if id(x) in given else x for edge, x in arrived.items()}
    for position, goal in enumerate(goals):
        if goal not in arrived and not allow_unused:
            text = f"the outputs do not depend on input {position}; allow_unused=True gives None"
            raise error(ValueError, "grad", text)
    return [arrived.get(goal) for goal in goals]


def _backward(
    self: Tensor,
    grad_tensor: Tensor | None = None,
    retain_graph: bool = False,
    *,
    dump_backward_graph_path: str | None = None,
) -> None:
    """Adds this tensor's gradient to the `grad` of every leaf that it depends on."""
    backward([self], [grad_tensor], retain_graph, dump_backward_graph_path=dump_backward_graph_path)


setattr(Tensor, "backward", _backward)  # noqa: B010
