"""Builds control flow from Python functions of `Value`s, which may use any value made so far."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from xdsl.ir import Block, Operation, Region, SSAValue

from oarlock.dialects import guards, sizes
from oarlock.dialects.builder import building, insert
from oarlock.dialects.dtypes import DType
from oarlock.dialects.prim.base import Value, rule
from oarlock.dialects.prim.control import IfOp, ScanOp, SizeOp, WhileOp, defined_by, yielded
from oarlock.dialects.prim.elementwise import CheckOp
from oarlock.dialects.prim.gradients import GradOp, YieldOp
from oarlock.dialects.prim.views import FullOp
from oarlock.dialects.sizes import Dim, Shape, Size
from oarlock.dialects.syntax import Spec, TensorType, spec_of

Values: TypeAlias = Sequence[Value]

_MOST_SIZE = 2**62  # formulas can still add two of them


def sizes_from(counts: Value) -> list[Size]:
    """A size for each of a fixed number of integers. A negative one fails the run."""
    counts = counts.cast(DType.INT64)
    fits = (counts >= 0) & (counts < _MOST_SIZE)
    report = {"error": "ValueError", "message": "{value} cannot be a size", "limit": 0, "call": 0}
    symbols = [guards.late_symbol() for _ in range(sizes.estimate(counts.numel))]
    insert(SizeOp.make([CheckOp.of(counts, fits, **report).ssa], defines=tuple(symbols)))
    return symbols


def size_from(count: Value) -> Size:
    """The size that one integer gives, which is known only once the run gets here."""
    return sizes_from(count.reshape(()))[0]


def cond(
    flag: Value, if_true: Callable[[], Values | None], if_false: Callable[[], Values | None]
) -> list[Value]:
    """The values of one branch. The two must agree in dtypes and ranks, but not in sizes.

    One of them may return None, after it has made sure that the run fails.
    """
    blocks, found = [Block(), Block()], []
    for block, branch in zip(blocks, (if_true, if_false), strict=True):
        with building(block), guards.region():
            found.append(branch())
    inner = _defined_in(*blocks)
    returning = [values for values in found if values is not None]
    first, last = returning[0], returning[-1]
    _require_alike(first, last, "the branches give")
    specs, defines = [], list[Size]()
    for a, b in zip(first, last, strict=True):
        pairs = zip(a.shape, b.shape, strict=True)
        kept = [inner.isdisjoint(sizes.symbols(m, n)) and _agree(m, n) for m, n in pairs]
        specs.append(Spec(a.dtype, _opened(a.shape, kept, defines)))
    for block, values in zip(blocks, found, strict=True):
        with building(block):
            _yield(map(_fitted, values or map(_nothing, specs), specs, [defines] * len(specs)))
    operands = [flag.reshape(()).ssa, *_capture(blocks)]
    op = IfOp.make(operands, _types(specs), list(map(Region, blocks)), **_defining(defines))
    return list(map(Value, insert(op).results))


def loop(
    flag: Value, step: Callable[[list[Value]], tuple[Value, Values]], carries: Values
) -> list[Value]:
    """The carried values, once `step(carries)` has given a false flag with the next ones.

    There is no turn if `flag` is false. `step` is traced again if a size turns out to change.
    """
    steady = [[True] * x.ndim for x in carries]
    while True:
        defines: list[Size] = []
        specs = _loosened(carries, steady, defines)
        block = Block(arg_types=_types(specs))
        with building(block), guards.region():
            again, following = step(list(map(Value, block.args)))
        _require_alike(carries, following, "a turn takes and gives")
        found = [
            [was and _agree(m, n) for was, m, n in zip(axes, x.shape, y.shape, strict=True)]
            for axes, x, y in zip(steady, carries, following, strict=True)
        ]
        if found == steady:
            break
        steady = found
    with building(block):
        _yield([again.reshape(()), *map(_fitted, following, specs, [defines] * len(specs))])
    results = _types(_loosened(carries, steady, defines))
    operands = [flag.reshape(()).ssa, *(x.ssa for x in carries), *_capture([block])]
    settings = {"carries": len(carries), "turns": guards.late_symbol(), **_defining(defines)}
    op = WhileOp.make(operands, results, [Region(block)], **settings)
    return list(map(Value, insert(op).results))


def scan(
    step: Callable[[list[Value], list[Value]], tuple[Values, Values]],
    carries: Values,
    xs: Values,
    length: Dim,
    reverse: bool = False,
) -> tuple[list[Value], list[Value]]:
    """`carries, ys = step(carries, x)` for `length` slices `x` along the first axis of `xs`.

    Returns the last carries, whose sizes cannot change, and the `ys`, stacked in the order of `xs`.
    """
    for x in xs:
        guards.require_equal(x.shape[0], length, f"cannot scan {list(x.shape)} in {length} turns")
    xs = [x.reshape((length, *x.shape[1:])) for x in xs]
    specs = [*(x.spec for x in carries), *(Spec(x.dtype, x.shape[1:]) for x in xs)]
    block, count = Block(arg_types=_types(specs)), len(carries)
    taken = list(map(Value, block.args))
    with building(block), guards.region():
        following, ys = step(taken[:count], taken[count:])
        _require_alike(carries, following, "a turn takes and gives")
        for x, y in zip(carries, following, strict=True):
            for m, n in zip(x.shape, y.shape, strict=True):
                guards.require_equal(m, n, f"a turn makes {list(y.shape)} of {list(x.shape)}")
        # The gradient needs what each turn took. `simplify` drops these stacks if it has no use.
        stacked = [*ys, *taken[:count]]
        _yield([*(y.reshape(x.shape) for x, y in zip(carries, following, strict=True)), *stacked])
    steady = _defined_in(block).isdisjoint(sizes.symbols(*(n for y in ys for n in y.shape)))
    rule(steady, "the sizes of what is stacked cannot change from turn to turn")
    results = _types([*specs[:count], *(Spec(y.dtype, (length, *y.shape)) for y in stacked)])
    operands = [*(x.ssa for x in (*carries, *xs)), *_capture([block])]
    settings = {"carries": count, "sliced": len(xs), "length": length, "reverse": reverse}
    op = ScanOp.make(operands, results, [Region(block)], **settings, turn=guards.late_symbol())
    values = list(map(Value, insert(op).results))
    return values[:count], values[count : count + len(ys)]


def inlined(block: Block, arguments: Values) -> list[Value]:
    """What a region yields for these arguments, by a copy of its ops."""
    mapping: dict[SSAValue, SSAValue] = {
        old: new.ssa for old, new in zip(block.args, arguments, strict=True)
    }
    for op in list(block.ops)[:-1]:
        copy = op.clone(mapping)
        with building(None, op.location):
            insert(copy)
    return [Value(mapping[value]) for value in yielded(block)]


def _require_alike(first: Values, second: Values, what: str) -> None:
    def listed(values: Values) -> str:
        return ", ".join(f"{x.dtype.label}{list(x.shape)}" for x in values) or "nothing"

    kinds = [[(x.dtype, x.ndim) for x in values] for values in (first, second)]
    rule(kinds[0] == kinds[1], f"{what} {listed(first)} and {listed(second)}")


def _agree(a: Dim, b: Dim) -> bool:
    return a == b or (guards.specializes(a, b) and guards.equal(a, b))


def _opened(shape: Shape, kept: Sequence[bool], defines: list[Size]) -> Shape:
    """With a new symbol, which joins `defines`, for each size that is not kept."""
    opened = tuple(n if keep else guards.late_symbol() for n, keep in zip(shape, kept, strict=True))
    defines += [n for n, keep in zip(opened, kept, strict=True) if not keep and isinstance(n, Size)]
    return opened


def _loosened(values: Values, kept: Sequence[Sequence[bool]], defines: list[Size]) -> list[Spec]:
    pairs = zip(values, kept, strict=True)
    return [Spec(x.dtype, _opened(x.shape, axes, defines)) for x, axes in pairs]


def _fitted(x: Value, spec: Spec, defines: Sequence[Size]) -> Value:
    """With the sizes of `spec` in place of those that a guard makes equal to them."""
    pairs = zip(x.shape, spec.shape, strict=True)
    return x.reshape([own if size in defines else size for own, size in pairs])


def _nothing(spec: Spec) -> Value:
    shape = tuple(0 if sizes.late(size) else size for size in spec.shape)
    return FullOp.of(shape=shape, value=0, dtype=spec.dtype)


def _types(specs: Iterable[Spec]) -> list[TensorType]:
    return list(map(TensorType, specs))


def _defining(symbols: Sequence[Size]) -> dict[str, tuple[Size, ...]]:
    return {"defines": tuple(symbols)} if symbols else {}


def _defined_in(*blocks: Block) -> set[str]:
    return {name for block in blocks for op in block.walk() for name in defined_by(op)}


def _yield(values: Iterable[Value]) -> None:
    insert(YieldOp.make([value.ssa for value in values]))


def _bring_paths_in(block: Block) -> None:
    """A gradient sees only its own block, so what leads there from its inputs is repeated in it."""
    grads = [op for op in block.ops if isinstance(op, GradOp)]
    active = {x for op in grads for x in op.groups()[2] if not block.is_ancestor(x.owner)}
    if not active:
        return

    def used(op: Operation | Block) -> list[SSAValue]:
        return [x for inner in op.walk() for x in inner.operands if not op.is_ancestor(x.owner)]

    first, ops, seen = block.first_op, list(block.walk()), set[Operation | Block]()
    copies: dict[SSAValue, SSAValue] = {}
    stack = [(x.owner, False) for x in used(block)]
    while stack:
        op, is_ready = stack.pop()
        if isinstance(op, Operation) and is_ready and not active.isdisjoint(used(op)):
            with building(first, op.location):
                insert(op.clone(copies))
            active.update(op.results)
        elif isinstance(op, Operation) and op not in seen:
            seen.add(op)
            stack += [(op, True), *((x.owner, False) for x in used(op))]
    for op in ops:
        op.operands = [copies.get(x, x) for x in op.operands]


def _capture(blocks: Sequence[Block]) -> list[SSAValue]:
    """Gives each block an argument for every value from outside that any of them uses."""
    for block in blocks:
        _bring_paths_in(block)
    ops = [list(block.walk()) for block in blocks]
    inside: set[SSAValue] = {argument for block in blocks for argument in block.args}
    for op in (op for part in ops for op in part):
        inside.update(op.results, *(region.block.args for region in op.regions))
    used = (x for part in ops for op in part for x in op.operands if x not in inside)
    outside = list(dict.fromkeys(used))
    for block, part in zip(blocks, ops, strict=True):
        own = {x: block.insert_arg(TensorType(spec_of(x)), len(block.args)) for x in outside}
        for op in part:
            if not own.keys().isdisjoint(op.operands):
                op.operands = [own.get(x, x) for x in op.operands]
    return outside
