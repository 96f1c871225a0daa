"""Paddle's functions for branches and loops. In dygraph they are Python's own `if` and `while`."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from oarlock._core.lines import error
from oarlock._core.shortcuts import NUMBERS
from oarlock._core.state import process, rewritten
from oarlock._core.tensor_base import TensorBase
from oarlock._core.trees import leaves, rebuilt
from oarlock._static import regions
from oarlock._static.graph import Node
from oarlock._static.program import Variable, constant
from oarlock.dialects.dtypes import DType, encode

Branch = Callable[[], Any]


def _require_callable(function: Any, callee: str, name: str) -> None:
    if not callable(function):
        raise error(TypeError, callee, f"{name} must be callable, but is {type(function).__name__}")


def _flag(value: Any, callee: str) -> Any:
    if not isinstance(value, TensorBase) or not (process.dynamic or value.dtype is DType.BOOL):
        got = value.dtype.label if isinstance(value, TensorBase) else type(value).__name__
        raise error(TypeError, callee, f"the condition must be a bool Tensor, but is {got}")
    if not set(value.shape) <= {1, -1}:
        text = f"the condition must have one element, but has the shape {list(value.shape)}"
        raise error(TypeError, callee, text)
    return value


def _number(value: Any, dtype: DType | None = None) -> Variable:
    return constant(np.array(value) if dtype is None else np.array(encode(value, dtype)))


def cond(
    pred: Any,
    true_fn: Branch | None = None,
    false_fn: Branch | None = None,
    name: str | None = None,
    return_names: Any = None,
) -> Any:
    """What `true_fn()` returns if `pred` is true, and else what `false_fn()` does.

    Only that one runs. The two must return the same structure, dtypes and ranks.
    """
    functions = [(lambda: None) if x is None else x for x in (true_fn, false_fn)]
    for function, label in zip(functions, ("true_fn", "false_fn"), strict=True):
        _require_callable(function, "cond", label)
    if process.dynamic:
        return functions[0]() if _flag(pred, "cond") else functions[1]()
    return _recorded_branch(_flag(pred, "cond"), functions)


def _recorded_branch(flag: Variable, functions: Sequence[Branch]) -> Any:
    model: Any = None  # what the first function returns
    pairs: list[tuple[Any, Any]] = []  # of leaves: two nodes, or twice the same plain value

    def paired(first: Any, second: Any) -> list[list[Node]]:
        nonlocal model, pairs
        try:
            model, pairs = first, list(map(_as_nodes, leaves(first), leaves(second, first)))
        except ValueError as misfit:
            raise error(ValueError, "cond", f"the branches return {misfit}") from None
        return [[pair[side] for pair in pairs if isinstance(pair[0], Node)] for side in (0, 1)]

    results = iter(regions.branch(flag, functions, paired))
    return rebuilt(model, (next(results) if isinstance(x, Node) else x for x, _ in pairs))


def _as_nodes(a: Any, b: Any) -> tuple[Any, Any]:
    """A number takes the dtype of the other branch's tensor. Anything else must be the same."""
    if not all(isinstance(x, (Node, np.number, *NUMBERS)) for x in (a, b)):
        if type(a) is not type(b) or not (a is b or isinstance(a, str) and a == b):
            names = ("a Variable" if isinstance(x, Node) else repr(x) for x in (a, b))
            raise ValueError(" and ".join(names))
        return a, b
    dtype = next((x.dtype for x in (a, b) if isinstance(x, Node)), None)
    a, b = (a, b) if dtype else np.array([a, b])
    return tuple(x if isinstance(x, Node) else _number(x, dtype)._node for x in (a, b))  # type: ignore[return-value]


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Sequence[Any],
    is_test: bool = False,
    name: str | None = None,
) -> Any:
    """Replaces `loop_vars` by `body(*loop_vars)` while `cond(*loop_vars)`, and returns the last.

    They keep their dtypes and ranks, but their sizes may change.
    """
    _require_callable(cond, "while_loop", "cond")
    _require_callable(body, "while_loop", "body")
    if not isinstance(loop_vars, list | tuple):
        text = f"loop_vars must be a list or a tuple, but is {type(loop_vars).__name__}"
        raise error(TypeError, "while_loop", text)
    if not loop_vars:
        raise error(ValueError, "while_loop", "loop_vars cannot be empty")
    model = list(loop_vars)

    def test(values: Sequence[Any]) -> Any:
        return _flag(cond(*rebuilt(model, iter(values))), "while_loop")

    def step(values: Sequence[Any]) -> list[Any]:
        found = body(*rebuilt(model, iter(values)))
        try:
            return leaves(found if isinstance(found, list | tuple) else [found], model)
        except ValueError as misfit:
            raise error(ValueError, "while_loop", f"the body takes and returns {misfit}") from None

    values = leaves(model)
    if process.dynamic:
        while test(values):
            values = step(values)
        return rebuilt(model, iter(values))
    return rebuilt(model, iter(_recorded_loop(test, step, values)))


