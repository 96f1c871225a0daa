"""Checks the arguments of a call by their annotations, and sets its operands apart."""

from __future__ import annotations

import inspect
from typing import Any

import numpy as np

from oarlock._core.calls import Runtime, Slot, slot
from oarlock._core.dtypes import as_dtype
from oarlock._core.lines import error
from oarlock._core.shortcuts import NUMBERS
from oarlock._core.state import process
from oarlock._core.tensor_base import TensorBase
from oarlock.dialects.dtypes import DType

_ABSENT = inspect.Parameter.empty
_PLAIN_TYPES: dict[str, Any] = {"int": int, "float": int | float, "bool": int | None, "str": str}
_PLAIN_TYPES["complex"] = int | float | complex
HOLDING_TENSORS = ("Tensor", "Operand", "Scalar", "Exponent", "Index")


def operand_positions(argument: Any) -> list[int]:
    """Of the operands in an argument of a `Call`."""
    if isinstance(argument, tuple):
        return [position for item in argument for position in operand_positions(item)]
    return [argument.position] if isinstance(argument, Slot) else []


def require_tensor(callee: str, name: str, value: Any) -> None:
    if not isinstance(value, TensorBase):
        raise _not_a("a Tensor", callee, name, value)


def _not_a(wanted: str, callee: str, name: str, value: Any) -> Exception:
    text = f"{name!r} must be {wanted}, but is {type(value).__name__}"
    return error(ValueError if process.dynamic else TypeError, callee, text)


def _is_small_half(number: Any) -> bool:
    return not isinstance(number, complex) and 2 * number in range(-8, 17)


class Taker:
    """Takes the arguments of one call, and collects its `operands`.

    Unless it is `strict`, an `Operand` may be a number.
    """

    def __init__(self, callee: str, strict: bool) -> None:
        self._callee, self._strict = callee, strict
        self.operands: list[Any] = []

    def take(self, name: str, kind: str, value: Any) -> Any:
        """The argument as a `Call` holds it."""
        if isinstance(value, TensorBase) and kind != "Tensors":
            is_plain = kind.removesuffix(" | None") in _PLAIN_TYPES
            at_hand = process.dynamic and value._is_at_hand()
            if kind.startswith(HOLDING_TENSORS) or not (at_hand or is_plain):
                return self._operand(value)
            if process.dynamic:  # an axis or a size, whose elements are at hand
                value = value.item() if is_plain else value.tolist()
        if value is _ABSENT:
            raise error(TypeError, self._callee, f"the argument {name!r} is missing")
        if value is None and kind == "FloatByDefault":
            return process.default_dtype
        if value is None and kind.endswith("None"):
            return None
        if kind.startswith(("DTypeLike", "FloatByDefault")):
            return as_dtype(value, self._callee)
        if kind == "Tensors":
            if not isinstance(value, list | tuple):
                raise _not_a("a list of Tensors", self._callee, name, value)
            return tuple([self.take(name, "Tensor", item) for item in value])
        if kind.startswith("Tensor") or (kind == "Operand" and self._strict):
            require_tensor(self._callee, name, value)
        if kind.startswith(("Operand", "Scalar", "Exponent")):
            return self._number(name, kind, value)
        return self._setting(name, kind, value)

    def _operand(self, value: Any) -> Slot:
        self.operands.append(value)
        return slot(len(self.operands) - 1)

    def _number(self, name: str, kind: str, value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        if not isinstance(value, NUMBERS):
            require_tensor(self._callee, name, value)
        if isinstance(value, int) and not -(2**63) <= value < 2**63:
            value = float(value)
        if not process.dynamic or (kind == "Exponent" and _is_small_half(value)):
            return value
        return self._operand(Runtime("number", value))

    def _setting(self, name: str, kind: str, value: Any) -> Any:
        """It becomes part of the code, except that in dygraph a size above 1 is an operand."""
        if isinstance(value, np.generic | np.ndarray):
            value = value.tolist()
        plain = kind.removesuffix(" | None")
        if not isinstance(value, _PLAIN_TYPES.get(plain, object)):
            text = f"{name!r} must be {plain}, but is {type(value).__name__}"
            raise error(TypeError, self._callee, text)
        if isinstance(value, list | tuple | range):
            return tuple([self.take(name, f"{kind} | None", item) for item in value])
        is_size = kind.startswith(("Sizes", "Index")) and type(value) is int
        if process.dynamic and is_size and 1 < value < 2**31:
            return self._operand(Runtime("size", value))
        if value is not None and not isinstance(value, (*NUMBERS, str, DType)):
            raise error(TypeError, self._callee, f"{name!r} cannot be {type(value).__name__}")
        return value
