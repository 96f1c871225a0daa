"""The decorator that makes a Paddle function of a few lines over primitives.

The function's body runs only while a program is traced. Called by a user, the decorated function
checks its arguments and hands a `Call` to the current mode. The annotations, from `_ops.kinds`,
say how each argument is taken.
"""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from threading import get_ident
from typing import Any

from oarlock._core.aliases import offered_aliases, resolve_aliases
from oarlock._core.arguments import HOLDING_TENSORS, Taker, operand_positions, require_tensor
from oarlock._core.calls import Call
from oarlock._core.lines import error
from oarlock._core.places import Place, as_gpu, place_of
from oarlock._core.shortcuts import described
from oarlock._core.state import process, thread
from oarlock._core.tensor_base import TensorBase

# What `expand-calls` is handed.
TABLE: dict[str, Callable[..., Any]] = {}
VIEWS: set[str] = set()
_MODULES: dict[str, str] = {}
# How each mode takes a call, by `process.dynamic`. Each is told the place that the call asks for,
# if it does, and returns the list of results.
MODES: dict[bool, Callable[[Call, list[Any], Place | None], list[Any]]] = {}
# The modes fill in dygraph's "site", and "link", which ties a Program's views to their base.
HOOKS: dict[str, Any] = {}

_MOST_SHORTCUTS = 512  # of each function
_MOST_PARTS = 32  # that dygraph joins in one call
_LARGE, _MOST_LARGE_PARTS = 1 << 22, 256  # past so many elements, a second copy is the greater cost
_CREATION_OPTIONS = {"device": None, "requires_grad": False, "pin_memory": False}


