"""The values that a Program keeps between runs, by name."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from oarlock._core.dtypes import own_array
from oarlock._core.lines import error
from oarlock._core.renaming import renamed
from oarlock._static.graph import Node
from oarlock._static.plan import EFFECTS, RANDOM_STATE
from oarlock._static.scope import DenseTensor, Scope, global_scope, holding

if TYPE_CHECKING:
    from oarlock._static.program import Program


def states_of(program: Program, mode: str = "all") -> list[Node]:
    """The parameters ("param"), the rest, such as an optimizer's state ("opt"), or "all"."""
    if mode not in ("all", "param", "opt"):
        raise error(ValueError, "state_dict", f"mode is 'all', 'param' or 'opt', not {mode!r}")

    def kind(node: Node) -> str:
        return "opt" if node.stop_gradient and node.name not in program._parameters else "param"

    states = (x for x in program._nodes if x.kind == "state" and x not in (RANDOM_STATE, EFFECTS))
    return [x for x in states if mode in ("all", kind(x))]


def value_of(node: Node, callee: str, scope: Scope | None = None) -> np.ndarray:
    """Not to be changed, as it may be the scope's own array."""
    if node.outside is not None:
        return node.outside.saved()
    if node.array is not None:
        return node.array
    if node.kind != "state":
        raise error(ValueError, callee, f"{node.name!r} has a value only while its Program runs")
    return np.asarray((scope or global_scope())._value(node.name, callee))


def state_dict(
    program: Program, mode: str = "all", scope: Scope | None = None
) -> dict[str, DenseTensor]:
    """Copies of the Program's parameters, of its other state, or of both."""
    nodes = states_of(program, mode)
    return {x.name: holding(value_of(x, "state_dict", scope).copy()) for x in nodes}


def set_state_dict(
    program: Program, state_dict: Mapping[str, Any], scope: Scope | None = None
) -> None:
    """Sets the variables that have an entry, and warns of entries that none takes."""
    if not isinstance(state_dict, Mapping):
        text = f"expected a dictionary, but got {type(state_dict).__name__}"
        raise error(TypeError, "set_state_dict", text)
    keys = keys_for(states_of(program), state_dict)
    keys = keys_for(states_of(program, "param"), state_dict) | keys
    restore(keys, state_dict, "set_state_dict", scope)
    if unused := sorted(state_dict.keys() - keys.values()):
        warnings.warn(f"the Program has no variables for {unused}", stacklevel=2)


def keys_for(nodes: Sequence[Node], state: Mapping[str, Any]) -> dict[Node, str]:
    """Each node's entry, if it has one. A Program that was built again has other names."""
    found = {x: x.name for x in nodes if x.name in state}
    if len(found) == len(nodes):
        return found
    shapes = {key: list(np.shape(np.asarray(value))) for key, value in state.items()}
    former = renamed(shapes, {x.name: list(x.shape) for x in nodes})
    return found if former is None else {x: former[x.name] for x in nodes}


def restore(
    keys: Mapping[Node, str], state: Mapping[str, Any], callee: str, scope: Scope | None = None
) -> None:
    """If a value does not fit, nothing changes."""
    arrays = {x: own_array(state[key], x.dtype, f"{callee}: {key!r}") for x, key in keys.items()}
    for node, array in arrays.items():
        # Paddle's older Programs keep the learning rate in a vector.
        if array.shape != node.shape and not (node.outside and array.size == 1):
            text = f"{keys[node]!r} has shape {list(node.shape)}, but got {list(array.shape)}"
            raise error(ValueError, callee, text)
    for node, array in arrays.items():
        if node.outside is not None:
            node.outside.restore(array)
        else:
            (scope or global_scope()).var(node.name)._array = array
