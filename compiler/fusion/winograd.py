"""A 3x3 convolution by Winograd's F(2x2, 3x3): 16 products for four results, and not 36.

Each result is still computed from its own window alone. So a NaN does not spread, a window of
zeros gives exactly zero, and the error is that of the plain sum. The larger F(4x4, 3x3) has none
of these properties, and is not used.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import product

from oarlock.compiler.fusion.draft import Buffer, Draft, Node, Store
from oarlock.compiler.fusion.layouts import CHANNELS_LAST
from oarlock.compiler.fusion.nodes import binary, cast, number, space, sum_of_products
from oarlock.compiler.fusion.staging import Operand, loads
from oarlock.dialects import sizes
from oarlock.dialects.prim.arithmetic import AddOp, MulOp, SubOp
from oarlock.dialects.sizes import Dim, Shape
from oarlock.dialects.syntax import Spec

_POINTS = 16
_LEAST_TILES = 12  # with fewer, fetching the larger weights costs more than the products
_LEAST_TILES_FOR_NEW_WEIGHTS = 96  # which are transformed in each run
_LEAST_MEAN = 28  # the harmonic mean of the channel counts at which the transforms start to pay
_SKEW = 16  # elements between tiles, or they would all fall into the same sets of the cache


def _tiles(result: Shape) -> Shape:
    return tuple(sizes.ceildiv(size, 2) for size in result[3:])


def padded_extents(result: Shape) -> Shape:
    return tuple(2 * count + 2 for count in _tiles(result))


def pays(w: Shape, result: Shape, is_steady: bool) -> bool:
    groups, outputs, inputs, *taps = w
    if groups != 1 or taps != [3, 3] or not (isinstance(outputs, int) and isinstance(inputs, int)):
        return False
    tiles = sizes.estimate(result[0] * sizes.product(_tiles(result)))
    least = _LEAST_TILES if is_steady else _LEAST_TILES_FOR_NEW_WEIGHTS
    return tiles >= least and 2 * outputs * inputs >= _LEAST_MEAN * (outputs + inputs)


def _add(a: Node, b: Node) -> Node:
    return binary(AddOp, a, b)


def _sub(a: Node, b: Node) -> Node:
    return binary(SubOp, a, b)


def _of_image(a: Node, b: Node, c: Node, d: Node) -> list[Node]:
    return [_sub(a, c), _add(b, c), _sub(c, b), _sub(b, d)]


def _of_taps(a: Node, b: Node, c: Node) -> list[Node]:
    ends, half = _add(a, c), number(0.5, a.dtype)
    return [a, binary(MulOp, _add(ends, b), half), binary(MulOp, _sub(ends, b), half), c]


def _of_products(a: Node, b: Node, c: Node, d: Node) -> list[Node]:
    return [_add(a, _add(b, c)), _sub(_sub(b, c), d)]


def _both_ways(
    transform: Callable[..., list[Node]], side: int, element: Callable[[int, int], Node]
) -> list[Node]:
    """The transform of a square along both axes, row by row."""
    columns = [transform(*(element(i, j) for i in range(side))) for j in range(side)]
    return [x for row in zip(*columns, strict=True) for x in transform(*row)]


def drafts(result: Buffer, image: Operand, w: Operand) -> list[Draft]:
    """The weights' transform, and four stages that pass a few rows of tiles through the cache."""
    (batch, _, outputs, *_), inputs = result.spec.shape, w.shape[2]
    tiles, dtype = (batch, *_tiles(result.spec.shape)), result.spec.dtype.computed_as

    def by_tile(channels: Dim) -> Buffer:
        return Buffer(Spec(dtype, (*tiles, _POINTS * channels + _SKEW)), levels=tiles[:2])

    def stage(
        axes: dict[str, Dim], buffer: Buffer, places: Sequence[Shape], nodes: list[Node]
    ) -> Draft:
        pairs = zip(places, nodes, strict=True)
        return Draft(axes, tuple(Store(buffer, buffer.place(at), x) for at, x in pairs), piece=True)

    taps, patches, sums = (
        Buffer(Spec(dtype, (_POINTS, inputs, outputs))),
        by_tile(inputs),
        by_tile(outputs),
    )
    shape = (batch, 1, outputs, *(2 * count for count in tiles[1:]))
    pixels = Buffer(Spec(dtype, shape), CHANNELS_LAST, levels=tiles[:2])

    axes, (c, m) = space((inputs, outputs))
    nodes = _both_ways(_of_taps, 3, lambda i, j: cast(w.element((0, m, c, i, j)), dtype))
    found = [stage(axes, taps, [(p, c, m) for p in range(_POINTS)], nodes)]

    axes, (b, y, x, c) = space((*tiles, inputs))
    nodes = _both_ways(
        _of_image, 4, lambda i, j: cast(image.element((b, 0, c, 2 * y + i, 2 * x + j)), dtype)
    )
    found.append(stage(axes, patches, [(b, y, x, p * inputs + c) for p in range(_POINTS)], nodes))

    axes, (p, b, y, x, m, c) = space((_POINTS, *tiles, outputs, inputs))
    factors = loads(patches).element((b, y, x, p * inputs + c)), loads(taps).element((p, c, m))
    store = Store(
        sums, sums.place((b, y, x, p * outputs + m)), sum_of_products(*factors, (c,), dtype)
    )
    found.append(Draft(axes, (store,), piece=True, contraction=True))

    axes, (b, y, x, m) = space((*tiles, outputs))
    nodes = _both_ways(
        _of_products, 4, lambda i, j: loads(sums).element((b, y, x, (4 * i + j) * outputs + m))
    )
    corners = [(b, 0, m, 2 * y + i, 2 * x + j) for i, j in product(range(2), repeat=2)]
    return [*found, stage(axes, pixels, corners, nodes), _mended(result, pixels, image, w)]


def _mended(result: Buffer, pixels: Buffer, image: Operand, w: Operand) -> Draft:
    """The transforms turn an infinity into NaN, so what is not finite is summed again, plainly."""
    axes, (b, g, m, y, x) = space(result.spec.shape, order=(0, 1, 3, 4, 2))
    terms = tuple(zip(("tap0", "tap1", "channel"), (3, 3, w.shape[2]), strict=True))
    (i, j, c), dtype = (sizes.symbol(name) for name, _ in terms), pixels.spec.dtype
    factors = w.element((g, m, c, i, j)), image.element((b, g, c, y + i, x + j))
    args = loads(pixels).element((b, g, m, y, x)), binary(MulOp, *(cast(x, dtype) for x in factors))
    total = Node("mended", dtype, args, terms, over=frozenset(dict(terms))).shared()
    store = Store(result, result.place((b, g, m, y, x)), cast(total, result.spec.dtype))
    return Draft(axes, (store,), contraction=True)
