"""What a predictor needs of a saved program for as long as its code is in the cache.

Reading a program takes xDSL, and longer than all the rest of a start. So its outline is cached
too, by the hash of the file.
"""

from __future__ import annotations

import base64
import hashlib
import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from oarlock.compiler import cache
from oarlock.runtime.oar import Tensor

if TYPE_CHECKING:
    from oarlock._formats.opening import Freed
    from oarlock._formats.reading.model import Model
    from oarlock._static.graph import Node
    from oarlock._static.plan import Plan


@dataclass(frozen=True)
class Outline:
    key: str  # of the code
    feeds: list[Tensor]
    fetches: list[Tensor]
    parameters: list[Tensor]
    # A "feed", a "weight" or a "state" that runs write to, by name; a "constant"; or "random".
    arguments: list[tuple[str, Any]]

    @classmethod
    def of(cls, model: Model, plan: Plan) -> Outline:
        from oarlock._static.plan import RANDOM_STATE

        def tensor(name: str, x: Any) -> Tensor:
            return Tensor(name, x.dtype.label, tuple(x.shape))

        def argument(node: Node) -> tuple[str, Any]:
            if node is RANDOM_STATE:
                return "random", None
            if node.array is not None:
                return "constant", node.array
            is_weight = node.kind == "state" and node not in plan.updates
            return "weight" if is_weight else node.kind, node.name

        return cls(
            hashlib.sha256(plan._key().encode(errors="backslashreplace")).hexdigest(),
            [tensor(*named) for named in model.feeds.items()],
            [tensor(*named) for named in model.fetches],
            [tensor(*named) for named in model.parameters.items()],
            list(map(argument, plan.arguments)),
        )

    @classmethod
    def cached(cls, program: bytes, freed: Freed) -> Outline | None:
        for data in cache.facts(_subject(program, freed)):
            key, *groups, arguments = json.loads(data, object_hook=_decoded)
            feeds, fetches, parameters = (
                [Tensor(name, dtype, tuple(shape)) for name, dtype, shape in x] for x in groups
            )
            return cls(key, feeds, fetches, parameters, arguments)
        return None

    def store(self, program: bytes, freed: Freed) -> None:
        text = json.dumps(list(vars(self).values()), default=_encoded)
        cache.add_fact(_subject(program, freed), text.encode())


def _subject(program: bytes, freed: Freed) -> str:
    return f"outline {hashlib.sha256(program).hexdigest()} {sorted(freed)!a}"


def _encoded(array: np.ndarray) -> dict[str, Any]:
    data = base64.b64encode(array.tobytes()).decode()
    return {"dtype": array.dtype.name, "shape": array.shape, "data": data}


def _decoded(entry: dict[str, Any]) -> np.ndarray:
    flat = np.frombuffer(base64.b64decode(entry["data"]), entry["dtype"])
    return flat.reshape(entry["shape"]).copy()
