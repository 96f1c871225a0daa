"""Predictors: each has handles and memory of its own, around a model that they may share."""

from __future__ import annotations

import copy
from importlib import import_module
from numbers import Integral
from typing import Any

from oarlock._core.lines import error
from oarlock._eager import tensor as eager
from oarlock.inference._config import Config
from oarlock.inference._handles import Tensor, array_of
from oarlock.inference._model import Model, Runner
from oarlock.runtime import buffers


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
        self._model = Model(config._buffers or config._files(callee), config._place._gpu)
        self._threads = config._threads()
        self._start()

    def _start(self) -> None:
        self._runner = Runner(self._model, self._threads)
        self._inputs = {x.name: Tensor(x) for x in self._model.outline.feeds}
        self._outputs = {x.name: Tensor(x) for x in self._model.outline.fetches}

    def get_input_names(self) -> list[str]:
        return list(self._inputs)

    def get_output_names(self) -> list[str]:
        return [x.name for x in self._model.outline.fetches]

    def get_input_handle(self, name: str) -> Tensor:
        return _handle(self._inputs, name, "get_input_handle")

    def get_output_handle(self, name: str) -> Tensor:
        return _handle(self._outputs, name, "get_output_handle")

    def run(self, inputs: Any = None) -> list[eager.Tensor] | None:
        """Runs on what the input handles hold. Given a list of Tensors, returns such a list."""
        if inputs is None:
            feed = {name: x._array for name, x in self._inputs.items() if x._array is not None}
        else:
            feed = self._by_name(inputs)
        for handle in self._outputs.values():
            handle._array = None  # its memory takes the new result
        results = self._runner.run(feed)
        for fetch, result in zip(self._model.outline.fetches, results, strict=True):
            self._outputs[fetch.name]._hold(result)
        if inputs is None:
            return None
        import_module("oarlock._ops")  # which gives Tensors their methods
        return [eager.Tensor._over(eager.Storage(x)) for x in results]

    def _by_name(self, inputs: Any) -> dict[str, Any]:
        """Tensors that have the inputs' own names may come in any order."""
        if not isinstance(inputs, list | tuple) or len(inputs) != len(self._inputs):
            text = f"expected a list with a Tensor for each of {list(self._inputs)}"
            raise error(ValueError, "run", text)
        arrays, names = [array_of(x, "run") for x in inputs], [x._name for x in inputs]
        return dict(
            zip(names if set(names) == set(self._inputs) else self._inputs, arrays, strict=True)
        )

    def clone(self) -> Predictor:
        """A predictor with handles of its own, which shares the weights and the compiled code."""
        other = copy.copy(self)
        other._start()
        return other

    def try_shrink_memory(self) -> int:
        """Gives the system the memory that is kept for the next run, and returns its bytes.

        The weights stay, and so does what the handles hold.
        """
        freed = self._runner.shrink() + buffers.release()
        freed += sum(handle._spare.release() for handle in self._inputs.values())
        if gpu := self._model.gpu:
            freed += gpu.reserved
            gpu.empty_cache()
            freed -= gpu.reserved
        return freed

    def clear_intermediate_tensor(self) -> None:
        """There is nothing to clear: no intermediate tensor outlives a run."""

    def register_output_hook(self, hook: Any) -> None:
        text = "hooks on operators are not supported, as the operators are fused"
        raise error(NotImplementedError, "Predictor", text)

    register_input_hook = register_output_hook


def create_predictor(config: Config) -> Predictor:
    """Loads the model. It is compiled when it first runs."""
    return Predictor(config)


class PredictorPool:
    """A predictor and its clones, one for each thread."""

    def __init__(self, config: Config, size: int = 1) -> None:
        if not isinstance(size, Integral) or size < 1:
            raise error(ValueError, "PredictorPool", f"the size must be at least 1, not {size!r}")
        first = Predictor(config)
        self._predictors: list[Predictor] = [first, *(first.clone() for _ in range(size - 1))]

    def retrieve(self, idx: int) -> Predictor:
        if not isinstance(idx, Integral) or not 0 <= idx < len(self._predictors):
            text = f"there is no predictor {idx!r} in a pool of {len(self._predictors)}"
            raise error(ValueError, "retrieve", text)
        return self._predictors[idx]

    retrive = retrieve  # as Paddle 2 spells it
