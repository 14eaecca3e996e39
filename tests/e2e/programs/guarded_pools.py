"""Stream-ordered allocations, used well and badly, for guard mode to serve."""
import ctypes
import struct

import gpu
from gpu import KIB, MIB, Kernel, call, make, new_stream, say


def allocate(stream, size=KIB):
    return make("cuMemAllocAsync", size, stream)


def free(stream, block):
    call("cuMemFreeAsync", block, stream)


def calls(name):
    return gpu.attempt("sim_cuda_calls", name.encode())


def is_guarded(address):
    words = (ctypes.c_uint32 * 8)()  # struct faultline_range, up to its flags
    return not ctypes.CDLL(None).faultline_query(
        ctypes.c_void_p(address), words, ctypes.c_size_t(ctypes.sizeof(words))) and words[7] & 1


def overrun(size, offset, ending="free"):
    stream = new_stream()
    block = allocate(stream, int(size))  # allocates
    Kernel("copy_at")(block + int(offset), 0, block, 0, stream=stream)  # writes
    if ending == "free":
        free(stream, block)  # frees
    call("cuStreamSynchronize", stream)
    if ending == "reset":
        call("cuDevicePrimaryCtxReset_v2", 0)


def overrun_in_a_graph():
    graph = gpu.Graph()
    block = allocate(graph.stream, 1001)
    with graph.capture() as stream:
        Kernel("copy_at")(block + 1001, 0, block, 0, stream=stream)  # captures
    graph.replay()
    call("cuStreamSynchronize", graph.stream)


def stale_pointer(route):
    stream = new_stream()
    table = allocate(stream)
    block = allocate(stream)  # allocates
    gpu.store(table, block)
    free(stream, block)  # frees
    allocate(stream)
    if route == "table":
        Kernel("read_through_table")(table, 0, stream=stream)  # reads the table
    else:
        Kernel("read_at")(block, 0, stream=stream)  # reads
    call("cuStreamSynchronize", stream)


def long_loop(bug, last_step):
    stream = new_stream()
    for step in range(int(last_step) + 1):
        block = allocate(stream, 1001 + step % 2)  # allocates in a loop
        is_last = step == int(last_step)
        if is_last:
            offset = {"near": 1002, "far": 1024}.get(bug, 0)
            Kernel("copy_at")(block + offset, 0, block, 0, stream=stream)
        elif step % 16 == 15:
            call("cuStreamSynchronize", stream)
        if is_last and bug == "rare":
            free(stream, block)  # frees once
        else:
            free(stream, block)  # frees in a loop
    if bug in ("stale", "rare"):
        Kernel("read_at")(block, 0, stream=stream)
    call("cuStreamSynchronize", stream)
    say("maps", calls("cuMemMap"))


def free_while_in_use():
    stream = new_stream()
    for _ in range(40):
        block = allocate(stream)
        Kernel("read_at")(block, KIB - 1, stream=stream)
        free(stream, block)
    call("cuStreamSynchronize", stream)


def from_a_pool(handle_types):
    properties = struct.pack("4i72x", 1, int(handle_types), 1, 0)
    pool, stream, used = make("cuMemPoolCreate", properties), new_stream(), ctypes.c_uint64()
    say("guarded", bool(is_guarded(make("cuMemAllocFromPoolAsync", MIB, pool, stream))))
    call("cuMemPoolGetAttribute", pool, 7, ctypes.byref(used))
    say("used", used.value)


def hold(count):
    stream = new_stream()
    say("guarded", sum(bool(is_guarded(allocate(stream))) for _ in range(int(count))))


def in_a_graph():
    graph = gpu.Graph()
    source = allocate(graph.stream)
    free(graph.stream, allocate(graph.stream))
    with graph.capture() as stream:
        temporary = allocate(stream)
        Kernel("copy_at")(temporary, 0, source, 0, stream=stream)
        free(stream, temporary)
    graph.replay()
    call("cuStreamSynchronize", graph.stream)


gpu.play()
