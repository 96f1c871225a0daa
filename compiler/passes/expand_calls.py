"""Replace each Paddle call by the primitives that its function builds."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, OpResult, Region, SSAValue
from xdsl.parser import Parser
from xdsl.passes import ModulePass

from oarlock.compiler.known_values import Knowledge, knowing
from oarlock.dialects import guards, pd, prim, sizes
from oarlock.dialects.builder import building, current_block, insert, line_of, numbered
from oarlock.dialects.cases import Case, Relation
from oarlock.dialects.dtypes import DType
from oarlock.dialects.errors import user_error
from oarlock.dialects.prim import Number, Value
from oarlock.dialects.prim.control import AssertOp, yielded
from oarlock.dialects.prim.elementwise import CheckOp
from oarlock.dialects.prim.gradients import GradOp, YieldOp
from oarlock.dialects.prim.host import HostCallOp
from oarlock.dialects.prim.program import GuardOp, GuardValuesOp, UpdateOp, programs
from oarlock.dialects.sizes import Dim
from oarlock.dialects.syntax import Spec, TensorType, parse_formula, spec_of
from oarlock.runtime.artifact import MOST_AXES

Table = Mapping[str, Callable[..., Any]]

_MOST_NESTED = 24
_MOST_LEVELS = 100  # of functions in a size
# In one factor of a size. Ahead of time there is no way out, so a slower compile is borne.
_FEW_FUNCTIONS, _MOST_FUNCTIONS, _MOST_FUNCTIONS_AHEAD = 100, 1000, 10_000
_USER_ERRORS = (NotImplementedError, IndexError, TypeError, ValueError)


def _size_pattern() -> str:
    """Of a size in a message."""
    function = rf"\b(?:{'|'.join(sizes.FUNCTIONS)})"
    call = "(?!)"
    for _ in range(_MOST_NESTED):
        call = rf"{function}\((?=[^)]*[nqr]\d)(?:{call}|[\dnqr*+, -])+\)"
    factor = rf"(?:{call}|\b[nqr]?\d+\b)"
    return rf"-?{factor}(?:(?:\*| [+-] ){factor})*"


_FORMULA = re.compile(_size_pattern())


@dataclass(frozen=True)
class ExpandCalls(ModulePass):
    """Turn `pd` into `prim`, with a symbol for each -1 among the arguments' sizes.

    The functions come from the front end's `table`. What they ask about the symbols is answered
    by the `pd.example` ops or by a `pd.case`, and kept as guards. When guards tie a symbol to
    others, the program is traced again without it, so that sizes which are equal also look equal
    to later passes.
    """

    name = "expand-calls"

    table: Table = field(default_factory=dict)

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for program in programs(op):
            block = traced(program, self.table).block
            program.detach_region(0)
            program.add_region(Region(block))
            program.update_function_type()


def traced(program: func.FuncOp, table: Table) -> Trace:
    """Leaves `program` as it is."""
    solved: dict[str, Dim] = {}
    while found := (trace := Trace(program, solved, table)).assumed.solutions():
        solved = {name: sizes.rebuild(size, found) for name, size in solved.items()} | found
    return trace


class Trace:
    def __init__(self, program: func.FuncOp, solved: Mapping[str, Dim], table: Table) -> None:
        self.table = table
        self.block = Block()
        self.values: dict[SSAValue, Any] = {}
        self.origins: dict[str, str] = {}
        self.knowledge = Knowledge()
        case = next((Case(**x.settings) for x in program.body.ops if type(x) is pd.CaseOp), None)
        self.assumed = guards.Guards(
            self._declare_arguments(program, solved, ahead=case is not None),
            dict.fromkeys(case.given(solved) if case else (), ""),
            case,
            self._assert,
        )
        passive = pd.ExampleOp | pd.CaseOp | YieldOp
        steps = (op for op in program.body.walk() if not isinstance(op, passive))
        self.positions = {op: position for position, op in enumerate(steps)}
        self.position = 0  # of the op that is being expanded
        with guards.recording(self.assumed), knowing(self.knowledge), building(self.block):
            self._expand_all(program.body.block)
        assert self.block.first_op is not None
        with building(self.block.first_op):
            for relation, size in self.assumed.relations:
                insert(GuardOp.make(**{relation: size}))
            for argument, elements in self.knowledge.used.items():
                insert(GuardValuesOp.make([argument], values=elements))

    def _declare_arguments(
        self, program: func.FuncOp, solved: Mapping[str, Dim], ahead: bool
    ) -> dict[str, int] | None:
        given = {
            op.argument: op.settings for op in program.body.ops if isinstance(op, pd.ExampleOp)
        }
        examples: dict[str, int] = {}
        count = 0
        for old in program.args:
            example, shape = given.get(old, {}), list(spec_of(old).shape)
            for axis in [axis for axis, size in enumerate(shape) if size == -1]:
                name, count = f"n{count}", count + 1
                shape[axis] = solved.get(name, sizes.symbol(name))
                if "shape" in example:
                    examples[name] = example["shape"][axis]
                if "name" in example:
                    self.origins[name] = f"at axis {axis} of feed {example['name']!r}"
            type = TensorType(Spec(spec_of(old).dtype, tuple(shape)))
            new = self.block.insert_arg(type, len(self.block.args))
            new.name_hint = old.name_hint
            if "values" in example:
                self.knowledge.given[new] = example["values"]
            elif ahead and "name" in example:
                self.knowledge.late[new] = example["name"]
            role = example.get("role")
            wrap = Number if role == "number" else Value
            self.values[old] = shape[0] if role == "size" else wrap(new)
        return examples if len(examples) == count else None

    def _expand_all(self, block: Block) -> None:
        for op in (op for op in block.ops if op in self.positions):
            self.position = self.positions[op]
            with building(None, numbered(op.location, self.position)):
                self._expand(op)

    def _expand(self, op: Operation) -> None:
        operands = [self.values[operand] for operand in op.operands]
        if isinstance(op, pd.CallOp):
            block = current_block()
            before = block.last_op
            arguments = dict(pd.bind(op.setting("arguments"), operands))
            try:
                with self._blaming(op, op.setting("callee"), arguments):
                    results = expand_call(self.table, op.setting("callee"), arguments, operands)
                    results = list(map(_with_short_sizes, flat(results)))
            finally:
                _sign_checks(before.next_op if before else block.first_op, self.position)
            self.values.update(zip(op.results, results, strict=True))
        elif isinstance(op, pd.IfOp):
            self.values.update(zip(op.results, self._if(op, *operands), strict=True))
        elif isinstance(op, pd.WhileOp):
            self.values.update(zip(op.results, self._while(op, *operands), strict=True))
        elif isinstance(op, pd.GradOp):
            groups = ([self.values[x] for x in group] for group in op.groups())
            targets, seeds, inputs, stops, saved = groups
            with self._blaming(op, "gradients", {"targets": targets, "their gradients": seeds}):
                seeds = list(map(_as_type_of, seeds, targets))
                saved = list(map(_as_type_of, saved, targets))
            parts = (targets, seeds, inputs, stops, saved)
            grad = GradOp.of(*([x.ssa for x in group] for group in parts))
            self.values.update(zip(op.results, map(Value, insert(grad).results), strict=True))
        elif isinstance(op, UpdateOp):
            with self._blaming(op, "assign", {"state": operands[0], "value": operands[1]}):
                insert(UpdateOp.make([operands[0].ssa, _as_type_of(operands[1], operands[0]).ssa]))
        else:
            copy = op.clone(dict(zip(op.operands, (x.ssa for x in operands), strict=True)))
            self.values.update(zip(op.results, map(Value, insert(copy).results), strict=True))

    def _if(self, op: pd.IfOp, flag: Value) -> list[Value]:
        failures: list[Exception] = []

        def branch(region: Region) -> list[Value] | None:
            found = self._region(region.block, [])
            if not isinstance(found, Exception):
                return found
            if failures:
                raise failures[0]
            failures.append(found)
            return None

        return prim.cond(self._flag(op, flag), *(partial(branch, x) for x in op.regions))

    def _while(self, op: pd.WhileOp, flag: Value, *first: Value) -> list[Value]:
        def turn(carries: list[Value]) -> tuple[Value, list[Value]]:
            found = self._region(op.body.block, carries)
            if isinstance(found, Exception):
                return flag, carries
            return self._flag(op, found[0]), found[1:]

        flag = self._flag(op, flag)
        return prim.loop(flag, turn, first)

    def _flag(self, op: Operation, flag: Value) -> Value:
        self.position = self.positions[op]
        with self._blaming(op, op.name.removeprefix("pd."), {"condition": flag}):
            guards.require_equal(flag.numel, 1, "the condition must have one element")
        return flag.reshape(()).cast(DType.BOOL)

    def _region(self, block: Block, taken: list[Value]) -> list[Value] | Exception:
        """What it yields. If it does not fit the sizes, that is an error only once it runs."""
        self.values.update(zip(block.args, taken, strict=True))
        try:
            self._expand_all(block)
        except (IndexError, ValueError) as failure:
            cause = failure.__context__  # before `blaming` put the example's sizes into it
            self._assert(("zero", 1), cause if isinstance(cause, Exception) else failure)
            return failure
        return [self.values[value] for value in yielded(block)]

    def _assert(self, relation: Relation, error: Exception) -> None:
        shown: list[Dim] = []

        def field(found: re.Match[str]) -> str:
            shown.append(_parsed(found[0]))
            return f"{{{len(shown) - 1}}}"

        text = str(error).replace("{", "{{").replace("}", "}}")
        message = _FORMULA.sub(lambda x: field(x) if re.search("[nr]", x[0]) else x[0], text)
        report = {"error": _kind_of(error).__name__, "message": message, "sizes": tuple(shown)}
        insert(AssertOp.make(holds=relation, **report, call=self.position))

    def _blaming(self, op: Operation, callee: str, arguments: Mapping[str, Any]) -> Any:
        return blaming(line_of(op.location), callee, arguments, self.assumed, self.origins)


def _with_short_sizes(x: Value) -> Value:
    for axis, size in enumerate(x.shape):
        if (short := _shortened(size)) != size:
            x = prim.narrow(x, axis, 0, short)
    return x


def _shortened(size: Dim) -> Dim:
    """A formula may double with each call. No guard can ask about a late symbol, so only a size
    that is late already becomes one."""
    if (functions := sizes.count_functions(size)) <= _FEW_FUNCTIONS:
        return size
    if sizes.late(size):
        if size not in (named := guards.memo()):
            named[size] = prim.size_from(prim.full((), size, DType.INT64))
        return named[size]
    most = _MOST_FUNCTIONS if guards.knows(size) else _MOST_FUNCTIONS_AHEAD
    if functions <= most and sizes.count_levels(size) <= _MOST_LEVELS:
        return size
    if not guards.knows(size):
        text = "too many divisions and bounds lead from a -1 size to this one"
        raise NotImplementedError(f"{text} to compile it ahead; declare that size")
    return guards.specialized(size)


def _sign_checks(op: Operation | None, call: int) -> None:
    """From this op on, the checks and host calls are those of one Paddle call."""
    while op is not None:
        for inner in op.walk() if op.regions else [op]:
            if isinstance(inner, CheckOp | HostCallOp):
                inner.set(call=call)
        op = op.next_op


def _parsed(formula: str) -> Any:
    return parse_formula(Parser(Context(), formula))


def _kind_of(error: Exception) -> type[Exception]:
    return next(kind for kind in _USER_ERRORS if isinstance(error, kind))


def _as_type_of(value: Value, model: Value) -> Value:
    complaint = f"expected {model.dtype.label}{list(model.shape)}"
    if (value.dtype, value.ndim) != (model.dtype, model.ndim):
        raise ValueError(complaint)
    for got, wanted in zip(value.shape, model.shape, strict=True):
        guards.require_equal(got, wanted, complaint)
    return value.reshape(model.shape)


def flat(results: Any) -> list[Value]:
    return [results] if isinstance(results, Value) else list(results)


def expand_call(
    table: Table, callee: str, arguments: Mapping[str, Any], operands: Sequence[Any]
) -> Any:
    """Runs a Paddle function. Each result is a new value, as a gradient may stop at it alone."""
    if callee not in table:
        raise NotImplementedError("there is no such function")
    results = table[callee](**arguments)
    taken = {operand.ssa for operand in operands if isinstance(operand, Value)}
    fresh = []
    for result in flat(results):
        if result.ndim > MOST_AXES:
            raise ValueError(f"a tensor has at most {MOST_AXES} axes, and not {result.ndim}")
        shared = result.ssa in taken or not isinstance(result.ssa, OpResult)
        fresh.append(prim.copy(result) if shared else result)
        taken.add(result.ssa)
    return fresh[0] if isinstance(results, Value) else type(results)(fresh)


@contextmanager
def blaming(
    line: str,
    callee: str,
    arguments: Mapping[str, Any],
    assumed: guards.Guards,
    origins: Mapping[str, str],
) -> Iterator[None]:
    """Gives an error the user's line, the function's name and its operands' real shapes."""

    def show(size: Dim) -> int:
        example = assumed.example(size)
        return example if isinstance(example, int) else -1

    def evaluated(text: str) -> str:
        size = _parsed(text)
        return str(show(size)) if isinstance(size, sizes.Size) else text

    def describe(argument: Any) -> str:
        if isinstance(argument, list | tuple):
            return ", ".join(filter(None, map(describe, argument)))
        if not isinstance(argument, Value) or isinstance(argument, Number):
            return ""
        return f"{argument.dtype.label}{[show(size) for size in argument.shape]}"

    try:
        yield
    except _USER_ERRORS as error:
        text = _FORMULA.sub(lambda found: evaluated(found[0]), str(error))
        shapes = [f"{name}: {shown}" for name, x in arguments.items() if (shown := describe(x))]
        text += f" ({'; '.join(shapes)})" if shapes else ""
        involved = sorted(getattr(error, "symbols", set()) & set(origins))
        sources = [f"{show(sizes.symbol(name))} {origins[name]}" for name in involved]
        text += f". The run has {' and '.join(sources)}" if sources else ""
        raise user_error(_kind_of(error), line, callee, text) from None
