"""`static.nn`'s layers: functions that make their parameters as they are called."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock._core.lines import error
from oarlock._core.names import unique_name
from oarlock._layers.convolutions import initial_weights
from oarlock._layers.initializers import Constant, Initializer, Normal
from oarlock._layers.parameters import ParamAttr, make_parameter
from oarlock._layers.wrapping import activated, repeated
from oarlock._ops import activations, convolutions, norms, products, standardizing, warping
from oarlock._ops.arithmetic import add_n
from oarlock._ops.embedding import embedding as look_up
from oarlock._ops.logic import where
from oarlock._ops.sliding import explicit_padding
from oarlock._static.program import require_static


class Owner:
    """Makes the parameters of one call, which are named as in `fc_0.w_0`."""

    def __init__(self, callee: str, name: str | None, dtype: Any) -> None:
        require_static(callee)
        self.callee, self.name, self.dtype = callee, name or unique_name(callee), dtype

    def known(self, sizes: Sequence[int]) -> list[int]:
        if -1 in sizes:
            text = f"a parameter's shape would come from {list(sizes)}, which has an unknown size"
            raise error(ValueError, self.callee, text)
        return list(sizes)

    def weight(self, shape: Sequence[int], attr: Any, default: Initializer | None = None) -> Any:
        return make_parameter(self.name, self.known(shape), self.dtype, attr, False, default)

    def bias(self, shape: Sequence[int], attr: Any) -> Any:
        return make_parameter(self.name, shape, self.dtype, attr, is_bias=True)

    def affine(self, count: int, weight_attr: Any, bias_attr: Any) -> tuple[Any, Any]:
        return self.weight([count], weight_attr, Constant(1.0)), self.bias([count], bias_attr)

    def channels(self, x: Any, data_format: str) -> int:
        if x.ndim < 2:
            raise error(ValueError, self.callee, f"the input has no channels: {x.shape}")
        return self.known([x.shape[1 if data_format[1:2] == "C" else -1]])[0]


def fc(
    x: Any,
    size: int,
    num_flatten_dims: int = 1,
    weight_attr: Any = None,
    bias_attr: Any = None,
    activation: str | None = None,
    name: str | None = None,
) -> Any:
    """`linear` of the axes from `num_flatten_dims` on. Of a list, each has a weight of its own."""
    inputs = list(x) if isinstance(x, list | tuple) else [x]
    attrs = weight_attr if isinstance(weight_attr, list | tuple) else [weight_attr] * len(inputs)
    owner, parts = Owner("fc", name, inputs[0].dtype), []
    if len(attrs) != len(inputs):
        raise error(ValueError, "fc", f"got {len(attrs)} weight_attr for {len(inputs)} inputs")
    for part, attr in zip(inputs, attrs, strict=True):
        if not -1 <= num_flatten_dims < part.ndim:
            text = f"num_flatten_dims={num_flatten_dims} leaves no axis of {part.shape}"
            raise error(ValueError, "fc", text)
        width = math.prod(owner.known(part.shape[num_flatten_dims:]))
        flat = part if num_flatten_dims in (-1, part.ndim - 1) else part.flatten(num_flatten_dims)
        parts.append((flat, owner.weight([width, size], attr)))
    bias = owner.bias([size], bias_attr)
    terms = [products.linear(*parts[0], bias), *(products.linear(*pair) for pair in parts[1:])]
    return activated(add_n(terms) if len(terms) > 1 else terms[0], activation, "fc")


def embedding(
    input: Any,
    size: Sequence[int],
    is_sparse: bool = False,
    is_distributed: bool = False,
    padding_idx: int | None = None,
    param_attr: Any = None,
    dtype: Any = "float32",
) -> Any:
    """A row for each index, from a table of shape `size`."""
    if is_distributed:
        raise error(NotImplementedError, "embedding", "is_distributed is not supported")
    table = Owner("embedding", None, dtype).weight(size, param_attr)
    return look_up(input, table, padding_idx, sparse=is_sparse)


def bilinear_tensor_product(
    x: Any,
    y: Any,
    size: int,
    act: str | None = None,
    name: str | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
) -> Any:
    """`x @ weight[k] @ y + bias[k]` for each row and each of `size` weights."""
    owner = Owner("bilinear_tensor_product", name, x.dtype)
    weight = owner.weight([size, x.shape[-1], y.shape[-1]], param_attr)
    return activated(
        products.bilinear(x, y, weight, owner.bias([1, size], bias_attr)), act, owner.callee
    )


def _convolution(rank: int, usual_format: str) -> Any:
    callee = f"conv{rank}d"

    def function(
        input: Any,
        num_filters: int,
        filter_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int | None = None,
        param_attr: Any = None,
        bias_attr: Any = None,
        use_cudnn: bool = True,
        act: str | None = None,
        name: str | None = None,
        data_format: str = usual_format,
    ) -> Any:
        """A convolution, a bias and an activation."""
        owner, groups = Owner(callee, name, input.dtype), groups or 1
        channels = owner.channels(input, data_format)
        taps = repeated(filter_size, rank, callee, "filter_size")
        shape = [num_filters, channels // groups, *taps]
        weight = owner.weight(shape, param_attr, initial_weights(channels, taps))
        bias, convolve = owner.bias([num_filters], bias_attr), getattr(convolutions, callee)
        y = convolve(input, weight, bias, stride, padding, dilation, groups, data_format)
        return activated(y, act, callee)

    return function


def _transposed(rank: int, usual_format: str) -> Any:
    callee = f"conv{rank}d_transpose"

    def function(
        input: Any,
        num_filters: int,
        output_size: Any = None,
        filter_size: Any = None,
        padding: Any = 0,
        stride: Any = 1,
        dilation: Any = 1,
        groups: int | None = None,
        param_attr: Any = None,
        bias_attr: Any = None,
        use_cudnn: bool = True,
        act: str | None = None,
        name: str | None = None,
        data_format: str = usual_format,
    ) -> Any:
        """A transposed convolution, a bias and an activation. `output_size` can size its filter."""
        owner, groups = Owner(callee, name, input.dtype), groups or 1
        if filter_size is None:
            if output_size is None:
                raise error(ValueError, callee, "needs output_size or filter_size")
            last = data_format[1:2] != "C"
            pads = explicit_padding(0 if isinstance(padding, str) else padding, rank, last)
            inputs = owner.known(input.shape[1:-1] if last else input.shape[2:])
            steps = (repeated(x, rank, callee, "a size") for x in (output_size, stride, dilation))
            filter_size = [
                (new - (old - 1) * step + before + after - 1) // gap + 1
                for old, new, step, gap, before, after in zip(inputs, *steps, *pads, strict=True)
            ]
        taps = repeated(filter_size, rank, callee, "filter_size")
        shape = [owner.channels(input, data_format), num_filters // groups, *taps]
        parameters = owner.weight(shape, param_attr), owner.bias([num_filters], bias_attr)
        settings = {"dilation": dilation, "groups": groups, "output_size": output_size}
        convolve = getattr(convolutions, callee)
        y = convolve(input, *parameters, stride, padding, **settings, data_format=data_format)
        return activated(y, act, callee)

    return function


conv2d, conv3d = _convolution(2, "NCHW"), _convolution(3, "NCDHW")
conv2d_transpose, conv3d_transpose = _transposed(2, "NCHW"), _transposed(3, "NCDHW")


def deform_conv2d(
    x: Any,
    offset: Any,
    mask: Any,
    num_filters: int,
    filter_size: Any,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int | None = 1,
    deformable_groups: int = 1,
    im2col_step: int = 1,
    weight_attr: Any = None,
    bias_attr: Any = None,
    name: str | None = None,
) -> Any:
    """A convolution whose taps `offset` moves and `mask` scales. `im2col_step` is only a hint."""
    owner, groups = Owner("deformable_conv", name, x.dtype), groups or 1
    channels, taps = owner.channels(x, "NCHW"), repeated(filter_size, 2, "deform_conv2d", "a size")
    shape = [num_filters, channels // groups, *taps]
    weight = owner.weight(shape, weight_attr, initial_weights(channels, taps))
    settings = stride, padding, dilation, deformable_groups, groups, mask
    return warping.deform_conv2d(x, offset, weight, owner.bias([num_filters], bias_attr), *settings)


def row_conv(
    input: Any, future_context_size: int, param_attr: Any = None, act: str | None = None
) -> Any:
    """Of [batch, step, feature], weighs each feature over a step and those that follow it."""
    owner = Owner("row_conv", None, input.dtype)
    features = owner.channels(input, "NLC")
    weight = owner.weight([future_context_size + 1, features], param_attr).T.unsqueeze(1)
    y = convolutions.conv1d(input, weight, None, 1, [0, future_context_size], 1, features, "NLC")
    return activated(y, act, "row_conv")


def batch_norm(
    input: Any,
    act: str | None = None,
    is_test: bool = False,
    momentum: Any = 0.9,
    epsilon: float = 1e-05,
    param_attr: Any = None,
    bias_attr: Any = None,
    data_layout: str = "NCHW",
    in_place: bool = False,
    name: str | None = None,
    moving_mean_name: str | None = None,
    moving_variance_name: str | None = None,
    do_model_average_for_mean_and_var: bool = True,
    use_global_stats: bool = False,
) -> Any:
    """Batch norm with running statistics of its own, and an activation."""
    owner = Owner("batch_norm", name, input.dtype.computed_as)
    channels = owner.channels(input, data_layout)
    affine = owner.affine(channels, param_attr, bias_attr)
    mean, variance = (
        owner.weight([channels], ParamAttr(key, Constant(start), trainable=False))
        for key, start in ((moving_mean_name, 0.0), (moving_variance_name, 1.0))
    )
    training = not (is_test or use_global_stats)
    y = standardizing.batch_norm(
        input, mean, variance, *affine, training, momentum, epsilon, data_layout
    )
    return activated(y, act, "batch_norm")


def layer_norm(
    input: Any,
    scale: bool = True,
    shift: bool = True,
    begin_norm_axis: int = 1,
    epsilon: float = 1e-05,
    param_attr: Any = None,
    bias_attr: Any = None,
    act: str | None = None,
    name: str | None = None,
) -> Any:
    """Layer norm of the axes from `begin_norm_axis` on, and an activation."""
    owner = Owner("layer_norm", name, input.dtype)
    shape = owner.known(input.shape[begin_norm_axis:])
    affine = owner.affine(math.prod(shape), scale and param_attr, shift and bias_attr)
    return activated(norms.layer_norm(input, shape, *affine, epsilon), act, "layer_norm")


def group_norm(
    input: Any,
    groups: int,
    epsilon: float = 1e-05,
    param_attr: Any = None,
    bias_attr: Any = None,
    act: str | None = None,
    data_layout: str = "NCHW",
    name: str | None = None,
) -> Any:
    """Group norm, and an activation. As in Paddle, there is a parameter only for a given attr."""
    owner = Owner("group_norm", name, input.dtype)
    affine = owner.affine(
        owner.channels(input, data_layout), param_attr or False, bias_attr or False
    )
    y = standardizing.group_norm(input, groups, epsilon, *affine, data_layout)
    return activated(y, act, "group_norm")


def instance_norm(
    input: Any,
    epsilon: float = 1e-05,
    param_attr: Any = None,
    bias_attr: Any = None,
    name: str | None = None,
) -> Any:
    """Instance norm, channels first. As in Paddle, it has parameters only if given both attrs."""
    owner = Owner("instance_norm", name, input.dtype.computed_as)
    attrs = (param_attr, bias_attr) if param_attr and bias_attr else (False, False)
    weight, bias = owner.affine(owner.channels(input, "NCHW"), *attrs)
    return standardizing.instance_norm(input, weight=weight, bias=bias, eps=epsilon)


def prelu(
    x: Any, mode: str, param_attr: Any = None, data_format: str = "NCHW", name: str | None = None
) -> Any:
    """Learns a slope for "all" elements, for each "channel" or for each "element" of a sample."""
    owner, quarter = Owner("prelu", name, x.dtype), Constant(0.25)
    if mode == "element":
        return where(x > 0, x, x * owner.weight([1, *x.shape[1:]], param_attr, quarter))
    if mode not in ("all", "channel"):
        raise error(ValueError, "prelu", f"mode must be all, channel or element, but is {mode!r}")
    shape = [1] if mode == "all" else [1, 1, 1, 1]
    if mode == "channel":
        shape[1 if data_format[1:2] == "C" else -1] = owner.channels(x, data_format)
    return activations.prelu(x, owner.weight(shape, param_attr, quarter).flatten(), data_format)


def spectral_norm(
    weight: Any, dim: int = 0, power_iters: int = 1, eps: float = 1e-12, name: str | None = None
) -> Any:
    """The weight over its greatest singular value, as `nn.SpectralNorm` estimates it."""
    owner = Owner("spectral_norm", name, weight.dtype)
    rows, start = weight.shape[dim], ParamAttr(initializer=Normal(), trainable=False)
    u, v = (owner.weight([n], start) for n in (rows, math.prod(owner.known(weight.shape)) // rows))
    return norms.spectral_norm(weight, u, v, dim, power_iters, eps)
