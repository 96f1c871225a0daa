"""`paddle.static.amp`: the guard that models have in their `forward`. All else is out of scope."""

from collections.abc import Iterator as _Iterator
from contextlib import contextmanager as _contextmanager

from oarlock._out_of_scope import stand_ins as _stand_ins

__all__ = ["fp16_guard"]


@_contextmanager
def fp16_guard() -> _Iterator[None]:
    """It changes nothing: it only marks calls for `static.amp.decorate`, which raises."""
    yield


__getattr__ = _stand_ins(__name__)
