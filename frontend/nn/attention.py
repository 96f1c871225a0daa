"""`paddle.nn.attention`: hints for Paddle's choice of a kernel. The compiler makes its own."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

from oarlock._core.lines import error

__all__ = ["SDPBackend", "sdpa_kernel"]


class SDPBackend(IntEnum):
    ERROR = -1
    MATH = 0
    FLASH_ATTENTION = 1
    EFFICIENT_ATTENTION = 2


@contextmanager
def sdpa_kernel(
    backends: list[SDPBackend] | SDPBackend, set_priority: bool = False
) -> Iterator[None]:
    """It changes nothing."""
    listed = backends if isinstance(backends, list | tuple) else [backends]
    if not listed or not all(isinstance(x, SDPBackend) for x in listed):
        raise error(ValueError, "sdpa_kernel", f"expected SDPBackends, but got {backends!r}")
    yield


@contextmanager
def sdp_kernel(
    enable_math: bool = False, enable_flash: bool = True, enable_mem_efficient: bool = True
) -> Iterator[None]:
    """The older form of `sdpa_kernel`."""
    yield
