"""A worker that times PyTorch steps. Each line of its input calls a function of COMMANDS, as a JSON
list of its name and arguments, and is answered by a line of JSON. Times are in milliseconds.
"""
import collections
import ctypes
import functools
import json
import os
import random
import resource
import statistics
import sys
import time
from pathlib import Path
from typing import Any, Callable, Counter, Dict, Iterator, List, Optional

import torch

from torch_work import MAKERS, Step, fill_rings

Setting = Optional[List[str]]  # the layer's variables; or None, to take its hooks out
SWITCHED = ("LAUNCHES", "BLOCKS")
CORES = sorted(os.sched_getaffinity(0))
BURST_SECONDS = 0.03
SLOW_MILLISECONDS = 500

process = ctypes.CDLL(None)


@functools.lru_cache(maxsize=None)
def step_of(work: str) -> Step:
    return MAKERS[work]()


def time_steps(work: str, count: int) -> List[float]:
    step, times = step_of(work), [time.perf_counter()]
    for _ in range(count):
        step()
        times.append(time.perf_counter())
    return [(end - start) * 1e3 for start, end in zip(times, times[1:])]


def switch(setting: Setting) -> None:
    """See switch.c."""
    process.bench_restore_hooks()
    for variable in [f"FAULTLINE_{name}=" for name in SWITCHED] + (setting or []):
        process.bench_set_option(variable.encode())
    if setting is None:
        process.bench_bypass_hooks()


def state_of_a_tensor() -> str:
    tensor, query = torch.empty(1 << 20, device="cuda"), getattr(process, "faultline_query", None)
    words = (ctypes.c_uint32 * 8)()  # struct faultline_range, up to its flags
    if not query or query(ctypes.c_void_p(tensor.data_ptr()), words,
                          ctypes.c_size_t(ctypes.sizeof(words))):
        return "untracked"
    return "guarded" if words[7] & 1 else "tracked"


def prepare(works: List[str], unseen: bool) -> Dict[str, Any]:
    """With `unseen`, the layer has yet to meet its first step afterwards."""
    steps, state = list(map(step_of, works)), state_of_a_tensor()
    if unseen:
        switch(None)
    losses = [[step() for _ in range(2)] for step in steps]
    return {"loss": losses[0][1], "state": state}


def pin(count: int = 1) -> None:
    """Every worker gets the same core, since cores differ. A step's two threads take turns."""
    cores = CORES[-4::2][:count]
    for thread in os.listdir("/proc/self/task"):
        os.sched_setaffinity(int(thread), cores)


def first_steps(work: str, count: int) -> Dict[str, List[float]]:
    """It leaves the hooks in."""
    bare = time_steps(work, 10)
    switch([])
    return {"bare": bare, "faultline": time_steps(work, count)}


def seen_in_a_step(work: str, setting: Setting) -> List[int]:
    switch([])
    time_steps(work, 3)
    switch(setting)
    before = process.bench_work_seen(), process.bench_allocations_seen()
    time_steps(work, 1)
    return [process.bench_work_seen() - before[0], process.bench_allocations_seen() - before[1]]


def turns(work: str, settings: Dict[str, Setting], seconds: float) -> Iterator[str]:
    """A turn finds the layer's data colder than a real job would, which errs against it."""
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for name in random.sample(list(settings), len(settings)):
            switch(settings[name])
            yield name
    switch([])


def race(work: str, settings: Dict[str, Setting], seconds: float) -> Dict[str, List[float]]:
    """A turn is one step, since the host's speed changes within a few."""
    samples: Dict[str, List[float]] = {name: [] for name in settings}
    for name in turns(work, settings, seconds):
        samples[name] += time_steps(work, 1)
    return samples


def sample_steps(work: str, steps: int, period_ns: int, by_caller: bool) -> List[int]:
    """See sampler.c."""
    for thread in Path("/proc/self/task").iterdir():
        if int(thread.name) == os.getpid() or "autograd" in (thread / "comm").read_text():
            process.bench_sample_thread(int(thread.name), ctypes.c_long(period_ns), by_caller)
    time_steps(work, steps)
    process.bench_stop_sampling()
    addresses = ctypes.POINTER(ctypes.c_size_t)()
    count = process.bench_take_samples(ctypes.byref(addresses))
    return list(addresses[:count])


def page_faults() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt


def profile(work: str, seconds: float, period_ns: int, by_caller: bool) -> Dict[str, Any]:
    """How often the step's threads were found at each address."""
    counts: Counter[int] = collections.Counter()
    steps, start, faults = 0, time.monotonic(), page_faults()
    while time.monotonic() < start + seconds:
        counts.update(sample_steps(work, 10, period_ns, by_caller))
        steps += 10
    return {"counts": list(counts.items()), "steps": steps,
            "faults": (page_faults() - faults) / steps,
            "step": (time.monotonic() - start) * 1e3 / steps}


def memory_map() -> str:
    return Path("/proc/self/maps").read_text()


def burst(work: str) -> float:
    """Another process has just had the cores and the GPU, so a quick first step does not count.

    Every step has the same stack, as in a job. Under another, its call sites are new to the layer.
    """
    times: List[float] = []
    counted = times
    while sum(counted) < BURST_SECONDS * 1e3:
        times += time_steps(work, 1)
        counted = times[1:] if times[0] < SLOW_MILLISECONDS else times
    return statistics.median(counted)


COMMANDS: List[Callable[..., Any]] = [prepare, pin, fill_rings, first_steps, seen_in_a_step, race,
                                      profile, memory_map, burst]

if __name__ == "__main__":
    torch.set_num_threads(1)
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        command = next(command for command in COMMANDS if command.__name__ == name)
        print(json.dumps(command(*arguments)), flush=True)
