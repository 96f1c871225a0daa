"""Layers that standardize channels, or a weight."""

from __future__ import annotations

import math
from typing import Any, ClassVar

from oarlock._core.aliases import aliased
from oarlock._core.dtypes import as_dtype
from oarlock._core.lines import error
from oarlock._core.places import on_device
from oarlock._core.state import process
from oarlock._layers.initializers import Constant, Normal
from oarlock._layers.layer import Layer
from oarlock._layers.parameters import ParamAttr
from oarlock._layers.wrapping import activated, layer_of, listed
from oarlock._ops import norms, standardizing


class _ChannelNorm(Layer):
    _RANKS: ClassVar[tuple[int, ...]] = (2, 3, 4, 5)  # of the input

    def _scale_and_shift(self, channels: int, weight_attr: Any, bias_attr: Any) -> tuple[Any, Any]:
        self._weight_attr, self._bias_attr = weight_attr, bias_attr
        scale = self.create_parameter([channels], weight_attr, default_initializer=Constant(1.0))
        return scale, self.create_parameter([channels], bias_attr, is_bias=True)

    def _checked(self, x: Any) -> Any:
        if x.ndim not in self._RANKS:
            text = f"expected {' or '.join(map(str, self._RANKS))} axes, but got {list(x.shape)}"
            raise error(ValueError, type(self).__name__, text)
        return x


class _BatchNormBase(_ChannelNorm):
    """The running statistics, `_mean` and `_variance`, are parameters that no optimizer trains."""

    _FORMAT: ClassVar = "NCHW"

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str | None = None,
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=process.default_dtype.computed_as)
        names = [name and f"{name}_{part}" for part in ("mean", "variance")]
        self._create(num_features, weight_attr, bias_attr, *names)
        self._momentum, self._epsilon, self._name = momentum, epsilon, name
        self._data_format, self._use_global_stats = data_format or self._FORMAT, use_global_stats

    def _create(self, channels: int, weight_attr: Any, bias_attr: Any, *names: Any) -> None:
        self._num_features = channels
        self.weight, self.bias = self._scale_and_shift(channels, weight_attr, bias_attr)
        self._mean, self._variance = (
            self.create_parameter([channels], ParamAttr(name, Constant(start), trainable=False))
            for name, start in zip(names, (0.0, 1.0), strict=True)
        )

    def forward(self, input: Any) -> Any:
        tensors = self._checked(input), self._mean, self._variance, self.weight, self.bias
        settings = self.training, self._momentum, self._epsilon, self._data_format
        return standardizing.batch_norm(*tensors, *settings, self._use_global_stats)

    def extra_repr(self) -> str:
        shown = {key: getattr(self, f"_{key}") for key in ("num_features", "momentum", "epsilon")}
        if self._data_format != "NCHW":
            shown["data_format"] = self._data_format
        return listed(shown | ({"name": self._name} if self._name else {}))


class BatchNorm1D(_BatchNormBase):
    """`batch_norm` of [batch, channels] or of sequences."""

    _RANKS, _FORMAT = (2, 3), "NCL"


class BatchNorm2D(_BatchNormBase):
    """`batch_norm` of images."""

    _RANKS = (4,)


class BatchNorm3D(_BatchNormBase):
    """`batch_norm` of volumes."""

    _RANKS, _FORMAT = (5,), "NCDHW"


class SyncBatchNorm(_BatchNormBase):
    """`batch_norm`. There is one process, so its batch is the whole batch."""

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
        name: str | None = None,
        *,
        use_global_stats: bool | None = None,
    ) -> None:
        settings = momentum, epsilon, weight_attr, bias_attr, data_format
        super().__init__(num_features, *settings, use_global_stats, name)

    forward = aliased(x="input")(_BatchNormBase.forward)

    @classmethod
    def convert_sync_batchnorm(cls, layer: Layer) -> Layer:
        """Every batch norm already does what this class does."""
        return layer


