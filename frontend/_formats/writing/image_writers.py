"""Writes convolutions, pooling, padding and resizing as Paddle's ops."""

from __future__ import annotations

import math
from typing import Any

from oarlock._formats.counterparts import FLOATS, NUMBERS
from oarlock._formats.files.pir import Attribute, Type
from oarlock._formats.writing.calls import alike, known, need, writes
from oarlock._formats.writing.emitter import Emitted, Emitter, flat_integers
from oarlock._formats.writing.image_layout import ImageLayout
from oarlock._ops.padding import pairs_by_axis
from oarlock.dialects.dtypes import DType


@writes("convolution")
def _convolution(
    out: Emitter, y: Type, x: Emitted, weight: Emitted, bias: Any, stride: Any, padding: Any,
    dilation: Any, groups: Any, data_format: str, rank: int,
) -> Emitted:  # fmt: skip
    layout = ImageLayout(out, x, data_format)
    (product,) = layout.results(
        f"conv{layout.rank}d",
        [layout.operand(x), layout.operand(weight, 2)],
        [y],
        **_sliding(layout, stride, padding, dilation, groups),
    )
    return layout.biased(product, bias)


def _sliding(layout: ImageLayout, stride: Any, padding: Any, dilation: Any, groups: Any) -> Any:
    steps = {"strides": layout.each(stride), "dilations": layout.each(dilation)}
    return (
        steps | layout.padding(padding) | {"groups": known(groups)[0], "data_format": layout.format}
    )


@writes("conv_transpose")
def _conv_transpose(
    out: Emitter, y: Type, x: Emitted, weight: Emitted, bias: Any, stride: Any, padding: Any,
    output_padding: Any, dilation: Any, groups: Any, output_size: Any, data_format: str, rank: int,
) -> Emitted:  # fmt: skip
    layout = ImageLayout(out, x, data_format)
    operands = [layout.operand(x), layout.operand(weight, 2)]
    attributes = _sliding(layout, stride, padding, dilation, groups)
    extra = layout.each(output_padding, 0)
    attributes["output_padding"] = extra if any(extra) else ()
    if layout.rank == 3:
        attributes["output_size"] = () if output_size is None else layout.each(output_size)
    else:
        operands.append(out.integers(_sizes(layout, output_size)))
    (product,) = layout.results(f"conv{layout.rank}d_transpose", operands, [y], **attributes)
    return layout.biased(product, bias)


def _sizes(layout: ImageLayout, size: Any) -> list[Any]:
    """Integers, and tensors that hold the others."""
    found = flat_integers(size)
    repeats = layout.own if isinstance(size, int) else 1
    return [1] * layout.added + found * repeats if found else []


def _pooled(
    layout: ImageLayout, y: Type, x: Emitted, kind: str, taps: Any, stride: Any = 1,
    padding: Any = 0, ceil_mode: Any = False, exclusive: Any = True, adaptive: bool = False,
) -> Emitted:  # fmt: skip
    attributes = {
        "strides": Attribute("i64", layout.each(taps if stride is None else stride)),
        **layout.padding(padding, "i64"),
        **{"ceil_mode": bool(ceil_mode), "exclusive": bool(exclusive), "adaptive": adaptive},
        **{"data_format": layout.format, "pooling_type": kind, "global_pooling": False},
    }
    operands = [layout.operand(x)]
    if layout.rank == 3:
        attributes["kernel_size"] = Attribute("i64", layout.each(taps))
    else:
        operands.append(layout.out.integers(layout.each(taps)))
    return layout.results(f"pool{layout.rank}d", operands, [y], **attributes)[0]


def _with_index(
    layout: ImageLayout, ys: list[Type], x: Emitted, taps: Any, stride: Any = 1, padding: Any = 0,
    ceil_mode: Any = False, adaptive: bool = False,
) -> list[Emitted]:  # fmt: skip
    amounts, algorithm = layout.padding(padding).values()
    need(not layout.last and algorithm != "SAME" and len(amounts.value) == layout.rank)
    return layout.results(
        f"max_pool{layout.rank}d_with_index",
        [layout.operand(x)],
        ys,
        kernel_size=layout.each(taps),
        strides=layout.each(taps if stride is None else stride),
        paddings=amounts,
        global_pooling=False,
        adaptive=adaptive,
        ceil_mode=bool(ceil_mode),
    )


@writes("max_pool")
def _max_pool(
    out: Emitter, ys: list[Type], x: Emitted, kernel_size: Any, stride: Any, padding: Any,
    return_mask: Any, ceil_mode: Any, data_format: str, rank: int,
) -> list[Emitted]:  # fmt: skip
    layout, window = ImageLayout(out, x, data_format), (kernel_size, stride, padding, ceil_mode)
    if return_mask:
        return _with_index(layout, ys, x, *window)
    return [_pooled(layout, ys[0], x, "max", *window)]


