"""A kernel while fusion is still changing it: axes, and stores of expression trees.

Equal expressions are one object, so merging two drafts shares their common work by itself.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any
from weakref import WeakValueDictionary

from xdsl.dialects.builtin import LocationAttr

from oarlock.compiler.fusion.layouts import ROW_MAJOR, Layout, place
from oarlock.dialects import sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.sizes import Dim, Shape
from oarlock.dialects.syntax import Spec


@dataclass(eq=False)
class Buffer:
    """With `levels`, it asks to exist only for a few steps of these leading sizes at a time."""

    spec: Spec
    layout: Layout = ROW_MAJOR
    levels: Shape = ()
    is_steady: bool = False  # an argument that seldom changes between runs

    def place(self, index: Shape) -> Dim:
        return place(index, self.spec.shape, self.layout)


@dataclass(eq=False)
class Node:
    """One scalar. `kind` is an elementwise primitive, or one of these:

    "constant" with `detail`; "index" with `at`; "load" with `buffer`, `at` and perhaps an offset;
    "reduce" with the combiner as `detail`, along `over`; "accumulate" with the name of a cumulative
    primitive as `detail`. A "load" with a length and a side as `detail` searches for its operand.
    "mended" is its first operand where that is finite, and elsewhere the sum of its second, over
    the axes and extents in `detail`.
    """

    kind: Any
    dtype: DType
    args: tuple[Node, ...] = ()
    detail: Any = None
    buffer: Buffer | None = None
    at: Dim = 0
    over: frozenset[str] = frozenset()
    location: LocationAttr | None = None
    symbols: frozenset[str] = field(init=False)  # the axes and sizes that it varies with

    def __post_init__(self) -> None:
        self.symbols = sizes.symbols(self.at).union(*(x.symbols for x in self.args)) - self.over

    def but(self, args: tuple[Node, ...], at: Dim, over: frozenset[str]) -> Node:
        if (args, at, over) == (self.args, self.at, self.over):
            return self
        return Node(
            self.kind, self.dtype, args, self.detail, self.buffer, at, over, self.location
        ).shared()

    def shared(self) -> Node:
        key = (self.kind, self.dtype, self.args, repr(self.detail), self.buffer, self.at, self.over)
        return _NODES.setdefault(key, self)


_NODES: WeakValueDictionary[Any, Node] = WeakValueDictionary()


def in_order(roots: Iterable[Node]) -> list[Node]:
    """Everything that `roots` need, each after its operands."""
    done: dict[Node, None] = {}
    stack = list(roots)[::-1]
    while stack:
        waiting = [arg for arg in stack[-1].args if arg not in done]
        if waiting:
            stack.extend(reversed(waiting))
        else:
            done[stack.pop()] = None
    return list(done)


@dataclass(frozen=True)
class Store:
    """With an `offset`, the value goes to a place that depends on data, as `combine` says."""

    buffer: Buffer
    at: Dim
    value: Node
    offset: Node | None = None
    combine: str = "sum"


@dataclass(frozen=True)
class Draft:
    axes: dict[str, Dim]
    stores: tuple[Store, ...]
    # One of several kernels that write a buffer. Its readers need them all, so it never merges.
    piece: bool = False
    # A matrix product, or its last stage, which has room for an epilogue and for nothing else.
    contraction: bool = False
    scattered: frozenset[str] = frozenset()  # axes whose points must run in their order
    # A sort stores this many positions of its keys along those axes, and needs room for its work.
    sorted: Dim | None = None
    room: tuple[Buffer, ...] = ()

    @cached_property
    def nodes(self) -> list[Node]:
        return in_order(x for store in self.stores for x in (store.value, store.offset) if x)

    @cached_property
    def loads(self) -> list[Node]:
        return [node for node in self.nodes if node.kind == "load"]

    @cached_property
    def reductions(self) -> list[Node]:
        return [node for node in self.nodes if node.kind == "reduce"]

    @cached_property
    def read(self) -> list[Buffer]:
        return list(dict.fromkeys(load.buffer for load in self.loads if load.buffer))

    @cached_property
    def written(self) -> list[Buffer]:
        return [*dict.fromkeys(store.buffer for store in self.stores), *self.room]

    @property
    def buffers(self) -> list[Buffer]:
        return [*self.read, *self.written]

    @property
    def is_product(self) -> bool:
        return self.contraction and bool(self.reductions)

    @property
    def indices(self) -> list[Dim]:
        nodes = [node for node in self.nodes if node.kind in ("load", "index")]
        return [node.at for node in nodes] + [store.at for store in self.stores]

    def space(self, index: Dim) -> frozenset[str]:
        return sizes.symbols(index).intersection(self.axes)

    def rewrite(self, change: Callable[[Node], Node]) -> Draft:
        """Passes each node through `change`, after its operands."""
        new: dict[Any, Any] = {None: None}
        for node in self.nodes:
            args = tuple(new[arg] for arg in node.args)
            new[node] = change(node.but(args, node.at, node.over))
        stores = (replace(s, value=new[s.value], offset=new[s.offset]) for s in self.stores)
        return replace(self, stores=tuple(stores))

    def moved(self, move: Callable[[Buffer, Dim], tuple[Buffer, Dim]]) -> Draft:
        """With each load and store at another place."""

        def change(access: Any) -> Any:
            buffer, at = move(access.buffer, access.at)
            return replace(access, buffer=buffer, at=at)

        loading = self.rewrite(lambda node: change(node).shared() if node.buffer else node)
        return replace(self, stores=tuple(map(change, loading.stores)))

    def reindex(self, axes: dict[str, Dim], values: Mapping[str, Dim]) -> Draft:
        """The same work over new `axes`, given the old ones in terms of them."""

        def divide(a: Dim, b: Dim) -> Dim:
            return _bounded_floordiv(a, b, axes)

        @cache
        def move(index: Dim) -> Dim:
            return sizes.rebuild(index, values, sizes.FUNCTIONS | {"floordiv": divide})

        def rename(old: frozenset[str]) -> frozenset[str]:
            return sizes.symbols(*(values.get(a, sizes.symbol(a)) for a in old)) & set(axes)

        def change(node: Node) -> Node:
            if node.kind in ("load", "index", "reduce"):
                return node.but(node.args, move(node.at), node.over and rename(node.over))
            return node

        stores = tuple(replace(store, at=move(store.at)) for store in self.rewrite(change).stores)
        return replace(self, axes=axes, stores=stores, scattered=rename(self.scattered))

    def split(self, axis: str, inner: Dim) -> Draft:
        """Cuts `axis` in two. The inner part keeps the name, and `inner` divides the extent."""
        outer = f"{axis}_{len(self.axes)}"
        axes: dict[str, Dim] = {}
        for name, extent in self.axes.items():
            axes |= {outer: extent // inner, axis: inner} if name == axis else {name: extent}
        return self.reindex(axes, {axis: sizes.symbol(outer) * inner + sizes.symbol(axis)})

    def without_divisions(self) -> Draft:
        """Splits the axes that a reshape divides, as a division per element is very slow."""
        for index in self.indices:
            for atom in (atom for monomial in sizes.terms(index) for atom in monomial):
                if isinstance(atom, sizes.Applied) and atom.function == "floordiv":
                    axis, divisor = sizes.name_of(atom.args[0]), atom.args[1]
                    if axis in self.axes and not self.contraction:
                        outer = sizes.exact_quotient(self.axes[axis], divisor)
                        if outer is not None and outer != 1:
                            return self.split(axis, divisor).without_divisions()
        return self

    def coalesced(self) -> Draft:
        """Joins neighbouring axes that every index walks as one."""
        sets = [self.scattered, *(node.over for node in self.reductions)]
        names, indices = list(self.axes), self.indices
        for outer, inner in zip(names, names[1:], strict=False):
            steps = [(sizes.stride(x, outer), sizes.stride(x, inner)) for x in indices]
            if all((outer in axes) == (inner in axes) for axes in sets) and all(
                short is not None and long == short * self.axes[inner] for long, short in steps
            ):
                axes = {name: extent for name, extent in self.axes.items() if name != outer}
                axes[inner] = self.axes[outer] * self.axes[inner]
                return self.reindex(axes, {outer: 0}).coalesced()
        return self


def _bounded_floordiv(a: Dim, b: Dim, axes: Mapping[str, Dim]) -> Dim:
    """`floordiv`, using that an axis stays below its extent."""
    if b == 0:
        return 0
    quotient, rest = sizes.long_division(a, b)
    steps = {axis: sizes.stride(rest, axis) for axis in sizes.symbols(rest) if axis in axes}
    if steps and sizes.nonnegative(rest) and None not in steps.values():
        greatest = sizes.rebuild(rest, {axis: axes[axis] - 1 for axis in steps})
        if sizes.nonnegative(b - 1 - greatest):
            return quotient
    return sizes.floordiv(a, b)
