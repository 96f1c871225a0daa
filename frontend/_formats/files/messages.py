"""The protobuf messages of a `.pdmodel` file, described here so that no `protoc` is needed.

Only the fields that Oarlock reads are listed. An enumeration is read as the integer that it is.
"""

from __future__ import annotations

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

# Each field's number and type. A type in a list is repeated.
_MESSAGES: dict[str, dict[str, tuple[int, Any]]] = {
    "Program": {"blocks": (1, ["Block"])},
    "Block": {"variables": (3, ["Variable"]), "ops": (4, ["Op"])},
    "Variable": {
        "name": (1, "string"),
        "type": (2, "Type"),
        "persistable": (3, "bool"),
        "stop_gradient": (6, "bool"),
    },
    "Type": {"kind": (1, "int32"), "dense": (3, "Holder"), "array": (4, "Holder")},
    "Holder": {"tensor": (1, "Tensor")},
    "Tensor": {"element": (1, "int32"), "sizes": (2, ["int64"])},
    "Op": {
        "inputs": (1, ["Slot"]),
        "outputs": (2, ["Slot"]),
        "name": (3, "string"),
        "attributes": (4, ["Attribute"]),
    },
    "Slot": {"name": (1, "string"), "variables": (2, ["string"])},
    "Attribute": {
        "name": (1, "string"),
        "tag": (2, "int32"),
        "int": (3, "int32"),
        "float": (4, "float"),
        "string": (5, "string"),
        "ints": (6, ["int32"]),
        "floats": (7, ["float"]),
        "strings": (8, ["string"]),
        "bool": (10, "bool"),
        "bools": (11, ["bool"]),
        "block": (12, "int32"),
        "long": (13, "int64"),
        "blocks": (14, ["int32"]),
        "longs": (15, ["int64"]),
        "doubles": (16, ["double"]),
        "variable": (17, "string"),
        "variables": (18, ["string"]),
        "double": (19, "double"),
        "scalar": (20, "Scalar"),
        "scalars": (21, ["Scalar"]),
    },
    "Scalar": {
        "tag": (1, "int32"),
        "bool": (2, "bool"),
        "long": (3, "int64"),
        "double": (4, "double"),
    },
}


def _program_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="pdmodel.proto")
    for message, fields in _MESSAGES.items():
        described = file.message_type.add(name=message)
        for name, (number, type) in fields.items():
            field = described.field.add(name=name, number=number)
            repeated = isinstance(type, list)
            field.label = field.LABEL_REPEATED if repeated else field.LABEL_OPTIONAL
            type = type[0] if repeated else type
            if type in _MESSAGES:
                field.type, field.type_name = field.TYPE_MESSAGE, f".{type}"
            else:
                field.type = getattr(field, f"TYPE_{type.upper()}")
    pool = descriptor_pool.DescriptorPool()  # our own, as real Paddle may be in the process
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Program"))


Program = _program_class()


def parsed(data: bytes) -> Any:
    try:
        return Program.FromString(data)
    except DecodeError:
        raise ValueError("it is cut short, or is not a Paddle program") from None
