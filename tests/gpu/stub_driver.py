"""A `libcuda` with the C signatures of `cuda.h`, over the emulator. Importing it installs it.

It holds its caller to the driver API's contract. Work waits in the stream until that is
synchronized, and host memory is read no earlier.
"""

import ctypes
import itertools
import os
import threading
import traceback
from ctypes import c_char_p, c_int, c_size_t, c_ubyte, c_uint

import numpy as np

from oarlock.runtime.gpu import stretches
from oarlock.runtime.gpu.driver import Launch
from oarlock.runtime.gpu.emulator.driver import Emulator

CONTEXT, STREAM, OUT_OF_MEMORY = 0x77, 0x55, 2
WORD = c_size_t  # a handle, an address or a size
gpu, thread, stream = Emulator(), threading.local(), []
functions, objects, handles = {}, {}, itertools.count(0x1000)
extents = {}  # the emulator checks bounds that CUDA is never told


def noting_extents(*fields):
    launch = Launch(*fields)
    extents[launch.pointers.ctypes.data] = launch.buffers
    return launch


def api(*types, needs_context=True):
    def register(function):
        def call(*arguments):
            try:
                assert not needs_context or getattr(thread, "depth", 0), "no context is current"
                return function(*arguments) or 0
            except BaseException:  # ctypes would swallow it
                traceback.print_exc()
                os._exit(1)

        functions[function.__name__] = ctypes.CFUNCTYPE(c_int, *types)(call)

    return register


def answer(pointer, value, type=WORD):
    type.from_address(pointer).value = value


def create(pointer, thing):
    objects[handle := next(handles)] = thing
    answer(pointer, handle)
    return handle


def words(pointer, count):
    return (WORD * count).from_address(pointer)[:] if count else []


def enqueue(handle, work):
    assert handle == STREAM
    stream.append(work)


@api(c_uint, needs_context=False)
def cuInit(flags):
    assert flags == 0


@api(WORD, needs_context=False)
def cuDriverGetVersion(version):
    answer(version, 13_000, c_int)


@api(WORD, needs_context=False)
def cuDeviceGetCount(count):
    answer(count, 1, c_int)


@api(WORD, c_int, needs_context=False)
def cuDeviceGet(device, number):
    answer(device, number, c_int)


@api(WORD, c_int, c_int, needs_context=False)
def cuDeviceGetAttribute(value, attribute, device):
    answer(value, {16: 1, 75: 9, 76: 0}[attribute], c_int)  # processors, and the capability


@api(WORD, WORD)
def cuMemGetInfo(free, total):
    for pointer, size in zip((free, total), gpu.capacity(), strict=False):
        answer(pointer, size)


@api(WORD, c_int, c_int, needs_context=False)
def cuDeviceGetName(name, length, device):
    ctypes.memmove(name, b"Stub\0", 5)


@api(WORD, c_int, needs_context=False)
def cuDevicePrimaryCtxRetain(context, device):
    answer(context, CONTEXT)


@api(WORD, needs_context=False)
def cuCtxPushCurrent(context):
    assert context == CONTEXT
    thread.depth = getattr(thread, "depth", 0) + 1


@api(WORD)
def cuCtxPopCurrent(context):
    thread.depth -= 1
    answer(context, CONTEXT)


@api(WORD, c_uint)
def cuStreamCreate(handle, flags):
    answer(handle, STREAM)


@api(WORD)
def cuStreamSynchronize(handle):
    assert handle == STREAM
    while stream:
        stream.pop(0)()


@api(WORD, WORD)
def cuMemAlloc(pointer, size):
    assert size > 0
    address = gpu.allocate(size)
    return OUT_OF_MEMORY if address is None else answer(pointer, address)


@api(WORD)
def cuMemFree(address):
    assert not stream
    gpu.free(address)


@api(WORD, WORD, WORD, WORD)
def cuMemcpyHtoDAsync(target, source, size, handle):
    enqueue(handle, lambda: ctypes.memmove(gpu._memory(target, size).ctypes.data, source, size))


