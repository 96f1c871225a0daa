"""What rewritten functions call. Without a tensor to decide, each does just what Python does."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence, Sized
from contextlib import contextmanager
from functools import partial, reduce
from itertools import chain
from types import CellType, SimpleNamespace
from typing import Any

from oarlock._core.lines import error, user_line
from oarlock._core.state import process, rewritten, thread
from oarlock._core.tensor_base import TensorBase
from oarlock._eager.tensor import Size, Tensor
from oarlock._jit import effects, lists, merging, sequences
from oarlock._jit.effects import augmenting, changing, made, storing
from oarlock._jit.jumps import RESULT
from oarlock._jit.merging import Variables
from oarlock._jit.numbers import Numeric, converted
from oarlock._jit.pending import Uncapturable, is_pending
from oarlock._jit.programs import ProgramRegions
from oarlock._jit.regions import Regions
from oarlock._jit.sequences import Counted
from oarlock._ops import reshaping
from oarlock._static.program import Variable
from oarlock.dialects.dtypes import DType
from oarlock.dialects.errors import user_error

# Rewritten code finds these here too.
__all__ = ["augmenting", "changing", "made", "storing"]

Function = Callable[..., Any]
_MOST_UNROLLED = 64  # turns of a range
_ADAPTERS: dict[int, Function] = {
    id(enumerate): sequences.enumerated,
    id(reversed): sequences.backwards,
    id(zip): sequences.zipped,
}


def is_open(x: Any) -> bool:
    """Whether it is a tensor whose elements Python cannot have yet."""
    if not isinstance(x, TensorBase):
        return False
    return not isinstance(x, Tensor) or (is_pending(x._storage) and thread.capture is not None)


def truth(x: Any) -> Any:
    """`bool(x)`, as a tensor if it is open."""
    if type(x) is bool:
        return x
    if not is_open(x):
        return bool(x)
    if isinstance(x, lists.Rows):
        return truth(shape(x)[0] > 0)
    if not set(sizes := merging.declared_shape(x)) <= {1, -1}:
        text = f"a condition must have one element, but the shape is {sizes}"
        raise error(ValueError, "to_static", text)
    return x if x._is_number and x.dtype is DType.BOOL else converted(x, bool)


def _variables(function: Function, names: Sequence[str], live: Sequence[str]) -> Variables:
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    return Variables({name: cells[name] for name in names}, live)


def _captured(what: str, build: Callable[[merging.Mode], None], is_quiet: bool = False) -> bool:
    """Whether the statement has become a region. If not, it has done nothing.

    The reason goes to the user, or to the region around this one, unless it `is_quiet`.
    """
    capture, tells_outer = thread.capture, effects.depth() and not is_quiet
    try:
        build(Regions(capture) if process.dynamic else ProgramRegions())
        return True
    except Uncapturable as obstacle:
        if tells_outer:
            raise
        reason, tolerated, line = obstacle.reason, obstacle.tolerated, obstacle.line
    except Exception as failure:
        is_strict = not process.dynamic or (capture.breaks.full_graph and not is_quiet)
        if is_strict or tells_outer:
            raise
        # Which it does again, if the run gets there.
        reason, tolerated, line = f"it may raise {type(failure).__name__}", False, user_line()
    if process.dynamic and not effects.depth() and capture.aliases.undecided():
        capture.split()  # which may be all that was in the way
        return _captured(what, build, is_quiet)
    if is_quiet:
        return False
    text = f"the {what} at line {user_line().number} depends on a tensor, but {reason}"
    if not process.dynamic:
        raise user_error(NotImplementedError, str(line), "to_static", text)
    capture.breaks.report(text, tolerated, line)
    return False


def _branch(flag: Any, then: Function, otherwise: Function, variables: Variables) -> None:
    sides = [then, otherwise]
    if not _captured("branch", lambda mode: merging.branch(mode, flag, sides, variables)):
        (then if flag else otherwise)()


def if_(test: Any, then: Function, otherwise: Function, names: Any, live: Any) -> None:
    flag = truth(test)
    if type(flag) is not bool:
        _branch(flag, then, otherwise, _variables(then, names, live))
    else:
        (then if flag else otherwise)()


def choose(test: Any, then: Function, otherwise: Function) -> Any:
    """`then() if test else otherwise()`."""
    if type(flag := truth(test)) is bool:
        return then() if flag else otherwise()
    cell = CellType()
    first, second = (
        lambda run=run: setattr(cell, "cell_contents", run()) for run in (then, otherwise)
    )
    _branch(flag, first, second, Variables({RESULT: cell}, [RESULT]))
    return cell.cell_contents


def and_(first: Any, second: Function) -> Any:
    return choose(first, second, lambda: first)


def or_(first: Any, second: Function) -> Any:
    return choose(first, lambda: first, second)


def not_(x: Any) -> Any:
    return not flag if type(flag := truth(x)) is bool else flag ^ True


def equal(a: Any, b: Any, negated: bool) -> Any:
    """`a == b` or `a != b`. Two shapes may have sizes that only the run can compare."""
    if isinstance(a, list | tuple) and isinstance(b, list | tuple) and len(a) == len(b):
        pairs = list(zip(a, b, strict=True))
        is_plain = all(isinstance(x, int | Numeric) for x in (*a, *b))
        if is_plain and any(map(is_open, (*a, *b))) and _are_comparable(a, b):
            same = reduce(operator.and_, (x == y for x, y in pairs))
            return not_(same) if negated else same
    return a != b if negated else a == b


def _are_comparable(a: Any, b: Any) -> bool:
    """A list never equals a tuple, unless it is a shape."""
    return Size in (type(a), type(b)) or isinstance(a, list) == isinstance(b, list)


def raising() -> None:
    """Comes before `raise`."""
    if effects.depth():
        raise Uncapturable("it may raise an exception", tolerated=True)


def assertion(test: Any) -> bool:
    """A Program does not check an assertion about its Variables."""
    if isinstance(test, Variable):
        return True
    if is_open(test):
        reason = "an assertion needs the elements of a tensor"
        if effects.depth():
            raise Uncapturable(reason, tolerated=True)
        thread.capture.breaks.report(reason, tolerated=True)
    return bool(test)


@contextmanager
def catching() -> Iterator[None]:
    """Around the body of a `try`, where a call that may fail has to do so at once."""
    capture = thread.capture or SimpleNamespace(is_catching=False)
    outer, capture.is_catching = capture.is_catching, True
    try:
        yield
    finally:
        capture.is_catching = outer


def appended(items: Any, x: Any, name: str) -> Any:
    """`items.append(x)`, for a variable that only ever holds lists. Gives its new value."""
    if isinstance(items, lists.Rows):
        return lists.grown(items, x)
    if effects.depth_of(items) < effects.depth():
        if not process.dynamic and isinstance(x, TensorBase):
            raise effects.Discovery(name, x)
        effects.calling(items.append)
    items.append(x)
    return items


def _flag(x: Any) -> Any:
    return x if isinstance(x, TensorBase) else converted(x, bool)


def repeat(test: Function, body: Function, variables: Callable[[], Variables]) -> None:
    def step() -> Any:
        body()
        return _flag(truth(test()))

    is_tried = False
    while True:
        if type(flag := truth(test())) is not bool and not is_tried:
            if _captured("loop", lambda mode: merging.loop(mode, flag, step, variables())):  # noqa: B023
                return
            is_tried = True
        if not flag:
            return
        body()


def while_(test: Function, body: Function, names: Any, live: Any) -> None:
    repeat(test, body, lambda: _variables(body, names, live))


def _open_rows(x: Any) -> Counted | None:
    """Those of a tensor whose length is not known."""
    if is_open(x) and x.ndim and is_open(count := shape(x)[0]):
        return Counted(0, count, 1, x.__getitem__)
    return None


def counting(function: Any, *args: Any, **keywords: Any) -> Any:
    """A call of `range`, `enumerate`, `reversed` or `zip`, as what a `for` goes through."""
    if function is range and 0 < len(args) < 4 and not keywords:
        if thread.convert and any(isinstance(x, TensorBase) for x in args):
            return sequences.ranged(*args)
    elif args and (adapt := _ADAPTERS.get(id(function))) and "strict" not in keywords:
        count = len(args) if function is zip else 1
        each = [x if type(x) is Counted else _open_rows(x) for x in args[:count]]
        if all(each):
            return adapt(*each, *args[count:], **keywords)
    return rewritten(function)(*args, **keywords)


def _counted(items: Counted, body: Function, stopped: Function, variables: Variables) -> Function:
    """What builds the loop in a mode."""

    def build(mode: merging.Mode) -> None:
        start, stop, step = items.bounds.as_numbers()
        counter = CellType(converted(start, int))

        def test() -> Any:
            within = (stop - counter.cell_contents) * step > 0
            return within & not_(stopped())

        def turn() -> Any:
            body(items.item(counter.cell_contents))
            counter.cell_contents = counter.cell_contents + step
            return test()

        cells = variables.cells | {"_jit_counter": counter}
        merging.loop(mode, test(), turn, Variables(cells, [*variables.live, "_jit_counter"]))

    return build


def for_(items: Any, body: Function, stopped: Function | None, names: Any, live: Any) -> None:
    """`stopped` says whether a turn has come to a `break` or a `return`."""
    if type(items := _open_rows(items) or items) is Counted:
        build = _counted(items, body, stopped or bool, _variables(body, names, live))
        if _captured("loop", build, is_quiet=not any(map(is_open, items.bounds))):
            return
        items = items.at_hand()
    turns = iter(items)
    if turns is items and not isinstance(items, zip | enumerate | map | reversed):
        changing(items)
    for item in turns:
        body(item)
        if stopped is None or (flag := truth(stopped())) is False:
            continue
        if flag is not True:
            _finish(items, item, turns, body, stopped, _variables(body, names, live))
        return


def _finish(
    items: Any,
    latest: Any,
    turns: Iterator[Any],
    body: Function,
    stopped: Function,
    variables: Variables,
) -> None:
    """The `turns` after the `latest` item, once a tensor may stop them.

    Those of a range become a loop. Failing that each becomes a branch, and failing that they run.
    """
    if type(items) is range:
        rest = range(latest + items.step, items.stop, items.step)
        unrolls = len(rest) <= _MOST_UNROLLED or not process.dynamic
        build = _counted(Counted(rest.start, rest.stop, rest.step), body, stopped, variables)
        if _captured("loop", build, is_quiet=unrolls):
            return
    elif not (unrolls := isinstance(items, Sized) or not process.dynamic):
        _captured("loop", _refuse_iterator)
    while unrolls and type(flag := truth(stopped())) is not bool:
        if (item := next(turns, merging.UNSET)) is merging.UNSET:
            return
        functions: list[Function] = [bool, partial(body, item)]
        if not _captured("loop", lambda mode: merging.branch(mode, flag, functions, variables)):  # noqa: B023
            turns, unrolls = chain([item], turns), False
    while not stopped() and (item := next(turns, merging.UNSET)) is not merging.UNSET:
        body(item)


def _refuse_iterator(mode: merging.Mode) -> None:
    raise Uncapturable("it goes through an iterator, which may have no end")


def shape(x: Any) -> Any:
    """`x.shape`. In a Program or a region, a size that is not known is a tensor."""
    if not is_open(x) or (process.dynamic and not effects.depth()):
        return x.shape
    if -1 not in (sizes := merging.declared_shape(x)):
        return x.shape
    found = reshaping.shape(x)
    return Size(converted(found[k], int) if n == -1 else n for k, n in enumerate(sizes))
