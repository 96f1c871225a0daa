"""The driver API's calls, through NVIDIA's `cuda-bindings`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from cuda.bindings import driver as cu

from oarlock.runtime import buffers
from oarlock.runtime.gpu.driver import Driver, GpuError, Launch, OutOfMemory

_LEAST_VERSION = 12_000  # of the driver API, as `cuda-bindings` needs it
_NO_GPU = "NVIDIA's driver is installed, and finds no GPU"
_MOST_SET = 16  # bytes that are uploaded as the arguments of memsets


def _checked(answer: tuple[Any, ...]) -> Any:
    """A call's result, if it has one."""
    status, *results = answer
    if status == cu.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
        raise OutOfMemory("CUDA's driver is out of memory")
    if status != cu.CUresult.CUDA_SUCCESS:
        raise GpuError(f"CUDA's driver reports {status.name}")
    return results[0] if results else None


def count() -> int:
    """The number of GPUs, which is at least one."""
    try:
        (status,) = cu.cuInit(0)
    except (RuntimeError, OSError) as problem:
        raise GpuError("NVIDIA's driver is not installed: libcuda cannot be loaded") from problem
    if status == cu.CUresult.CUDA_ERROR_STUB_LIBRARY:
        raise GpuError("NVIDIA's driver is not installed: the libcuda that was found is a stub")
    if status == cu.CUresult.CUDA_ERROR_NO_DEVICE:
        raise GpuError(_NO_GPU)
    _checked((status,))
    if (version := _checked(cu.cuDriverGetVersion())) < _LEAST_VERSION:
        raise GpuError(f"NVIDIA's driver is for CUDA {version // 1000}, and 12 or later is needed")
    if not (found := _checked(cu.cuDeviceGetCount())):
        raise GpuError(_NO_GPU)
    return found


class _Graph(NamedTuple):
    source: Any  # updates name its nodes, so it has to outlive the executable graph
    nodes: list[Any]
    executable: Any


def _node(launch: Launch) -> Any:
    node = cu.CUDA_KERNEL_NODE_PARAMS()
    node.func, node.kernelParams = launch.kernel, buffers.address(launch.pointers)
    node.gridDimX, node.gridDimY, node.gridDimZ = launch.blocks, 1, 1
    node.blockDimX, node.blockDimY, node.blockDimZ = launch.threads, 1, 1
    return node


class Cuda(Driver):
    """It uses the primary context, which other libraries in the process share."""

    def __init__(self, number: int) -> None:
        device, facts = _checked(cu.cuDeviceGet(number)), cu.CUdevice_attribute
        major, minor = (
            _checked(cu.cuDeviceGetAttribute(fact, device))
            for fact in (
                facts.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                facts.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
            )
        )
        self.name = _checked(cu.cuDeviceGetName(256, device)).partition(b"\0")[0].decode()
        self.capability, self._device = 10 * major + minor, device
        self._context: Any = None
        self._stream: Any = None

    def enter(self) -> None:
        """The context takes memory on the GPU, so it is made only once there is work."""
        if self._context is None:
            self._context = _checked(cu.cuDevicePrimaryCtxRetain(self._device))
        _checked(cu.cuCtxPushCurrent(self._context))
        if self._stream is None:
            answer = cu.cuStreamCreate(cu.CUstream_flags.CU_STREAM_NON_BLOCKING)
            if answer[0] != cu.CUresult.CUDA_SUCCESS:
                self.leave()
            self._stream = _checked(answer)

    def leave(self) -> None:
        _checked(cu.cuCtxPopCurrent())

    def synchronize(self) -> None:
        _checked(cu.cuStreamSynchronize(self._stream))

    def _with_room(self, call: Callable[..., Any], *arguments: Any) -> Any:
        """Code and graphs need memory too, and blocks that are kept idle may hold all of it."""
        try:
            return _checked(call(*arguments))
        except OutOfMemory:
            self.make_room()
        return _checked(call(*arguments))

    def capacity(self) -> tuple[int, int, int]:
        status, free, total = cu.cuMemGetInfo()
        _checked((status,))
        count = cu.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT
        return free, total, _checked(cu.cuDeviceGetAttribute(count, self._device))

    def allocate(self, size: int) -> int | None:
        answer = cu.cuMemAlloc(size)
        return None if answer[0] == cu.CUresult.CUDA_ERROR_OUT_OF_MEMORY else int(_checked(answer))

    def free(self, address: int) -> None:
        _checked(cu.cuMemFree(address))

    def forget(self, address: int, size: int) -> None:
        """A GPU has no use for the hint."""

    def upload(self, address: int, array: np.ndarray) -> None:
        if array.nbytes <= _MOST_SET and array.nbytes % 4 == 0:
            # Numbers in dygraph come this way, which does not wait for the work before them.
            for k, word in enumerate(np.frombuffer(array.tobytes(), np.uint32).tolist()):
                _checked(cu.cuMemsetD32Async(address + 4 * k, word, 1, self._stream))
        else:
            source = buffers.address(array)
            _checked(cu.cuMemcpyHtoDAsync(address, source, array.nbytes, self._stream))
            self.synchronize()  # CUDA does not promise to have read pageable memory on return

    def download(self, array: np.ndarray, address: int) -> None:
        _checked(cu.cuMemcpyDtoHAsync(buffers.address(array), address, array.nbytes, self._stream))
        self.synchronize()

    def copy(self, target: int, source: int, size: int) -> None:
        _checked(cu.cuMemcpyDtoDAsync(target, source, size, self._stream))

    def clear(self, address: int, size: int) -> None:
        _checked(cu.cuMemsetD8Async(address, 0, size, self._stream))

    def load(self, ptx: bytes) -> Any:
        text = np.frombuffer(ptx + b"\0", np.uint8)
        return self._with_room(cu.cuModuleLoadData, buffers.address(text))

    def unload(self, module: Any) -> None:
        _checked(cu.cuModuleUnload(module))

    def kernel(self, module: Any, name: str) -> Any:
        return self._with_room(cu.cuModuleGetFunction, module, name.encode())

    def launch(self, launch: Launch) -> None:
        shape, pointers = (launch.blocks, 1, 1, launch.threads, 1, 1), launch.pointers
        _checked(
            cu.cuLaunchKernel(launch.kernel, *shape, 0, self._stream, buffers.address(pointers), 0)
        )

    def record(self, launches: Sequence[Launch]) -> _Graph:
        graph, nodes = _checked(cu.cuGraphCreate(0)), list[Any]()
        try:
            for launch in launches:
                after = nodes[-1:]
                nodes.append(
                    _checked(cu.cuGraphAddKernelNode(graph, after, len(after), _node(launch)))
                )
            return _Graph(graph, nodes, self._with_room(cu.cuGraphInstantiate, graph, 0))
        except GpuError:
            cu.cuGraphDestroy(graph)
            raise

    def update(self, graph: _Graph, position: int, launch: Launch) -> None:
        node = graph.nodes[position]
        _checked(cu.cuGraphExecKernelNodeSetParams(graph.executable, node, _node(launch)))

    def replay(self, graph: _Graph) -> None:
        _checked(cu.cuGraphLaunch(graph.executable, self._stream))

    def discard(self, graph: _Graph) -> None:
        _checked(cu.cuGraphExecDestroy(graph.executable))
        _checked(cu.cuGraphDestroy(graph.source))
