"""`Layer`: calls and their hooks, state dicts, and moves to another dtype or device."""

from __future__ import annotations

import re
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping, Sequence
from reprlib import recursive_repr
from textwrap import indent
from typing import Any, NamedTuple, Self

from oarlock._core.dtypes import as_dtype, own_array
from oarlock._core.lines import error
from oarlock._core.names import unique_name
from oarlock._core.places import as_gpu, numbered_gpu, on_device, place_of
from oarlock._core.state import process, rewritten
from oarlock._eager.tensor import Tensor
from oarlock._layers.hooks import Hook, Hooks, call_with_hooks
from oarlock._layers.initializers import Initializer
from oarlock._layers.parameters import create_tensor, make_parameter
from oarlock._layers.tree import Tree
from oarlock._static.scope import global_scope

_WORD_START = re.compile(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])")


class _Mismatch(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]


class Layer(Tree):
    """A function with parameters. A subclass sets them as attributes, and defines `forward`."""

    def __init__(self, name_scope: str | None = None, dtype: Any = None) -> None:
        kind = type(self).__name__
        self.training = True
        self._full_name = unique_name(name_scope or _WORD_START.sub("_", kind).lower())
        self._dtype = as_dtype(dtype or process.default_dtype, kind).label
        self._forward_pre_hooks, self._forward_post_hooks = Hooks(), Hooks()
        self._state_dict_hooks = Hooks()

    def __call__(self, *inputs: Any, **keywords: Any) -> Any:
        if self._forward_pre_hooks or self._forward_post_hooks:
            return call_with_hooks(self, inputs, keywords)
        return rewritten(self.forward)(*inputs, **keywords)

    def forward(self, *inputs: Any, **keywords: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define forward")

    def register_forward_pre_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> Hook:
        """`hook(layer, inputs)` runs before `forward`, and may return other inputs."""
        return self._forward_pre_hooks.add(hook, prepend, with_kwargs)

    def register_forward_post_hook(
        self,
        hook: Callable[..., Any],
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> Hook:
        """`hook(layer, inputs, output)` runs after `forward`, and may return another output."""
        return self._forward_post_hooks.add(hook, prepend, with_kwargs, always_call)

    register_forward_hook = register_forward_post_hook

    def register_state_dict_hook(self, hook: Callable[..., Any]) -> Hook:
        """`hook(state)` may return another dictionary for `state_dict` to give."""
        return self._state_dict_hooks.add(hook)

    def extra_repr(self) -> str:
        """The settings that `repr` shows."""
        return ""

    @recursive_repr()
    def __repr__(self) -> str:
        lines = [f"({name}): {layer!r}" for name, layer in self._sub_layers.items()]
        inside = self.extra_repr()
        if lines:
            inside += "\n" + indent("\n".join(lines), "  ") + "\n"
        return f"{type(self).__name__}({inside})"

    def full_name(self) -> str:
        return self._full_name

    def create_parameter(
        self,
        shape: Sequence[int],
        attr: Any = None,
        dtype: Any = None,
        is_bias: bool = False,
        default_initializer: Initializer | None = None,
        device: Any = None,
    ) -> Any:
        with on_device(device, "create_parameter"):
            return make_parameter(
                self._full_name, shape, dtype or self._dtype, attr, is_bias, default_initializer
            )

    def create_tensor(
        self, name: str | None = None, persistable: bool | None = None, dtype: Any = None
    ) -> Any:
        """An empty tensor, for `assign` to fill."""
        name = f"{self._full_name}.{name or unique_name('_generated_var')}"
        return create_tensor(dtype or self._dtype, name, bool(persistable))

    create_variable = create_tensor

    def to_static_state_dict(
        self,
        destination: Any = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
        use_hook: bool = True,
        keep_vars: bool = True,
    ) -> dict[str, Any]:
        """`state_dict`, and the buffers that are not persistable too."""
        where = include_sublayers, structured_name_prefix
        state = self.state_dict(destination, *where, use_hook, keep_vars)
        for key, x in self._state(structured_name_prefix, include_sublayers, transient=True):
            state.setdefault(key, x if keep_vars else x.detach())
        return state

    def apply(self, fn: Callable[[Layer], Any]) -> Self:
        """Calls `fn` on every sublayer, and then on this one."""
        for layer in self.children():
            layer.apply(fn)
        fn(self)
        return self

    def train(self, mode: bool = True) -> Self:
        if not isinstance(mode, bool):
            raise error(ValueError, "train", f"mode must be bool, but is {type(mode).__name__}")
        for layer in self.sublayers(include_self=True):
            layer.training = mode
        return self

    def eval(self) -> Self:
        return Layer.train(self, False)

    def clear_gradients(self, set_to_zero: bool = True) -> None:
        for parameter in self.parameters():
            parameter.clear_gradient(set_to_zero)

    def zero_grad(self, set_to_none: bool = True) -> None:
        self.clear_gradients(not set_to_none)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        for parameter in self.parameters():
            parameter.stop_gradient = not requires_grad
        return self

    def state_dict(
        self,
        destination: Any = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
        use_hook: bool = True,
        keep_vars: bool = True,
        *,
        prefix: str = "",
    ) -> Any:
        """The parameters and persistable buffers, by their paths. They are not copies."""
        state = OrderedDict() if destination is None else destination
        for key, value in self._state(prefix or structured_name_prefix, include_sublayers):
            state[key] = value if keep_vars else value.detach()
        for hook in list(self._state_dict_hooks.values()) if use_hook else ():
            state = state if (changed := hook.function(state)) is None else changed
        return state

    def set_state_dict(
        self, state_dict: Mapping[str, Any], use_structured_name: bool = True
    ) -> tuple[list[str], list[str]]:
        """Returns the keys that were missing, and those that nothing took.

        If a value does not fit, nothing changes.
        """
        if not isinstance(state_dict, Mapping):
            text = f"expected a dictionary, but got {type(state_dict).__name__}"
            raise error(TypeError, "set_state_dict", text)
        own = {k if use_structured_name else x.name: x for k, x in self._state("", True)}
        arrays = {k: _fitting(k, x, state_dict[k]) for k, x in own.items() if k in state_dict}
        for key, array in arrays.items():
            if isinstance(own[key], Tensor):
                own[key].set_value(array)
            else:
                global_scope().var(own[key].name).set(array)
        return [k for k in own if k not in arrays], [k for k in state_dict if k not in own]

    set_dict = load_dict = set_state_dict

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> _Mismatch:
        """`set_state_dict`, which with `strict` insists on the same keys."""
        if assign:
            raise error(NotImplementedError, "load_state_dict", "assign=True is not supported")
        own = dict(self._state("", True))
        missing = [key for key in own if key not in state_dict]
        unexpected = [key for key in state_dict if key not in own]
        if strict and (missing or unexpected):
            text = f"the keys {missing} are missing, and {unexpected} are unexpected"
            raise error(RuntimeError, "load_state_dict", text)
        return _Mismatch(*self.set_state_dict(state_dict))

    def _convert(
        self, callee: str, device: Any, dtype: Any, excluded: Any = None, floats_only: bool = True
    ) -> Self:
        """Each tensor stays the same object, so that an optimizer keeps hold of it."""
        dtype = None if dtype is None else as_dtype(dtype, callee)
        kinds = tuple(excluded) if isinstance(excluded, Iterable) else excluded or ()

        def converted(x: Tensor) -> Tensor:
            casts = dtype is not None and (x.dtype.is_float or not floats_only)
            x = x.detach().cast(dtype) if casts and dtype is not x.dtype else x.detach()
            return x if device is None else x._moved(as_gpu(device, callee))

        for layer in self.sublayers(include_self=True):
            if isinstance(layer, kinds):
                continue
            layer._dtype = dtype.label if dtype else layer._dtype
            for _, x in layer._state("", deep=False, transient=True):
                if not isinstance(x, Tensor):
                    text = "a layer that was made in static mode cannot be converted"
                    raise error(NotImplementedError, callee, text)
                gradient, x.data = x.grad, converted(x)
                x.grad = None if gradient is None else converted(gradient)
        return self

    def to(
        self,
        device: Any = None,
        dtype: Any = None,
        blocking: bool | None = None,
        non_blocking: bool | None = None,
    ) -> Self:
        """Moves the parameters and buffers, and casts those that hold floats."""
        return self._convert("to", device, dtype)

    def astype(self, dtype: Any = None) -> Self:
        return self._convert("astype", None, as_dtype(dtype, "astype"))

    def type(self, dst_type: Any) -> Self:
        """Casts every parameter and buffer, integers too."""
        return self._convert("type", None, dst_type, floats_only=False)

    def float(self, excluded_layers: Any = None) -> Self:
        return self._convert("float", None, "float32", excluded_layers)

    def float16(self, excluded_layers: Any = None) -> Self:
        return self._convert("float16", None, "float16", excluded_layers)

    def bfloat16(self, excluded_layers: Any = None) -> Self:
        return self._convert("bfloat16", None, "bfloat16", excluded_layers)

    def half(self) -> Self:
        return self._convert("half", None, "float16")

    def double(self) -> Self:
        return self._convert("double", None, "float64")

    def cpu(self) -> Self:
        return self._convert("cpu", "cpu", None)

    def cuda(self, device: Any = None) -> Self:
        numbered = isinstance(device, int | None)
        place = place_of(numbered_gpu(device, "cuda")) if numbered else device
        return self._convert("cuda", place, None)


def _fitting(key: str, target: Any, value: Any) -> Any:
    if not isinstance(target, Tensor) and not target.persistable:
        raise error(ValueError, "set_state_dict", f"{key!r} is a constant of its Program")
    array = own_array(value, target.dtype, f"set_state_dict: {key!r}")
    if list(array.shape) != target.shape:
        text = f"{key!r} has shape {target.shape}, but got {list(array.shape)}"
        raise error(ValueError, "set_state_dict", text)
    return array
