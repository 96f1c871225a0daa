"""What a case is written with. Paddle's Python imports this file too."""

import importlib
import os
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

paddle = importlib.import_module(os.environ.get("COMPARED_LIBRARY", "oarlock"))


class Case(NamedTuple):
    subject: str  # the name in Paddle's API that it is about
    function: Callable
    differs: str | None


_CASES = defaultdict(dict)


def case(subject, differs=None):
    """Enters a function of a seeded NumPy generator among the cases of its file."""

    def enter(function):
        entered = _CASES[function.__module__]
        number = sum(x.subject == subject for x in entered.values())
        entered[f"{subject}-{number}" if number else subject] = Case(subject, function, differs)
        return function

    return enter


def cases_of(stem):
    return _CASES[importlib.import_module(f"against_paddle.{stem}").__name__]


def outcome(case):
    """The case's results as arrays, each by its path among them."""
    np.random.seed(0)
    paddle.seed(0)
    with paddle.utils.unique_name.guard():
        try:
            return dict(_arrays("result", case.function(np.random.default_rng(0))))
        finally:
            paddle.disable_static()


def _leaves(path, value):
    if isinstance(value, Mapping | list | tuple) and len(value):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _leaves(f"{path}.{key}", item)
    else:
        yield path, value


def _arrays(path, results):
    for key, value in _leaves(path, results):
        if isinstance(value, paddle.Tensor):
            value = value.numpy()
        elif value is None or isinstance(value, Mapping):
            value = str(value)
        yield key, np.array(value)


def tensor(array, dtype="float32"):
    """Floats take `dtype` and need a gradient. Integers and truth values stay as they are."""
    array = np.asarray(array)
    if array.dtype.kind != "f":
        return paddle.to_tensor(array)
    return paddle.to_tensor(array.astype(dtype), stop_gradient=False)


def seeded(layer, rng):
    """Sets the layer's weights and buffers. Variances are positive, and products stay near 1."""
    for key, value in sorted(layer.state_dict().items()):
        old = value.numpy()
        if old.dtype.kind == "f":
            new = rng.normal(size=old.shape) * (old.size / max(old.shape, default=1)) ** -0.5
            value.set_value(np.asarray(abs(new) + 0.5 if "variance" in key else new, old.dtype))
    return layer


def gradients(outputs, inputs, rng):
    """Of a random weighted sum of the float tensors in `outputs`. An unused input gets zeros."""
    floats = [
        y
        for _, y in _leaves("", outputs)
        if isinstance(y, paddle.Tensor) and y.numpy().dtype.kind == "f"
    ]
    weights = [
        paddle.to_tensor(np.asarray(rng.normal(size=y.shape), y.numpy().dtype)) for y in floats
    ]
    used = [(y, w) for y, w in zip(floats, weights, strict=True) if not y.stop_gradient]
    found = [None] * len(inputs)
    if used and inputs:
        ys, ws = map(list, zip(*used, strict=True))
        found = paddle.grad(ys, list(inputs), ws, retain_graph=True, allow_unused=True)
    return [
        np.zeros_like(x.numpy()) if g is None else g.numpy()
        for x, g in zip(inputs, found, strict=True)
    ]
