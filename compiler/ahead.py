"""Compiles a program for every feed that it accepts, as an artifact has no compiler with it.

Most programs need one variant. One that asks about a size, as `squeeze` does, is split into cases
until each trace has its answers. A shortcut goes first where likely sizes allow faster code.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from xdsl.dialects.builtin import ModuleOp

from oarlock.compiler import progress
from oarlock.compiler.passes.expand_calls import Table, Trace, traced
from oarlock.compiler.pipeline import compile_module
from oarlock.compiler.signature import formula
from oarlock.compiler.targets import Choice
from oarlock.dialects import pd
from oarlock.dialects.cases import Case, Impossible, Relation, Undecided, in_words
from oarlock.dialects.prim.program import programs
from oarlock.runtime.oar import Build, Variant

MOST_CASES = 64
_REFUSALS = (IndexError, TypeError, ValueError)


@progress.shown()
def compile_ahead(
    record: Callable[[], ModuleOp], table: Table, targets: Sequence[Choice]
) -> list[Build]:
    """`record` builds the `pd` module anew. Its feeds have names, but no examples."""

    def module_for(case: Case) -> ModuleOp:
        module = record()
        marker = pd.CaseOp.make(relations=case.relations, shortcut=case.shortcut)
        block = programs(module)[0].body.block
        assert block.first_op is not None
        block.insert_op_before(marker, block.first_op)
        return module

    def trace(case: Case) -> Trace:
        return traced(programs(module_for(case))[0], table)

    general = dict(_cases(trace))
    cases = dict(_shortcut(trace, list(general.values()))) | general

    def build(choice: Choice) -> Build:
        variants = []
        for case, seen in cases.items():
            artifact = compile_module(module_for(case), table, choice.target)
            meanings = {
                repr((name, formula(size))): meaning or in_words((name, size))
                for (name, size), meaning in seen.assumed.relations.items()
            }
            conditions = [meanings[repr(guard)] for guard in artifact.signature.guards]
            # Only weights can have guarded values here, and they never change.
            signature = replace(artifact.signature, guarded_values=[])
            variants.append(Variant(signature, artifact.code, conditions, case.shortcut))
        return Build(choice.name, choice.device, choice.needs, artifact.pool_code, variants)

    return list(map(build, targets))


def _cases(trace: Callable[[Case], Trace]) -> Iterator[tuple[Case, Trace]]:
    """The likeliest first. A case whose trace fails holds only feeds that the program refuses."""
    waiting, count = [Case()], 1
    refusals: list[Exception] = []
    asked: dict[Relation, None] = {}
    while waiting:
        case = waiting.pop()
        try:
            yield case, trace(case)
        except Undecided as question:
            waiting += [Case((*case.relations, answer)) for answer in reversed(question.args)]
            asked[question.args[0]] = None
            if (count := count + 1) > MOST_CASES:
                raise NotImplementedError(
                    f"the program needs more than {MOST_CASES} variants, as it depends on whether "
                    f"{', '.join(map(in_words, asked))}, where n0, n1, ... are the feeds' -1 "
                    "sizes; give some of them a fixed value"
                ) from None
        except _REFUSALS as refusal:
            refusals.append(refusal)
        except Impossible:
            count -= 1
    if len(refusals) == count:
        raise refusals[0] if refusals else ValueError("the program accepts no sizes at all")


def _shortcut(
    trace: Callable[[Case], Trace], general: Sequence[Trace]
) -> Iterator[tuple[Case, Trace]]:
    """Nothing, if the guesses are wrong for this program or gain it nothing."""

    def assumed(one: Trace) -> object:
        return one.block.arg_types, set(one.assumed.relations)

    case = Case(shortcut=True)
    try:
        found = trace(case)
    except (*_REFUSALS, NotImplementedError):
        return
    if assumed(found) not in map(assumed, general):
        yield case, found
