"""Dropout, and the other functions that add noise while a model trains."""

from __future__ import annotations

from numbers import Real
from typing import Any

from oarlock._core.aliases import aliased
from oarlock._core.lines import error
from oarlock._core.operations import operation
from oarlock._core.state import process
from oarlock._core.tensor_base import TensorBase
from oarlock._ops.activations import leaky_relu, softmax
from oarlock._ops.creation import clone
from oarlock._ops.kinds import Scalar, Tensor, prim
from oarlock._ops.promotion import as_tensor, float_only
from oarlock._ops.random import draw_key, unit_uniform
from oarlock._ops.shapes import axes_of, axis_of, reduced_axes
from oarlock._ops.sliding import FORMATS
from oarlock._static.inference_forms import INFERENCE_FORMS
from oarlock._static.program import default_main_program
from oarlock.dialects.dtypes import DType

_MODES = ("upscale_in_train", "downscale_in_infer")
_SELU_LIMIT = -1.0507009873554805 * 1.6732632423543772


def _kept(x: Tensor, key: Tensor, p: Scalar, axis: Any) -> tuple[Tensor, Tensor]:
    """Which elements stay, with one draw for each place along the axes; and the rate."""
    axes = range(x.ndim) if axis is None else axes_of(axis, x.ndim)
    shape = [size if k in axes else 1 for k, size in enumerate(x.shape)]
    rate = prim.stop_gradient(as_tensor(p, x.dtype).reshape(()))
    return unit_uniform(key, shape, DType.FLOAT32) >= rate.cast(DType.FLOAT32), rate


@operation()
@float_only
def _dropout(x: Tensor, key: Tensor, p: Scalar, axis: Any, upscales: bool) -> Tensor:
    kept, rate = _kept(x, key, p, axis)
    return prim.where(kept, x * (1 / prim.where(rate < 1, 1 - rate, 1)) if upscales else x, 0)


@operation()
@float_only
def _dropout_downscale(x: Tensor, p: Scalar) -> Tensor:
    return x * (1 - prim.stop_gradient(as_tensor(p, x.dtype).reshape(())))


@operation()
@float_only
def _alpha_dropout(x: Tensor, key: Tensor, p: Scalar, axis: Any) -> Tensor:
    """By Klambauer and others (2017)."""
    kept, rate = _kept(x, key, p, axis)
    gain = prim.where(rate < 1, 1 / prim.sqrt((1 - rate) * (1 + rate * _SELU_LIMIT**2)), 0)
    return (prim.where(kept, x, _SELU_LIMIT) - rate * _SELU_LIMIT) * gain


@operation()
@float_only
def _rrelu(x: Tensor, key: Tensor, lower: float, upper: float) -> Tensor:
    slopes = lower + (upper - lower) * unit_uniform(key, x.shape, x.dtype)
    return prim.where(x < 0, x * slopes, x)


@operation()
@float_only
def _gumbel_softmax(x: Tensor, key: Tensor, temperature: Scalar, hard: bool, axis: int) -> Tensor:
    draw = unit_uniform(key, x.shape, x.dtype).maximum(2.0**-60)
    y = softmax((x - prim.log(-prim.log(draw))) / as_tensor(temperature, x.dtype).reshape(()), axis)
    if not hard or not x.ndim:
        return y
    axes = reduced_axes(axis_of(axis, x.ndim), x.ndim)
    index = prim.iota(x.shape, *axes)
    first = prim.where(y.eq(y.reduce("max", axes)), index, x.shape[axes[0]]).reduce("min", axes)
    return prim.with_gradient(index.eq(first).cast(x.dtype), y, lambda g, _: g)


INFERENCE_FORMS.update(
    dropout=lambda x, p, upscales, **_: (
        ("clone", {"x": x}) if upscales else ("dropout_downscale", {"x": x, "p": p})
    ),
    alpha_dropout=lambda x, **_: ("clone", {"x": x}),
    rrelu=lambda x, lower, upper, **_: (
        "leaky_relu",
        {"x": x, "negative_slope": (lower + upper) / 2},
    ),
)


def check_rate(callee: str, p: Any) -> None:
    if not isinstance(p, TensorBase):
        if not isinstance(p, Real):
            raise error(TypeError, callee, f"p must be a number, but is {type(p).__name__}")
        if not 0 <= float(p) <= 1:
            raise error(ValueError, callee, f"p must be from 0 to 1, but is {p}")


