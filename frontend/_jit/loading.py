"""`jit.load`: a saved model as a layer, which makes the model's calls in the current mode."""

from __future__ import annotations

import glob
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from oarlock._core.lines import error
from oarlock._core.names import unique_name
from oarlock._core.operations import MODES, TABLE
from oarlock._core.state import process
from oarlock._core.tensor_base import TensorBase
from oarlock._eager.storage import Storage
from oarlock._eager.tensor import Parameter
from oarlock._formats import loading
from oarlock._formats.locating import as_path, at_home, is_program
from oarlock._formats.opening import Freed, unlike
from oarlock._formats.reading.model import Model
from oarlock._jit import library, statements
from oarlock._jit.breaks import Breaks
from oarlock._jit.static_function import captured
from oarlock._layers.layer import Layer
from oarlock._ops import creation, random
from oarlock._static.graph import Node, Region, Step, by_region, steps_behind
from oarlock._static.input_spec import InputSpec
from oarlock._static.plan import RANDOM_STATE
from oarlock._static.scope import Scope
from oarlock.runtime.gpu.arrays import moved

_CALLEE = "jit.load"


class _Quiet(Breaks):
    """The user has no line that could be changed."""

    def report(self, what: str, tolerated: bool = False, line: Any = None) -> None:
        pass


class _Method:
    """One saved function. `keys` has the layer's name for each of its parameters."""

    def __init__(self, model: Model, keys: dict[str, str]) -> None:
        self.model, self.keys = model, keys
        self._fetches = [variable._node for _, variable in model.fetches]
        self._steps = by_region(steps_behind(self._fetches))
        self._freer: dict[Freed, _Method] = {}

    def __deepcopy__(self, memo: dict[int, Any]) -> _Method:
        return self

    def __call__(self, layer: Layer, *inputs: Any) -> Any:
        feeds = [variable._node for variable in self.model.feeds.values()]
        if len(inputs) != len(feeds):
            text = f"takes the inputs {list(self.model.feeds)}, but got {len(inputs)}"
            raise error(ValueError, "TranslatedLayer", text)
        values = dict(zip(feeds, map(_fitting, feeds, inputs), strict=True))
        if freed := frozenset(
            k for f, x in values.items() for k in unlike(f.name, f.shape, x.shape)
        ):
            return self._with_other_sizes(freed, layer, values)
        run = partial(self._run, layer, values, None, self._fetches)
        results = captured(run, id(self), _Quiet(False))
        return results[0] if len(results) == 1 else results

    def _with_other_sizes(self, freed: Freed, layer: Layer, values: dict[Node, Any]) -> Any:
        try:
            if freed not in self._freer:
                self._freer[freed] = _Method(self.model.reread(freed), self.keys)
            return self._freer[freed](layer, *values.values())
        except ValueError as problem:
            feed = next(x for x in values if x.name in dict(freed))
            raise _misfit(ValueError, feed, _type_of(values[feed])) from problem

    def _run(
        self, layer: Layer, known: dict[Node, Any], region: Region | None, ends: Sequence[Node]
    ) -> list[Any]:
        values = dict(known)

        def value(node: Node) -> Any:
            if node is RANDOM_STATE:
                return random.draw_key()
            if _is_constant(node):
                array = np.array(node.values if node.array is None else node.array)
                return creation.from_array(array.astype(node.dtype.storage).reshape(node.shape))
            return layer._parameters[self.keys[node.name]] if node.kind == "state" else values[node]

        def results(step: Step) -> Sequence[Any]:
            if not step.regions:
                return _called(step, list(map(value, step.operands)))
            (flag,), *groups = step.grouped()
            run = partial(self._run, layer)
            if len(step.regions) == 2:
                branches = (
                    partial(run, values, *x) for x in zip(step.regions, groups, strict=True)
                )
                return statements.choose(value(flag), *branches)
            (body,) = step.regions

            def turn(again: Any, *carries: Any) -> list[Any]:
                return run(
                    values | dict(zip(body.arguments, carries, strict=True)), body, groups[1]
                )

            first = list(map(value, [flag, *groups[0]]))
            return library.looped(lambda again, *_: again, turn, first)[1:]

        for step in self._steps[region]:
            if not all(map(_is_constant, step.results)):
                values.update(zip(step.results, results(step), strict=True))
        return list(map(value, ends))


