"""Writes small `.pdmodel` files, by field numbers and without Oarlock's own description of them."""

import struct

import numpy as np

from oarlock._formats.files import params

CODES = {"bool": 0, "int32": 2, "int64": 3, "float32": 5, "float64": 6}


def field(number, value):
    if isinstance(value, float):
        return varint(number << 3 | 5) + struct.pack("<f", value)
    if isinstance(value, int):
        return varint(number << 3) + varint(value % 2**64)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def varint(n):
    return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)


def fields(number, values):
    return b"".join(field(number, value) for value in values)


class Held(str):
    """An attribute whose value is in this variable."""


def attribute(name, value):
    if isinstance(value, list):
        tag, number = (4, 7) if value and isinstance(value[0], float) else (3, 6)
    else:
        kinds = {int: (0, 3), float: (1, 4), str: (2, 5), bool: (6, 10), Held: (13, 17)}
        (tag, number), value = (8, 12) if name == "sub_block" else kinds[type(value)], [value]
    return field(1, name) + field(2, tag) + fields(number, value)


class Block:
    """Tensors are names. Among an op's keywords, those with capitals are its slots."""

    def __init__(self, outer=None):
        self.blocks, self.weights = (outer.blocks, outer.weights) if outer else ([], {})
        self.index, self.variables, self.ops = len(self.blocks), [], []
        self.blocks.append(self)

    def var(self, dtype="float32", shape=(), name=None, stored=False):
        """Without a shape, of a tensor list."""
        name = name or f"v{self.index}_{len(self.variables)}"
        tensor = field(1, field(1, CODES[dtype]) + fields(2, shape or ()))
        type = field(1, 13) + field(4, tensor) if shape is None else field(1, 7) + field(3, tensor)
        self.variables.append(field(1, name) + field(2, type) + field(3, stored))
        return name

    def op(self, kind, dtype="float32", shape=(), slot="Out", /, into=None, more=(), **given):
        def slots(pairs):
            return [field(1, k) + fields(2, [x] if isinstance(x, str) else x) for k, x in pairs]

        result = into or self.var(dtype, shape)
        inputs = {k: given.pop(k) for k in list(given) if k[0].isupper()}
        outputs = fields(2, slots([(slot, result), *((k, self.var()) for k in more)]))
        attributes = fields(4, (attribute(*pair) for pair in given.items()))
        self.ops.append(fields(1, slots(inputs.items())) + outputs + field(3, kind) + attributes)
        return result

    def feed(self, name, shape, col=0):
        return self.op("feed", into=self.var("float32", shape, name), X="feed", col=col)

    def weight(self, array):
        name = self.var(array.dtype.name, array.shape, f"w_{len(self.weights)}", stored=True)
        self.weights[name] = np.ascontiguousarray(array)
        return name

    def full(self, value, dtype="int32", shape=(1,)):
        at = {"shape": list(shape), "dtype": CODES[dtype], "str_value": str(value)}
        return self.op("fill_constant", dtype, shape, value=0.0, **at)

    def size(self, x, axis):
        at = {"axes": [0], "starts": [axis], "ends": [axis + 1], "decrease_axis": [0]}
        return self.op("slice", "int32", [1], Input=self.op("shape", "int32", Input=x), **at)

    def inner(self, kind, **given):
        block = Block(self)
        self.op(kind, into="unused", sub_block=block.index, is_scalar_condition=True, **given)
        return block

    def save(self, prefix, *fetches):
        for col, name in enumerate(fetches):
            self.op("fetch", into="fetch", X=name, col=col)
        blocks = (
            field(1, x.index) + fields(3, x.variables) + fields(4, x.ops) for x in self.blocks
        )
        prefix.with_suffix(".pdmodel").write_bytes(fields(1, blocks) + field(4, field(1, 2004001)))
        prefix.with_suffix(".pdiparams").write_bytes(b"".join(params.chunks(self.weights)))
