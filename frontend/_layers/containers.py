"""Layers that hold lists and dictionaries of layers or parameters."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from oarlock._core.aliases import aliased
from oarlock._core.lines import error
from oarlock._layers.layer import Layer

# Each of Paddle's containers has its own keyword for these.
_takes_item = aliased(sublayer="item", module="item", parameter="item")
_takes_items = aliased(sublayers="items", modules="items", parameters="items", sequential="items")


class _Container(Layer):
    @property
    def _items(self) -> dict[str, Any]:
        return self._sub_layers

    def _put(self, name: str, item: Any) -> None:
        self.add_sublayer(name, item)

    def __len__(self) -> int:
        return len(self._items)


class _OfParameters(_Container):
    @property
    def _items(self) -> dict[str, Any]:
        return self._parameters

    def _put(self, name: str, item: Any) -> None:
        self.add_parameter(name, item)


class _List(_Container):
    """Items are named by their positions."""

    def _name_at(self, index: Any) -> str:
        if isinstance(index, str):
            return index
        if not -len(self) <= index < len(self):
            text = f"index {index} is out of range for {len(self)} items"
            raise error(IndexError, type(self).__name__, text)
        return list(self._items)[index]

    def _like(self, items: list[Any]) -> Any:
        raise NotImplementedError

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items.values())

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self._like(list(self)[index])
        return self._items[self._name_at(index)]

    def __setitem__(self, index: Any, item: Any) -> None:
        self._put(self._name_at(index), item)

    def _renumber(self, items: list[Any]) -> None:
        self._items.clear()
        self._items.update({str(position): item for position, item in enumerate(items)})

    @_takes_item
    def append(self, item: Any) -> Self:
        position = len(self)
        while str(position) in self._items:  # a Sequential keeps its names after a deletion
            position += 1
        self._put(str(position), item)
        return self

    @_takes_items
    def extend(self, items: Iterable[Any]) -> Self:
        for item in list(items):
            self.append(item)
        return self

    @_takes_item
    def insert(self, index: int, item: Any) -> Self:
        if index != len(self):
            self._name_at(index)
        items = list(self)
        items.insert(index, item)
        self.append(item)._renumber(items)
        return self


class Sequential(_List):
    """Calls its layers one after another. They may come as pairs of a name and a layer."""

    def __init__(self, *layers: Any) -> None:
        super().__init__()
        if len(layers) == 1 and isinstance(layers[0], Mapping):
            layers = tuple(layers[0].items())
        for position, item in enumerate(layers):
            pair = isinstance(item, list | tuple) and len(item) == 2 and isinstance(item[0], str)
            self._put(*(item if pair else (str(position), item)))

    def _like(self, items: list[Any]) -> Sequential:
        return Sequential(*items)

    def __delitem__(self, index: Any) -> None:
        del self._items[self._name_at(index)]

    def forward(self, input: Any) -> Any:
        for layer in self._sub_layers.values():
            input = layer(input)
        return input


class LayerList(_List):
    """A list whose layers count as sublayers."""

    @aliased(modules="sublayers")
    def __init__(self, sublayers: Iterable[Layer] | None = None) -> None:
        super().__init__()
        self.extend(() if sublayers is None else sublayers)

    def _like(self, items: list[Any]) -> LayerList:
        return LayerList(items)

    def __delitem__(self, index: Any) -> None:
        items = list(self)
        del items[index]
        self._renumber(items)

    def pop(self, key: Any) -> Any:
        item = self[key]
        del self[key]
        return item

    def __iadd__(self, modules: Iterable[Layer]) -> Self:
        return self.extend(modules)

    def __add__(self, other: Iterable[Layer]) -> LayerList:
        return LayerList([*self, *other])


class ParameterList(_OfParameters, _List):
    """A list whose parameters count as the layer's own."""

    def __init__(self, parameters: Iterable[Any] | None = None) -> None:
        super().__init__()
        self.extend(() if parameters is None else parameters)

    def _like(self, items: list[Any]) -> ParameterList:
        return ParameterList(items)


class _Dict(_Container):
    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __contains__(self, key: str) -> bool:
        return key in self._items

    def __getitem__(self, key: str) -> Any:
        return self._items[key]

    def __setitem__(self, key: str, item: Any) -> None:
        self._put(key, item)

    def __delitem__(self, key: str) -> None:
        del self._items[key]

    def clear(self) -> None:
        self._items.clear()

    def pop(self, key: str) -> Any:
        return self._items.pop(key)

    def keys(self) -> Any:
        return self._items.keys()

    def values(self) -> Any:
        return self._items.values()

    def items(self) -> Any:
        return self._items.items()

    @_takes_items
    def update(self, items: Any) -> None:
        """Takes a dictionary, or pairs of a key and an item."""
        for key, item in dict(items).items():
            self._put(key, item)


class LayerDict(_Dict):
    """A dictionary whose layers count as sublayers."""

    @aliased(modules="sublayers")
    def __init__(self, sublayers: Any = None) -> None:
        super().__init__()
        self.update(() if sublayers is None else sublayers)


class ParameterDict(_OfParameters, _Dict):
    """A dictionary whose parameters count as the layer's own."""

    def __init__(self, parameters: Any = None) -> None:
        super().__init__()
        self.update(() if parameters is None else parameters)