def _is_constant(node: Node) -> bool:
    """Known integers are not computed, so that a call can have them as sizes at once."""
    return node.array is not None or None not in (node.values or [None])


def _called(step: Step, operands: list[Any]) -> Sequence[Any]:
    assert step.call is not None
    if step.call.name == "next_key":
        return [random.draw_key()]
    if step.call.name == "detach":
        return [operands[0].detach()]
    operation = TABLE[step.call.name].__self__  # type: ignore[attr-defined]
    if operation.writes or not process.dynamic:
        return MODES[process.dynamic](step.call, operands, None)
    found = operation.call((), step.call.bound(operands), False)
    return found if operation.returns else [found]


def _fitting(feed: Node, given: Any) -> Any:
    x = creation.to_tensor(given) if isinstance(given, np.ndarray) else given
    if not isinstance(x, TensorBase):
        raise _misfit(TypeError, feed, type(x).__name__)
    if x.ndim != len(feed.shape) or x.dtype is not feed.dtype:
        raise _misfit(ValueError, feed, _type_of(x))
    return x


def _type_of(x: Any) -> str:
    return f"{x.dtype.label}{list(x.shape)}"


def _misfit(kind: type[Exception], feed: Node, given: str) -> Exception:
    text = f"the input {feed.name!r} must be {_type_of(feed)}, but is {given}"
    return error(kind, "TranslatedLayer", text)


class TranslatedLayer(Layer):
    """Its parameters can be trained. Dropout and batch norm stay as they were saved."""

    def __init__(self, models: dict[str, Model], scope: Scope) -> None:
        super().__init__()
        saved = {name: x for m in models.values() for name, x in m.program._parameters.items()}
        keys = {name: f"param_{position}" for position, name in enumerate(sorted(saved))}
        for name, key in keys.items():
            array = scope.var(name)._array
            assert array is not None
            parameter = Parameter._over(Storage(moved(array, process.gpu)))
            parameter.name, parameter.stop_gradient = unique_name(name), saved[name].stop_gradient
            self.add_parameter(key, parameter)
        self._methods = {name: _Method(model, keys) for name, model in models.items()}
        self.eval()

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("_methods", ()):
            return partial(self._methods[name], self)
        return super().__getattr__(name)

    def _method(self, name: str) -> _Method:
        if name not in self._methods:
            text = f"{name!r} was not saved, only {sorted(self._methods)}"
            raise error(ValueError, "TranslatedLayer", text)
        return self._methods[name]

    def forward(self, *inputs: Any) -> Any:
        return self._method("forward")(self, *inputs)

    def program(self, method_name: str = "forward") -> Any:
        return self._method(method_name).model.program

    def _input_spec(self, method_name: str = "forward") -> list[InputSpec]:
        return list(map(InputSpec.from_tensor, self._method(method_name).model.feeds.values()))


def load(path: Any, **configs: Any) -> TranslatedLayer:
    """Reads what `jit.save` or `save_inference_model` wrote.

    The path is a prefix, either file or a folder. With `model_filename` or `params_filename`, it
    is the folder that holds those files.
    """
    for name in sorted(configs.keys() - {"model_filename", "params_filename"}):
        raise error(ValueError, _CALLEE, f"the option {name!r} is not supported")
    prefix = at_home(as_path(path, _CALLEE))
    files = {} if any(configs.values()) else _other_methods(prefix)
    if not files or any(Path(prefix + suffix).exists() for suffix in (".json", ".pdmodel")):
        forward = loading.named_paths(path, configs, _CALLEE)
        files = {} if any(configs.values()) else _other_methods(str(forward[0].with_suffix("")))
        files = {"forward": forward} | files
    scope = Scope()
    return TranslatedLayer({k: loading.load(*x, scope, _CALLEE) for k, x in files.items()}, scope)


def _other_methods(prefix: str) -> dict[str, tuple[Path, Path]]:
    """Those beside `forward`, which are saved as `prefix.name.json`."""
    found = sorted(glob.glob(f"{glob.escape(prefix)}.*.json"))
    names = {file[len(prefix) + 1 : -len(".json")]: Path(file) for file in found}
    return {
        name: (file, file.with_suffix(".pdiparams"))
        for name, file in names.items()
        if name.isidentifier() and is_program(file)
    }
