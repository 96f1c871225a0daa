"""What `oarlock run --profile` gathers: the time of each launch, and of each pass."""

from __future__ import annotations

import threading
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from oarlock.runtime import timeline

START = -1  # the number of the mark with which a run begins
MOST_SPANS = 1 << 20


class Site(NamedTuple):
    """One launch in one program."""

    program: int
    kernel: str
    calls: tuple[str, ...]
    line: str


class Span(NamedTuple):
    site: Site
    start: int
    nanoseconds: int


@dataclass
class Total:
    runs: int = 0
    nanoseconds: int = 0
    operations: int = 0
    bytes: int = 0


class Profile:
    """`line_now` gives the user's line, since an eager call's code serves many lines."""

    def __init__(self, line_now: Callable[[], object]) -> None:
        self._line_now, self._lock = line_now, threading.RLock()
        self.programs: list[str] = []
        self.sites: list[Site] = []  # by the number of their mark
        self.passes: Counter[str] = Counter()  # nanoseconds
        self.totals: dict[Site, Total] = defaultdict(Total)
        self.spans: list[Span] = []
        self.missed = 0

    def timed(self, run: Callable[..., Any], is_one_call: bool) -> Callable[..., Any]:
        """Runs take turns, as they share the timeline."""

        def timed_run(*arguments: Any) -> Any:
            with self._lock:
                try:
                    return run(*arguments)
                finally:
                    self._collect(str(self._line_now()) if is_one_call else None)

        return timed_run

    def _collect(self, line: str | None) -> None:
        marks, missed = timeline.take()
        self.missed += missed
        for (*_, start), (number, operations, size, end) in zip(marks, marks[1:], strict=False):
            site = self.sites[number]._replace(line=line or self.sites[number].line)
            total = self.totals[site]
            total.runs += 1
            total.nanoseconds += end - start
            total.operations += operations
            total.bytes += size
            if len(self.spans) < MOST_SPANS:
                self.spans.append(Span(site, start, end - start))


current: Profile | None = None
