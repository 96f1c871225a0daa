"""Writes the norms of channels and of layers as Paddle's ops."""

from __future__ import annotations

from typing import Any

from oarlock._formats.counterparts import FLOATS
from oarlock._formats.files.pir import Attribute, Type
from oarlock._formats.writing.calls import alike, attribute_of, known, need, writes
from oarlock._formats.writing.emitter import Emitted, Emitter
from oarlock._ops.sliding import is_channels_last
from oarlock.dialects.dtypes import DType


def _channel_settings(out: Emitter, x: Emitted, epsilon: Any, data_format: str, *rest: Any) -> Any:
    """Paddle's norms take up to five axes, and vectors of the input's type."""
    alike(out, FLOATS, x, *filter(None, rest))
    need(len(x.shape) <= 5 and all(len(part.shape) == 1 for part in filter(None, rest)))
    need(isinstance(epsilon, int | float) and 0 <= epsilon <= 1e-3)  # Paddle's own limit
    last = is_channels_last(data_format)
    return {"epsilon": Attribute("f32", epsilon), "data_format": "NHWC" if last else "NCHW"}


@writes("batch_norm")
def _batch_norm(
    out: Emitter, y: Type, x: Emitted, mean: Emitted, variance: Emitted, weight: Any, bias: Any,
    epsilon: Any, data_format: str,
) -> Emitted:  # fmt: skip
    operands = [x, mean, variance, weight, bias]
    return out.emit_several(
        "batch_norm_",
        operands,
        [y, *[mean.type] * 4, Type(DType.UINT8, (-1,))],
        **_channel_settings(out, x, epsilon, data_format, *operands[1:]),
        is_test=True,
        momentum=Attribute("f32", 0.9),
        use_global_stats=True,
        trainable_statistics=False,
    )[0]


@writes("instance_norm")
def _instance_norm(
    out: Emitter, y: Type, x: Emitted, weight: Any, bias: Any, epsilon: Any, data_format: str
) -> Emitted:
    settings = _channel_settings(out, x, epsilon, data_format, weight, bias)
    need(settings.pop("data_format") == "NCHW")
    types = [y, *[Type(y.dtype, (-1,))] * 2]
    return out.emit_several("instance_norm", [x, weight, bias], types, **settings)[0]


@writes("group_norm")
def _group_norm(
    out: Emitter, y: Type, x: Emitted, num_groups: Any, epsilon: Any, weight: Any, bias: Any,
    data_format: str,
) -> Emitted:  # fmt: skip
    settings = _channel_settings(out, x, epsilon, data_format, weight, bias)
    (groups,) = known(num_groups)
    settings |= {"epsilon": Attribute("f64", epsilon), "groups": groups}
    types = [y, *[Type(y.dtype, (y.shape[0], groups))] * 2]
    return out.emit_several("group_norm", [x, weight, bias], types, **settings)[0]


@writes("layer_norm")
def _layer_norm(
    out: Emitter, y: Type, x: Emitted, normalized_shape: Any, weight: Any, bias: Any, epsilon: Any
) -> Emitted:
    tail = known(normalized_shape)
    first = len(x.shape) - len(tail)
    alike(out, FLOATS, x, weight or x, bias or x)
    # Paddle's predictor, as it is set up by default, normalizes the last axis only.
    need(len(tail) == 1 and first > 0 and x.shape[first:] == tail)
    need(all(factor is None or factor.shape == tail for factor in (weight, bias)))
    attributes = {"epsilon": attribute_of("f32", epsilon, x.dtype), "begin_norm_axis": first}
    statistic = Type(x.dtype, x.shape[:first])
    types = [y, statistic, statistic]
    return out.emit_several("layer_norm", [x, weight, bias], types, **attributes)[0]
