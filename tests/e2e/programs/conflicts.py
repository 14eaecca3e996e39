"""Two streams that touch the same memory, with and without a wait between them."""
import itertools
import os
from ctypes import byref, c_uint64

import gpu
from gpu import MIB, Kernel, call, follow, new_stream, say

values = itertools.count(1)
SIZE = MIB


def work(kind, address, stream):
    """Each writer changes the first byte."""
    if kind == "fills":
        call("cuMemsetD8Async", address, next(values), SIZE, stream)
    elif kind == "copies in":
        call("cuMemcpyDtoDAsync_v2", address, gpu.allocate(SIZE), SIZE, stream)
    elif kind == "copies out":
        call("cuMemcpyDtoDAsync_v2", gpu.allocate(SIZE), address, SIZE, stream)
    elif kind == "reads in a struct":
        Kernel("read_view")(0, (0, address, 0, 0), stream=stream)
    elif kind == "reads":
        Kernel("read_at")(address, 0, stream=stream)
    else:
        Kernel(kind)(address, next(values), stream=stream)


def pair(first, second, order="none", rounds="1"):
    one, other = new_stream(), new_stream()
    memory = gpu.allocate(SIZE)  # allocates
    say("streams", f"{one:#x} {other:#x}")
    for _ in range(int(rounds)):
        work(first, memory, one)  # earlier
        if order == "follows":
            follow(other, one)
        work(second, memory, other)  # later
        if order == "follows":
            follow(one, other)
    gpu.synchronize()
    say("byte", gpu.load(memory) & 0xff)


def stale_result():
    """The simulated GPU runs only what is waited for, so the reader runs first."""
    one, other, memory, seen = new_stream(), new_stream(), gpu.allocate(SIZE), gpu.allocate(8)
    gpu.store(memory, 1)
    Kernel("write_byte")(memory, 2, stream=one)
    Kernel("copy_at")(seen, 0, memory, 0, stream=other)
    call("cuStreamSynchronize", other)
    gpu.synchronize()
    say("seen", gpu.load(seen) & 0xff)


def learnt_long_before():
    one, other, memory = new_stream(), new_stream(), gpu.allocate(SIZE)
    for last in 99 * [False] + [True]:
        work("write_byte", memory, one)
        if not last:
            call("cuStreamSynchronize", one)
    work("reads", memory, other)
    gpu.synchronize()


def first_work_after_a_long_run(rounds):
    """The last tensor is freed before its launch is checked, and the next has its address."""
    torch, one = gpu.Torch(), new_stream()
    for last in int(rounds) * [False] + [True]:
        if last:
            gpu.synchronize()
        block = torch.allocate(SIZE)
        work("write_byte", block, one)  # the long run
        torch.free(block)
    work("fills", torch.allocate(SIZE), new_stream())  # the first work
    gpu.synchronize()


def known_site_races_at_last(earlier, later, bystanders="0"):
    """They meet megabytes into the fill. The process ends with no wait and no exit handler."""
    memory, own = gpu.allocate(8 * SIZE), gpu.allocate(8 * SIZE)
    other, *streams = [new_stream() for _ in range(2 + int(bystanders))]
    kinds = {"fills": lambda stream: call("cuMemsetD8Async", memory, 1, 8 * SIZE, stream),
             "reads": lambda stream: work("reads", memory + 7 * SIZE, stream)}
    for last in 20 * [False] + [True]:
        gpu.synchronize()
        if last:
            kinds[earlier](other)
        for stream in streams:
            work("reads", own + 4 * SIZE, stream)
        kinds[later](streams[-1])
    os.kill(os.getpid(), 9)


def in_place_at_last():
    copy, memory, stream = Kernel("copy_at"), gpu.allocate(SIZE), new_stream()
    gpu.store(memory, 0x0201)
    for to in 20 * [gpu.allocate(SIZE)] + [memory]:
        copy(to, 0, memory, 1, stream=stream)
    work("reads", memory, new_stream())
    gpu.synchronize()


def refused_after_other_work():
    memory, stream = gpu.allocate(SIZE), new_stream()
    work("reads", memory, stream)
    gpu.fail("cuMemsetD8Async", 1)
    gpu.attempt("cuMemsetD8Async", memory, 1, SIZE, stream)
    work("reads", memory, new_stream())
    gpu.synchronize()


def one_wait_for_many():
    one, other, blocks = new_stream(), new_stream(), [gpu.allocate(SIZE) for _ in range(2)]
    for _ in range(5):
        work("fills", blocks[0], one)  # first fill
        work("fills", blocks[1], one)
        work("reads", blocks[0], other)  # first read
        work("copies out", blocks[0], other)
        work("reads", blocks[1], other)
    gpu.synchronize()


def two_bugs():
    one, other, blocks = new_stream(), new_stream(), [gpu.allocate(SIZE) for _ in range(2)]
    work("fills", blocks[0], one)
    work("reads", blocks[0], other)  # one bug
    work("fills", blocks[1], one)
    work("reads", blocks[1], other)  # another
    gpu.synchronize()


