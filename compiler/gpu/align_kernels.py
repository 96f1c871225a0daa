"""Give kernels of unknown sizes a twin for the sizes that allow wide accesses."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container
from contextlib import suppress

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from oarlock.compiler.bodies import Body
from oarlock.compiler.gpu import vectors
from oarlock.compiler.gpu.lower_to_blocks import schedule_for
from oarlock.compiler.passes.split_reductions import CHUNK_AXIS
from oarlock.dialects import kernel, sizes
from oarlock.dialects.builder import building, insert
from oarlock.dialects.sizes import Dim


class AlignKernels(ModulePass):
    """Copy each kernel whose vectors would be aligned if some unknown sizes were multiples of them.

    A GPU faults on a wide access that is not aligned, so alignment has to be proved. In the twin,
    each such size is written as the multiple that it is. Both kernels get a launch, and the sizes
    decide which one runs.
    """

    name = "align-kernels"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        launches = kernel.launches_by_kernel(op)
        for func in kernel.kernels(op):
            if all(launch.setting("when") is None for launch in launches[func.setting("name")]):
                _add_twin(Body(func), launches[func.setting("name")])


class _Unaligned(Exception):
    """No condition on the unknown sizes makes a formula a multiple."""


class _Multiples:
    """Names `size // lanes` for each size that is taken to be a multiple of `lanes`."""

    def __init__(self, lanes: int, axes: Container[str]) -> None:
        self.lanes, self.axes = lanes, axes
        self.names: dict[Dim, str] = {}

    def rewrite(self, size: Dim) -> Dim:
        """The same value, as a formula that is plainly a multiple at every point of the axes."""
        factors: dict[sizes.Monomial, Dim] = defaultdict(int)
        for monomial, number in sizes.terms(size).items():
            moving = tuple(filter(self._moves, monomial))
            factors[moving] += sizes.from_terms(
                {tuple(x for x in monomial if x not in moving): number}
            )
        return sizes.total(self._term(moving, factor) for moving, factor in factors.items())

    def _moves(self, atom: str) -> bool:
        return any(name in self.axes for name in sizes.symbol(atom).symbols)

    def _term(self, moving: sizes.Monomial, factor: Dim) -> Dim:
        part = sizes.from_terms({moving: 1})
        if sizes.multiple_of(factor * part, self.lanes):
            return factor * part
        match moving:
            case (sizes.Applied(function="min" | "max") as atom,):
                return factor * sizes.FUNCTIONS[atom.function](*map(self.rewrite, atom.args))
        if isinstance(factor % self.lanes, int) or sizes.nonnegative(-factor):
            raise _Unaligned
        return (
            self.lanes * sizes.symbol(self.names.setdefault(factor, f"v{len(self.names)}")) * part
        )


def _add_twin(body: Body, launches: list[kernel.LaunchOp]) -> None:
    if CHUNK_AXIS in body.row:  # partial results are too few to be worth a second compile
        return
    axes, lanes = schedule_for(body).wanted_vectors(body)
    multiples, extents, indices = _Multiples(lanes, body.axes), {}, dict[Operation, Dim]()
    for axis in axes:
        with suppress(_Unaligned):
            extents[axis], step = multiples.rewrite(body.axes[axis]), sizes.symbol(axis)
            for op in vectors.contiguous(body, axis):
                with suppress(_Unaligned):
                    indices[op] = multiples.rewrite(op.at - step) + step
    if not (multiples.names and indices):
        return

    name = f"{body.func.setting('name')}_aligned"
    with building(body.func):
        twin = insert(body.func.clone())
    twin.set(name=name)
    for group in filter(body.func.axes, body.func.GROUPS):
        pairs = body.func.axes(group).items()
        twin.set(**{group: tuple((sizes.symbol(x), extents.get(x, size)) for x, size in pairs)})
    for old, new in zip(body.ops, twin.block.ops, strict=True):
        if old in indices:
            assert isinstance(new, kernel.Access)
            new.set(at=indices[old])
    # It is zero if all are multiples and none is negative, which a symbol must not be.
    rest = sizes.total(x % multiples.lanes + sizes.maximum(-x, 0) for x in multiples.names)
    for launch in launches:
        with building(launch):
            aligned = insert(launch.clone())
        aligned.give({symbol: size // multiples.lanes for size, symbol in multiples.names.items()})
        aligned.set(kernel=name, when=("zero", sizes.rebuild(rest, launch.given)))
        launch.set(when=("nonzero", sizes.rebuild(rest, launch.given)))
