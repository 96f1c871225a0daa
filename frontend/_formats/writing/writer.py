"""Turns the part of a Program that some fetches need into Paddle's ops."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

from oarlock._formats.files import pir
from oarlock._formats.files.pir import Attribute, Type
from oarlock._formats.writing import (  # noqa: F401 (each enters its rows)
    complex_writers,
    detection_writers,
    image_writers,
    index_writers,
    layer_writers,
    math_writers,
    matrix_writers,
    norm_writers,
    part_writers,
)
from oarlock._formats.writing.calls import write_call
from oarlock._formats.writing.emitter import ANYWHERE, Emitted, Emitter
from oarlock._formats.writing.expansion import expand
from oarlock._formats.writing.primitive_writers import write_expansion
from oarlock._static.graph import Node, Region, Step, by_region, steps_behind
from oarlock._static.plan import RANDOM_STATE


def write(
    feeds: Sequence[Node], fetches: Sequence[Node], untrained: Mapping[Node, Node], trainable: bool
) -> list[pir.Op]:
    """`untrained` maps each result of an optimizer to the parameter that stands in its place.

    A `trainable` model also has an op wherever a gradient stops.
    """
    out, given = Emitter(), [*feeds, *untrained]
    values: dict[Node, Emitted] = {}
    parameters: dict[str, Emitted] = {}
    for node in feeds:
        declared = {"shape": Attribute("intarray", node.shape), "dtype": node.dtype}
        values[node] = out.emit("data", [], _type(node), name=node.name, **declared, place=ANYWHERE)

    def value(node: Node) -> Emitted:
        node = untrained.get(node, node)
        if node in values:
            return values[node]
        if node is RANDOM_STATE:  # a new key for each run, from the generator of whoever runs it
            bounds = {"low": 0, "high": 2**31 - 1, "dtype": node.dtype, "place": ANYWHERE}
            values[node] = out.emit("randint", [out.integers(node.shape)], _type(node), **bounds)
        elif node.array is not None:
            values[node] = out.array(node.array)._replace(values=node.values)
        else:
            if node.name not in parameters:
                flags = {"name": node.name, "stop_gradient": node.stop_gradient}
                parameters[node.name] = out.emit(pir.PARAMETER, [], _type(node), **flags)
            values[node] = parameters[node.name]
        return values[node]

    def write_all(region: Region | None, ends: Sequence[Node], *taken: Emitted) -> list[Emitted]:
        values.update(zip(region.arguments if region else (), taken, strict=True))
        for step in inside[region]:
            for node, result in zip(step.results, results(step), strict=True):
                if trainable and step.stops_gradient_at(node):
                    result = out.emit("share_data_", [result], result.type)
                values.setdefault(node, result._replace(values=node.values))
        return list(map(value, ends))

    def control(step: Step) -> list[Emitted]:
        outer, bodies = step.parts()
        regions = [
            out.region(list(map(_type, region.arguments)), partial(write_all, region, ends))
            for region, ends in bodies
        ]
        name, types = "if" if len(bodies) == 2 else "while", list(map(_type, step.results))
        return out.control(name, list(map(value, outer)), types, regions)

    def results(step: Step) -> list[Emitted]:
        if step.regions:
            return control(step)
        if step.call is not None:
            operands, types = list(map(value, step.operands)), list(map(_type, step.results))
            if (written := write_call(out, step.call, operands, types)) is not None:
                return written
        # A gradient needs the primitives of all that it passes through.
        steps = [step] if step.call else [*steps_behind(step.operands, given), step]
        expansion, callee = expand(steps, given), step.call.name if step.call else "gradients"
        return write_expansion(out, expansion, list(map(value, expansion.inputs)), callee)

    inside = by_region(everything := steps_behind(fetches, given))
    for step in (step for step in everything if step.region or step.regions):
        # What no step makes is declared once, so that has to be outside every region.
        for x in step.operands:
            if x.kind in ("state", "constant") or x in untrained:
                value(x)
    write_all(None, [])
    # Paddle names a value after its fetch, so one that has a name is fetched through a copy.
    named = {x.id: x for x in map(value, feeds)}
    for position, node in enumerate(fetches):
        result = original = value(node)
        if original.id in named or original in parameters.values():
            result = out.emit("assign", [named.get(original.id, original)], original.type)
        named[original.id] = result
        out.emit("fetch", [result], result.type, name=f"fetch_name_{position}", col=position)
    return out.finish()


def _type(node: Node) -> Type:
    return Type(node.dtype, node.shape)
