"""In a Program, a write rebinds the variable, its base and the base's other views."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any
from weakref import WeakSet, WeakValueDictionary

from oarlock._core.calls import Call
from oarlock._core.operations import HOOKS
from oarlock._core.state import thread
from oarlock._core.views import MAY_COPY, Hop, apply, followed, written_back
from oarlock._eager.autograd import enable_grad
from oarlock._static.program import Variable, default_main_program

_PERMUTING = {"transpose", "swapaxes", "matrix_transpose", "t", "moveaxis"}


class _Family:
    """A base and its views. Each view has the `_hops` that lead to it.

    Its `rivals` may be the same memory, so a write to one of them spoils it.
    """

    is_spoiled = False

    def __init__(self, base: Variable) -> None:
        self.base = base
        self.views: WeakValueDictionary[int, Variable] = WeakValueDictionary()
        self.rivals: WeakSet[_Family] = WeakSet()


def _family(x: Variable) -> _Family:
    if "_family" not in vars(x):
        vars(x).update(_family=_Family(x), _hops=())
    return x._family


def may_be(result: Variable, source: Variable) -> None:
    """Notes that a branch or a loop may have passed `source` on as its result."""
    own, other = _family(result), _family(source)
    for rival in {other, *other.rivals} - {own}:
        own.rivals.add(rival)
        rival.rivals.add(own)


def _join(view: Variable, family: _Family, hops: Sequence[Hop]) -> None:
    vars(view).update(_family=family, _hops=tuple(hops))
    family.views[id(view)] = view


def _copies(call: Call, x: Variable, rest: Sequence[Any], result: Variable) -> bool:
    """As in dygraph: picking by a tensor does, and a reshape that no strides can express."""
    if call.name == "getitem":
        flags = any(isinstance(item, bool) for item in dict(call.arguments)["index"])
        return flags or any(item.ndim for item in rest)
    if call.name not in MAY_COPY or not (hops := vars(x).get("_hops")):
        return False
    from oarlock._eager.layouts import layouts_of
    from oarlock._eager.storage import form_of

    base, strides = x._family.base, None
    if any(hop.rest for hop in hops) or -1 in (*base.shape, *result.shape):
        joins = call.name not in ("squeeze", "unsqueeze", "unflatten")
        return joins and any(hop.call.name in _PERMUTING for hop in hops)
    form = form_of(base.dtype.storage, tuple(base.shape), None)
    for hop, shapes in zip((*hops, Hop(call, (), 0)), (*x._shapes, [result.shape]), strict=True):
        if hop.call.name != "detach":
            forms = [form_of(base.dtype.storage, tuple(shape), None) for shape in shapes]
            layouts = layouts_of(
                hop.call.name, hop.call.bound([form]), strides or form.strides, forms
            )
            if layouts is None:
                return True
            form, strides = forms[hop.position], layouts[hop.position].strides
    return False


def link(call: Call, operands: list[Variable], results: list[Variable]) -> None:
    x, *rest = operands
    if results and not _copies(call, x, rest, results[0]):
        program, family = default_main_program(), _family(x)
        # The view stays where it is if its bounds are written later.
        frozen = [Variable(program._read(item, call.name)) for item in rest]
        for position, result in enumerate(results):
            _join(result, family, (*x._hops, Hop(call, frozen, position)))
            vars(result)["_shapes"] = (*vars(x).get("_shapes", ()), [y.shape for y in results])


def _overwrite(self: Variable, result: Variable) -> None:
    family = vars(self).get("_family")
    if family is None or _types_differ(self, result):
        _leave(self)
        self._become(result)
        return
    for rival in family.rivals:
        rival.is_spoiled = True
    base, hops = family.base, self._hops
    value = result
    if hops:
        kept = [hop for hop in hops if hop.call.name != "detach"]
        value = written_back(base, kept, result)
        if len(kept) < len(hops) or not thread.grad_enabled:
            with enable_grad():
                value = apply("revalued", x=base, value=value.detach())
    base._become(value)
    # A view that an earlier branch made has ended with that branch.
    for view in [x for x in family.views.values() if x._node in default_main_program()._nodes]:
        stop = view.stop_gradient and any(hop.call.name == "detach" for hop in view._hops)
        with enable_grad():
            view._become(followed(base, view._hops))
        view.stop_gradient = view.stop_gradient or stop


def _types_differ(a: Variable, b: Variable) -> bool:
    if (a.dtype, a.ndim) != (b.dtype, b.ndim):
        return True
    return any(m != n and -1 not in (m, n) for m, n in zip(a.shape, b.shape, strict=True))


def _leave(x: Variable) -> None:
    """Its family goes on with a twin in its place."""
    if (family := vars(x).pop("_family", None)) is not None:
        family.views.pop(id(x), None)
        if family.base is x:
            family.base = Variable(x._node)
            vars(family.base).update(_family=family, _hops=())
        vars(x).pop("_shapes", None)
        del x._hops


def _become_view(self: Variable, result: Variable) -> None:
    _leave(self)
    self._become(result)
    if "_family" in vars(result):
        _join(self, result._family, result._hops)
        vars(self)["_shapes"] = result._shapes


HOOKS["link"] = link
setattr(Variable, "_overwrite", _overwrite)  # noqa: B010
setattr(Variable, "_become_view", _become_view)  # noqa: B010
