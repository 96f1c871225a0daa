"""Gives Tensors and Variables their operators, and the functions that are also methods."""

from __future__ import annotations

from collections.abc import Callable
from functools import partialmethod, wraps
from typing import Any

import numpy as np

from oarlock._core import dtypes
from oarlock._core.aliases import aliased
from oarlock._core.operations import operation
from oarlock._core.tensor_base import TensorBase
from oarlock._eager import attributes, exchange  # noqa: F401
from oarlock._ops import (
    activations,
    angles,
    arithmetic,
    complexes,
    contractions,
    converting,
    covariances,
    creation,
    cumulative,
    diagonals,
    divisors,
    factorizing,
    filling,
    floats,
    gathering,
    histograms,
    indexing,
    inplace,
    integrals,
    joining,
    labels,
    lengths,
    logic,
    matrix_functions,
    matrix_norms,
    norms,
    patterns,
    products,
    quantiles,
    rearranging,
    reductions,
    reshaping,
    sampling,
    scattering,
    selecting,
    slicing,
    solving,
    sorting,
    special,
    spectra,
    spectrograms,
    stacking,
    strides,
    unary,
    write_back,  # noqa: F401 (enters its functions in the table)
)
from oarlock._ops.kinds import Tensor, prim
from oarlock._static import views  # noqa: F401
from oarlock._static.control_flow import increment
from oarlock._static.program import Variable
from oarlock.dialects.dtypes import BY_LABEL

# The families whose functions are methods too.
_FAMILIES: list[Any] = [arithmetic, diagonals, indexing, joining, logic, norms, products]
_FAMILIES += [reductions, reshaping, unary]
_FAMILIES += [contractions, cumulative, gathering, quantiles, scattering, slicing, sorting]
_FAMILIES += [angles, selecting]
_FAMILIES += [divisors, floats, integrals, special]
_FAMILIES += [complexes]
_FAMILIES += [covariances, factorizing, matrix_functions, matrix_norms, solving, spectra]
_FAMILIES += [histograms, lengths, patterns, rearranging, stacking, strides]

# Other names for functions, and for their methods.
ALIASES = {
    "clamp": arithmetic.clip, "div": arithmetic.divide, "true_divide": arithmetic.divide,
    "mul": arithmetic.multiply, "sub": arithmetic.subtract, "eq": logic.equal,
    "ne": logic.not_equal, "lt": logic.less_than, "le": logic.less_equal,
    "gt": logic.greater_than, "greater": logic.greater_than, "ge": logic.greater_equal,
    "is_floating_point": aliased()(dtypes.is_floating_point),
    "is_complex": aliased()(dtypes.is_complex), "is_integer": aliased()(dtypes.is_integer),
    "swapdims": reshaping.swapaxes,
}  # fmt: skip

_OPERANDS = (TensorBase, float, int, complex, np.generic)

_REFLECTABLE = {
    "add": arithmetic.add,
    "sub": arithmetic.subtract,
    "mul": arithmetic.multiply,
    "truediv": arithmetic.divide,
    "div": arithmetic.divide,
    "floordiv": arithmetic.floor_divide,
    "mod": arithmetic.remainder,
    "pow": arithmetic.pow,
    "matmul": products.matmul,
    "and": logic.bitwise_and,
    "or": logic.bitwise_or,
    "xor": logic.bitwise_xor,
    "lshift": logic.bitwise_left_shift,
    "rshift": logic.bitwise_right_shift,
}
_COMPARISONS = {
    "eq": logic.equal,
    "ne": logic.not_equal,
    "lt": logic.less_than,
    "le": logic.less_equal,
    "gt": logic.greater_than,
    "ge": logic.greater_equal,
}


def _operator(function: Any, reflected: bool = False) -> Callable[..., Any]:
    call = function._operation.call

    def method(self: Any, other: Any, *settings: Any) -> Any:
        if isinstance(other, _OPERANDS):
            pass
        elif isinstance(other, np.ndarray | list | tuple):
            listed = not isinstance(other, np.ndarray) and (
                self.dtype.is_complex or (self.dtype.is_float and not np.iscomplexobj(other))
            )
            other = creation.to_tensor(other, self.dtype if listed else None)
        elif other is None and function in (logic.equal, logic.not_equal):
            return function is logic.not_equal
        else:
            return NotImplemented
        operands = (other, self) if reflected else (self, other)
        return call(operands + settings, {}, False)

    return method


def _spread(function: Callable[..., Any]) -> Callable[..., Any]:
    """Lets a method take its list as separate integers, as in `x.reshape(2, 3)`."""

    @wraps(function, updated=())
    def method(self: Any, *args: Any, **keywords: Any) -> Any:
        several = args and all(map(creation.is_integer, args))
        return function(self, *([args] if several else args), **keywords)

    return method


@operation(view=True)
def _detach(x: Tensor) -> Tensor:
    return prim.stop_gradient(x)


def _detach_variable(self: Variable) -> Variable:
    """The same value, through which no gradient passes."""
    result = _detach(self)
    result.stop_gradient = True
    return result


_METHODS: dict[str, Any] = {
    **{name: getattr(family, name) for family in _FAMILIES for name in family.__all__},
    **{f"__{name}__": _operator(f) for name, f in (_REFLECTABLE | _COMPARISONS).items()},
    **{f"__r{name}__": _operator(f, reflected=True) for name, f in _REFLECTABLE.items()},
    **{
        name: _spread(getattr(reshaping, name)) for name in ("reshape", "expand", "tile", "permute")
    },
    **ALIASES,
    **{name: partialmethod(converting.to, x) for name, x in (BY_LABEL | dtypes.NICKNAMES).items()},
    "__nonzero__": lambda self: bool(self),
    "__long__": lambda self: int(self),
    "__neg__": unary.neg,
    "__pos__": unary.positive,
    "__abs__": unary.abs,
    "__invert__": logic.bitwise_not,
    "__getitem__": indexing.getitem,
    "__setitem__": inplace.setitem_,
    "to": converting.to,
    "view": converting.view,
    "view_as": converting.view_as,
    "type_as": converting.type_as,
    "new_full": converting.new_full,
    "new_zeros": converting.new_zeros,
    "new_empty": converting.new_zeros,
    "new_ones": converting.new_ones,
    "repeat": _spread(reshaping.tile),
    "stft": spectrograms.stft,
    "istft": spectrograms.istft,
    "element_size": lambda self: self.dtype.itemsize,
    "astype": unary.cast,
    "multinomial": sampling.multinomial,
    "clone": creation.clone,
    "top_p_sampling": sampling.top_p_sampling,
    "shard_index": labels.shard_index,
    "fill_diagonal_tensor": diagonals.fill_diagonal_tensor,
    "increment": increment,
    "set_": strides.set_,
    "resize_": strides.resize_,
    "byte": partialmethod(converting.to, "uint8"),
    "char": partialmethod(converting.to, "int8"),
    "sigmoid": activations.sigmoid,
    "softmax": activations.softmax_by_rank,
    "T": property(lambda self: reshaping.transpose(self, range(self.ndim)[::-1])),
    "mT": property(reshaping.matrix_transpose),
}
_NO_METHODS = """
    shape einsum range logspace tril_indices triu_indices cartesian_prod hstack vstack dstack
    row_stack column_stack
"""
for _name in _NO_METHODS.split():
    del _METHODS[_name]
IN_PLACE = inplace.forms_of(_METHODS) | {name: getattr(filling, name) for name in filling.__all__}
for _name, _method in (_METHODS | IN_PLACE).items():
    setattr(TensorBase, _name, _method)
setattr(Variable, "detach", _detach_variable)  # noqa: B010
