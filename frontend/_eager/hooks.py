"""What users attach to a tensor's gradient."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

from oarlock._core.lines import error
from oarlock._core.state import catch_up, thread
from oarlock._eager.tensor import Tensor


class Hooks:
    """Those of one leaf, or of one result on the tape. `keeper` gives who retains the gradient."""

    def __init__(self) -> None:
        self.functions: dict[object, Callable[[Tensor], Any]] = {}
        self.keeper: Callable[[], Tensor | None] = lambda: None

    def applied(self, gradient: Tensor) -> Tensor:
        for function in list(self.functions.values()):
            # A copy, as the same gradient may be on its way to another tensor too.
            given = gradient.clone()
            changed = function(given)
            if not isinstance(changed, Tensor | None):
                text = f"a hook must return a Tensor or None, not {type(changed).__name__}"
                raise error(TypeError, "backward", text)
            if changed is not None:
                gradient._require_like(changed, "the result of a hook")
            gradient = given if changed is None else changed._moved(gradient._gpu)
        return gradient


class HookHandle:
    def __init__(self, hooks: Hooks, function: Callable[[Tensor], Any]) -> None:
        self._functions, self._key = hooks.functions, object()
        self._functions[self._key] = function

    def remove(self) -> bool:
        """Whether the hook was still there."""
        return self._functions.pop(self._key, None) is not None


def _hooks_of(tensor: Tensor) -> Hooks:
    origin = tensor._source()
    catch_up("it adds a hook")
    if origin is None:
        tensor._hooks = tensor._hooks or Hooks()
        return tensor._hooks
    node, position = origin
    node.expose()
    node.hooks = node.hooks or {}
    return node.hooks.setdefault(position, Hooks())


def register_hook(self: Tensor, hook: Callable[[Tensor], Any]) -> HookHandle:
    """`hook` gets the tensor's whole gradient, and may return another in its place."""
    if self.stop_gradient:
        raise error(RuntimeError, "register_hook", "the tensor has stop_gradient=True")
    if not callable(hook):
        raise error(TypeError, "register_hook", f"a {type(hook).__name__} cannot be called")
    return HookHandle(_hooks_of(self), hook)


def retain_grads(self: Tensor) -> None:
    """Makes `backward` fill its `grad`, although it is no leaf."""
    if not self.is_leaf:
        _hooks_of(self).keeper = weakref.ref(self)


class saved_tensors_hooks:
    """In this context the tape keeps `pack_hook(tensor)`, and later calls `unpack_hook` on that."""

    def __init__(self, pack_hook: Callable[..., Any], unpack_hook: Callable[..., Any]) -> None:
        self._pair = pack_hook, unpack_hook

    def __enter__(self) -> None:
        thread.saving = (*thread.saving, self._pair)

    def __exit__(self, *exception: object) -> None:
        thread.saving = thread.saving[:-1]


for _name in ("retain_grads", "retain_grad"):
    setattr(Tensor, _name, retain_grads)
setattr(Tensor, "register_hook", register_hook)  # noqa: B010
