"""Streams and events.

A device does all its work in the order of the calls. That keeps every order that streams could ask
for, so a Stream is a name for that one queue, and no stream has to wait for another.
"""

from __future__ import annotations

import time
from typing import Any

from oarlock._core.lines import error
from oarlock._core.places import as_gpu, numbered_gpu, place_of
from oarlock._core.state import catch_up, process
from oarlock.runtime.gpu.devices import Device

__all__ = [
    "Event", "Stream", "StreamContext", "current_stream", "set_stream", "stream", "stream_guard",
    "synchronize",
]  # fmt: skip


def _gpu(device: Any, callee: str) -> Device | None:
    return (numbered_gpu if isinstance(device, int) else as_gpu)(device, callee)


def synchronize(device: Any = None) -> None:
    """Waits until the device has done its work. The CPU always has."""
    if gpu := _gpu(device, "synchronize"):
        gpu.synchronize()


class Stream:
    """`priority` is a hint."""

    def __init__(self, device: Any = None, priority: int = 2) -> None:
        self.device = self.place = place_of(_gpu(device, "Stream"))

    def synchronize(self) -> None:
        synchronize(self.place)

    def query(self) -> bool:
        """True, once it has waited."""
        self.synchronize()
        return True

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event: Event) -> None:
        """What was recorded is done."""

    def wait_stream(self, stream: Stream) -> None:
        if stream.place != self.place:
            stream.synchronize()


class Event:
    """Recording one waits for the device, and then reads the host's clock."""

    def __init__(
        self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
    ) -> None:
        if interprocess:
            raise error(NotImplementedError, "Event", "interprocess=True is not supported")
        self._time: float | None = None

    def record(self, stream: Stream | None = None) -> None:
        catch_up("it records an event")
        (stream or current_stream()).synchronize()
        self._time = time.perf_counter()

    def query(self) -> bool:
        return True

    def synchronize(self) -> None:
        """What was recorded is done."""

    def elapsed_time(self, end_event: Event) -> float:
        """In milliseconds."""
        if self._time is None or end_event._time is None:
            raise error(RuntimeError, "elapsed_time", "both events must have been recorded")
        return 1000 * (end_event._time - self._time)


_current: dict[Device | None, Stream] = {}


def current_stream(device: Any = None) -> Stream:
    gpu = _gpu(device, "current_stream")
    return _current.setdefault(gpu, Stream(place_of(gpu)))


def set_stream(stream: Stream) -> Stream:
    """Returns the one that was current on its device."""
    if not isinstance(stream, Stream):
        raise error(TypeError, "set_stream", f"expected a Stream, but got {type(stream).__name__}")
    outer, _current[stream.place._gpu] = current_stream(stream.place), stream
    return outer


class stream_guard:
    """Makes a stream, and its device, the current ones for a while."""

    def __init__(self, stream: Stream | None = None) -> None:
        self._stream = stream
        self._outer: list[tuple[Stream, Device | None]] = []

    def __enter__(self) -> None:
        if self._stream is not None:
            self._outer.append((set_stream(self._stream), process.gpu))
            process.gpu = self._stream.place._gpu

    def __exit__(self, *exception: object) -> None:
        if self._stream is not None:
            outer, process.gpu = self._outer.pop()
            set_stream(outer)


stream = StreamContext = stream_guard
