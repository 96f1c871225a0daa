"""What rewritten code calls in the place of some of Python's and Paddle's functions."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from types import CellType
from typing import Any

from oarlock._core.state import process, thread
from oarlock._core.trees import leaves, rebuilt
from oarlock._eager.tensor import Tensor
from oarlock._jit import effects, lists, statements
from oarlock._jit.merging import Variables, number_kind
from oarlock._jit.numbers import Numeric, converted, numeric
from oarlock._ops import arrays
from oarlock._static import control_flow
from oarlock._static.program import Variable


def _number(kind: type, *args: Any, **keywords: Any) -> Any:
    """As in Paddle, it gives a tensor where there has to be one graph."""
    if len(args) == 1 and statements.is_open(x := args[0]):
        if not process.dynamic or effects.depth() or thread.capture.breaks.full_graph:
            return converted(x, kind)
        thread.capture.breaks.report(f"{kind.__name__}() needs the elements of a tensor")
    return kind(*args, **keywords)


def _extreme(function: Any, *args: Any, **keywords: Any) -> Any:
    """`min` or `max`."""
    if keywords or len(args) < 2 or not any(map(statements.is_open, args)):
        return function(*args, **keywords)

    def either(a: Any, b: Any) -> Any:
        if {number_kind(a), number_kind(b)} == {int, float}:
            a, b = converted(a, float), converted(b, float)
        return statements.choose(b > a if function is max else b < a, lambda: b, lambda: a)

    return reduce(either, args)


def _math(function: Any, *args: Any) -> Any:
    """Of a size or a count."""
    if len(args) != 1 or not isinstance(args[0], Numeric) or not statements.is_open(args[0]):
        return function(*args)
    result = numeric(getattr(converted(args[0], float), function.__name__)())
    return converted(result, int) if function in (math.ceil, math.floor) else result


def _is_instance(x: Any, kinds: Any) -> bool:
    """While a layer is saved, its Variables have to take the paths that its Tensors took."""
    if isinstance(x, Numeric) and (kind := number_kind(x)):
        return isinstance(kind(), kinds)
    stands_in = thread.adopt is not None and isinstance(x, Variable) and issubclass(Tensor, kinds)
    return stands_in or isinstance(x, kinds)


def _length(x: Any) -> Any:
    return statements.shape(x)[0] if statements.is_open(x) and x.ndim else len(x)


def _cond(pred: Any, true_fn: Any = None, false_fn: Any = None, *args: Any, **keywords: Any) -> Any:
    functions: list[Any] = [x if x is None else thread.convert(x) for x in (true_fn, false_fn)]
    if process.dynamic and statements.is_open(pred) and all(map(callable, functions)):
        return statements.choose(pred, *functions)
    return control_flow.cond(pred, *functions, *args, **keywords)


def looped(test: Callable[..., Any], body: Callable[..., Any], first: Sequence[Any]) -> list[Any]:
    cell = CellType(list(first))

    def turn() -> None:
        found = body(*cell.cell_contents)
        found = found if isinstance(found, list | tuple) else [found]
        cell.cell_contents = rebuilt(list(first), iter(leaves(found, first)))

    variables = Variables({"loop_vars": cell}, ["loop_vars"])
    statements.repeat(lambda: test(*cell.cell_contents), turn, lambda: variables)
    return cell.cell_contents


def _while_loop(cond: Any, body: Any, loop_vars: Any, *args: Any, **keywords: Any) -> Any:
    cond, body = thread.convert(cond), thread.convert(body)
    is_valid = (
        callable(cond) and callable(body) and isinstance(loop_vars, list | tuple) and loop_vars
    )
    if process.dynamic and is_valid:
        return looped(cond, body, loop_vars)
    return control_flow.while_loop(cond, body, loop_vars, *args, **keywords)


REPLACED: dict[int, Any] = {id(kind): partial(_number, kind) for kind in (bool, int, float)}
REPLACED |= {id(function): partial(_extreme, function) for function in (min, max)}
_MATH = math.ceil, math.floor, math.sqrt, math.exp, math.log, math.log2
REPLACED |= {id(function): partial(_math, function) for function in _MATH}
REPLACED |= {id(isinstance): _is_instance, id(len): _length, id(control_flow.cond): _cond}
REPLACED |= {id(control_flow.while_loop): _while_loop}
REPLACED |= {id(arrays.stack): lists.stack, id(arrays.concat): lists.concat}
