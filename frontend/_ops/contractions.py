"""Sums of products over named axes, as a series of matrix products."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import combinations
from typing import Any, NamedTuple

from oarlock._core.operations import operation
from oarlock._ops.diagonals import diagonal
from oarlock._ops.kinds import Tensor, Tensors, prim
from oarlock._ops.promotion import require_same_dtype
from oarlock._ops.shapes import axes_of, dropped, integer, integers
from oarlock.dialects import guards, sizes
from oarlock.dialects.sizes import Dim

__all__ = ["einsum", "tensordot"]

Labels = Sequence[Hashable]

_TERM = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")


class _Term(NamedTuple):
    """A tensor with a label of its own for each axis."""

    x: Tensor
    labels: Labels

    @property
    def extents(self) -> dict[Hashable, Dim]:
        return dict(zip(self.labels, self.x.shape, strict=True))

    def arranged(self, *groups: Labels) -> Tensor:
        """With one axis for each group of labels. Those that it lacks count as 1."""
        order = [self.labels.index(x) for group in groups for x in group if x in self.labels]
        shape = [sizes.product(self.extents.get(x, 1) for x in group) for group in groups]
        return self.x.transpose(order).reshape(shape)

    def keeping(self, needed: Iterable[Hashable]) -> _Term:
        """Summed along all other labels."""
        wanted = set(needed)
        axes = [axis for axis, label in enumerate(self.labels) if label not in wanted]
        total = dropped(self.x.sum(axes), axes, False) if axes else self.x
        return _Term(total, [label for label in self.labels if label in wanted])


def _on_diagonals(x: Tensor, labels: Labels) -> _Term:
    for second, label in enumerate(labels):
        if (first := labels.index(label)) < second:
            guards.require_equal(x.shape[first], x.shape[second], f"the sizes of {label} differ")
            rest = [other for axis, other in enumerate(labels) if axis not in (first, second)]
            return _on_diagonals(diagonal(x, 0, first, second), [*rest, label])
    return _Term(x, labels)


def _agreed(terms: list[_Term]) -> list[_Term]:
    """Each label gets one size. A term in which it is 1 instead does not depend on it."""
    common: dict[Hashable, Dim] = {}
    for term in terms:
        for label, size in term.extents.items():
            pair = guards.broadcast(common.get(label, 1), size, f"the sizes of {label} differ")
            common[label] = sizes.broadcast(*pair)

    def agreed(term: _Term) -> _Term:
        own = {x: guards.broadcast(size, common[x], "")[0] for x, size in term.extents.items()}
        kept = [x for x, size in own.items() if size != 1 or common[x] == 1]
        return _Term(
            term.x.reshape([own[x] for x in kept]).broadcast([common[x] for x in kept]), kept
        )

    return list(map(agreed, terms))


def _product(a: _Term, b: _Term, needed: set[Hashable]) -> _Term:
    shared = [x for x in a.labels if x in b.labels]
    batch, summed = [x for x in shared if x in needed], [x for x in shared if x not in needed]
    rows, columns = ([x for x in term.labels if x not in shared] for term in (a, b))
    labels, each = [*batch, *rows, *columns], [[x] for x in batch]
    if not summed:
        return _Term(a.arranged(*zip(labels)) * b.arranged(*zip(labels)), labels)
    product = prim.matmul(a.arranged(*each, rows, summed), b.arranged(*each, summed, columns))
    return _Term(product.reshape([(a.extents | b.extents)[x] for x in labels]), labels)


def _is_less(a: Dim, b: Dim) -> bool:
    return not guards.at_least(a, b) if guards.specializes(a, b) else sizes.estimate(a - b) < 0


def _next_pair(terms: list[_Term], output: Labels) -> tuple[int, int, set[Hashable]]:
    """The two terms whose product frees the most memory, and the labels that are needed later."""
    pairs = list(combinations(range(len(terms)), 2))
    linked = [(i, j) for i, j in pairs if not set(terms[i].labels).isdisjoint(terms[j].labels)]
    best: Any = None
    for i, j in linked or pairs:
        needed = set(output).union(*(x.labels for k, x in enumerate(terms) if k not in (i, j)))
        extents = terms[i].extents | terms[j].extents
        size = sizes.product(extent for label, extent in extents.items() if label in needed)
        growth = size - terms[i].x.numel - terms[j].x.numel
        if best is None or _is_less(growth, best[0]):
            best = growth, (i, j, needed)
    return best[1]


def _contract(operands: Sequence[Tensor], inputs: Sequence[Labels], output: Labels) -> Tensor:
    require_same_dtype(*operands)
    dtype = operands[0].dtype
    # A single product keeps half types as they are, and sums them in float32 anyway.
    operands = [x.cast(dtype.computed_as) if len(operands) > 2 else x for x in operands]
    terms = _agreed(list(map(_on_diagonals, operands, inputs)))
    uses = Counter([*output, *(label for term in terms for label in term.labels)])
    terms = [term.keeping(x for x in uses if uses[x] > 1) for term in terms]
    while len(terms) > 1:
        i, j, needed = _next_pair(terms, output)
        terms[i] = _product(terms[i], terms.pop(j), needed)
    (term,) = terms
    # A label that the output repeats makes a diagonal.
    result = term.arranged(*([x] if output.index(x) == k else [] for k, x in enumerate(output)))
    shape = [term.extents[label] for label in output]
    for axis, label in enumerate(output):
        if (first := output.index(label)) < axis:
            result = prim.where(prim.iota(shape, first).eq(prim.iota(shape, axis)), result, 0)
    return result.cast(dtype)


def _labels(text: str, rank: int | None, spread: int = 0) -> Labels:
    """The axes under an ellipsis are numbered from the last. An output has `spread` of them."""
    if not (match := _TERM.fullmatch(text)):
        raise ValueError(f"{text!r} must be letters, with at most one ellipsis")
    before, dots, after = match.groups()
    spread = spread if rank is None else rank - len(before) - len(after)
    if spread < 0 or (spread and not dots):
        problem = "needs an ellipsis" if rank is None else f"does not fit {rank} axes"
        raise ValueError(f"{text!r} {problem}")
    return [*before, *(f"axis {-k} of the ellipsis" for k in range(spread, 0, -1)), *after]


@operation()
def _einsum(equation: str, operands: Tensors) -> Tensor:
    left, arrow, right = "".join(equation.split()).partition("->")
    if len(texts := left.split(",")) != len(operands):
        raise ValueError(f"the equation has {len(texts)} operands, but {len(operands)} are given")
    inputs = [_labels(text, x.ndim) for text, x in zip(texts, operands, strict=True)]
    letters = Counter(filter(str.isalpha, left))
    right = right if arrow else "..." + "".join(sorted(x for x in letters if letters[x] == 1))
    if unknown := sorted(set(filter(str.isalpha, right)) - set(letters)):
        raise ValueError(f"no operand has the label {unknown[0]}")
    spread = len(set[Hashable]().union(*inputs)) - len(letters)
    return _contract(operands, inputs, _labels(right, None, spread))


def einsum(equation: str, *operands: Any) -> Any:
    """A sum of products in Einstein's notation, such as "bij,bjk->bik". Sizes of 1 broadcast."""
    listed = len(operands) == 1 and isinstance(operands[0], list | tuple)
    return _einsum(equation, operands[0] if listed else operands)


