"""A saved model once it is read, and what the readers of both formats share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from oarlock._formats.files.pir import Type
from oarlock._formats.opening import Freed
from oarlock._layers.parameters import StaticParameter
from oarlock._static.graph import Node
from oarlock._static.program import Program, Variable


@dataclass
class Model:
    """Feeds and fetches have their names from the file, where fetches may share one."""

    program: Program
    freed: Freed
    reread: Callable[[Freed], Model] = field(init=False)
    feeds: dict[str, Variable] = field(default_factory=dict)
    fetches: list[tuple[str, Variable]] = field(default_factory=list)
    parameters: dict[str, Type] = field(default_factory=dict)

    def add_feed(self, name: str, type: Type) -> Node:
        if name in self.feeds:
            raise ValueError(f"the name {name!r} is used twice")
        shape = tuple(-1 if (name, k) in self.freed else n for k, n in enumerate(type.shape))
        self.feeds[name] = self.program._add(node := Node("feed", name, type.dtype, shape))
        return node

    def add_parameter(self, name: str, type: Type, frozen: bool) -> Node:
        if self.parameters.setdefault(name, type) != type:
            raise ValueError(f"{name!r} is declared with two types")
        if name not in self.program._parameters:
            self.program._add(node := Node("state", name, type.dtype, type.shape, None, frozen))
            self.program._parameters[name] = StaticParameter(node)
        return self.program._parameters[name]._node

    def set_fetches(self, columns: Mapping[int, tuple[str, Variable]]) -> None:
        if not columns:
            raise ValueError("it has no outputs, so it was not saved for inference")
        self.fetches = [columns[column] for column in sorted(columns)]


def refuse_unknown(names: Iterable[str]) -> None:
    if unknown := sorted(set(names)):
        raise NotImplementedError(f"these operators are not supported: {', '.join(unknown)}")


@contextmanager
def blaming(position: int, name: str) -> Iterator[None]:
    """Whatever goes wrong while an op is read comes from what the file says of that op."""
    try:
        yield
    except NotImplementedError as problem:
        raise NotImplementedError(f"op {position}, {name}: {problem}") from None
    except KeyError as problem:
        raise ValueError(f"op {position}, {name}: {problem} is missing or unknown") from None
    except (ArithmeticError, AttributeError, IndexError, TypeError, ValueError) as problem:
        raise ValueError(f"op {position}, {name}: {problem}") from None
