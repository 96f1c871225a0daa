"""Writes convolutions, pooling, padding, resizing and the norms of channels as Paddle's ops.

Paddle has few ops for sequences, so those become images with one row.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock._formats.counterparts import FLOATS, NUMBERS
from oarlock._formats.files.pir import Attribute, Type
from oarlock._formats.writing.call_writers import _alike, _known, _need, _row
from oarlock._formats.writing.emitter import Emitted, Emitter, flat_integers, wide
from oarlock._ops.padding import pairs_by_axis
from oarlock._ops.sliding import FORMATS, explicit_padding, is_channels_last, per_axis
from oarlock.dialects.dtypes import DType


class _Layout:
    """A call's spatial axes, with as many of size 1 before them as the op needs to have `rank`."""

    def __init__(self, out: Emitter, x: Emitted, data_format: str | None, rank: int = 2) -> None:
        self.out, self.own = out, len(x.shape) - 2
        self.last = (data_format or "NC")[1] not in "Cc"
        self.rank = max(rank, self.own)
        self.added, self.format = self.rank - self.own, FORMATS[self.rank][self.last]
        self.first = 1 if self.last else 2

    def type(self, y: Type, first: int | None = None) -> Type:
        k = first or self.first
        return Type(wide(y.dtype), (*y.shape[:k], *[1] * self.added, *y.shape[k:]))

    def operand(self, x: Emitted, first: int | None = None) -> Emitted:
        x, k = self.out.cast(x, wide(x.dtype)), first or self.first
        axes = self.out.integers([*range(k, k + self.added)])
        return self.out.emit("unsqueeze", [x, axes], self.type(x.type, k)) if self.added else x

    def results(
        self, op: str, operands: Any, ys: Sequence[Type], **attributes: Any
    ) -> list[Emitted]:
        types, found = list(map(self.type, ys)), []
        axes = self.out.integers([*range(self.first, self.first + self.added)])
        for id, type, y in zip(
            self.out.ids(op, operands, types, **attributes), types, ys, strict=True
        ):
            result = Emitted(id, *type)
            if self.added:
                result = self.out.emit("squeeze", [result, axes], Type(type.dtype, y.shape))
            found.append(self.out.cast(result, y.dtype))
        return found

    def each(self, value: Any, filler: int = 1) -> tuple[int, ...]:
        known = _known(value) if isinstance(value, list | tuple | Emitted) else value
        return (filler,) * self.added + per_axis(known, self.own, "", 0)

    def padding(self, padding: Any, kind: str = "i32") -> dict[str, Any]:
        named = padding.upper() if isinstance(padding, str) else None
        sides = explicit_padding(0 if named else padding, self.own, self.last)
        before, after = (self.each(side, 0) for side in sides)
        both = tuple(size for pair in zip(before, after, strict=True) for size in pair)
        amounts = Attribute(kind, before if before == after else both)
        return {"paddings": amounts, "padding_algorithm": named or "EXPLICIT"}

    def biased(self, y: Emitted, bias: Emitted | None) -> Emitted:
        if bias is None:
            return y
        shape = [-1] if self.last else [1, -1, *[1] * self.own]
        operands = [self.out.cast(x, wide(y.dtype)) for x in (y, self.out.reshape(bias, shape))]
        return self.out.cast(self.out.emit("add", operands, operands[0].type), y.dtype)


@_row("convolution")
def _convolution(
    out: Emitter, y: Type, x: Emitted, weight: Emitted, bias: Any, stride: Any, padding: Any,
    dilation: Any, groups: Any, data_format: str, rank: int,
) -> Emitted:  # fmt: skip
    layout = _Layout(out, x, data_format)
    (product,) = layout.results(
        f"conv{layout.rank}d",
        [layout.operand(x), layout.operand(weight, 2)],
        [y],
        **_sliding(layout, stride, padding, dilation, groups),
    )
    return layout.biased(product, bias)


def _sliding(layout: _Layout, stride: Any, padding: Any, dilation: Any, groups: Any) -> Any:
    steps = {"strides": layout.each(stride), "dilations": layout.each(dilation)}
    return (
        steps
        | layout.padding(padding)
        | {"groups": _known(groups)[0], "data_format": layout.format}
    )


