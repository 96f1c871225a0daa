"""The `.json` file of a saved model: a PIR program, here a list of ops."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

from oarlock.dialects.dtypes import DType

VERSION = 4
PARAMETER, YIELD = "p", "2.yield"
EARLY = "is_early"  # an attribute that marks the ops of files from before Paddle 3.1
ABSENT = 0  # the id of an optional operand that is left out

_ELEMENTS = {dtype: f"0.t_{dtype.short}" for dtype in DType}
_ELEMENTS |= {DType.BOOL: "0.t_bool", DType.UINT8: "0.t_ui8"}
_DTYPES = {name: dtype for dtype, name in _ELEMENTS.items()}
_NON_FINITE = {"INF": math.inf, "-INF": -math.inf, "NaN": math.nan}
_PADDLE_KINDS = ("intarray", "dtype", "place")
_PYTHON_TYPES = {"bool": bool, "str": str, "i32": int, "i64": int, "f32": float, "f64": float}


class Type(NamedTuple):
    """-1 stands for a size that is not known."""

    dtype: DType
    shape: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.dtype.label}{list(self.shape)}"


class ArrayType(NamedTuple):
    """Of a list of tensors that grows at run time."""

    dtype: DType


class Attribute(NamedTuple):
    """A value with the kind that it is written as. With "i32" or "f64", a tuple is an array."""

    kind: str
    value: Any


@dataclass
class Op:
    """`results` gives the type of each id: a `Type`, a list of them, an `ArrayType` or None.

    Paddle's own ops go by their plain names; the others keep their prefix, as in "0.combine".
    `attributes` are `Attribute`s on the way out, and plain values on the way in.
    """

    name: str
    operands: Sequence[int]
    results: dict[int, Any]
    attributes: dict[str, Any] = field(default_factory=dict)
    regions: Sequence[Region] = ()


class Region(NamedTuple):
    """A branch or a loop's body. Its `arguments` are like results, but have negative ids."""

    arguments: dict[int, Any]
    ops: Sequence[Op]


def all_ops(ops: Sequence[Op]) -> Iterator[Op]:
    """Those inside others too."""
    for op in ops:
        yield op
        for region in op.regions:
            yield from all_ops(region.ops)


def _type_json(type: Any) -> dict[str, Any]:
    if isinstance(type, list):
        return {"#": "0.t_vec", "D": list(map(_type_json, type))}
    return {"#": "0.t_dtensor", "D": [{"#": _ELEMENTS[type.dtype]}, type.shape, "NCHW", [], 0]}


def _attribute_json(kind: str, value: Any) -> dict[str, Any]:
    if kind in _PADDLE_KINDS:
        return {"#": f"1.a_{kind}", "D": value.label if kind == "dtype" else value}
    if isinstance(value, tuple):
        return {"#": "0.a_array", "D": [_attribute_json(kind, item) for item in value]}
    if kind in ("f32", "f64") and not math.isfinite(value):
        name = "NaN" if math.isnan(value) else "INF" if value > 0 else "-INF"
        return {"#": f"0.a_{kind}", "VD": name}
    return {"#": f"0.a_{kind}", "D": _PYTHON_TYPES[kind](value)}


def _flowing(ops: Sequence[Op]) -> set[int]:
    """The values that Paddle passes a gradient through, if the model is trained."""
    found: set[int] = set()
    for op in all_ops(ops):
        is_trained = op.name == PARAMETER and not op.attributes["stop_gradient"].value
        is_source = is_trained or op.name == "data" or op.regions
        if is_source or (op.name != "share_data_" and not found.isdisjoint(op.operands)):
            for types in (op.results, *(region.arguments for region in op.regions)):
                found.update(k for k, x in types.items() if type(x) is list or x.dtype.is_inexact)
    return found


