"""What a `Model` does with one batch, in dygraph mode or in Programs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from operator import add
from typing import Any, Literal, NamedTuple

import numpy as np

from oarlock._core.lines import error
from oarlock._core.tensor_base import TensorBase
from oarlock._core.trees import as_list
from oarlock._eager.autograd import set_grad_enabled
from oarlock._formats.saving import save_inference_model
from oarlock._jit.saving import save
from oarlock._ops.creation import to_tensor
from oarlock._static.executor import Executor
from oarlock._static.input_spec import InputSpec
from oarlock._static.program import Program, data, default_startup_program, program_guard
from oarlock._static.scope import Scope, global_scope
from oarlock.hapi._precision import Precision

Mode = Literal["train", "eval", "predict"]
# The losses, or in predicting the outputs; and then each metric's arguments.
Results = list[list[Any]]


class Parts(NamedTuple):
    network: Any
    optimizer: Any = None
    loss: Callable[..., Any] | None = None
    metrics: Sequence[Any] = ()

    def results(self, mode: Mode, inputs: list[Any], labels: list[Any]) -> Results:
        if mode == "train":
            self.network.train()
        else:
            self.network.eval()
        outputs = as_list(self.network(*inputs))
        if mode == "predict":
            return [outputs]
        losses = [] if self.loss is None else as_list(self.loss(*outputs, *labels))
        with set_grad_enabled(False):
            return [losses, *(as_list(x.compute(*outputs, *labels)) for x in self.metrics)]


class DygraphSteps:
    def __init__(self, parts: Parts, precision: Precision) -> None:
        self._parts, self._precision = parts, precision
        self._seen: list[tuple[list[int], Any]] = []

    def specs(self) -> list[InputSpec]:
        """Of the latest inputs, for any batch size."""
        return [InputSpec([-1, *shape[1:]][: len(shape)], dtype) for shape, dtype in self._seen]

    def run(self, mode: Mode, inputs: list[Any], labels: list[Any], update: bool) -> Results:
        inputs, labels = (list(map(_as_tensor, group)) for group in (inputs, labels))
        self._seen = [(x.shape, x.dtype) for x in inputs if isinstance(x, TensorBase)]
        scaler = self._precision.scaler
        with set_grad_enabled(mode == "train"), self._precision.casting(mode == "train"):
            results = self._parts.results(mode, inputs, labels)
            if mode == "train":
                scaler.scale(reduce(add, results[0])).backward()
        arrays = [[x.numpy() if isinstance(x, TensorBase) else x for x in xs] for xs in results]
        if mode == "train" and update:
            scaler.step(self._parts.optimizer)
            scaler.update()
            self._parts.network.clear_gradients()
        return arrays

    def export(self, path: str, specs: list[InputSpec]) -> None:
        self._parts.network.eval()
        save(self._parts.network, path, specs)


def _as_tensor(x: Any) -> Any:
    return to_tensor(x) if isinstance(x, np.ndarray | np.generic | int | float) else x


class _Built(NamedTuple):
    program: Program
    feeds: list[Any]
    results: Results


class StaticSteps:
    """A Program for each mode. They share the network's parameters."""

    def __init__(self, parts: Parts, inputs: list[InputSpec], labels: list[InputSpec]) -> None:
        if not inputs:
            raise error(ValueError, "Model", "in static mode it needs an InputSpec for each input")
        self._parts, self._inputs, self._labels = parts, inputs, labels
        self._executor = Executor()
        self._built: dict[Mode, _Built] = {}
        self._initialize(default_startup_program())
        if parts.optimizer is not None and parts.loss is not None:
            self._build("train")  # which makes the optimizer's state, for `load` to set

    def specs(self) -> list[InputSpec]:
        return self._inputs

    def _initialize(self, startup: Program) -> None:
        """Values that are there already, from training or from a file, stay."""
        scope, fresh = global_scope(), Scope()
        if any(scope.find_var(state.name) is None for state in startup._updates):
            self._executor.run(startup, scope=fresh)
        for name, entry in fresh._entries.items():
            scope._entries.setdefault(name, entry)

    def _build(self, mode: Mode) -> _Built:
        if mode not in self._built:
            program, startup, count = Program(), Program(), len(self._inputs)
            specs = self._inputs if mode == "predict" else [*self._inputs, *self._labels]
            with program_guard(program, startup):
                feeds = [data(x.name or f"feed_{k}", x.shape, x.dtype) for k, x in enumerate(specs)]
                results = self._parts.results(mode, feeds[:count], feeds[count:])
                if mode == "train":
                    self._parts.optimizer.minimize(reduce(add, results[0]))
            self._initialize(startup)
            self._built[mode] = _Built(program, feeds, results)
        return self._built[mode]

    def run(self, mode: Mode, inputs: list[Any], labels: list[Any], update: bool) -> Results:
        if not update:
            raise error(NotImplementedError, "Model", "a Program cannot accumulate gradients")
        program, feeds, results = self._build(mode)
        feed = {x.name: value for x, value in zip(feeds, [*inputs, *labels], strict=False)}
        arrays = iter(self._executor.run(program, feed, [x for group in results for x in group]))
        return [[next(arrays) for _ in group] for group in results]

    def export(self, path: str, specs: list[InputSpec]) -> None:
        program, feeds, (outputs,) = self._build("predict")
        save_inference_model(path, feeds, outputs, self._executor, program=program)
