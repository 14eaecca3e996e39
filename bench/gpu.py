"""The benchmarks for a real NVIDIA GPU."""
import contextlib
import importlib.util
import json
import math
import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Dict, List, NamedTuple, Sequence

from compare import (EMPTY, Failure, Samples, Skip, Variables, environment, in_turn, independent,
                     note, output_of, paired, preload, rows_of, show)

BINARIES = ["bench/gpu-calls"]
SANITIZER = "compute-sanitizer"


def describe() -> str:
    try:
        return output_of(["nvidia-smi", "--id=0", "--format=csv,noheader",
                          "--query-gpu=name,driver_version"], {}).strip()
    except (OSError, Failure) as error:
        raise Skip(f"these benchmarks need an NVIDIA GPU ({error})") from None


def query(build: Path) -> None:
    for count in ("1e3", "1e5"):
        samples = rows_of([build / "bench/gpu-calls", "query", count], preload(build))["query"]
        show(f"Lookup of an interior pointer, {count} live allocations", "ns", samples)
        note("cuPointerGetAttribute / faultline_query",
             paired(samples["cuPointerGetAttribute"], samples["faultline_query"]).against(least=5))


def launch(build: Path) -> None:
    samples = rows_of([build / "bench/gpu-calls", "launch"], preload(build))["launch"]
    show("Kernel launch", "ns", samples)
    note("faultline / bare", paired(samples["faultline"], samples["bare"]).against(most=1.02))


def pool(build: Path) -> None:
    samples = rows_of([build / "bench/gpu-calls", "pool"], preload(build))["pool"]
    show("cuMemAllocAsync or cuMemFreeAsync, in a tight loop", "ns", samples)
    note("faultline / bare", paired(samples["faultline"], samples["bare"]).against())


class Variant(NamedTuple):
    workers: int
    variables: Variables
    state: str = "untracked"  # what the layer must say of a tensor
    prefix: Sequence[str] = ()
    warm_up: int = 0  # steps


class Worker:
    def __init__(self, name: str, variant: Variant) -> None:
        self.name, self.variant = name, variant
        self.steps: List[float] = []
        script = str(Path(__file__).with_name("torch_step.py"))
        self.process = subprocess.Popen(
            [*variant.prefix, sys.executable, "-B", script, str(variant.warm_up)],
            env=environment({**variant.variables, "PYTHONHASHSEED": "0"}), text=True, bufsize=1,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.process.stdin and self.process.stdout
        self.input, self.output = self.process.stdin, self.process.stdout

    def answer(self) -> str:
        for line in self.output:
            if not line.startswith("====="):  # the sanitizer's own
                return line
        raise Failure(f"a worker for {self.name!r} ended with {self.process.wait()}")

    def burst(self) -> None:
        print(file=self.input)
        self.steps.append(float(self.answer()))


def check_ready(workers: List[Worker]) -> None:
    greetings = [json.loads(worker.answer()) for worker in workers]
    for worker, greeting in zip(workers, greetings):
        if greeting["state"] != worker.variant.state:
            raise Failure(f"tensors are {greeting['state']} in {worker.name!r}")
        if not math.isclose(greeting["loss"], greetings[0]["loss"], rel_tol=1e-3):
            raise Failure(f"the loss differs in {worker.name!r}")


def need_torch() -> None:
    if not importlib.util.find_spec("torch"):
        raise Skip("PyTorch is not installed")


def train(variants: Dict[str, Variant], seconds: float) -> Samples:
    """Processes differ more than variants do, so each of many gives one sample: its median."""
    need_torch()
    with contextlib.ExitStack() as stack:
        workers = [Worker(name, variant) for name, variant in variants.items()
                   for _ in range(variant.workers)]
        for worker in workers:
            stack.enter_context(worker.process)
            stack.callback(worker.input.close)
        check_ready(workers)
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            for worker in random.sample(workers, len(workers)):
                worker.burst()
        for worker in workers:
            worker.input.close()
    return {name: [statistics.median(worker.steps) for worker in workers if worker.name == name]
            for name in variants}


def sanitized(variables: Variables) -> Dict[str, Variant]:
    tool = shutil.which(SANITIZER) or shutil.which(SANITIZER, path="/usr/local/cuda/bin")
    probe = [sys.executable, "-c", "import ctypes; exit(ctypes.CDLL('libcuda.so.1').cuInit(0))"]
    if not tool or subprocess.run([tool, "--error-exitcode=1", *probe],
                                  capture_output=True).returncode:
        print(f"\n{SANITIZER} is left out: it is missing, or refuses this device")
        return {}
    return {SANITIZER: Variant(2, variables, prefix=[tool])}


def show_steps(title: str, samples: Samples, targets: Dict[str, float]) -> None:
    show(f"PyTorch training step, {title}", "ms", samples)
    for name in list(samples)[1:]:
        note(f"{name} / bare",
             independent(samples[name], samples["bare"]).against(most=targets.get(name)))


def with_and_without(build: Path, variables: Variables) -> Dict[str, Variant]:
    workers = max(2, min(8, len(os.sched_getaffinity(0)) // 2))
    return {"bare": Variant(workers, variables),
            "faultline": Variant(workers, {**variables, **preload(build)}, "tracked")}


def step(build: Path) -> None:
    samples = train({**with_and_without(build, {}), **sanitized({})}, 12)
    show_steps("caching allocator", samples, {"faultline": 1.01})


def step_async(build: Path) -> None:
    variables = {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}
    stackless = {**variables, **preload(build), "FAULTLINE_STACK_DEPTH": "0"}
    samples = train({**with_and_without(build, variables),
                     "faultline, no stacks": Variant(4, stackless, "tracked")}, 14)
    show_steps("backend:cudaMallocAsync", samples, {"faultline": 1.02})


def step_guard(build: Path) -> None:
    variables = {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
    # A long job has a full quarantine, and the default one fills in about 125 steps.
    bare = Variant(7, variables, warm_up=160)
    guarded = bare._replace(variables={**variables, **preload(build), "FAULTLINE_GUARD": "on"},
                            state="guarded")
    samples = train({"bare": bare, "guard mode": guarded, **sanitized(variables)}, 14)
    show_steps("PYTORCH_NO_CUDA_MEMORY_CACHING=1", samples, {"guard mode": 1.5})
    if SANITIZER in samples:
        note(f"{SANITIZER} / guard mode",
             independent(samples[SANITIZER], samples["guard mode"]).against())


def import_torch(build: Path) -> None:
    need_torch()
    variants = {"empty library": preload(build, EMPTY), "faultline": preload(build)}

    def one_round(number: int) -> Dict[str, float]:
        times = {}
        for name in in_turn(list(variants), number):
            start = time.perf_counter()
            output_of([sys.executable, "-W", "ignore", "-c", "import torch"], variants[name])
            times[name] = (time.perf_counter() - start) * 1e3
        return times

    with ThreadPoolExecutor(max(1, len(os.sched_getaffinity(0)) // 3)) as pool:
        rounds = list(pool.map(one_round, range(10)))
    samples = {name: [times[name] for times in rounds] for name in variants}
    show("python -c 'import torch'", "ms", samples)
    note("faultline / empty library",
         paired(samples["faultline"], samples["empty library"]).against(most=1.05))


BENCHMARKS = {"query": query, "launch": launch, "pool": pool, "step": step,
              "step-async": step_async, "step-guard": step_guard, "import-torch": import_torch}
