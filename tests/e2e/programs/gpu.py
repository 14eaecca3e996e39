"""The simulated CUDA driver in few words, for test programs whose stacks have Python lines.

A call that fails raises Failure. A program ends with play(), which runs the function that the
first argument names, and prints "error CODE" if that raised one.
"""
import contextlib
import ctypes
import itertools
import os
import struct
import sys
from ctypes import addressof, byref, c_uint64

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
LEGACY, PER_THREAD = 0, 2
WILD = 0x3456_789a_b000  # far from all memory
OUT_OF_MEMORY, NOT_READY = 2, 600
TWO_WORDS = ".param .u64 a, .param .u64 b", ["Q", "Q"]
SIGNATURES = {
    "copy_at": (".param .u64 a, .param .u32 b, .param .u64 c, .param .u64 d", ["Q", "I", "Q", "Q"]),
    "read_view": (".param .u32 a, .param .align 8 .b8 b[32]", ["I", "4Q"])}
SIGNATURES["wide_view"] = (".param .align 8 .b8 a[216]", ["27Q"])
SIGNATURES["two_structs"] = (".param .align 8 .b8 a[16], .param .align 8 .b8 b[16]", ["2Q", "2Q"])
SIGNATURES["idle_view"] = SIGNATURES["read_view"]

driver = ctypes.CDLL("libcuda.so.1")
unused = itertools.count(0x6000_0000_0000, 64 * GIB)


class Failure(Exception):
    pass


def attempt(name, *arguments):
    """Returns the result. Integers are passed as 64 bits, which suits narrower parameters too."""
    return getattr(driver, name)(*(c_uint64(a) if isinstance(a, int) else a for a in arguments))


def call(name, *arguments):
    result = attempt(name, *arguments)
    if result:
        raise Failure(result, name)


def make(name, *arguments):
    """For a call that returns a handle or an address through its first parameter."""
    out = c_uint64()
    call(name, byref(out), *arguments)
    return out.value


def make_last(name, *arguments):
    """The same through its last."""
    out = c_uint64()
    call(name, *arguments, byref(out))
    return out.value


def fail(name, code, count=1):
    attempt("sim_cuda_fail", name.encode(), code, count)


def place(address):
    attempt("sim_cuda_place", address)


def use_device(ordinal):
    call("cuInit", 0)
    context = make("cuDevicePrimaryCtxRetain", ordinal)
    call("cuCtxSetCurrent", context)
    return context


def synchronize():
    call("cuCtxSynchronize")


def allocate(size, at=None):
    if at:
        place(at)
    return make("cuMemAlloc_v2", size)


def free(base):
    call("cuMemFree_v2", base)


def freed(size=4 * MIB):
    """At an address that nothing else will take."""
    base = allocate(size, at=next(unused))
    free(base)
    return base


def store(address, word):
    call("cuMemcpyHtoD_v2", address, struct.pack("Q", word), 8)


def load(address):
    word = c_uint64()
    call("cuMemcpyDtoH_v2", byref(word), address, 8)
    return word.value


def reserve(size):
    return make("cuMemAddressReserve", size, 0, 0, 0)


def physical_properties(device=0):
    return struct.pack("4i16x", 1, 0, 1, device)


def create(size, device=0):
    return make("cuMemCreate", size, physical_properties(device), 0)


def grant(device=0, rights=3):
    return struct.pack("3i", 1, device, rights)


def map_new(base, size, device=0):
    """Returns the handle of the new backing."""
    handle = create(size, device)
    call("cuMemMap", base, size, 0, handle, 0)
    call("cuMemSetAccess", base, size, grant(device), 1)
    return handle


def new_stream(blocking=False):
    return make("cuStreamCreate", int(not blocking))


def record(stream):
    event = make("cuEventCreate", 0)
    call("cuEventRecord", event, stream)
    return event


def follow(stream, leader):
    call("cuStreamWaitEvent", stream, record(leader), 0)


def copy_parameters(to, source, size):
    """A CUDA_MEMCPY3D of one row of device memory."""
    end = "32x I 4x 8x Q 16x 2Q"
    return struct.pack(f"{end} {end} 3Q", 2, source, size, 1, 2, to, size, 1, size, 1, 1)


def fill_parameters(to, size, value=1):
    return struct.pack("2Q 2I 2Q", to, 0, value, 1, size, 1)


