"""Reads the ops of quantized models, which round in floating point as their integers would."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from oarlock._formats.files.pir import Type
from oarlock._formats.reading.program_builder import ProgramBuilder as Builder
from oarlock._formats.reading.rows import Attributes, Row
from oarlock._static.graph import Node


def _limit(at: Attributes) -> int:
    if not 2 <= (bits := at["bit_length"]) <= 24:
        raise NotImplementedError(f"a bit_length of {bits} is not supported")
    return 2 ** (bits - 1) - 1


def _along(b: Builder, scale: Node, x: Node, axis: int) -> Node:
    """There is one scale for all of `x`, or one for each place along the axis."""
    shape = [-1, *[1] * (len(x.shape) - axis - 1)] if 0 <= axis < len(x.shape) else []
    return b.call("reshape", x=scale, shape=shape)


def _levels(b: Builder, at: Attributes, x: Node, scale: Node) -> Node:
    return b.call("saved_quantize", x=x, scale=scale, limit=_limit(at), even=not at["round_type"])


def _restored(b: Builder, at: Attributes, levels: Node, scale: Node) -> Node:
    product = b.call("multiply", x=b.call("cast", x=levels, dtype=scale.dtype), y=scale)
    return b.call("divide", x=product, y=_limit(at))


def _linear(convert: Callable[..., Node]) -> Callable[..., Node]:
    """Paddle's kernels ignore the zero point."""

    def read(b: Builder, at: Attributes, y: Type, x: Node, scale: Node, *_: Any) -> Node:
        if at.get("only_observer"):
            return x
        if at.get("qmax", 127) not in (127, _limit(at)):
            raise NotImplementedError("quantizing to 8-bit floats is not supported")
        return convert(b, at, x, _along(b, scale, x, at["quant_axis"]))

    return read


def _by_scale(b: Builder, at: Attributes, y: Type, x: Node, scale: Node, *_: Any) -> Node:
    if not at["is_test"]:
        raise NotImplementedError("a scale that is still being learned is not supported")
    scale = _along(b, scale, x, -1)
    return _restored(b, at, _levels(b, at, x, scale), scale)


def _by_peak(b: Builder, at: Attributes, y: Type, x: Node, *_: Any) -> Node:
    others = [axis for axis in range(len(x.shape)) if axis != at.get("quant_axis")]
    scale = b.call("max", x=b.call("abs", x=x), axis=others, keepdim=True)
    return _restored(b, at, _levels(b, at, x, scale), scale)


QUANTIZED_ROWS: dict[str, Row] = {
    "quantize_linear": _linear(_levels),
    "dequantize_linear": _linear(_restored),
    "fake_quantize_dequantize_moving_average_abs_max": _by_scale,
    "fake_quantize_dequantize_abs_max": _by_peak,
    "fake_channel_wise_quantize_dequantize_abs_max": _by_peak,
    "moving_average_abs_max_scale": lambda b, at, y, x, *_: x,
}
