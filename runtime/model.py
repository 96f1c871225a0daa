"""An artifact that is loaded, and can be called."""

from __future__ import annotations

import os
import secrets
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from oarlock.runtime import feeds, loaders, oar
from oarlock.runtime.artifact import FailedCheck
from oarlock.runtime.executable import Bound
from oarlock.runtime.session import Session


class Model:
    """Calls share nothing that they write, so any number of threads may make them at once."""

    def __init__(self, path: str | os.PathLike[str], target: str | None) -> None:
        try:
            self._contents = oar.read(path)
            self._build = loaders.best(self._contents.builds, target)
            self._link()
        except ValueError as cause:
            raise ValueError(f"cannot load {os.fsdecode(path)}: {cause}") from None

    @oar.blaming_manifest()
    def _link(self) -> None:
        contents, loader = self._contents, loaders.LOADERS[self._build.device]
        self._feeds = {feed.name: (feed, feed.storage) for feed in contents.feeds}
        self._fed = [(source, k) for source, k in contents.arguments if source != "weight"]
        arguments = [
            loader.resident(self._build, contents.weights[k][1]) if source == "weight" else None
            for source, k in contents.arguments
        ]
        find = partial(_bind, contents, self._build, loader.executables(self._build))
        self._session = Session(arguments, find, {}, contents.mapping)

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
        for declared, array in zip(self._contents.feeds, arrays, strict=True):
            feeds.check_shape(declared, array)
        fed = [arrays[k] if source == "feed" else _random_key() for source, k in self._fed]
        try:
            return list(map(np.asarray, self._session.run(fed)))
        except FailedCheck as failure:
            raise failure.kind(str(failure)) from None


def _random_key() -> np.ndarray:
    """A seed of its own for each call needs no lock, and differs in forked children too."""
    return np.array([secrets.randbits(63), 0], np.int64)


def _bind(
    contents: oar.Contents, build: oar.Build, executables: Sequence[Any], arguments: Sequence[Any]
) -> Bound:
    for executable in executables:
        if (symbols := executable.signature.bind(arguments)) is not None:
            return executable.bind(symbols)
    raise feeds.disagreement(contents, build.variants, [x.shape for x in arguments])
