"""Other names for keywords, such as `dim` for `axis`, which Paddle takes from PyTorch."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any

from oarlock._core.lines import error

_COMMON_ALIASES = {"input": "x", "other": "y", "dim": "axis", "keepdims": "keepdim"}
_COMMON_ALIASES |= {"x": "input", "axis": "dim"}


def resolve_aliases(callee: str, keywords: dict[str, Any], aliases: Mapping[str, str]) -> None:
    for alias in aliases.keys() & keywords.keys():
        if aliases[alias] in keywords:
            raise error(ValueError, callee, f"got both {aliases[alias]!r} and its alias {alias!r}")
        keywords[aliases[alias]] = keywords.pop(alias)


def offered_aliases(own: Collection[str], aliases: Mapping[str, str]) -> dict[str, str]:
    """These aliases, and the common ones that fit a function with its `own` parameters."""
    common = {old: new for old, new in _COMMON_ALIASES.items() if new in own and old not in own}
    return common | dict(aliases)


def aliased(
    implied: Mapping[str, Any] = {}, /, **aliases: str
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Gives these aliases, and the common ones, to a function that is not an operation itself.

    A call that uses an alias has the `implied` defaults.
    """

    def decorate(body: Callable[..., Any]) -> Callable[..., Any]:
        own = [*inspect.signature(body).parameters]
        offered = offered_aliases(own, aliases)

        @functools.wraps(body)
        def function(*args: Any, **keywords: Any) -> Any:
            if keywords and not offered.keys().isdisjoint(keywords):
                for name in implied.keys() - own[: len(args)]:
                    keywords.setdefault(name, implied[name])
                resolve_aliases(body.__qualname__.partition(".")[0], keywords, offered)
            return body(*args, **keywords)

        function.__dict__["_aliases"] = offered
        return function

    return decorate