@api(WORD, WORD, WORD, WORD)
def cuMemcpyDtoHAsync(target, source, size, handle):
    enqueue(handle, lambda: ctypes.memmove(target, gpu._memory(source, size).ctypes.data, size))


@api(WORD, WORD, WORD, WORD)
def cuMemcpyDtoDAsync(target, source, size, handle):
    enqueue(handle, lambda: gpu.copy(target, source, size))


@api(WORD, c_uint, WORD, WORD)
def cuMemsetD32Async(address, value, count, handle):
    assert address % 4 == 0
    enqueue(handle, lambda: gpu._memory(address, 4 * count).view(np.uint32).fill(value))


@api(WORD, c_ubyte, WORD, WORD)
def cuMemsetD8Async(address, value, count, handle):
    enqueue(handle, lambda: gpu._memory(address, count).fill(value))


@api(WORD, c_char_p)
def cuModuleLoadData(module, text):
    if len(text) > gpu.room:
        return OUT_OF_MEMORY
    create(module, gpu.load(text))
    return 0


@api(WORD)
def cuModuleUnload(module):
    assert not stream
    gpu.unload(objects.pop(module))


@api(WORD, WORD, c_char_p)
def cuModuleGetFunction(function, module, name):
    create(function, gpu.kernel(objects[module], name.decode()))


def launch_of(function, grid, block, shared_bytes, pointers, extra):
    assert (*grid[1:], *block[1:], shared_bytes, extra) == (1, 1, 1, 1, 0, 0)
    module, name = objects[function]
    count = len(module.kernel(name).parameters)
    values = np.array([words(pointer, 1)[0] for pointer in words(pointers, count)], np.uint64)
    return Launch((module, name), grid[0], block[0], values.view(np.int64), None, extents[pointers])


@api(WORD, *[c_uint] * 7, WORD, WORD, WORD)
def cuLaunchKernel(function, *rest):
    *shape, shared_bytes, handle, pointers, extra = rest
    launch = launch_of(function, shape[:3], shape[3:], shared_bytes, pointers, extra)
    enqueue(handle, lambda: gpu.launch(launch))


class KernelNode(ctypes.Structure):
    _fields_ = [
        *[("function", WORD), ("grid", c_uint * 3), ("block", c_uint * 3), ("shared", c_uint)],
        *[("pointers", WORD), ("extra", WORD)],
    ]

    def launch(self):
        return launch_of(*(getattr(self, name) for name, _ in self._fields_))


@api(WORD, c_uint)
def cuGraphCreate(graph, flags):
    create(graph, [])


@api(WORD, WORD, WORD, WORD, WORD)
def cuGraphAddKernelNode(node, graph, dependencies, count, parameters):
    assert words(dependencies, count) == objects[graph][-1:]
    objects[graph].append(create(node, KernelNode.from_address(parameters).launch()))


@api(WORD, WORD, WORD)
def cuGraphInstantiateWithFlags(instance, graph, flags):
    create(instance, {node: objects[node] for node in objects[graph]})


@api(WORD, WORD, WORD)
def cuGraphExecKernelNodeSetParams(instance, node, parameters):
    assert node in objects[instance] and node in objects
    objects[instance][node] = KernelNode.from_address(parameters).launch()


@api(WORD, WORD)
def cuGraphLaunch(instance, handle):
    launches = list(objects[instance].values())
    enqueue(handle, lambda: gpu.replay(launches))


@api(WORD)
def cuGraphExecDestroy(instance):
    assert not stream
    del objects[instance]


@api(WORD)
def cuGraphDestroy(graph):
    for node in objects.pop(graph):
        del objects[node]


@ctypes.CFUNCTYPE(WORD, c_char_p)
def look_up(name):
    return ctypes.cast(functions.get(name.decode()), ctypes.c_void_p).value or 0


library = ctypes.CDLL("libcuda.so.1")
WORD.in_dll(library, "look_up").value = ctypes.cast(look_up, ctypes.c_void_p).value
stretches.Launch = noting_extents
