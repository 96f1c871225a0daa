"""Runs one program again and again on the same weights, at whatever sizes come."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from mmap import mmap
from typing import Any

from oarlock.runtime import paging
from oarlock.runtime.buffers import Spare
from oarlock.runtime.executable import Binding, Bound, Kept
from oarlock.runtime.threads import Pool

_MOST_BINDINGS = 64


class Session:
    """A run looks only at the feeds, and uses the memory of the run before it.

    `arguments` has None where a feed goes. `find` gives a new binding for all the arguments.
    Sessions on the same weights may share what is `kept` of them. `file` is the mapping of the
    file that weights lie in, if any do.
    """

    def __init__(
        self,
        arguments: Sequence[Any],
        find: Callable[[list[Any]], Bound],
        kept: Kept,
        file: mmap | None,
        threads: int | None = None,
    ) -> None:
        self._arguments, self._find, self._kept = list(arguments), find, kept
        self._fed = [k for k, argument in enumerate(arguments) if argument is None]
        self._file = file if file and len(file) >= paging.LEAST_PAGED else None
        self._threads = threads
        self._pool: Pool | None = None
        self._bindings: dict[tuple[Any, ...], Bound] = {}
        self._spares: dict[int, Spare] = defaultdict(Spare)  # for each result

    def run(self, feeds: Sequence[Any]) -> list[Any]:
        """The feeds must be dense, and of their declared dtypes."""
        arguments = self._arguments.copy()
        for position, feed in zip(self._fed, feeds, strict=True):
            arguments[position] = feed
        shapes = tuple([feed.shape for feed in feeds])
        binding = self._bindings.get(shapes)
        if binding is None or not binding.accepts(arguments):
            binding = self._bind(arguments)
            if len(self._bindings) >= _MOST_BINDINGS:
                self._bindings.clear()
            self._bindings[shapes] = binding
            if self._file and isinstance(binding, Binding) and binding.will_pack(self._kept):
                with paging.read_once(self._file):
                    return binding.run(arguments, self._kept)
        return binding.run(arguments, self._kept)

    def _bind(self, arguments: list[Any]) -> Bound:
        binding = self._find(arguments)
        if isinstance(binding, Binding):
            if self._threads is not None:
                binding.pool = self._pool = self._pool or binding.pool.narrowed(self._threads)
            binding.take_results_from(self._spares)
        return binding

    def shrink(self) -> int:
        """Gives the system the memory that no result is using, and returns its bytes."""
        return sum(spare.release() for spare in list(self._spares.values()))
