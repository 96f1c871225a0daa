"""What a call gives, found without running it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from oarlock._core.calls import Call, Runtime
from oarlock._core.lines import Line, user_line
from oarlock._core.operations import VIEWS
from oarlock._eager.dispatch import Site
from oarlock._eager.storage import Form, form_of
from oarlock._jit.outlines import Callee
from oarlock._jit.rules import rule_for
from oarlock.dialects.dtypes import BY_LABEL
from oarlock.runtime.artifact import MOST_GUARDED_VALUES
from oarlock.runtime.gpu.devices import Device


class Kind(NamedTuple):
    """A call on operands of fixed shapes. `line` is where it was first seen."""

    callee: Callee
    forms: list[Form]
    may_fail: bool
    line: Line


_callee = lru_cache(maxsize=4096)(Callee)


def kind_of(call: Call, operands: Sequence[Any], gpu: Device | None) -> Kind:
    """An operand is a `Form` or a `Runtime`."""
    # A text, since to Python 1, 1.0 and True are all the same.
    text = repr((call, [type(x.value).__name__ for x in operands if type(x) is Runtime]))
    rule, shapes = rule_for(text, call, operands)
    dtypes = [BY_LABEL[label] for label, _ in rule.results]
    forms = [form_of(x.storage, shape, gpu) for x, shape in zip(dtypes, shapes, strict=True)]
    roles = tuple(x.role if type(x) is Runtime else None for x in operands)
    results = tuple(zip(dtypes, map(len, shapes), strict=True))
    callee = _callee(text, roles, results, rule.is_dear)
    callee.call = call
    return Kind(callee, forms, rule.may_fail, user_line())


@lru_cache(maxsize=1024)
def kind_alike(call: Call, form: Form) -> Kind:
    """Of a call without settings, whose operands and result all have that form."""
    roles = (None,) * len(call.arguments)
    callee = _callee(repr(call), roles, ((form.dtype, len(form.shape)),), False)
    callee.call = call
    return Kind(callee, [form], False, user_line())


class SiteFacts:
    """What can be worked out once about a site. It has no `kind` if only running it can tell.

    One that `is_small` may be arithmetic on sizes.
    """

    def __init__(self, site: Site) -> None:
        self.may_alias = site.call.name in VIEWS
        self.measures = site.call.name in ("shape", "numel")
        self.is_late = any(type(x) is Form and x.is_late for x in site.operands)
        try:
            self.kind: Kind | None = kind_of(site.call, site.operands, site.gpu)
        except NotImplementedError:
            self.kind = None
        forms = [x for x in site.operands if type(x) is Form]
        on_sizes = self.measures or (bool(forms) and all(map(_is_small, forms)))
        gives_sizes = self.kind is not None and all(map(_is_small, self.kind.forms))
        self.is_small = on_sizes and gives_sizes and not site.writes
        self.is_unusual = self.is_small or self.is_late or not self.kind or site.downloads


def _is_small(form: Form) -> bool:
    return not form.is_late and math.prod(form.shape) <= MOST_GUARDED_VALUES