def _op_json(op: Op, numbers: Iterator[int], flowing: set[int]) -> dict[str, Any]:
    def named(attributes: dict[str, Any]) -> list[dict[str, Any]]:
        return [{"N": name, "AT": _attribute_json(*x)} for name, x in attributes.items()]

    results = [{"%": id, "TT": _type_json(type)} for id, type in op.results.items()]
    if op.name == PARAMETER:
        frozen = int(op.attributes["stop_gradient"].value)
        head = {"#": PARAMETER, "A": [0, 1, 1, op.attributes["name"].value], "O": results[0]}
        return head | {"OA": [1, frozen, 1 - frozen], "DA": [], "QA": []}
    flags = {"persistable": Attribute("bool", (True,))} if op.name == "fetch" else {}
    flags["stop_gradient"] = Attribute("bool", tuple(id not in flowing for id in op.results))
    regions = (
        {"regions": [_region_json(x, numbers, flowing) for x in op.regions]} if op.regions else {}
    )
    return regions | {
        "#": op.name if "." in op.name else f"1.{op.name}",
        "A": named(op.attributes),
        "I": [{"%": id} for id in op.operands],
        "O": results,
        "OA": named(flags),
    }


def _region_json(region: Region, numbers: Iterator[int], flowing: set[int]) -> dict[str, Any]:
    number = next(numbers)
    arguments = [{"#": id, "TT": _type_json(type)} for id, type in region.arguments.items()]
    ops = [_op_json(op, numbers, flowing) for op in region.ops]
    return {
        "#": f"region_{number}",
        "blocks": [{"#": f"block_{number}", "args": arguments, "ops": ops}],
    }


def to_bytes(ops: Sequence[Op]) -> bytes:
    document = {
        "base_code": {"magic": "pir", "trainable": True, "version": VERSION},
        "program": {"regions": [_region_json(Region({}, ops), count(), _flowing(ops))]},
    }
    return json.dumps(document, separators=(",", ":")).encode()


def _type(entry: Any) -> Any:
    if entry["#"] == "0.t_vec":
        return list(map(_type, entry["D"]))
    if entry["#"] == "1.t_dense_tensor_array" and entry["D"][0]["#"] in _DTYPES:
        return ArrayType(_DTYPES[entry["D"][0]["#"]])
    if entry["#"] != "0.t_dtensor" or entry["D"][0]["#"] not in _DTYPES:
        return None
    element, shape, *_ = entry["D"]
    if not all(type(size) is int and size < 2**63 for size in shape):
        raise ValueError(f"{shape} is not a shape")
    # Paddle multiplies unknown sizes too, so any negative one is unknown.
    return Type(_DTYPES[element["#"]], tuple(max(size, -1) for size in shape))


def _value(entry: Any) -> Any:
    if entry["#"] == "0.a_array":
        return tuple(map(_value, entry["D"]))
    value = _NON_FINITE[entry["VD"]] if "VD" in entry else entry.get("D")
    return tuple(value) if isinstance(value, list) else value


def _regions(entries: Any) -> list[Region]:
    return [
        Region(
            {int(x["#"]): _type(x["TT"]) for x in block.get("args", ())}, list(_ops(block["ops"]))
        )
        for entry in entries
        for block in entry["blocks"]
    ]


def _ops(entries: Any) -> Iterator[Op]:
    for entry in entries:
        outputs = [entry["O"]] if entry["#"] == PARAMETER else entry["O"]
        results = {int(output["%"]): _type(output["TT"]) for output in outputs}
        if entry["#"] == PARAMETER:
            frozen = "OA" not in entry or bool(entry["OA"][1])
            yield Op(PARAMETER, (), results, {"name": entry["A"][3], "stop_gradient": frozen})
        else:
            operands = [int(operand["%"]) for operand in entry["I"]]
            attributes = {item["N"]: _value(item["AT"]) for item in entry["A"]}
            regions = _regions(entry.get("regions", ()))
            yield Op(entry["#"].removeprefix("1."), operands, results, attributes, regions)


def from_bytes(data: bytes) -> list[Op]:
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as problem:
        raise ValueError(f"it is cut short, or is not JSON ({problem})") from None
    try:
        header = document["base_code"]
        if header["magic"] != "pir":
            raise ValueError("its header does not say 'pir'")
        if header["version"] > VERSION:
            text = f"it has PIR version {header['version']}, and the newest supported is {VERSION}"
            raise NotImplementedError(text)
        ops = [op for region in _regions(document["program"]["regions"]) for op in region.ops]
        for op in all_ops(ops) if header["version"] <= 1 else ():
            op.attributes[EARLY] = True
        return ops
    except KeyError as problem:
        raise ValueError(f"it is not a Paddle program: the entry {problem} is missing") from None
    except (
        AttributeError,
        IndexError,
        OverflowError,
        RecursionError,
        TypeError,
        ValueError,
    ) as problem:
        raise ValueError(f"it is not a Paddle program: {problem}") from None
