"""Loss scaling, which keeps small float16 gradients from rounding to zero."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from oarlock._core.lines import error
from oarlock._core.operations import operation
from oarlock._core.state import casting, process
from oarlock._core.tensor_base import TensorBase
from oarlock._eager.autograd import no_grad
from oarlock._ops.creation import to_tensor
from oarlock._ops.kinds import Scalar, Tensor
from oarlock._ops.labels import total
from oarlock._ops.promotion import as_tensor
from oarlock.dialects.dtypes import DType

_SETTINGS = (
    "incr_ratio", "decr_ratio", "incr_every_n_steps", "decr_every_n_nan_or_inf", "incr_count",
    "decr_count", "use_dynamic_loss_scaling",
)  # fmt: skip
_GREATEST = float(np.finfo(np.float32).max)


@operation(returns=tuple, writes=("gradient", "overflowed"))
def _unscale(gradient: Tensor, overflowed: Tensor, scale: Scalar) -> tuple[Tensor, Tensor]:
    wide = gradient.cast(gradient.dtype.computed_as)
    result = (wide * (1 / as_tensor(scale, wide.dtype))).cast(gradient.dtype)
    # Zero times a number is zero, and times anything else NaN.
    return result, overflowed | total(result.cast(wide.dtype) * 0).ne(0)


def _accessors(name: str) -> tuple[Any, Any]:
    def get(self: Any) -> Any:
        return getattr(self, f"_{name}")

    def put(self: Any, *args: Any, **keywords: Any) -> None:
        given = [*args, *keywords.values()]
        if len(given) != 1 or keywords.keys() - {f"new_{name}"}:
            raise error(TypeError, f"set_{name}", f"takes one argument, new_{name}")
        self._set(name, given[0])

    return get, put


class GradScaler:
    """Multiplies the loss, divides the gradients, and skips a step whose gradients overflowed.

    The scale grows after `incr_every_n_steps` good steps in a row, and shrinks after
    `decr_every_n_nan_or_inf` bad ones. As in Paddle, it has no effect on the CPU.
    """

    def __init__(
        self,
        enable: bool = True,
        init_loss_scaling: float = 2.0**16,
        incr_ratio: float = 2.0,
        decr_ratio: float = 0.5,
        incr_every_n_steps: int = 2000,
        decr_every_n_nan_or_inf: int = 1,
        use_dynamic_loss_scaling: bool = True,
    ) -> None:
        if enable and process.gpu is None:
            warnings.warn("GradScaler has no effect on the CPU", stacklevel=2)
        self._enable = bool(enable) and process.gpu is not None
        self._incr_ratio, self._decr_ratio = incr_ratio, decr_ratio
        self._init_loss_scaling = self._factor = 1.0
        if self._enable:
            self._set("init_loss_scaling", init_loss_scaling)
            self._set("incr_ratio", incr_ratio)
            self._set("decr_ratio", decr_ratio)
        self._incr_every_n_steps = incr_every_n_steps
        self._decr_every_n_nan_or_inf = decr_every_n_nan_or_inf
        self._use_dynamic_loss_scaling = self._enable and use_dynamic_loss_scaling
        self._incr_count = self._decr_count = 0
        # Since the last update: by the id of each unscaled optimizer, whether it overflowed.
        self._overflowed: dict[int, bool] = {}
        self._stepped: set[int] = set()

    def _set(self, name: str, value: Any) -> None:
        if name == "incr_ratio" and not value > 1:
            raise error(AssertionError, "GradScaler", f"{name} must be above 1, but is {value}")
        if name == "decr_ratio" and not value < 1:
            raise error(AssertionError, "GradScaler", f"{name} must be below 1, but is {value}")
        if name == "init_loss_scaling":
            self._factor = float(np.float32(value))
        setattr(self, f"_{name}", value)

    get_init_loss_scaling, set_init_loss_scaling = _accessors("init_loss_scaling")
    get_incr_ratio, set_incr_ratio = _accessors("incr_ratio")
    get_decr_ratio, set_decr_ratio = _accessors("decr_ratio")
    get_incr_every_n_steps, set_incr_every_n_steps = _accessors("incr_every_n_steps")
    get_decr_every_n_nan_or_inf, set_decr_every_n_nan_or_inf = _accessors("decr_every_n_nan_or_inf")

    def is_enable(self) -> bool:
        return self._enable

    def is_use_dynamic_loss_scaling(self) -> bool:
        return self._use_dynamic_loss_scaling

    @property
    def _scale(self) -> Any:
        """Scripts log this and `_found_inf`, private as they are in Paddle."""
        return to_tensor([self._factor], DType.FLOAT32)

    @property
    def _found_inf(self) -> Any:
        return to_tensor([any(self._overflowed.values())])

    def scale(self, var: Any) -> Any:
        """The loss times the scale, in float32 or wider."""
        if not isinstance(var, TensorBase):
            raise error(TypeError, "scale", f"expected a Tensor, but got {type(var).__name__}")
        if not self._enable:
            return var
        if not process.dynamic:
            raise error(NotImplementedError, "scale", "a Program cannot scale its loss")
        with casting(None):
            return var * to_tensor([self._factor], var.dtype.computed_as)

    def unscale_(self, optimizer: Any) -> None:
        """Divides the optimizer's gradients by the scale, so that they can be clipped or read."""
        if not self._enable:
            return
        if id(optimizer) in self._overflowed:
            done = "step" if id(optimizer) in self._stepped else "unscale_"
            raise error(RuntimeError, "unscale_", f"{done} has been called since the last update")
        flags: dict[Any, Any] = {}  # one on each device, read once at the end
        with no_grad():
            for gradient in (x.grad for x in optimizer._parameter_list if x.grad is not None):
                if gradient._gpu not in flags:
                    flags[gradient._gpu] = to_tensor(False, place=gradient.place)
                _unscale(gradient, flags[gradient._gpu], self._factor)
        self._overflowed[id(optimizer)] = any(flags.values())

    def _may_step(self, optimizer: Any) -> bool:
        if not self._enable:
            return True
        if id(optimizer) in self._stepped:
            raise error(RuntimeError, "step", "step has been called since the last update")
        if id(optimizer) not in self._overflowed:
            self.unscale_(optimizer)
        if self._use_dynamic_loss_scaling:
            self._stepped.add(id(optimizer))
            return not self._overflowed[id(optimizer)]
        return not self._overflowed.pop(id(optimizer))  # a fixed scale needs no update

    def step(self, optimizer: Any) -> None:
        """Unscales, unless that is done, and takes the step if every gradient is finite."""
        if self._may_step(optimizer):
            optimizer.step()

    def minimize(self, optimizer: Any, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        """`step` by the optimizer's `minimize`, and then `update`."""
        results = optimizer.minimize(*args, **kwargs) if self._may_step(optimizer) else (None, None)
        self.update()
        return results

    def update(self) -> None:
        """Adjusts the scale, once all optimizers have taken their step."""
        overflowed, self._overflowed, self._stepped = any(self._overflowed.values()), {}, set()
        if not self._use_dynamic_loss_scaling:
            return
        self._incr_count = 0 if overflowed else self._incr_count + 1
        self._decr_count = self._decr_count + 1 if overflowed else 0
        if overflowed and self._decr_count >= self._decr_every_n_nan_or_inf:
            self._factor, self._decr_count = self._factor * self._decr_ratio, 0
        elif not overflowed and self._incr_count >= self._incr_every_n_steps:
            self._incr_count = 0
            if self._factor * self._incr_ratio <= _GREATEST:
                self._factor *= self._incr_ratio
        self._factor = float(np.float32(self._factor))

    def state_dict(self) -> dict[str, Any]:
        """Empty if the scaler has no effect."""
        if not self._enable:
            return {}
        settings = {name: getattr(self, f"_{name}") for name in _SETTINGS}
        return {"scale": np.array([self._factor], np.float32), **settings}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        if not self._enable:
            return
        if missing := [name for name in ("scale", *_SETTINGS) if name not in state_dict]:
            text = f"the state lacks {missing}; was it saved by a scaler that had no effect?"
            raise error(RuntimeError, "load_state_dict", text)
        self._set("init_loss_scaling", np.asarray(state_dict["scale"]).item())
        for name in _SETTINGS:
            setattr(self, f"_{name}", state_dict[name])


class AmpScaler(GradScaler):
    """The older name, which has other defaults."""

    def __init__(
        self,
        enable: bool = True,
        init_loss_scaling: float = 2.0**15,
        incr_ratio: float = 2.0,
        decr_ratio: float = 0.5,
        incr_every_n_steps: int = 1000,
        decr_every_n_nan_or_inf: int = 1,
        use_dynamic_loss_scaling: bool = True,
    ) -> None:
        counts = incr_every_n_steps, decr_every_n_nan_or_inf
        ratios = init_loss_scaling, incr_ratio, decr_ratio
        super().__init__(enable, *ratios, *counts, use_dynamic_loss_scaling)
