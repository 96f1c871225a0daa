"""`flops`: Paddle's estimate of a network's work, in which a multiply-add counts once."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from oarlock import nn
from oarlock._core.lines import error
from oarlock._ops.creation import to_tensor, zeros
from oarlock.hapi._summary import elements_in, run_with_hook, shapes_of, table

_HEADINGS = ["Layer Name", "Input Shape", "Output Shape", "Params", "Flops"]


def _convolution(layer: Any, x: Any, y: Any) -> int:
    window = math.prod(layer.weight.shape[2:]) * layer._in_channels // layer._groups
    return y.size * (window + (layer.bias is not None))


def _adaptive_pooling(layer: Any, x: Any, y: Any) -> int:
    return y.size * (math.prod(a // b for a, b in zip(x.shape[2:], y.shape[2:], strict=True)) + 1)


# By the names of the layers. All others count as no work.
_RULES: dict[str, Callable[[Any, Any, Any], int]] = {
    "Conv1D Conv2D Conv3D Conv1DTranspose Conv2DTranspose Conv3DTranspose": _convolution,
    "BatchNorm BatchNorm2D": lambda layer, x, y: 2 * x.size,
    "LeakyReLU": lambda layer, x, y: x.size,
    "Linear": lambda layer, x, y: layer.weight.shape[0] * y.size,
    "AvgPool1D AvgPool2D AvgPool3D": lambda layer, x, y: y.size,
    "AdaptiveAvgPool1D AdaptiveAvgPool2D AdaptiveAvgPool3D": _adaptive_pooling,
}
_BY_CLASS = {getattr(nn, name): rule for names, rule in _RULES.items() for name in names.split()}


def _counted(layer: Any, inputs: Any, output: Any, custom_ops: Mapping[type, Any]) -> int:
    if (custom := custom_ops.get(type(layer))) is None:
        rule = _BY_CLASS.get(type(layer))
        return rule(layer, inputs[0], output) if rule else 0
    layer.total_ops = to_tensor([0])
    try:
        custom(layer, inputs, output)
        return int(layer.total_ops)
    finally:
        del layer.total_ops


def flops(
    net: Any,
    input_size: Sequence[int],
    custom_ops: Mapping[type, Callable[..., None]] | None = None,
    print_detail: bool = False,
) -> int:
    """Runs the network once in eval mode, and counts for the layers that have no sublayers.

    `custom_ops` has, by class, a hook `(layer, inputs, output)` that adds to `layer.total_ops`.
    """
    if not isinstance(net, nn.Layer):
        raise error(TypeError, "flops", f"expected a Layer, but got {type(net).__name__}")
    rows: dict[str, list[Any]] = {}

    def note(layer: Any, inputs: Any, output: Any) -> None:
        shapes = shapes_of(inputs[:1] and inputs[0]), shapes_of(output)
        row = rows.setdefault(layer.full_name(), [*shapes, elements_in(layer.parameters()), 0])
        row[-1] += _counted(layer, inputs, output, custom_ops or {})

    innermost = [x for x in net.sublayers(include_self=True) if not x.sublayers()]
    run_with_hook(net, [zeros(input_size)], innermost, note)
    if print_detail:
        print(*table(_HEADINGS, [[name, *map(str, row)] for name, row in rows.items()]), sep="\n")
    total = sum(row[-1] for row in rows.values())
    print(f"Total Flops: {total}     Total Params: {elements_in(net.parameters())}")
    return total
