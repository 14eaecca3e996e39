"""The benchmarks that need no GPU. They run the real layer on a driver that does nothing."""
import itertools
import operator
import os
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Dict, List, Tuple

from compare import (EMPTY, SWITCHED, Failure, Samples, Skip, environment, in_turn, note, paired,
                     preload, rows_of, show)

STAND_IN = "bench/.libs/libtorch_stand_in.so"
BINARIES = [STAND_IN, SWITCHED, "bench/maps", "bench/overhead", "bench/.libs/libcuda.so.1"]
COUNTS = ("1e3", "1e5", "1e6")
INSTALL = {"UMF": "set UMF to its prefix", "UCX": "install libucx-dev"}


def describe() -> str:
    return "No GPU is used"


def measure(build: Path, program: str, *arguments: str, **variables: str) -> Dict[str, Samples]:
    with tempfile.TemporaryDirectory(prefix="faultline-bench-") as folder:
        return rows_of([build / "bench" / program, *arguments],
                       {**preload(build), "LD_LIBRARY_PATH": str(build / "bench/.libs"),
                        "FAULTLINE_DIR": folder, **variables})


def race(build: Path, event: str, title: str, count: str, targets: Dict[str, float]) -> None:
    samples = measure(build, "maps", event, count)[event]
    show(f"{title}, {count} live ranges", "ns", samples)
    ours = next(iter(samples))
    for peer, least in targets.items():
        note(f"{peer} / {ours}", paired(samples[peer], samples[ours]).against(least=least)
             if peer in samples else f"skipped; {INSTALL[peer]}")


def lookup(build: Path) -> None:
    for count, least in zip(COUNTS, (2, 3, 3)):
        race(build, "lookup", "Lookup of an interior pointer", count,
             {"UMF": least, "UCX": 1, "tsearch": 1})


def readers(build: Path) -> None:
    for count in COUNTS:
        race(build, "readers", "Lookup while another thread does the same", count, {"UMF": 3})


def churn(build: Path) -> None:
    for count in COUNTS:
        race(build, "churn", "Remove and insert", count, {"UMF": 1.4, "UCX": 3})


def allocation(build: Path) -> None:
    defaults: Dict[str, str] = {}
    for title, variables, most in (("default stacks", defaults, 1 / 4),
                                   ("no stacks", {"FAULTLINE_STACK_DEPTH": "0"}, 1 / 8)):
        for frames in ("8", "16", "24"):
            samples = measure(build, "overhead", "time", frames, **variables)["time"]
            added = [ours - bare for ours, bare in zip(samples["faultline"], samples["bare"])]
            show(f"One allocation or free, {frames} frames deep, {title}", "ns", samples)
            note("added / backtrace", paired(added, samples["backtrace"]).against(most=most))


def stand_in(build: Path) -> None:
    for memory, races in itertools.product(("blocks", "pool"), ("off", "on")):
        with tempfile.TemporaryDirectory(prefix="faultline-bench-") as folder:
            rows = rows_of([sys.executable, Path(__file__).with_name("stand_in.py"),
                            build / STAND_IN, memory, 4],
                           {**preload(build, SWITCHED), "FAULTLINE_DIR": folder,
                            "FAULTLINE_RACES": races})
        samples = rows["operator"]
        samples["added"] = list(map(operator.sub, samples["faultline"], samples["bare"]))
        show(f"An operator of the stand-in, with {memory}, --races={races}, "
             f"in Python {sys.version.split()[0]}", "ns", samples)
        note("added driver calls", f"{statistics.mean(rows['calls']['faultline']):.3f}")
        note("faultline / bare", paired(samples["faultline"], samples["bare"]).against())


def time_start(build: Path, title: str, command: List[str], rounds: int) -> None:
    variants = {"empty library": environment(preload(build, EMPTY)),
                "faultline": environment(preload(build))}
    samples: Samples = {name: [] for name in variants}
    for number in range(rounds):
        for name in in_turn(list(variants), number):
            _, status, usage = os.wait4(os.posix_spawnp(command[0], command, variants[name]), 0)
            if status:
                raise Failure(f"{title} failed with {name}")
            samples[name].append((usage.ru_utime + usage.ru_stime) * 1e6)
    show(f"Start and exit of {title}", "us", samples)
    note("faultline / empty library",
         paired(samples["faultline"], samples["empty library"]).against(most=1.05))


def start(build: Path) -> None:
    time_start(build, "true", ["true"], 1000)
    time_start(build, "python -S -c pass", [sys.executable, "-S", "-c", "pass"], 200)


def sizes(build: Path, mode: str, count: str) -> Dict[int, Tuple[float, float]]:
    return {int(row): (samples["heap"][0], samples["record"][0])
            for row, samples in measure(build, "overhead", mode, count).items()}


