"""The types of a call's results, as formulas over its operands' sizes.

They are kept on disk, so that a warm script needs no xDSL, and a new size no tracing.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from oarlock._core.calls import Call, Runtime
from oarlock._core.lines import user_line
from oarlock._core.operations import TABLE
from oarlock._eager.recipes import as_array
from oarlock.compiler import cache
from oarlock.dialects.dtypes import BY_STORAGE
from oarlock.runtime.artifact import RELATIONS, Formula, evaluate

_DEAR = {"matmul", "conv", "conv_transpose", "argsort", "search", "scatter_add", "scan", "while"}
_DEAR |= {"host_call"}


class Rule(NamedTuple):
    """`sizes` are those of all operands in a row. A result's size is -1 if it depends on data."""

    sizes: list[Formula]
    guards: list[tuple[str, Formula]]
    results: list[tuple[str, list[Formula]]]
    may_fail: bool = True  # for some elements
    is_dear: bool = False  # worth saving for the gradient, and not computing again

    def shapes(self, sizes: Sequence[int]) -> list[tuple[int, ...]] | None:
        """None if it does not hold for these sizes."""
        pairs = list(zip(self.sizes, sizes, strict=True))
        symbols = {size: actual for size, actual in pairs if isinstance(size, str)}
        if any(evaluate(size, symbols) != actual for size, actual in pairs):
            return None
        if not all(RELATIONS[name](evaluate(size, symbols)) for name, size in self.guards):
            return None
        return [tuple(evaluate(size, symbols) for size in shape) for _, shape in self.results]


def _shape_of(operand: Any) -> tuple[int, ...]:
    if type(operand) is not Runtime:
        return operand.shape
    return (operand.value, 0) if operand.role == "size" else ()


@lru_cache(maxsize=4096)
def _known(key: str) -> list[Rule]:
    return [Rule(*json.loads(data)) for data in cache.facts(key)]


def rule_for(text: str, call: Call, operands: Sequence[Any]) -> tuple[Rule, list[tuple[int, ...]]]:
    """And the results' shapes. An operand is a `Form` or a `Runtime`; `text` describes the rest."""
    types = [x.role if type(x) is Runtime else (x.dtype.label, len(x.shape)) for x in operands]
    key, sizes = f"{text} {types}", [size for x in operands for size in _shape_of(x)]
    key += f" {sizes}" if -1 in sizes else ""
    for rule in _known(key):
        if (shapes := rule.shapes(sizes)) is not None:
            return rule, shapes
    rule = _traced(call, operands, sizes)
    _known(key).append(rule)
    cache.add_fact(key, json.dumps(rule).encode())
    shapes = rule.shapes(sizes)
    assert shapes is not None
    return rule, shapes


def _traced(call: Call, operands: Sequence[Any], given: list[int]) -> Rule:
    from oarlock._core.recording import Declared, Recorder, declare_results
    from oarlock.compiler.passes.expand_calls import traced
    from oarlock.compiler.signature import formula
    from oarlock.dialects import sizes
    from oarlock.dialects.prim.program import programs
    from oarlock.dialects.syntax import spec_of

    line, recorder = user_line(), Recorder()
    concrete = [x if type(x) is Runtime else Declared(x.dtype, x.shape) for x in operands]
    declared = declare_results(call, concrete, line)
    if -1 in given:  # no example could answer a question about such a size
        return Rule([*given], [], [(x.dtype.label, [*x.shape]) for x in declared])

    def argument(x: Any) -> Any:
        if type(x) is not Runtime:
            return recorder.argument(x.dtype, [-1] * len(x.shape), x.hollow, role=None)
        shape = (-1, 0) if x.role == "size" else ()
        return recorder.argument(BY_STORAGE[as_array(x).dtype], shape, as_array(x), role=x.role)

    def formulas(value: Any) -> list[Formula]:
        return [-1 if sizes.late(size) else formula(size) for size in spec_of(value).shape]

    unsized = [Declared(x.dtype, (-1,) * len(x.shape)) for x in declared]
    results = recorder.call(call, list(map(argument, operands)), unsized, line)
    trace = traced(programs(recorder.module(results))[0], TABLE)
    names = {op.name.removeprefix("prim.") for op in trace.block.walk()}
    taken = list(map(formulas, trace.block.args))
    made = [(spec_of(x).dtype.label, formulas(trace.values[x].ssa)) for x in results]
    # A reduction that keeps its shape, as a softmax does, is cheaper to repeat than to store.
    shrinks = any("reduce_" in name for name in names) and all([x] != taken[:1] for _, x in made)
    is_random = "key" in dict(call.arguments)
    return Rule(
        [size for shape in taken for size in shape],
        [(relation, formula(size)) for relation, size in trace.assumed.relations],
        made,
        may_fail=not names.isdisjoint({"check", "assert", "host_call"}),
        is_dear=shrinks or is_random or not names.isdisjoint(_DEAR),
    )
