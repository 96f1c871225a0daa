"""Loads compiled artifacts and runs them on NumPy buffers. It imports nothing else of Oarlock.

Only `load` is public. The modules are internal: any release may change them.
"""

from __future__ import annotations

import typing as _typing

if _typing.TYPE_CHECKING:
    from os import PathLike

    from oarlock.runtime.model import Model

__all__ = ["load"]


def load(path: str | PathLike[str], target: str | None = None) -> Model:
    """Opens an artifact. Call the result with the feeds by name to get a list of NumPy arrays.

    It runs the best of the file's targets that this machine can, or the one that is named.
    A file that is damaged, newer or for another machine raises ValueError. An artifact is native
    code, so load only what you would run as a program.
    """
    # Imported late: `oarlock run` must not load NumPy before the script has set its variables.
    from oarlock.runtime.model import Model

    return Model(path, target)
