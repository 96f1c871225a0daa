"""Reads image files, as Pillow's images or as the arrays that OpenCV would give."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock._core.lines import error

__all__ = ["get_image_backend", "image_load", "set_image_backend"]

_BACKENDS = ("pil", "cv2", "tensor")
_backend = "pil"


def _chosen(backend: str | None, callee: str, known: tuple[str, ...] = _BACKENDS) -> str:
    if (backend := _backend if backend is None else backend) not in known:
        raise error(ValueError, callee, f"the backend must be one of {known}, but is {backend!r}")
    return backend


def set_image_backend(backend: str) -> None:
    """With 'pil', datasets give Pillow's images, and with 'cv2' arrays. Neither needs OpenCV."""
    global _backend
    _backend = _chosen(backend or "", "set_image_backend")


def get_image_backend() -> str:
    return _backend


def _decoded(file: Any, label: object, callee: str) -> Any:
    """Decoded whole, so that damage shows here and no file stays open."""
    from PIL import Image

    try:
        with Image.open(file) as image:
            image.load()
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as problem:
        if getattr(problem, "filename", None):  # the system's own error, which names the file
            raise
        text = f"{label} is damaged, or is not an image ({problem})"
        raise error(OSError, callee, text) from None
    return image


def _as_bgr(image: Any) -> np.ndarray:
    """Upright, and with three channels of eight bits."""
    from PIL import ImageOps

    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):
        return np.dstack([(np.asarray(image) >> 8).astype(np.uint8)] * 3)
    return np.asarray(image.convert("RGB"))[..., ::-1].copy()


def image_load(path: Any, backend: str | None = None) -> Any:
    """With 'cv2', an array of [row, column, channel] whose channels are blue, green and red."""
    backend = _chosen(backend, "image_load", ("pil", "cv2"))
    image = _decoded(path, path, "image_load")
    return image if backend == "pil" else _as_bgr(image)
