"""Whether and how two drafts become one kernel."""

from __future__ import annotations

from dataclasses import replace

from oarlock.compiler.bodies import most_contiguous
from oarlock.compiler.fusion.draft import Draft, Node
from oarlock.dialects import sizes
from oarlock.dialects.sizes import Dim

_MOST_NODES = 320  # beyond this, registers spill and merging stops being linear
_MOST_BUFFERS = 24  # hardware prefetchers follow only so many streams
_MOST_STORES = 32  # with their sizes, all buffers have to fit in a GPU kernel's 512 parameters
_LONG_ROW = 1 << 15
_LONG_COLUMN = 1 << 10  # a strip of those is out of the cache before the next pass
_LINE = 16  # neighbouring elements that one thread should keep to itself


class Refusal(Exception):
    """Why two drafts stay apart."""


def merge(first: Draft, second: Draft, enough_rows: int) -> Draft:
    """One kernel that does the work of both. `second` may read what `first` stores."""
    if first.piece or second.piece:
        raise Refusal("one of them writes only a part of its buffer")
    if second.contraction or (first.contraction and second.reductions):
        raise Refusal("a matrix product takes only an elementwise epilogue")
    if len(first.nodes) + len(second.nodes) > _MOST_NODES:
        raise Refusal("the kernel would be too large")
    if len(first.stores) + len(second.stores) > _MOST_STORES:
        raise Refusal("the kernel would write too many buffers")
    host, guest = _align(first, second.coalesced() if first.contraction else second)
    outer = set(first.axes).difference(*(node.over for node in first.reductions))
    if first.contraction and (host.axes != first.axes or set(guest.axes) - outer):
        raise Refusal("the epilogue does not have the product's shape")
    axes = host.axes if len(host.axes) >= len(guest.axes) else guest.axes
    if any(part.reductions and len(part.axes) < len(axes) for part in (host, guest)):
        raise Refusal("a reduction would be repeated along another axis")
    stored = {store.buffer: store for store in host.stores}

    def forward(node: Node) -> Node:
        if node.buffer not in stored:
            return node
        if node.args or node.at != stored[node.buffer].at:
            raise Refusal("a value is needed at other places than where it is made")
        return stored[node.buffer].value

    merged = replace(host, axes=axes, stores=host.stores + guest.rewrite(forward).stores)
    if len({node.buffer for node in merged.loads}) > _MOST_BUFFERS:
        raise Refusal("the kernel would read too many buffers")
    _check_schedulable(merged, enough_rows)
    return merged


def _align(first: Draft, second: Draft) -> tuple[Draft, Draft]:
    """Both drafts over the same axes, which are matched by how they walk a common buffer."""
    guest = second.reindex(
        {f"j{name}": extent for name, extent in second.axes.items()},
        {name: sizes.symbol(f"j{name}") for name in second.axes},
    )
    host, pairs = first, dict[str, str]()  # from the guest's axes to the host's
    while found := _next_pair(host, guest, pairs):
        ours, theirs = found
        if host.axes[ours] == guest.axes[theirs]:
            pairs[theirs] = ours
        elif sizes.exact_quotient(host.axes[ours], guest.axes[theirs]) is not None:
            host = host.split(ours, guest.axes[theirs])
        else:
            guest = guest.split(theirs, host.axes[ours])
    if len(pairs) < min(len(host.axes), len(guest.axes)):
        raise Refusal("their shapes do not match")
    names = {name: pairs.get(name, f"k{len(host.axes)}{name}") for name in guest.axes}
    axes = {names[name]: extent for name, extent in guest.axes.items()}
    return host, guest.reindex(axes, {old: sizes.symbol(new) for old, new in names.items()})


def _next_pair(host: Draft, guest: Draft, pairs: dict[str, str]) -> tuple[str, str] | None:
    """Two unmatched axes with the same stride, where one's extent divides the other's."""
    ours = [axis for axis in host.axes if axis not in pairs.values()]
    theirs = [axis for axis in guest.axes if axis not in pairs]

    def nests(a: str, b: str) -> bool:
        x, y = host.axes[a], guest.axes[b]
        return sizes.exact_quotient(x, y) is not None or sizes.exact_quotient(y, x) is not None

    if not ours or not theirs:
        return None
    accesses: list[tuple[object, Dim]] = [(store.buffer, store.at) for store in host.stores]
    for buffer, index in accesses + [(load.buffer, load.at) for load in host.loads]:
        for load in (load for load in guest.loads if load.buffer is buffer):
            steps = {sizes.stride(index, axis): axis for axis in ours}
            for axis in theirs:
                step = sizes.stride(load.at, axis)
                if step not in (None, 0) and step in steps and nests(steps[step], axis):
                    return steps[step], axis
    return (ours[-1], theirs[-1]) if nests(ours[-1], theirs[-1]) else None


def axis_groups(draft: Draft) -> tuple[frozenset[str], frozenset[str]]:
    """The serial axes and the row axes, as `kernel.func` defines them. The rest are parallel."""
    reduced = {node.over for node in draft.reductions}
    if len(reduced) < 2:
        return frozenset(), next(iter(reduced), draft.scattered)
    inner = most_contiguous(draft.axes, draft.indices)
    columns, row = sorted(reduced, key=lambda axes: inner in axes)[-2:]
    if len(reduced) > 2 or columns != set(draft.axes) - row:
        raise Refusal("their reductions run over unrelated axes")
    return columns, row


def _check_schedulable(draft: Draft, enough_rows: int) -> None:
    serial, row = axis_groups(draft)
    everything = frozenset(draft.axes)
    columns = {node for node in draft.reductions if node.over == serial}
    if any(arg in columns for node in draft.nodes for arg in node.args):
        raise Refusal("a column's result is not ready until every row is done")
    for store in draft.stores:
        spaces = [row] if store.value in columns else [everything, everything - row]
        if draft.space(store.at) not in spaces:
            raise Refusal("a store would be repeated along another axis")
    if _reuses_rows(draft, row) and _has_few_long_rows(draft, row, enough_rows):
        raise Refusal("its few long rows are better shared among the threads")


def _reuses_rows(draft: Draft, row: frozenset[str]) -> bool:
    after = set(draft.reductions)
    for node in draft.nodes:
        if not after.isdisjoint(node.args):
            if node.kind == "reduce" or node.symbols & row:
                return True
            after.add(node)
    return any(store.value in after and draft.space(store.at) & row for store in draft.stores)


def _has_few_long_rows(draft: Draft, row: frozenset[str], enough_rows: int) -> bool:
    length = sizes.product(draft.axes[axis] for axis in row)
    rows = sizes.product(extent for axis, extent in draft.axes.items() if axis not in row)
    walking = [index for index in draft.indices if draft.space(index) & row]
    are_columns = most_contiguous(draft.axes, walking) not in row
    if are_columns and sizes.nonnegative(length - _LONG_COLUMN):
        return True
    if not isinstance(rows, int):
        return False
    if are_columns:
        rows = -(-rows // _LINE)
    return rows < enough_rows and length > _LONG_ROW if isinstance(length, int) else rows < 2