class Kernel:
    """One of control.h's if the name holds that one's, else one that touches nothing."""

    loaded = []  # so that the lists of a temporary stay valid

    def __init__(self, name):
        self.loaded.append(self)
        declaration, self.formats = next(
            (signature for key, signature in SIGNATURES.items() if key in name), TWO_WORDS)
        self.module = make("cuModuleLoadData", f".entry {name}({declaration}) {{}}".encode())
        self.function = make("cuModuleGetFunction", self.module, name.encode())

    def lists(self, values, packed):
        """The addresses of `params` and `extra`, which are good until the next call."""
        data, offsets = b"", []
        for form, value in zip(self.formats, values):
            words = value if isinstance(value, tuple) else [value]
            data += bytes(-len(data) % struct.calcsize(form[-1]))
            offsets.append(len(data))
            data += struct.pack(form, *(word % (1 << 64) for word in words))
        self.data, self.size = ctypes.create_string_buffer(data), c_uint64(len(data))
        words = ([1, addressof(self.data), 2, addressof(self.size), 0] if packed else
                 [addressof(self.data) + offset for offset in offsets])
        self.list = (c_uint64 * len(words))(*words)
        return (0, addressof(self.list)) if packed else (addressof(self.list), 0)

    def __call__(self, *values, stream=LEGACY, packed=False, grid=1, threads=1):
        call("cuLaunchKernel", self.function, grid, 1, 1, threads, 1, 1, 0, stream,
             *self.lists(values, packed))

    def node(self, *values, packed=False):
        """A CUDA_KERNEL_NODE_PARAMS."""
        return struct.pack("Q 7I 4Q", self.function, *[1] * 6, 0, *self.lists(values, packed), 0, 0)


def launch_with_event(kernel, stream, event, *values):
    """The event is the launch's programmatic one."""
    attribute = ctypes.create_string_buffer(struct.pack("2Q 56x", 7, event))
    config = struct.pack("7I 2Q I 4x", *[1] * 6, 0, stream, addressof(attribute), 1)
    call("cuLaunchKernelEx", config, kernel.function, *kernel.lists(values, False))


class Graph:
    def __init__(self):
        self.handle, self.executable, self.stream = None, None, new_stream()
        self.last = []

    @contextlib.contextmanager
    def capture(self):
        """Yields the stream, and instantiates the graph afterwards."""
        handle = c_uint64()
        call("cuStreamBeginCapture_v2", self.stream, 0)
        yield self.stream
        call("cuStreamEndCapture", self.stream, byref(handle))
        self.handle = handle.value
        self.instantiate()

    def add(self, function, *arguments):
        """Adds a node after the last one."""
        self.handle = self.handle or make("cuGraphCreate", 0)
        after = struct.pack(f"{len(self.last)}Q", *self.last)
        self.last = [make(function, self.handle, after, len(self.last), *arguments)]
        return self.last[0]

    def add_conditional(self, runs):
        """Returns its body."""
        parameters = ctypes.create_string_buffer(struct.pack("I 12x Q 2I 224x", 13, runs, 0, 1))
        self.add("cuGraphAddNode", parameters)
        body = Graph()
        body.handle = c_uint64.from_address(*struct.unpack_from("Q", parameters, 32)).value
        return body

    def nodes(self):
        nodes, count = (c_uint64 * 64)(), c_uint64(64)
        call("cuGraphGetNodes", self.handle, nodes, byref(count))
        return nodes[:count.value]

    def instantiate(self):
        self.executable = make("cuGraphInstantiateWithFlags", self.handle, 0)

    def update(self, other):
        call("cuGraphExecUpdate_v2", self.executable, other.handle, (c_uint64 * 3)())

    def replay(self):
        call("cuGraphLaunch", self.executable, self.stream)


def torch_library(name):
    """One of the stand-ins in tests/sim/torch."""
    driver_folder = next(folder for folder in os.environ["LD_LIBRARY_PATH"].split(":")
                         if folder.endswith("sim/cuda/.libs"))
    return ctypes.CDLL(os.path.normpath(f"{driver_folder}/../../torch/.libs/{name}"), os.RTLD_LOCAL)


class Torch:
    """The stand-in for PyTorch's allocator: see tests/sim/torch/c10.h."""

    def __init__(self):
        self.library = torch_library("libc10_cuda.so")
        self.library.sim_torch_allocate.restype = c_uint64
        self.library.sim_torch_reported.restype = ctypes.c_int64

    def __getattr__(self, name):
        function = getattr(self.library, f"sim_torch_{name}")
        return lambda *arguments: function(*map(c_uint64, arguments))


def say(name, value):
    print(name, value, flush=True)


def play():
    use_device(0)
    try:
        getattr(sys.modules["__main__"], sys.argv[1])(*sys.argv[2:])
    except Failure as failure:
        say("error", failure.args[0])
        say("from", failure.args[1])
