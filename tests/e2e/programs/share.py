"""Exports a block, and frees it while a second process still has it open."""
import ctypes
import subprocess
import sys


class Handle(ctypes.Structure):
    _fields_ = [("bytes", ctypes.c_ubyte * 64)]


cuda = ctypes.CDLL("libcuda.so.1")
context, pointer, handle = ctypes.c_void_p(), ctypes.c_uint64(), Handle()
assert cuda.cuInit(0) == 0
assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
assert cuda.cuCtxSetCurrent(context) == 0

if len(sys.argv) > 1:
    handle = Handle.from_buffer_copy(bytes.fromhex(sys.argv[1]))
    assert cuda.cuIpcOpenMemHandle_v2(ctypes.byref(pointer), handle, 1) == 0
    print(hex(pointer.value), flush=True)
    sys.stdin.read()
else:
    assert cuda.cuMemAlloc_v2(ctypes.byref(pointer), ctypes.c_size_t(4 << 20)) == 0
    assert cuda.cuIpcGetMemHandle(ctypes.byref(handle), pointer) == 0
    with subprocess.Popen([sys.executable, __file__, bytes(handle).hex()], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as importer:
        print("address", importer.stdout.readline().strip())
        print("importer", importer.pid)
        assert cuda.cuMemFree_v2(pointer) == 0
