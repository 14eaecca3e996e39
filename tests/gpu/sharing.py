"""Runs programs on a GPU that other people may share, for the tests, casebook and benchmarks.

A GPU has been lost while assertions and core dumps met each other and a kill. So a program that
asserts or dumps gets an idle GPU to itself and is never killed, and after a stall nothing runs.
"""
import contextlib
import fcntl
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Iterator, List, Mapping, NoReturn, Optional, Sequence, Tuple

PATIENCE = 60  # seconds, for nvidia-smi to answer, the GPU to fall idle, or a kill to take effect
DUMP_FLAGS = ("--exact", "--deep", "--faultline=deep")
DUMP_VARIABLES = ("FAULTLINE_EXACT", "FAULTLINE_DEEP", "CUDA_ENABLE_COREDUMP_ON_EXCEPTION",
                  "CUDA_COREDUMP_FILE")
HOLD = "tests/gpu/.libs/libhold.so"  # in the build tree; see hold.c
USE_GPU = [sys.executable, "-c", "import ctypes; ctypes.CDLL('libcuda.so.1').cuInit(0)"]

# The pid, the status or None after a kill at the limit, and the seconds taken.
Outcome = Tuple[int, Optional[int], float]


class Stall(Exception):
    """It is not safe to run anything more on the GPU."""


def has_dumps_on(command: Sequence[str], variables: Mapping[str, object]) -> bool:
    return bool(set(DUMP_FLAGS) & set(command) or set(DUMP_VARIABLES) & set(variables))


def ask(query: str) -> List[str]:
    # Not subprocess.run, which after a timeout would wait for a process that may be unkillable.
    process = subprocess.Popen(["nvidia-smi", query, "--format=csv,noheader"], text=True,
                               stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    try:
        answer = process.communicate(timeout=PATIENCE)[0]
    except subprocess.TimeoutExpired:
        raise Stall(f"nvidia-smi has not answered in {PATIENCE} s") from None
    if process.returncode:
        raise Stall(f"nvidia-smi failed: {answer.strip()}")
    return answer.splitlines()


def wait_until_idle() -> None:
    deadline = time.monotonic() + PATIENCE
    while users := ask("--query-compute-apps=pid"):
        if time.monotonic() > deadline:
            raise Stall(f"the GPU is still in use by process {', '.join(users)}")
        time.sleep(0.5)


class Held:
    """A program that has started, and will stop short of the GPU until it is given its turn."""

    def __init__(self, library: Path, command: Sequence[str], **options: Any) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="gpu-turn-"))
        env = {**options.pop("env", os.environ), "GPU_TURN": str(self.folder)}
        env["LD_PRELOAD"] = f"{env.get('LD_PRELOAD', '')} {library}".strip()
        self.process = start(command, env=env, **options)

    def wants_turn(self, limit: float) -> bool:
        """False if it has ended, or has reached the limit, without asking."""
        deadline = time.monotonic() + limit
        while self.process.poll() is None and time.monotonic() < deadline:
            if (self.folder / "wanted").exists():
                return True
            time.sleep(0.01)
        return False

    def give_turn(self) -> "subprocess.Popen[bytes]":
        (self.folder / "given").touch()
        return self.process

    def close(self) -> None:
        if self.process.poll() is None and not (self.folder / "given").exists():
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        if self.process.poll() is not None:
            shutil.rmtree(self.folder, ignore_errors=True)


def start(command: Sequence[str], **options: Any) -> "subprocess.Popen[bytes]":
    """In a session of its own, Ctrl-C does not reach it."""
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True, **options)


def finish(process: "subprocess.Popen[bytes]", limit: float, killable: bool,
           seconds: float) -> Outcome:
    """`seconds` is how long it ran before its turn."""
    began, name = time.monotonic() - seconds, f"process {process.pid} ({process.args!r})"
    with contextlib.suppress(subprocess.TimeoutExpired):
        return process.pid, process.wait(limit), time.monotonic() - began
    if not killable:
        raise Stall(f"{name} has run for {limit:g} s. It may be asserting or dumping, so it is "
                    "left running")
    os.killpg(process.pid, signal.SIGKILL)
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(PATIENCE)
        return process.pid, None, limit
    raise Stall(f"{name} has outlived its kill")


class Gpu:
    """All threads and processes that give the same folder take turns with each other."""

    def __init__(self, folder: Path) -> None:
        self.lock, self.stall = folder / "gpu-lock", folder / "gpu-stall"
        self.hold = folder / "gpu-hold.so"

    def start_early(self, build: Path) -> None:
        """Lets later programs start before their turn, if a harmless one proves to be held."""
        with contextlib.closing(Held(build / HOLD, USE_GPU)) as probe:
            if probe.wants_turn(PATIENCE):
                shutil.copy(build / HOLD, self.hold)

    def stop(self, reason: str) -> NoReturn:
        if not self.stall.exists():
            self.stall.write_text(reason)
        raise Stall(reason)

    def check(self) -> None:
        if self.stall.exists():
            raise Stall(self.stall.read_text())

    @contextlib.contextmanager
    def turn(self, alone: bool) -> Iterator[None]:
        with open(self.lock, "a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
            self.check()
            try:
                if alone:
                    wait_until_idle()
                yield
            except Stall as stall:
                self.stop(str(stall))

    def run(self, command: Sequence[str], limit: float, *, alone: bool, killable: bool,
            **options: Any) -> Outcome:
        # Only Python is slow to start, and compute-sanitizer gives up on a program that is held.
        if not self.hold.exists() or sys.executable not in command or "sanitizer" in str(command):
            with self.turn(alone):
                return finish(start(command, **options), limit, killable, 0)
        self.check()
        began = time.monotonic()
        with contextlib.closing(Held(self.hold, command, **options)) as held:
            wants_turn, seconds = held.wants_turn(limit), time.monotonic() - began
            if not wants_turn:
                return held.process.pid, held.process.poll(), seconds
            with self.turn(alone):
                return finish(held.give_turn(), limit, killable, seconds)
