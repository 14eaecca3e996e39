"""Starts processes of torch_step.py, and talks to them."""
import contextlib
import importlib.util
import json
import math
import subprocess
import sys
from pathlib import Path
from typing import Any, Dict, Iterator, List, NamedTuple, Sequence

from compare import LAYER, Failure, Skip, Variables, environment

WORKER = Path(__file__).with_name("torch_step.py")
ASYNC = {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}
EXACT = {"FAULTLINE_EXACT": "on"}
RACES = {"FAULTLINE_RACES": "on"}
LLAMA = ("llama training", "llama generation")


class Variant(NamedTuple):
    workers: int
    variables: Variables
    state: str = "untracked"  # what the layer must say of a tensor
    prefix: Sequence[str] = ()
    warm_up: int = 0  # bursts, of two steps or more


def deep(build: Path, *flags: str, library: str = LAYER, workers: int = 1,
         warm_up: int = 10) -> Variant:
    """Its first steps unmap every tensor, and are not what a long job takes."""
    return Variant(workers, {}, "guarded", [str(build / "faultline"), "run", "--deep", *flags, "--",
                                            "env", f"LD_PRELOAD={build / library}"], warm_up)


class Worker:
    def __init__(self, name: str, variant: Variant) -> None:
        self.name, self.variant = name, variant
        self.process = subprocess.Popen(
            [*variant.prefix, sys.executable, "-B", str(WORKER)],
            env=environment({**variant.variables, "PYTHONHASHSEED": "0"}), text=True, bufsize=1,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.process.stdin and self.process.stdout
        self.input, self.output = self.process.stdin, self.process.stdout

    def send(self, *command: object) -> None:
        print(json.dumps(command), file=self.input)

    def answer(self) -> Any:
        for line in self.output:
            if not line.startswith("====="):  # compute-sanitizer's own
                return json.loads(line)
        raise Failure(f"a worker for {self.name!r} ended with {self.process.wait()}")

    def ask(self, *command: object) -> Any:
        self.send(*command)
        return self.answer()


def need(*packages: str) -> None:
    for package in packages:
        if not importlib.util.find_spec(package):
            raise Skip(f"{package} is not installed")


@contextlib.contextmanager
def started(variants: Dict[str, Variant], works: Sequence[str] = ("small",),
            unseen: bool = False) -> Iterator[List[Worker]]:
    """Workers that have taken their first steps, and agree on the loss."""
    need("torch", *(["transformers", "peft"] if set(works) & set(LLAMA) else []))
    with contextlib.ExitStack() as stack:
        workers = [Worker(name, variant) for name, variant in variants.items()
                   for _ in range(variant.workers)]
        for worker in workers:
            stack.enter_context(worker.process)
        for worker in workers:
            stack.callback(worker.input.close)
            worker.send("prepare", works, unseen)
        greetings = [worker.answer() for worker in workers]
        for worker, greeting in zip(workers, greetings):
            if greeting["state"] != worker.variant.state:
                raise Failure(f"tensors are {greeting['state']} in {worker.name!r}")
            if not math.isclose(greeting["loss"], greetings[0]["loss"], rel_tol=1e-2):
                raise Failure(f"the loss differs in {worker.name!r}")
        for work in works:
            for number in range(max(variant.warm_up for variant in variants.values())):
                ask_all([each for each in workers if number < each.variant.warm_up], "burst", work)
        yield workers


def ask_all(workers: List[Worker], *command: object) -> None:
    for worker in workers:
        worker.send(*command)
    for worker in workers:
        worker.answer()
