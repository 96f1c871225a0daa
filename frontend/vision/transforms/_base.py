"""What makes a transform, and a series of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from oarlock._core.lines import error
from oarlock._core.state import process
from oarlock._core.tensor_base import TensorBase


class Compose:
    """Calls its transforms one after another."""

    def __init__(self, transforms: Sequence[Callable[[Any], Any]]) -> None:
        self.transforms = transforms

    def __call__(self, data: Any) -> Any:
        for transform in self.transforms:
            data = transform(data)
        return data

    def __repr__(self) -> str:
        lines = "".join(f"\n    {transform}" for transform in self.transforms)
        return f"{type(self).__name__}({lines}\n)"


class BaseTransform:
    """Takes an image, or a tuple whose parts `keys` names. Any further parts pass unchanged.

    A subclass has a method `_apply_KEY` for each key. What `_get_params` makes of the whole tuple
    is in `self.params` for them all.
    """

    def __init__(self, keys: Sequence[str] | None = None) -> None:
        keys = ("image",) if keys is None else keys
        if not isinstance(keys, list | tuple):
            raise error(ValueError, self._callee, f"keys must be a list of names, but is {keys!r}")
        if unknown := [key for key in keys if not hasattr(self, f"_apply_{key}")]:
            raise self._lacks(unknown[0])
        self.keys, self.params = keys, None

    @property
    def _callee(self) -> str:
        return type(self).__name__

    def _lacks(self, key: str) -> Exception:
        return error(NotImplementedError, self._callee, f"there is no method _apply_{key}")

    def _get_params(self, inputs: tuple[Any, ...]) -> Any:
        return None

    def __call__(self, inputs: Any) -> Any:
        inputs = inputs if isinstance(inputs, tuple) else (inputs,)
        self.params = self._get_params(inputs)
        pairs = zip(self.keys, inputs, strict=False)
        outputs = (
            *(getattr(self, f"_apply_{key}")(x) for key, x in pairs),
            *inputs[len(self.keys) :],
        )
        return outputs[0] if len(outputs) == 1 else outputs

    def _apply_image(self, image: Any) -> Any:
        raise self._lacks("image")

    def _apply_boxes(self, boxes: Any) -> Any:
        raise self._lacks("boxes")

    def _apply_mask(self, mask: Any) -> Any:
        raise self._lacks("mask")


class Drawing(BaseTransform):
    """A transform that draws from Python's `random` or NumPy's, in the order that Paddle does."""

    def __call__(self, inputs: Any) -> Any:
        parts = inputs if isinstance(inputs, tuple) else (inputs,)
        if not process.dynamic and any(isinstance(x, TensorBase) for x in parts[: len(self.keys)]):
            text = "a Program would keep one draw for ever; transform the data before feeding it"
            raise error(NotImplementedError, self._callee, text)
        return super().__call__(inputs)

    def _chance(self, prob: float) -> float:
        if not 0 <= prob <= 1:
            raise error(AssertionError, self._callee, f"prob must be from 0 to 1, but is {prob}")
        return prob
