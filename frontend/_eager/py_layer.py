"""Functions whose gradient the user writes."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Sequence
from itertools import starmap
from typing import Any

from oarlock._core.lines import error, user_line
from oarlock._core.state import catch_up, process, rewritten, thread
from oarlock._core.tensor_base import TensorBase
from oarlock._eager.autograd import no_grad
from oarlock._eager.storage import Form, times
from oarlock._eager.tape import Node, Packed, freed, overwritten, sources_of
from oarlock._eager.tensor import Tensor, fresh
from oarlock.runtime.gpu.arrays import zeros


class PyLayerContext:
    """What `forward` leaves for `backward`. It takes any attribute."""

    def __init__(self) -> None:
        self._saved: list[Any] = []
        self._unpacked: tuple[Any, ...] | None = None
        self._constant: tuple[Any, ...] = ()
        self._untouched: tuple[Any, ...] = ()
        self._materializes = True

    def save_for_backward(self, *tensors: Any) -> None:
        self._saved = list(tensors)

    def saved_tensor(self) -> tuple[Any, ...]:
        return tuple(self._saved) if self._unpacked is None else self._unpacked

    saved_tensors = property(saved_tensor)

    def mark_not_inplace(self, *args: Any) -> None:
        """These inputs are returned as they are, and stay where they were on the tape."""
        self._untouched = args

    def mark_non_differentiable(self, *args: Any) -> None:
        self._constant = args

    def set_materialize_grads(self, value: bool) -> None:
        """If it is off, a result that nothing used has None for a gradient, and not zeros."""
        self._materializes = bool(value)

    def set_grad_in_dtype_consistent(self, flag: bool) -> None:
        """A gradient always has the dtype of its tensor."""


def _flat(items: Iterable[Any]) -> list[Any]:
    return [x for item in items for x in (item if isinstance(item, list | tuple) else [item])]


def _position(tensor: Any, among: Sequence[Any]) -> int | None:
    return next((k for k, x in enumerate(among) if x is tensor), None)


class _Custom(Node):
    def __init__(
        self, layer: Any, context: PyLayerContext, inputs: list[Tensor], results: list[Tensor]
    ) -> None:
        self.time, self.sources, self._layer = next(times), sources_of(inputs), layer
        self._inputs, self._results = ([x._storage.form for x in xs] for xs in (inputs, results))
        self._context: PyLayerContext | None = context
        # A saved result is kept without its origin, which would make a cycle.
        self._made = {
            place: k
            for place, x in enumerate(context._saved)
            if (k := _position(x, results)) is not None and _position(x, context._constant) is None
        }
        for place, x in enumerate(context._saved):
            if isinstance(x, Tensor) and thread.saving:
                context._saved[place] = Packed(x)
            elif place in self._made:
                context._saved[place] = x.detach()

    def release(self) -> None:
        self._context = None

    def _restored(self, place: int, x: Any) -> Any:
        if isinstance(x, Packed):
            x = x.unpacked()
        elif isinstance(x, Tensor) and x._storage.clock[2] > self.time:
            raise overwritten(self._layer.__name__, f"a saved tensor of shape {x.shape}")
        if place in self._made and x.dtype.is_inexact:
            x = x.detach()
            x._origin, x._stop = (self, self._made[place]), False
        return x

    def backward(self, seeds: dict[int, Tensor], wanted: tuple[int, ...]) -> Sequence[Any]:
        if (context := self._context) is None:
            raise freed()

        def given(position: int, form: Form) -> Tensor | None:
            if position in seeds:
                return seeds[position].clone()  # the user may write to it
            dtype = form.dtype.storage
            return fresh(zeros(form.shape, dtype, form.gpu)) if context._materializes else None

        context._unpacked = tuple(self._restored(*pair) for pair in enumerate(context._saved))
        try:
            found = self._layer.backward(context, *starmap(given, enumerate(self._results)))
        finally:
            context._unpacked = None
        gradients = _flat(found if isinstance(found, list | tuple) else [found])
        if not max(self.sources) < len(gradients) <= len(self._inputs):
            count = len(self._inputs)
            raise self._misuse(f"{count} gradients, one for each Tensor, but gave {len(gradients)}")
        checked = list(map(self._checked, range(len(gradients)), gradients))
        return [checked[position] for position in wanted]

    def _checked(self, position: int, gradient: Any) -> Tensor | None:
        form = self._inputs[position]
        if gradient is None:
            return None
        if position not in self.sources:
            raise self._misuse(f"None at position {position}, as that input stops gradients")
        if not isinstance(gradient, Tensor) or gradient.shape != form.shape:
            got = gradient.shape if isinstance(gradient, Tensor) else type(gradient).__name__
            raise self._misuse(f"shape {list(form.shape)} at position {position}, but gave {got}")
        return gradient if gradient.dtype is form.dtype else gradient.cast(form.dtype)

    def _misuse(self, text: str) -> Exception:
        return error(ValueError, self._layer.__name__, f"backward must return {text}")


class PyLayer:
    """A subclass defines the static methods `forward` and `backward`, and is called by `apply`."""

    @staticmethod
    def forward(ctx: PyLayerContext, *args: Any, **keywords: Any) -> Any:
        raise NotImplementedError("a PyLayer must define forward")

    @staticmethod
    def backward(ctx: PyLayerContext, *args: Any) -> Any:
        """Takes a gradient for each Tensor that `forward` gave, and gives one for each it took."""
        raise NotImplementedError("a PyLayer must define backward")

    @classmethod
    def apply(cls, *args: Any, **keywords: Any) -> Any:
        inputs = [x for x in _flat([*args, *keywords.values()]) if isinstance(x, TensorBase)]
        taped = thread.grad_enabled and not all(x.stop_gradient for x in inputs)
        if taped and thread.adopt is not None:
            text = f"a saved model has only the forward of {cls.__name__}, so no gradient passes it"
            taped, line = False, user_line()
            warnings.warn_explicit(f"{line}: jit.save: {text}", UserWarning, line.file, line.number)
        if taped and not process.dynamic:
            raise error(NotImplementedError, cls.__name__, "a PyLayer has no gradient in a Program")
        context = PyLayerContext()
        with no_grad():
            returned = rewritten(cls.forward)(context, *args, **keywords)
        several = isinstance(returned, list | tuple)
        items = list(returned) if several else [returned]
        if not any(isinstance(x, TensorBase) for x in _flat(items)):
            raise error(ValueError, cls.__name__, "forward must return at least one Tensor")
        if not taped or not sources_of(inputs):
            return returned
        catch_up(f"it calls the PyLayer {cls.__name__}")
        items = _taped(cls, context, [x for x in inputs if isinstance(x, Tensor)], items)
        return (list if isinstance(returned, list) else tuple)(items) if several else items[0]


def _taped(layer: Any, context: PyLayerContext, inputs: list[Tensor], items: list[Any]) -> Any:
    results = [x for x in _flat(items) if isinstance(x, Tensor)]
    node, positions = _Custom(layer, context, inputs, results), iter(range(len(results)))

    def result(x: Any) -> Any:
        if not isinstance(x, Tensor):
            return x
        position = next(positions)
        if not x.dtype.is_inexact or _position(x, context._constant) is not None:
            return x.detach()
        # As in Paddle, an input that comes back counts as written in place.
        is_input = _position(x, inputs) is not None and _position(x, context._untouched) is None
        if is_input and not x.is_leaf and x._base is None:
            x._edits += 1
        else:
            x = x.detach()
        x._origin, x._stop = (node, position), False
        return x

    return [type(x)(map(result, x)) if type(x) in (list, tuple) else result(x) for x in items]
