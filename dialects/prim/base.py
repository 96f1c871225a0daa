"""What a primitive is, and `Value`, in which rules and Paddle functions are written."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeVar

from xdsl.ir import OpResult, SSAValue
from xdsl.irdl import traits_def
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from oarlock.dialects.builder import insert
from oarlock.dialects.dtypes import DType
from oarlock.dialects.errors import RuleError
from oarlock.dialects.sizes import Dim, Shape
from oarlock.dialects.syntax import PlainOp, Spec, TensorType, spec_of


class Primitive(PlainOp):
    """An op with one result, which carries every rule about itself.

    Each rule takes the operands, then the op's settings as keywords. The type rule is also the
    verifier, so IRDL would have nothing to add.
    """

    traits = traits_def(Pure())

    # The type rule: from the operands' `Spec`s to the result's. It raises `RuleError`.
    infer: ClassVar[Callable[..., Spec]]
    # The meaning, on NumPy arrays.
    reference: ClassVar[Callable[..., Any]]
    # `vjp(g, y, *operands)`: each operand's gradient or None, given the result and its gradient.
    # Where the result is complex, it and the operands come conjugated.
    vjp: ClassVar[Callable[..., Sequence[Value | None]] | None] = None

    @property
    def result(self) -> OpResult:
        return self.results[0]

    @classmethod
    def of(cls, *operands: Value, **settings: Any) -> Value:
        spec = cls.infer(*(operand.spec for operand in operands), **settings)
        op = cls.make([operand.ssa for operand in operands], [TensorType(spec)], **settings)
        return Value(insert(op).result)

    def verify_(self) -> None:
        types = (*self.operand_types, *self.result_types)
        if len(self.results) != 1 or not all(isinstance(type, TensorType) for type in types):
            raise VerifyException(f"{self.name} takes tensors and gives one")
        try:
            expected = type(self).infer(*map(spec_of, self.operands), **self.settings)
        except (RuleError, TypeError) as error:
            raise VerifyException(f"{self.name}: {error}") from error
        if expected != spec_of(self.result):
            raise VerifyException(f"{self.name} gives {expected}, not {spec_of(self.result)}")


PRIMITIVES: dict[str, type[Primitive]] = {}
PrimitiveT = TypeVar("PrimitiveT", bound=Primitive)


def primitive(cls: type[PrimitiveT]) -> type[PrimitiveT]:
    PRIMITIVES[cls.name.removeprefix("prim.")] = cls
    return cls


def rule(condition: object, complaint: str) -> None:
    if not condition:
        raise RuleError(complaint)


def _operator(name: str, swap: bool = False) -> Callable[[Value, Any], Value]:
    def method(self: Value, other: Any) -> Value:
        operands = (self.like(other), self) if swap else (self, self.like(other))
        return PRIMITIVES[name].of(*operands)

    return method


class Value:
    """A tensor in the IR that is being built. Its operators are primitives, and never promote."""

    __slots__ = ("ssa", "spec")
    __array_ufunc__ = None

    def __init__(self, ssa: SSAValue) -> None:
        self.ssa, self.spec = ssa, spec_of(ssa)

    @property
    def dtype(self) -> DType:
        return self.spec.dtype

    @property
    def shape(self) -> Shape:
        return self.spec.shape

    @property
    def ndim(self) -> int:
        return len(self.spec.shape)

    @property
    def numel(self) -> Dim:
        return self.spec.numel

    def __bool__(self) -> bool:
        raise RuleError("a Tensor came where a Python value is needed")

    def like(self, other: Any) -> Value:
        """A number or a size as a tensor of this type. A tensor stays what it is."""
        if isinstance(other, Value):
            return other
        return PRIMITIVES["full"].of(shape=self.shape, value=other, dtype=self.dtype)

    __add__, __radd__ = _operator("add"), _operator("add", swap=True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", swap=True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", swap=True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", swap=True)
    __floordiv__, __mod__, __pow__ = _operator("floordiv"), _operator("rem"), _operator("pow")
    __and__, __or__, __xor__ = _operator("and"), _operator("or"), _operator("xor")
    __lshift__, __rshift__ = _operator("shl"), _operator("shr")
    __lt__, __gt__ = _operator("lt"), _operator("lt", swap=True)
    __le__, __ge__ = _operator("le"), _operator("le", swap=True)
    eq, ne = _operator("eq"), _operator("ne")
    maximum, minimum = _operator("max"), _operator("min")

    def __neg__(self) -> Value:
        return PRIMITIVES["neg"].of(self)

    def __abs__(self) -> Value:
        return PRIMITIVES["abs"].of(self)

    def __invert__(self) -> Value:
        return self ^ {"b": True, "u": 255, "i": -1}.get(self.dtype.kind, 0)

    def cast(self, dtype: DType) -> Value:
        return self if dtype is self.dtype else PRIMITIVES["cast"].of(self, dtype=dtype)

    def real(self) -> Value:
        return PRIMITIVES["real"].of(self) if self.dtype.is_complex else self

    def imag(self) -> Value:
        return PRIMITIVES["imag"].of(self) if self.dtype.is_complex else self.like(0)

    def conj(self) -> Value:
        return PRIMITIVES["conj"].of(self) if self.dtype.is_complex else self

    def reshape(self, shape: Sequence[Dim]) -> Value:
        shape = tuple(shape)
        return self if shape == self.shape else PRIMITIVES["reshape"].of(self, shape=shape)

    def transpose(self, order: Sequence[int]) -> Value:
        return PRIMITIVES["transpose"].of(self, order=tuple(order))

    def broadcast(self, shape: Sequence[Dim]) -> Value:
        """Stretches sizes of 1, after adding the leading axes that are missing."""
        shape = tuple(shape)
        aligned = self.reshape((1,) * (len(shape) - self.ndim) + self.shape)
        if aligned.shape == shape:
            return aligned
        return PRIMITIVES["broadcast"].of(aligned, shape=shape)

    def reduce(self, combine: str, axes: Sequence[int]) -> Value:
        """Reduces by "sum", "prod", "max" or "min", and keeps the axes with size 1."""
        return PRIMITIVES[f"reduce_{combine}"].of(self, axes=tuple(sorted(axes)))

    def sum(self, axes: Sequence[int]) -> Value:
        return self.reduce("sum", axes)


class Number(Value):
    """A Python number that reaches the code at run time, as a 0-d tensor of the widest type."""

    __slots__ = ()


def where(condition: Value, a: Any, b: Any) -> Value:
    """Either choice may be a number, which takes the other's type."""
    model = a if isinstance(a, Value) else b
    return PRIMITIVES["select"].of(condition, model.like(a), model.like(b))
