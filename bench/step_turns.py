"""PyTorch steps with the layer's hooks in and out, in turns within one process. See switch.c."""
import statistics
from pathlib import Path
from typing import Dict, List, Optional

from compare import SWITCHED, Failure, Samples, note, paired, preload, show
from workers import ASYNC, EXACT, LLAMA, RACES, Variant, Worker, ask_all, started

# The control shows what the method makes of no difference at all.
SETTINGS: Dict[str, Optional[List[str]]] = {
    "bare": None, "control": None, "faultline": [],
    "no launches or blocks": ["FAULTLINE_LAUNCHES=off", "FAULTLINE_BLOCKS=off"]}

Targets = Dict[str, Optional[float]]  # the most that each ratio to "bare" should be


def variants(build: Path) -> Dict[str, Variant]:
    layer = preload(build, SWITCHED)
    return {"defaults": Variant(1, layer, "tracked"),
            "cudaMallocAsync": Variant(1, {**layer, **ASYNC}, "tracked"),
            "exact": Variant(1, {**layer, **EXACT}, "tracked")}


def race(worker: Worker, work: str, targets: Targets, seconds: float) -> Samples:
    seen = worker.ask("seen_in_a_step", work, [])
    if not seen[0] or any(worker.ask("seen_in_a_step", work, None)):
        raise Failure(f"the hooks do not switch in {worker.name!r}")
    settings = {name: SETTINGS[name] for name in ["bare", *targets]}
    samples = worker.ask("race", work, settings, seconds)
    show(f"Step {work!r}, {worker.name}: {seen[0]} launches and waits, {seen[1]} allocations", "ms",
         samples)
    for name, most in targets.items():
        note(f"{name} / bare", paired(samples[name], samples["bare"]).against(most=most))
    return samples


def first_steps(worker: Worker) -> None:
    samples = worker.ask("first_steps", "small", 3)
    bare = statistics.median(samples["bare"])
    print(f"\nThe first small steps that the layer sees, {worker.name}")
    note(f"added to {bare:.2f} ms", ", ".join(f"{ms - bare:.2f}" for ms in samples["faultline"]))
    print("\nThe next ones, while the record grows:", end="")
    race(worker, "small", {"faultline": None}, 1.5)


def costs(build: Path) -> None:
    with started(variants(build), unseen=True) as workers:
        defaults, pooled, exact = workers
        ask_all(workers, "pin")
        first_steps(defaults)
        first_steps(pooled)
        exact.ask("first_steps", "small", 1)
        ask_all(workers, "fill_rings")
        race(defaults, "tiny",
             {"control": None, "faultline": 1.04, "no launches or blocks": None}, 5)
        race(exact, "tiny", {"faultline": 1.04}, 2)
        race(pooled, "tiny", {"faultline": 1.05}, 3)
        race(defaults, "large", {"faultline": 1.005}, 1.5)
        race(defaults, "graph", {"faultline": 1.005}, 1)
        race(defaults, "short graph", {"faultline": 1.005}, 0.5)


def llama(build: Path) -> None:
    """Under --races the median leaves out the steps that sample, so the sums are compared too."""
    usual = variants(build)
    races = Variant(1, {**usual["defaults"].variables, **RACES}, "tracked")
    with started({"defaults": usual["defaults"], "exact": usual["exact"], "races": races,
                  "races, two streams": races}, LLAMA) as workers:
        ask_all(workers, "fill_rings")
        ask_all(workers, "pin")
        runs = [(worker, work) for work in LLAMA for worker in workers[:-1]]
        for worker, work in [*runs, (workers[-1], "llama prefetching")]:
            most = 1.3 if worker.variant is races else 1.05
            samples = race(worker, work, {"faultline": most}, 8)
            note("of their sums", f"{sum(samples['faultline']) / sum(samples['bare']):.3f}")