class BatchNorm(_BatchNormBase):
    """`batch_norm` of any rank, and then the activation `act`."""

    def __init__(
        self,
        num_channels: int,
        act: str | None = None,
        is_test: bool = False,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        param_attr: Any = None,
        bias_attr: Any = None,
        dtype: Any = "float32",
        data_layout: str = "NCHW",
        in_place: bool = False,
        moving_mean_name: str | None = None,
        moving_variance_name: str | None = None,
        do_model_average_for_mean_and_var: bool = True,
        use_global_stats: bool = False,
        trainable_statistics: bool = False,
    ) -> None:
        Layer.__init__(self, dtype=as_dtype(dtype, "BatchNorm").computed_as)
        self._create(num_channels, param_attr, bias_attr, moving_mean_name, moving_variance_name)
        self._momentum, self._epsilon, self._name = momentum, epsilon, None
        self._data_format, self._act, self.training = data_layout, act, not is_test
        self._use_global_stats = use_global_stats or (False if trainable_statistics else None)

    def forward(self, input: Any) -> Any:
        return activated(super().forward(input), self._act, "BatchNorm")


class _InstanceNormBase(_ChannelNorm):
    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-05,
        momentum: float = 0.9,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._num_features, self._epsilon, self._data_format = num_features, epsilon, data_format
        self.scale, self.bias = self._scale_and_shift(num_features, weight_attr, bias_attr)

    def forward(self, input: Any) -> Any:
        settings: dict[str, Any] = {"eps": self._epsilon, "data_format": self._data_format}
        x = self._checked(input)
        return standardizing.instance_norm(x, weight=self.scale, bias=self.bias, **settings)

    def extra_repr(self) -> str:
        return f"num_features={self._num_features}, epsilon={self._epsilon}"


class InstanceNorm1D(_InstanceNormBase):
    """`instance_norm` of sequences."""

    _RANKS = (2, 3)


class InstanceNorm2D(_InstanceNormBase):
    """`instance_norm` of images."""

    _RANKS = (4,)


class InstanceNorm3D(_InstanceNormBase):
    """`instance_norm` of volumes."""

    _RANKS = (5,)


class GroupNorm(_ChannelNorm):
    """Standardizes each group of channels in each sample, then scales and shifts each channel."""

    @aliased(eps="epsilon")
    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        epsilon: float = 1e-05,
        *,
        affine: bool = True,
        device: Any = None,
        dtype: Any = None,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=dtype)
        self._num_groups, self._num_channels = num_groups, num_channels
        self._epsilon, self._data_format = epsilon, data_format
        attrs = (weight_attr, bias_attr) if affine else (False, False)
        with on_device(device, "GroupNorm"):
            self.weight, self.bias = self._scale_and_shift(num_channels, *attrs)

    def forward(self, input: Any) -> Any:
        return standardizing.group_norm(
            input, self._num_groups, self._epsilon, self.weight, self.bias, self._data_format
        )

    def extra_repr(self) -> str:
        return listed(
            {x: getattr(self, f"_{x}") for x in ("num_groups", "num_channels", "epsilon")}
        )


class SpectralNorm(Layer):
    """Divides the weight that it is called with by its greatest singular value."""

    def __init__(
        self,
        weight_shape: Any,
        dim: int = 0,
        power_iters: int = 1,
        eps: float = 1e-12,
        dtype: Any = "float32",
    ) -> None:
        super().__init__(dtype=dtype)
        if not -len(weight_shape) <= dim < len(weight_shape) or min(weight_shape) < 1:
            text = f"needs an axis of a weight that is not empty, but got {dim} of {weight_shape}"
            raise error(ValueError, "SpectralNorm", text)
        self._dim, self._power_iters, self._eps = dim, power_iters, eps
        rows, start = weight_shape[dim], ParamAttr(initializer=Normal(), trainable=False)
        self.weight_u = self.create_parameter([rows], start)
        self.weight_v = self.create_parameter([math.prod(weight_shape) // rows], start)

    def forward(self, x: Any) -> Any:
        settings = self._dim, self._power_iters, self._eps
        return norms.spectral_norm(x, self.weight_u, self.weight_v, *settings)


LocalResponseNorm = layer_of("LocalResponseNorm", standardizing.local_response_norm)