def _recorded_loop(
    test: Callable[[Sequence[Any]], Any],
    step: Callable[[Sequence[Any]], list[Any]],
    given: list[Any],
) -> list[Any]:
    first = [
        _number(x, process.default_dtype if isinstance(x, float) else None)
        if isinstance(x, NUMBERS)
        else x
        for x in given
    ]
    carried = [k for k, x in enumerate(first) if isinstance(x, Variable)]
    in_place: list[int] = []

    def filled(carries: Sequence[Variable]) -> list[Any]:
        own = dict(zip(carried, carries, strict=True))
        return [own.get(k, x) for k, x in enumerate(first)]

    def turn(carries: list[Variable]) -> tuple[Variable, list[Variable]]:
        taken = filled(carries)
        found = step(taken)
        if changed := [x for k, x in enumerate(found) if k not in carried and x is not first[k]]:
            text = f"only Variables and numbers can change, but the body returns {changed[0]!r}"
            raise error(TypeError, "while_loop", text)
        in_place[:] = [k for k in carried if found[k] is taken[k] and taken[k]._node.earlier]
        following = [
            _number(found[k], first[k].dtype) if isinstance(found[k], NUMBERS) else found[k]
            for k in carried
        ]
        return test(filled(following)), following

    last = filled(regions.loop(test(first), turn, [first[k] for k in carried]))
    for k in in_place:  # as `increment` leaves a counter in dygraph
        first[k]._overwrite(last[k])
    return last


def case(
    pred_fn_pairs: Sequence[tuple[Any, Branch]],
    default: Branch | None = None,
    name: str | None = None,
) -> Any:
    """Calls the function of the first true condition; or else `default`, or the last function."""
    is_listed = isinstance(pred_fn_pairs, list | tuple) and pred_fn_pairs
    if not is_listed or not all(isinstance(x, tuple) and len(x) == 2 for x in pred_fn_pairs):
        raise error(TypeError, "case", "takes a list of tuples of a condition and a function")
    flags = [_flag(pred, "case") for pred, _ in pred_fn_pairs]
    functions = [function for _, function in pred_fn_pairs] + [default] * (default is not None)
    for function in functions:
        _require_callable(function, "case", "each branch")
    return _first_true(flags, functions)


def _first_true(flags: Sequence[Any], functions: Sequence[Any]) -> Any:
    """The last function needs no flag. Halving them keeps many cases from nesting deeply."""
    if not (half := len(functions) // 2):
        return rewritten(functions[0])()
    return rewritten(cond)(
        reduce(operator.or_, flags[:half]),
        lambda: _first_true(flags[:half], functions[:half]),
        lambda: _first_true(flags[half:], functions[half:]),
    )


def switch_case(
    branch_index: Any, branch_fns: Any, default: Branch | None = None, name: str | None = None
) -> Any:
    """Calls the function with that key; or else `default`, or the one with the greatest key.

    `branch_fns` is a dict, a list of tuples of a key and a function, or a list of functions.
    """
    if not isinstance(branch_index, TensorBase) or branch_index.dtype.kind not in "iu":
        raise error(TypeError, "switch_case", "branch_index must be a Tensor of integers")
    if not isinstance(branch_fns, dict | list | tuple) or not branch_fns:
        raise error(TypeError, "switch_case", "branch_fns must be a dict or a list of branches")
    pairs = list(branch_fns.items() if isinstance(branch_fns, dict) else branch_fns)
    pairs = list(enumerate(pairs)) if all(map(callable, pairs)) else pairs
    if not all(isinstance(x, tuple) and len(x) == 2 and isinstance(x[0], int) for x in pairs):
        raise error(TypeError, "switch_case", "each branch must pair an int with a function")
    keys = [key for key, _ in pairs]
    if twice := [key for key in keys if keys.count(key) > 1]:
        raise error(ValueError, "switch_case", f"the key {twice[0]} is given twice")
    index = branch_index.astype("int64")
    return case([(index == key, dict(pairs)[key]) for key in sorted(keys)], default)


def increment(x: Any, value: float = 1.0, name: str | None = None) -> Any:
    """Adds to a tensor of one element in place, as a loop's counter needs."""
    if not isinstance(x, TensorBase) or not set(x.shape) <= {1, -1}:
        raise error(ValueError, "increment", "x must be a Tensor with one element")
    x._overwrite(x + (value if x.dtype.is_float else int(value)))
    return x