def memory(build: Path) -> None:
    print("\nBytes for each live range")
    for wanted in ("1e4", "1e5", "1e6", "1e7"):
        for count, (heap, record) in sizes(build, "live", wanted).items():
            note(f"{wanted} ranges", f"{heap / count:.0f} heap + {record / count:.0f} record, "
                 f"target at most 256: {'met' if heap + record <= 256 * count else 'MISSED'}")


def endurance(build: Path) -> None:
    print("\nKiB in all, with 1e3 live ranges that keep moving to new addresses")
    rows = sizes(build, "operations", "1e8")
    for count, (heap, record) in rows.items():
        note(f"after {count:,} calls", f"{heap / 1024:.0f} heap + {record / 1024:.0f} record")
    growth = sum(rows[max(rows)]) / sum(rows[min(rows)])
    note("last / first", f"{growth:.3f}, target flat: {'met' if growth < 1.01 else 'MISSED'}")


def blocks(build: Path) -> None:
    show("One call of PyTorch's allocator, from C, with 1e3 live blocks", "ns",
         measure(build, "blocks", "time", "2e5")["time"])
    print("\nKiB in all, with 1e3 live blocks that keep moving to new addresses")
    totals = []
    for count in "1e6", "1e8":
        with tempfile.TemporaryDirectory(prefix="faultline-bench-") as folder:
            rows = measure(build, "blocks", "operations", count, FAULTLINE_DIR=folder)
            record = sum(path.stat().st_size for path in Path(folder).iterdir()) / 1024
        resident = rows["operations"]["resident"][0]
        note(f"after {count} calls", f"{resident:.0f} resident at most, {record:.0f} record")
        totals.append(resident + record)
    growth = totals[-1] / totals[0]
    note("last / first", f"{growth:.3f}, target flat: {'met' if growth < 1.02 else 'MISSED'}")


def time_fault(build: Path, launches: str, past_blocks: str) -> float:
    with tempfile.TemporaryDirectory(prefix="faultline-bench-") as folder:
        log = Path(folder, "log")
        rows = measure(build, "fault", launches, past_blocks, FAULTLINE_DIR=folder,
                       LD_LIBRARY_PATH=str(build / "tests/sim/cuda/.libs"), FAULTLINE_HISTORY="1G",
                       FAULTLINE_LOG_FILE=str(log), SIM_CUDA_QUEUE_DEPTH="1000000")
        if "kernel read_byte read freed memory" not in log.read_text():
            raise Failure(f"the report does not name the culprit:\n{log.read_text()}")
    return rows["fault"]["in the process"][0]


def fault(build: Path) -> None:
    sizes = {"2e4 launches, 1e6 past blocks": ("2e4", "1e6"), "ten times that": ("2e5", "1e7")}
    samples = {name: [time_fault(build, *size) for _ in range(5)] for name, size in sizes.items()}
    show("From the error to the report, on the simulated driver; target under 1000", "ms", samples)
    note("growth", paired(*reversed(list(samples.values()))).against(most=10))


def growth(build: Path) -> None:
    for mode, title, usual in (("launch", "A launch, in a run of N", 200_000),
                               ("old-free", "A free of one of N blocks used long ago", 2000),
                               ("free", "The same beside N streams", 4000),
                               ("hand-over", "A launch, an event and two waits beside N streams",
                                4000),
                               ("replay", "A replay and a wait, among N graphs", 10_000),
                               ("set-node", "New parameters for a node, among N graphs", 1600)):
        for races in "off", "on":
            samples: Samples = {f"N = {count}": [] for count in (usual, 10 * usual)}
            for _ in range(5):
                for name, values in samples.items():
                    values += measure(build, "growth", mode, name.split()[-1],
                                      FAULTLINE_RACES=races,
                                      LD_LIBRARY_PATH=str(build / "tests/sim/cuda/.libs"),
                                      SIM_CUDA_QUEUE_DEPTH="16")["growth"]["faultline"]
            show(f"{title}, --races={races}, with the simulated driver's time", "ns", samples)
            note("growth", paired(*reversed(list(samples.values()))).against(most=2))


def operators(build: Path) -> None:
    python = os.environ.get("FL_PYTORCH")
    if not python:
        raise Skip("set FL_PYTORCH to a Python that has PyTorch")
    with tempfile.TemporaryDirectory(prefix="faultline-bench-") as folder:
        rows = rows_of([python, "-B", "-Wignore", Path(__file__).with_name("torch_operators.py")],
                       {**preload(build), "FAULTLINE_TENSORS": "on", "FAULTLINE_DIR": folder,
                        "LD_LIBRARY_PATH": str(build / "tests/sim/cuda/.libs"),
                        "KINETO_LOG_LEVEL": "6"})
    for title, samples in rows.items():
        show(title, "ns", samples)
        note("on / off", paired(samples["on"], samples["off"]).against())


BENCHMARKS = {"lookup": lookup, "readers": readers, "churn": churn, "allocation": allocation,
              "stand-in": stand_in, "start": start, "memory": memory, "endurance": endurance,
              "blocks": blocks, "fault": fault, "growth": growth, "operators": operators}
