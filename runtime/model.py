"""An artifact that is loaded, and can be called."""

from __future__ import annotations

import os
import secrets
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.runtime import feeds, loaders, oar
from oarlock.runtime.executable import FailedCheck, Kept

_MOST_BINDINGS = 256


class Model:
    """Calls share nothing that they write, so any number of threads may make them at once."""

    def __init__(self, path: str | os.PathLike[str], target: str | None) -> None:
        try:
            self._contents = contents = oar.read(path)
            self._build = loaders.best(contents.builds, target)
        except ValueError as cause:
            raise ValueError(f"cannot load {os.fsdecode(path)}: {cause}") from None
        loader = loaders.LOADERS[self._build.device]
        self._executables = loader.executables(self._build)
        self._weights = [loader.resident(self._build, array) for _, array in contents.weights]
        self._feeds = {feed.name: (feed, feed.storage) for feed in contents.feeds}
        self._draws = any(source == "random" for source, _ in contents.arguments)
        self._bindings: dict[tuple[Any, ...], Any] = {}
        self._kept: Kept = {}

    @property
    def target(self) -> str:
        """The name of the target whose code runs."""
        return self._build.name

    @property
    def feed_names(self) -> list[str]:
        return list(self._feeds)

    def __repr__(self) -> str:
        listed = ", ".join(f"{feed.name!r}: {feed.type}" for feed in self._contents.feeds)
        return f"<artifact for {self.target}, fed {{{listed}}}>"

    def __call__(self, feed: Mapping[str, Any] | None = None, /, **named: Any) -> list[np.ndarray]:
        """Takes the feeds as keywords, in a dict, or both. The results are new arrays."""
        if feed is not None:
            if not isinstance(feed, Mapping):
                got = type(feed).__name__
                raise TypeError(f"give the feeds {self.feed_names} by name, not as a bare {got}")
            if twice := [name for name in named if name in feed]:
                raise ValueError(f"the feed {twice[0]!r} is given twice")
            named.update(feed)
        if named.keys() != self._feeds.keys():
            feeds.check_names(self._contents.feeds, named)
        arrays = [feeds.as_array(*declared, named[name]) for name, declared in self._feeds.items()]
        shapes = tuple([array.shape for array in arrays])
        binding = self._bindings.get(shapes)
        if binding is None:
            if len(self._bindings) >= _MOST_BINDINGS:
                self._bindings.clear()
            binding = self._bindings[shapes] = self._bind(arrays)
        arguments = self._arguments(arrays, self._weights)
        try:
            return list(map(np.asarray, binding.run(arguments, self._kept)))
        except FailedCheck as failure:
            raise failure.kind(str(failure)) from None

    def _arguments(self, fed: Sequence[np.ndarray], weights: Sequence[Any]) -> list[Any]:
        # A seed of its own for each call needs no lock, and differs in forked children too.
        keys = [np.array([secrets.randbits(63), 0], np.int64)] if self._draws else []
        sources = {"feed": fed, "weight": weights, "random": keys}
        return [sources[source][k] for source, k in self._contents.arguments]

    def _bind(self, fed: Sequence[np.ndarray]) -> Any:
        for declared, array in zip(self._contents.feeds, fed, strict=True):
            feeds.check_shape(declared, array)
        arguments = self._arguments(fed, [array for _, array in self._contents.weights])
        for executable in self._executables:
            if (symbols := executable.signature.bind(arguments)) is not None:
                return executable.bind(symbols)
        shapes = [argument.shape for argument in arguments]
        raise feeds.disagreement(self._contents, self._build.variants, shapes)
