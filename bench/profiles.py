"""Where the layer's time goes, with its hooks in place. See sampler.c."""
import bisect
import collections
import math
from pathlib import Path
from typing import Counter, Iterable, List, Tuple

from compare import SWITCHED, output_of, preload
from step_turns import variants
from workers import LLAMA, Worker, ask_all, deep, started


class Places:
    """Names an address of a process by its library, and within the layer by its function too."""

    def __init__(self, memory_map: str, layer: Path) -> None:
        self.layer = layer.name
        self.regions: List[Tuple[int, str]] = []
        for line in memory_map.splitlines():
            words = line.split()
            self.regions.append((int(words[0].split("-")[0], 16),
                                 Path(words[5]).name if words[5:] else "anonymous"))
        base = min(start for start, name in self.regions if name.startswith(self.layer))
        symbols = [line.split() for line in
                   output_of(["nm", "-n", "--defined-only", layer], {}).splitlines()]
        self.functions = [(base + int(offset, 16), name) for offset, _, name in symbols]

    def of(self, address: int) -> List[str]:
        library = self.regions[bisect.bisect(self.regions, (address + 1,)) - 1][1]
        if not address or not library.startswith(self.layer):
            return ["the clock"] if address and library == "[vdso]" else []
        function = self.functions[bisect.bisect(self.functions, (address + 1,)) - 1][1]
        # In execute(), the main thread only waits for the backward one.
        return [] if function == "execute" else ["the layer", "  " + function]

    def show(self, title: str, samples: Iterable[Tuple[int, int]], share: float) -> None:
        """`samples` holds addresses with their counts, and one count is that share of the time."""
        counts: Counter[str] = collections.Counter()
        for address, count in samples:
            counts.update(dict.fromkeys(self.of(address), count))
        print(f"\nThe layer's time in {title}")
        for place, count in counts.most_common(26):
            margin = 1.96 * math.sqrt(count) * share
            print(f"  {place[:34]:<36}{count * share:>8.2%} +- {margin:.2%}")


def of_worker(worker: Worker, work: str, layer: Path, period_ns: int, by_caller: bool) -> None:
    worker.ask("burst", work)  # the first steps are not the steady state
    found = worker.ask("profile", work, 4, period_ns, by_caller)
    Places(worker.ask("memory_map"), layer).show(
        f"a {work} step of {found['step']:.2f} ms and {found['faults']:.1f} page faults, "
        f"{worker.name}{', with what it calls' if by_caller else ''}",
        found["counts"], period_ns / 1e6 / found["steps"] / found["step"])


def steps(build: Path) -> None:
    """The tiny step never waits for the GPU, so the driver's spinning is not taken for our clock.
    Rare samples serve --deep, whose time is spent in the driver.
    """
    chosen = {name: variant for name, variant in variants(build).items() if name != "exact"}
    with started({**chosen, "--deep": deep(build, library=SWITCHED)}) as workers:
        ask_all(workers[:-1], "fill_rings")
        ask_all(workers, "pin")
        for worker in workers[:-1]:
            of_worker(worker, "tiny", build / SWITCHED, 197_000, by_caller=False)
        of_worker(workers[-1], "small", build / SWITCHED, 499_000, by_caller=True)


def llama(build: Path) -> None:
    with started({"defaults": variants(build)["defaults"]}, LLAMA) as (worker,):
        worker.ask("fill_rings")
        worker.ask("pin")
        for work in LLAMA:
            of_worker(worker, work, build / SWITCHED, 197_000, by_caller=False)


def launches(build: Path) -> None:
    for setting in "on", "off":
        output = output_of([build / "bench/gpu-calls", "launch-profile"],
                           {**preload(build, SWITCHED), "FAULTLINE_LAUNCHES": setting})
        line, _, memory_map = output.partition("\n")
        addresses = [int(word, 16) for word in line.split()]
        Places(memory_map, build / SWITCHED).show(
            f"a loop of launches, FAULTLINE_LAUNCHES={setting}",
            collections.Counter(addresses).items(), 1 / len(addresses))
