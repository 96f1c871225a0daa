"""Functions that run before and after a layer's `forward`."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from oarlock._core.lines import error
from oarlock._core.state import rewritten


@dataclass(eq=False)
class Hook:
    owner: Hooks
    key: int
    function: Callable[..., Any]
    with_kwargs: bool
    always_call: bool  # even if `forward` raises

    def remove(self) -> None:
        self.owner.pop(self.key, None)


class Hooks(OrderedDict[int, Hook]):
    _made = 0

    def add(
        self,
        function: Callable[..., Any],
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> Hook:
        if not callable(function):
            raise error(TypeError, "Layer", f"a hook cannot be {type(function).__name__}")
        self._made += 1
        hook = self[self._made] = Hook(self, self._made, function, with_kwargs, always_call)
        self.move_to_end(hook.key, last=not prepend)
        return hook


def call_with_hooks(layer: Any, inputs: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    waiting, output = list(layer._forward_post_hooks.values()), None

    def after(hook: Hook) -> Any:
        return rewritten(hook.function)(layer, inputs, *[keywords] * hook.with_kwargs, output)

    try:
        for hook in list(layer._forward_pre_hooks.values()):
            changed = rewritten(hook.function)(layer, inputs, *[keywords] * hook.with_kwargs)
            if changed is not None and not hook.with_kwargs:
                inputs = changed if isinstance(changed, tuple) else (changed,)
            elif isinstance(changed, tuple) and len(changed) == 2:
                inputs, keywords = changed
            elif changed is not None:
                text = "a hook with keywords must return None, or the inputs and the keywords"
                raise error(RuntimeError, type(layer).__name__, text)
        output = rewritten(layer.forward)(*inputs, **keywords)
        while waiting:
            output = output if (changed := after(waiting.pop(0))) is None else changed
        return output
    finally:
        for hook in waiting:
            if hook.always_call:
                after(hook)
