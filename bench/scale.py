"""Times `faultline report` and `explain` over 1,000 and 10,000 records: `make bench-scale`.

The layer writes one rank's record on the simulated libcuda, and the other ranks are copies with
their own host, pid and rank. One further rank faults. Each command alternates with read-parts,
which does nothing but read the parts of each record that the answer needs. The files are cached
and both have one thread, so times are user plus system time, which other load disturbs less.
"""
import argparse
import ctypes
import os
import re
import resource
import signal
import statistics
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Dict, Iterator, List, NamedTuple, Sequence, Tuple

# From src/record/format.h.
HEADER_SIZE, USED_AT, HOST_AT, LISTS_AT = 264, 12, 56, 152
RANGES, HISTORY, WORK, USAGE, FINDINGS, FAULTS = 0, 1, 2, 7, 8, 9

SIZES = [100, 1000, 10000]  # the first shows the fixed cost of reading debug information
LIVE_RANGES = 100
RANKS_PER_HOST = 8
PAGE = 4096


class Job(NamedTuple):
    folder: Path
    size: int
    template: bytes


class Case(NamedTuple):
    name: str
    words: List[str]
    lists: List[int]  # that it must read in every record
    answer: str  # a pattern; {last} is the last rank that is a copy


def play_rank(frees: int) -> None:
    """Keeps some blocks, frees others, prints a stale address and is killed."""
    cuda = ctypes.CDLL("libcuda.so.1")
    context = ctypes.c_void_p()

    def call(name: str, *arguments: object) -> None:
        if getattr(cuda, name)(*arguments):
            sys.exit(f"{name} failed")

    def allocate(size: int) -> ctypes.c_uint64:
        pointer = ctypes.c_uint64()
        call("cuMemAlloc_v2", ctypes.byref(pointer), ctypes.c_size_t(size))
        return pointer

    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxSetCurrent", context)
    for _ in range(LIVE_RANGES // 2):
        allocate(1 << 16)
    for _ in range(LIVE_RANGES // 2):
        allocate(1 << 12)
    for _ in range(frees - 1):
        call("cuMemFree_v2", allocate(1 << 14))
    stale = allocate(1 << 28)
    call("cuMemFree_v2", stale)
    print(hex(stale.value + (1 << 27)), flush=True)
    os.kill(os.getpid(), signal.SIGTERM)


def record_of(build: Path, folder: Path, *command: object) -> Tuple[bytes, str]:
    """Runs rank 0 of a job, and returns its record and its output."""
    variables = {"LD_LIBRARY_PATH": str(build / "tests/sim/cuda/.libs"), "PMI_RANK": "0"}
    words = [build / "faultline", "run", "--dir", folder, "--", *command]
    output = subprocess.run([str(word) for word in words], env=variables, text=True,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout
    records = list(folder.glob("*.flr"))
    if len(records) != 1:
        sys.exit(f"{command[0]} left {len(records)} records:\n{output}")
    return records[0].read_bytes(), output


def make_job(folder: Path, size: int, template: bytes, faulted: bytes) -> Job:
    """Pads the record of the fault, so that read-parts can treat it like the others."""
    folder.mkdir()
    (folder / "faulted.flr").write_bytes(faulted.ljust(len(template), b"\0"))
    record = bytearray(template)
    host_at, = struct.unpack_from("=I", record, HOST_AT)
    for rank in range(1, size):
        host = f"n{rank // RANKS_PER_HOST}"
        struct.pack_into("=ii", record, USED_AT + 4, 10000 + rank, rank)
        struct.pack_into("8s", record, host_at, host.encode())  # strings are padded to 8 bytes
        (folder / f"{host}.{10000 + rank}.0.flr").write_bytes(record)
    return Job(folder, size, template)


def blocks(record: bytes, index: int) -> Iterator[Tuple[int, int]]:
    ref, = struct.unpack_from("=I", record, LISTS_AT + 4 * index)
    while ref:
        previous, size = struct.unpack_from("=II", record, ref - 8)
        yield ref - 8, ref + size
        ref = previous


def needed_parts(record: bytes, lists: Sequence[int]) -> List[Tuple[int, int]]:
    """The header and those lists. Parts under a page apart are one, as that is quicker to read.

    The stacks and strings that they refer to are needed too, but are not counted.
    """
    parts = [(0, HEADER_SIZE)]
    for start, end in sorted(block for index in lists for block in blocks(record, index)):
        parts.append((parts.pop()[0] if start - parts[-1][1] < PAGE else start, end))
    return parts


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(command: Sequence[str], answer: str) -> float:
    start = children_seconds()
    output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    seconds = children_seconds() - start
    if not re.search(answer, output.decode()):
        sys.exit(f"{command} did not say {answer!r}:\n{output.decode()}")
    return seconds


def peak_kib(command: Sequence[str]) -> int:
    """Through GNU time, since a child of Python would start with Python's own peak."""
    return int(subprocess.run(["time", "-f", "%M", *command], stdout=subprocess.DEVNULL,
                              stderr=subprocess.PIPE, check=True).stderr.split()[-1])


def spread(seconds: Sequence[float]) -> str:
    low, median, high = (1000 * value for value in statistics.quantiles(seconds, n=4))
    return f"{median:.1f} ({low:.1f}-{high:.1f})"


def measure(build: Path, case: Case, jobs: Sequence[Job], rounds: int) -> None:
    parts = needed_parts(jobs[0].template, case.lists)
    commands = {job.size: [str(build / "faultline"), *case.words, "--dir", str(job.folder)]
                for job in jobs}
    ours: Dict[int, List[float]] = {job.size: [] for job in jobs}
    floor: Dict[int, List[float]] = {job.size: [] for job in jobs}
    for _ in range(rounds):
        for job in jobs:
            ours[job.size].append(timed(commands[job.size], case.answer.format(last=job.size - 1)))
            floor[job.size].append(timed([str(build / "bench/read-parts"), str(job.folder),
                                          *(f"{start}:{end - start}" for start, end in parts)],
                                         f"^{job.size} files"))
    for smaller, job in zip([jobs[0], *jobs], jobs):
        median = statistics.median(ours[job.size])
        print(f"{case.name:16}{job.size:7}{sum(end - start for start, end in parts):9}"
              f"{spread(ours[job.size]):>23}{spread(floor[job.size]):>23}"
              f"{median / statistics.median(floor[job.size]):7.1f}x"
              f"{median / statistics.median(ours[smaller.size]):7.1f}x"
              f"{peak_kib(commands[job.size]) / 1024:7.1f}", flush=True)


def compare(build: Path, scratch: Path, frees: int, rounds: int) -> None:
    template, address = record_of(build, scratch / "rank", sys.executable,
                                  Path(__file__).resolve(), "--play", frees)
    faulted, log = record_of(build, scratch / "fault", build / "examples/cuda-use-after-free")
    (scratch / "job.log").write_text(log)
    jobs = [make_job(scratch / str(size), size, template, faulted) for size in SIZES]
    os.sync()
    print(f"\n{LIVE_RANGES} live and {frees} freed ranges: {len(template) / 1024:.0f} KiB a record")
    print(f"{'':16}records    bytes{'ms: median (quartiles)':>23}{'reading alone':>23}"
          "   ratio  growth    MiB")
    for case in [
        Case("report", ["report"], [RANGES, USAGE, FINDINGS, FAULTS],
             r"(?s)rank 0: GPU page fault.*blocks, ranks 1-{last}\n"),
        Case("explain LOG", ["explain", str(scratch / "job.log")], [FAULTS],
             "^rank 0, .*use-after-free"),
        Case("explain ADDRESS", ["explain", address.strip()], [RANGES, HISTORY, FAULTS],
             "^ranks 1-{last}: .*use-after-free"),
    ]:
        measure(build, case, jobs, rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default="build", help="the build folder")
    parser.add_argument("--rounds", type=int, default=15, help="runs of each command")
    parser.add_argument("--frees", type=int, nargs="+", default=[10, 2000],
                        help="freed ranges in each record; each figure is a job of its own")
    parser.add_argument("--play", type=int, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.play:
        play_rank(arguments.play)
        return
    print("Targets: a ratio to reading alone of at most 3x, and growth of at most 12x.")
    for frees in arguments.frees:
        with tempfile.TemporaryDirectory(prefix="faultline-scale-") as scratch:
            compare(arguments.build.resolve(), Path(scratch), frees, arguments.rounds)


if __name__ == "__main__":
    main()
