"""Keeps three blocks of 1 MiB, and allocates and frees 8 MiB 100 times. Usage: churn.py [wait]"""
import ctypes
import signal
import sys

cuda = ctypes.CDLL("libcuda.so.1")
context, pointer = ctypes.c_void_p(), ctypes.c_uint64()
assert cuda.cuInit(0) == 0
assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
assert cuda.cuCtxSetCurrent(context) == 0

for _ in range(3):
    assert cuda.cuMemAlloc_v2(ctypes.byref(pointer), ctypes.c_size_t(1 << 20)) == 0
for _ in range(100):
    assert cuda.cuMemAlloc_v2(ctypes.byref(pointer), ctypes.c_size_t(8 << 20)) == 0
    assert cuda.cuMemFree_v2(pointer) == 0
if "wait" in sys.argv:
    print("waiting", flush=True)
    signal.pause()