def many_readers_after_the_write():
    one, other, memory = new_stream(), new_stream(), gpu.allocate(SIZE)
    work("write_byte", memory, one)  # the write
    for number in range(30):
        Kernel(f"read_at_{number}")(memory, 0, stream=one)
    work("reads", memory, other)
    gpu.synchronize()


def halves():
    memory = gpu.allocate(2 * SIZE)
    for kinds in itertools.product(["fills", "write_byte", "reads", "copies out"], repeat=2):
        for half, kind in enumerate(kinds):
            work(kind, memory + half * SIZE, new_stream())
        gpu.synchronize()


def start_and_offset():
    memory, read = gpu.allocate(2 * SIZE), Kernel("read_at")
    for half in 0, 1, 0, 1:
        stream = new_stream()
        work("fills", memory + half * SIZE, stream)
        read(memory, half * SIZE, stream=stream)
        if half:
            gpu.synchronize()


def end_pointer():
    memory = gpu.allocate(2 * SIZE)
    work("fills", memory + SIZE, new_stream())
    Kernel("innocent")(memory, memory + SIZE, stream=new_stream())
    gpu.synchronize()


def in_place_then_not():
    """The first launch writes where both of its pointers point. The same line then only reads."""
    copy, memory, streams = Kernel("copy_at"), gpu.allocate(SIZE), [new_stream(), new_stream()]
    gpu.store(memory, 0x0201)
    for to in memory, gpu.allocate(SIZE):
        gpu.synchronize()
        copy(to, 0, memory, 1, stream=streams[0])
    work("reads", memory, streams[1])
    gpu.synchronize()


def signal_to_a_kernel():
    flag = gpu.allocate(4)
    work("reads", flag, new_stream())
    call("cuMemsetD32Async", flag, 1, 1, new_stream())
    gpu.synchronize()


def plain_copy_from_pageable_memory():
    memory = gpu.allocate(SIZE)
    call("cuMemcpyHtoD_v2", memory, bytes(SIZE), SIZE)
    work("reads", memory, new_stream())
    gpu.synchronize()


def library_setup():
    """One line of Python makes the stream and fills on it, as a call into a library would."""
    memory, stream = gpu.allocate(SIZE), c_uint64()
    for words in ("cuStreamCreate", byref(stream), 1), ("cuMemsetD8Async", memory, 0, SIZE, stream):
        call(*words)
    work("reads", memory, new_stream())
    gpu.synchronize()


def seeded_before_a_capture(calls):
    memory, stream = gpu.allocate(SIZE), new_stream()
    steps = [("cuMemsetD8Async", memory, 1, SIZE, stream), ("cuStreamBeginCapture_v2", stream, 0)]
    if calls == "two calls":
        call(*steps.pop(0))
    for words in steps:
        call(*words)
    call("cuStreamEndCapture", stream, byref(c_uint64()))
    work("reads", memory, new_stream())
    gpu.synchronize()


def refused_launch():
    memory = gpu.allocate(SIZE)
    gpu.fail("cuMemsetD8Async", 1)
    gpu.attempt("cuMemsetD8Async", memory, 1, SIZE, new_stream())
    work("reads", memory, new_stream())
    gpu.synchronize()


def dead_word(how):
    memory, own, stream = gpu.allocate(SIZE), gpu.allocate(SIZE), new_stream()
    junk = 0x7ffd_1234_5678
    work("reads", own, stream)
    if how == "junk before":
        Kernel("idle_view")(0, (0, own, 0, junk), stream=stream)
    work("fills", memory, new_stream())
    beside = {"junk beside": junk, "new output": gpu.allocate(SIZE)}.get(how, 0)
    Kernel("idle_view")(0, (junk if how == "new output" else 0, own, beside, memory), stream=stream)
    gpu.synchronize()


def junk_far_away(company):
    memory, own, stream = gpu.allocate(SIZE), gpu.allocate(SIZE), new_stream()
    work("reads", own, stream)
    work("fills", memory, new_stream())
    beside = own if company == "in a row" else 0
    Kernel("wide_view")((own, 0x7ffd_1234_5678, *[0] * 22, beside, memory, 0), stream=stream)
    gpu.synchronize()


def junk_in_another_struct():
    memory, own, stream = gpu.allocate(SIZE), gpu.allocate(SIZE), new_stream()
    work("reads", own, stream)
    work("fills", memory, new_stream())
    Kernel("two_structs")((0, 0x7ffd_1234_5678), (own, memory), stream=stream)
    gpu.synchronize()


def replayed(kind, other_kind, order="none"):
    graph, memory, other = gpu.Graph(), gpu.allocate(SIZE), new_stream()
    with graph.capture() as stream:
        work(kind, memory, stream)
    graph.replay()  # replays
    if order == "follows":
        follow(other, stream)
    if other_kind == "replays":
        call("cuGraphLaunch", graph.executable, other)
    else:
        work(other_kind, memory, other)
    gpu.synchronize()


def tensors(how):
    torch, one, other = gpu.Torch(), new_stream(), new_stream()
    block = torch.allocate(SIZE)  # the tensor
    work("reads", block, other)
    if how == "reused":
        torch.free(block)
    written = block if how == "same" else torch.allocate(SIZE)
    work("fills", written, one)
    gpu.synchronize()


gpu.play()
