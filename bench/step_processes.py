"""PyTorch steps in separate processes, for whatever cannot be switched within one."""
import random
import shutil
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Dict, Iterator, List, Sequence

from compare import Samples, independent, note, preload, show
from workers import ASYNC, EXACT, LLAMA, RACES, Variant, Worker, ask_all, deep, started

SANITIZER = "compute-sanitizer"
UNCACHED = {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}


@contextmanager
def warmed(variants: Dict[str, Variant],
           works: Sequence[str] = ("small",)) -> Iterator[List[Worker]]:
    with started(variants, works) as workers:
        ask_all([worker for worker in workers if worker.variant.state == "tracked"], "fill_rings")
        ask_all(workers, "pin", 2)  # a tool may have a thread of its own
        yield workers


def take_turns(workers: List[Worker], work: str, seconds: float) -> Samples:
    """Processes take turns in short bursts, and each gives one sample: its median."""
    bursts: Dict[Worker, List[float]] = {worker: [] for worker in workers}
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for worker in random.sample(workers, len(workers)):
            bursts[worker].append(worker.ask("burst", work))
    samples: Samples = {}
    for worker, times in bursts.items():
        samples.setdefault(worker.name, []).append(statistics.median(times))
    show(f"Step {work!r}, in separate processes", "ms", samples)
    return samples


def compare(samples: Samples, top: str, bottom: str = "bare", **target: float) -> None:
    note(f"{top} / {bottom}", independent(samples[top], samples[bottom]).against(**target))


def layer(build: Path) -> None:
    """The product's own library against none, which also sees what the driver does differently."""
    ours = preload(build)
    with warmed({"bare": Variant(4, {}), "faultline": Variant(4, ours, "tracked"),
                 "exact": Variant(4, {**ours, **EXACT}, "tracked"),
                 "bare, async": Variant(3, ASYNC),
                 "faultline, async": Variant(3, {**ours, **ASYNC}, "tracked")}) as workers:
        samples = take_turns(workers, "tiny", 15)
    compare(samples, "faultline", most=1.04)
    compare(samples, "exact", most=1.04)
    compare(samples, "faultline, async", "bare, async", most=1.05)


def sanitized() -> Dict[str, Variant]:
    """With PyTorch's cache on, it cannot tell one tensor from the next."""
    tool = shutil.which(SANITIZER) or shutil.which(SANITIZER, path="/usr/local/cuda/bin")
    probe = [sys.executable, "-c", "import ctypes; exit(ctypes.CDLL('libcuda.so.1').cuInit(0))"]
    if not tool or subprocess.run([tool, "--error-exitcode=1", *probe],
                                  capture_output=True).returncode:
        print(f"\n{SANITIZER} is left out: it is missing, or refuses this device")
        return {}
    return {SANITIZER: Variant(2, UNCACHED, prefix=[tool])}


def llama(build: Path) -> None:
    """The sanitizer's turns are long, so it takes them apart from the others."""
    ours, targets = preload(build), {"faultline": 1.05, "exact": 1.05, "races": 1.3, "deep": 4}
    with warmed({"bare": Variant(4, {}), "faultline": Variant(4, ours, "tracked"),
                 "exact": Variant(3, {**ours, **EXACT}, "tracked"),
                 "races": Variant(3, {**ours, **RACES}, "tracked", warm_up=10),
                 "tensors": Variant(2, {**ours, "FAULTLINE_TENSORS": "on"}, "tracked"),
                 "deep": deep(build, workers=2),
                 "deep, all unmapped": deep(build, "--guard-unmap=1", workers=2, warm_up=0),
                 "CUDA_LAUNCH_BLOCKING": Variant(2, {"CUDA_LAUNCH_BLOCKING": "1"}),
                 "core dump": Variant(2, {"CUDA_ENABLE_COREDUMP_ON_EXCEPTION": "1"}),
                 **sanitized()}, LLAMA) as workers:
        slow = [worker for worker in workers if worker.name == SANITIZER]
        for work in LLAMA:
            samples = take_turns([worker for worker in workers if worker not in slow], work, 15)
            samples.update(take_turns(slow, work, 0.1) if slow else {})
            for name in list(samples)[1:]:
                compare(samples, name, "bare",
                        **({"most": targets[name]} if name in targets else {}))
            if slow:
                compare(samples, SANITIZER, "deep", least=10)
