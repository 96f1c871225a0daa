"""Shares a tensor's memory with other libraries, by DLPack or as a NumPy array.

NumPy makes and takes the capsules, and so keeps the memory alive. It has no bfloat16, so that type
passes through it as uint16, and its code is put right in the capsule.
"""

from __future__ import annotations

import ctypes
import weakref
from typing import Any

import numpy as np

from oarlock._core.lines import error
from oarlock._core.places import as_gpu
from oarlock._core.state import catch_up, process
from oarlock._eager.storage import Storage, Strided
from oarlock._eager.tensor import Tensor, fresh
from oarlock.dialects.dtypes import BY_STORAGE, DType, decode
from oarlock.runtime.buffers import address

_CPU, _CUDA = 1, 2  # of DLDeviceType
_UINT, _BFLOAT = 1, 4  # of DLDataTypeCode
_VERSION = 1, 0


class _Head(ctypes.Structure):
    """The start of a DLTensor."""

    _fields_ = [
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
    ]


# By a capsule's name, where its DLTensor starts. A version, two pointers and flags may come first.
_STARTS = {b"dltensor": 0, b"dltensor_versioned": 16 + 2 * ctypes.sizeof(ctypes.c_void_p)}
_is_named = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)
_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _head(capsule: Any) -> _Head:
    for name, start in _STARTS.items():
        if _is_named(capsule, name):
            return _Head.from_address(_pointer(capsule, name) + start)
    if type(capsule).__name__ == "PyCapsule":
        raise error(ValueError, "from_dlpack", "the capsule has been used, or is not DLPack's")
    text = f"expected an array with __dlpack__ or a capsule, but got {type(capsule).__name__}"
    raise error(TypeError, "from_dlpack", text)


class _Window:
    """The base of an array over part of `owner`'s memory."""

    def __init__(self, owner: np.ndarray, **changes: Any) -> None:
        self.owner, self.__array_interface__ = owner, owner.__array_interface__ | changes


class _Offer:
    def __init__(self, capsule: Any) -> None:
        self._capsule = capsule

    def __dlpack__(self, **options: Any) -> Any:
        return self._capsule


def _lent(x: Tensor) -> np.ndarray:
    """An array over a tensor on the CPU. Its storage is shared for as long as the array lives."""
    catch_up("it shares a tensor's memory")
    storage, root = x._storage, x._storage.root
    if root.is_lent and not root.borrowers:
        root.unshare()
        root.is_lent = False
    whole, size = root.exposed(), x.dtype.itemsize
    assert isinstance(whole, np.ndarray)
    if storage is not root and any(stride % whole.itemsize for stride in whole.strides):
        raise error(BufferError, "Tensor", "cannot share a view of a field of records; clone it")
    strides = whole.strides if storage is root else tuple(size * step for step in storage.strides)
    start = address(whole) + (x.offset if x.size else 0)
    data = start, not whole.flags.writeable
    # A view may hold the parts of its root's complex numbers, or the reverse.
    typestr = x.dtype.storage.newbyteorder(whole.dtype.byteorder).str
    window = _Window(whole, data=data, shape=storage.form.shape, strides=strides, typestr=typestr)
    root.borrowers += 1
    weakref.finalize(window, root.take_back)
    return np.asarray(window)