def _paired_axes(x: Tensor, y: Tensor, axes: Any) -> list[list[int]]:
    if isinstance(axes, prim.Value) and axes.ndim == 2:
        axes = [prim.narrow(axes, 0, k, 1) for k in range(guards.specialized(axes.shape[0]))]
    elif not (axes.ndim if isinstance(axes, prim.Value) else isinstance(axes, tuple | list)):
        count = guards.specialized(integer(axes, "axes"))
        if not 0 <= count <= min(x.ndim, y.ndim):
            raise ValueError(f"cannot contract {count} axes")
        axes = [list(range(x.ndim - count, x.ndim)), list(range(count))]
    elif isinstance(axes, prim.Value) or all(isinstance(axis, int) for axis in axes):
        axes = [axes]
    first, second = (integers(side, "axes") for side in [*axes, axes[0]][:2])
    # The shorter list goes on as the longer one does.
    return [
        axes_of(first + second[len(first) :], x.ndim),
        axes_of(second + first[len(second) :], y.ndim),
    ]


@operation(aliases={"a": "x", "b": "y", "dims": "axes"})
def tensordot(x: Tensor, y: Tensor, axes: Any = 2) -> Tensor:
    """Contracts the last axes of `x` with the first of `y`, or those that are listed for each."""
    ours, theirs = _paired_axes(x, y, axes)
    left = [f"axis {axis} of x" for axis in range(x.ndim)]
    right = [
        left[ours[theirs.index(k)]] if k in theirs else f"axis {k} of y" for k in range(y.ndim)
    ]
    return _contract(
        [x, y], [left, right], [k for k in left + right if (k in left) != (k in right)]
    )
