"""Reads Paddle's ops that index, sort, accumulate or draw."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock._formats.files.pir import Type
from oarlock._formats.reading.program_builder import ProgramBuilder as Builder
from oarlock._formats.reading.program_builder import integers
from oarlock._formats.reading.rows import Attributes, Row, named
from oarlock._static.graph import Node
from oarlock.dialects.dtypes import BY_LABEL, encode


def _row(function: str, operands: str = "x", attributes: str = "", **constants: Any) -> Row:
    """Like `direct`, with the flags of totals. An operand with a `#` holds a size."""

    def read(b: Builder, at: Attributes, y: Type, *nodes: Node) -> tuple[Node, ...]:
        if at.get("exclusive") or at.get("reverse"):
            raise NotImplementedError("an exclusive or reversed total is not supported")
        arguments = constants | named(at, attributes)
        for name, node in zip(operands.split(), nodes, strict=True):
            arguments[name.lstrip("#")] = b.number(node) if name[0] == "#" else node
        if at.get("flatten"):
            arguments["axis"] = None
        return tuple(b.call_list(function, **arguments))

    return read


def _drawn(row: Row) -> Row:
    return lambda b, at, y, *nodes: row(b, at, y, b.random_key(), *nodes)


def _argsort(b: Builder, at: Attributes, y: Type, x: Node) -> tuple[Node, Node]:
    order = {"axis": at["axis"], "descending": at["descending"]}
    return b.call("sort", x=x, **order), b.call("argsort", x=x, **order)


def _cumsum(b: Builder, at: Attributes, y: Type, x: Node, axis: Node) -> Any:
    return _row("cumsum", "x #axis", dtype=x.dtype)(b, at, y, x, axis)


def _records(function: str) -> Row:
    return lambda b, at, y, x: _row(function, "x", "axis", dtype=BY_LABEL[at["dtype"]])(b, at, y, x)


def _median(skips_nan: bool) -> Row:
    def read(b: Builder, at: Attributes, y: Type, x: Node) -> Any:
        axis = at["axis"][0] if len(at["axis"]) == 1 else at["axis"] or None
        return _row("median", "x", "keepdim mode", axis=axis, skips_nan=skips_nan)(b, at, y, x)

    return read


def _unique(function: str, extras: int) -> Row:
    """Every result is declared, and those that nothing reads cost nothing."""

    def read(b: Builder, at: Attributes, y: Type, x: Node) -> tuple[Node, ...]:
        axis, wanted = at["axis"][0] if at["axis"] else None, [True] * extras
        return tuple(
            b.call_list(function, x=x, wanted=wanted, axis=axis, dtype=BY_LABEL[at["dtype"]])
        )

    return read


def _repeats(b: Builder, at: Attributes, y: Type, x: Node, repeats: Node | None = None) -> Node:
    given = {"repeats": repeats or at["repeats"], "output_size": at.get("output_size")}
    return b.call("repeat_interleave", x=x, axis=at["axis"], **given)


def _set_value_with_tensor(
    b: Builder, at: Attributes, y: Type, x: Node, value: Node, *bounds: Any
) -> Node:
    window = dict(zip(("starts", "ends", "steps"), map(integers, bounds), strict=True))
    axes = {"axes": at["axes"], "dropped": at["decrease_axes"], "added": at["none_axes"]}
    return b.call("saved_set_value", x=x, value=value, **window, **axes)


def _set_value(b: Builder, at: Attributes, y: Type, x: Node, *bounds: Any) -> Node:
    value = b.constant(encode(np.reshape(at["values"], at["shape"]), x.dtype))
    return _set_value_with_tensor(b, at, y, x, value, *bounds)


INDEX_ROWS: dict[str, Row] = {
    "set_value": _set_value,
    "set_value_with_tensor": _set_value_with_tensor,
    "scatter": _row("scatter", "x index updates", "overwrite"),
    "index_add": _row("index_add", "x index value", "axis"),
    "index_put": _row("index_put", "x indices value", "accumulate"),
    "put_along_axis": _row(
        "put_along_axis", "arr indices values", "axis reduce include_self", broadcast=False
    ),
    "cumsum": _cumsum,
    "cumprod": _row("cumprod", "x", "dim"),
    "scatter_nd_add": _row("scatter_nd_add", "x index updates"),
    "gather_nd": _row("gather_nd", "x index"),
    "take_along_axis": _row("take_along_axis", "arr indices", "axis", broadcast=False),
    "index_sample": _row("index_sample", "x index"),
    "multiplex": _row("multiplex", "inputs index"),
    "roll": lambda b, at, y, x, n: b.call("roll", x=x, shifts=integers(n), axis=at["axis"]),
    "meshgrid": lambda b, at, y, vectors: b.call_list("meshgrid", inputs=vectors),
    "einsum": _row("einsum", "operands", "equation"),
    # Order
    "argsort": _argsort,
    "topk": _row("topk", "x #k", "axis largest"),
    "kthvalue": _row("kthvalue", "x", "k axis keepdim"),
    "mode": _row("mode", "x", "axis keepdim"),
    "median": _median(skips_nan=False),
    "nanmedian": _median(skips_nan=True),
    "searchsorted": _row("searchsorted", "sorted_sequence values", "out_int32 right"),
    "logcumsumexp": _row("logcumsumexp", "x", "axis"),
    "cummax": _records("cummax"),
    "cummin": _records("cummin"),
    # Sizes that depend on data
    "nonzero": _row("nonzero"),
    "masked_select": _row("masked_select", "x mask"),
    "unique": _unique("unique", 3),
    "unique_consecutive": _unique("unique_consecutive", 2),
    "bincount": _row("bincount", "x weights #minlength"),
    "repeat_interleave": _repeats,
    "repeat_interleave_with_tensor_index": _repeats,
    # Draws
    "randperm": lambda b, at, y: b.call("randperm", key=b.random_key(), n=at["n"], dtype=y.dtype),
    "bernoulli": _drawn(_row("bernoulli", "key x")),
    "poisson": _drawn(_row("poisson", "key x")),
    "standard_gamma": _drawn(_row("standard_gamma", "key x")),
    "multinomial": _drawn(_row("multinomial", "key x #num_samples", "replacement")),
}
