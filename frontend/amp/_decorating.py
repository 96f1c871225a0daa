"""`decorate`: parameters in a half type, with float32 masters in the optimizer."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from oarlock._core.lines import error
from oarlock._core.state import process
from oarlock._core.trees import as_list
from oarlock._eager.autograd import no_grad
from oarlock._layers import norms
from oarlock._layers.common import LayerNorm
from oarlock._layers.layer import Layer
from oarlock.amp._casting import as_half, as_level
from oarlock.dialects.dtypes import BY_LABEL, DType
from oarlock.optimizer import Optimizer

_BATCH_NORMS = (
    norms.BatchNorm, norms.BatchNorm1D, norms.BatchNorm2D, norms.BatchNorm3D, norms.SyncBatchNorm,
)  # fmt: skip
_OTHER_NORMS = LayerNorm, norms.InstanceNorm1D, norms.InstanceNorm2D, norms.InstanceNorm3D
_SAVED_TYPES = "float16", "bfloat16", "float32", "float64"


def _listed(value: Any, kind: Any, name: str) -> list[Any]:
    items = as_list(value)
    if strangers := [x for x in items if not isinstance(x, kind)]:
        raise error(TypeError, "decorate", f"{name} cannot hold {type(strangers[0]).__name__}")
    return items


def _narrowed(models: list[Layer], excluded: list[Any], dtype: DType) -> Iterator[Layer]:
    """The layers whose parameters are cast."""
    layers = [layer for model in models for layer in model.sublayers(include_self=True)]
    kinds = tuple(x for x in excluded if isinstance(x, type))
    roots = [x for x in (*layers, *excluded) if isinstance(x, kinds) or x in excluded]
    spared = {id(x) for root in roots if isinstance(root, Layer) for x in root.sublayers(True)}
    wide = _BATCH_NORMS + (_OTHER_NORMS if dtype is DType.FLOAT16 else ())
    return (x for x in layers if id(x) not in spared and not isinstance(x, wide))


def _saved_as(dtype: DType, state: dict[str, Any]) -> None:
    for key, value in state.items():
        if value.dtype.is_float and value.dtype is not dtype:
            with no_grad():
                state[key] = value.cast(dtype)
            state[key].name = value.name


def decorate(
    models: Any,
    optimizers: Any = None,
    level: str = "O1",
    dtype: Any = "float16",
    master_weight: bool | None = None,
    save_dtype: str | None = None,
    master_grad: bool = False,
    excluded_layers: Any = None,
) -> Any:
    """At level O2 on a GPU, casts the parameters in place, but for those of the norms.

    The optimizers keep float32 copies unless `master_weight` is False. With `master_grad`,
    gradients add up in float32. Gives the models, and the optimizers if there are any.
    """
    given = models if optimizers is None else (models, optimizers)
    level, half = as_level(level, "decorate", ("OD", "O1", "O2")), as_half(dtype, "decorate")
    if level != "O2" or process.gpu is None:
        return given
    if not process.dynamic:
        raise error(NotImplementedError, "decorate", "level O2 is for dygraph mode")
    if save_dtype not in (None, *_SAVED_TYPES):
        text = f"save_dtype must be None or one of {_SAVED_TYPES}, but is {save_dtype!r}"
        raise error(ValueError, "decorate", text)
    models, excluded = _listed(models, Layer, "models"), excluded_layers
    optimizers = _listed(optimizers, Optimizer, "optimizers")
    for layer in list(_narrowed(models, _listed(excluded, Layer | type, "excluded_layers"), half)):
        layer._dtype = half.label
        for _, x in layer._state("", deep=False, transient=True):
            if x.dtype.is_float:
                gradient, x.data = x.grad, x.detach().cast(half)
                x._has_master_gradient = bool(master_grad and optimizers)
                kept = DType.FLOAT32 if x._has_master_gradient else half
                x.grad = None if gradient is None else gradient.cast(kept)
    for optimizer in optimizers:
        optimizer._state.keep_masters(master_weight is not False)
    for model in models if save_dtype else ():
        model.register_state_dict_hook(partial(_saved_as, BY_LABEL[str(save_dtype)]))
    return given