@_row("conv_transpose")
def _conv_transpose(
    out: Emitter, y: Type, x: Emitted, weight: Emitted, bias: Any, stride: Any, padding: Any,
    output_padding: Any, dilation: Any, groups: Any, output_size: Any, data_format: str, rank: int,
) -> Emitted:  # fmt: skip
    layout = _Layout(out, x, data_format)
    operands = [layout.operand(x), layout.operand(weight, 2)]
    attributes, extra = (
        _sliding(layout, stride, padding, dilation, groups),
        layout.each(output_padding, 0),
    )
    attributes["output_padding"] = extra if any(extra) else ()
    if layout.rank == 3:
        attributes["output_size"] = () if output_size is None else layout.each(output_size)
    else:
        operands.append(out.integers(_sizes(layout, output_size)))
    (product,) = layout.results(f"conv{layout.rank}d_transpose", operands, [y], **attributes)
    return layout.biased(product, bias)


def _sizes(layout: _Layout, size: Any) -> list[Any]:
    """Integers, and tensors that hold the others."""
    found = flat_integers(size)
    repeats = layout.own if isinstance(size, int) else 1
    return [1] * layout.added + found * repeats if found else []


def _pooled(
    layout: _Layout, y: Type, x: Emitted, kind: str, taps: Any, stride: Any = 1, padding: Any = 0,
    ceil_mode: Any = False, exclusive: Any = True, adaptive: bool = False,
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
    layout: _Layout, ys: list[Type], x: Emitted, taps: Any, stride: Any = 1, padding: Any = 0,
    ceil_mode: Any = False, adaptive: bool = False,
) -> list[Emitted]:  # fmt: skip
    amounts, algorithm = layout.padding(padding).values()
    _need(not layout.last and algorithm != "SAME" and len(amounts.value) == layout.rank)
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


@_row("max_pool")
def _max_pool(
    out: Emitter, ys: list[Type], x: Emitted, kernel_size: Any, stride: Any, padding: Any,
    return_mask: Any, ceil_mode: Any, data_format: str, rank: int,
) -> list[Emitted]:  # fmt: skip
    layout, window = _Layout(out, x, data_format), (kernel_size, stride, padding, ceil_mode)
    if return_mask:
        return _with_index(layout, ys, x, *window)
    return [_pooled(layout, ys[0], x, "max", *window)]


@_row("avg_pool")
def _avg_pool(
    out: Emitter, y: Type, x: Emitted, kernel_size: Any, stride: Any, padding: Any, ceil_mode: Any,
    exclusive: Any, divisor_override: Any, data_format: str, rank: int,
) -> Emitted:  # fmt: skip
    layout = _Layout(out, x, data_format)
    mean = _pooled(layout, y, x, "avg", kernel_size, stride, padding, ceil_mode, exclusive)
    if divisor_override is None:
        return mean
    factor = math.prod(layout.each(kernel_size)) / divisor_override
    return out.emit("multiply", _alike(out, FLOATS, mean, factor), y)


def _spatial(layout: _Layout, y: Type) -> tuple[int, ...]:
    shape = y.shape[layout.first : layout.first + layout.own]
    _need(-1 not in shape)
    return shape


@_row("adaptive_avg_pool")
def _adaptive_avg_pool(
    out: Emitter, y: Type, x: Emitted, output_size: Any, data_format: str, rank: int
) -> Emitted:
    layout = _Layout(out, x, data_format)
    return _pooled(layout, y, x, "avg", _spatial(layout, y), adaptive=True)


@_row("adaptive_max_pool")
def _adaptive_max_pool(
    out: Emitter, ys: list[Type], x: Emitted, output_size: Any, rank: int
) -> list[Emitted]:
    layout = _Layout(out, x, None)
    return _with_index(layout, ys, x, _spatial(layout, ys[0]), adaptive=True)


@_row("pad")
def _pad(
    out: Emitter, y: Type, x: Emitted, pad: Any, mode: str, value: Any, data_format: Any,
    pad_from_left_axis: Any,
) -> Emitted:  # fmt: skip
    _need(x.dtype in NUMBERS and not isinstance(value, Emitted))
    amounts = flat_integers(pad)
    _need(all(isinstance(n, int) or math.prod(n.shape) == 1 for n in amounts))
    _need(all(n >= 0 for n in amounts if isinstance(n, int)))
    pairs = pairs_by_axis(amounts, len(x.shape), mode, data_format, pad_from_left_axis)
    if mode == "constant" and all(isinstance(n, int) for n in amounts):
        filler = out.number(value or 0, DType.FLOAT64, (1,))
        return out.emit("pad", [x, filler], y, paddings=tuple(n for pair in pairs for n in pair))
    _need(len(x.shape) in (3, 4, 5) and len(amounts) == 2 * len(x.shape) - 4)
    layout = _Layout(out, x, data_format, 3)
    operands = [layout.operand(x), out.integers([*amounts, *[0, 0] * layout.added])]
    attributes = {"mode": mode, "pad_value": Attribute("f64", value or 0)}
    return layout.results("pad3d", operands, [y], **attributes, data_format=layout.format)[0]


