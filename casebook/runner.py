"""Builds the cases and runs them under the tools, several at once."""
import asyncio
import contextlib
import importlib.util
import os
import shlex
import shutil
import signal
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Dict, List, Optional, Sequence, Tuple

import saved
from catalog import ROOT, Case
from scoring import grade
from tools import BARE, DUMP, Setup, Tool

sys.path.append(str(ROOT / "tests/gpu"))
from sharing import Gpu, has_dumps_on  # noqa: E402

PACKAGES = {"PyTorch": "torch", "Triton": "triton", "JAX": "jax", "CuPy": "cupy", "Numba": "numba"}
# The caller's settings would change what is compared.
NOT_INHERITED = ("FAULTLINE_", "PYTORCH_", "XLA_", "CUDA_LAUNCH_", "CUDA_COREDUMP_", "CUDA_ENABLE_")
# Otherwise JAX takes three quarters of a GPU that the cases share.
FOR_ALL = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
OUTPUT = "output"


@dataclass(frozen=True)
class Settings:
    build: Path
    outputs: Path
    machine: str
    jobs: int
    limit: float
    gpu: Gpu


def nvcc() -> str:
    return os.environ.get("NVCC") or "nvcc"


def binary(case: Case, settings: Settings) -> Path:
    return settings.outputs / "programs" / case.program.stem


def needs_compiling(case: Case, settings: Settings) -> bool:
    path = binary(case, settings)
    return case.program.suffix == ".cu" and (
        not path.exists() or path.stat().st_mtime < case.program.stat().st_mtime)


def lacking(case: Case, tool: Tool, settings: Settings) -> List[str]:
    setup = tool.setup(case, settings.build)
    commands = setup.prefix[:1] + setup.dump_reader[:1]
    commands += [nvcc()] if needs_compiling(case, settings) else []
    package = PACKAGES.get(case.framework)
    packages = [package] if package and not importlib.util.find_spec(package) else []
    return packages + [command for command in commands if not shutil.which(command)]


def execute(command: List[str], variables: Dict[str, str], folder: Path, settings: Settings,
            asserts: bool = False) -> Tuple[Optional[int], float]:
    """Appends to the folder's OUTPUT. Returns the status, or None at the limit, and the seconds."""
    inherited = {name: value for name, value in os.environ.items()
                 if not name.startswith(NOT_INHERITED)}
    risky = asserts or has_dumps_on(command, variables)
    # A file, not a pipe: a child that outlives the program must not keep us waiting.
    with open(folder / OUTPUT, "a") as output:
        pid, status, seconds = settings.gpu.run(
            command, settings.limit, alone=risky, killable=not risky,
            env={**inherited, **variables}, cwd=folder, stdout=output, stderr=output)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(pid, signal.SIGKILL)  # a data loader's workers, which do not use the GPU
    return status, seconds


async def compile_case(case: Case, settings: Settings, slots: asyncio.Semaphore) -> None:
    target = binary(case, settings)
    target.parent.mkdir(parents=True, exist_ok=True)
    command = [nvcc(), "-g", "-lineinfo", "-Xcompiler", "-rdynamic",
               *shlex.split(os.environ.get("NVCCFLAGS", "-arch=native")),
               "-o", str(target), str(case.program), *case.libraries]
    async with slots:
        if await (await asyncio.create_subprocess_exec(*command)).wait():
            raise SystemExit(f"casebook: {case.program.name} does not compile")


async def observe(case: Case, setup: Setup, settings: Settings, folder: Path) -> saved.Run:
    program = ([str(binary(case, settings))] if case.program.suffix == ".cu"
               else [sys.executable, "-uB", str(case.program)])
    command = [*setup.prefix, *program, *case.arguments, *setup.arguments]
    variables = {**FOR_ALL, **setup.variables, "FAULTLINE_DIR": str(folder / "records")}
    status, seconds = await asyncio.to_thread(execute, command, variables, folder, settings,
                                              case.asserts)
    if status is not None and (folder / DUMP).exists():
        read, reading = await asyncio.to_thread(execute, setup.dump_reader, {}, folder, settings)
        status, seconds = None if read is None else status, seconds + reading
    words = [f"{name}={value}" for name, value in setup.variables.items()] + command
    return saved.Run((folder / OUTPUT).read_text(errors="replace"), shlex.join(words), status,
                     round(seconds, 2), settings.machine, case.sources())


async def warm_up(case: Case, settings: Settings, slots: asyncio.Semaphore) -> None:
    """Otherwise the first tool alone would pay for reading libraries and compiling kernels."""
    async with slots:
        with tempfile.TemporaryDirectory(prefix="casebook-") as name:
            await observe(case, BARE.setup(case, settings.build), settings, Path(name))


async def run_one(case: Case, tool: Tool, settings: Settings, slots: asyncio.Semaphore) -> None:
    async with slots:
        with tempfile.TemporaryDirectory(prefix="casebook-") as name:
            folder = Path(name)
            run = await observe(case, tool.setup(case, settings.build), settings, folder)
            saved.save(settings.outputs, tool.name, case.name, run)
            records = settings.outputs / tool.name / f"{case.name}.records"
            shutil.rmtree(records, ignore_errors=True)
            if (folder / "records").exists():
                shutil.move(str(folder / "records"), records)
    ending = "stopped at the limit" if run.status is None else f"status {run.status}"
    print(f"{tool.name:10}{case.name:32}{grade(case, run.sources, run.output).value:6}"
          f"{run.seconds:6.1f} s, {ending}", file=sys.stderr, flush=True)


def runs_alone(case: Case, tool: Tool, settings: Settings) -> bool:
    setup = tool.setup(case, settings.build)
    return case.asserts or has_dumps_on(setup.prefix, setup.variables)


async def run_all(wanted: Sequence[Tuple[Case, Tool]], settings: Settings) -> None:
    slots = asyncio.Semaphore(settings.jobs)
    stale = {case.program: case for case, _ in wanted if needs_compiling(case, settings)}
    await asyncio.gather(*(compile_case(case, settings, slots) for case in stale.values()))
    cases = {case.name: case for case, _ in wanted}
    await asyncio.gather(*(warm_up(case, settings, slots) for case in cases.values()))
    # Those that share the GPU go first, so that they run side by side.
    wanted = sorted(wanted, key=lambda run: runs_alone(run[0], run[1], settings))
    await asyncio.gather(*(run_one(case, tool, settings, slots) for case, tool in wanted))