class Operation:
    def __init__(
        self,
        body: Callable[..., Any],
        aliases: Mapping[str, str] | None,
        tail: Sequence[str],
        returns: type | None,
        creates: bool,
        prepare: Callable[[dict[str, Any]], None] | None,
        writes: Sequence[str],
        rejoin: Callable[..., Any] | None,
    ) -> None:
        self.creates, self.prepare, self.writes, self.rejoin = creates, prepare, writes, rejoin
        self.name, self.body, self.returns = body.__name__.lstrip("_"), body, returns
        own = inspect.signature(body).parameters
        self.kinds = {name: str(parameter.annotation) for name, parameter in own.items()}
        options = dict.fromkeys([*tail, "name", *([] if returns else ["out"])])
        options |= _CREATION_OPTIONS if creates else {}
        self.defaults = {name: parameter.default for name, parameter in own.items()} | options
        self.positional = [name for name, p in own.items() if p.kind != p.KEYWORD_ONLY] + [*tail]
        offered = {} if aliases is None else offered_aliases(own, aliases)
        self.aliases = {old: new for old, new in offered.items() if new in own and old not in own}
        # Where only a number's type matters. `prepare` may look at its value.
        self._numeric = {
            name
            for name, kind in self.kinds.items()
            if kind.startswith(("Operand", "Scalar")) and not prepare
        }
        self._numeric_at = [name in self._numeric for name in self.positional]
        self._shortcuts: dict[tuple[Any, ...], Callable[[list[Any]], Any]] = {}
        # A module runs again if Ctrl-C has cut its import short.
        if _MODULES.setdefault(self.name, body.__module__) != body.__module__:
            raise AssertionError(f"two functions are called {self.name}")
        TABLE[self.name] = self.trace

    def signature(self) -> inspect.Signature:
        def parameter(name: str) -> inspect.Parameter:
            make = inspect.Parameter
            kind = make.POSITIONAL_OR_KEYWORD if name in self.positional else make.KEYWORD_ONLY
            return make(name, kind, default=self.defaults[name])

        names = dict.fromkeys([*self.positional, *self.defaults])
        return inspect.Signature(list(map(parameter, names)))

    def trace(self, **arguments: Any) -> Any:
        outer, thread.tracing = thread.tracing, True
        try:
            return self.body(**arguments)
        finally:
            thread.tracing = outer

    def call(self, args: tuple[Any, ...], keywords: dict[str, Any], strict: bool = True) -> Any:
        """`strict` is off for Python's operators, which take numbers where functions do not.

        In dygraph, a call that is like an earlier one goes straight to that one's code.
        """
        if process.casts and (policy := process.casts.get(get_ident())) is not None:
            return policy.call(self, args, keywords, strict)
        if not process.dynamic:
            return self._parse(args, keywords, strict)
        key: list[Any] = [strict, len(args), id(process.default_dtype), process.gpu]
        taken: list[Any] = []
        for value, numeric in zip(args, self._numeric_at):  # noqa: B905
            if (storage := getattr(value, "_storage", None)) is not None:
                key.append(storage.form)
                taken.append(value)
            else:
                key.append(described(value, numeric, taken))
        if keywords:
            for name, value in keywords.items():
                key += name, described(value, name in self._numeric, taken)
        if (shortcut := self._shortcuts.get(tuple(key))) is not None:
            return shortcut(taken)
        return self._parse(args, keywords, strict, tuple(key), taken)

    def _parse(
        self,
        args: tuple[Any, ...],
        keywords: dict[str, Any],
        strict: bool,
        key: tuple[Any, ...] = (),
        taken: Sequence[Any] = (),
    ) -> Any:
        """Checks the arguments and makes the call. In dygraph it may leave a shortcut at `key`."""
        given = self._bind(args, keywords)
        if self.prepare:
            self.prepare(given)
        taker = Taker(self.name, strict)
        arguments = {name: taker.take(name, kind, given[name]) for name, kind in self.kinds.items()}
        operands = taker.operands
        self._check_options(given)
        asks = self.creates and given["device"] is not None
        place = place_of(as_gpu(given["device"], self.name)) if asks else None
        call = Call(self.name, tuple(arguments.items()))
        written = tuple(k for name in self.writes for k in operand_positions(arguments[name]))
        if self.rejoin and (joined := self._in_groups(self.rejoin, given)) is not None:
            result = joined
        elif process.dynamic:
            named = self._numeric & {*self.positional[: len(args)], *keywords}
            free = {k for name in named for k in operand_positions(arguments[name])}
            site = HOOKS["site"](call, operands, place, written, free, self.creates)
            varying = site.varying(operands)
            run = self._finishing(site, given)
            is_usual = given.get("out") is None and not self._has_unread_sizes(arguments, operands)
            if is_usual and self._is_repeatable(key, keywords, taken, varying):
                if len(self._shortcuts) >= _MOST_SHORTCUTS:
                    self._shortcuts.clear()
                self._shortcuts[key] = run
            result = run(varying)
        else:
            result = self._record(call, operands, place, written)
        if (out := given.get("out")) is not None:
            out._overwrite(result)
            result = out
        if self.creates and not self.returns:
            result.stop_gradient = not given["requires_grad"]
        return result

    def _in_groups(self, rejoin: Callable[..., Any], given: dict[str, Any]) -> Any:
        """None leaves it to a single call, whose errors also speak of the user's own tensors."""
        parts, rest = given["x"], {name: given[name] for name in self.kinds if name != "x"}
        if not process.dynamic or len(parts) <= _MOST_PARTS:
            return None
        shapes = (x._storage.form.shape for x in parts if hasattr(x, "_storage"))
        if len(parts) <= _MOST_LARGE_PARTS and sum(map(math.prod, shapes)) > _LARGE:
            return None
        groups = (parts[k : k + _MOST_PARTS] for k in range(0, len(parts), _MOST_PARTS))
        with suppress(TypeError, ValueError):
            return rejoin([self.call((group,), rest) for group in groups], **rest)
        return None

    def _record(
        self, call: Call, operands: list[Any], place: Place | None, written: Sequence[int]
    ) -> Any:
        """Adds the call to the current Program."""
        operands = list(map(thread.adopt, operands)) if thread.adopt else operands
        results = MODES[False](call, operands, place)
        if self.name in VIEWS:
            HOOKS["link"](call, operands, results)
        for position in written:
            operands[position]._overwrite(results.pop(0))
        return self.returns(results) if self.returns else results[0]

    def _finishing(self, site: Any, given: dict[str, Any]) -> Callable[[list[Any]], Any]:
        """What runs the site's code, and gives its results in the form that the user gets."""
        returns, run = self.returns, site.run

        def leaf(varying: list[Any]) -> Any:
            (result,) = run(varying)
            result.stop_gradient = False
            return result

        if returns:
            return lambda varying: returns(run(varying))
        return leaf if self.creates and given["requires_grad"] else site.run_one

    def _has_unread_sizes(self, arguments: dict[str, Any], operands: list[Any]) -> bool:
        """Only inside a branch or a loop of `to_static` does a size stay a tensor."""
        return thread.capture is not None and any(
            isinstance(operands[position], TensorBase)
            for name, kind in self.kinds.items()
            if not kind.startswith(HOLDING_TENSORS)
            for position in operand_positions(arguments[name])
        )

    def _is_repeatable(
        self, key: Any, keywords: dict[str, Any], taken: Sequence[Any], varying: list[Any]
    ) -> bool:
        """Whether the key says all, and `call` finds the operands in the function's own order."""
        order, found = [self.aliases.get(name, name) for name in keywords], list(map(id, taken))
        unmistakable = len(set(found)) == len(found) or order == [
            name for name in self.defaults if name in order
        ]
        return NotImplemented not in key and found == list(map(id, varying)) and unmistakable

    def _check_options(self, given: dict[str, Any]) -> None:
        if not isinstance(given["name"], str | None):
            text = f"'name' must be str, but is {type(given['name']).__name__}"
            raise error(TypeError, self.name, text)
        if given.get("out") is not None:
            require_tensor(self.name, "out", given["out"])
        if self.creates and given["pin_memory"]:
            raise error(NotImplementedError, self.name, "pin_memory is not supported")

    def _bind(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
        if len(args) > len(self.positional):
            text = f"takes at most {len(self.positional)} positional arguments, but got {len(args)}"
            raise error(TypeError, self.name, text)
        names = self.positional
        if names[1:3] == ["index", "axis"] and len(args) > 1 and isinstance(args[1], int):
            names = [names[0], "axis", "index", *names[3:]]  # PyTorch's order, which Paddle takes
        given = dict(zip(names, args, strict=False))
        for name, value in keywords.items():
            if name not in self.defaults and name not in self.aliases:
                raise error(TypeError, self.name, f"got an unexpected keyword argument {name!r}")
            if name in given:
                raise error(TypeError, self.name, f"got multiple values for argument {name!r}")
            given[name] = value
        if keywords:
            resolve_aliases(self.name, given, self.aliases)
        return self.defaults | given


def operation(
    *,
    aliases: Mapping[str, str] | None = {},
    tail: Sequence[str] = ("name",),
    returns: type | None = None,
    creates: bool = False,
    view: bool = False,
    prepare: Callable[[dict[str, Any]], None] | None = None,
    writes: Sequence[str] = (),
    rejoin: Callable[..., Any] | None = None,
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Every function takes `name`, and `out` unless it `returns` a list or tuple of tensors.

    `aliases`: keywords beyond the common ones, such as `input` and `dim`. None refuses even those.
    `tail`: which of `name`, `out` and `dtype` may follow its other arguments by position.
    `creates`: it also takes `device`, `requires_grad` and `pin_memory`, and its result is a leaf.
    `view`: in Paddle its results share the memory of its first argument.
    `prepare`: checks or rewrites the user's arguments, by name, while numbers are still numbers.
    `writes`: arguments that it changes in place. It `returns` their new values first, for those
        that are not None, and the caller gets the rest. No gradient passes through them.
    `rejoin`: makes its result of those for groups of the list `x`. Dygraph takes a long list in
        groups, which share their code, where each length of list would be compiled anew.
    """

    def decorate(body: Callable[..., Any]) -> Callable[..., Any]:
        call = Operation(body, aliases, tail, returns, creates, prepare, writes, rejoin)
        if view:
            VIEWS.add(call.name)
        run = call.call

        @functools.wraps(body)
        def function(*args: Any, **keywords: Any) -> Any:
            return body(*args, **keywords) if thread.tracing else run(args, keywords)

        function.__dict__.update(
            __signature__=call.signature(), _operation=call, _aliases=call.aliases
        )
        return function

    return decorate
