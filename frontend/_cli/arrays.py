"""The commands' `.npy` and `.npz` files."""

from __future__ import annotations

import zipfile
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path

import numpy as np

from oarlock.runtime.files import write_atomically


def read_array(file: str) -> np.ndarray:
    """Mapping it checks the size that it declares against the file's, and unpickles nothing."""
    try:
        return np.array(np.lib.format.open_memmap(Path(file).expanduser(), "r"))
    except OSError as problem:
        raise ValueError(f"cannot read {file}: {problem.strerror}") from None
    except (OverflowError, ValueError) as problem:
        raise ValueError(f"{file} is not a whole .npy file of numbers: {problem}") from None


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """`np.savez` takes the names as keywords, and so refuses some, such as "file"."""
    with zipfile.ZipFile(buffer := BytesIO(), "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)
    try:
        write_atomically(path, [buffer.getbuffer()])
    except OSError as problem:
        raise ValueError(f"cannot write {path}: {problem.strerror}") from None


def type_of(array: np.ndarray) -> str:
    return f"{array.dtype.name}{list(array.shape)}"
