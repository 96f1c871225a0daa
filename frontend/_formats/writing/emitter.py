"""Builds a list of Paddle's ops, with helpers for the commonest ones."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from oarlock._formats.counterparts import BOOLS, NUMBERS
from oarlock._formats.files.pir import ABSENT, YIELD, Attribute, Op, Region, Type, all_ops
from oarlock.dialects.dtypes import BY_STORAGE, DType, decode

ANYWHERE = Attribute("place", (0, 0, ""))
_ON_HOST = Attribute("place", (1, 0, ""))
_UNSHARED = {"assign", "if", "while", "randint", YIELD}
_EXACT_IN_FLOAT64 = 2**53


class Emitted(NamedTuple):
    """A result of an op. `values` are the elements of a small integer tensor, where known."""

    id: int
    dtype: DType
    shape: tuple[int, ...]
    values: tuple[int | None, ...] | None = None

    @property
    def type(self) -> Type:
        return Type(self.dtype, self.shape)


def wide(dtype: DType) -> DType:
    """A type that holds every value of `dtype`, and that Paddle's CPU kernels take."""
    if dtype in NUMBERS or dtype.is_complex:
        return dtype
    return DType.FLOAT32 if dtype.is_float else DType.INT32


def _attribute(value: Any) -> Attribute:
    if isinstance(value, Attribute):
        return value
    return Attribute({bool: "bool", str: "str", DType: "dtype"}.get(type(value), "i32"), value)


