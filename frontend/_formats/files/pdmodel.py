"""The `.pdmodel` file of a model from Paddle 1 or 2: blocks of ops over named variables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from oarlock._formats.files.params import DTYPES
from oarlock._formats.files.pir import ArrayType, Type

_DENSE, _ARRAY = 7, 13
_DEEPEST = 64  # blocks within blocks
# The field that holds an attribute's value, by its tag.
_FIELDS = (
    "int", "float", "string", "ints", "floats", "strings", "bool", "bools", "block", "long",
    "blocks", "longs", "doubles", "variable", "variables", "double", "scalar", "scalars",
)  # fmt: skip
_SCALAR_FIELDS = {1: "bool", 2: "long", 3: "double"}


class Reference(NamedTuple):
    """An attribute whose value is in a variable, or in a list of them."""

    names: Sequence[str]
    is_list: bool


@dataclass
class Op:
    """`inputs` and `outputs` give the variables in each slot that has any."""

    name: str
    position: int
    inputs: dict[str, Sequence[str]]
    outputs: dict[str, Sequence[str]]
    attributes: dict[str, Any]
    block: Block | None = None  # of a branch or a loop

    def reads(self) -> Iterator[str]:
        references = (x.names for x in self.attributes.values() if isinstance(x, Reference))
        return (name for names in (*self.inputs.values(), *references) for name in names)


@dataclass
class Block:
    """`types` has the variables that it declares. `stored` tells which of those are frozen."""

    ops: Sequence[Op]
    types: dict[str, Type | ArrayType] = field(default_factory=dict)
    stored: dict[str, bool] = field(default_factory=dict)

    def walk(self) -> Iterator[Block]:
        """Itself, and the blocks inside it."""
        yield self
        for op in self.ops:
            yield from op.block.walk() if op.block else ()


def _scalar(message: Any) -> Any:
    return getattr(message, _SCALAR_FIELDS[message.tag]) if message.tag in _SCALAR_FIELDS else None


def _value(attribute: Any) -> Any:
    if not 0 <= attribute.tag < len(_FIELDS):
        return None
    value = getattr(attribute, kind := _FIELDS[attribute.tag])
    if kind.startswith("variable"):
        return Reference(list(value), True) if kind == "variables" else Reference([value], False)
    if kind.startswith("scalar"):
        return tuple(map(_scalar, value)) if kind == "scalars" else _scalar(value)
    return tuple(value) if kind.endswith("s") else value


def _type(type: Any) -> Type | ArrayType | None:
    tensor = (type.array if type.kind == _ARRAY else type.dense).tensor
    if type.kind not in (_DENSE, _ARRAY) or tensor.element not in DTYPES:
        return None
    dtype, shape = DTYPES[tensor.element], tuple(max(size, -1) for size in tensor.sizes)
    return ArrayType(dtype) if type.kind == _ARRAY else Type(dtype, shape)


def _slots(slots: Any) -> dict[str, Sequence[str]]:
    return {slot.name: list(slot.variables) for slot in slots if slot.variables}


def _block(unused: dict[int, Any], index: Any, depth: int) -> Block:
    if index not in unused:
        raise ValueError(f"it is cut short or damaged: block {index} is missing, or is used twice")
    if depth > _DEEPEST:
        raise ValueError(f"its branches and loops are nested more than {_DEEPEST} deep")
    message, ops = unused.pop(index), []
    for position, op in enumerate(message.ops):
        # Those named `op_...` are notes, such as the traceback of the line that made the op.
        at = {x.name: _value(x) for x in op.attributes if x.name[:3] != "op_"}
        inner = _block(unused, at["sub_block"], depth + 1) if "sub_block" in at else None
        ops.append(Op(str(op.name), position, _slots(op.inputs), _slots(op.outputs), at, inner))
    block = Block(ops)
    for variable in message.variables:
        if not isinstance(variable.name, str):
            raise ValueError(f"it is damaged: the name {variable.name!r} is not text")
        if (type := _type(variable.type)) is not None:
            block.types[variable.name] = type
        if variable.persistable and variable.type.kind == _DENSE:
            if type is None:
                raise NotImplementedError(f"the dtype of {variable.name!r} is not supported")
            block.stored[variable.name] = variable.stop_gradient
    return block


def from_bytes(data: bytes) -> Block:
    from oarlock._formats.files.messages import parsed  # protobuf is slow to import

    blocks = parsed(data).blocks
    if not blocks:
        raise ValueError("it is not a Paddle program" if data else "it is empty")
    return _block(dict(enumerate(blocks)), 0, 0)
