"""Memory that is left at the end."""
import ctypes
import os
import sys
from ctypes import c_size_t

import gpu
from gpu import MIB, call


def make_buffer():
    return gpu.allocate(MIB)  # leaks


def some(ending="return"):
    for _ in range(3):
        make_buffer()
    gpu.free(gpu.allocate(MIB))
    if ending == "release":
        call("cuDevicePrimaryCtxRelease_v2", 0)
    elif ending == "fail":
        sys.exit(3)
    elif ending == "worker":
        os._exit(0)
    elif ending == "fault":
        gpu.Kernel("write_byte")(gpu.WILD, 0)
        gpu.synchronize()


def freed_last():
    """By an exit handler of C's."""
    ctypes.CDLL(None).__cxa_atexit(gpu.driver.cuMemFree_v2, c_size_t(make_buffer()), None)


def tensors():
    torch = gpu.Torch()
    torch.free(torch.allocate(64 * MIB))
    torch.allocate(MIB)


def own_pool(name="mine"):
    layer, base = ctypes.CDLL(None), gpu.reserve(2 * MIB)
    name = name.encode()
    gpu.map_new(base, 2 * MIB)
    for start in base, gpu.allocate(MIB):
        layer.faultline_block_allocated(name, None, c_size_t(start), c_size_t(64), None)  # block
    layer.faultline_block_freed(name, c_size_t(base), None)


gpu.play()
