"""`to_static`: runs the Python on every call, and its Paddle calls as one compiled program."""

from __future__ import annotations

import ast
import copy
import functools
import inspect
import textwrap
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from operator import is_
from types import MethodType, ModuleType
from typing import Any

import numpy as np

from oarlock._core.lines import error
from oarlock._core.state import process, thread
from oarlock._core.trees import leaves, rebuilt
from oarlock._eager.tensor import Tensor
from oarlock._jit.breaks import Breaks
from oarlock._jit.capture import Capture
from oarlock._jit.converting import LEFT_ALONE, convert, ignored_modules
from oarlock._jit.rewriting import rewritten
from oarlock._layers.layer import Layer
from oarlock._ops.creation import to_tensor
from oarlock._static.input_spec import InputSpec


class _Switch:
    is_on = True


@contextmanager
def converting() -> Iterator[None]:
    outer, thread.convert = thread.convert, convert
    try:
        yield
    finally:
        thread.convert = outer


def captured(
    run: Callable[[], Any], owner: Hashable, breaks: Breaks, inputs: Sequence[Tensor] = ()
) -> Any:
    """What was noted before an exception runs too, as it would have in eager mode."""
    if thread.capture is not None or not process.dynamic:
        with converting():
            return run()
    capture = thread.capture = Capture(owner, breaks, inputs)
    outer, thread.convert = thread.convert, convert
    try:
        return run()
    finally:
        thread.capture, thread.convert = None, outer
        capture.split()


def _taken(tree: Any, inputs: list[Tensor]) -> tuple[Any, Any]:
    """An argument, and the same with forms for its tensors, which go into `inputs`.

    As in Paddle, an array of numbers becomes a tensor.
    """
    kind = type(tree)
    if kind is np.ndarray and tree.dtype.kind in "biufc":
        tree = to_tensor(tree)
    if isinstance(tree, Tensor):
        inputs.append(tree)
        return tree, tree._storage.form
    if kind not in (list, tuple, dict) or not tree:
        return tree, tree
    items = list(tree.values()) if kind is dict else tree
    taken, forms = zip(*[_taken(item, inputs) for item in items], strict=True)

    def like_tree(new: Sequence[Any]) -> Any:
        return dict(zip(tree, new, strict=True)) if kind is dict else kind(new)

    # The caller's own list must see what the function does to it.
    return tree if all(map(is_, items, taken)) else like_tree(taken), like_tree(forms)


class StaticFunction:
    """As a method, it gives each object a `StaticFunction` of its own."""

    def __init__(self, function: Any, input_spec: Any, full_graph: bool) -> None:
        functools.update_wrapper(self, function, updated=())
        self.dygraph_function, self._input_spec = function, input_spec
        self._breaks = Breaks(full_graph)
        self._latest: Any = None  # the arguments of the last call, without their tensors

    def __get__(self, instance: Any, owner: type | None = None) -> StaticFunction:
        if instance is None:
            return self
        own = vars(instance).setdefault("_static_functions", {})
        key = id(self)
        # A copy of the object, or a pickled one, has entries that are not its own.
        if key not in own or getattr(own[key].dygraph_function, "__self__", None) is not instance:
            method = MethodType(self.dygraph_function, instance)
            own[key] = StaticFunction(method, self._input_spec, self._breaks.full_graph)
        return own[key]

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        if not _Switch.is_on:
            return self.dygraph_function(*args, **keywords)
        function, inputs = self.dygraph_function, list[Tensor]()
        if thread.capture is None and process.dynamic:
            (args, keywords), self._latest = _taken((args, keywords), inputs)
        owner = getattr(function, "__code__", None), id(getattr(function, "__self__", None))
        return captured(lambda: convert(function)(*args, **keywords), owner, self._breaks, inputs)

    def __deepcopy__(self, memo: dict[int, Any]) -> StaticFunction:
        function = copy.deepcopy(self.dygraph_function, memo)
        return StaticFunction(function, self._input_spec, self._breaks.full_graph)

    def rollback(self) -> Any:
        """Gives the function back, and puts it back in its layer."""
        function = self.dygraph_function
        if isinstance(owner := getattr(function, "__self__", None), Layer):
            vars(owner)[function.__name__] = function
        return function

    @property
    def code(self) -> str:
        """The source, with its control flow rewritten."""
        (node,) = ast.parse(textwrap.dedent(inspect.getsource(self.dygraph_function))).body
        return ast.unparse((rewritten(node) if isinstance(node, ast.FunctionDef) else None) or node)


def checked_spec(input_spec: Any, callee: str) -> Any:
    if not isinstance(input_spec, list | tuple | None):
        text = f"input_spec must be a list or a tuple, but is {type(input_spec).__name__}"
        raise error(TypeError, callee, text)
    if input_spec is None:
        return None
    items = (InputSpec.from_tensor(x) if isinstance(x, Tensor) else x for x in leaves(input_spec))
    return list(rebuilt(input_spec, items))


def to_static(
    function: Any = None,
    input_spec: Any = None,
    build_strategy: Any = None,
    backend: str | None = "CINN",
    *,
    full_graph: bool | None = None,
    property: bool = False,
) -> Any:
    """Compiles a function, or a layer's `forward`, whole. `input_spec` is for `jit.save`.

    With `full_graph`, what cannot be captured is an error, and not a warning.
    """
    if property:
        raise error(NotImplementedError, "to_static", "property=True is not supported")
    input_spec = checked_spec(input_spec, "to_static")

    def decorate(target: Any) -> Any:
        if not callable(target):
            raise error(TypeError, "to_static", f"a {type(target).__name__} cannot be called")
        plain = target.forward if isinstance(target, Layer) else target
        if isinstance(plain, StaticFunction):
            plain = plain.dygraph_function
        compiled = StaticFunction(plain, input_spec, bool(full_graph))
        if not isinstance(target, Layer):
            return compiled
        vars(target)["forward"] = compiled
        return target

    return decorate if function is None else decorate(function)


def not_to_static(func: Any = None) -> Any:
    """Leaves the function's control flow as it is. Its Paddle calls are still compiled."""
    if func is None:
        return not_to_static
    setattr(getattr(func, "__func__", func), LEFT_ALONE, True)
    return func


def ignore_module(modules: Sequence[ModuleType]) -> None:
    """`not_to_static` for every function of these modules."""
    ignored_modules.update(module.__name__ for module in modules)


def enable_to_static(enable_to_static_bool: bool) -> None:
    """While it is off, what `to_static` has wrapped runs eagerly."""
    if not isinstance(enable_to_static_bool, bool):
        kind = type(enable_to_static_bool).__name__
        raise error(TypeError, "enable_to_static", f"expected a bool, but got {kind}")
    _Switch.is_on = enable_to_static_bool


def set_verbosity(level: int = 0, also_to_stdout: bool = False) -> None:
    """It changes nothing: `OARLOCK_DEBUG` sets what is logged."""


def set_code_level(level: int = 100, also_to_stdout: bool = False) -> None:
    """It changes nothing: a wrapped function's `code` has the rewritten source."""