class Emitter:
    def __init__(self) -> None:
        self._ops: list[Op] = []
        self._ids, self._arguments = count(ABSENT + 1), count(1)
        # Paddle merges ops that are alike, and then loses all but one of their fetches.
        self._made: dict[str, list[int]] = {}

    def ids(
        self, op: str, operands: Sequence[Any], types: Sequence[Any], /, **attributes: Any
    ) -> list[int]:
        """An operand is `Emitted`, a list of them, an id or None. Integers are written as i32."""
        inputs = list(map(self._id, operands))
        written = {k: _attribute(x) for k, x in attributes.items()}
        key = repr((op, inputs, types, written))
        if key not in self._made or op in _UNSHARED:
            results = {next(self._ids): type for type in types}
            self._ops.append(Op(op, inputs, results, written))
            self._made[key] = list(results)
        return self._made[key]

    def _id(self, operand: Any) -> int:
        if isinstance(operand, list):
            return self.ids("0.combine", operand, [[x.type for x in operand]])[0]
        return operand.id if isinstance(operand, Emitted) else operand or ABSENT

    def emit(self, op: str, operands: Sequence[Any], type: Type, /, **attributes: Any) -> Emitted:
        return Emitted(self.ids(op, operands, [type], **attributes)[0], *type)

    def emit_several(
        self, op: str, operands: Sequence[Any], types: Sequence[Type], /, **attributes: Any
    ) -> list[Emitted]:
        ids = self.ids(op, operands, types, **attributes)
        return [Emitted(id, *type) for id, type in zip(ids, types, strict=True)]

    def with_indices(self, op: str, x: Emitted, /, **attributes: Any) -> list[Emitted]:
        """For an op that gives elements of `x`, and where they were."""
        return self.emit_several(op, [x], [x.type, Type(DType.INT64, x.shape)], **attributes)

    def emit_list(
        self, op: str, operands: Sequence[Any], types: Sequence[Type], /, **attributes: Any
    ) -> list[Emitted]:
        """For an op whose one result is a list."""
        packed = self.ids(op, operands, [list(types)], **attributes)
        return self.emit_several("0.split", packed, types)

    def region(self, types: Sequence[Type], body: Callable[..., Sequence[Emitted]]) -> Region:
        """The ops that `body` emits for arguments of these types, and a yield of its results."""
        outer = self._ops, self._made
        self._ops, self._made = [], dict(self._made)
        arguments = {-next(self._arguments): type for type in types}
        self.ids(YIELD, self.copies(body(*(Emitted(k, *x) for k, x in arguments.items()))), [])
        region, (self._ops, self._made) = Region(arguments, self.finish()), outer
        return region

    def copies(self, values: Sequence[Emitted]) -> list[Emitted]:
        """Paddle's control flow shares the memory of what passes through it, and writes to that."""
        return [self.emit("assign", [x], x.type) for x in values]

    def control(
        self, op: str, operands: Sequence[Emitted], types: Sequence[Type], regions: Sequence[Region]
    ) -> list[Emitted]:
        results = self.emit_several(op, self.copies(operands), types)
        self._ops[-1].regions = regions
        return results

    def finish(self) -> list[Op]:
        """The feeds, the fetches and what those need."""
        needed: set[int] = set()
        kept = []
        for op in reversed(self._ops):
            if op.name in ("data", "fetch", YIELD) or not needed.isdisjoint(op.results):
                needed.update(id for inner in all_ops([op]) for id in inner.operands)
                kept.append(op)
        return kept[::-1]

    def array(self, array: np.ndarray) -> Emitted:
        dtype, numbers = BY_STORAGE[array.dtype], decode(array)
        if dtype.is_complex:
            halves = [self.array(array.real), self.array(array.imag)]
            return self.emit("complex", halves, Type(dtype, array.shape))
        if not (finite := np.isfinite(numbers)).all():
            # Paddle cannot read these in a list of values, so they are quotients by zero.
            parts = np.nan_to_num(numbers, posinf=1, neginf=-1), finite
            operands = [self.array(part.astype(wide(dtype).storage)) for part in parts]
            return self.cast(self.emit("divide", operands, operands[0].type), dtype)
        values = Attribute("f64" if dtype.is_float else "i64", tuple(numbers.ravel().tolist()))
        attributes = {"shape": array.shape, "dtype": wide(dtype), "values": values}
        type = Type(wide(dtype), array.shape)
        return self.cast(self.emit("assign_value", [], type, **attributes, place=ANYWHERE), dtype)

    def number(self, value: Any, dtype: DType, shape: tuple[int, ...] = ()) -> Emitted:
        if dtype.is_complex or (not dtype.is_float and abs(value) > _EXACT_IN_FLOAT64):
            return self.array(np.full(shape, value).astype(dtype.storage))
        return self.emit(
            "full",
            [],
            Type(dtype, shape),
            shape=Attribute("intarray", shape),
            value=Attribute("f64", value),
            dtype=dtype,
            place=ANYWHERE,
        )

    def integers(self, items: Any) -> Emitted:
        """An int64 vector of an integer, a tensor, None or a list of those."""
        found = flat_integers(items)
        if all(isinstance(item, int) for item in found):
            type, value = Type(DType.INT64, (len(found),)), Attribute("i64", tuple(found))
            return self.emit(
                "full_int_array", [], type, value=value, dtype=DType.INT64, place=_ON_HOST
            )
        parts = [self.integers(x) if isinstance(x, int) else self._vector(x) for x in found]
        return self.concat(parts, 0)

    def _vector(self, x: Emitted) -> Emitted:
        x = self.cast(x, DType.INT64)
        return x if len(x.shape) == 1 else self.reshape(x, [math.prod(x.shape)])

    def cast(self, x: Emitted, dtype: DType) -> Emitted:
        return x if x.dtype is dtype else self.emit("cast", [x], Type(dtype, x.shape), dtype=dtype)

    def part(self, name: str, x: Emitted) -> Emitted:
        """The "real" or the "imag" one."""
        return self.emit(name, [x], Type(x.dtype.real_type, x.shape))

    def reshape(self, x: Emitted, shape: Sequence[Any]) -> Emitted:
        """Each size is an integer or a tensor with one element."""
        return self.emit("reshape", [x, self.integers(shape)], Type(x.dtype, _declared(shape)))

    def expand(self, x: Emitted, shape: Sequence[Any]) -> Emitted:
        return self.emit("expand", [x, self.integers(shape)], Type(x.dtype, _declared(shape)))

    def concat(self, parts: list[Emitted], axis: int) -> Emitted:
        if len(parts) == 1:
            return parts[0]
        lengths, shape = [part.shape[axis] for part in parts], list(parts[0].shape)
        shape[axis] = -1 if -1 in lengths else sum(lengths)
        position = self.number(axis, DType.INT32, (1,))
        return self.emit("concat", [parts, position], Type(parts[0].dtype, tuple(shape)))

    def slice(self, x: Emitted, axis: int, start: Any, end: Any, step: int, length: int) -> Emitted:
        type = Type(x.dtype, (*x.shape[:axis], length, *x.shape[axis + 1 :]))
        operands = [x, self.integers(start), self.integers(end)]
        if step != 1:
            return self.emit("strided_slice", [*operands, self.integers(step)], type, axes=(axis,))
        lists = {"axes": (axis,), "infer_flags": (-1 if length == -1 else 1,), "decrease_axis": ()}
        return self.emit(
            "slice", operands, type, **{name: Attribute("i64", x) for name, x in lists.items()}
        )

    def shape(self, x: Emitted) -> Emitted:
        x = x if x.dtype in BOOLS else self.cast(x, wide(x.dtype))
        return self.emit("shape64", [x], Type(DType.INT64, (len(x.shape),)))

    def element(self, x: Emitted, position: int) -> Emitted:
        """One element of an integer tensor, as a vector."""
        return self.slice(self._vector(x), 0, position, position + 1, 1, 1)

    def checked(self, x: Emitted, ok: Emitted, error: str, message: str) -> Emitted:
        """`x`, with the run failing unless all of `ok` is true.

        Paddle drops what no fetch depends on, so `x` is multiplied by a 1 that is picked at an
        index which a failure puts out of range. Our reader raises `error` with the `message`.
        """
        every = Attribute("i64", ())
        fine = self.emit("all", [ok], Type(DType.BOOL, ()), axis=every, keepdim=False)
        index = self.reshape(
            self.cast(self.emit("logical_not", [fine], fine.type), DType.INT64), [1]
        )
        one = self.number(1, wide(x.dtype).real_type, (1,))
        one = self.emit(
            "index_select", [one, index], one.type, axis=0, error=error, message=message
        )
        operands = [self.cast(factor, wide(x.dtype)) for factor in (x, self.reshape(one, []))]
        return self.cast(self.emit("multiply", operands, operands[0].type), x.dtype)


def flat_integers(items: Any) -> list[Any]:
    """Integers where they are known, and otherwise the tensors that hold them."""
    if isinstance(items, Emitted):
        return [items] if items.values is None or None in items.values else list(items.values)
    if isinstance(items, list | tuple):
        return [x for item in items for x in flat_integers(item)]
    return [] if items is None else [int(items)]


def _declared(shape: Sequence[Any]) -> tuple[int, ...]:
    return tuple(size if isinstance(size, int) else -1 for size in shape)