@_row("interpolate")
def _interpolate(
    out: Emitter, y: Type, x: Emitted, size: Any, scale_factor: Any, mode: str, align_corners: Any,
    align_mode: int, data_format: Any, recompute_scale_factor: Any,
) -> Emitted:  # fmt: skip
    _need(not isinstance(scale_factor, Emitted))
    mode = mode.lower()
    layout = _Layout(out, x, data_format, 1 if mode == "linear" else 2)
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
        _need(tensor.shape == (layout.rank,))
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


def _channel_settings(out: Emitter, x: Emitted, epsilon: Any, data_format: str, *rest: Any) -> Any:
    """Paddle's norms take up to five axes, and vectors of the input's type."""
    _alike(out, FLOATS, x, *filter(None, rest))
    _need(len(x.shape) <= 5 and all(len(part.shape) == 1 for part in filter(None, rest)))
    _need(isinstance(epsilon, int | float) and 0 <= epsilon <= 1e-3)  # Paddle's own limit
    last = is_channels_last(data_format)
    return {"epsilon": Attribute("f32", epsilon), "data_format": "NHWC" if last else "NCHW"}


@_row("batch_norm")
def _batch_norm(
    out: Emitter, y: Type, x: Emitted, mean: Emitted, variance: Emitted, weight: Any, bias: Any,
    epsilon: Any, data_format: str,
) -> Emitted:  # fmt: skip
    operands = [x, mean, variance, weight, bias]
    ids = out.ids(
        "batch_norm_",
        operands,
        [y, *[mean.type] * 4, Type(DType.UINT8, (-1,))],
        **_channel_settings(out, x, epsilon, data_format, *operands[1:]),
        is_test=True,
        momentum=Attribute("f32", 0.9),
        use_global_stats=True,
        trainable_statistics=False,
    )
    return Emitted(ids[0], *y)


@_row("instance_norm")
def _instance_norm(
    out: Emitter, y: Type, x: Emitted, weight: Any, bias: Any, epsilon: Any, data_format: str
) -> Emitted:
    settings = _channel_settings(out, x, epsilon, data_format, weight, bias)
    _need(settings.pop("data_format") == "NCHW")
    types = [y, *[Type(y.dtype, (-1,))] * 2]
    return Emitted(out.ids("instance_norm", [x, weight, bias], types, **settings)[0], *y)


@_row("group_norm")
def _group_norm(
    out: Emitter, y: Type, x: Emitted, num_groups: Any, epsilon: Any, weight: Any, bias: Any,
    data_format: str,
) -> Emitted:  # fmt: skip
    settings, (groups,) = (
        _channel_settings(out, x, epsilon, data_format, weight, bias),
        _known(num_groups),
    )
    settings |= {"epsilon": Attribute("f64", epsilon), "groups": groups}
    types = [y, *[Type(y.dtype, (y.shape[0], groups))] * 2]
    return Emitted(out.ids("group_norm", [x, weight, bias], types, **settings)[0], *y)


@_row("dropout_downscale")
def _dropout_downscale(out: Emitter, y: Type, x: Emitted, p: Any) -> Emitted:
    _need(x.dtype is DType.FLOAT32 and not isinstance(p, Emitted))
    operands, types = [x, None, out.number(p, x.dtype, (1,))], [y, Type(DType.UINT8, y.shape)]
    settings = {"is_test": True, "mode": "downgrade_in_infer", "seed": 0, "fix_seed": False}
    return Emitted(out.ids("dropout", operands, types, **settings)[0], *y)


@_row("prelu")
def _prelu(out: Emitter, y: Type, x: Emitted, weight: Emitted, data_format: str) -> Emitted:
    _need(len(weight.shape) == 1 and weight.shape != (-1,))
    settings = {"data_format": "NHWC" if is_channels_last(data_format) else "NCHW"}
    settings["mode"] = "all" if weight.shape == (1,) else "channel"
    return out.emit("prelu", _alike(out, FLOATS, x, weight), y, **settings)


@_row("unfold_patches")
def _unfold(
    out: Emitter,
    y: Type,
    x: Emitted,
    kernel_sizes: Any,
    strides: Any,
    paddings: Any,
    dilations: Any,
) -> Emitted:
    layout, listed = _Layout(out, x, None), flat_integers(paddings)
    steps = {"strides": layout.each(strides), "dilations": layout.each(dilations)}
    window = {"kernel_sizes": layout.each(kernel_sizes), "paddings": tuple(listed * 4)[:4]}
    return out.emit("unfold", _alike(out, FLOATS, x), y, **steps, **window)
