"""`Optimizer`: all that does not depend on the rule of the update, in both modes."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from oarlock._core.lines import error
from oarlock._core.names import unique_name
from oarlock._core.state import process
from oarlock._core.tensor_base import TensorBase
from oarlock._eager.autograd import no_grad
from oarlock._eager.rows import in_parts
from oarlock._static.backward import append_backward
from oarlock._static.graph import Node
from oarlock._static.program import (
    Variable,
    default_main_program,
    default_startup_program,
    program_guard,
)
from oarlock.dialects.dtypes import DType
from oarlock.optimizer._clipping import ClipGradBase, Pairs
from oarlock.optimizer._moments import Moment, Moments, identity
from oarlock.optimizer._rows import merged, narrowed
from oarlock.optimizer._update import Arguments
from oarlock.optimizer.lr import LRScheduler
from oarlock.regularizer import L1Decay, L2Decay, WeightDecayRegularizer
from oarlock.runtime.gpu.arrays import Array, moved
from oarlock.runtime.gpu.devices import Device

Settings = Mapping[str, Any]
_FRACTIONS, _NOT_NEGATIVE = ("beta1", "beta2"), ("epsilon", "momentum", "momentum_decay", "rho")
# The argument under which an update computes each penalty itself.
_FUSED: dict[type, str] = {L1Decay: "l1", L2Decay: "l2"}


class _ProgramRate:
    """The learning rate as a Program reads it, anew for each run."""

    def __init__(self, optimizer: Optimizer) -> None:
        self._optimizer = optimizer
        self._array: Array = np.array(np.nan)
        self._rate = np.nan

    def read(self, gpu: Device | None) -> Array:
        """It is copied to a GPU only when it has changed."""
        if (rate := self._optimizer.get_lr()) != self._rate:
            self._rate, self._array = rate, np.array(rate)
        self._array = moved(self._array, gpu)
        return self._array

    def saved(self) -> np.ndarray:
        """Rounded, as Paddle has it."""
        return np.array(self._optimizer.get_lr(), process.default_dtype.computed_as.storage)

    def restore(self, array: np.ndarray) -> None:
        scheduled = isinstance(self._optimizer._learning_rate, LRScheduler)
        if not scheduled and array.item() != self.saved().item():
            self._optimizer.set_lr(array.item())


class Setting:
    """The attribute under which scripts read and change a setting, private as it is in Paddle."""

    def __init__(self, key: str) -> None:
        self._key = key

    def __get__(self, optimizer: Optimizer | None, owner: type) -> Any:
        return self if optimizer is None else optimizer._defaults[self._key]

    def __set__(self, optimizer: Optimizer, value: Any) -> None:
        """It also reaches the groups that have no value of their own."""
        if not hasattr(optimizer, "_defaults"):
            return  # a subclass comes before the constructor, which sets them all
        old = optimizer._defaults[self._key]
        new = optimizer._checked(optimizer._defaults | {self._key: value})[self._key]
        for settings in (optimizer._defaults, *optimizer._groups):
            if settings[self._key] is old:
                settings[self._key] = new


class Optimizer:
    """A subclass lists its `_moments`, and has an `_update` that is one fused call.

    `settings` are the arguments of that call that a group of parameters may override.
    """

    _penalizes = True  # `weight_decay` is a regularizer
    regularization: Any = Setting("weight_decay")
    _grad_clip = Setting("grad_clip")

    def __init__(
        self,
        learning_rate: float | LRScheduler,
        parameters: Iterable[Any] | None = None,
        weight_decay: Any = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
        *,
        multi_precision: bool = False,
        **settings: Any,
    ) -> None:
        if isinstance(parameters, TensorBase | Mapping):
            text = f"parameters must be a list, not one {type(parameters).__name__}"
            raise self._error(TypeError, text)
        if parameters is None and process.dynamic:
            raise self._error(AttributeError, "in dygraph mode it needs its parameters")
        scheduled = isinstance(learning_rate, LRScheduler)
        self._learning_rate: Any = learning_rate if scheduled else self._as_rate(learning_rate)
        self._defaults = self._checked(
            {"weight_decay": weight_decay, "grad_clip": grad_clip, **settings}
        )
        self._state = Moments(self._moments, multi_precision)
        self._accumulators = self._state.by_kind  # scripts read this, private as it is in Paddle
        self._program_rate: Variable | None = None
        self._parameter_list: list[Any] = []
        self._groups: list[dict[str, Any]] = []
        self._group_of: dict[Any, dict[str, Any]] = {}
        listed = [] if parameters is None else list(parameters)
        self._lists_parameters = parameters is not None
        if listed and all(isinstance(x, Mapping) for x in listed):
            for group in listed:
                self._add_param_group(group)
        else:
            self._adopt(listed)

    def _error(self, kind: type[Exception], text: str) -> Exception:
        return error(kind, type(self).__name__, text)

    def _as_rate(self, value: Any) -> float:
        if not isinstance(value, int | float | np.floating):
            raise self._error(TypeError, f"the learning rate cannot be {type(value).__name__}")
        return float(value)

    def _checked(self, settings: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(settings["grad_clip"], ClipGradBase | None):
            got = type(settings["grad_clip"]).__name__
            raise self._error(TypeError, f"grad_clip must be one of nn.ClipGradBy*, but is {got}")
        decay = settings["weight_decay"]
        allowed = WeightDecayRegularizer | None if self._penalizes else TensorBase
        if isinstance(decay, int | float | np.floating):
            settings["weight_decay"] = L2Decay(float(decay)) if self._penalizes else float(decay)
        elif not isinstance(decay, allowed):
            raise self._error(TypeError, f"weight_decay cannot be {type(decay).__name__}")
        for name in settings.keys() & {*_FRACTIONS, *_NOT_NEGATIVE}:
            value, limit = settings[name], 1 if name in _FRACTIONS else np.inf
            if isinstance(value, TensorBase):
                continue
            if not isinstance(value, int | float | np.number) or not 0 <= value < limit:
                raise self._error(ValueError, f"{name} must be in [0, {limit}), but is {value!r}")
            settings[name] = float(value)
        return settings

    def _adopt(self, parameters: list[Any]) -> list[Any]:
        """Returns the parameters, each of them once."""
        if strangers := [x for x in parameters if not isinstance(x, TensorBase | str)]:
            text = f"parameters must be all Tensors or all dicts, but got {strangers[0]!r:.60}"
            raise self._error(TypeError, text)
        distinct = list({id(x): x for x in parameters}.values())
        self._parameter_list += distinct
        return distinct

    def _add_param_group(self, given: Mapping[str, Any]) -> None:
        if isinstance(given.get("params"), set | None):
            raise self._error(TypeError, "a group needs an ordered list as its 'params'")
        members = [given["params"]] if isinstance(given["params"], TensorBase) else given["params"]
        members = list(members)
        if any(identity(x) in self._group_of for x in members):
            raise self._error(ValueError, "a parameter is in more than one group")
        if unknown := given.keys() - {*self._defaults, "params", "learning_rate", "name"}:
            warnings.warn(f"a group's {sorted(unknown)} have no effect", stacklevel=4)
        group = self._checked({**self._defaults, **given})
        group["params"] = self._adopt(members)
        self._groups.append(group)
        for parameter in group["params"]:
            self._group_of[identity(parameter)] = group
            # As in Paddle, the group's settings replace those of its parameters.
            parameter.optimize_attr = {"learning_rate": group.get("learning_rate", 1.0)}
            if self._penalizes:
                parameter.regularizer = group["weight_decay"]

    @property
    def _param_groups(self) -> list[Any]:
        """Scripts read this, private as it is in Paddle."""
        return self._groups or self._parameter_list

    def _settings(self, parameter: Any) -> Settings:
        return self._group_of.get(identity(parameter), self._defaults)

    def get_lr(self) -> float:
        rate = self._learning_rate
        return float(rate() if isinstance(rate, LRScheduler) else rate)

    def set_lr(self, value: float) -> None:
        if isinstance(self._learning_rate, LRScheduler):
            raise error(RuntimeError, "set_lr", "a schedule sets this optimizer's learning rate")
        self._learning_rate = self._as_rate(value)

    def set_lr_scheduler(self, scheduler: LRScheduler) -> None:
        if not isinstance(scheduler, LRScheduler):
            text = f"expected an LRScheduler, but got {type(scheduler).__name__}"
            raise error(TypeError, "set_lr_scheduler", text)
        self._learning_rate = scheduler

    def clear_grad(self, set_to_zero: bool = True) -> None:
        for parameter in self._parameter_list:
            if not parameter.stop_gradient:
                parameter.clear_gradient(set_to_zero)

    clear_gradients = clear_grad

    def zero_grad(self, set_to_none: bool = True) -> None:
        self.clear_grad(not set_to_none)

    def step(self) -> None:
        """Updates each parameter that has a gradient."""
        if not process.dynamic:
            raise error(RuntimeError, "step", "it is for dygraph mode; use minimize in a Program")
        self.apply_gradients(self.backward(None))

    def backward(
        self,
        loss: Any,
        startup_program: Any = None,
        parameters: Any = None,
        no_grad_set: Any = None,
        callbacks: Any = None,
    ) -> Pairs:
        """Pairs parameters with gradients. In dygraph mode `loss.backward()` has to come first."""
        if callbacks:
            raise error(NotImplementedError, "backward", "callbacks are not supported")
        if parameters is None and self._lists_parameters:
            parameters = self._parameter_list
        if not process.dynamic:
            return append_backward(loss, parameters, no_grad_set)
        frozen = {x if isinstance(x, str) else id(x) for x in no_grad_set or ()}
        chosen = (x for x in parameters or () if not frozen or frozen.isdisjoint((id(x), x.name)))
        return [(x, x.grad) for x in chosen if not x.stop_gradient and x.grad is not None]

    def apply_gradients(self, params_grads: Iterable[tuple[Any, Any]]) -> list[Any]:
        """Clips and updates: now in dygraph mode, and on each run in a Program."""
        by_group: dict[int, Pairs] = {}
        rows: dict[int, Any] = {}
        for parameter, gradient in params_grads:
            settings = self._settings(parameter)
            if in_parts(gradient) and self._spares_idle_rows(parameter, settings):
                rows[id(parameter)], gradient = merged(gradient)
            if gradient is not None:
                by_group.setdefault(id(settings), []).append((parameter, gradient))
        rate = self.get_lr() if process.dynamic else self._rate_variable()
        with no_grad():
            for pairs in by_group.values():
                settings = self._settings(pairs[0][0])
                clip = settings["grad_clip"]
                for parameter, gradient in clip(pairs) if clip else pairs:
                    self._apply(parameter, gradient, rate, settings, rows.get(id(parameter)))
        return []

    def minimize(
        self,
        loss: Any,
        startup_program: Any = None,
        parameters: Any = None,
        no_grad_set: Any = None,
    ) -> tuple[list[Any], Pairs]:
        """Makes each run of the Program take a step. In dygraph mode it is `step`."""
        pairs = self.backward(loss, startup_program, parameters, no_grad_set)
        with program_guard(default_main_program(), startup_program or default_startup_program()):
            return self.apply_gradients(pairs), pairs

    def _rate_variable(self) -> Variable:
        if self._program_rate is None:
            name = unique_name("learning_rate")
            node = Node("state", name, DType.FLOAT64, (), outside=_ProgramRate(self))
            self._program_rate = Variable(node)
        return self._program_rate

    def _penalty(self, parameter: Any, settings: Settings) -> WeightDecayRegularizer | None:
        penalty = getattr(parameter, "regularizer", None)
        if penalty is None and self._penalizes:
            penalty = settings["weight_decay"]
        if not isinstance(penalty, WeightDecayRegularizer | None):
            text = f"the regularizer {type(penalty).__name__} of {parameter.name} is not supported"
            raise self._error(NotImplementedError, text)
        return penalty

    def append_regularization_ops(
        self, parameters_and_grads: Iterable[tuple[Any, Any]], regularization: Any = None
    ) -> Pairs:
        """Adds to each gradient its parameter's own penalty, or else `regularization`."""
        pairs = []
        for parameter, gradient in parameters_and_grads:
            penalty = getattr(parameter, "regularizer", None) or regularization
            if penalty is not None and gradient is not None:
                with no_grad():
                    gradient = gradient + penalty(parameter, gradient, None)
            pairs.append((parameter, gradient))
        return pairs

    def _spares_idle_rows(self, parameter: Any, settings: Settings) -> bool:
        """Whether a step changes only the rows that a sparse gradient touches."""
        return False

    def _apply(
        self, parameter: Any, gradient: Any, rate: Any, settings: Settings, rows: Any
    ) -> None:
        """Unless `rows` is None, the gradient is for those rows alone."""
        factor = getattr(parameter, "optimize_attr", {}).get("learning_rate", 1.0)
        penalty = self._penalty(parameter, settings)
        written = {"parameter": parameter, **self._state.of(parameter)}
        arguments = {**settings, "gradient": gradient, "l1": None, "l2": None}
        arguments["rate"] = rate if factor == 1 else rate * factor
        if penalty is not None and type(penalty) in _FUSED:
            arguments[_FUSED[type(penalty)]] = penalty._coeff
        elif penalty is not None:
            arguments["gradient"] = gradient + penalty(parameter, gradient, None)
        if rows is None:
            self._update(arguments | written)
        else:
            with narrowed(written, rows) as parts:
                self._update(arguments | parts)
        if not process.dynamic:
            program = default_main_program()
            for variable in (x for x in written.values() if x is not None):
                program._read(variable, "minimize").trained = True

    def _moments(self, parameter: Any) -> dict[str, Moment]:
        """By the name of the update's argument."""
        return {}

    def _update(self, arguments: Arguments) -> None:
        """`arguments` has the tensors, the rate, the penalties and the group's settings."""
        raise self._error(NotImplementedError, "an optimizer of your own has to define step")

    def get_opti_var_name_list(self) -> list[str]:
        return [name for name in self._state.saved() if name != "master_weights"]

    def state_dict(self) -> dict[str, Any]:
        """The moments, under Paddle's keys, and the schedule's state."""
        state = self._state.saved()
        if isinstance(self._learning_rate, LRScheduler):
            state["LR_Scheduler"] = self._learning_rate.state_dict()
        return state

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """The parameters may have other generated names by now. A misfit changes nothing."""
        moments = {key: value for key, value in state_dict.items() if key != "LR_Scheduler"}
        arrays = self._state.fitted(moments, self._parameter_list)
        if isinstance(self._learning_rate, LRScheduler):
            if "LR_Scheduler" not in state_dict:
                text = "the optimizer has a schedule, but the state has no 'LR_Scheduler'"
                raise error(ValueError, "set_state_dict", text)
            self._learning_rate.set_state_dict(state_dict["LR_Scheduler"])
        self._state.restore(arrays)

    load_state_dict = set_state_dict
