"""Turns the convolutions in a saved gradient into matrix products over their windows.

Paddle's models have no op for a convolution's gradients. A call of one is written as itself.
"""

from __future__ import annotations

from xdsl.ir import Block

from oarlock._ops.sliding import cropped, placed
from oarlock.dialects import prim, sizes
from oarlock.dialects.builder import building, erase
from oarlock.dialects.prim import Value
from oarlock.dialects.prim.windows import Convolution, ConvOp, ConvTransposeOp, padded_shape


def unfold_convolutions(block: Block) -> None:
    for op in [op for op in block.ops if isinstance(op, Convolution)]:
        with building(op):
            op.result.replace_all_uses_with(_unfolded(op, *map(Value, op.operands)).ssa)
        erase(op)


def _unfolded(op: Convolution, first: Value, second: Value) -> Value:
    x, w, y = op.trio(first.shape, second.shape, op.setting("shape"))
    (batch, groups, channels, *image), counts, taps = x, y[3:], w[3:]
    before, steps = op.setting("before"), {k: op.setting(k) for k in ("strides", "dilations")}
    padded, rank = padded_shape(x[3:], before, op.setting("after")), len(taps)
    # The patches are [batch, groups, channels * taps, windows].
    order = [0, 1, 2, *range(3 + rank, 3 + 2 * rank), *range(3, 3 + rank)]
    depth, width = channels * sizes.product(taps), sizes.product(counts)

    def patches() -> Value:
        windows = prim.windows_of(placed(first, before, padded), counts=counts, taps=taps, **steps)
        return windows.transpose(order).reshape([batch, groups, depth, width])

    def weights() -> Value:
        return second.reshape([*w[:2], depth]).broadcast([batch, *w[:2], depth])

    if isinstance(op, ConvOp):
        return prim.matmul(weights(), patches()).reshape(y)
    if isinstance(op, ConvTransposeOp):
        product = prim.matmul(prim.swap_last(weights()), first.reshape([*y[:3], width]))
        windows = product.reshape([*x[:3], *taps, *counts]).transpose(order)
        return cropped(prim.overlap_add(windows, padded, **steps), before, image)
    product = prim.matmul(second.reshape([*y[:3], width]), prim.swap_last(patches()))
    return product.sum([0]).reshape(w)
