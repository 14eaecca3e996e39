"""The benchmarks for a real NVIDIA GPU."""
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Dict

import profiles
import step_processes
import step_turns
from compare import (EMPTY, SWITCHED, Failure, Skip, in_turn, note, output_of, paired, preload,
                     rows_of, show)
from workers import need

BINARIES = ["bench/gpu-calls", "faultline", SWITCHED]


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
    defaults: Dict[str, str] = {}
    for variables, most in ((defaults, 1.06), ({"FAULTLINE_EXACT": "on"}, 1.06),
                            ({"FAULTLINE_LAUNCHES": "off"}, None)):
        samples = rows_of([build / "bench/gpu-calls", "launch"],
                          {**preload(build), **variables})["launch"]
        show(f"Kernel launch, {' '.join(map('='.join, variables.items())) or 'defaults'}", "ns",
             samples)
        note("faultline / bare", paired(samples["faultline"], samples["bare"]).against(most=most))


def pool(build: Path) -> None:
    samples = rows_of([build / "bench/gpu-calls", "pool"], preload(build))["pool"]
    show("cuMemAllocAsync or cuMemFreeAsync, in a tight loop", "ns", samples)
    note("faultline / bare", paired(samples["faultline"], samples["bare"]).against())


def import_torch(build: Path) -> None:
    need("torch")
    variants = {"empty library": preload(build, EMPTY), "faultline": preload(build)}

    def one_round(number: int) -> Dict[str, float]:
        times = {}
        for name in in_turn(list(variants), number):
            start = time.perf_counter()
            output_of([sys.executable, "-W", "ignore", "-c", "import torch"], variants[name])
            times[name] = (time.perf_counter() - start) * 1e3
        return times

    with ThreadPoolExecutor(max(1, len(os.sched_getaffinity(0)) // 3)) as pool:
        rounds = list(pool.map(one_round, range(40)))
    samples = {name: [times[name] for times in rounds] for name in variants}
    show("python -c 'import torch'", "ms", samples)
    note("faultline / empty library",
         paired(samples["faultline"], samples["empty library"]).against(most=1.05))


BENCHMARKS = {"query": query, "launch": launch, "launch-profile": profiles.launches, "pool": pool,
              "llama": step_turns.llama, "llama-tools": step_processes.llama,
              "llama-profile": profiles.llama,
              "step": step_turns.costs, "step-profile": profiles.steps,
              "step-processes": step_processes.layer,
              "import-torch": import_torch}
