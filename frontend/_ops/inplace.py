"""Functions that write to their first argument."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from oarlock._core.aliases import resolve_aliases
from oarlock._core.lines import error
from oarlock._core.operations import HOOKS, operation
from oarlock._core.state import casting, process, thread
from oarlock._core.tensor_base import TensorBase
from oarlock._core.views import RESHAPES
from oarlock._eager import tensor as eager
from oarlock._ops import indexing
from oarlock._ops.kinds import Scalar, Tensor, prim
from oarlock._ops.promotion import as_tensor
from oarlock._ops.shapes import conformed, stretched
from oarlock.dialects import guards

# The functions that have an in-place form in Paddle, whether or not Oarlock has them.
NAMES = """
    abs acos acosh add addmm asin asinh atan atanh baddbmm bitwise_and bitwise_invert
    bitwise_left_shift bitwise_not bitwise_or bitwise_right_shift bitwise_xor cast ceil clamp clip
    copysign cos cosh cumprod cumsum digamma div divide equal erf erfinv exp expm1 flatten floor
    floor_divide floor_mod frac gcd greater_equal greater_than hypot i0 index_add index_fill
    index_put lcm ldexp lerp less less_equal less_than lgamma log log10 log1p log2 logical_and
    logical_not logical_or logical_xor logit masked_fill masked_scatter mod mul multiply nan_to_num
    neg not_equal pow put_along_axis reciprocal remainder reshape round rsqrt scale scatter
    scatter_add sigmoid sin sinc sinh sqrt square squeeze sub subtract t tan tanh transpose tril
    triu trunc unsqueeze gammainc gammaincc gammaln multigammaln polygamma renorm
    fill_diagonal_tensor
""".split()  # noqa: SIM905
_VIEWS = {*RESHAPES, "t", "transpose"}
_FLATTENING = {"cumsum", "cumprod"}  # without an axis
_WORTH_A_WINDOW = 4096  # elements


@operation(returns=tuple, writes=("total",))
def _accumulate(total: Tensor, part: Tensor) -> tuple[Tensor]:
    return (total + conformed(part, total.shape, "the shapes differ"),)


@operation()
def _copied(x: Tensor, source: Tensor) -> Tensor:
    if source.dtype is not x.dtype:
        raise TypeError("the dtypes differ; cast the source")
    return stretched(source, x.shape)


@operation()
def _fill_diagonal(x: Tensor, value: Scalar, offset: int = 0, wrap: bool = False) -> Tensor:
    if x.ndim < 2:
        raise ValueError("takes at least two axes")
    row, width = prim.iota(x.shape, 0), x.shape[-1]
    if x.ndim == 2:
        row = row % (width + 1) if wrap else row
        chosen = (row + offset).eq(prim.iota(x.shape, 1)) & (row < width)
        return prim.where(chosen, as_tensor(value, x.dtype), x)
    for size in x.shape:
        guards.require_equal(size, width, "with more than two axes, all sizes must be equal")
    chosen = (row + offset).eq(prim.iota(x.shape, x.ndim - 1))
    for axis in range(1, x.ndim - 1):
        chosen = chosen & row.eq(prim.iota(x.shape, axis))
    return prim.where(chosen, as_tensor(value, x.dtype), x)


def writable(x: Any, callee: str) -> Any:
    if not isinstance(x, TensorBase):
        raise error(ValueError, callee, f"expected a Tensor, but got {type(x).__name__}")
    if isinstance(x, eager.Tensor) and thread.grad_enabled and not x.stop_gradient and x.is_leaf:
        text = "a leaf with stop_gradient=False cannot be written inplace, except under no_grad"
        raise error(ValueError, callee, text)
    return x


def _wants_gradient(value: Any) -> bool:
    return isinstance(value, eager.Tensor) and not value.stop_gradient


def in_place(function: Callable[..., Any], name: str, at: int = 0) -> Callable[..., Any]:
    """The form of `function` that writes its result to the argument at that position."""
    signature = inspect.signature(function)
    named = [key for key, x in signature.parameters.items() if x.kind == x.POSITIONAL_OR_KEYWORD]
    leading = named[: at + 1] or ["x"]  # a function with several forms of call names nothing
    aliases = getattr(function, "_aliases", {"input": "x"} if leading == ["x"] else {})

    def writer(*args: Any, **keywords: Any) -> Any:
        if len(args) <= at:
            resolve_aliases(name, keywords, aliases)
            args = (*args, *(keywords.pop(key, None) for key in leading[len(args) :]))
        x = writable(args[at], name)
        if name[:-1] in _VIEWS:
            with casting(None):
                x._become_view(function(*args, **keywords))
            return x
        if thread.grad_enabled and any(map(_wants_gradient, (*args, *keywords.values()))):
            old = x.clone()  # which the gradient may read
            args = tuple(old if item is x else item for item in args)
            keywords = {key: old if item is x else item for key, item in keywords.items()}
        with casting(None):
            result = function(*args, **keywords)
        if name[:-1] in _FLATTENING and result.ndim != x.ndim:
            x._become_view(x.flatten())
        before, after = _declared(x), _declared(result)
        pairs = zip(before, after, strict=False)
        if len(before) != len(after) or any(a != b and -1 not in (a, b) for a, b in pairs):
            text = f"a result of shape {after} cannot be written to a tensor of shape {before}"
            raise error(ValueError, name, text)
        x._overwrite(result)
        return x

    writer.__name__ = writer.__qualname__ = name
    writer.__doc__ = f"`{name[:-1]}`, in place."
    writer.__dict__.update(__signature__=signature, _aliases=aliases)
    return writer


def _declared(x: Any) -> list[int]:
    return list(x._storage.form.shape) if isinstance(x, eager.Tensor) else x.shape


def copy_(x: Any, src: Any, blocking: bool = True) -> Any:
    """Takes the elements of `src`, broadcast to its shape. No gradient passes, as in Paddle."""
    value = _copied(x.detach(), src.detach() if isinstance(src, TensorBase) else src)
    if isinstance(x, eager.Tensor):
        x._store(value)
    else:
        x.detach()._overwrite(value)
    return x


def _is_basic(index: Any) -> bool:
    items = index if isinstance(index, tuple) else (index,)
    return all(x is None or x is ... or type(x) in (int, slice) for x in items)


def setitem_(x: Any, index: Any, value: Any) -> None:
    """`x[index] = value`. A dense part of a large tensor is written without reading the rest."""
    writable(x, "setitem")
    if process.dynamic and thread.capture is None and _is_basic(index):
        taped = thread.grad_enabled and (_wants_gradient(x) or _wants_gradient(value))
        if not taped and x.size > _WORTH_A_WINDOW and (part := x[index]).is_contiguous():
            x, index = part, ...
    x._overwrite(indexing.setitem(x, index, value))


def forms_of(functions: Mapping[str, Any]) -> dict[str, Any]:
    """The functions that write what they compute, given the pure ones."""
    pure = {name: functions[name] for name in NAMES if name in functions}
    pure["fill_diagonal"] = _fill_diagonal
    return {
        **{f"{name}_": in_place(function, f"{name}_") for name, function in pure.items()},
        "copy_": copy_,
        "where_": in_place(functions["where"], "where_", at=1),
    }


HOOKS["accumulate"] = _accumulate