@writes("avg_pool")
def _avg_pool(
    out: Emitter, y: Type, x: Emitted, kernel_size: Any, stride: Any, padding: Any, ceil_mode: Any,
    exclusive: Any, divisor_override: Any, data_format: str, rank: int,
) -> Emitted:  # fmt: skip
    layout = ImageLayout(out, x, data_format)
    mean = _pooled(layout, y, x, "avg", kernel_size, stride, padding, ceil_mode, exclusive)
    if divisor_override is None:
        return mean
    factor = math.prod(layout.each(kernel_size)) / divisor_override
    return out.emit("multiply", alike(out, FLOATS, mean, factor), y)


def _spatial(layout: ImageLayout, y: Type) -> tuple[int, ...]:
    shape = y.shape[layout.first : layout.first + layout.own]
    need(-1 not in shape)
    return shape


@writes("adaptive_avg_pool")
def _adaptive_avg_pool(
    out: Emitter, y: Type, x: Emitted, output_size: Any, data_format: str, rank: int
) -> Emitted:
    layout = ImageLayout(out, x, data_format)
    return _pooled(layout, y, x, "avg", _spatial(layout, y), adaptive=True)


@writes("adaptive_max_pool")
def _adaptive_max_pool(
    out: Emitter, ys: list[Type], x: Emitted, output_size: Any, rank: int
) -> list[Emitted]:
    layout = ImageLayout(out, x, None)
    return _with_index(layout, ys, x, _spatial(layout, ys[0]), adaptive=True)


@writes("pad")
def _pad(
    out: Emitter, y: Type, x: Emitted, pad: Any, mode: str, value: Any, data_format: Any,
    pad_from_left_axis: Any,
) -> Emitted:  # fmt: skip
    need(x.dtype in NUMBERS and not isinstance(value, Emitted))
    amounts = flat_integers(pad)
    need(all(isinstance(n, int) or math.prod(n.shape) == 1 for n in amounts))
    need(all(n >= 0 for n in amounts if isinstance(n, int)))
    pairs = pairs_by_axis(amounts, len(x.shape), mode, data_format, pad_from_left_axis)
    if mode == "constant" and all(isinstance(n, int) for n in amounts):
        filler = out.number(value or 0, DType.FLOAT64, (1,))
        return out.emit("pad", [x, filler], y, paddings=tuple(n for pair in pairs for n in pair))
    need(len(x.shape) in (3, 4, 5) and len(amounts) == 2 * len(x.shape) - 4)
    layout = ImageLayout(out, x, data_format, 3)
    operands = [layout.operand(x), out.integers([*amounts, *[0, 0] * layout.added])]
    attributes = {"mode": mode, "pad_value": Attribute("f64", value or 0)}
    return layout.results("pad3d", operands, [y], **attributes, data_format=layout.format)[0]


@writes("interpolate")
def _interpolate(
    out: Emitter, y: Type, x: Emitted, size: Any, scale_factor: Any, mode: str, align_corners: Any,
    align_mode: int, data_format: Any, recompute_scale_factor: Any,
) -> Emitted:  # fmt: skip
    need(not isinstance(scale_factor, Emitted))
    mode = mode.lower()
    layout = ImageLayout(out, x, data_format, 1 if mode == "linear" else 2)
    if mode == "area":
        return _pooled(layout, y, x, "avg", _spatial(layout, y), adaptive=True)
    if recompute_scale_factor:
        size, scale_factor = _spatial(layout, y), None
    if isinstance(scale_factor, int | float):
        scale_factor = [scale_factor] * layout.own
    scales = (1.0,) * layout.added + tuple(scale_factor) if scale_factor else ()
    counts, tensor = _sizes(layout, size), None
    if not all(isinstance(count, int) for count in counts):
        counts, tensor = [], out.cast(out.integers(counts), DType.INT32)
        need(tensor.shape == (layout.rank,))
    return layout.results(
        f"{mode}_interp",
        [layout.operand(x), tensor, None, None],
        [y],
        **dict(zip(("out_d", "out_h", "out_w"), [-1] * (3 - len(counts)) + counts, strict=True)),
        scale=Attribute("f64", scales),
        data_format="NHWC" if layout.last else "NCHW",
        interp_method=mode,
        align_corners=bool(align_corners),
        align_mode=align_mode,
    )[0]


@writes("unfold_patches")
def _unfold(
    out: Emitter,
    y: Type,
    x: Emitted,
    kernel_sizes: Any,
    strides: Any,
    paddings: Any,
    dilations: Any,
) -> Emitted:
    layout, listed = ImageLayout(out, x, None), flat_integers(paddings)
    steps = {"strides": layout.each(strides), "dilations": layout.each(dilations)}
    window = {"kernel_sizes": layout.each(kernel_sizes), "paddings": tuple(listed * 4)[:4]}
    return out.emit("unfold", alike(out, FLOATS, x), y, **steps, **window)
