"""`jit.save`: records a layer or a function in a Program, and saves that."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from oarlock._core.lines import error
from oarlock._core.names import fresh_names
from oarlock._core.state import process, thread
from oarlock._core.tensor_base import TensorBase
from oarlock._core.trees import leaves, rebuilt
from oarlock._eager.autograd import enable_grad
from oarlock._eager.storage import Form
from oarlock._eager.tensor import Tensor
from oarlock._formats.loading import model_paths
from oarlock._formats.locating import as_path
from oarlock._formats.saving import save_model
from oarlock._jit.converting import convert
from oarlock._jit.loading import TranslatedLayer
from oarlock._jit.static_function import StaticFunction, checked_spec, converting
from oarlock._layers.layer import Layer
from oarlock._ops.creation import to_tensor
from oarlock._static.graph import Node
from oarlock._static.input_spec import InputSpec
from oarlock._static.program import Program, Variable, data, program_guard
from oarlock._static.scope import Scope, scope_guard

_CALLEE = "jit.save"
# These choose among details of Paddle 2's files, or say what is always so.
_WITHOUT_EFFECT = {"with_hook", "combine_params", "clip_extra", "separate_parameters"}
_OPTIONS = {"output_spec", "input_names_after_prune", "skip_prune_program", "skip_forward"}


class _Adopter:
    """Makes a parameter of the Program of each eager tensor that it meets."""

    def __init__(self) -> None:
        self.scope = Scope()
        self._variables: dict[Any, Variable] = {}

    def __call__(self, x: Any) -> Any:
        if not isinstance(x, Tensor):
            return x
        storage = x._storage
        if (variable := self._variables.get(storage)) is None:
            name = x.name
            while self.scope.find_var(name) is not None:
                name += "_"
            self.scope.var(name)._array = storage.array
            node = Node("state", name, x.dtype, tuple(x.shape), None, x.stop_gradient)
            variable = self._variables[storage] = Variable(node)
        return variable


@contextmanager
def _borrowed(owner: Any) -> Iterator[None]:
    """Puts a layer in `eval` mode, and afterwards undoes what was set on it."""
    layers = owner.sublayers(include_self=True) if isinstance(owner, Layer) else []
    held = [(x, dict(x)) for layer in layers for x in (vars(layer), layer._buffers)]
    try:
        for layer in layers[:1]:
            layer.eval()
        yield
    finally:
        for dictionary, content in held:
            dictionary.clear()
            dictionary.update(content)


def _arguments(function: Any, input_spec: Any) -> tuple[Any, Any]:
    """From the given specs, or else from those of `to_static`, or else from the last call."""
    if isinstance(function, StaticFunction) and input_spec is None:
        input_spec = function._input_spec
        if input_spec is None and function._latest is not None:
            return function._latest
    return input_spec or (), {}


def _fed(function: Any, args: Any, keywords: Any) -> tuple[Any, Any, list[Variable]]:
    """The arguments with feeds, which are named after their parameters unless they have names."""
    try:
        bound = inspect.signature(function).bind(*args, **keywords)
    except TypeError as misfit:
        advice = "" if args else "; pass input_spec, or call it once under to_static"
        raise error(ValueError, _CALLEE, f"input_spec does not fit: {misfit}{advice}") from None
    feeds: list[Variable] = []

    def feed(x: Any, name: str) -> Any:
        if isinstance(x, InputSpec | Form):
            feeds.append(data(getattr(x, "name", None) or name, x.shape, x.dtype))
            feeds[-1].stop_gradient = getattr(x, "stop_gradient", False)
            return feeds[-1]
        return x

    for name, value in bound.arguments.items():
        items = leaves(ordered := _by_key(value))
        names = (
            [name] if items and items[0] is value else [f"{name}_{k}" for k in range(len(items))]
        )
        fed = rebuilt(ordered, map(feed, items, names))
        bound.arguments[name] = rebuilt(value, iter(leaves(fed, value)))
    return bound.args, bound.kwargs, feeds


def _by_key(tree: Any) -> Any:
    """As in Paddle, the tensors of a dict are in the file in the order of their keys."""
    if isinstance(tree, dict):
        return {key: _by_key(tree[key]) for key in sorted(tree)}
    return list(map(_by_key, tree)) if isinstance(tree, list | tuple) else tree


def _outputs(tree: Any) -> list[Any]:
    numbers = int | float | np.ndarray | np.generic
    items = (to_tensor(x) if isinstance(x, numbers) else x for x in leaves(_by_key(tree)))
    return [x for x in items if isinstance(x, TensorBase)]


def _picked(outputs: list[Any], output_spec: Any) -> list[Any]:
    if output_spec is None:
        return outputs
    if not all(type(k) is int and -len(outputs) <= k < len(outputs) for k in output_spec):
        text = f"output_spec must list positions among the {len(outputs)} results"
        raise error(NotImplementedError, _CALLEE, text)
    return [outputs[k] for k in output_spec]


def _save(
    run: Callable[..., Any], function: Any, prefix: str, input_spec: Any, options: dict[str, Any]
) -> None:
    paths, program, adopter = model_paths(prefix, _CALLEE), Program(), _Adopter()
    if thread.capture is not None:
        raise error(NotImplementedError, _CALLEE, "it cannot be called under to_static")
    outer = process.dynamic, thread.adopt
    process.dynamic, thread.adopt = False, adopter
    try:
        with program_guard(program, Program()), scope_guard(adopter.scope), converting():
            with fresh_names("jit_"), enable_grad():
                args, keywords, feeds = _fed(function, *_arguments(function, input_spec))
                outputs = _outputs(convert(run)(*args, **keywords))
            if (names := options.get("input_names_after_prune")) is not None:
                feeds = [x for x in feeds if x.name in names]
            fetches = _picked(outputs, options.get("output_spec"))
            save_model(program, feeds, fetches, paths, _CALLEE, trainable=True)
    finally:
        process.dynamic, thread.adopt = outer


def save(layer: Any, path: Any, input_spec: Any = None, **configs: Any) -> None:
    """Writes `path.json` and `path.pdiparams`, with what the layer does in `eval` mode.

    Each other method under `to_static` goes to `path.method.json` and its like.
    """
    for name in sorted(configs.keys() - _OPTIONS - _WITHOUT_EFFECT):
        raise error(ValueError, _CALLEE, f"the option {name!r} is not supported")
    if not callable(layer):
        text = f"expected a Layer or a function, but got {type(layer).__name__}"
        raise error(TypeError, _CALLEE, text)
    prefix, input_spec = as_path(path, _CALLEE), checked_spec(input_spec, _CALLEE)
    if not isinstance(layer, Layer):
        with _borrowed(getattr(getattr(layer, "dygraph_function", layer), "__self__", None)):
            _save(layer, layer, prefix, input_spec, configs)
        return
    if input_spec is None and isinstance(layer, TranslatedLayer):
        input_spec = layer._input_spec()
    names = [*vars(layer), *(name for kind in type(layer).__mro__ for name in vars(kind))]
    wrapped = [x for x in dict.fromkeys(names) if x != "forward" and _is_wrapped(layer, x)]
    with _borrowed(layer):
        if not configs.get("skip_forward"):
            _save(layer, layer.forward, prefix, input_spec, configs)
        for name in wrapped:
            method = getattr(layer, name)
            if method._input_spec is not None or method._latest is not None:
                _save(method, method, f"{prefix}.{name}", None, {})


def _is_wrapped(layer: Layer, name: str) -> bool:
    return isinstance(inspect.getattr_static(layer, name), StaticFunction)