def _array(x: Tensor, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
    """A copy, as `numpy()` is, unless `copy=False` asks for the tensor's own memory."""
    if copy is not False:
        return x.numpy() if dtype is None else decode(x._on_host()).astype(dtype)
    if x._gpu or (dtype is not None and BY_STORAGE.get(np.dtype(dtype)) is not x.dtype):
        raise error(ValueError, "Tensor", "another dtype or device needs a copy, but copy is False")
    return _lent(x)


def _device(x: Tensor) -> tuple[int, int]:
    return (_CPU, 0) if x._gpu is None else (_CUDA, x._gpu.number)


def _capsule(x: Tensor, max_version: Any = None, copy: bool | None = None) -> Any:
    if x._gpu:
        raise error(BufferError, "to_dlpack", "a GPU's memory cannot be shared; call cpu() first")
    array = _lent(x)
    if copy is None and min(array.strides, default=0) < 0:  # PyTorch aborts the process on those
        copy = True
    capsule = array.__dlpack__(max_version=max_version, copy=copy)
    if x.dtype is DType.BFLOAT16:
        _head(capsule).code = _BFLOAT
    return capsule


def _dlpack(
    x: Tensor,
    *,
    stream: Any = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """The exporter's half of the array API's protocol. A CPU has no stream to wait for."""
    if not x.stop_gradient:
        text = "cannot share a tensor that has a gradient; call detach() first"
        raise error(BufferError, "__dlpack__", text)
    if dl_device is not None and tuple(dl_device) != _device(x):
        if dl_device[0] != _CPU or copy is False:
            text = f"the tensor is on the device {_device(x)}, and not on {tuple(dl_device)}"
            raise error(BufferError, "__dlpack__", text)
        x = x.cpu()
    return _capsule(x, max_version, copy)


def to_dlpack(x: Tensor) -> Any:
    """A capsule over the tensor's own memory, which one importer may use."""
    if not isinstance(x, Tensor):
        raise error(TypeError, "to_dlpack", f"expected a Tensor, but got {type(x).__name__}")
    return _capsule(x)


def _borrowed(array: np.ndarray, callee: str) -> Tensor:
    if not process.dynamic:
        raise error(NotImplementedError, callee, "needs dygraph mode; feed the array instead")
    if array.dtype.newbyteorder("=") not in BY_STORAGE:
        raise error(TypeError, callee, f"arrays of type {array.dtype} are not supported")
    is_dense = array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative
    storage = Storage(array) if is_dense else Strided(array)
    storage.borrowers = 1  # the owner, for good
    return Tensor._over(storage)


def from_numpy(ndarray: np.ndarray) -> Tensor:
    """A tensor over the array's own memory. As in `to_tensor`, uint16 holds bfloat16's bits."""
    if not isinstance(ndarray, np.ndarray):
        raise error(TypeError, "from_numpy", f"expected an array, but got {type(ndarray).__name__}")
    return _borrowed(ndarray.view(np.ndarray), "from_numpy")


def _imported(source: Any) -> Tensor:
    capsule = source
    if hasattr(source, "__dlpack__"):
        try:
            capsule = source.__dlpack__(max_version=_VERSION)
        except TypeError:  # the protocol's way to find an exporter from before version 1
            capsule = source.__dlpack__()
    head, has_flags = _head(capsule), not _is_named(capsule, b"dltensor")
    if (head.code, head.bits) == (_UINT, 16):
        raise error(TypeError, "from_dlpack", "arrays of type uint16 are not supported")
    code = head.code
    head.code = _UINT if (code, head.bits) == (_BFLOAT, 16) else code
    try:
        array = np.from_dlpack(_Offer(capsule))
    except (BufferError, RuntimeError) as problem:
        head.code = code
        text = f"only the dtypes of a Tensor can be shared, and only on the CPU: {problem}"
        raise error(BufferError, "from_dlpack", text) from None
    if not has_flags:  # NumPy then assumes read-only memory, and other libraries do not
        array = np.asarray(_Window(array, data=(address(array), False)))
    return _borrowed(array, "from_dlpack")


def from_dlpack(dlpack: Any, *, device: Any = None, copy: bool | None = None) -> Tensor:
    """A tensor over the memory of another library's array, or of a capsule."""
    x = dlpack.detach() if isinstance(dlpack, Tensor) else _imported(dlpack)
    if device is not None and (gpu := as_gpu(device, "from_dlpack")) is not x._gpu:
        if copy is False:
            raise error(ValueError, "from_dlpack", "another device needs a copy, but copy is False")
        return x._moved(gpu)
    return fresh(x._storage.array.copy()) if copy else x


for _name, _method in {"array": _array, "dlpack": _dlpack, "dlpack_device": _device}.items():
    setattr(Tensor, f"__{_name}__", _method)
