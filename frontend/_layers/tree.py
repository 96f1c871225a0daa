"""The tree that layers form, with parameters and buffers as its leaves."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from typing import Any

from oarlock._core.aliases import aliased
from oarlock._core.lines import error
from oarlock._core.tensor_base import TensorBase
from oarlock._eager.tensor import Parameter, Tensor
from oarlock._layers.parameters import StaticParameter

PARAMETERS = (Parameter, StaticParameter)
# Code that is written for Paddle reads and changes these dictionaries by name.
_REGISTRIES = {"_parameters": "a parameter", "_sub_layers": "a sublayer", "_buffers": "a buffer"}

Named = Iterator[tuple[str, Any]]


def _joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix and name else prefix or name


def _distinct(pairs: Iterable[tuple[str, Any]], wanted: bool = True) -> Named:
    """Without None and, if that is wanted, with only the first name of each object."""
    seen = set()
    for name, value in pairs:
        if value is not None and not (wanted and id(value) in seen):
            seen.add(id(value))
            yield name, value


class Tree:
    """Sorts attributes into parameters, buffers and sublayers, each in the order they were set."""

    _parameters: OrderedDict[str, Any]
    _buffers: OrderedDict[str, Any]
    _sub_layers: OrderedDict[str, Any]
    _non_persistable_buffer_names_set: set[str]

    def __new__(cls, *args: Any, **keywords: Any) -> Any:
        """The registries exist before `__init__`, so a subclass may call that late."""
        self = super().__new__(cls)
        vars(self).update({x: OrderedDict() for x in ("_parameters", "_buffers", "_sub_layers")})
        vars(self)["_non_persistable_buffer_names_set"] = set()
        return self

    def _registry_of(self, name: str) -> str | None:
        return next((registry for registry in _REGISTRIES if name in vars(self)[registry]), None)

    def __getattr__(self, name: str) -> Any:
        own = self.__dict__
        for registry in _REGISTRIES:
            if name in own[registry]:
                return own[registry][name]
        return object.__getattribute__(self, name)  # raises, with a property's own error

    def __setattr__(self, name: str, value: Any) -> None:
        held = self._registry_of(name)
        if isinstance(getattr(type(self), name, None), property):
            object.__setattr__(self, name, value)
        elif isinstance(value, PARAMETERS):
            self._register("_parameters", name, value)
        elif isinstance(value, Tree) and held != "_parameters":
            self._register("_sub_layers", name, value)
        elif held and (value is None or (held == "_buffers" and isinstance(value, TensorBase))):
            vars(self)[held][name] = value
        elif held:
            advice = "" if held == "_sub_layers" else "; use set_value"
            text = f"{name!r} is {_REGISTRIES[held]}, and cannot become {type(value).__name__}"
            raise error(TypeError, type(self).__name__, text + advice)
        elif isinstance(value, Tensor):
            self._register("_buffers", name, value)
            self._non_persistable_buffer_names_set.add(name)
        else:
            object.__setattr__(self, name, value)

    def __delattr__(self, name: str) -> None:
        if held := self._registry_of(name):
            del vars(self)[held][name]
            self._non_persistable_buffer_names_set.discard(name)
        else:
            object.__delattr__(self, name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._parameters, *self._buffers, *self._sub_layers]

    def _register(self, registry: str, name: str, value: Any) -> None:
        if self._registry_of(name) not in (None, registry):
            delattr(self, name)
        vars(self).pop(name, None)
        vars(self)[registry][name] = value

    def _add(self, callee: str, registry: str, name: str, value: Any, kinds: Any) -> Any:
        if not isinstance(name, str):
            raise error(TypeError, callee, f"the name must be str, but is {type(name).__name__}")
        if value is not None and not isinstance(value, kinds):
            expected = {"_sub_layers": "Layer", "_buffers": "Tensor"}.get(registry, "Parameter")
            raise error(TypeError, callee, f"expected a {expected}, but got {type(value).__name__}")
        if registry != "_sub_layers":
            if not name or "." in name:
                raise error(KeyError, callee, f"the name {name!r} is empty or has a dot")
            if hasattr(self, name) and name not in vars(self)[registry]:
                raise error(KeyError, callee, f"there is an attribute {name!r} already")
        vars(self)[registry][name] = value
        return value

    def add_parameter(self, name: str, parameter: Any) -> Any:
        return self._add("add_parameter", "_parameters", name, parameter, PARAMETERS)

    def add_sublayer(self, name: str, sublayer: Any) -> Any:
        return self._add("add_sublayer", "_sub_layers", name, sublayer, Tree)

    @aliased(persistent="persistable")
    def register_buffer(self, name: str, tensor: Any, persistable: bool = True) -> None:
        """A tensor that is not trained. If it is persistable, it is part of the state dict."""
        self._add("register_buffer", "_buffers", name, tensor, TensorBase)
        transient = self._non_persistable_buffer_names_set
        (transient.discard if persistable else transient.add)(name)

    def register_parameter(self, name: str, param: Any) -> None:
        self.add_parameter(name, param)

    def add_module(self, name: str, module: Any) -> None:
        self.add_sublayer(name, module)

    register_module = add_module

    def named_children(self) -> Named:
        return _distinct(list(self._sub_layers.items()))

    def children(self) -> Iterator[Any]:
        return (layer for _, layer in self.named_children())

    def _walk(self, prefix: str = "", deep: bool = True, ancestors: tuple[int, ...] = ()) -> Named:
        """Every path to a layer. A shared one comes once for each."""
        yield prefix, self
        ancestors = (*ancestors, id(self))
        for name, child in list(self._sub_layers.items()) if deep else ():
            if child is not None and id(child) not in ancestors:
                yield from child._walk(_joined(prefix, name), True, ancestors)

    def _leaves(self, registry: str, prefix: str, deep: bool) -> Named:
        for path, layer in self._walk(prefix, deep):
            yield from [(_joined(path, name), x) for name, x in vars(layer)[registry].items()]

    def named_sublayers(
        self,
        prefix: str = "",
        include_self: bool = False,
        layers_set: set[Any] | None = None,
        remove_duplicate: bool = True,
    ) -> Named:
        """Layers in `layers_set` are left out, and the others are added to it."""
        for name, layer in _distinct(self._walk(prefix), remove_duplicate):
            if (include_self or layer is not self) and layer not in (layers_set or ()):
                if layers_set is not None and remove_duplicate:
                    layers_set.add(layer)
                yield name, layer

    def sublayers(self, include_self: bool = False) -> list[Any]:
        return [layer for _, layer in self.named_sublayers(include_self=include_self)]

    def named_modules(
        self, memo: set[Any] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Named:
        return self.named_sublayers(prefix, True, memo, remove_duplicate)

    def modules(self) -> Iterator[Any]:
        return iter(self.sublayers(include_self=True))

    @aliased(recurse="include_sublayers")
    def named_parameters(
        self, prefix: str = "", include_sublayers: bool = True, remove_duplicate: bool = True
    ) -> Named:
        return _distinct(self._leaves("_parameters", prefix, include_sublayers), remove_duplicate)

    @aliased(recurse="include_sublayers")
    def parameters(self, include_sublayers: bool = True) -> list[Any]:
        return [x for _, x in self.named_parameters(include_sublayers=include_sublayers)]

    @aliased(recurse="include_sublayers")
    def named_buffers(
        self, prefix: str = "", include_sublayers: bool = True, remove_duplicate: bool = True
    ) -> Named:
        return _distinct(self._leaves("_buffers", prefix, include_sublayers), remove_duplicate)

    @aliased(recurse="include_sublayers")
    def buffers(self, include_sublayers: bool = True) -> list[Any]:
        return [x for _, x in self.named_buffers(include_sublayers=include_sublayers)]

    def _state(self, prefix: str, deep: bool, transient: bool = False) -> Named:
        for path, layer in self._walk("", deep):
            skipped = () if transient else layer._non_persistable_buffer_names_set
            for name, value in (*layer._parameters.items(), *layer._buffers.items()):
                if value is not None and name not in skipped:
                    yield prefix + _joined(path, name), value

    def _find(self, registry: str, target: str) -> Any:
        path, _, name = target.rpartition(".")
        found = vars(self.get_sublayer(path))[registry].get(name)
        if found is None:
            text = f"{target!r} is not {_REGISTRIES[registry]}"
            raise error(AttributeError, type(self).__name__, text)
        return found

    def get_sublayer(self, target: str) -> Any:
        """The layer at a path such as "encoder.layers.0"."""
        return self._find("_sub_layers", target) if target else self

    def get_parameter(self, target: str) -> Any:
        return self._find("_parameters", target)

    def get_buffer(self, target: str) -> Any:
        return self._find("_buffers", target)

    @aliased(module="layer")
    def set_sublayer(self, target: str, layer: Any, strict: bool = False) -> None:
        """With `strict`, there must be a layer at the path already."""
        path, _, name = target.rpartition(".")
        if not name:
            raise error(ValueError, "set_sublayer", f"the path {target!r} ends without a name")
        parent = self.get_sublayer(path)
        if strict or hasattr(parent, name):
            self.get_sublayer(target)
        parent.add_sublayer(name, layer)

    get_submodule, set_submodule = get_sublayer, set_sublayer
