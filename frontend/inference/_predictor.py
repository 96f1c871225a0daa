"""A loaded model, and the handles through which its inputs and outputs pass."""

from __future__ import annotations

import copy
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np

from oarlock._core.dtypes import own_array
from oarlock._core.lines import error
from oarlock._eager import tensor as eager
from oarlock._formats.loading import load
from oarlock._static.executor import plan_for
from oarlock._static.program import Variable
from oarlock._static.scope import Scope
from oarlock.dialects.dtypes import DType
from oarlock.inference._config import Config
from oarlock.runtime.gpu.arrays import Array, host_copy

DataType = Enum("DataType", [dtype.name for dtype in DType])  # type: ignore[misc]


class Tensor:
    """The handle of one input or output. It keeps its data from run to run."""

    def __init__(self, name: str, variable: Variable) -> None:
        self._name, self._dtype, self._shape = name, variable.dtype, variable.shape
        self._array: Array | None = None

    def _hold(self, array: Array) -> None:
        self._array, self._shape = array, list(array.shape)

    def reshape(self, shape: Any) -> None:
        """Announces the shape of the next data. It is optional: the data's own shape decides."""
        self._shape = list(map(int, shape))
        if self._array is not None and list(self._array.shape) != self._shape:
            self._array = None

    def copy_from_cpu(self, data: np.ndarray) -> None:
        if not isinstance(data, np.ndarray):
            text = f"expected a NumPy array for {self._name!r}, but got {type(data).__name__}"
            raise error(TypeError, "copy_from_cpu", text)
        self._hold(own_array(data, None, "copy_from_cpu"))

    def share_external_data(self, data: Any) -> None:
        """Takes the present value of a dygraph Tensor, without a copy."""
        self._hold(_array_of(data, "share_external_data"))

    def copy_to_cpu(self) -> np.ndarray:
        if self._array is None:
            text = f"{self._name!r} has no data yet; set the inputs and call run() first"
            raise error(RuntimeError, "copy_to_cpu", text)
        return host_copy(self._array)

    def shape(self) -> list[int]:
        return list(self._shape)

    def type(self) -> DataType:
        return DataType[self._dtype.name]


def _array_of(tensor: Any, callee: str) -> Array:
    if not isinstance(tensor, eager.Tensor):
        raise error(TypeError, callee, f"expected a Tensor, but got {type(tensor).__name__}")
    return tensor._storage.array


def _handle(handles: dict[str, Tensor], name: str, callee: str) -> Tensor:
    if name not in handles:
        raise error(ValueError, callee, f"there is no {name!r}; the names are {list(handles)}")
    return handles[name]


class Predictor:
    """It is for one thread at a time. Give each other thread a `clone`."""

    def __init__(self, config: Config) -> None:
        callee = "create_predictor"
        if not isinstance(config, Config):
            raise error(TypeError, callee, f"expected a Config, but got {type(config).__name__}")
        if not config.prog_file():
            text = "the Config names no program; use Config('model.json', 'model.pdiparams')"
            raise error(ValueError, callee, text)
        params = Path(config.params_file()) if config.params_file() else None
        self._scope, self._gpu = Scope(), config._place._gpu
        self._model = load(Path(config.prog_file()), params, self._scope, callee)
        self._plan = plan_for(self._model.program, [x for _, x in self._model.fetches])
        self._make_handles()

    def _make_handles(self) -> None:
        self._inputs = {name: Tensor(name, x) for name, x in self._model.feeds.items()}
        self._outputs = {name: Tensor(name, x) for name, x in self._model.fetches}

    def get_input_names(self) -> list[str]:
        return list(self._inputs)

    def get_output_names(self) -> list[str]:
        return [name for name, _ in self._model.fetches]

    def get_input_handle(self, name: str) -> Tensor:
        return _handle(self._inputs, name, "get_input_handle")

    def get_output_handle(self, name: str) -> Tensor:
        return _handle(self._outputs, name, "get_output_handle")

    def run(self, inputs: Any = None) -> list[eager.Tensor] | None:
        """Runs on what the input handles hold. Given a list of Tensors, returns such a list."""
        if inputs is not None:
            if not isinstance(inputs, list | tuple) or len(inputs) != len(self._inputs):
                text = f"expected a list with a Tensor for each of {list(self._inputs)}"
                raise error(ValueError, "run", text)
            feed = {name: _array_of(x, "run") for name, x in zip(self._inputs, inputs, strict=True)}
            return [eager.Tensor._over(eager.Storage(x)) for x in self._run(feed)]
        feed = {name: x._array for name, x in self._inputs.items() if x._array is not None}
        results = self._run(feed)
        for (name, _), result in zip(self._model.fetches, results, strict=True):
            self._outputs[name]._hold(result)
        return None

    def _run(self, feed: dict[str, Array]) -> list[Array]:
        return self._plan.run(feed, self._scope, self._gpu)

    def clone(self) -> Predictor:
        """A predictor with handles of its own, which shares the weights and the compiled code."""
        other = copy.copy(self)
        other._make_handles()
        return other

    def clear_intermediate_tensor(self) -> None:
        """There is nothing to release: a predictor keeps no intermediate tensors."""

    try_shrink_memory = clear_intermediate_tensor


def create_predictor(config: Config) -> Predictor:
    """Loads the model. It is compiled when it first runs."""
    return Predictor(config)
