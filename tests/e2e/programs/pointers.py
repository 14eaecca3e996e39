"""Kernels with several tensors, and with the signatures that each compiler gives them."""
import os
import runpy
import struct

import gpu
from gpu import GIB, MIB, Graph, Kernel, synchronize

FAR = 7 * GIB
torch = gpu.Torch()
gpu.place(0x5000_0000_0000)


class Compiled(Kernel):
    """It has 8-byte parameters, and all of its code is on one line of a file."""

    def __init__(self, name, count, path="/nowhere.cu", line=1):
        self.loaded.append(self)
        self.formats = ["Q"] * count
        declaration = ", ".join(f".param .u64 p{i}" for i in range(count))
        ptx = f'.file 1 "{path}"\n.entry {name}({declaration}) {{ .loc 1 {line} 0 }}'
        self.module = gpu.make("cuModuleLoadData", ptx.encode())
        self.function = gpu.make("cuModuleGetFunction", self.module, name.encode())


def far_index(name="read_at", layout="t f o", path="/nowhere.cu", line=1, edit=None):
    """Each letter of the layout is a parameter: the table, the index, the output, 0 or a number."""
    table = torch.allocate(16 * MIB)  # table
    out = torch.allocate(4096)  # out
    words = {"t": table + 512, "f": FAR, "o": out, "0": 0, "n": 7}
    kernel = Compiled(name, len(layout.split()), path, line)
    if edit:
        os.utime(path, (2**32, 2**32))
    kernel(*map(words.get, layout.split()))  # BUG
    torch.free(out)
    synchronize()


def dumps_made(kernel):
    gpu.Kernel(kernel)(FAR, 0)
    gpu.attempt("cuCtxSynchronize")
    gpu.say("written", gpu.attempt("sim_cuda_dumps_written"))
    links = [os.path.realpath(f"/proc/self/fd/{fd}") for fd in os.listdir("/proc/self/fd")]
    gpu.say("open", sum("memfd" in link for link in links))


def layers():
    pool, graph = torch.allocate(16 * MIB), Graph()
    with graph.capture() as stream:
        for layer in range(4):
            Kernel("read_at")(pool + layer * MIB, FAR * (layer == 2), stream=stream)
    graph.replay()
    synchronize()


def rows(again=None):
    """Of one kernel's launches, only the parameters or only the sizes tell the guilty one."""
    table, kernel = torch.allocate(16 * MIB), Compiled("read_at", 2)
    kernel(table, 0, grid=9, threads=80)  # first
    kernel(table, FAR, grid=9, threads=80)  # BUG
    kernel(table, FAR, grid=8, threads=80)  # smaller
    kernel(table + 512, FAR, grid=9, threads=80)  # another row
    if again:
        kernel(table, FAR, grid=9, threads=80)  # again
    synchronize()


def asserts():
    kernel = Kernel("fail_assertion")
    gpu.call("cuLaunchKernel", kernel.function, 8, 2, 1, 64, 1, 3, 0, 0,
             *kernel.lists((0, 0), False))
    synchronize()


def freed_in_order():
    tensor = torch.allocate(16 * MIB)  # allocates
    Kernel("read_at")(tensor, 16 * MIB + 100)
    torch.free(tensor)  # frees in order
    synchronize()


def last_page():
    block = gpu.allocate(61 * MIB // 2)
    gpu.free(block)
    Kernel("read_at")(block, 61 * MIB // 2 - 1)
    synchronize()


def misaligned():
    flat = torch.allocate(4096)  # flat
    out = torch.allocate(4096)  # aligned
    Compiled("write_misaligned", 3)(flat + 4, flat + 8, out)
    synchronize()


def shared(how):
    kernel, graph = Kernel("overrun_shared"), Graph()
    lists = kernel.lists((0, 0), False)

    def launch(stream):
        if how == "configured":
            config = struct.pack("7I 2Q I 4x", *[1] * 6, 1536, stream, 0, 0)
            gpu.call("cuLaunchKernelEx", config, kernel.function, *lists)
        else:
            gpu.call("cuLaunchKernel", kernel.function, *[1] * 6, 1536, stream, *lists)

    if how == "captured":
        with graph.capture() as stream:
            launch(stream)
        graph.replay()
    else:
        launch(0)
    synchronize()


def empty():
    Kernel("read_at")(0, 8)
    synchronize()


def stale_table(writer):
    beside = torch.allocate(16 * MIB)
    gpu.place(beside + 16 * MIB)
    target = torch.allocate(16 * MIB)
    table = torch.allocate(8)
    gpu.store(table, 0)
    gpu.store(table, target)  # fills the table
    if writer == "kernel":
        Kernel("innocent")(table, 0)  # updates the table
    gpu.load(table)
    torch.free(target)
    torch.empty_cache()
    Compiled("read_through_table", 3)(table, 0, beside)
    synchronize()


def compiled(wrapper, kernel_file):
    kernel = Compiled("triton_poi_fused_read_at_0", 3, kernel_file, 3)
    kernel.run = kernel
    module = runpy.run_path(wrapper, {"triton_poi_fused_read_at_0": kernel})
    module["call"](torch.allocate(4096), FAR)  # calls the model
    synchronize()


def installed_model(path):
    module = runpy.run_path(path)
    nested(12, lambda: module["train"](Kernel("read_at"), gpu.WILD))  # trains
    synchronize()


def installed_allocator(path):
    runpy.run_path(path)["run"](Kernel("read_at"), torch.library.sim_torch_allocate)
    synchronize()


def nested(depth, inner):
    return nested(depth - 1, inner) if depth else inner()


gpu.play()
