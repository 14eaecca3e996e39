"""A fill or a kernel writes memory that a later command reads, on Level Zero's lists and queues."""
import _ctypes

import ze
from ze import MIB, Kernel, call, events, immediate, new_event, new_queue, regular


def fill(commands, memory, **order):
    call("zeCommandListAppendMemoryFill", commands, memory, b"x", 1, MIB, *events(**order))


def read(commands, memory, **order):
    call("zeCommandListAppendMemoryCopy", commands, ze.allocate(MIB), memory, MIB, *events(**order))


def lists(kind, order):
    one = immediate(in_order=kind == "in order")
    other = one if kind == "one list" else immediate(in_order=kind == "in order")
    memory, event = ze.allocate(MIB), new_event()
    fill(one, memory, signal=event)  # earlier
    if order == "barrier":
        call("zeCommandListAppendBarrier", other, *events(after=[] if one == other else [event]))
    elif order == "host":
        ze.wait(event)
    read(other, memory, after=[event] if order == "event" else [])  # later
    call("zeDeviceSynchronize", ze.devices[0])


def queues(order):
    one, other, memory, event = regular(), regular(), ze.allocate(MIB), new_event()
    for _ in range(70 if order == "event after many" else 0):
        ze.work(other, signal=new_event())
    fill(one, memory, signal=event)
    Kernel("read_words")(other, memory, after=[] if order == "none" else [event])
    ze.execute(new_queue(), one)  # earlier
    ze.execute(new_queue(), other)  # later
    call("zeDeviceSynchronize", ze.devices[0])


def kernel(name):
    memory = ze.allocate(MIB)
    Kernel(name)(immediate(), memory)  # earlier
    read(immediate(), memory)  # later
    call("zeDeviceSynchronize", ze.devices[0])


def unloaded():
    """Nothing has waited for the kernel, so its sample is still on the way."""
    Kernel("write_words")(immediate(), ze.allocate(MIB))
    ze.simulator.sim_ze_unmap_all()
    _ctypes.dlclose(ze.loader._handle)


ze.play()
