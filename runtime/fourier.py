"""The host calls for Fourier transforms. `dialects/prim/fourier.py` has their rules."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from oarlock.runtime import threads

_NORMS = ("backward", "ortho", "forward")
_WORTH_THREADS = 1 << 16  # elements


def _routine(forward: str, backward: str) -> Callable[..., None]:
    def run(x: np.ndarray, y: np.ndarray, axes: Sequence[int], inverse: bool, roots: int) -> None:
        from scipy import fft  # which is slow to import

        if not x.size:
            y.fill(0)
            return
        y[...] = getattr(fft, backward if inverse else forward)(
            x,
            s=[(x if np.iscomplexobj(y) else y).shape[axis] for axis in axes],
            axes=axes,
            norm=_NORMS[2 - roots if inverse else roots],
            workers=threads.thread_count() if x.size >= _WORTH_THREADS else 1,
        )

    return run


ROUTINES = {
    "fft": _routine("fftn", "ifftn"),
    "fft_of_reals": _routine("rfftn", "ihfftn"),
    "fft_to_reals": _routine("hfftn", "irfftn"),
}
