"""The tensors that an optimizer keeps for each parameter, and their form in a state dict."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock._core.dtypes import own_array
from oarlock._core.lines import error
from oarlock._core.names import unique_name
from oarlock._core.renaming import match_names
from oarlock._layers.initializers import Constant
from oarlock._ops.creation import to_tensor
from oarlock._static.graph import Node
from oarlock._static.program import Variable
from oarlock._static.scope import global_scope
from oarlock.dialects.dtypes import DType

Fitted = list[tuple[Any, dict[str, np.ndarray]]]


class Moment(NamedTuple):
    key: str  # Paddle's name for it
    first: float = 0.0
    single: bool = False  # of shape [1], and not the parameter's
    narrow: bool = False  # in a half type if the parameter is
    copies: int = 0  # the size of an axis before the parameter's own, if it has one
    counts: bool = False  # in int64

    def shape(self, parameter: Any) -> list[int]:
        leading = [self.copies] if self.copies else []
        return [1] if self.single else [*leading, *parameter.shape]

    def dtype(self, parameter: Any) -> DType:
        if self.counts:
            return DType.INT64
        return parameter.dtype if self.narrow else parameter.dtype.computed_as


_MASTER = Moment("fp32_master")


def identity(parameter: Any) -> Any:
    """Several Variables may stand for one parameter."""
    return parameter.name if isinstance(parameter, Variable) else parameter


class Moments:
    """`kinds` says which moments a parameter has, by the name of the update's argument."""

    def __init__(self, kinds: Callable[[Any], dict[str, Moment]], multi_precision: bool) -> None:
        self._kinds, self._multi_precision = kinds, multi_precision
        self._owned: dict[Any, tuple[Any, dict[str, Any]]] = {}
        # By Paddle's name for the kind, and then by the parameter's name.
        self.by_kind: dict[str, dict[str, Any]] = {}

    def _all_kinds(self, parameter: Any) -> dict[str, Moment]:
        mastered = self._multi_precision and parameter.dtype.is_half
        return {**({"master": _MASTER} if mastered else {}), **self._kinds(parameter)}

    def keep_masters(self, wanted: bool) -> None:
        """Comes after the parameters were cast, which may be after their first step."""
        self._multi_precision = wanted
        for parameter, tensors in self._owned.values():
            if "master" not in self._all_kinds(parameter):
                tensors["master"] = None
            elif tensors["master"] is None:
                tensors["master"] = _made(_MASTER, parameter, f"{parameter.name}_{_MASTER.key}")

    def of(self, parameter: Any) -> dict[str, Any]:
        """The tensors, which are made when first asked for. `master` may be None."""
        if (key := identity(parameter)) not in self._owned:
            tensors: dict[str, Any] = {"master": None}
            for argument, kind in self._all_kinds(parameter).items():
                owner = parameter if tensors["master"] is None else tensors["master"]
                tensors[argument] = _made(kind, parameter, f"{owner.name}_{kind.key}")
                if kind is not _MASTER:
                    self.by_kind.setdefault(kind.key, {})[parameter.name] = tensors[argument]
            self._owned[key] = parameter, tensors
        return self._owned[key][1]

    def saved(self) -> dict[str, Any]:
        owned = self._owned.values()
        state = {x.name: x for _, xs in owned for key, x in xs.items() if key != "master"}
        if masters := {p.name: xs["master"] for p, xs in owned if xs["master"] is not None}:
            state["master_weights"] = masters
        if len({p.name for p, _ in owned}) < len(owned) and state:
            text = "two parameters have the same name, so their state would have the same keys"
            raise error(ValueError, "state_dict", text)
        return state

    def fitted(self, state: Mapping[str, Any], parameters: Sequence[Any]) -> Fitted:
        """Finds each saved value's parameter, and checks it. Nothing changes yet."""
        listed = {identity(x): x for x in parameters if not isinstance(x, str)}
        known = list((listed | {key: x for key, (x, _) in self._owned.items()}).values())
        kinds = {kind.key: kind for x in known[:1] for kind in self._kinds(x).values()}
        saved = _by_owner(state, kinds)
        shapes = {
            owner: next(list(x.shape) for key, (_, x) in values.items() if _is_full(key, kinds))
            for owner, values in saved.items()
            if any(_is_full(key, kinds) for key in values)
        }
        owners = match_names(shapes, known)
        return [(x, self._arrays(x, owner, saved[owner])) for owner, x in owners.items()]

    def _arrays(self, parameter: Any, owner: str, values: Mapping[str, Any]) -> dict[str, Any]:
        arrays = {}
        for argument, kind in self._all_kinds(parameter).items():
            if kind.key in values:
                key, value = values[kind.key]
                array = arrays[argument] = own_array(value, kind.dtype(parameter), "set_state_dict")
                if list(array.shape) != (shape := kind.shape(parameter)):
                    text = f"{key!r} must have shape {shape}, but has {list(array.shape)}"
                    raise error(ValueError, "set_state_dict", text)
            elif kind is not _MASTER:
                raise error(ValueError, "set_state_dict", f"'{owner}_{kind.key}_0' is missing")
        return arrays

    def restore(self, fitted: Fitted) -> None:
        """Moments that were not saved start afresh, as they had not been used then."""
        given = {id(self.of(parameter)): arrays for parameter, arrays in fitted}
        for parameter, tensors in self._owned.values():
            for argument, kind in self._all_kinds(parameter).items():
                array = given.get(id(tensors), {}).get(argument)
                array = _first(kind, parameter) if array is None else array
                if isinstance(parameter, Variable):
                    global_scope().var(tensors[argument].name).set(array)
                else:
                    tensors[argument].set_value(array)


def _first(kind: Moment, parameter: Any) -> np.ndarray:
    first = own_array(np.array(kind.first), kind.dtype(parameter), "optimizer")
    return np.broadcast_to(first, kind.shape(parameter))


def _made(kind: Moment, parameter: Any, name: str) -> Any:
    if isinstance(parameter, Variable):
        shape = tuple(kind.shape(parameter))
        tensor = Variable(Node("state", unique_name(name), kind.dtype(parameter), shape))
        Constant(kind.first)(tensor)
        return tensor
    made = to_tensor(_first(kind, parameter), place=parameter.place)
    made.name = f"{name}_0"
    return made


def _is_full(key: str, kinds: Mapping[str, Moment]) -> bool:
    kind = kinds.get(key, _MASTER)
    return not (kind.single or kind.copies)


def _by_owner(state: Mapping[str, Any], kinds: Mapping[str, Moment]) -> dict[str, dict[str, Any]]:
    """For each saved parameter's name and kind of moment, the key and the value."""
    pattern = re.compile(rf"(.+?)(?:_{_MASTER.key}_\d+)?_({'|'.join(kinds) or '$'})_\d+")
    saved: dict[str, dict[str, Any]] = {}
    for key, value in state.items():
        if key == "master_weights":
            for owner, master in value.items():
                saved.setdefault(owner, {})[_MASTER.key] = f"{key}.{owner}", master
        elif found := pattern.fullmatch(key):
            saved.setdefault(found[1], {})[found[2]] = key, value
        elif key != "StructuredToParameterName@@":
            text = f"{key!r} is not state of this optimizer, which keeps {list(kinds)}"
            raise error(ValueError, "set_state_dict", text)
    return saved