@aliased(input="x")
def dropout(
    x: Any,
    p: Any = 0.5,
    axis: Any = None,
    training: bool = True,
    inplace: bool = False,
    mode: str = "upscale_in_train",
    name: str | None = None,
) -> Any:
    """Zeroes each element with probability `p`. With `axis`, the draw varies along those alone."""
    check_rate("dropout", p)
    if mode not in _MODES:
        raise error(ValueError, "dropout", f"mode must be one of {_MODES}, but is {mode!r}")
    if not isinstance(p, TensorBase) and p == 0:
        return x
    upscales, out = mode == _MODES[0], x if inplace else None
    if training:
        seed = 0 if process.dynamic else default_main_program().random_seed
        return _dropout(x, draw_key(seed), p, axis, upscales, name, out=out)
    if not upscales:
        return _dropout_downscale(x, p, name, out=out)
    return x if inplace or axis is not None else clone(x, name)


def _channel_dropout(x: Any, p: Any, training: bool, data_format: str, rank: int) -> Any:
    formats, callee = FORMATS[rank], f"dropout{rank}d"
    if data_format not in formats:
        text = f"data_format must be one of {list(formats)}, but is {data_format!r}"
        raise error(ValueError, callee, text)
    if x.ndim != rank + 2:
        raise error(ValueError, callee, f"the input must have {rank + 2} axes, but is {x.shape}")
    return dropout(x, p, [0, data_format.index("C")], training)


def dropout1d(input: Any, p: float = 0.5, training: bool = True, inplace: bool = False) -> Any:
    """Zeroes whole channels of [channels, length] or of a batch of those."""
    if input.ndim == 2:
        return dropout(input, p, 0, training)
    return _channel_dropout(input, p, training, "NCL", 1)


def dropout2d(
    x: Any, p: float = 0.5, training: bool = True, data_format: str = "NCHW", name: Any = None
) -> Any:
    """Zeroes whole channels."""
    return _channel_dropout(x, p, training, data_format, 2)


def dropout3d(
    x: Any, p: float = 0.5, training: bool = True, data_format: str = "NCDHW", name: Any = None
) -> Any:
    """Zeroes whole channels."""
    return _channel_dropout(x, p, training, data_format, 3)


def alpha_dropout(x: Any, p: float = 0.5, training: bool = True, name: str | None = None) -> Any:
    """Dropout for `selu`, which keeps a mean of 0 and a variance of 1."""
    check_rate("alpha_dropout", p)
    return _alpha_dropout(x, draw_key(), p, None, name) if training else x


def feature_alpha_dropout(
    x: Any, p: float = 0.5, training: bool = True, name: str | None = None
) -> Any:
    """`alpha_dropout` of whole channels."""
    check_rate("feature_alpha_dropout", p)
    return _alpha_dropout(x, draw_key(), p, (0, 1), name) if training else x


def rrelu(
    x: Any,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = True,
    name: str | None = None,
) -> Any:
    """`leaky_relu` with a random slope for each element, or outside training the mean slope."""
    if not (isinstance(lower, Real) and isinstance(upper, Real)):
        raise error(TypeError, "rrelu", "lower and upper must be numbers")
    if not 0 <= lower <= upper <= 1:
        text = f"needs 0 <= lower <= upper <= 1, but got {lower} and {upper}"
        raise error(ValueError, "rrelu", text)
    if training:
        return _rrelu(x, draw_key(), lower, upper, name)
    return leaky_relu(x, (lower + upper) / 2, name)


@aliased(logits="x", tau="temperature", dim="axis")
def gumbel_softmax(
    x: Any, temperature: float = 1.0, hard: bool = False, axis: int = -1, name: str | None = None
) -> Any:
    """A soft sample of `softmax(x)`. With `hard` it is one-hot, and has the soft one's gradient."""
    if not isinstance(temperature, TensorBase) and temperature <= 0:
        text = f"the temperature must be positive, but is {temperature}"
        raise error(ValueError, "gumbel_softmax", text)
    return _gumbel_softmax(x, draw_key(), temperature, hard, axis, name)
