"""A step with the Python stacks of a Llama in transformers, on the operators of framework.c.

Usage: stand_in.py LIBRARY blocks|pool SECONDS, with the switched layer preloaded. It prints the
time of an operator, as bench.h says, with the hooks in and out, and the driver calls in one.
"""
import ctypes
import itertools
import random
import sys
import time
import types
from typing import Callable, List

process, framework = ctypes.CDLL(None), ctypes.CDLL(sys.argv[1])
operator, free = framework.framework_operator, framework.framework_free
operator.argtypes, operator.restype = [ctypes.c_uint, ctypes.c_uint64], ctypes.c_uint64
free.argtypes = [ctypes.c_uint64]
numbers = itertools.count(1)


class Module:
    """As in PyTorch, each call passes through C three times."""

    def __init__(self, *parts: "Module", operators: int = 0, times: int = 1) -> None:
        kinds = [next(numbers) for _ in range(operators)]
        lines = [f"    for _ in range({times}): x = keep(parts[{i}](x))" for i in range(len(parts))]
        lines += [f"    x = keep(operator({kind}, x))" for kind in kinds]
        source = ["def forward(self, x):", "    tensors = []", "    keep = keeper(tensors)", *lines,
                  "    for tensor in tensors[:-1]: free(tensor)", "    return x"]
        scope: dict = {"parts": parts, "operator": operator, "free": free, "keeper": keeper}
        exec(compile("\n".join(source), f"/site-packages/model{next(numbers)}.py", "exec"), scope)
        self.forward = types.MethodType(scope["forward"], self)

    def __call__(self, *arguments: int) -> int:
        return self.call(*arguments)

    def call(self, *arguments: int) -> int:
        return self.forward(*arguments)


def keeper(tensors: List[int]) -> Callable[[int], int]:
    def keep(tensor: int) -> int:
        tensors.append(tensor)
        return tensor
    return keep


def llama() -> Module:
    linear, norm = Module(operators=1), Module(operators=8)
    lora = Module(linear, linear, linear, operators=3)
    attention = Module(lora, linear, lora, linear, operators=14)
    layer = Module(norm, attention, norm, Module(linear, linear, linear, operators=2), operators=2)
    model = Module(layer, times=12, operators=10)
    for _ in range(5):
        model = Module(model)
    return model


def main() -> None:
    framework.framework_start(sys.argv[2] == "pool")
    model = llama()
    calls = ctypes.c_ulong.in_dll(framework, "null_driver_calls")

    def step() -> None:
        free(model(0))
        framework.framework_wait()

    step()
    before = process.bench_work_seen()
    free(model(0))
    operators = process.bench_work_seen() - before
    for _ in range(150):  # until every ring is full
        step()
    end = time.monotonic() + float(sys.argv[3])
    while time.monotonic() < end:
        for name in random.sample(["bare", "faultline"], 2):
            process.bench_restore_hooks()
            if name == "bare":
                process.bench_bypass_hooks()
            calls.value, began = 0, time.thread_time_ns()
            step()
            print("operator", name, (time.thread_time_ns() - began) / operators, sep="\t")
            print("calls", name, calls.value / operators, sep="\t")


main()
